/* The entry, and where the report's lines go. */
#include "arch/x86/clock.h"
#include "efi/board.h"
#include "efi/boot.h"
#include "efi/cpus.h"
#include "efi/leave.h"
#include "efi/options.h"
#include "efi/screen.h"
#include "efi/serial.h"
#include "efi/stick.h"
#include "lib/platform.h"
#include "lib/report.h"

#define CLOCK_SAMPLES 3
#define CR4_SSE (BIT(9) | BIT(10)) /* OSFXSR and OSXMMEXCPT */

static struct settings settings;

void *platform_alloc(size_t size)
{
	EFI_PHYSICAL_ADDRESS address;

	if (boot->AllocatePages(AllocateAnyPages, EfiLoaderData, EFI_SIZE_TO_PAGES(size), &address))
		return NULL;
	return (void *)address;
}

void platform_describe(void)
{
	board_describe(!settings.anonymous);
	serial_describe();
	stick_describe();
	options_describe();
	notes_print();
}

void platform_put_line(const char *line)
{
	/* With no port of our own, the firmware's console may still reach one. */
	if (!serial_put_line(line))
		screen_put_line(line);
	screen_watch_line(line);
	stick_put_line(line);
}

void platform_progress(u32 done, u32 total, const char *what)
{
	if (total) {
		notes_print();
	} else {
		char line[REPORT_LINE_MAX];
		struct text text = TEXT(line);

		text_add(&text, "# %s", what);
		serial_put_line(line);
	}
	screen_progress(done, total, what);
}

/* An interrupt can only make a stall longer, so the shortest is the best. */
static u64 stall_ticks(UINTN microseconds)
{
	u64 shortest = ~0ULL;

	for (int i = 0; i < CLOCK_SAMPLES; i++) {
		u64 start = rdtsc();

		boot->Stall(microseconds);

		u64 ticks = rdtsc() - start;

		shortest = MIN(shortest, ticks);
	}
	return shortest;
}

/* Firmware rounds a stall up to its own tick, which cancels in a difference. */
static void measure_clock(void)
{
	u64 brief = stall_ticks(100), longer = stall_ticks(1100);

	tsc_khz = longer > brief ? longer - brief : MAX(longer, 1);
}

/* Not inlined, so that none of its SSE instructions can move into efi_main. */
static __attribute__((noinline)) EFI_STATUS run(EFI_HANDLE handle, EFI_SYSTEM_TABLE *table)
{
	image = handle;
	system_table = table;
	boot = table->BootServices;
	boot->SetWatchdogTimer(0, 0, 0, NULL);
	measure_clock();
	stick_open();
	options_read(&settings);
	screen_open(serial_open(&settings));
	stick_start_log();
	cpus_find();
	return leave(&settings, runner_main(&settings));
}

/* GNU-EFI's start-up code calls this the System V way. */
EFI_STATUS efi_main(EFI_HANDLE handle, EFI_SYSTEM_TABLE *table)
{
	u64 cr4 = read_cr4();

	write_cr4(cr4 | CR4_SSE); /* UEFI promises SSE, but U-Boot leaves it off */

	EFI_STATUS status = run(handle, table);

	write_cr4(cr4);
	return status;
}
