/* ppc.count.events: the events besides instructions and cycles whose count the loops fix. */
#include "arch/ppc/known_events.h"
#include "arch/ppc/counting.h"
#include "arch/ppc/processor.h"

#define SHORT_ITERATIONS 32
#define ADDED_ITERATIONS 4096
#define REPEATS 3

static s64 lowest_count(struct check *t, struct pmu_run *run, u64 iterations)
{
	u32 lowest = UINT32_MAX;

	run->iterations = iterations;
	for (unsigned int repeat = 0; repeat < REPEATS; repeat++) {
		pmu_run(t, run);
		lowest = MIN(lowest, run->count[run->schedule.pmc[0]]);
	}
	return lowest;
}

static void expect_event(struct check *t, const struct known_event *event, enum loop loop)
{
	u64 code = known_event_code(model_of(t), event);
	struct pmu_run *run = pmu_plan(t, &code, 1);
	s64 due = (s64)ADDED_ITERATIONS * event->per_iteration[loop];
	s64 slack = event->speculative ? ADDED_ITERATIONS / 4 : COUNT_SLACK;
	s64 low = due - slack, high = (event->speculative ? 2 * due : due) + slack, growth;

	check_case(t, "event 0x%llx on the loop of %s", code, loops[loop].name);
	run->loop = loops[loop].begin;
	growth = -lowest_count(t, run, SHORT_ITERATIONS);
	growth += lowest_count(t, run, SHORT_ITERATIONS + ADDED_ITERATIONS);
	EXPECT(t, growth >= low && growth <= high,
	       "%s in PMC%u miscounted when the loop grew by %lld such events: expected %lld to %lld, "
	       "observed %lld",
	       event->name, run->schedule.pmc[0], due, low, high, growth);
}

static void events(struct check *t)
{
	for (size_t i = 0; i < KNOWN_EVENTS; i++)
		for (enum loop loop = 0; loop < LOOPS; loop++)
			expect_event(t, &known_events[i], loop);
}

CHECK(events, "ppc.count.events",
      "The events for branches, taken branches, loads and stores count those of a known loop",
      .unit = UNIT_POWER_COUNTING, .needs = CAP_PMU | CAP_ISA_207,
      .spec = "libpfm4 4.13.0, POWER8 to POWER10 events");
