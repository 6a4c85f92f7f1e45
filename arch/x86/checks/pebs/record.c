/* When records are taken, and by which counter. The driver verifies every field of every one. */
#include "arch/x86/errata.h"
#include "arch/x86/pebs/statistics.h"

#define RECORDS 6
#define MORE_RECORDS 14 /* one for each load, store or branch of the loop */
#define SPACING_RECORDS 17

#define FEWEST_CYCLES 1024 /* a period long enough to outlast the writing of a record */
#define CYCLE_ITERATIONS 512

/* Fixed counters from 1 on count cycles and the like. How many, a run without PEBS tells. */
static void sample_imprecise(struct sampler *s, struct pebs_run run, unsigned index)
{
	struct pebs_counter *counter = &run.counters[0];

	*counter = (struct pebs_counter){ .event = { .role = EVENT_OTHER, .counters = BIT(index) },
					  .index = index,
					  .period = FEWEST_CYCLES };
	run.iterations = CYCLE_ITERATIONS;

	u64 events = pebs_count(s, &run);

	if (events < 4 * FEWEST_CYCLES || events > INT32_MAX)
		return;
	counter->period = (u32)ALIGN_UP(events / 3, PEBS_PERIOD_STEP);
	if (!pebs_sample(s, &run)->records)
		EXPECT(s->check, s->expected.counters[0].final < 3 * counter->period / 2,
		       "the counter overflowed, and no record followed");
}

/* Each counter has a period of its own, so that a reload from another's slot shows. */
static void record_counters(struct check *t)
{
	struct sampler *s = pebs_open(t);
	struct pebs_run run = pebs_plan(s, pebs_usual_role(s), RECORDS);
	const struct pebs_event *branches = &s->unit.events[EVENT_BRANCHES];
	const struct pebs_event usual = run.counters[0].event;

	pebs_control(s, &run);
	for (u64 left = s->unit.samplers; left; left &= left - 1) {
		unsigned index = lowest_counter(left);

		check_case(t, COUNTER_NAME, COUNTER_ARGS(index));
		if (index > FIXED(0)) {
			sample_imprecise(s, run, index);
		} else if ((usual.counters | branches->counters) & BIT(index)) {
			run.counters[0] = pebs_counter_for(
				s, usual.counters & BIT(index) ? usual.role : EVENT_BRANCHES);
			run.counters[0].index = index;
			run.counters[0].period += PEBS_PERIOD_STEP * (index % 4);
			pebs_expect_records(s, &run);
		}
	}
	check_case(t, "the last run");
	check_measured(t, "%s, format %u, counters 0x%llx", s->unit.core->name, s->unit.format,
		       s->unit.samplers);
}
CHECK(record_counters, "pebs.record.counters",
      "Every counter that can sample writes whole records, a period apart, and is reloaded",
      .unit = UNIT_PEBS, .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.3.1.1.1, 21.9.1");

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
		EXPECT_RANGE(t, pebs_sample(s, &run)->records, 1, RECORDS);
	}
	if (!run.loop)
		SKIP(t, "only instructions can be sampled (%s)", s->unit.core->name);
	pebs_control(s, &run);
}
CHECK(record_events, "pebs.record.events",
      "A record of a branch, load or store names one, trap-like or fault-like as advertised",
      .unit = UNIT_PEBS, .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.6.2.4.2, 21.3.6.3.1");

static void measure_spacing(struct sampler *s, struct pebs_run *run, unsigned index,
			    struct text *line)
{
	static const char names[][8] = { "plain", "PDIR", "reduced", "PDist" };
	const struct pebs_counter *counter = &run->counters[0];
	enum pebs_skid skid = pebs_skid_of(&s->unit, counter->event.role, index);
	struct check *t = s->check;

	check_case(t, COUNTER_NAME ", %s", COUNTER_ARGS(index), names[skid]);
	run->counters[0].index = index;

	const struct pebs_summary *sum = pebs_sample(s, run);

	EXPECT_RANGE(t, sum->records, run->records / 2, run->records + 1);
	if (!sum->gaps)
		return;
	if (skid > SKID_PDIR && !erratum_of(caps_of(t), ERRATUM_PEBS_MISCOUNT))
		EXPECT(t, 4 * sum->tight_gaps >= sum->gaps,
		       "only %llu of %llu records followed the last within the period and one event",
		       sum->tight_gaps, sum->gaps);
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

	for (enum pebs_role role = EVENT_INSTRUCTIONS; role <= EVENT_BRANCHES; role++) {
		for (u64 left = s->unit.events[role].counters & ~measured; left; left &= left - 1) {
			unsigned index = lowest_counter(left);
			bool low = pebs_skid_of(&s->unit, role, index) != SKID_PLAIN;

			if (!low && plain)
				continue;
			plain |= !low;
			measured |= BIT(index);
			run = pebs_plan(s, role, low ? STATISTICS_RECORDS + 2 : SPACING_RECORDS);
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
	bool pdir_alone = erratum_of(caps_of(t), ERRATUM_PEBS_PDIR_ALONE);
	struct pebs_run run =
		pebs_plan(s, pdir_alone ? EVENT_LOADS : pebs_usual_role(s), MORE_RECORDS);
	u64 others = s->unit.events[EVENT_BRANCHES].counters & ~BIT(run.counters[0].index);

	if (!others)
		SKIP(t, "only one counter can sample (%s)", s->unit.core->name);
	run.counters[1] = pebs_counter_for(s, EVENT_BRANCHES);
	run.counters[1].index = lowest_counter(others);
	check_case(t, "two events");
	EXPECT_RANGE(t, pebs_sample(s, &run)->of_counter[1], 2, 2 * MORE_RECORDS);

	/* With one event and one period they overflow together, and may share their records. */
	others = s->unit.events[EVENT_BRANCHES].counters & ~BIT(run.counters[1].index);
	if (others) {
		check_case(t, "one event on both");
		run.counters[0] = run.counters[1];
		run.counters[0].index = lowest_counter(others);
		run.records = RECORDS;
		EXPECT_RANGE(t, pebs_sample(s, &run)->records, RECORDS / 2, 2 * RECORDS + 2);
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
	u64 counters = BIT(lowest_counter(run.counters[0].event.counters)) |
		       (run.counters[0].event.counters & BIT(FIXED(0)));

	for (; counters; counters &= counters - 1) {
		run.counters[0].index = lowest_counter(counters);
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
