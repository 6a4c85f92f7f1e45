/* The events that have no exact answer. Each is driven both ways, by loops that differ in it. */
#include "arch/x86/count/measure.h"
#include "arch/x86/pmu/lbr.h"

#define ROUNDS 1024ULL
#define MISS_ROUNDS 256ULL
#define INDIRECT_ROUNDS 256ULL
#define WIDTH_MAX 16 /* slots in a cycle */
#define SHARE_UNIT 1024
#define LEAF23_SLOTS BITS(7, 0) /* of ECX: in a cycle, or 0 */

/* A host may filter an event that CPUID offers. Its guest then reads 0, which is no wrong count. */
static void excuse_filtered(struct counting *c, unsigned n, enum pmu_event_id id)
{
	if (c->guest && !c->counts[n] && count_persists(c))
		INCONCLUSIVE(c->check,
			     "%s is offered but dead on " COUNTER_NAME ": the host may filter it",
			     c->events[id].name, COUNTER_ARGS(n));
}

/* No predictor gets more than half of 1,024 random branches right, give or take 16. */
static void expect_mispredicts(struct counting *c, unsigned n)
{
	excuse_filtered(c, n, PMU_MISPREDICTS);
	if ((c->earlier[n] > ROUNDS / 8 ||
	     !range_has((struct range){ ROUNDS / 4, ROUNDS }, c->counts[n])) &&
	    count_known(c, ERRATUM_COUNT_MISPREDICTS_WRONG, "mispredicts were counted wrongly"))
		return;
	EXPECT_ABOUT(c, c->counts[n], ROUNDS / 4, ROUNDS,
		     COUNTER_NAME "'s count of mispredicts in %llu rounds of %s", COUNTER_ARGS(n),
		     ROUNDS, count_loop_name(c->loop_id));
	EXPECT_ABOUT(c, c->earlier[n], 0, ROUNDS / 8,
		     COUNTER_NAME "'s count of mispredicts in branches that were never taken",
		     COUNTER_ARGS(n));
}

/* Indirect branches need not be predicted at all, as under IBRS, so they have no control run. */
static void count_mispredicts(struct counting *c, u64 batch)
{
	static const enum count_loop indirect[] = { LOOP_RANDOM_JUMPS, LOOP_RANDOM_CALLS,
						    LOOP_RANDOM_RETURNS };

	count_only_on(c, batch, PMU_MISPREDICTS);
	count_run_loop(c, LOOP_PREDICTABLE, ROUNDS);
	count_remember(c);
	count_run_loop(c, LOOP_RANDOM, ROUNDS);
	FOR_EACH_PMC(n, batch)
		expect_mispredicts(c, n);
	if (!count_on_intel_metal(c) ||
	    erratum_of(caps_of(c->check), ERRATUM_COUNT_MISPREDICTS_WRONG))
		return;
	for (size_t i = 0; i < COUNT(indirect); i++) {
		count_run_loop(c, indirect[i], INDIRECT_ROUNDS);
		FOR_EACH_PMC(n, batch)
			EXPECT_ABOUT(c, c->counts[n], INDIRECT_ROUNDS / 4, 3 * INDIRECT_ROUNDS,
				     COUNTER_NAME "'s count of mispredicts in %llu rounds of %s",
				     COUNTER_ARGS(n), INDIRECT_ROUNDS,
				     count_loop_name(indirect[i]));
	}
}

static void mispredicts(struct check *t)
{
	struct counting *c = count_open(t);

	FOR_EACH_BATCH(c, batch, count_require(c, PMU_MISPREDICTS))
		MEASURE(c, count_mispredicts(c, batch));
}
CHECK(mispredicts, "count.event.mispredicts",
      "About half of all random branches are mispredicted, and few predictable ones",
      .unit = UNIT_COUNTERS, .needs = CAP_COUNTERS, .spec = SDM "vol. 3, 21.2.7; " APM "13.2.1");

/* Both loops flush, so whatever a flush itself counts is in both. */
static void count_cache(struct counting *c, unsigned n, enum pmu_event_id id)
{
	count_only(c, n, id);
	count_run_loop(c, LOOP_HITS, MISS_ROUNDS);

	u64 least = c->counts[n] + MISS_ROUNDS / 4, most = 16 * MISS_ROUNDS;

	count_run_loop(c, LOOP_MISSES, MISS_ROUNDS);
	excuse_filtered(c, n, id);
	if (c->counts[n] && c->counts[n] < least &&
	    count_known(c, ERRATUM_COUNT_CACHE_WRONG, "too few flushed loads were counted"))
		return;
	EXPECT_ABOUT(c, c->counts[n], least, MAX(least, most),
		     COUNTER_NAME
		     "'s count of %s in %llu flushed loads, where cached ones gave %llu",
		     COUNTER_ARGS(n), c->events[id].name, MISS_ROUNDS, least - MISS_ROUNDS / 4);
}

static void cache(struct check *t)
{
	struct counting *c = count_open(t);

	if (!c->events[PMU_CACHE_REFERENCES].counters)
		count_require(c, PMU_CACHE_MISSES);
	for (enum pmu_event_id id = PMU_CACHE_REFERENCES; id <= PMU_CACHE_MISSES; id++)
		FOR_EACH_PMC(n, c->events[id].counters)
			MEASURE(c, count_cache(c, n, id));
}
CHECK(cache, "count.event.cache",
      "A flushed load is a cache reference and a miss; a cached one is not", .unit = UNIT_COUNTERS,
      .needs = CAP_COUNTERS, .spec = SDM "vol. 3, 21.2.7; " APM "13.2.1");

/* Turns the batch's counts of the event into counts for each SHARE_UNIT cycles of a loop. */
static void count_shares(struct counting *c, u64 batch, enum pmu_event_id id, enum count_loop loop)
{
	unsigned cycles = lowest_counter(c->events[PMU_CYCLES].counters & ~batch);

	if (cycles == NO_COUNTER)
		SKIP(c->check, "no other counter is there to count cycles");
	count_only_on(c, batch, id);
	count_add(c, cycles, PMU_CYCLES);
	count_run_loop(c, loop, loop == LOOP_MISSES ? MISS_ROUNDS : ROUNDS);
	EXPECT_EVENTS(c, cycles, PMU_CYCLES);
	FOR_EACH_PMC(n, batch)
		c->counts[n] = c->counts[n] * SHARE_UNIT / MAX(c->counts[cycles], 1);
}

/* The narrowest core that has the event is four wide, and a sibling thread may take half. */
static void count_slots(struct counting *c, u64 batch)
{
	static const enum count_loop loops[] = { LOOP_NOPS, LOOP_CHAIN };

	for (size_t i = 0; i < COUNT(loops); i++) {
		count_shares(c, batch, PMU_SLOTS, loops[i]);
		FOR_EACH_PMC(n, batch) {
			excuse_filtered(c, n, PMU_SLOTS);
			EXPECT_ABOUT(c, c->counts[n], 3 * SHARE_UNIT / 2,
				     (u64)WIDTH_MAX * SHARE_UNIT,
				     COUNTER_NAME "'s count of slots for each %u cycles of %s",
				     COUNTER_ARGS(n), SHARE_UNIT, count_loop_name(loops[i]));
		}
	}
}

static const struct category {
	enum pmu_event_id id;
	enum count_loop much, little;
} categories[] = {
	{ PMU_RETIRING, LOOP_NOPS, LOOP_MISSES },
	{ PMU_BACKEND_BOUND, LOOP_MISSES, LOOP_NOPS },
	{ PMU_BAD_SPECULATION, LOOP_RANDOM, LOOP_CHAIN },
	{ PMU_FRONTEND_BOUND, LOOP_RANDOM, LOOP_CHAIN },
};

static void count_category(struct counting *c, u64 batch, const struct category *category)
{
	count_shares(c, batch, category->id, category->little);
	count_remember(c);
	count_shares(c, batch, category->id, category->much);
	FOR_EACH_PMC(n, batch) {
		u64 little = c->earlier[n];

		excuse_filtered(c, n, category->id);
		EXPECT_ABOUT(
			c, c->counts[n], little + little / 2 + 1, (u64)WIDTH_MAX * SHARE_UNIT,
			COUNTER_NAME "'s count of %s for each %u cycles of %s, against %llu in %s",
			COUNTER_ARGS(n), c->events[category->id].name, SHARE_UNIT,
			count_loop_name(category->much), little, count_loop_name(category->little));
	}
}

/* Plans the event on the next free counter that has it. NO_COUNTER if there is none. */
static unsigned add_if_offered(struct counting *c, enum pmu_event_id id)
{
	unsigned n = lowest_counter(c->events[id].counters & ~c->planned);

	if (n != NO_COUNTER)
		count_add(c, n, id);
	return n;
}

/*
 * Each slot belongs to one category (SDM 21.2.7). Where bad speculation is not offered, the others
 * must make up the whole only in a loop that has none.
 */
static void count_all_slots(struct counting *c, enum count_loop loop, u64 width)
{
	u64 sum = 0;

	count_forget(c);
	for (size_t i = 0; i < COUNT(categories); i++)
		add_if_offered(c, categories[i].id);

	const u64 parts = c->planned;
	unsigned whole = add_if_offered(c, width ? PMU_CYCLES : PMU_SLOTS);
	bool complete = counters_in_set(parts) == COUNT(categories) || loop != LOOP_RANDOM;

	if (whole == NO_COUNTER)
		return;
	count_run_loop(c, loop, ROUNDS);
	FOR_EACH_PMC(n, parts)
		sum += c->counts[n];

	u64 slots = c->counts[whole] * MAX(width, 1);

	EXPECT_ABOUT(c, sum, complete ? slots - slots / 4 : 0, slots + slots / 4,
		     "the sum of the top-down events, for %llu slots of %s", slots,
		     count_loop_name(loop));
}

static void topdown(struct check *t)
{
	static const enum count_loop loops[] = { LOOP_NOPS, LOOP_CHAIN, LOOP_RANDOM };
	struct counting *c = count_open(t);
	u64 width = FIELD_GET(LEAF23_SLOTS, caps_of(t)->perfmon_ext[0].ecx);

	FOR_EACH_BATCH(c, batch, c->events[PMU_SLOTS].counters)
		MEASURE(c, count_slots(c, batch));
	for (size_t i = 0; i < COUNT(categories); i++)
		FOR_EACH_BATCH(c, batch, c->events[categories[i].id].counters)
			MEASURE(c, count_category(c, batch, &categories[i]));
	if (!t->assertions)
		SKIP(t, "the processor offers no top-down event");
	if (c->guest || !c->events[PMU_RETIRING].counters ||
	    !c->events[PMU_BACKEND_BOUND].counters || !c->events[PMU_FRONTEND_BOUND].counters)
		return;
	for (size_t i = 0; i < COUNT(loops); i++)
		MEASURE(c, count_all_slots(c, loops[i], c->events[PMU_SLOTS].counters ? 0 : width));
}
CHECK(topdown, "count.event.topdown",
      "Slots follow cycles, and each top-down event its own bottleneck", .unit = UNIT_COUNTERS,
      .needs = CAP_PERFMON, .core_alone = count_core_alone, .spec = SDM "vol. 3, 21.2.7");

static void count_inserts(struct counting *c, unsigned n)
{
	count_only(c, n, PMU_LBR_INSERTS);
	count_run_loop(c, LOOP_MIXED, ROUNDS / 16);
	EXPECT_EXACT(c, c->counts[n], 0, 0,
		     COUNTER_NAME "'s count of LBR inserts while LBR was off", COUNTER_ARGS(n));
	lbr_start(c->check);
	count_run_loop(c, LOOP_MIXED, ROUNDS / 4);
	lbr_stop(c->check);
	excuse_filtered(c, n, PMU_LBR_INSERTS);

	struct range allowed = count_allowed(c, PMU_BRANCHES, count_truth(c, PMU_TAKEN_BRANCHES));

	EXPECT_EXACT(c, c->counts[n], allowed.first, allowed.last,
		     COUNTER_NAME "'s count of LBR inserts, one for each taken branch",
		     COUNTER_ARGS(n));
}

static void lbr_inserts(struct check *t)
{
	struct counting *c = count_open(t);

	FOR_EACH_PMC(n, count_require(c, PMU_LBR_INSERTS))
		MEASURE(c, count_inserts(c, n));
}
CHECK(lbr_inserts, "count.event.lbr_inserts", "Each branch that enters the LBR stack is counted",
      .unit = UNIT_COUNTERS, .needs = CAP_PERFMON | CAP_ARCH_LBR, .spec = SDM "vol. 3, 21.2.7");
