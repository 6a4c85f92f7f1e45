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
		pebs_expect_records(s, &run);
	}
	pebs_control(s, &run);
}
CHECK(regs_values, "pebs.regs.values",
      "RIP, RFLAGS and all 16 registers are those after the sampled instruction", .unit = UNIT_PEBS,
      .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.3.1.1.1, 21.9.2.2.3");

/* A hypervisor may scale the TSC, so that a guest keeps its rate as it moves between hosts. */
#define MOST_TSC_SCALE 4

/* The RDTSC readings around a run, and the TSC of its first and last records. */
struct timed_run {
	u64 began, ended, first, last;
};

static struct timed_run sample_timed(struct sampler *s, const struct pebs_run *run)
{
	pebs_expect_records(s, run);
	return (struct timed_run){ s->began, s->ended, s->summary.tsc_first, s->summary.tsc_last };
}

/*
 * On bare metal the driver compares each TSC with RDTSC. A guest's records may hold the host's TSC,
 * since the offset and the multiplier apply only to RDTSC and to PT (26.6.5, 35.8.3.3). So there
 * only the time between two runs can be compared.
 */
static void expect_elapsed(struct check *t, struct timed_run earlier, struct timed_run later)
{
	u64 scale = later.last >= later.began && later.last <= later.ended ? 1 : MOST_TSC_SCALE;

	EXPECT_RANGE(t, later.last - earlier.last, (later.began - earlier.ended) / scale,
		     (later.ended - earlier.began) * scale,
		     "the TSC ticks from the last record of the run before, against RDTSC");
}

static void tsc_order(struct check *t)
{
	struct sampler *s = pebs_open(t);
	struct pebs_run run = pebs_plan(s, pebs_usual_role(s), TIMED_RECORDS);

	if (s->unit.format < 3)
		SKIP(t, "records of format %u have no TSC", s->unit.format);
	check_case(t, "one run");

	struct timed_run last = sample_timed(s, &run);
	u64 apart = (last.last - last.first) / (s->summary.records - 1);
	bool hosts = last.first < last.began || last.last > last.ended;

	check_measured(t, "records are %llu TSC ticks, or %llu ns, apart%s", apart,
		       tsc_to_nanoseconds(apart), hosts ? "; they hold the host's TSC" : "");

	/* A run for each record puts readings close around it. */
	run.records = 1;
	run.append = true;
	for (u32 i = 0; i < SINGLE_RECORDS; i++) {
		check_case(t, "single record %u", i);

		struct timed_run next = sample_timed(s, &run);

		expect_elapsed(t, last, next);
		last = next;
	}
	pebs_control(s, &run);
}
CHECK(tsc_order, "pebs.tsc.order",
      "Each record has its own TSC, rising, between RDTSC readings around the run",
      .unit = UNIT_PEBS, .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.3.8.1.1, 21.9.2.2.1");
