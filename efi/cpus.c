#include "efi/cpus.h"
#include "arch/x86/apic.h"
#include "arch/x86/cpu.h"
#include "efi/boot.h"
#include "efi/tables/madt.h"
#include "lib/platform.h"

/* The protocol of the Platform Initialization specification, volume 2, which GNU-EFI lacks. */
static EFI_GUID mp_services_guid = {
	0x3fdda605, 0xa76e, 0x4f46, { 0xad, 0x29, 0x12, 0xf4, 0x53, 0x1b, 0x3d, 0x08 }
};
#define PROCESSOR_ENABLED BIT(1)
#define PROCESSOR_HEALTHY BIT(2)

struct processor_info {
	u64 id;
	u32 flags;
	u32 location[9];
};

typedef void EFIAPI procedure_t(void *argument);

struct mp_services {
	EFI_STATUS(EFIAPI *count)(struct mp_services *, UINTN *all, UINTN *enabled);
	EFI_STATUS(EFIAPI *info)(struct mp_services *, UINTN number, struct processor_info *);
	EFI_STATUS(EFIAPI *start_all)
	(struct mp_services *, procedure_t *, BOOLEAN one_by_one, EFI_EVENT done,
	 UINTN microseconds, void *argument, UINTN **failed);
	EFI_STATUS(EFIAPI *start_one)
	(struct mp_services *, procedure_t *, UINTN number, EFI_EVENT done, UINTN microseconds,
	 void *argument, BOOLEAN *finished);
	void *switch_boot_cpu;
	EFI_STATUS(EFIAPI *enable)(struct mp_services *, UINTN number, BOOLEAN on, u32 *health);
	EFI_STATUS(EFIAPI *who_am_i)(struct mp_services *, UINTN *number);
};

static struct mp_services *mp;
static u32 count = 1;	  /* that are given work */
static u32 startable = 1; /* that MP services have enabled */
static u32 listed;	  /* that ACPI offers to an OS */
static u32 failed;	  /* that are disabled, and failed their self-test */

/* By our index. */
static struct slot {
	UINTN number;	       /* the firmware's */
	const struct cpu *cpu; /* NULL if it is given no work */
} slots[MAX_CPUS];

void cpus_find(void)
{
	size_t madt_size = 0;
	const u8 *madt = acpi_table("APIC", &madt_size);
	u32 turned_off = 0;
	UINTN all, enabled, self;

	listed = madt_cpu_count(madt, madt_size);
	if (boot->LocateProtocol(&mp_services_guid, NULL, (void **)&mp) ||
	    mp->count(mp, &all, &enabled) || mp->who_am_i(mp, &self)) {
		if (!listed)
			note("the firmware has no MP services, so only the boot CPU is checked");
		mp = NULL;
		return;
	}
	slots[0].number = self;
	for (UINTN number = 0; number < all; number++) {
		struct processor_info info;

		if (number == self || mp->info(mp, number, &info))
			continue;
		if (info.flags & PROCESSOR_ENABLED) {
			startable++;
			if (count < MAX_CPUS)
				slots[count++].number = number;
		} else if (!madt_has_cpu(madt, madt_size, (u32)info.id)) {
			failed += !(info.flags & PROCESSOR_HEALTHY);
			turned_off += !!(info.flags & PROCESSOR_HEALTHY);
		}
	}
	if (turned_off)
		note("healthy CPUs that the firmware disabled, and an OS would not use: %u",
		     turned_off);
}

u32 platform_cpu_count(void)
{
	return count;
}

u32 platform_cpus_unreached(struct text *why)
{
	const char *gap = "";

	if (listed > startable) {
		text_add(why, "ACPI lists %u CPUs, but ", listed);
		if (mp)
			text_add(why, "the firmware's MP services start only %u", startable);
		else
			text_add(why,
				 "the firmware has no MP services to start any but the boot CPU");
		gap = "; ";
	}
	if (startable > count) {
		text_add(why, "%sat most %d of %u CPUs can be checked", gap, MAX_CPUS, startable);
		gap = "; ";
	}
	if (failed)
		text_add(why, "%s%u failed the self-test and the firmware disabled %s", gap, failed,
			 failed > 1 ? "them" : "it");
	return MAX(listed, startable) - count + failed;
}

bool platform_cpu_prepare(struct cpu *cpu)
{
	if (!cpu_prepare(cpu))
		return false;
	slots[cpu->index].cpu = cpu;
	return true;
}

void platform_run_boot(void (*work)(u32 index))
{
	EFI_TPL level = boot->RaiseTPL(TPL_HIGH_LEVEL);

	interrupts_off();
	cpu_call(slots[0].cpu, work);
	boot->RestoreTPL(level);
}

static void EFIAPI on_other_cpu(void *work)
{
	u64 flags = __builtin_ia32_readeflags_u64();
	UINTN number;

	if (mp->who_am_i(mp, &number))
		return;
	interrupts_off();
	for (u32 index = 1; index < count; index++)
		if (slots[index].number == number && slots[index].cpu)
			cpu_call(slots[index].cpu, *(void (**)(u32))work);
	__builtin_ia32_writeeflags_u64(flags);
}

void platform_run_others(void (*work)(u32 index), u32 seconds)
{
	static void (*shared)(u32); /* a CPU that is late may read it after we have returned */
	UINTN limit = seconds * 1000000ULL;

	shared = work;

	EFI_STATUS status = mp->start_all(mp, on_other_cpu, FALSE, NULL, limit, &shared, NULL);

	/* Firmware that cannot reset a hung CPU refuses to start them all from then on. */
	if (status == EFI_SUCCESS || status == EFI_TIMEOUT)
		return;
	for (u32 index = 1; index < count; index++)
		if (slots[index].cpu)
			mp->start_one(mp, on_other_cpu, slots[index].number, NULL, limit, &shared,
				      NULL);
}

void platform_cpu_retire(u32 index)
{
	slots[index].cpu = NULL;
	mp->enable(mp, slots[index].number, FALSE, NULL);
}
