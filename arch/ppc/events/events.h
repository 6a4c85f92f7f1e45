/* Raw event codes, as Linux's perf takes them: which are marked, and how a set is programmed. */
#ifndef ARCH_PPC_EVENTS_EVENTS_H
#define ARCH_PPC_EVENTS_EVENTS_H

#include "arch/ppc/model.h"

#define PMC_MAX 8
/* A set of counters; they are numbered from 1. */
#define PMC(n) (1U << (n))
#define PMCS(first, last) (PMC((last) + 1) - PMC(first))
#define FOR_EACH_PMC(n, set)                                                                       \
	for (unsigned int(n) = 1; (n) <= PMC_MAX; (n)++)                                           \
		if (PMC(n) & (set))

/* From POWER8 on, a code also says how to sample. */
#define CODE_MARKED BIT(8)
#define CODE_SAMPLE_MODE BITS(25, 24)
#define CODE_ELIGIBILITY BITS(28, 26)
#define CODE_THRESHOLD_EVENT BITS(31, 29)
#define CODE_THRESHOLD_END BITS(35, 32)
#define CODE_THRESHOLD_START BITS(39, 36)

/* Codes of the events that the checks use; 0 where a generation has none. */
struct standard_events {
	u64 instructions[PMC_MAX + 1], cycles[PMC_MAX + 1]; /* by counter; [0] runs on any */
	u64 marked; /* any marked instruction: completed from POWER8 on, finished before */
	u64 marked_store, marked_load_store;
};

struct schedule {
	u64 mmcr0; /* with the overflow enables of the counters in use */
	u64 mmcr1, mmcr2, mmcr3;
	u64 mmcra;	 /* with sample enable exactly when an event is marked */
	u8 pmc[PMC_MAX]; /* of each event, in the order given */
	unsigned int used;
};

struct refusal {
	const char *reason; /* completes "event CODE ..." */
	u64 code;
	bool has_rival; /* one earlier event is enough to shut this one out */
	u64 rival;
};

const struct standard_events *standard_events(const struct model *model);
unsigned int pmc_count(const struct model *model);

/* Whether the event concerns marked instructions, and so needs sample enable. */
bool event_is_marked(const struct model *model, u64 code);

/*
 * Finds counters and register values for a set, using another encoding of an event where that
 * helps. It finds a schedule whenever one exists; otherwise it fills *why and returns false.
 */
bool events_schedule(const struct model *model, const u64 *codes, size_t count,
		     struct schedule *schedule, struct refusal *why);

#endif
