/* Core cycles and reference cycles, against the other clocks. */
#include "arch/x86/apic.h"
#include "arch/x86/clock.h"
#include "arch/x86/count/measure.h"

#define CHAIN_ROUNDS 4096ULL /* some 100,000 cycles, beside which reading the clocks is little */
#define CLOSE_PERCENT 5
#define LOOSE_PERCENT 25
#define TURBO_MAX 10 /* times the rate of the TSC */
#define SLEEP_MICROSECONDS 1000
#define PARTNER_MICROSECONDS 2000000

/* How far each clock went inside a counted window. */
struct clocks {
	u64 tsc, aperf, mperf;
};

static struct clocks read_clocks(const struct counting *c)
{
	struct clocks now = { 0 };

	if (has(c->check, CAP_MPERF) && !c->guest) {
		rdmsr_guarded(MSR_APERF, &now.aperf);
		rdmsr_guarded(MSR_MPERF, &now.mperf);
	}
	now.tsc = rdtsc();
	return now;
}

static void time_workload(const struct counting *c, const struct workload *w, struct clocks *gone)
{
	struct clocks before = read_clocks(c);

	count_call(w);

	struct clocks after = read_clocks(c);

	*gone = (struct clocks){ after.tsc - before.tsc, after.aperf - before.aperf,
				 after.mperf - before.mperf };
}

static struct clocks run_timed(struct counting *c, const struct workload *w)
{
	struct clocks gone = { 0 };

	count_run(c, &(struct workload){ .code = time_workload,
					 .arg = { (u64)c, (u64)w, (u64)&gone } });
	return gone;
}

static struct clocks run_chain(struct counting *c, u64 rounds)
{
	return run_timed(c, count_make_loop(c, LOOP_CHAIN, rounds));
}

static struct range within(u64 value, u64 percent)
{
	return (struct range){ value - value * percent / 100, value + value * percent / 100 };
}

/* APERF counts cycles on most parts, but the manual defines only its ratio to MPERF. */
static void expect_aperf(struct counting *c, unsigned n, struct clocks gone)
{
	struct range allowed = within(gone.aperf, CLOSE_PERCENT);

	if (!range_has(allowed, c->counts[n]) && gone.mperf)
		allowed = within(gone.aperf * gone.tsc / gone.mperf, CLOSE_PERCENT);
	if (c->counts[n] < allowed.first &&
	    count_known(c, ERRATUM_COUNT_APERF_JUMPS, "APERF ran ahead of the cycles"))
		return;
	EXPECT_ABOUT(c, c->counts[n], allowed.first, allowed.last,
		     COUNTER_NAME
		     "'s count of cycles while APERF gained %llu, MPERF %llu and the TSC %llu",
		     COUNTER_ARGS(n), gone.aperf, gone.mperf, gone.tsc);
}

static void expect_core_cycles(struct counting *c, unsigned n, u64 in_half, struct clocks gone)
{
	unsigned other = lowest_counter(c->planned & ~BIT(n));
	struct range twice = within(2 * in_half, LOOSE_PERCENT);
	struct range same = within(c->counts[other == NO_COUNTER ? n : other], CLOSE_PERCENT);

	EXPECT_ABOUT(c, c->counts[n], CHAIN_ROUNDS * CHAIN_MULTIPLICATIONS, gone.tsc * TURBO_MAX,
		     COUNTER_NAME "'s count of cycles in %llu dependent multiplications",
		     COUNTER_ARGS(n), CHAIN_ROUNDS * CHAIN_MULTIPLICATIONS);
	EXPECT_ABOUT(c, c->counts[n], twice.first, twice.last,
		     COUNTER_NAME "'s count of cycles in twice the work", COUNTER_ARGS(n));
	EXPECT_ABOUT(c, c->counts[n], same.first, same.last,
		     COUNTER_NAME "'s count of cycles, beside " COUNTER_NAME "'s", COUNTER_ARGS(n),
		     COUNTER_ARGS(other));
	if (gone.aperf)
		expect_aperf(c, n, gone);
}

static void count_core_cycles(struct counting *c, u64 batch)
{
	unsigned other = lowest_counter(c->events[PMU_CYCLES].counters & ~batch);

	count_only_on(c, batch, PMU_CYCLES);
	run_chain(c, CHAIN_ROUNDS / 2);
	FOR_EACH_PMC(n, batch)
		if (!EXPECT_EVENTS(c, n, PMU_CYCLES))
			return;
	count_remember(c);
	if (other != NO_COUNTER)
		count_add(c, other, PMU_CYCLES);

	struct clocks gone = run_chain(c, CHAIN_ROUNDS);

	FOR_EACH_PMC(n, batch)
		expect_core_cycles(c, n, c->earlier[n], gone);
}

static void core(struct check *t)
{
	struct counting *c = count_open(t);

	FOR_EACH_BATCH(c, batch, count_require(c, PMU_CYCLES))
		MEASURE(c, count_core_cycles(c, batch));
	if (!has(t, CAP_MPERF) || c->guest)
		check_left_out(t, "the comparison with APERF, which %s",
			       c->guest ? "in a guest may include the host's time" : "is absent");
}
CHECK(core, "count.cycles.core", "Cycles grow with the work, and agree with each other and APERF",
      .unit = UNIT_COUNTERS, .needs = CAP_COUNTERS, .core_alone = count_core_alone,
      .spec = SDM "vol. 3, 21.2.7; " APM "13.2.1");

/* On a general counter the event once followed the bus or crystal clock (SDM 21.3.10.3). */
static bool runs_at_tsc_rate(const struct counting *c, unsigned n)
{
	if (!counter_is_fixed(n))
		return has(c->check, CAP_ARCH_LBR);
	return !erratum_of(caps_of(c->check), ERRATUM_COUNT_REFERENCE_RATE);
}

/* A guest's TSC may be scaled, and goes on while the host runs. */
static void expect_reference_cycles(struct counting *c, unsigned n, u64 earlier_ticks, u64 ticks)
{
	struct range allowed = within(ticks, c->guest ? 2 * LOOSE_PERCENT : CLOSE_PERCENT);

	if (runs_at_tsc_rate(c, n))
		EXPECT_ABOUT(c, c->counts[n], allowed.first, allowed.last,
			     COUNTER_NAME "'s count of reference cycles while the TSC gained %llu",
			     COUNTER_ARGS(n), ticks);
	allowed = within(c->earlier[n] * ticks / earlier_ticks,
			 c->guest ? LOOSE_PERCENT : 2 * CLOSE_PERCENT);
	EXPECT_ABOUT(c, c->counts[n], allowed.first, allowed.last,
		     COUNTER_NAME
		     "'s count of reference cycles, at the rate that it had in another loop",
		     COUNTER_ARGS(n));
}

static void count_reference_cycles(struct counting *c, u64 batch)
{
	count_only_on(c, batch, PMU_REFERENCE_CYCLES);

	struct clocks first = run_chain(c, CHAIN_ROUNDS);

	FOR_EACH_PMC(n, batch)
		if (!EXPECT_EVENTS(c, n, PMU_REFERENCE_CYCLES))
			return;
	count_remember(c);

	struct clocks second = run_timed(c, count_make_loop(c, LOOP_RANDOM, CHAIN_ROUNDS));

	FOR_EACH_PMC(n, batch)
		expect_reference_cycles(c, n, first.tsc, second.tsc);
}

static void reference(struct check *t)
{
	struct counting *c = count_open(t);
	const struct erratum *off_rate = erratum_of(caps_of(t), ERRATUM_COUNT_REFERENCE_RATE);

	FOR_EACH_BATCH(c, batch, count_require(c, PMU_REFERENCE_CYCLES))
		MEASURE(c, count_reference_cycles(c, batch));
	if (off_rate)
		check_left_out(t, "the comparison with the TSC: erratum %s", off_rate->id);
}
CHECK(reference, "count.cycles.reference", "Reference cycles run at a fixed rate, that of the TSC",
      .unit = UNIT_COUNTERS, .needs = CAP_INTEL | CAP_COUNTERS,
      .spec = SDM "vol. 3, 21.2.2 and 21.2.7");

/* The first sleep may be cut short, so the second begins a whole period before it ends. */
static void sleep_twice(void)
{
	__asm__ volatile("sti; hlt; cli; sti; hlt; cli" : : : "memory");
}

/* Returns what the counter would have gained had it gone on, or 0 if there was no sleep. */
static u64 run_halted(struct counting *c, unsigned n)
{
	struct clocks busy = run_chain(c, CHAIN_ROUNDS / 4);
	u64 counted = c->counts[n];

	apic_timer_repeat(c->check, SLEEP_MICROSECONDS);

	struct clocks halted = run_timed(c, &(struct workload){ .code = sleep_twice });

	apic_timer_stop(c->check);
	if (!EXPECT_ABOUT(c, counted, 1, ~0ULL, COUNTER_NAME "'s count while busy",
			  COUNTER_ARGS(n)) ||
	    !EXPECT_ABOUT(c, halted.tsc, tsc_from_microseconds(SLEEP_MICROSECONDS / 4), ~0ULL,
			  "the TSC's gain in two HLTs, under a timer of %u microseconds",
			  SLEEP_MICROSECONDS))
		return 0;
	return counted * halted.tsc / busy.tsc;
}

static void count_halted(struct counting *c, unsigned n, enum pmu_event_id id)
{
	count_only(c, n, id);

	u64 if_busy = run_halted(c, n);

	if (if_busy && c->counts[n] > if_busy / 2 &&
	    count_known(c, ERRATUM_COUNT_CYCLES_IN_HALT, "cycles were counted in HLT"))
		return;
	EXPECT_ABOUT(c, c->counts[n], 0, if_busy / 2,
		     COUNTER_NAME "'s count of %s in HLT, where a busy core would give %llu",
		     COUNTER_ARGS(n), c->events[id].name, if_busy);
}

/* Cycles in which nothing retires are no exception (SDM 21.2.5.3). */
static void count_halted_inverted(struct counting *c, unsigned n)
{
	count_only(c, n, PMU_INSTRUCTIONS);
	c->selects[n] |= SELECT_INVERT | SELECT_CMASK;

	u64 if_busy = run_halted(c, n);

	EXPECT_ABOUT(c, c->counts[n], 0, if_busy / 2,
		     COUNTER_NAME "'s count with INV in HLT, where a busy core would give %llu",
		     COUNTER_ARGS(n), if_busy);
}

static void halt(struct check *t)
{
	static const enum pmu_event_id ids[] = { PMU_CYCLES, PMU_REFERENCE_CYCLES, PMU_SLOTS };
	struct counting *c = count_open(t);
	unsigned general = lowest_counter(c->events[PMU_INSTRUCTIONS].counters & GENERAL_COUNTERS);

	count_require(c, PMU_CYCLES);
	for (size_t i = 0; i < COUNT(ids); i++) {
		u64 counters = ids[i] == PMU_SLOTS && c->guest ? 0 : c->events[ids[i]].counters;

		FOR_EACH_PMC(n, (counters & -counters) | (counters & FIXED_COUNTERS))
			MEASURE(c, count_halted(c, n, ids[i]));
	}
	if (count_on_intel_metal(c) && c->pmu->caps.version >= 5 && general != NO_COUNTER)
		MEASURE(c, count_halted_inverted(c, general));
}
CHECK(halt, "count.cycles.halt", "Cycles and reference cycles stop in HLT", .unit = UNIT_COUNTERS,
      .needs = CAP_COUNTERS | CAP_APIC, .spec = SDM "vol. 3, 21.2.7; " APM "13.2.1");

static void stay_busy(struct check *t)
{
	t->link->word[0] = 1ULL + caps_of(t)->core_id;
	for (u64 end = deadline_in(PARTNER_MICROSECONDS);
	     !t->link->finished && !deadline_passed(end);)
		;
}

static void count_any_thread(struct counting *c, unsigned n)
{
	count_only(c, n, PMU_CYCLES);
	c->selects[n] |= SELECT_ANY;

	u64 if_busy = run_halted(c, n);

	EXPECT_ABOUT(c, c->counts[n], if_busy / 2, 2 * if_busy,
		     COUNTER_NAME "'s count of cycles with AnyThread, in HLT while the sibling ran",
		     COUNTER_ARGS(n));
}

static void any_thread(struct check *t)
{
	struct counting *c = count_open(t);

	for (u64 end = deadline_in(PARTNER_MICROSECONDS);
	     !t->link->word[0] && !deadline_passed(end);)
		cpu_relax();
	if (t->link->word[0] != 1ULL + caps_of(t)->core_id)
		SKIP(t, "no other thread of this core was free to run meanwhile");
	FOR_EACH_PMC(n, count_require(c, PMU_CYCLES)) {
		MEASURE(c, count_any_thread(c, n));
		MEASURE(c, count_halted(c, n, PMU_CYCLES));
	}
}
CHECK(any_thread, "count.cycles.any_thread",
      "With AnyThread, the sibling thread's cycles count too", .unit = UNIT_COUNTERS,
      .needs = CAP_ANY_THREAD | CAP_APIC, .partner = stay_busy, .spec = SDM "vol. 3, 21.2.3");
