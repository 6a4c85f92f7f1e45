/* Records sent into the PT stream. The driver verifies them like any others. */
#include "arch/x86/pebs/statistics.h"
#include "arch/x86/pt/trace.h"
#include "arch/x86/workloads/count_loops.h"

#define RECORDS 4
#define ADDRESS_RECORDS 34
#define TRACE_SIZE KIB(16)
#define NEEDS (CAP_PT | CAP_PEBS_DS | CAP_PEBS_BASELINE | CAP_PEBS_TO_PT | CAP_APIC)

static struct pebs_run plan_traced(struct sampler *s, enum pebs_role role, struct trace *tr)
{
	struct pebs_run run = pebs_plan(s, role, RECORDS);

	run.trace = tr;
	run.trace_ctl = TRACE_ALL_RINGS;
	run.to_trace = true;
	return run;
}

static void expect_dropped_but_reloaded(struct sampler *s)
{
	struct pebs_run run = plan_traced(s, EVENT_INSTRUCTIONS, NULL);
	const struct pebs_counter *counter = &run.counters[0];
	const u64 mask = pmu_value_mask(&s->pmu->caps, counter->index);
	const u64 rounds = (4ULL * counter->period + counter->period / 2) / NOPS_INSTRUCTIONS;
	struct workload loop = count_loop(LOOP_NOPS, rounds, NULL, 0);

	check_case(s->check, "output to the trace, while tracing is off");
	run.room = 2 * RECORDS;
	pebs_sample_code(s, &run, pebs_run_workload, &loop);
	EXPECT_EQ(s->check, s->used, 0, "the bytes written to the DS buffer");
	EXPECT_RANGE(s->check, (s->finals[0] + counter->period) & mask, 0, 2ULL * counter->period,
		     "how far " COUNTER_NAME
		     " ended above its reset value, which each overflow must "
		     "reload though its record is dropped",
		     COUNTER_ARGS(counter->index));
}

static void pt_records(struct check *t)
{
	static const u8 choices[] = { 0, PEBS_USUAL_GROUPS, PEBS_XMM, PEBS_REGS | PEBS_LBR };
	struct sampler *s = pebs_open(t);
	struct trace *tr = trace_open(t, TRACE_SIZE);
	struct pebs_run run = plan_traced(s, pebs_usual_role(s), tr);

	run.lbr_entries = MIN(s->unit.lbr_depth, 32);
	for (size_t i = 0; i < COUNT(choices); i++) {
		check_case(t, "groups 0x%x", choices[i]);
		run.groups = choices[i];
		pebs_expect_records(s, &run);
	}
	run.groups = PEBS_REGS;
	FOR_EACH_PMC(index, run.counters[0].event.counters) { /* each has a reload MSR of its own */
		check_case(t, COUNTER_NAME, COUNTER_ARGS(index));
		run.counters[0].index = index;
		run.counters[0].period += PEBS_PERIOD_STEP;
		pebs_expect_records(s, &run);
	}
	if (s->unit.events[EVENT_STORES].counters) {
		check_case(t, "stores");
		run = plan_traced(s, EVENT_STORES, tr);
		run.records = ADDRESS_RECORDS;
		pebs_expect_records(s, &run);
		if (run.counters[0].event.address)
			statistics_expect_addresses(t, &s->summary);
	}
	EXPECT_EQ(t, s->pmi_count, 0, "the number of PMIs, with PMI_AFTER_EACH_RECORD clear");

	check_case(t, "output to the DS buffer, while tracing");
	run.to_trace = false;
	run.records = RECORDS;
	pebs_expect_records(s, &run);
	EXPECT_EQ(t, trace_count(tr, PKT_BBP), 0, "the number of BBP packets in the trace");
	if (!caps_of(t)->hypervisor)
		expect_dropped_but_reloaded(s);
}
CHECK(pt_records, "pebs.pt.records",
      "Records sent into the trace hold the same as others, and leave the DS buffer alone",
      .unit = UNIT_PEBS, .needs = CAP_PEBS | NEEDS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.5.5.2");

static void pt_pmi(struct check *t)
{
	struct sampler *s = pebs_open(t);
	struct pebs_run run = plan_traced(s, pebs_usual_role(s), trace_open(t, TRACE_SIZE));

	run.records = 1;
	for (unsigned i = 0; i < RECORDS; i++) {
		run.pmi_each = i % 2 == 0;
		check_case(t, "PMI_AFTER_EACH_RECORD %s", run.pmi_each ? "set" : "clear");
		REQUIRE_EQ(t, pebs_sample(s, &run)->records, 1,
			   "the number of records in the trace");
		EXPECT_EQ(t, s->pmi_count, run.pmi_each, "the number of PMIs for one record");
	}
}
CHECK(pt_pmi, "pebs.pt.pmi", "A record in the trace raises a PMI exactly if that is asked for",
      .unit = UNIT_PEBS, .needs = CAP_PEBS | NEEDS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.5.5.2.1");
