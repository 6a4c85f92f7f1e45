/* The groups of formats 4 and later. The driver verifies the size and every field of each. */
#include "arch/x86/pebs/statistics.h"

#define FEW_RECORDS 2
#define RECORDS 12
#define LBR_STEP 8 /* the least that architectural PEBS records */

static struct sampler *open_adaptive(struct check *t, u32 groups)
{
	struct sampler *s = pebs_open(t);

	if (s->unit.format < PEBS_FORMAT_ADAPTIVE)
		SKIP(t, "records of format %u are not adaptive", s->unit.format);
	pebs_require_groups(s, groups | PEBS_REGS);
	return s;
}

static void expect_records(struct sampler *s, const struct pebs_run *run)
{
	EXPECT_RANGE(s->check, pebs_sample(s, run)->of_counter[0], run->records / 2,
		     run->records + 1);
}

static u32 usable_groups(const struct sampler *s)
{
	return s->unit.groups & (s->unit.lbr_depth ? PEBS_GROUPS : ~PEBS_LBR);
}

static void adaptive_groups(struct check *t)
{
	struct sampler *s = open_adaptive(t, 0);
	struct pebs_run run = pebs_plan(s, pebs_usual_role(s), FEW_RECORDS);
	struct pebs_counter *counter = &run.counters[0];
	u64 counters = BIT(lowest_counter(counter->event.counters)) |
		       (counter->event.counters & BIT(FIXED(0)));

	run.lbr_entries = LBR_STEP;
	for (run.groups = 0; run.groups <= PEBS_GROUPS; run.groups++) {
		if (run.groups & ~usable_groups(s))
			continue;
		check_case(t, "groups 0x%x", run.groups);
		expect_records(s, &run);
	}
	run.groups = usable_groups(s) & ~PEBS_SNAPSHOT;
	for (; counters; counters &= counters - 1) {
		counter->index = lowest_counter(counters);
		for (unsigned basic = 0; basic < 2; basic++) {
			check_case(t, COUNTER_NAME ", adaptive bit %s",
				   COUNTER_ARGS(counter->index), basic ? "clear" : "set");
			counter->basic = basic;
			expect_records(s, &run);
		}
	}
	pebs_control(s, &run);
}
CHECK(adaptive_groups, "pebs.adaptive.groups",
      "Size and contents follow every choice of groups, and the adaptive bit", .unit = UNIT_PEBS,
      .needs = CAP_PEBS, .core_alone = pebs_core_alone, .spec = SDM "vol. 3, 21.9.2");

static void adaptive_mixed(struct check *t)
{
	static const u8 choices[] = { PEBS_REGS, 0, PEBS_USUAL_GROUPS | PEBS_XMM, PEBS_MEMORY };
	struct sampler *s = open_adaptive(t, 0);
	struct pebs_run run = pebs_plan(s, pebs_usual_role(s), FEW_RECORDS);
	u64 others = s->unit.events[EVENT_BRANCHES].counters & ~BIT(run.counters[0].index);

	for (size_t i = 0; i < COUNT(choices); i++) {
		check_case(t, "groups 0x%x, behind other records", choices[i]);
		run.groups = choices[i];
		run.append = i > 0;
		expect_records(s, &run);
	}
	run.append = false;
	if (others) {
		check_case(t, "a basic and an adaptive counter");
		run.groups = PEBS_USUAL_GROUPS;
		run.records = RECORDS;
		run.counters[0].basic = true;
		run.counters[1] = pebs_counter_for(s, EVENT_BRANCHES);
		run.counters[1].index = lowest_counter(others);
		expect_records(s, &run);
		EXPECT_RANGE(t, s->summary.of_counter[1], 1, RECORDS);
	}
	pebs_control(s, &run);
}
CHECK(adaptive_mixed, "pebs.adaptive.mixed", "Records of several sizes share one buffer",
      .unit = UNIT_PEBS, .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.9.2.1");

static void adaptive_xmm(struct check *t)
{
	struct sampler *s = open_adaptive(t, PEBS_XMM);
	struct pebs_run run = pebs_plan(s, pebs_usual_role(s), 2 * RECORDS);

	run.groups = PEBS_REGS | PEBS_XMM;
	expect_records(s, &run);
	pebs_control(s, &run);
}
CHECK(adaptive_xmm, "pebs.adaptive.xmm",
      "All 16 XMM registers are those after the sampled instruction", .unit = UNIT_PEBS,
      .needs = CAP_PEBS, .core_alone = pebs_core_alone, .spec = SDM "vol. 3, 21.9.2.2.4");

static void adaptive_lbr(struct check *t)
{
	struct sampler *s = open_adaptive(t, PEBS_LBR);
	struct pebs_run run = pebs_plan(s, pebs_usual_role(s), RECORDS / 2);
	const u32 depth = s->unit.lbr_depth;
	const bool arch = s->unit.format == PEBS_FORMAT_ARCH;
	const u32 lengths[] = { arch ? LBR_STEP : 1, arch ? 2 * LBR_STEP : 7, depth };

	if (!depth)
		SKIP(t, "CPUID.1CH:EAX[7:0] (LBR depths) is 0");
	run.groups = PEBS_REGS | PEBS_LBR;
	for (size_t i = 0; i < COUNT(lengths); i++) {
		run.lbr_entries = MIN(lengths[i], depth);
		check_case(t, "%u entries", run.lbr_entries);
		expect_records(s, &run);
	}
	if (s->unit.events[EVENT_BRANCHES].counters) {
		check_case(t, "sampling the branches themselves");
		run.counters[0] = pebs_counter_for(s, EVENT_BRANCHES);
		expect_records(s, &run);
	}

	check_case(t, "the LBR off");
	run.lbr_off = true;
	run.records = FEW_RECORDS;
	expect_records(s, &run);
}
CHECK(adaptive_lbr, "pebs.adaptive.lbr",
      "LBR entries are the branches last taken, newest first, and empty while the LBR is off",
      .unit = UNIT_PEBS, .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.9.2.2.5, 20.1.4.8");

static void adaptive_snapshot(struct check *t)
{
	struct sampler *s = open_adaptive(t, PEBS_SNAPSHOT);
	struct pebs_run run = pebs_plan(s, pebs_usual_role(s), RECORDS);

	run.groups = PEBS_REGS | PEBS_SNAPSHOT;
	expect_records(s, &run);
	pebs_control(s, &run);
}
CHECK(adaptive_snapshot, "pebs.adaptive.snapshot",
      "A snapshot holds the chosen counters, with their values at the sampled instruction",
      .unit = UNIT_PEBS, .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.9.2.3.1");

/* A fence stands before each load, so nothing hides its wait for a flushed line. */
static void adaptive_retire(struct check *t)
{
	struct sampler *s = open_adaptive(t, 0);

	if (s->unit.format != PEBS_FORMAT_ARCH)
		caps_require(t, CAP_RETIRE_LATENCY);

	struct pebs_run run = pebs_plan(s, EVENT_LOADS, STATISTICS_RECORDS + 2);
	struct pebs_summary sum = { 0 };
	struct pebs_reader reader;
	u64 cycles = 0;

	run.loop = &loop_far_loads;
	run.flushed = true;
	pebs_sample(s, &run);
	pebs_reader_init(&reader, MAX(s->unit.format, PEBS_FORMAT_SNAPSHOT), s->buffer, s->used);
	while (pebs_next(&reader) == PEBS_OK) {
		int latency = pebs_retire_latency(reader.format, &reader.record);

		sum.records += latency >= 0;
		sum.slow += latency > 0;
		cycles += (u64)MAX(latency, 0);
	}
	if (!sum.records)
		SKIP(t, "no record marks its retire latency as valid");
	statistics_expect(t, &sum, sum.slow, "that the load held up retirement");
	check_measured(t, "a flushed load retires after %llu cycles", cycles / sum.records);
	pebs_control(s, &run);
}
CHECK(adaptive_retire, "pebs.adaptive.retire", "A load that waits for memory has a retire latency",
      .unit = UNIT_PEBS, .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.9.9");
