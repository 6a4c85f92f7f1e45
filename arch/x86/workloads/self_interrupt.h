/* A workload that sends its own CPU an interrupt or an NMI, and halts until it comes. */
#ifndef ARCH_X86_WORKLOADS_SELF_INTERRUPT_H
#define ARCH_X86_WORKLOADS_SELF_INTERRUPT_H

#include "arch/x86/workloads/workload.h"

/* self_interrupt.asm has the same layout. */
struct self_interrupt {
	u64 *gate, entry[2]; /* the IDT entry, and what it holds during the run */
	u64 icr, eoi;	     /* MSRs or addresses */
	u64 command;
	u64 taken; /* out: the vector in the top byte, and the saved RIP; 0 if none came */
	u64 count; /* out: how many came. `taken` and the history show only the last */
};

/* `vector` is VECTOR_SELF or VECTOR_NMI. IF must be clear. It needs CAP_APIC. */
struct workload self_interrupt(struct check *t, struct self_interrupt *request, u8 vector);

static inline u8 self_interrupt_vector(const struct self_interrupt *request)
{
	return (u8)(request->taken >> 56);
}

/* As the gate of VECTOR_PMI, this lets a pending PMI end the halt instead. */
extern const u8 self_interrupt_pmi_handler[];

#endif
