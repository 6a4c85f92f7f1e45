/* ppc.count.events: the events besides instructions and cycles whose count the loops fix. */
#include "arch/ppc/counting.h"
#include "arch/ppc/processor.h"

#define SHORT_ITERATIONS 32
#define ADDED_ITERATIONS 4096
#define REPEATS 3

static const struct known_event {
	const char *name;
	u32 power8_code, later_code;
	u32 in_arithmetic, in_memory; /* events in one iteration of each loop */
	bool speculative;	      /* it counts when an instruction finishes, maybe in vain */
} known_events[] = {
	{ "PM_BR_CMPL", 0x40060, 0x4d05e, 1, 1, false },
	{ "PM_BR_TAKEN_CMPL", 0x200fa, 0x200fa, 1, 1, false },
	{ "PM_LD_CMPL", 0x1002e, 0x4003e, 0, LOOP_GROUPS, false },
	{ "PM_ST_FIN", 0x200f0, 0x20016, 0, LOOP_GROUPS, true },
};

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

static void expect_event(struct check *t, const struct known_event *event, bool memory)
{
	u64 code = model_of(t)->generation == POWER8 ? event->power8_code : event->later_code;
	struct pmu_run *run = pmu_plan(t, &code, 1);
	s64 due = (s64)ADDED_ITERATIONS * (memory ? event->in_memory : event->in_arithmetic);
	s64 slack = event->speculative ? ADDED_ITERATIONS / 4 : COUNT_SLACK;
	s64 low = due - slack, high = (event->speculative ? 2 * due : due) + slack, growth;

	check_case(t, "event 0x%llx on the loop of %s", code,
		   memory ? "loads and stores" : "additions");
	run->loop = memory ? memory_loop : arithmetic_loop;
	growth = -lowest_count(t, run, SHORT_ITERATIONS);
	growth += lowest_count(t, run, SHORT_ITERATIONS + ADDED_ITERATIONS);
	EXPECT(t, growth >= low && growth <= high,
	       "%s in PMC%u miscounted when the loop grew by %lld such events: expected %lld to %lld, "
	       "observed %lld",
	       event->name, run->schedule.pmc[0], due, low, high, growth);
}

static void events(struct check *t)
{
	for (size_t i = 0; i < COUNT(known_events); i++) {
		expect_event(t, &known_events[i], false);
		expect_event(t, &known_events[i], true);
	}
}

CHECK(events, "ppc.count.events",
      "The events for branches, taken branches, loads and stores count those of a known loop",
      .unit = UNIT_POWER_COUNTING, .needs = CAP_PMU | CAP_ISA_207,
      .spec = "libpfm4 4.13.0, POWER8 to POWER10 events");
