/* By how much each counter may have moved in a step. */
#include "arch/ppc/counting.h"
#include "arch/ppc/mix/mix.h"
#include "arch/ppc/processor.h"

#define FRAME_INSTRUCTIONS 32 /* between the start, the loop and the stop */
#define CYCLE_SLACK 256	      /* a change of state takes effect within a pipeline's length */
#define MARKED_FINISHES_MAX 4 /* for each instruction that completes */

struct bounds {
	const char *what;
	u64 low, high;
};

/* `iterations` is 0 for a counter that the loop's state freezes, `around` for ours. */
static struct bounds bounds_of(const struct mix *m, unsigned int pmc, u64 iterations, bool around)
{
	const struct pmu_run *run = m->events->run;
	const struct known_event *known = m->events->known[pmc];
	u64 instructions = iterations * LOOP_INSTRUCTIONS;
	u64 due = known ? iterations * known_event_per_iteration(known, m->loop) : instructions;
	u64 extra = COUNT_SLACK + (around ? FRAME_INSTRUCTIONS : 0);

	if (pmc == m->events->marked_pmc)
		return (struct bounds){ "marked events", 0,
					run->schedule.mmcra & MMCRA_SE
						? MARKED_FINISHES_MAX * (instructions + extra)
						: LATE_EVENTS_MAX };
	if (run->cycle_pmcs & PMC(pmc))
		return (struct bounds){ "cycles", instructions / INSTRUCTIONS_PER_CYCLE_MAX / 2,
					iterations || around ? INT32_MAX : CYCLE_SLACK };
	if (known && known->accuracy == SPECULATIVE)
		extra += due + iterations / 4 + CYCLE_SLACK;
	return (struct bounds){ known ? known->name : "instructions", due - MIN(due, COUNT_SLACK),
				due + extra };
}

void mix_judge_counts(struct mix *m, bool frozen_early)
{
	struct check *t = m->check;
	const struct pmu_run *run = m->events->run;
	unsigned int in_loop = mix_counting_in_loop(m), around = mix_counting_around(m);
	u32 rollback = model_of(t)->quirks & QUIRK_ROLLBACK ? ROLLBACK_MAX : 0;

	FOR_EACH_PMC(pmc, m->judged & run->schedule.used) {
		u32 count = run->count[pmc], start = (u32)run->end.pmc[pmc] - count;
		struct bounds b = bounds_of(m, pmc, in_loop & PMC(pmc) ? run->iterations : 0,
					    around & PMC(pmc));
		bool alerted = run->schedule.mmcr0 & MMCR0_CONDITIONS;

		REQUIRE_RANGE(
			t, (u32)(start - m->value[pmc]), 0, m->running ? CYCLE_SLACK : 0,
			"how far PMC%u moved from 0x%x between two loops, while it was frozen", pmc,
			m->value[pmc]);
		REQUIRE_RANGE(t, run->end.pmc[pmc], 0, UINT32_MAX, "PMC%u, which has 32 bits", pmc);
		/* What else stops with the run latch is known only for instructions. */
		if (frozen_early || (run->idle && !(run->instruction_pmcs & PMC(pmc)) && pmc <= 4))
			b.low = 0;
		if (!alerted || !rollback || (u32)-count > rollback)
			REQUIRE_RANGE(t, count, b.low - MIN(b.low, alerted ? rollback : 0), b.high,
				      "the %s in PMC%u, which %s count in %llu iterations of %s",
				      b.what, pmc, in_loop & PMC(pmc) ? "should" : "should not",
				      run->iterations, loops[m->loop].name);
		m->value[pmc] = (u32)run->end.pmc[pmc];
	}
}
