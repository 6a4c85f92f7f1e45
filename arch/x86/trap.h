/*
 * Exceptions and interrupts while a check runs. Each CPU has its own IDT, fresh for every check.
 *
 * An exception at an address with a FIXUP entry (asm.inc) resumes there with the fault in RAX.
 * Any other, unless hooked, fails and ends the check with the vector and the registers. An NMI or
 * an interrupt of the platform's that no hook takes is evidence of a disturbance. Handlers preserve
 * every register.
 */
#ifndef ARCH_X86_TRAP_H
#define ARCH_X86_TRAP_H

#include "lib/check.h"

#define VECTOR_DE 0
#define VECTOR_DB 1
#define VECTOR_NMI 2
#define VECTOR_BP 3
#define VECTOR_UD 6
#define VECTOR_GP 13
#define VECTOR_PF 14

/* For INT n: 0xe0 to 0xee are free, and get no EOI. */
#define VECTOR_SOFTWARE 0xe0
#define VECTOR_USER_RETURN 0xef

/* From the local APIC, which passes only these: 0xf2 to 0xfe are free. They get an EOI. */
#define VECTOR_PMI 0xf0
#define VECTOR_TIMER 0xf1
#define VECTOR_SELF 0xf2
#define VECTOR_SPURIOUS 0xff

/* Whether, which and with what error code, as one value to compare. */
typedef u32 fault_t;
#define FAULT_NONE 0U
#define FAULT(vector, error) (0x80000000U | (u32)(vector) << 16 | (u16)(error))
#define FAULT_UD FAULT(VECTOR_UD, 0)
#define FAULT_GP FAULT(VECTOR_GP, 0)

/* The bare instructions, guarded. Nothing is recorded; *value is 0 after a fault. */
fault_t rdmsr_guarded(u32 msr, u64 *value);
fault_t wrmsr_guarded(u32 msr, u64 value);
fault_t rdpmc_guarded(u32 index, u64 *value);

struct trap_frame {
	u64 rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15;
	u64 vector, error;
	u64 rip, cs, rflags, rsp, ss;
};

/* Has `hook` handle a vector, with interrupts off, after any EOI. At most 4 vectors at a time. */
typedef void trap_hook_t(struct check *t, struct trap_frame *frame, void *arg);
void trap_hook(struct check *t, u8 vector, trap_hook_t *hook, void *arg);

/*
 * Points a vector straight at an assembly handler, for a check that must know every instruction
 * that runs. It is an interrupt gate, open to ring 3. The handler ends in IRETQ; an EOI that it
 * leaves out is sent by apic_eoi, or when the check ends. NULL puts the usual handler back.
 */
void trap_gate(struct check *t, u8 vector, const void *handler);

/* Where the CPU goes for a vector now: the target of the TIP that it causes. */
u64 trap_entry(const struct check *t, u8 vector);

/* How often the usual handler has taken a vector during this check. */
u32 trap_count(const struct check *t, u8 vector);

/* Take a mark before a measurement. Afterwards: NULL, or the evidence, for check_retry. */
struct disturbance {
	u32 smis, nmis, strays;
};
struct disturbance disturbance_mark(struct check *t);
const char *disturbance_since(struct check *t, struct disturbance mark);

/* False in most guests and before Nehalem: an SMI then shows only in what it does to a trace. */
bool disturbance_counts_smis(const struct check *t);

#endif
