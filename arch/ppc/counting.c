#include "arch/ppc/counting.h"
#include "arch/ppc/processor.h"

#define SHORT_ITERATIONS 32
#define REPEATS 3
#define MISS_CYCLES_MIN 64 /* for a barrier and a load from memory; twice the instructions */

struct difference {
	s64 least[PMC_MAX + 1], most[PMC_MAX + 1];
	unsigned int disturbed; /* the counters whose runs differed, while the hypervisor ran */
};

/* The lowest and highest count of each counter over a few runs of one length. */
static void measure_length(struct check *t, struct pmu_run *run, u64 iterations,
			   struct difference *d)
{
	bool preempted = false;

	run->iterations = iterations;
	for (unsigned int repeat = 0; repeat < REPEATS; repeat++) {
		pmu_run(t, run);
		preempted |= run->preempted;
		FOR_EACH_PMC(pmc, run->schedule.used) {
			s64 count = run->count[pmc];

			d->least[pmc] = repeat ? MIN(d->least[pmc], count) : count;
			d->most[pmc] = repeat ? MAX(d->most[pmc], count) : count;
		}
	}
	FOR_EACH_PMC(pmc, preempted ? run->schedule.used : 0)
		d->disturbed |= d->most[pmc] - d->least[pmc] > COUNT_SLACK ? PMC(pmc) : 0;
}

/* Instructions must come out right in every pair of runs. Cycles vary, so the quickest count. */
static struct difference measure(struct check *t, struct pmu_run *run, u64 iterations)
{
	struct difference brief = { 0 }, d = { 0 };

	run->iterations = SHORT_ITERATIONS;
	pmu_run(t, run); /* fills the caches and the TLB */
	measure_length(t, run, SHORT_ITERATIONS, &brief);
	d.disturbed = brief.disturbed;
	measure_length(t, run, SHORT_ITERATIONS + iterations, &d);
	FOR_EACH_PMC(pmc, run->instruction_pmcs) {
		d.least[pmc] -= brief.most[pmc];
		d.most[pmc] -= brief.least[pmc];
	}
	FOR_EACH_PMC(pmc, run->cycle_pmcs)
		d.most[pmc] = d.least[pmc] -= brief.least[pmc];
	return d;
}

struct bounds {
	s64 low, high;
};

static struct bounds bounds_of(const struct pmu_run *run, unsigned int pmc, u64 iterations,
			       bool counts)
{
	s64 instructions = (s64)iterations * LOOP_INSTRUCTIONS;
	s64 fewest_cycles = run->loop == LOOP_MISSES ? (s64)iterations * MISS_CYCLES_MIN
						     : instructions / INSTRUCTIONS_PER_CYCLE_MAX;

	if (run->cycle_pmcs & PMC(pmc))
		return counts ? (struct bounds){ fewest_cycles, INT32_MAX }
			      : (struct bounds){ 1 - fewest_cycles, fewest_cycles - 1 };
	if (!counts)
		instructions = 0;
	return (struct bounds){ instructions - COUNT_SLACK, instructions + COUNT_SLACK };
}

static bool is_within(const struct difference *d, unsigned int pmc, struct bounds bounds)
{
	return d->least[pmc] >= bounds.low && d->most[pmc] <= bounds.high;
}

/* Returns the evidence of a disturbance that explains every wrong count, or NULL. */
static const char *try_counts(struct check *t, struct pmu_run *run, u64 iterations,
			      unsigned int counting, unsigned int judged, struct difference *d)
{
	unsigned int wrong = 0;

	*d = measure(t, run, iterations);
	FOR_EACH_PMC(pmc, judged)
		if (!is_within(d, pmc, bounds_of(run, pmc, iterations, counting & PMC(pmc))))
			wrong |= PMC(pmc);
	if (wrong && !pmu_controllable(t, wrong) && !(wrong & ~d->disturbed))
		return "the hypervisor ran, and PMC5 and PMC6 count it too";
	return NULL;
}

void expect_counts(struct check *t, struct pmu_run *run, u64 iterations, unsigned int counting,
		   unsigned int still)
{
	unsigned int judged = (counting | still) & (run->instruction_pmcs | run->cycle_pmcs);
	struct difference d;

	RETRY(t, try_counts(t, run, iterations, counting, judged, &d));
	FOR_EACH_PMC(pmc, judged) {
		struct bounds bounds = bounds_of(run, pmc, iterations, counting & PMC(pmc));

		EXPECT(t, is_within(&d, pmc, bounds),
		       "PMC%u (%s) %s when the loop grew by %llu instructions: expected %lld to %lld, "
		       "observed %lld",
		       pmc, run->cycle_pmcs & PMC(pmc) ? "cycles" : "instructions",
		       counting & PMC(pmc) ? "miscounted" : "was not frozen",
		       iterations * LOOP_INSTRUCTIONS, bounds.low, bounds.high,
		       d.least[pmc] < bounds.low ? d.least[pmc] : d.most[pmc]);
	}
}

void expect_just_overflowed(struct check *t, u64 counter)
{
	u32 rollback = model_of(t)->quirks & QUIRK_ROLLBACK ? ROLLBACK_MAX : 0;

	EXPECT_HEX_RANGE(t, counter, PMC_OVERFLOW - rollback, PMC_OVERFLOW + SKID_MAX,
			 "the counter, which its overflow should freeze under MMCR0[FCECE]");
}
