/*
 * The local APIC, in whichever of xAPIC and x2APIC mode the platform chose. All of it needs
 * CAP_APIC.
 *
 * While a check runs, the platform's own interrupts are held back, so the check may set IF, or
 * sleep, and see only the vectors of trap.h. Afterwards ours are drained and every register is
 * back.
 */
#ifndef ARCH_X86_APIC_H
#define ARCH_X86_APIC_H

#include "arch/x86/trap.h"

/* The performance LVT entry starts masked, as VECTOR_PMI. Intel masks it again with every PMI. */
void apic_pmi_unmask(struct check *t);
void apic_pmi_mask(struct check *t);
bool apic_pmi_masked(struct check *t);

/* VECTOR_PMI or VECTOR_NMI, from the next write of the entry on. */
void apic_pmi_set_vector(struct check *t, u8 vector);
u8 apic_pmi_vector(struct check *t);

/*
 * VECTOR_TIMER after about that long, up to a second; without CAP_ARAT, only in C0 and C1. Each
 * returns once the timer runs. Stopping it also takes an interrupt that is already pending.
 *
 * A sleep needs the timer that repeats: an SMI between STI and HLT can let a single interrupt in
 * before the sleep, which then never ends.
 */
void apic_timer_start(struct check *t, u32 microseconds);
void apic_timer_repeat(struct check *t, u32 microseconds);
void apic_timer_stop(struct check *t);

/* Sends this CPU an interrupt, and returns once it is pending, or has been taken. */
void apic_send_self(struct check *t, u8 vector);

/* Any register, by its xAPIC offset. What is written with this is not put back. */
u32 apic_read(struct check *t, u32 offset);
void apic_write(struct check *t, u32 offset, u32 value);

bool apic_pending(struct check *t, u8 vector);
void apic_eoi(struct check *t);

/* Sets IF until none of our interrupts is pending, for a bounded time. */
void apic_drain(struct check *t);

static inline void interrupts_on(void)
{
	__asm__ volatile("sti" : : : "memory");
}

static inline void interrupts_off(void)
{
	__asm__ volatile("cli" : : : "memory");
}

#endif
