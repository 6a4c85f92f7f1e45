/* The performance interrupt. apic.h masks and unmasks its LVT entry. */
#ifndef ARCH_X86_PMU_PMI_H
#define ARCH_X86_PMU_PMI_H

#include "arch/x86/apic.h"

/*
 * Has `hook` called for each PMI, and unmasks the LVT entry. `vector` is VECTOR_PMI, which needs
 * IF, or VECTOR_NMI. Skips without an APIC.
 */
void pmi_open(struct check *t, u8 vector, trap_hook_t *hook, void *arg);

/* A hook for a check that needs only to count PMIs, or to have them taken. */
void pmi_ignore(struct check *t, struct trap_frame *frame, void *arg);

/* After a run: takes a PMI that is pending or on its way. It waits longer for one that is `due`. */
void pmi_take(struct check *t, bool due);

/* Whether a PMI has frozen the counters, in the way of this version. Ask before stopping them. */
bool pmi_frozen(struct check *t);

#endif
