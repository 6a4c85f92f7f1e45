#include "arch/x86/pebs/statistics.h"

#define MOST_ITERATIONS KIB(96)
#define FEW_RECORDS 4

static void add(struct pebs_summary *sum, const struct pebs_summary *part)
{
	sum->records += part->of_counter[0];
	sum->addresses += part->addresses;
	for (size_t i = 0; i < COUNT(sum->levels); i++)
		sum->levels[i] += part->levels[i];
	sum->stlb_misses += part->stlb_misses;
	sum->locked += part->locked;
	sum->latency_min = MIN(sum->latency_min, part->latency_min);
	sum->latency_sum += part->latency_sum;
	sum->slow += part->slow;
}

/* No rate is promised at which the hardware picks loads, so runs grow until they give records. */
static struct pebs_summary repeat(struct sampler *s, struct pebs_run run, bool *counted)
{
	const struct counter_expected *c = s->expected.counters;
	u32 longest = loop_is_far(run.loop) ? LOOP_FAR_ITERATIONS : LOOP_MAX_ITERATIONS;
	struct pebs_summary sum = { .latency_min = ~0ULL };

	for (u64 total = 0; total < MOST_ITERATIONS && sum.records < STATISTICS_RECORDS;
	     total += s->run.iterations) {
		const struct pebs_summary *part = pebs_sample(s, &run);

		add(&sum, part);
		*counted |= part->records || c->final + c->first > c->period;
		if (part->records < FEW_RECORDS)
			run.iterations = MIN(2 * run.iterations, longest);
	}
	return sum;
}

struct pebs_summary statistics_gather(struct sampler *s, const struct pebs_run *run)
{
	bool counted = false;
	struct pebs_summary sum = repeat(s, *run, &counted);

	/* Loads that hit may be too fast for the lowest threshold. Those that miss cannot be. */
	if (!counted && run->counters[0].event.role == EVENT_LOAD_LATENCY && !run->flushed) {
		struct pebs_run cold = *run;

		cold.loop = &loop_far_loads;
		cold.flushed = true;
		repeat(s, cold, &counted);
	}
	REQUIRE(s->check, counted, "the event was never counted");
	if (sum.records < STATISTICS_RECORDS)
		INCONCLUSIVE(s->check, "the hardware picked enough loads for only %llu records",
			     sum.records);
	return sum;
}

void statistics_expect(struct check *t, const struct pebs_summary *sum, u64 obeying,
		       const char *rule)
{
	EXPECT(t, 4 * obeying >= sum->records, "only %llu of %llu records show %s", obeying,
	       sum->records, rule);
}

static u64 beyond_l1(const struct pebs_summary *sum)
{
	return sum->levels[PEBS_LEVEL_CACHE] + sum->levels[PEBS_LEVEL_MEMORY];
}

void statistics_status(struct sampler *s, struct pebs_run run, const struct loop *far)
{
	const struct pebs_layout *layout = &pebs_layouts[run.counters[0].event.layout];
	struct check *t = s->check;

	if (!layout->sources)
		SKIP(t, "the status word is reserved or not documented (%s)", s->unit.core->name);
	check_case(t, "data in L1");

	struct pebs_summary hot = statistics_gather(s, &run);

	statistics_expect(t, &hot, hot.levels[PEBS_LEVEL_L1], "an L1 hit");
	statistics_expect(t, &hot, hot.records - hot.stlb_misses, "no STLB miss");

	check_case(t, "flushed lines");
	run.loop = far;
	run.flushed = true;

	struct pebs_summary sum = statistics_gather(s, &run);

	statistics_expect(t, &sum, beyond_l1(&sum), "an L1 miss");
	check_measured(t, "L1 hits %llu%% when warm, %llu%% when flushed",
		       100 * hot.levels[PEBS_LEVEL_L1] / hot.records,
		       100 * sum.levels[PEBS_LEVEL_L1] / sum.records);
	run.flushed = false;
	if (layout->stlb_miss) {
		check_case(t, "unseen pages");
		sum = statistics_gather(s, &run);
		statistics_expect(t, &sum, sum.stlb_misses, "an STLB miss");
	}
	if (layout->locked) {
		check_case(t, "locked accesses");
		run.loop = &loop_locked;
		sum = statistics_gather(s, &run);
		statistics_expect(t, &sum, sum.locked, "a locked access");
		statistics_expect(t, &sum, sum.records - sum.stlb_misses, "no STLB miss");
	}
	pebs_control(s, &run);
}
