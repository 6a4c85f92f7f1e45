/* When records are taken, and by which counter. The driver verifies every field of every one. */
#include "arch/x86/errata.h"
#include "arch/x86/models.h"
#include "arch/x86/pebs/sampler.h"

#define RECORDS 6
#define MORE_RECORDS 14 /* one for each load, store or branch of the loop */
#define SPACING_RECORDS 17
#define LOW_SKID_RECORDS 66

/* Either loop then takes 18,000 cycles or more. */
#define NEAR_ITERATIONS 2048
#define LOCKED_ITERATIONS 256
#define CYCLES_TO_OVERFLOW 1536

#define SKYLAKE_ALL_CYCLES (0x01c0 | SELECT_INVERT | FIELD_PUT(SELECT_CMASK, 10))

/* Fixed counters 1 to 3 count cycles and slots. The later ones count what a loop may not cause. */
static void sample_imprecise(struct sampler *s, struct pebs_run run, unsigned index, u32 select)
{
	run.counters[0] =
		(struct pebs_counter){ .event = { select, BIT(index), .role = EVENT_OTHER },
				       .index = index,
				       .first = CYCLES_TO_OVERFLOW };
	run.loop = index > FIXED(3) ? &loop_near : &loop_locked;
	run.iterations = index > FIXED(3) ? NEAR_ITERATIONS : LOCKED_ITERATIONS;
	if (pebs_sample_once(s, &run))
		return;
	if (index > FIXED(3))
		check_left_out(s->check, COUNTER_NAME ": the loop does not make it overflow",
			       COUNTER_ARGS(index));
	else if (caps_of(s->check)->hypervisor && !pebs_counter_moved(s))
		check_left_out(s->check, COUNTER_NAME ": the hypervisor did not run it",
			       COUNTER_ARGS(index));
	else
		REQUIRE_RANGE(
			s->check,
			s->expected.counters[0].final - PEBS_ENDLESS_PERIOD + CYCLES_TO_OVERFLOW,
			2 * CYCLES_TO_OVERFLOW, ~0ULL,
			"no records, as the counter hardly counted: its events in %u instructions",
			run.iterations * run.loop->count);
}

/* Each counter has a period of its own, so that a reload from another's slot shows. */
static void record_counters(struct check *t)
{
	struct sampler *s = pebs_open(t);
	const enum pebs_role usual = pebs_usual_role(s);
	struct pebs_run run = pebs_plan(s, usual, RECORDS);

	pebs_control(s, &run);
	FOR_EACH_PMC(index, s->unit.samplers) {
		enum pebs_role role = usual;

		if (!(s->unit.events[usual].counters & BIT(index)))
			role = usual == EVENT_BRANCHES ? EVENT_INSTRUCTIONS : EVENT_BRANCHES;
		check_case(t, COUNTER_NAME, COUNTER_ARGS(index));
		if (index > FIXED(0)) {
			sample_imprecise(s, run, index, 0);
		} else if (s->unit.events[role].counters & BIT(index)) {
			run.counters[0] = pebs_counter_for(s, role);
			run.counters[0].index = index;
			run.counters[0].period += PEBS_PERIOD_STEP * (index % 8);
			pebs_expect_records(s, &run);
		} else {
			check_left_out(t, COUNTER_NAME ": no precise event is known for it",
				       COUNTER_ARGS(index));
		}
	}
	FOR_EACH_PMC(index, s->pmu->caps.withheld)
		check_left_out(t, COUNTER_NAME ": it cannot be used safely", COUNTER_ARGS(index));
	check_measured(t, "%s, format %u, counters 0x%llx", s->unit.core->name, s->unit.format,
		       s->unit.samplers);
}
CHECK(record_counters, "pebs.record.counters",
      "Every counter that can sample writes whole records, a period apart, and is reloaded",
      .unit = UNIT_PEBS, .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.3.1.1.1, 21.9.1");

/* From Goldmont and Ice Lake on, any event can be sampled. Skylake has cycles by another way. */
static void sample_cycles(struct sampler *s)
{
	const struct pebs_run run = pebs_plan(s, pebs_usual_role(s), 1);
	const struct pebs_core *core = s->unit.core;
	struct check *t = s->check;

	if (caps_of(t)->hypervisor)
		return;
	check_case(t, "cycles");
	if (core_of(caps_of(t)) == CORE_SKYLAKE)
		sample_imprecise(s, run, 1, SKYLAKE_ALL_CYCLES);
	else if (!core->precise && (!core->unlisted || has(t, CAP_PEBS_BASELINE)))
		FOR_EACH_PMC(index, s->unit.samplers & GENERAL_COUNTERS)
			sample_imprecise(s, run, index, CODE_CYCLES);
}

/*
 * Only some instructions raise these events, so the IP must be that of such an instruction, and the
 * state the one after it, or before it where PEBS is fault-like.
 */
static void record_events(struct check *t)
{
	static const u8 roles[] = { EVENT_BRANCHES, EVENT_LOADS, EVENT_STORES, EVENT_LOAD_MISSES };
	static const char names[][12] = { "branches", "loads", "stores", "L1 misses" };
	struct sampler *s = pebs_open(t);
	struct pebs_run run = { 0 };

	for (size_t i = 0; i < COUNT(roles); i++) {
		if (!s->unit.events[roles[i]].counters)
			continue;
		check_case(t, "%s", names[i]);
		run = pebs_plan(s, roles[i], MORE_RECORDS);
		if (roles[i] != EVENT_LOAD_MISSES) {
			pebs_expect_records(s, &run);
			continue;
		}
		run.loop = &loop_far_loads;
		run.flushed = true;
		run.records = RECORDS;
		EXPECT_RANGE(t, pebs_sample(s, &run)->records, 1, RECORDS,
			     "the number of records, from loads that all miss");
	}
	if (!run.loop)
		SKIP(t, "only instructions can be sampled (%s)", s->unit.core->name);
	pebs_control(s, &run);
	sample_cycles(s);
}
CHECK(record_events, "pebs.record.events",
      "A record of a branch, load or store names one, trap-like or fault-like as advertised",
      .unit = UNIT_PEBS, .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.6.2.4.2, 21.3.6.3.1");

/* PDist samples the event that overflows the counter; plain PEBS and reduced skid, a later one. */
static void expect_right_event(struct sampler *s, const struct pebs_counter *counter,
			       enum pebs_skid skid)
{
	const struct pebs_core *core = s->unit.core;
	const bool all_plain = core->skid <= SKID_PDIR; /* later cores have more than they list */

	if (caps_of(s->check)->hypervisor ||
	    (skid == SKID_PLAIN ? !all_plain : !(core->exact_skid & BIT(counter->index))))
		return;
	if (skid == SKID_PDIST)
		EXPECT_EQ(s->check, s->summary.gap_min, counter->period,
			  "the fewest events from one record to the next, with PDist");
	else
		EXPECT_RANGE(s->check, s->summary.gap_max, counter->period + 1, ~0ULL,
			     "the most events from one record to the next, where an overflow only "
			     "arms PEBS");
}

static void measure_spacing(struct sampler *s, struct pebs_run *run, unsigned index,
			    struct text *line)
{
	static const char names[][8] = { "plain", "PDIR", "reduced", "PDist" };
	const struct pebs_counter *counter = &run->counters[0];
	enum pebs_skid skid = pebs_skid_of(&s->unit, counter->event.role, index);
	struct check *t = s->check;

	check_case(t, COUNTER_NAME ", %s", COUNTER_ARGS(index), names[skid]);
	run->counters[0].index = index;
	pebs_expect_records(s, run);

	const struct pebs_summary *sum = &s->summary;

	if (!sum->gaps) {
		check_left_out(t, "the skid of " COUNTER_NAME ": its records hold no registers",
			       COUNTER_ARGS(index));
		return;
	}
	expect_right_event(s, counter, skid);
	if (skid != SKID_PLAIN)
		EXPECT_RANGE(
			t, sum->tight_gaps, (sum->gaps + 1) / 2, sum->gaps,
			"how many of %llu records came within %u events of the one before, at a "
			"period of %u",
			sum->gaps, s->expected.counters[0].tight, counter->period);
	text_add(line, "; " COUNTER_NAME " %s %+lld..%+lld", COUNTER_ARGS(index), names[skid],
		 (s64)sum->gap_min - counter->period, (s64)sum->gap_max - counter->period);
}

/* Every counter with a low-skid mechanism, and one without. */
static void record_skid(struct check *t)
{
	struct sampler *s = pebs_open(t);
	struct pebs_run run = { 0 };
	char data[160];
	struct text line = TEXT(data);
	u64 measured = 0;
	bool plain = false;

	for (enum pebs_role role = pebs_usual_role(s); role <= EVENT_BRANCHES; role++) {
		FOR_EACH_PMC(index, s->unit.events[role].counters & ~measured) {
			bool low = pebs_skid_of(&s->unit, role, index) != SKID_PLAIN;

			if (!low && plain)
				continue;
			plain |= !low;
			measured |= BIT(index);
			run = pebs_plan(s, role, low ? LOW_SKID_RECORDS : SPACING_RECORDS);
			measure_spacing(s, &run, index, &line);
		}
	}
	if (!measured)
		SKIP(t, "no precise event is known (%s)", s->unit.core->name);
	if (line.length)
		check_measured(t, "events beyond the period: %s", data + 2);
	pebs_control(s, &run);
}
CHECK(record_skid, "pebs.record.skid",
      "Records are spaced as plain PEBS, PDIR, reduced skid or PDist promise; prints the skid",
      .unit = UNIT_PEBS, .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.9.3 to 21.9.6");

static void record_pair(struct check *t)
{
	struct sampler *s = pebs_open(t);
	/* Sandy Bridge must use PDIR alone, and a guest's usual event is the second one here. */
	bool loads = erratum_of(caps_of(t), ERRATUM_PEBS_PDIR_ALONE) ||
		     (pebs_usual_role(s) == EVENT_BRANCHES && s->unit.events[EVENT_LOADS].counters);
	struct pebs_run run = pebs_plan(s, loads ? EVENT_LOADS : pebs_usual_role(s), MORE_RECORDS);
	u64 others = s->unit.events[EVENT_BRANCHES].counters & ~BIT(run.counters[0].index);

	if (!others)
		SKIP(t, "only one counter can sample (%s)", s->unit.core->name);
	run.counters[1] = pebs_counter_for(s, EVENT_BRANCHES);
	run.counters[1].index = lowest_counter(others);
	check_case(t, "two events");
	EXPECT_RANGE(t, pebs_sample(s, &run)->of_counter[1], 2, 2 * MORE_RECORDS,
		     "the number of records from the second counter, which samples branches");

	/* With one event and one period they overflow together, and may share their records. */
	others = s->unit.events[EVENT_BRANCHES].counters & ~BIT(run.counters[1].index);
	if (others) {
		check_case(t, "one event on both");
		run.counters[0] = run.counters[1];
		run.counters[0].index = lowest_counter(others);
		run.records = RECORDS;
		EXPECT_RANGE(t, pebs_sample(s, &run)->records, RECORDS / 2, 2 * RECORDS + 2,
			     "the number of records from both counters");
	}
	pebs_control(s, &run);
}
CHECK(record_pair, "pebs.record.pair",
      "Two counters sample at once, each at its own period, and records say whose they are",
      .unit = UNIT_PEBS, .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.3.8.1.1, 21.9.2.2.1");

static void record_privilege(struct check *t)
{
	static const char names[][8] = { "", "USR", "OS", "USR+OS" };
	struct sampler *s = pebs_open(t);
	struct pebs_run run = pebs_plan(s, pebs_usual_role(s), RECORDS / 2);
	const u64 counters = pebs_general_and_fixed(run.counters);

	FOR_EACH_PMC(index, counters) {
		run.counters[0].index = index;
		for (u32 i = 2; i < 8; i++) {
			run.user = i % 2;
			run.rings = (u32)FIELD_PUT(SELECT_USER | SELECT_OS, i / 2);
			check_case(t, COUNTER_NAME " with %s, loop in ring %d",
				   COUNTER_ARGS(run.counters[0].index), names[i / 2],
				   run.user ? 3 : 0);
			if (run.rings & (run.user ? SELECT_USER : SELECT_OS))
				pebs_expect_records(s, &run);
			else
				pebs_sample(s, &run);
		}
	}
}
CHECK(record_privilege, "pebs.record.privilege",
      "Only the rings that a counter selects are sampled", .unit = UNIT_PEBS, .needs = CAP_PEBS,
      .core_alone = pebs_core_alone, .spec = SDM "vol. 3, 21.2.1");

/*
 * A hypervisor carries out such an instruction itself, and must then write its record too. The
 * overflow moves on by one instruction of the loop with each run, since 64 is one short of 5 * 13.
 */
static void record_exits(struct check *t)
{
	struct sampler *s = pebs_open(t);
	struct pebs_run run = pebs_plan(s, EVENT_INSTRUCTIONS, 1);

	run.loop = &loop_cpuid;
	for (u32 i = 0; i < loop_cpuid.count; i++) {
		run.counters[0].first = PEBS_PERIOD_MIN + PEBS_PERIOD_STEP * i;
		run.iterations = 2 * run.counters[0].first / loop_cpuid.count + 2;
		check_case(t, "a loop of CPUID, overflowing after %u instructions",
			   run.counters[0].first);
		REQUIRE(t, pebs_sample_once(s, &run),
			"no records: %u instructions ran, and the counter saw too few of them",
			run.iterations * loop_cpuid.count);
	}
	pebs_control(s, &run);
}
CHECK(record_exits, "pebs.record.exits",
      "Instructions that exit to a hypervisor are sampled like any others", .unit = UNIT_PEBS,
      .needs = CAP_PEBS, .core_alone = pebs_core_alone, .spec = SDM "vol. 3, 21.3.1.1.1, 21.9.5");
