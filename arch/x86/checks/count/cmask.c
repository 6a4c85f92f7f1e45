/*
 * The counter mask and its modifiers, on the instruction event. How many instructions retire in a
 * cycle is the core's affair, so only relations are checked. No mask is above 2, as AMD's older
 * cores allow no more than 3.
 */
#include "arch/x86/count/measure.h"

#define ROUNDS 1024ULL
#define MULTIPLICATIONS (ROUNDS * CHAIN_MULTIPLICATIONS)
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

static void cmask(struct check *t)
{
	struct counting *c = count_open(t);

	FOR_EACH_PMC(n, general_counters(c, 2))
		MEASURE(c, count_thresholds(c, n));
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

static void count_inverted_without_mask(struct counting *c, unsigned n)
{
	count_forget(c);
	add_masked(c, n, SELECT_INVERT);
	count_run_loop(c, LOOP_CHAIN, ROUNDS);
	EXPECT_EVENTS(c, n, PMU_INSTRUCTIONS);
}

static void invert(struct check *t)
{
	struct counting *c = count_open(t);

	FOR_EACH_PMC(n, general_counters(c, 2)) {
		check_case(t, "CMASK 1");
		MEASURE(c, count_inverted(c, n));
		check_case(t, "INV with CMASK 0, which must be ignored");
		MEASURE(c, count_inverted_without_mask(c, n));
	}
}
CHECK(invert, "count.mask.invert", "A count and its inverse add up to all cycles",
      .unit = UNIT_COUNTERS, .needs = CAP_COUNTERS, .core_alone = count_core_alone,
      .spec = SDM "vol. 3, 21.2.1; " APM "13.2.1");

static void count_edges(struct counting *c, unsigned n)
{
	count_forget(c);
	add_masked(c, n, CMASK(1) | SELECT_EDGE);
	count_run_loop(c, LOOP_CHAIN, ROUNDS);
	EXPECT_ABOUT(c, c->counts[n], MULTIPLICATIONS / 4, 2 * MULTIPLICATIONS,
		     COUNTER_NAME "'s count of edges, as %llu multiplications retired one by one",
		     COUNTER_ARGS(n), MULTIPLICATIONS);
	if (!(c->events[PMU_CYCLES].counters & BIT(n)))
		return;
	count_only(c, n, PMU_CYCLES);
	c->selects[n] |= CMASK(1) | SELECT_EDGE;
	count_run_loop(c, LOOP_CHAIN, ROUNDS);
	EXPECT_ABOUT(c, c->counts[n], 0, ROUNDS / 4,
		     COUNTER_NAME "'s count of edges of the cycle event, which never pauses",
		     COUNTER_ARGS(n));
}

static void edge(struct check *t)
{
	struct counting *c = count_open(t);

	FOR_EACH_PMC(n, general_counters(c, 1))
		MEASURE(c, count_edges(c, n));
}
CHECK(edge, "count.mask.edge", "With the edge bit, a counter counts how often a condition begins",
      .unit = UNIT_COUNTERS, .needs = CAP_COUNTERS, .spec = SDM "vol. 3, 21.2.1; " APM "13.2.1");

/* Exactly one is what is left of "one or more" without "two or more", and is also "below two". */
static void count_equal(struct counting *c, unsigned n, u64 modifiers, enum count_loop loop)
{
	count_forget(c);
	add_masked(c, n, modifiers);

	unsigned one = add_masked(c, n, CMASK(1)), two = add_masked(c, n, CMASK(2));

	count_run_loop(c, loop, ROUNDS);

	u64 exactly = c->counts[one] - MIN(c->counts[one], c->counts[two]);

	EXPECT_ABOUT(c, c->counts[one], ROUNDS, ~0ULL, COUNTER_NAME "'s count with CMASK 1",
		     COUNTER_ARGS(one));
	EXPECT_ABOUT(c, c->counts[n], exactly - MIN(exactly, ROUNDS / 8), exactly + ROUNDS / 8,
		     COUNTER_NAME
		     "'s count of cycles in which exactly one instruction of %s retired",
		     COUNTER_ARGS(n), count_loop_name(loop));
}

static void equal(struct check *t)
{
	struct counting *c = count_open(t);

	FOR_EACH_PMC(n, general_counters(c, 3)) {
		check_case(t, "EQ with CMASK 1");
		MEASURE(c, count_equal(c, n, SELECT_EQUAL | CMASK(1), LOOP_NOPS));
		MEASURE(c, count_equal(c, n, SELECT_EQUAL | CMASK(1), LOOP_CHAIN));
		check_case(t, "EQ and INV with CMASK 2");
		MEASURE(c, count_equal(c, n, SELECT_EQUAL | SELECT_INVERT | CMASK(2), LOOP_CHAIN));
	}
}
CHECK(equal, "count.mask.equal", "With EQ, a counter counts cycles with exactly CMASK events",
      .unit = UNIT_COUNTERS, .needs = CAP_SELECT_EQUAL, .spec = SDM "vol. 3, 21.2.6.3");
