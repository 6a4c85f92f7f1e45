#include "efi/board.h"
#include "arch/x86/cpu.h"
#include "arch/x86/insn.h"
#include "efi/boot.h"
#include "efi/tables/smbios.h"
#include "lib/report.h"

#define VENDOR_MAX 60
#define NOTE_HEADER_SIZE 16

/* The linker's hash of this build, by which `pmucheck explain` knows its symbols. */
extern const u8 build_id_note[] __attribute__((visibility("hidden")));

static struct smbios find_smbios(void)
{
	const u8 *entry = system_entry((EFI_GUID)SMBIOS3_TABLE_GUID);

	if (entry)
		return (struct smbios){ (const u8 *)(uintptr_t)le64(entry + 16), le32(entry + 12) };
	entry = system_entry((EFI_GUID)SMBIOS_TABLE_GUID);
	if (entry)
		return (struct smbios){ (const u8 *)(uintptr_t)le32(entry + 24), le16(entry + 22) };
	return (struct smbios){ NULL, 0 };
}

u32 board_fingerprint(void)
{
	u32 signature = cpuid(1, 0).eax;
	char line[512];
	struct text text = TEXT(line);

	smbios_serial_numbers(find_smbios(), &text);
	smbios_board(find_smbios(), &text);
	smbios_bios(find_smbios(), &text);
	return report_crc(signature, line, text.length);
}

static void describe_identity(const char *key, void (*find)(struct smbios, struct text *))
{
	char line[REPORT_LINE_MAX];
	struct text text = TEXT(line);

	find(find_smbios(), &text);
	if (text.length)
		report_line("# %s: %s", key, line);
}

/* No zone is given: few clocks know theirs, and UEFI's revisions disagree on its sign. */
static void describe_date(void)
{
	EFI_TIME now;

	if (!system_table->RuntimeServices->GetTime(&now, NULL))
		report_line("# date: %04u-%02u-%02uT%02u:%02u:%02u", now.Year, now.Month, now.Day,
			    now.Hour, now.Minute, now.Second);
}

void board_describe(bool identity)
{
	struct smbios table = find_smbios();
	char line[REPORT_LINE_MAX], hypervisor[13];
	struct text text = TEXT(line);

	smbios_board(table, &text);
	report_line("# board: %s", text.length ? line : "unknown");
	text = TEXT(line);
	smbios_bios(table, &text);
	if (!text.length) {
		const CHAR16 *vendor = system_table->FirmwareVendor;

		for (size_t i = 0; vendor && vendor[i] && i < VENDOR_MAX; i++)
			text_add(&text, "%c", (char)vendor[i]);
		text_add(&text, " 0x%x", system_table->FirmwareRevision);
	}
	report_line("# bios: %s", line);
	if (identity) {
		describe_identity("serial", smbios_serial);
		describe_identity("uuid", smbios_uuid);
		describe_identity("asset", smbios_asset_tag);
	}
	describe_date();
	if (cpu_hypervisor(hypervisor))
		report_line("# hypervisor: %s", hypervisor[0] ? hypervisor : "unknown");
	report_line("# image: 0x%lx id=%016llx", (uintptr_t)image_start,
		    (u64)__builtin_bswap64(le64(build_id_note + NOTE_HEADER_SIZE)));
}
