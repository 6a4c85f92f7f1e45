/*
 * The counter mask and its modifiers, on the instruction event. How many instructions retire in a
 * cycle is the core's affair, so only relations are checked. On AMD no mask is above 2, as its
 * older cores allow no more than 3.
 */
#include "arch/x86/count/measure.h"

#define ROUNDS 1024ULL
#define MULTIPLICATIONS (ROUNDS * CHAIN_MULTIPLICATIONS)
#define BRIEF_ROUNDS 128ULL
#define CMASK_BITS 8
#define MOST_EQUAL 8
#define CMASK(n) FIELD_PUT(SELECT_CMASK, n)

static u64 general_counters(struct counting *c, unsigned least)
{
	u64 counters = count_require(c, PMU_INSTRUCTIONS) & GENERAL_COUNTERS;

	if (counters_in_set(counters) < least)
		SKIP(c->check, "fewer than %u general counters count instructions", least);
	return counters;
}

/* Plans instructions with these modifiers on the next free counter, and returns it. */
static unsigned add_masked(struct counting *c, unsigned wanted, u64 modifiers)
{
	u64 free = c->events[PMU_INSTRUCTIONS].counters & GENERAL_COUNTERS & ~c->planned;
	unsigned n = free & BIT(wanted) ? wanted : lowest_counter(free);

	count_add(c, n, PMU_INSTRUCTIONS);
	c->selects[n] |= modifiers;
	return n;
}

/* The cycles with one or more and those with two or more add up to no more than the events. */
static void count_thresholds(struct counting *c, unsigned n)
{
	count_forget(c);

	unsigned two = add_masked(c, n, CMASK(2)), one = add_masked(c, n, CMASK(1));

	count_run_loop(c, LOOP_NOPS, ROUNDS);

	u64 most = count_allowed(c, PMU_INSTRUCTIONS, count_truth(c, PMU_INSTRUCTIONS)).last;

	EXPECT_ABOUT(c, c->counts[two], ROUNDS / 2, c->counts[one] + COUNT_STARTED_APART,
		     COUNTER_NAME "'s count of cycles in which two or more NOPs retired (CMASK 2)",
		     COUNTER_ARGS(two));
	EXPECT_ABOUT(c, c->counts[one] + c->counts[two], 0, most,
		     "the sum of " COUNTER_NAME "'s count with CMASK 1 and " COUNTER_NAME
		     "'s with CMASK 2",
		     COUNTER_ARGS(one), COUNTER_ARGS(two));
	count_forget(c);
	add_masked(c, n, CMASK(1));
	count_run_loop(c, LOOP_CHAIN, ROUNDS);
	EXPECT_ABOUT(c, c->counts[n], MULTIPLICATIONS / 2, 2 * MULTIPLICATIONS,
		     COUNTER_NAME
		     "'s count with CMASK 1 of %llu multiplications that retire one by one",
		     COUNTER_ARGS(n), MULTIPLICATIONS);
}

/* Each cycle that is counted has used up as many instructions as the mask says. */
static void count_high_mask(struct counting *c, u64 batch, u64 mask)
{
	count_only_on(c, batch, PMU_INSTRUCTIONS);
	FOR_EACH_PMC(n, batch)
		c->selects[n] |= CMASK(mask);
	count_run_loop(c, LOOP_NOPS, BRIEF_ROUNDS);

	u64 most = count_allowed(c, PMU_INSTRUCTIONS, count_truth(c, PMU_INSTRUCTIONS)).last;

	FOR_EACH_PMC(n, batch)
		EXPECT_ABOUT(c, c->counts[n], 0, most / mask,
			     COUNTER_NAME "'s count of cycles in which %llu or more NOPs retired",
			     COUNTER_ARGS(n), mask);
}

static void count_masked_in_other_ring(struct counting *c, u64 batch)
{
	count_only_on(c, batch, PMU_INSTRUCTIONS);
	FOR_EACH_PMC(n, batch)
		c->selects[n] = (c->selects[n] | CMASK(1)) & ~SELECT_OS;
	count_run_loop(c, LOOP_NOPS, BRIEF_ROUNDS);
	FOR_EACH_PMC(n, batch)
		EXPECT_EXACT(c, c->counts[n], 0, count_allowed(c, PMU_INSTRUCTIONS, 0).last,
			     COUNTER_NAME
			     "'s count with CMASK 1 and only USR set, in a ring 0 loop",
			     COUNTER_ARGS(n));
}

static void cmask(struct check *t)
{
	struct counting *c = count_open(t);
	const u64 counters = general_counters(c, 2);

	FOR_EACH_PMC(n, counters)
		MEASURE(c, count_thresholds(c, n));
	if (!count_on_intel_metal(c))
		return;
	for (unsigned bit = 1; bit < CMASK_BITS; bit++)
		MEASURE(c, count_high_mask(c, counters, BIT(bit)));
	MEASURE(c, count_masked_in_other_ring(c, counters));
}
CHECK(cmask, "count.mask.threshold", "With CMASK, a counter counts cycles with that many events",
      .unit = UNIT_COUNTERS, .needs = CAP_COUNTERS, .core_alone = count_core_alone,
      .spec = SDM "vol. 3, 21.2.1; " APM "13.2.1");

/*
 * What the planned counters together gain in a long run over a short one. That cancels the cycles
 * of starting them one by one, which in a guest are thousands.
 */
static u64 gain_in_chain(struct counting *c)
{
	u64 gain = 0;

	count_run_loop(c, LOOP_CHAIN, ROUNDS / 16);
	FOR_EACH_PMC(n, c->planned)
		gain -= c->counts[n];
	count_run_loop(c, LOOP_CHAIN, ROUNDS);
	FOR_EACH_PMC(n, c->planned)
		gain += c->counts[n];
	return gain;
}

static void count_inverted(struct counting *c, unsigned n)
{
	count_only(c, lowest_counter(count_require(c, PMU_CYCLES)), PMU_CYCLES);

	u64 cycles = gain_in_chain(c), slack = cycles / 8 + COUNT_STARTED_APART;

	count_forget(c);

	unsigned idle = add_masked(c, n, CMASK(1) | SELECT_INVERT),
		 busy = add_masked(c, n, CMASK(1));
	u64 both = gain_in_chain(c);

	EXPECT_ABOUT(c, both, cycles - MIN(cycles, slack), cycles + slack,
		     "the cycles with no instruction (" COUNTER_NAME
		     ", INV) plus those with any (" COUNTER_NAME ")",
		     COUNTER_ARGS(idle), COUNTER_ARGS(busy));
}

static void count_without_mask(struct counting *c, unsigned n, u64 modifier)
{
	count_forget(c);
	add_masked(c, n, modifier);
	count_run_loop(c, LOOP_NOPS, BRIEF_ROUNDS);
	EXPECT_EVENTS(c, n, PMU_INSTRUCTIONS);
}

static void invert(struct check *t)
{
	struct counting *c = count_open(t);

	FOR_EACH_PMC(n, general_counters(c, 2)) {
		check_case(t, "CMASK 1");
		MEASURE(c, count_inverted(c, n));
		check_case(t, "INV with CMASK 0, which must be ignored");
		MEASURE(c, count_without_mask(c, n, SELECT_INVERT));
	}
}
CHECK(invert, "count.mask.invert", "A count and its inverse add up to all cycles",
      .unit = UNIT_COUNTERS, .needs = CAP_COUNTERS, .core_alone = count_core_alone,
      .spec = SDM "vol. 3, 21.2.1; " APM "13.2.1");

static void count_edges_of(struct counting *c, u64 batch, enum pmu_event_id id)
{
	count_only_on(c, batch, id);
	FOR_EACH_PMC(n, batch)
		c->selects[n] |= CMASK(1) | SELECT_EDGE;
	count_run_loop(c, LOOP_CHAIN, ROUNDS);
}

static void count_edges(struct counting *c, u64 batch)
{
	count_edges_of(c, batch, PMU_INSTRUCTIONS);
	FOR_EACH_PMC(n, batch)
		EXPECT_ABOUT(c, c->counts[n], MULTIPLICATIONS / 4, 2 * MULTIPLICATIONS,
			     COUNTER_NAME
			     "'s count of edges, as %llu multiplications retired one by one",
			     COUNTER_ARGS(n), MULTIPLICATIONS);
	batch &= c->events[PMU_CYCLES].counters;
	if (!batch)
		return;
	count_edges_of(c, batch, PMU_CYCLES);
	FOR_EACH_PMC(n, batch)
		EXPECT_ABOUT(c, c->counts[n], 0, ROUNDS / 4,
			     COUNTER_NAME
			     "'s count of edges of the cycle event, which never pauses",
			     COUNTER_ARGS(n));
}

static void edge(struct check *t)
{
	struct counting *c = count_open(t);

	FOR_EACH_BATCH(c, batch, general_counters(c, 1))
		MEASURE(c, count_edges(c, batch));
}
CHECK(edge, "count.mask.edge", "With the edge bit, a counter counts how often a condition begins",
      .unit = UNIT_COUNTERS, .needs = CAP_COUNTERS, .spec = SDM "vol. 3, 21.2.1; " APM "13.2.1");

/*
 * Exactly k is what is left of "k or more" without "k + 1 or more". With INV it is "below k but not
 * none": what is left of "one or more" without "k or more".
 */
static void count_equal(struct counting *c, unsigned n, u64 k, bool inverted, enum count_loop loop)
{
	count_forget(c);
	add_masked(c, n, SELECT_EQUAL | CMASK(k) | (inverted ? SELECT_INVERT : 0));

	u64 from = inverted ? 1 : k, below = inverted ? k : k + 1;
	unsigned all = add_masked(c, n, CMASK(from)), above = add_masked(c, n, CMASK(below));

	count_run_loop(c, loop, BRIEF_ROUNDS);

	u64 between = c->counts[all] - MIN(c->counts[all], c->counts[above]);

	if (from == 1)
		EXPECT_ABOUT(c, c->counts[all], BRIEF_ROUNDS, ~0ULL,
			     COUNTER_NAME "'s count with CMASK 1", COUNTER_ARGS(all));
	EXPECT_ABOUT(c, c->counts[n], between - MIN(between, BRIEF_ROUNDS / 2),
		     between + BRIEF_ROUNDS / 2,
		     COUNTER_NAME
		     "'s count of cycles in which %llu to %llu instructions of %s retired",
		     COUNTER_ARGS(n), from, below - 1, count_loop_name(loop));
}

/* Every counter takes the two lowest masks, and one of the higher. */
static void equal(struct check *t)
{
	struct counting *c = count_open(t);

	FOR_EACH_PMC(n, general_counters(c, 3)) {
		check_case(t, "EQ");
		MEASURE(c, count_equal(c, n, 1, false, LOOP_NOPS));
		MEASURE(c, count_equal(c, n, 1, false, LOOP_CHAIN));
		MEASURE(c, count_equal(c, n, 1 + n % MOST_EQUAL, false, LOOP_MIXED));
		check_case(t, "EQ and INV");
		MEASURE(c, count_equal(c, n, 2, true, LOOP_CHAIN));
		MEASURE(c, count_equal(c, n, 2 + n % MOST_EQUAL, true, LOOP_MIXED));
		check_case(t, "EQ with CMASK 0, which must be ignored");
		MEASURE(c, count_without_mask(c, n, SELECT_EQUAL));
	}
}
CHECK(equal, "count.mask.equal", "With EQ, a counter counts cycles with exactly CMASK events",
      .unit = UNIT_COUNTERS, .needs = CAP_SELECT_EQUAL, .spec = SDM "vol. 3, 21.2.6.3");
