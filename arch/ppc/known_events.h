/* The events besides instructions and cycles whose count the loops fix, from POWER8 on. */
#ifndef ARCH_PPC_KNOWN_EVENTS_H
#define ARCH_PPC_KNOWN_EVENTS_H

#include "arch/ppc/model.h"

enum loop {
	LOOP_ARITHMETIC,
	LOOP_MEMORY,
	LOOP_BRANCHES,
	LOOPS
};

extern const struct loop_code {
	const char *name;
	const u32 *begin, *end;
} loops[LOOPS];

#define KNOWN_EVENTS 4

extern const struct known_event {
	const char *name;
	u32 power8_code, later_code;
	u32 per_iteration[LOOPS];
	bool speculative; /* it counts when an instruction finishes, maybe in vain */
} known_events[KNOWN_EVENTS];

static inline u64 known_event_code(const struct model *model, const struct known_event *event)
{
	return model->generation == POWER8 ? event->power8_code : event->later_code;
}

#endif
