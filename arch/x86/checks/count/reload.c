/* One counter acting on another: Intel's auto counter reload, and AMD's merge. */
#include "arch/x86/count/measure.h"
#include "arch/x86/pmu/pmi.h"

#define ROUNDS 320 /* of 16 NOPs: two and a half periods */
#define PERIOD 2048ULL
#define LOST_AT_RELOAD 128ULL /* the manual says "a small number" */
#define FAR_AWAY BIT(24)
#define SOON 100ULL

#define MERGE_SELECT (SELECT_EVENT | SELECT_AMD_EVENT_HIGH | SELECT_ENABLE)
#define MERGE_TOP 0x1234ULL
#define AMD_WIDTH 48

static void set_reload(struct counting *c, unsigned n, u64 causes, u64 period)
{
	msr_write(c->check, MSR_PMC_CFG_C(n), -period & CFG_C_RELOAD);
	msr_write(c->check, MSR_PMC_CFG_B(n), causes);
}

/* The counter has counted only what came after the last reload. */
static void expect_reloaded(struct counting *c, unsigned n, const char *by)
{
	u64 truth = count_truth(c, PMU_INSTRUCTIONS);

	EXPECT_EXACT(c, c->counts[n], truth % PERIOD - truth / PERIOD * LOST_AT_RELOAD,
		     truth % PERIOD + LOST_AT_RELOAD,
		     COUNTER_NAME "'s gain in %llu instructions, when %s reloads it every %llu",
		     COUNTER_ARGS(n), truth, by, PERIOD);
}

static void plan_self_reload(struct counting *c, unsigned n)
{
	count_only(c, n, PMU_INSTRUCTIONS);
	c->starts[n] = -PERIOD;
	set_reload(c, n, BIT(n), PERIOD);
}

static void reload_self(struct counting *c, unsigned n)
{
	const u32 pmis = trap_count(c->check, VECTOR_PMI);

	plan_self_reload(c, n);
	count_run_loop(c, LOOP_NOPS, ROUNDS);
	pmi_take(c->check, false);
	EXPECT(c->check, trap_count(c->check, VECTOR_PMI) == pmis,
	       COUNTER_NAME
	       " raised a PMI as it reloaded itself, although its interrupt bit was clear",
	       COUNTER_ARGS(n));
	expect_reloaded(c, n, "its own overflow");
	EXPECT(c->check, !(c->status & BIT(n)),
	       COUNTER_NAME " reloads itself, yet its overflow bit was set", COUNTER_ARGS(n));
	set_reload(c, n, 0, PERIOD);
	count_run_loop(c, LOOP_NOPS, ROUNDS);
	EXPECT_EVENTS(c, n, PMU_INSTRUCTIONS);
}

/* One that has overflowed by itself is no longer reloaded. */
static void reload_other(struct counting *c, unsigned n, unsigned cause, bool overflowed)
{
	plan_self_reload(c, cause);
	count_add(c, n, PMU_INSTRUCTIONS);
	c->starts[n] = overflowed ? -SOON : -FAR_AWAY;
	set_reload(c, n, BIT(cause), FAR_AWAY);
	count_run_loop(c, LOOP_NOPS, ROUNDS);
	if (overflowed)
		EXPECT_EVENTS(c, n, PMU_INSTRUCTIONS);
	else
		expect_reloaded(c, n, "another counter's overflow");
	set_reload(c, n, 0, 0);
	set_reload(c, cause, 0, 0);
}

/* A cause that does not reload itself overflows once, as usual, and that reloads only `n`. */
static void reload_once(struct counting *c, unsigned n, unsigned cause, u64 reloadable)
{
	const u64 reset = -(FAR_AWAY + (random_next(&c->random) & BITS(30, 0)));
	const unsigned idle = lowest_counter(reloadable & ~(BIT(n) | BIT(cause)));

	count_only_on(c, reloadable, PMU_INSTRUCTIONS);
	c->starts[cause] = -PERIOD;
	FOR_EACH_PMC(other, reloadable & ~BIT(cause))
		set_reload(c, other, other == n ? BIT(cause) : 0, -reset);
	if (idle != NO_COUNTER && caps_of(c->check)->perfmon_ext[2].ecx & BIT(n))
		set_reload(c, idle, BIT(n), -reset); /* which is reloaded, but never overflows */
	count_run_loop(c, LOOP_NOPS, ROUNDS);

	u64 value = (reset + count_truth(c, PMU_INSTRUCTIONS) - PERIOD) &
		    pmu_value_mask(&c->pmu->caps, n);

	EXPECT_EXACT(c, c->values[n], value - LOST_AT_RELOAD, value + LOST_AT_RELOAD,
		     COUNTER_NAME "'s value, after " COUNTER_NAME
				  "'s overflow reloaded it with 0x%llx",
		     COUNTER_ARGS(n), COUNTER_ARGS(cause), reset & CFG_C_RELOAD);
	EXPECT_EXACT(c, c->status & reloadable, BIT(cause), BIT(cause),
		     "the overflow bits, when only " COUNTER_NAME " wrapped", COUNTER_ARGS(cause));
	FOR_EACH_PMC(other, reloadable) {
		if (other != n)
			EXPECT_EVENTS(c, other, PMU_INSTRUCTIONS);
		set_reload(c, other, 0, 0);
	}
}

static void reload(struct check *t)
{
	struct counting *c = count_open(t);
	const struct cpuid *leaf = &caps_of(t)->perfmon_ext[2];
	u64 reloadable = counter_set(leaf->eax, leaf->ebx) & count_require(c, PMU_INSTRUCTIONS);
	u64 causes = counter_set(leaf->ecx, leaf->edx) & reloadable;

	FOR_EACH_PMC(n, reloadable)
		set_reload(c, n, 0, 0);
	pmi_open(t, VECTOR_PMI, pmi_ignore, NULL);
	if (!causes)
		SKIP(t, "CPUID.23H.2 lists no counter of instructions that can reload itself");
	FOR_EACH_PMC(n, reloadable) {
		unsigned cause = lowest_counter(causes & ~BIT(n));

		check_case(t, "reloading " COUNTER_NAME, COUNTER_ARGS(n));
		if (causes & BIT(n))
			MEASURE(c, reload_self(c, n));
		if (cause == NO_COUNTER)
			continue;
		MEASURE(c, reload_other(c, n, cause, false));
		check_case(t, COUNTER_NAME " has overflowed, and must not be reloaded",
			   COUNTER_ARGS(n));
		MEASURE(c, reload_other(c, n, cause, true));
	}
	FOR_EACH_PMC(cause, c->guest ? 0 : causes) {
		unsigned n = lowest_counter(reloadable & ~BIT(cause));

		check_case(t, "one overflow of " COUNTER_NAME, COUNTER_ARGS(cause));
		if (n != NO_COUNTER)
			MEASURE(c, reload_once(c, n, cause, reloadable));
	}
}
CHECK(reload, "count.reload", "An overflow reloads the counters that ask for it, and no others",
      .unit = UNIT_COUNTERS, .needs = CAP_AUTO_RELOAD | CAP_PMC_ALIASES | CAP_APIC,
      .spec = SDM "vol. 3, 21.10");

/* The odd counter gives the even one its top 16 bits, so the pair carries out of bit 47. */
static void count_merged(struct counting *c, unsigned even)
{
	const u64 start = MERGE_TOP << AMD_WIDTH | (BIT(AMD_WIDTH) - SOON);
	const u64 additions = COUNT_ROUNDS * FLOPS_ADDITIONS;
	struct range allowed = count_allowed(c, PMU_FLOPS, additions);
	struct pmu *p = c->pmu;

	msr_preserve(c->check, pmu_counter_msr(&p->caps, even)); /* while it reads 48 bits */
	pmu_program(p, even + 1, MERGE_SELECT, MERGE_TOP);
	pmu_program(p, even, c->events[PMU_FLOPS].select | SELECT_COUNTING, start);
	count_make_loop(c, LOOP_FLOPS, COUNT_ROUNDS);
	pmu_start(p, BIT(even + 1));
	pmu_start(p, BIT(even + 1) | BIT(even));
	count_call(&c->loop);

	u64 value = pmu_value(p, even);

	pmu_release(p);
	EXPECT_EXACT(c, value - start, allowed.first, allowed.last,
		     "the additions that PMC%u and PMC%u counted as one, from 0x%llx to 0x%llx",
		     even, even + 1, start, value);
}

static void merge(struct check *t)
{
	struct counting *c = count_open(t);
	u64 counters = count_require(c, PMU_FLOPS);

	if (c->guest)
		SKIP(t, "a guest's counters need not be neighbours on the host");
	for (unsigned even = 0; counters & BIT(even + 1); even += 2)
		MEASURE(c, count_merged(c, even));
}
CHECK(merge, "count.merge", "Two of AMD's counters, merged, count FLOPs in 64 bits",
      .unit = UNIT_COUNTERS, .needs = CAP_AMD | CAP_COUNTERS,
      .spec = "AMD's PPR for family 17h, large increment per cycle events");
