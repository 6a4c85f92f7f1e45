/*
 * A random scenario on POWER. Its options choose the events and which kinds of step there are. Each
 * step changes something, as an operating system would, and then runs a loop in some state. Every
 * counter is judged after every loop.
 */
#ifndef ARCH_PPC_MIX_MIX_H
#define ARCH_PPC_MIX_MIX_H

#include "arch/ppc/known_events.h"
#include "arch/ppc/sampling.h"
#include "lib/scenario.h"

enum mix_option {
	MIX_MARKED_EVENT,
	MIX_KNOWN_EVENT, /* one for each */
	MIX_CYCLES = MIX_KNOWN_EVENT + CLOSELY_KNOWN_EVENTS,

	/* Controls that a step may set. */
	MIX_FC,
	MIX_FCS,
	MIX_FCP,
	MIX_FCM0,
	MIX_FCM1,
	MIX_FC14,
	MIX_FC56,
	MIX_FCWAIT,
	MIX_C56RUN,
	MIX_MMCR2_KERNEL,
	MIX_MMCR2_USER,
	MIX_FCECE,

	/* States that a loop may run in. */
	MIX_PROBLEM_STATE,
	MIX_MARK,
	MIX_IDLE,
	MIX_INTERRUPTS,
	MIX_LOOPS,
	MIX_ITERATIONS,

	/* What else a step may do. */
	MIX_RUN_ON,
	MIX_REWRITE,
	MIX_REPROGRAM,
	MIX_SWITCH,
	MIX_OVERFLOW,
	MIX_OPTIONS
};

/* A set of events, placed on the counters. */
struct mix_events {
	struct pmu_run *run;
	struct schedule schedule; /* with no freeze bit and no overflow enabled */
	const struct known_event *known[PMC_MAX + 1];
	unsigned int marked_pmc; /* 0 if there is none */
};

struct mix {
	struct check *check;
	struct scenario *scenario;
	struct mix_events plans[2], *events; /* reprogramming goes from one to the other */
	struct sampler sampler;
	struct alert alert;
	unsigned int judged; /* the counters that can be controlled */

	/* The PMU as the last step left it. */
	u64 mmcr0, mmcr2, mmcra; /* freeze bits */
	bool running;
	u32 value[PMC_MAX + 1];

	/* The current step. */
	u64 rng;
	enum loop loop;
};

/* Whether the scenario has the option, and chance also chooses it for this step. */
bool mix_draws(struct mix *m, enum mix_option option, unsigned int one_in);

/* events.c */
void mix_plan_events(struct mix *m);

/* freezes.c */
void mix_draw_freezes(struct mix *m);
void mix_draw_state(struct mix *m);

/* The counters that the freeze bits let count: in the run's loop, or in our own code around it. */
unsigned int mix_counting_in_loop(const struct mix *m);
unsigned int mix_counting_around(const struct mix *m);

/* counts.c: after a run. `frozen_early` says that an overflow froze the counters on the way. */
void mix_judge_counts(struct mix *m, bool frozen_early);

extern const struct scenario_kind mix_kind;

#endif
