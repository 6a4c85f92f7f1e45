/* The registers and the time in a record. */
#include "arch/x86/clock.h"
#include "arch/x86/pebs/sampler.h"

#define RECORDS_A_PAGE 24 /* format 0 has no more room */
#define REGISTER_RUNS 4
#define TIMED_RECORDS 48
#define SINGLE_RECORDS 8

/*
 * The period and the length of the loop share no factor, so the records walk through its
 * instructions, each of which changes one register or the flags. Every run has new values.
 */
static void regs_values(struct check *t)
{
	struct sampler *s = pebs_open(t);
	struct pebs_run run = pebs_plan(s, pebs_usual_role(s), RECORDS_A_PAGE);
	struct pebs_counter *counter = &run.counters[0];

	pebs_require_groups(s, PEBS_REGS);
	if (s->unit.format < PEBS_FORMAT_ADAPTIVE)
		caps_require(t, CAP_PEBS_REGS);
	for (u32 i = 0; i < REGISTER_RUNS; i++) {
		run.user = i == REGISTER_RUNS - 1;
		counter->first = counter->period + PEBS_PERIOD_STEP * i;
		check_case(t, "run %u, in ring %d", i, run.user ? 3 : 0);
		EXPECT_RANGE(t, pebs_sample(s, &run)->records, RECORDS_A_PAGE / 2,
			     RECORDS_A_PAGE + 1);
	}
	pebs_control(s, &run);
}
CHECK(regs_values, "pebs.regs.values",
      "RIP, RFLAGS and all 16 registers are those after the sampled instruction", .unit = UNIT_PEBS,
      .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.3.1.1.1, 21.9.2.2.3");

/* The driver compares each TSC with RDTSC, except in a guest. */
static const struct pebs_summary *sample_timed(struct sampler *s, const struct pebs_run *run)
{
	const struct pebs_summary *sum = pebs_sample(s, run);

	REQUIRE_RANGE(s->check, sum->records, (run->records + 1) / 2, run->records + 1);
	REQUIRE_RANGE(s->check, sum->tsc_last - sum->tsc_first, sum->records - 1,
		      s->ended - s->began);
	if (sum->tsc_first < s->began || sum->tsc_last > s->ended)
		INCONCLUSIVE(s->check, "a guest's records seem to hold the host's TSC");
	return sum;
}

static void tsc_order(struct check *t)
{
	struct sampler *s = pebs_open(t);
	struct pebs_run run = pebs_plan(s, pebs_usual_role(s), TIMED_RECORDS);

	if (s->unit.format < 3)
		SKIP(t, "records of format %u have no TSC", s->unit.format);
	check_case(t, "one run");

	const struct pebs_summary *sum = sample_timed(s, &run);
	u64 apart = (sum->tsc_last - sum->tsc_first) / (sum->records - 1);

	check_measured(t, "records are %llu TSC ticks, or %llu ns, apart", apart,
		       tsc_to_nanoseconds(apart));

	/* A run for each record puts readings close around it. */
	run.records = 1;
	run.append = true;
	for (u32 i = 0; i < SINGLE_RECORDS; i++) {
		check_case(t, "single record %u", i);
		sample_timed(s, &run);
	}
	pebs_control(s, &run);
}
CHECK(tsc_order, "pebs.tsc.order",
      "Each record has its own TSC, rising, between RDTSC readings around the run",
      .unit = UNIT_PEBS, .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.3.8.1.1, 21.9.2.2.1");
