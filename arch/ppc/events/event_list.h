/* The `ppc.events` setting. */
#ifndef ARCH_PPC_EVENTS_EVENT_LIST_H
#define ARCH_PPC_EVENTS_EVENT_LIST_H

#include "arch/ppc/events/events.h"
#include "lib/text.h"

struct event_list {
	u64 codes[PMC_MAX + 1]; /* one more, for the scheduler to refuse */
	size_t count;
};

/*
 * Reads events as perf names them, in lower case: rHEX, 0xHEX, cpu/event=N/, cycles or
 * instructions, between commas and optionally in braces. False, with the reason, unless they can
 * run together.
 */
bool event_list_read(const struct model *model, const char *setting, struct event_list *list,
		     struct text *why);

#endif
