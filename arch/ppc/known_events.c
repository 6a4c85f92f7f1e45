#include "arch/ppc/known_events.h"

#define BRANCHES (KIND(KIND_BRANCH) | KIND(KIND_UNTAKEN))

const struct known_event known_events[KNOWN_EVENTS] = {
	{ "PM_BR_CMPL", BRANCHES, EXACT, { [POWER8] = 0x40060, 0x4d05e, 0x4d05e } },
	{ "PM_BR_TAKEN_CMPL", KIND(KIND_BRANCH), EXACT, { [POWER8] = 0x200fa, 0x200fa, 0x200fa } },
	{ "PM_LD_CMPL", KIND(KIND_LOAD), EXACT, { [POWER8] = 0x1002e, 0x4003e, 0x4003e } },
	{ "PM_ST_FIN", KIND(KIND_STORE), SPECULATIVE, { [POWER8] = 0x200f0, 0x20016, 0x20016 } },
	{ "PM_ST_FIN", KIND(KIND_STORE), ROUGH, { [POWER6] = 0x100054, 0x200f0 } },
	{ "PM_BR_TAKEN", KIND(KIND_BRANCH), ROUGH, { [POWER6] = 0x200052, 0x20004 } },
	{ "PM_BRU_FIN", BRANCHES, ROUGH, { [POWER7] = 0x10068, 0x10068, 0x10068, 0x10068 } },
	{ "PM_LD_REF_L1",
	  KIND(KIND_LOAD),
	  ROUGH,
	  { [POWER7] = 0xc880, 0x100ee, 0x100fc, 0x100fc } },
};

u32 known_event_per_iteration(const struct known_event *event, enum loop loop)
{
	u32 count = 0;

	for (unsigned int kind = 0; kind < KIND_COUNT; kind++)
		if (event->kinds & KIND(kind))
			count += loops[loop].per_iteration[kind];
	return count;
}
