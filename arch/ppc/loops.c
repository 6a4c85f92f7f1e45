#include "arch/ppc/loops.h"

#define DECLARE(loop)                                                                              \
	extern const u32 loop[], loop##_end[];                                                     \
	extern const struct loop_instruction loop##_table[]
#define CODE(loop) loop, loop##_end, loop##_table
#define COUNTS(loads, stores, taken, untaken)                                                      \
	{                                                                                          \
		[KIND_LOAD] = (loads), [KIND_STORE] = (stores), [KIND_BRANCH] = (taken),           \
		[KIND_UNTAKEN] = (untaken)                                                         \
	}

DECLARE(arithmetic_loop);
DECLARE(memory_loop);
DECLARE(branch_loop);
DECLARE(store_loop);
DECLARE(forms_loop);
DECLARE(call_loop);
DECLARE(miss_loop);
DECLARE(access_loop);

const struct loop_code loops[LOOPS] = {
	[LOOP_ARITHMETIC] = { "additions", CODE(arithmetic_loop), COUNTS(0, 0, 1, 0) },
	[LOOP_MEMORY] = { "loads and stores", CODE(memory_loop),
			  COUNTS(LOOP_GROUPS, LOOP_GROUPS, 1, 0) },
	[LOOP_BRANCHES] = { "branches", CODE(branch_loop),
			    COUNTS(0, 0, 1 + LOOP_JUMPS, 2 * LOOP_JUMPS) },
	[LOOP_STORES] = { "stores", CODE(store_loop), COUNTS(0, LOOP_GROUPS, 1, 0) },
	[LOOP_FORMS] = { "accesses of every form", CODE(forms_loop), COUNTS(13, 9, 1, 0) },
	[LOOP_CALLS] = { "calls and returns", CODE(call_loop), COUNTS(0, 0, 4, 0) },
	[LOOP_MISSES] = { "loads that miss every cache", CODE(miss_loop), COUNTS(2, 0, 1, 0) },
	[LOOP_ACCESS] = { "moves to and from the counters", CODE(access_loop), COUNTS(0, 7, 1, 0) },
};
