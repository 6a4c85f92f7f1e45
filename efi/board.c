#include "efi/board.h"
#include "arch/x86/cpu.h"
#include "arch/x86/insn.h"
#include "efi/boot.h"
#include "efi/tables/smbios.h"
#include "lib/report.h"

#define VENDOR_MAX 60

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

void board_describe(void)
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
	if (cpu_hypervisor(hypervisor))
		report_line("# hypervisor: %s", hypervisor[0] ? hypervisor : "unknown");
	report_line("# image: 0x%lx", (uintptr_t)image_start);
}
