/* The buffer: its threshold, its end, the reset values, and silence. Guards are whole pages here.
 */
#include "arch/x86/pebs/sampler.h"

#define RECORDS 4
#define CROSSINGS 5
#define CROSSING_STEP 3

static struct sampler *open_guarded(struct check *t)
{
	struct sampler *s = pebs_open(t);

	s->guard = PAGE_SIZE;
	return s;
}

static void expect_pmi(struct sampler *s, const struct pmi_seen *pmi)
{
	EXPECT(s->check, pmi->written >= pmi->threshold,
	       "a PMI came with %zu bytes written, short of the threshold at %zu", pmi->written,
	       pmi->threshold);
	EXPECT(s->check, pmi->flagged, "a PMI came without the threshold's status bit");
	EXPECT(s->check, pmi->masked, "the PMI did not mask its LVT entry");
}

/* With interrupts off, so that the PMI waits: thresholds below, at and above the last record. */
static void expect_one_crossing(struct sampler *s, struct pebs_run *run)
{
	struct check *t = s->check;

	check_case(t, "a threshold of %u records", run->threshold);
	EXPECT_RANGE(t, pebs_sample(s, run)->records, RECORDS / 2, RECORDS + 1);

	bool reached = s->used >= s->threshold, flagged = s->status & pebs_threshold_bit(s);

	EXPECT(t, flagged == reached, "the status bit is %d with %zu bytes written of %zu", flagged,
	       s->used, s->threshold);
	if (EXPECT_EQ(t, s->pmi_count, reached) && reached)
		expect_pmi(s, s->pmis);
}

static void buffer_threshold(struct check *t)
{
	struct sampler *s = open_guarded(t);
	struct pebs_run run = pebs_plan(s, pebs_usual_role(s), RECORDS);

	for (run.threshold = 1; run.threshold <= RECORDS + 1; run.threshold++)
		expect_one_crossing(s, &run);

	/* Only ring 3 is counted, so the handler can move the threshold without being sampled. */
	check_case(t, "a threshold that moves on at each PMI");
	run.user = true;
	run.rings = SELECT_USER;
	run.threshold = run.pmi_step = CROSSING_STEP;
	run.records = CROSSINGS * CROSSING_STEP + 1;
	pebs_sample(s, &run);
	EXPECT(t, s->used < s->threshold, "no PMI came for the threshold at %zu bytes",
	       s->threshold);
	REQUIRE_RANGE(t, s->pmi_count, 1, PEBS_MAX_PMIS - 1);
	for (u32 i = 0; i < s->pmi_count; i++)
		expect_pmi(s, &s->pmis[i]);
	pebs_control(s, &run);
	EXPECT_EQ(t, s->pmi_count, 0);
}
CHECK(buffer_threshold, "pebs.buffer.threshold",
      "Each crossing of the threshold sets the status bit and raises exactly one PMI",
      .unit = UNIT_PEBS, .needs = CAP_PEBS | CAP_APIC, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.3.1.1.1");

/* The driver sees to it that the index stays within the maximum, and that nothing else is written.
 */
static void buffer_full(struct check *t)
{
	struct sampler *s = open_guarded(t);
	struct pebs_run run = pebs_plan(s, pebs_usual_role(s), 1);
	bool arch = s->unit.format == PEBS_FORMAT_ARCH;

	pebs_control(s, &run);
	for (u32 room = 2; room <= 5; room += 3) {
		check_case(t, "room for %u records", room);
		/* Architectural PEBS has no buffer below a page. */
		run.room = room;
		run.records = (arch ? (u32)PAGE_SIZE / s->record_size : room) + 4;
		pebs_sample(s, &run);
		EXPECT_RANGE(t, s->used, s->capacity - (arch ? 2 : 1) * s->record_size,
			     s->capacity);
		if (arch)
			EXPECT(t, s->full, "IA32_PEBS_INDEX does not say that the buffer is full");
	}
	if (!(s->unit.core->checks_bounds))
		return;
	check_case(t, "an index beyond the maximum");
	run.off = OFF_BOUNDS;
	pebs_sample(s, &run);
	EXPECT(t, s->status & pebs_threshold_bit(s), "OvfDSBuffer was not set");
	EXPECT(t, s->expected.counters[0].final > 2 * run.counters[0].period,
	       "the counter was reloaded");
}
CHECK(buffer_full, "pebs.buffer.full",
      "Recording stops at the maximum: no wrap, and no byte beyond it", .unit = UNIT_PEBS,
      .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.3.1.1.1, 21.5.3.1.3");

static void buffer_reset(struct check *t)
{
	struct sampler *s = open_guarded(t);
	struct pebs_run run = pebs_plan(s, pebs_usual_role(s), RECORDS);
	struct pebs_counter *counter = &run.counters[0];
	const u32 period = counter->period;

	pebs_control(s, &run);
	for (u32 i = 0; i < 2; i++) {
		counter->first = i ? period : 4 * period;
		counter->period = i ? 4 * period : period;
		check_case(t, "first %u events, then %u", counter->first, counter->period);
		EXPECT_RANGE(t, pebs_sample(s, &run)->records, RECORDS / 2, RECORDS + 1);
	}
	check_case(t, "a reset value of 0");
	counter->period = period;
	counter->once = true;
	EXPECT_EQ(t, pebs_sample(s, &run)->records, 1);
	EXPECT(t, !(s->status & BIT(counter->index)),
	       "the record left its counter's overflow bit set");
}
CHECK(buffer_reset, "pebs.buffer.reset",
      "After a record the counter takes its reset value, and its overflow bit is cleared",
      .unit = UNIT_PEBS, .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.3.1.1.1, 21.3.4.4.1");

static void buffer_disabled(struct check *t)
{
	static const char names[][24] = {
		[OFF_PEBS] = "PEBS",
		[OFF_SELECT] = "the counter's enable",
		[OFF_GLOBAL] = "its global enable",
	};
	struct sampler *s = open_guarded(t);
	struct pebs_run run = pebs_plan(s, pebs_usual_role(s), RECORDS);

	for (enum pebs_off off = OFF_PEBS; off <= OFF_GLOBAL; off++) {
		check_case(t, "all on");
		run.off = OFF_NOTHING;
		EXPECT_RANGE(t, pebs_sample(s, &run)->records, RECORDS / 2, RECORDS + 1);
		check_case(t, "without %s", names[off]);
		run.off = off;
		pebs_sample(s, &run);

		bool overflowed = s->status & BIT(run.counters[0].index);

		EXPECT_EQ(t, overflowed, off == OFF_PEBS);
	}
}
CHECK(buffer_disabled, "pebs.buffer.disabled",
      "Nothing is recorded once PEBS, the counter or its global enable is off", .unit = UNIT_PEBS,
      .needs = CAP_PEBS, .core_alone = pebs_core_alone, .spec = SDM "vol. 3, 21.3.1.1.1");
