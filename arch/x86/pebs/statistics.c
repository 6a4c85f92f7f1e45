#include "arch/x86/pebs/statistics.h"
#include "arch/x86/pebs/driver.h"

#define CONTRAST_PERCENT 33
#define FROM_ITS_LEVEL_PERCENT 10
#define IN_L2_ALONE KIB(128) /* more than any L1 holds, and half of the smallest L2 */
#define LINE_SIZE 64
#define MOST_ITERATIONS KIB(128)
#define PROBE_RUNS 4

static void add_latencies(struct latencies *sum, const struct latencies *part)
{
	sum->cycles += part->cycles;
	for (size_t i = 0; i < COUNT(sum->by_log2); i++)
		sum->by_log2[i] += part->by_log2[i];
	sum->count += part->count;
}

static void add(struct pebs_summary *sum, const struct pebs_summary *part)
{
	sum->records += part->of_counter[0];
	sum->addresses += part->addresses;
	sum->l1_hits += part->l1_hits;
	sum->l1_misses += part->l1_misses;
	sum->l2_hits += part->l2_hits;
	sum->l3_misses += part->l3_misses;
	sum->stlb_misses += part->stlb_misses;
	sum->locked += part->locked;
	add_latencies(&sum->latency, &part->latency);
	add_latencies(&sum->cache_latency, &part->cache_latency);
	add_latencies(&sum->retire, &part->retire);
}

/*
 * Tells hardware that picks few loads from hardware that counts none, or counts them and writes
 * nothing. Loads that hit may be too fast for the threshold; those of flushed lines cannot be.
 */
static void require_load_latency(struct sampler *s, struct pebs_run run)
{
	const struct erratum *stops = erratum_of(caps_of(s->check), ERRATUM_PEBS_LATENCY_STOPS);
	struct pebs_counter *counter = &run.counters[0];
	bool counted = false;

	run.loop = &loop_far_loads;
	run.flushed = true;
	run.iterations = LOOP_FAR_ITERATIONS;
	counter->first = 2 * PEBS_LATENCY_PERIOD;
	for (unsigned i = 0; i < PROBE_RUNS; i++) {
		if (pebs_sample_once(s, &run))
			return;
		counted |= pebs_counter_moved(s);
	}
	if (stops && has_sibling(s))
		KNOWN(s->check, "erratum %s: %s", stops->id,
		      erratum_symptom(ERRATUM_PEBS_LATENCY_STOPS).words);
	REQUIRE(s->check, counted,
		"no records: " COUNTER_NAME " should count some of %u loads from flushed lines as "
		"slower than %u cycles, and counted none",
		COUNTER_ARGS(counter->index),
		PROBE_RUNS * run.iterations * loop_events(run.loop, LOOP_LOADS), run.latency);
}

/* No rate is promised at which the hardware picks loads, so those runs grow as far as is needed. */
struct pebs_summary statistics_gather(struct sampler *s, const struct pebs_run *given, u32 records)
{
	struct pebs_run run = *given;
	const bool picked = run.counters[0].event.role == EVENT_LOAD_LATENCY;
	const u32 longest = loop_is_far(run.loop) ? LOOP_FAR_ITERATIONS : LOOP_MAX_ITERATIONS / 64;
	struct pebs_summary sum = { 0 };
	u64 cycles = 0, loads = 0;
	bool probed = false;

	for (u64 total = 0; total < MOST_ITERATIONS && sum.records < records;) {
		run.records = records - (u32)sum.records + 1;
		add(&sum, pebs_sample(s, &run));
		total += s->run.iterations;
		if (s->bystander.index != NO_COUNTER) {
			cycles += s->bystander.counted;
			loads += (u64)s->run.iterations * loop_events(run.loop, LOOP_LOADS);
		}
		if (picked && !sum.records && !probed && run.iterations >= longest) {
			require_load_latency(s, run);
			probed = true;
		}
		if (picked && 2 * sum.records < records)
			run.iterations = MIN(2 * run.iterations, longest);
	}
	sum.cycles_a_load = cycles / MAX(loads, 1);
	if (sum.records >= records)
		return sum;
	if (!picked)
		REQUIRE_RANGE(s->check, sum.records, records, ~0ULL, "the number of records");
	require_load_latency(s, run);
	INCONCLUSIVE(s->check, "the hardware picked enough loads for only %llu records",
		     sum.records);
}

static u64 percent(u64 part, u64 whole)
{
	return whole ? 100 * part / whole : 0;
}

static void expect_quarter(struct check *t, u64 share, u64 whole, const char *what)
{
	EXPECT_RANGE(t, share, 25, 100, "the percentage of %llu records that %s", whole, what);
}

void statistics_expect_addresses(struct check *t, const struct pebs_summary *sum)
{
	expect_quarter(t, percent(sum->addresses, sum->records), sum->records,
		       "give a data address other than 0");
}

/* `often` and `seldom` are percentages. */
static void expect_contrast(struct check *t, const char *shown, u64 often, const char *where_often,
			    u64 seldom, const char *where_seldom)
{
	EXPECT(t, often >= seldom + CONTRAST_PERCENT,
	       "%s in %llu%% of the records %s and in %llu%% %s; the first should be at least %u "
	       "points higher",
	       shown, often, where_often, seldom, where_seldom, CONTRAST_PERCENT);
}

static u64 percent_from(const struct latencies *latencies, size_t log2)
{
	u64 slow = 0;

	for (size_t i = log2; i < COUNT(latencies->by_log2); i++)
		slow += latencies->by_log2[i];
	return percent(slow, latencies->count);
}

void statistics_expect_slower(struct check *t, const struct latencies *warm,
			      const struct latencies *cold, const char *field)
{
	size_t best = (size_t)__builtin_ctz(SLOW_CYCLES);
	char data[64];
	struct text shown = TEXT(data);

	for (size_t i = best + 1; i < COUNT(cold->by_log2); i++)
		if (percent_from(cold, i) + percent_from(warm, best) >
		    percent_from(cold, best) + percent_from(warm, i))
			best = i;
	text_add(&shown, "the %s is %llu cycles or more", field, BIT(best));
	expect_contrast(t, data, percent_from(cold, best), "of flushed lines",
			percent_from(warm, best), "of data in L1");
	check_measured(t, "mean %s %llu cycles when warm, %llu when flushed", field,
		       warm->cycles / MAX(warm->count, 1), cold->cycles / MAX(cold->count, 1));
}

void statistics_expect_cycles(struct check *t, const struct pebs_summary *sum,
			      const struct latencies *latencies, const char *field)
{
	const u64 each = sum->cycles_a_load;

	if (each && latencies->count)
		EXPECT_RANGE(t, latencies->cycles / latencies->count, MIN(each, LATENCY_CAP) / 16,
			     each + 2 * each / 3,
			     "the mean %s, of loads that ran one by one and %llu cycles apart",
			     field, each);
}

/* Percentages of `records`. */
struct shares {
	u64 records, l1_hits, l1_misses, l2_hits, l3_misses, stlb_misses, locked;
};

static struct shares gather_from(struct sampler *s, struct pebs_run run, const struct loop *loop,
				 bool flushed, const char *name)
{
	check_case(s->check, "%s", name);
	run.loop = loop;
	run.flushed = flushed;

	const struct pebs_summary sum = statistics_gather(s, &run, CONTRAST_RECORDS);

	return (struct shares){
		.records = sum.records,
		.l1_hits = percent(sum.l1_hits, sum.records),
		.l1_misses = percent(sum.l1_misses, sum.records),
		.l2_hits = percent(sum.l2_hits, sum.records),
		.l3_misses = percent(sum.l3_misses, sum.records),
		.stlb_misses = percent(sum.stlb_misses, sum.records),
		.locked = percent(sum.locked, sum.records),
	};
}

/* Lion Cove has another level between L1 and L2, which would hold all of that memory. */
static void expect_l2_hits(struct sampler *s, struct pebs_run run)
{
	if (run.counters[0].event.role != EVENT_LOAD_LATENCY || caps_of(s->check)->hypervisor ||
	    run.counters[0].event.layout == PEBS_LAYOUT_LIONCOVE)
		return;
	loop_memory_spread(s->memory, IN_L2_ALONE);
	run.iterations = 3 * IN_L2_ALONE / LINE_SIZE / loop_events(&loop_far_loads, LOOP_LOADS);

	const struct shares shares = gather_from(s, run, &loop_far_loads, false, "data in L2");

	loop_memory_spread(s->memory, PAGE_SIZE);
	EXPECT_RANGE(
		s->check, shares.l2_hits, FROM_ITS_LEVEL_PERCENT, 100,
		"the percentage of %llu records that show an L2 hit, of loads that go round %llu "
		"bytes",
		shares.records, (u64)IN_L2_ALONE);
}

void statistics_expect_status(struct sampler *s, struct pebs_run run, const struct loop *far)
{
	const struct pebs_layout *layout = &pebs_layouts[run.counters[0].event.layout];
	struct check *t = s->check;

	if (!layout->sources)
		SKIP(t, "the status word is reserved or not documented (%s)", s->unit.core->name);

	const struct shares warm = gather_from(s, run, &loop_near, false, "data in L1");
	struct shares other = gather_from(s, run, far, true, "flushed lines");

	expect_contrast(t, "the status word shows an L1 hit", warm.l1_hits, "of data in L1",
			other.l1_hits, "of flushed lines");
	expect_contrast(t, "the status word shows a source beyond L1", other.l1_misses,
			"of flushed lines", warm.l1_misses, "of data in L1");
	/* A prefetcher may bring in the other line of each pair, and a store need not say. */
	if (run.counters[0].event.role == EVENT_LOAD_LATENCY)
		EXPECT_RANGE(
			t, other.l3_misses, FROM_ITS_LEVEL_PERCENT, 100,
			"the percentage of %llu records of flushed lines that show a miss of L3",
			other.records);
	check_measured(t, "L1 hits %llu%% when warm, %llu%% when flushed", warm.l1_hits,
		       other.l1_hits);
	if (layout->stlb_miss) {
		other = gather_from(s, run, far, false, "unseen pages");
		expect_contrast(t, "the STLB-miss bit is set", other.stlb_misses, "of unseen pages",
				warm.stlb_misses, "of a page in use");
	}
	if (layout->locked) { /* the verifier holds that bit against each record that it can */
		u64 unseen = other.stlb_misses;

		other = gather_from(s, run, &loop_locked, false, "locked accesses");
		expect_quarter(t, other.locked, other.records, "have the Locked bit set");
		expect_contrast(t, "the STLB-miss bit is set", unseen, "of unseen pages",
				other.stlb_misses, "of locked accesses to a page in use");
	}
	expect_l2_hits(s, run);
	pebs_control(s, &run);
}
