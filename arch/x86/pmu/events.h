/* The events whose meaning is the same on every core that has them. It touches no hardware. */
#ifndef ARCH_X86_PMU_EVENTS_H
#define ARCH_X86_PMU_EVENTS_H

#include "arch/x86/pmu/enumerate.h"

enum pmu_event_id {
	/* Intel's architectural events, in the order of their bits in CPUID.0AH:EBX. */
	PMU_CYCLES,
	PMU_INSTRUCTIONS,
	PMU_REFERENCE_CYCLES,
	PMU_CACHE_REFERENCES, /* of the last level; on AMD, of the L2 */
	PMU_CACHE_MISSES,
	PMU_BRANCHES,
	PMU_MISPREDICTS,
	PMU_SLOTS,
	PMU_BACKEND_BOUND,
	PMU_BAD_SPECULATION,
	PMU_FRONTEND_BOUND,
	PMU_RETIRING,
	PMU_LBR_INSERTS,

	/* Kinds of branch. On Intel their codes differ from core to core. */
	PMU_TAKEN_BRANCHES,
	PMU_CONDITIONAL_BRANCHES,
	PMU_CALLS,
	PMU_RETURNS,
	PMU_FAR_BRANCHES,

	PMU_FLOPS, /* AMD's: those of additions */

	PMU_EVENT_COUNT
};

struct pmu_event {
	const char *name; /* perf's, where it has one */
	u64 select;	  /* its event and unit mask */
	u64 counters;	  /* general and fixed ones that can count it; 0 if the CPU lacks it */
};

struct pmu_event pmu_event(const struct x86_caps *caps, enum pmu_event_id id);

/* What a fixed counter counts; PMU_EVENT_COUNT if the manual does not say. */
enum pmu_event_id pmu_event_of_fixed(unsigned counter);

#endif
