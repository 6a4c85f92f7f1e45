/* The state behind cpu->arch, and the calls between the files of this folder. Not for checks. */
#ifndef ARCH_X86_PERCPU_H
#define ARCH_X86_PERCPU_H

#include "arch/x86/insn.h"
#include "arch/x86/msr.h"

#define MSR_SMI_COUNT 0x34

#define STACK_SIZE KIB(64)
#define TRAP_STACK_SIZE KIB(16) /* for traps from ring 3 */

struct trap_state {
	struct gate {
		u64 low, high;
	} idt[256];
	u16 selector; /* the code segment that the gates were made for */
	bool gates_changed;
	struct table_register platform_idt;

	struct check *check; /* NULL while the CPU is identified */
	struct hook {
		trap_hook_t *call;
		void *arg;
		u8 vector;
	} hooks[4];
	volatile u32 counts[256];
	volatile u32 stray_nmis, strays; /* those that no hook took */
	bool has_smi_count;
};

struct msr_state {
	bool active; /* still so when a check hung: then the values below are the ones to keep */
	u32 count;
	struct saved_msr {
		u32 msr;
		u64 value;
	} saved[256];
	struct msr_controls controls;
	u64 control_values[16];
	u64 status;
};

struct apic_state {
	volatile u32 *mmio; /* NULL in x2APIC mode */
	bool entered, timer_borrowed;
	u8 pmi_vector;
	u32 tpr, spurious, lint0, pmi;
	u32 timer, divide, initial;
	u64 deadline;
	u64 timer_khz;
};

struct x86_cpu {
	struct x86_caps caps;
	struct trap_state trap;
	struct msr_state msrs;
	struct apic_state apic;
	u8 *arena; /* where check_alloc memory begins */
	u64 cr2, cr3, cr4;
	u32 tss[26]; /* outlives the check, as TR does */
	_Alignas(16) u8 trap_stack[TRAP_STACK_SIZE];
	_Alignas(16) u8 stack[STACK_SIZE];
};

static inline struct x86_cpu *x86_of(const struct check *t)
{
	return t->cpu->arch;
}

void trap_enter(struct x86_cpu *x86, struct check *t);
void trap_quiesce(struct x86_cpu *x86);
void trap_leave(struct x86_cpu *x86);
struct hook *trap_find_hook(struct trap_state *s, u8 vector);

void msr_enter(struct x86_cpu *x86);
void msr_quiesce(struct x86_cpu *x86);
void msr_restore(struct check *t);
void msr_leave(struct check *t);

void apic_enter(struct check *t);
void apic_quiesce(struct check *t);
void apic_leave(struct check *t);

/* Ends an interrupt, whether it came through the local APIC or straight from an 8259. */
void apic_acknowledge(struct check *t, u8 vector);

#endif
