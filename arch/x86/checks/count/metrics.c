/* MSR_PERF_METRICS: the shares of fixed counter 3's slots, in 255ths. */
#include "arch/x86/count/measure.h"

#define SLOTS FIXED(3)
#define INDEX_METRICS 0x20000000U
#define BOTH_ENABLES (BIT(SLOTS) | GLOBAL_METRICS)
#define LONG_HISTORY 256 /* times the slots of one run */
#define WHOLE 255
#define ROUNDING 8 /* of four shares */
#define LEVEL_2 4  /* the first byte of it */

enum share {
	RETIRING,
	BAD_SPECULATION,
	FRONTEND_BOUND,
	BACKEND_BOUND,
	SHARES
};

static const struct {
	const char *name;
	enum count_loop much, little;
	u64 margin;
} shares[SHARES] = {
	[RETIRING] = { "retiring", LOOP_NOPS, LOOP_MISSES, 32 },
	[BAD_SPECULATION] = { "bad speculation", LOOP_RANDOM, LOOP_MIXED, 16 },
	[FRONTEND_BOUND] = { "frontend bound", LOOP_RANDOM, LOOP_CHAIN, 2 },
	[BACKEND_BOUND] = { "backend bound", LOOP_MISSES, LOOP_NOPS, 32 },
};

static u64 share_of(u64 metrics, unsigned byte)
{
	return metrics >> 8 * byte & 0xff;
}

static struct counting *open_metrics(struct check *t)
{
	struct counting *c = count_open(t);

	if (!(c->pmu->caps.counters & BIT(SLOTS)))
		SKIP(t, "CPUID does not list fixed counter 3");
	msr_preserve(t, MSR_PERF_METRICS); /* so that it is put back after fixed counter 3 */
	return c;
}

/* Both start from zero, and together. Fixed counter 3 is left programmed. */
static u64 run_with_metrics(struct counting *c, enum count_loop loop, u64 enables)
{
	struct check *t = c->check;

	pmu_program(c->pmu, SLOTS, SELECT_COUNTING, 0);
	msr_write(t, MSR_PERF_METRICS, 0);
	workload_run(
		t, count_make_loop(c, loop, loop == LOOP_MISSES ? COUNT_ROUNDS / 4 : COUNT_ROUNDS),
		&(struct msr_switch){ MSR_PERF_GLOBAL_CTRL, enables, 0 });
	return msr_read(t, MSR_PERF_METRICS);
}

static u64 metrics_of(struct counting *c, enum count_loop loop)
{
	u64 metrics = run_with_metrics(c, loop, BOTH_ENABLES), sum = 0, by_rdpmc;

	REQUIRE(c->check, !rdpmc_guarded(INDEX_METRICS, &by_rdpmc),
		"RDPMC of PERF_METRICS faulted");
	REQUIRE_HEX(c->check, by_rdpmc, metrics, "RDPMC of PERF_METRICS, against RDMSR");
	for (enum share share = 0; share < SHARES; share++)
		sum += share_of(metrics, share);
	EXPECT_ABOUT(c, sum, WHOLE - ROUNDING, WHOLE + ROUNDING,
		     "the sum of the four level 1 shares in PERF_METRICS 0x%llx", metrics);
	for (enum share share = 0; share < SHARES; share++)
		EXPECT_ABOUT(c, share_of(metrics, LEVEL_2 + share), 0,
			     share_of(metrics, share) + ROUNDING / 2,
			     "the level 2 part of %s in PERF_METRICS 0x%llx", shares[share].name,
			     metrics);
	return metrics;
}

static void compare_share(struct counting *c, enum share share)
{
	u64 little = share_of(metrics_of(c, shares[share].little), share);
	u64 much = share_of(metrics_of(c, shares[share].much), share);

	EXPECT_ABOUT(c, much, little + shares[share].margin, WHOLE,
		     "the share of %s in %s, against %llu in %s", shares[share].name,
		     count_loop_name(shares[share].much), little,
		     count_loop_name(shares[share].little));
}

/* Each loop has far more of that part than the chain of multiplications has. */
static void compare_level_2(struct counting *c, enum share share)
{
	u64 little = share_of(metrics_of(c, LOOP_CHAIN), LEVEL_2 + share);
	u64 much = share_of(metrics_of(c, shares[share].much), LEVEL_2 + share);

	EXPECT_ABOUT(c, much, little + shares[share].margin / 2, WHOLE,
		     "the level 2 part of %s in %s, against %llu in %s", shares[share].name,
		     count_loop_name(shares[share].much), little, count_loop_name(LOOP_CHAIN));
}

static void expect_shares_near(struct counting *c, u64 expected, const char *when)
{
	const u64 metrics = msr_read(c->check, MSR_PERF_METRICS);

	for (unsigned byte = 0; byte < sizeof(metrics); byte++)
		EXPECT_ABOUT(c, share_of(metrics, byte),
			     share_of(expected, byte) - MIN(share_of(expected, byte), ROUNDING),
			     share_of(expected, byte) + ROUNDING,
			     "byte %u of PERF_METRICS %s; it was saved as 0x%llx", byte, when,
			     expected);
}

static void go_on(struct counting *c, enum count_loop loop, u64 rounds, u64 enables)
{
	workload_run(c->check, count_make_loop(c, loop, rounds),
		     &(struct msr_switch){ MSR_PERF_GLOBAL_CTRL, enables, 0 });
}

/* As in a context switch: fixed counter 3 is put back first. Later slots then add to the saved. */
static void save_and_restore(struct counting *c, enum count_loop loop)
{
	const u64 saved = metrics_of(c, loop), slots = pmu_value(c->pmu, SLOTS);

	run_with_metrics(c, LOOP_NOPS, BOTH_ENABLES);
	pmu_set_value(c->pmu, SLOTS, slots * LONG_HISTORY);
	msr_write(c->check, MSR_PERF_METRICS, saved);
	expect_shares_near(c, saved, "after it was restored");
	go_on(c, LOOP_NOPS, 1, BOTH_ENABLES);
	expect_shares_near(c, saved, "after it was restored and had run for a few more cycles");
}

static void count_slots_alone(struct counting *c)
{
	const u64 before = share_of(metrics_of(c, LOOP_CHAIN), RETIRING);

	go_on(c, LOOP_NOPS, 2 * COUNT_ROUNDS, BIT(SLOTS));
	EXPECT_ABOUT(c, share_of(msr_read(c->check, MSR_PERF_METRICS), RETIRING), 0,
		     before + ROUNDING,
		     "the share of retiring, after NOPs ran with EN_PERF_METRICS clear");
}

static void metrics(struct check *t)
{
	struct counting *c = open_metrics(t);
	const enum x86_core core = core_of(caps_of(t));

	for (enum share share = 0; share < SHARES; share++)
		MEASURE(c, compare_share(c, share));
	if (c->guest)
		return;
	if (core != CORE_SUNNY_COVE && core != CORE_UNKNOWN)
		for (enum share share = BAD_SPECULATION; share < SHARES; share++)
			MEASURE(c, compare_level_2(c, share));
	MEASURE(c, save_and_restore(c, LOOP_RANDOM));
	MEASURE(c, save_and_restore(c, LOOP_MISSES));
	MEASURE(c, count_slots_alone(c));
}
CHECK(metrics, "count.metrics.shares",
      "The top-down shares add up, and each follows its own bottleneck", .unit = UNIT_COUNTERS,
      .needs = CAP_METRICS, .core_alone = count_core_alone,
      .spec = SDM "vol. 3, 21.3.9.3 and 21.3.10.1.1");

static void clear(struct check *t)
{
	struct counting *c = open_metrics(t);

	for (unsigned clearing = 0; clearing < 2; clearing++) {
		u64 before = run_with_metrics(c, LOOP_RANDOM, BOTH_ENABLES), read;
		const u64 slots = pmu_value(c->pmu, SLOTS);

		REQUIRE(t, before, "PERF_METRICS is 0 after a run");
		msr_write(t, MSR_FIXED_CTR_CTRL,
			  c->pmu->fixed_ctrl | (clearing ? FIXED_CTRL_METRICS_CLEAR : 0));
		REQUIRE(t, !rdpmc_guarded(INDEX_METRICS, &read), "RDPMC of PERF_METRICS faulted");
		EXPECT_HEX(t, read, before, "RDPMC of PERF_METRICS, against RDMSR before it");
		EXPECT_HEX(t, msr_read(t, MSR_PERF_METRICS), clearing ? 0 : before,
			   "PERF_METRICS after RDPMC, with METRICS_CLEAR_EN %s",
			   clearing ? "set" : "clear");
		EXPECT_EQ(t, pmu_value(c->pmu, SLOTS), clearing ? 0 : slots,
			  "fixed3 after RDPMC of PERF_METRICS, with METRICS_CLEAR_EN %s",
			  clearing ? "set" : "clear");
	}
}
CHECK(clear, "count.metrics.clear", "With METRICS_CLEAR_EN, RDPMC clears the metrics",
      .unit = UNIT_COUNTERS, .needs = CAP_METRICS_CLEAR, .spec = SDM "vol. 3, 21.2.6.1 and 21.8");
