/* ppc.count.events: the events whose count the loops fix, on every loop. */
#include "arch/ppc/known_events.h"
#include "arch/ppc/counting.h"
#include "arch/ppc/processor.h"

#define SHORT_ITERATIONS 32
#define ADDED_ITERATIONS 1024
#define INEXACT_SLACK (ADDED_ITERATIONS / 4)
#define REPEATS 3
#define PM_LD_MISS_L1 0x400f0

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

static s64 growth_of(struct check *t, u64 code, enum loop loop)
{
	struct pmu_run *run = pmu_plan(t, &code, 1);

	check_case(t, "event 0x%llx in PMC%u, on the loop of %s", code, run->schedule.pmc[0],
		   loops[loop].name);
	run->loop = loop;

	s64 brief = lowest_count(t, run, SHORT_ITERATIONS);

	return lowest_count(t, run, SHORT_ITERATIONS + ADDED_ITERATIONS) - brief;
}

static void expect_growth(struct check *t, const char *name, s64 growth, s64 due, s64 low, s64 high)
{
	EXPECT(t, growth >= low && growth <= high,
	       "%s miscounted when the loop grew by %lld such events: expected %lld to %lld, "
	       "observed %lld",
	       name, due, low, high, growth);
}

static void expect_event(struct check *t, const struct known_event *event, u64 code, enum loop loop)
{
	s64 due = (s64)ADDED_ITERATIONS * known_event_per_iteration(event, loop);
	s64 slack = event->accuracy == EXACT ? COUNT_SLACK : INEXACT_SLACK;
	s64 low = event->accuracy == ROUGH ? due / 2 : due;
	s64 high = event->accuracy == EXACT ? due : 2 * due;

	expect_growth(t, event->name, growth_of(t, code, loop), due, low - slack, high + slack);
}

/* A load may miss again each time it is retried. Another thread may evict a line now and then. */
static void expect_misses(struct check *t)
{
	s64 due = (s64)ADDED_ITERATIONS * loops[LOOP_MISSES].per_iteration[KIND_LOAD];

	expect_growth(t, "PM_LD_MISS_L1", growth_of(t, PM_LD_MISS_L1, LOOP_MISSES), due, due / 2,
		      INT32_MAX);
	expect_growth(t, "PM_LD_MISS_L1", growth_of(t, PM_LD_MISS_L1, LOOP_MEMORY), 0,
		      -ADDED_ITERATIONS, ADDED_ITERATIONS);
}

/* On the other loops, a core may well take one cycle for each instruction. */
static void expect_cycles_and_instructions_differ(struct check *t, enum pmu_preference preference)
{
	struct pmu_run *run = pmu_plan_all(t, preference);

	check_case(t, "the loop of %s", loops[LOOP_MISSES].name);
	run->loop = LOOP_MISSES;
	expect_counts(t, run, BRIEF_ITERATIONS, run->schedule.used, 0);
}

static void events(struct check *t)
{
	enum generation generation = model_of(t)->generation;
	struct pmu_run *run = pmu_plan_all(t, PREFER_INSTRUCTIONS);

	for (run->loop = LOOP_BRANCHES; run->loop < pmu_counted_loops(t); run->loop++) {
		check_case(t, "the loop of %s", loops[run->loop].name);
		expect_counts(t, run, BRIEF_ITERATIONS, run->instruction_pmcs, 0);
	}
	if (generation < POWER6)
		check_left_out(t, "branches, loads and stores: no event is known before POWER6");
	for (size_t i = 0; i < KNOWN_EVENTS; i++) {
		u64 code = known_events[i].code[generation];

		for (enum loop loop = 0; code && loop < pmu_counted_loops(t); loop++)
			expect_event(t, &known_events[i], code, loop);
	}
	if (generation < POWER7)
		return;
	expect_misses(t);
	expect_cycles_and_instructions_differ(t, PREFER_INSTRUCTIONS);
	expect_cycles_and_instructions_differ(t, PREFER_CYCLES);
}

CHECK(events, "ppc.count.events",
      "Instructions, branches, loads, stores and misses are counted in loops of many kinds",
      .unit = UNIT_POWER_COUNTING, .needs = CAP_PMU,
      .spec = "libpfm4 4.13.0, POWER6 to POWER10 events");
