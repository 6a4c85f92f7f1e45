#include "arch/ppc/known_events.h"
#include "arch/ppc/workload.h"

const struct loop_code loops[LOOPS] = {
	[LOOP_ARITHMETIC] = { "additions", arithmetic_loop, arithmetic_loop_end },
	[LOOP_MEMORY] = { "loads and stores", memory_loop, memory_loop_end },
	[LOOP_BRANCHES] = { "branches", branch_loop, branch_loop_end },
};

const struct known_event known_events[KNOWN_EVENTS] = {
	{ "PM_BR_CMPL", 0x40060, 0x4d05e, { 1, 1, 1 + 3 * LOOP_JUMPS }, false },
	{ "PM_BR_TAKEN_CMPL", 0x200fa, 0x200fa, { 1, 1, 1 + LOOP_JUMPS }, false },
	{ "PM_LD_CMPL", 0x1002e, 0x4003e, { 0, LOOP_GROUPS, 0 }, false },
	{ "PM_ST_FIN", 0x200f0, 0x20016, { 0, LOOP_GROUPS, 0 }, true },
};
