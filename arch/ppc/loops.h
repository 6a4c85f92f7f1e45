/* The loops of workload.S, and what each one does. */
#ifndef ARCH_PPC_LOOPS_H
#define ARCH_PPC_LOOPS_H

#include "arch/ppc/workload.h"

enum loop {
	LOOP_ARITHMETIC,
	LOOP_MEMORY,
	LOOP_BRANCHES,
	LOOP_STORES,
	LOOP_FORMS,
	LOOP_CALLS,
	COUNTED_LOOPS, /* those above fix the count of every known event */
	LOOP_MISSES = COUNTED_LOOPS,
	LOOP_ACCESS,
	LOOPS
};

extern const struct loop_code {
	const char *name;
	const u32 *begin, *end;
	const struct loop_instruction *instructions;
	u8 per_iteration[KIND_COUNT]; /* of loads, stores and both kinds of branch */
} loops[LOOPS];

#endif
