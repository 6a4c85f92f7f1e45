/*
 * The counters of either vendor. All that is written here is put back when the check ends.
 *
 *	struct pmu *p = pmu_open(t);
 *	unsigned n = pmu_spare(p, GENERAL_COUNTERS);
 *
 *	pmu_program(p, n, 0xc0 | SELECT_RINGS | SELECT_ENABLE, 0);
 *	pmu_start(p, BIT(n));		or assembly writes the global control register itself
 *	...
 *	pmu_stop(p);
 *	count = pmu_value(p, n);
 *	pmu_release(p);
 */
#ifndef ARCH_X86_PMU_COUNTERS_H
#define ARCH_X86_PMU_COUNTERS_H

#include "arch/x86/pmu/enumerate.h"

struct pmu {
	struct check *check;
	struct pmu_caps caps;
	u64 taken;	/* not spare; a caller may add those that it is about to program */
	u64 programmed; /* since the last release */
	u64 selects[COUNTERS_MAX];
	u64 fixed_ctrl; /* IA32_FIXED_CTR_CTRL */
};

/* Skips without CAP_COUNTERS. Turns off whatever the platform had programmed. */
struct pmu *pmu_open(struct check *t);

/* The lowest of `among` that exists and is not taken, or NO_COUNTER. */
unsigned pmu_spare(const struct pmu *p, u64 among);

/*
 * Takes a stopped counter, and gives it an event and a value; it does not start. A fixed counter
 * heeds the ring, interrupt, AnyThread, enable and adaptive bits of `select`.
 */
void pmu_program(struct pmu *p, unsigned counter, u64 select, u64 value);

/* What `select` makes of a fixed counter's field in IA32_FIXED_CTR_CTRL. */
u64 pmu_fixed_control(unsigned counter, u64 select);

/* Starts those of the counters that have SELECT_ENABLE: together, if there is a global control. */
void pmu_start(struct pmu *p, u64 counters);
void pmu_stop(struct pmu *p);

/* Stops all counters, turns them off and makes them spare. They keep their values. */
void pmu_release(struct pmu *p);

u64 pmu_value(struct pmu *p, unsigned counter);

/* Where there are caps.short_writes, `value` must lie within 2^31 of zero. */
void pmu_set_value(struct pmu *p, unsigned counter, u64 value);

/* The global status register; 0 if there is none. */
u64 pmu_status(struct pmu *p);

/* Clears every bit of it. An overflow bit that stays set ends the check. */
void pmu_clear_status(struct pmu *p);

/* The counters that the platform has enabled. Outside a check, with our trap handlers in place. */
u64 pmu_in_use(const struct x86_caps *caps);

#endif
