/* What the workloads of branches.asm need from the processor. */
#include "arch/x86/workloads/branches.h"
#include "arch/x86/insn.h"
#include "arch/x86/msr.h"
#include "arch/x86/usermode.h"

#define MSR_EFER 0xc0000080
#define EFER_SCE BIT(0)
#define MSR_STAR 0xc0000081
#define STAR_SYSCALL BITS(47, 32)
#define STAR_SYSRET BITS(63, 48)
#define MSR_LSTAR 0xc0000082
#define MSR_FMASK 0xc0000084

#define UNALIGNED 0xa5c /* shows a fault address that is rounded to its page */

#define DESCRIPTOR_CODE32 0x00cf9b000000ffffULL /* of 4 GiB, already marked accessed */
#define DESCRIPTOR_BASE BITS(39, 16)
#define CODE32_BASE 0x12340 /* less than the address of any code */

DECLARE_TABLE(far_branches_run);
DECLARE_TABLE(code32_run);
DECLARE_TABLE(exceptions_run);
extern const u8 far_branches_syscall[];

static void restore_dr6(struct check *t, void *arg)
{
	(void)t;
	__asm__ volatile("mov %0, %%dr6" : : "r"(arg));
}

struct workload each_exception(struct check *t)
{
	u64 unmapped = (u64)usermode_open(t)->unmapped + UNALIGNED;
	void *dr6;

	__asm__ volatile("mov %%dr6, %0" : "=r"(dr6));
	check_defer(t, restore_dr6, dr6);
	return TABLE_WORKLOAD(exceptions_run, .arg = { unmapped });
}

struct workload far_branches(struct check *t)
{
	usermode_open(t);
	msr_write(t, MSR_STAR,
		  FIELD_PUT(STAR_SYSCALL, SELECTOR_CODE) |
			  FIELD_PUT(STAR_SYSRET, SELECTOR_USER_DATA - 8));
	msr_write(t, MSR_LSTAR, (u64)far_branches_syscall);
	msr_write(t, MSR_FMASK, 0);
	msr_write(t, MSR_EFER, msr_read(t, MSR_EFER) | EFER_SCE);
	return TABLE_WORKLOAD(far_branches_run);
}

static struct workload code32_at(struct check *t, u64 base)
{
	u64 far_pointer = (u64)check_alloc(t, sizeof(u64), sizeof(u64));
	struct table_register gdt;

	if ((far_pointer | (u64)code32_run_table) >> 32)
		SKIP(t, "32-bit code needs the image and its memory below 4 GiB");
	usermode_open(t);
	__asm__ volatile("sgdt %0" : "=m"(gdt));
	((u64 *)gdt.base)[SELECTOR_CODE / 8] = DESCRIPTOR_CODE32 | FIELD_PUT(DESCRIPTOR_BASE, base);
	return TABLE_WORKLOAD(code32_run, .arg = { far_pointer, base }, .runs_32bit_code = true);
}

struct workload code32_and_back(struct check *t)
{
	return code32_at(t, 0);
}

/* Hands a history on, with the addresses of 32-bit code as offsets in its segment. */
struct rebased {
	struct history history;
	struct history *judge;
};

static void take_rebased(struct history *h, const struct op *linear)
{
	struct history *judge = ((struct rebased *)h)->judge;
	struct op op = *linear;

	op.at -= h->before.code32 ? CODE32_BASE : 0;
	op.to -= h->after.code32 ? CODE32_BASE : 0;
	judge->after = h->after;
	history_add(judge, op);
}

static u64 replay_offsets(const struct workload *w, struct history *h)
{
	struct rebased rebased = { { take_rebased, .before = h->before, .after = h->after }, h };

	return table_replay(w, &rebased.history);
}

struct workload code32_with_base(struct check *t, bool offsets)
{
	struct workload w = code32_at(t, CODE32_BASE);

	if (offsets)
		w.replay = replay_offsets;
	return w;
}
