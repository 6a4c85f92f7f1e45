/* Records sent into the PT stream. The driver verifies them like any others. */
#include "arch/x86/pebs/statistics.h"
#include "arch/x86/pt/trace.h"

#define RECORDS 4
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

static void pt_records(struct check *t)
{
	static const u8 choices[] = { 0, PEBS_USUAL_GROUPS, PEBS_XMM, PEBS_REGS | PEBS_LBR };
	struct sampler *s = pebs_open(t);
	struct trace *tr = trace_open(t, TRACE_SIZE);
	struct pebs_run run = plan_traced(s, pebs_usual_role(s), tr);

	run.lbr_entries = MIN(s->unit.lbr_depth, 32);
	for (size_t i = 0; i < COUNT(choices); i++) {
		check_case(t, "groups 0x%x", choices[i]);
		run.groups = choices[i] & (run.lbr_entries ? PEBS_GROUPS : ~PEBS_LBR);
		pebs_expect_records(s, &run);
	}
	if (run.counters[0].event.counters & BIT(FIXED(0))) {
		check_case(t, "fixed0");
		run.groups = PEBS_REGS;
		run.counters[0].index = FIXED(0);
		pebs_expect_records(s, &run);
	}
	if (s->unit.events[EVENT_STORES].counters) {
		check_case(t, "stores");
		run = plan_traced(s, EVENT_STORES, tr);
		run.records = STATISTICS_RECORDS + 2;
		pebs_expect_records(s, &run);
		if (run.counters[0].event.address)
			statistics_expect(t, &s->summary, s->summary.addresses, "an address");
	}
	EXPECT_EQ(t, s->pmi_count, 0);

	check_case(t, "output to the DS buffer, while tracing");
	run.to_trace = false;
	run.records = RECORDS;
	EXPECT_RANGE(t, pebs_sample(s, &run)->records, RECORDS / 2, RECORDS + 1);
	EXPECT_EQ(t, trace_count(tr, PKT_BBP), 0);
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
		REQUIRE_EQ(t, pebs_sample(s, &run)->records, 1);
		EXPECT_EQ(t, s->pmi_count, run.pmi_each);
	}
}
CHECK(pt_pmi, "pebs.pt.pmi", "A record in the trace raises a PMI exactly if that is asked for",
      .unit = UNIT_PEBS, .needs = CAP_PEBS | NEEDS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.5.5.2.1");
