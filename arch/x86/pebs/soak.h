/* The PEBS half of a soak round. */
#ifndef ARCH_X86_PEBS_SOAK_H
#define ARCH_X86_PEBS_SOAK_H

#include "arch/x86/pebs/unit.h"

bool pebs_soak_usable(const struct check *t);

/*
 * Samples a loop under a random legal configuration, at times while PT traces it or takes its
 * records, and verifies everything. Adds to t->tally and returns the number of records, which is 0
 * where PEBS cannot be used. Takes up to 2.5 MiB of the arena.
 */
u64 pebs_soak_round(struct check *t, u64 *random);

#endif
