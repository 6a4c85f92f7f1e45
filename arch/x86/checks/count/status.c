/* The global status register, and those that clear it, set it and say what is in use. */
#include "arch/x86/count/measure.h"
#include "arch/x86/models.h"

#define ROUNDS 512
#define BRIEF_ROUNDS 16
#define EXITS_ROUNDS 64
#define SOON 100
#define FAR_AWAY BIT(30)
#define JUST_SHORT 64
#define STATUS_TOPA_PMI BIT(55)
#define INUSE_FIXED_COUNTERS BITS(FIXED(2), FIXED(0)) /* the manual names no others */

static struct counting *open_with_status(struct check *t)
{
	caps_require(t, has(t, CAP_AMD) ? CAP_AMD_PERFMON_V2 : CAP_PERFMON);
	return count_open(t);
}

static u64 overflow_bits(struct counting *c)
{
	return pmu_status(c->pmu) & c->pmu->caps.counters;
}

static void run_to_overflow(struct counting *c, unsigned n, bool reach)
{
	enum pmu_event_id id = count_usual_event(n);
	const struct workload *loop =
		count_make_loop(c, id == PMU_INSTRUCTIONS ? LOOP_MIXED : LOOP_RANDOM, ROUNDS);
	u64 truth = count_truth(c, id);

	count_only(c, n, id);

	struct range allowed = count_allowed(c, id, truth);

	/* A hypervisor learns of the wrap from a PMI of its own, which needs time to come. */
	if (reach)
		c->starts[n] = truth && !c->guest ? JUST_SHORT - allowed.first : -(u64)SOON;
	else
		c->starts[n] = truth ? -(allowed.last + JUST_SHORT) : -FAR_AWAY;
	count_run(c, loop);
	if (!EXPECT_EVENTS(c, n, id) || !EXPECT_ABOUT(c, c->counts[n], SOON, FAR_AWAY - 1,
						      COUNTER_NAME "'s gain", COUNTER_ARGS(n)))
		return;
	EXPECT_EXACT(c, c->status >> n & 1, reach, reach,
		     COUNTER_NAME "'s bit of the global status after it %s", COUNTER_ARGS(n),
		     reach ? "wrapped" : "stopped short of wrapping");
	EXPECT_HEX(c->check, c->status & c->pmu->caps.counters & ~BIT(n), 0,
		   "the other counters' overflow bits, after only " COUNTER_NAME " ran",
		   COUNTER_ARGS(n));
}

/*
 * A first run tells how far the counter goes; the second ends `beyond` zero. Whatever it really
 * counted, the bit must agree with its value. At zero itself the carry may still be on its way.
 */
static void stop_at_the_wrap(struct counting *c, u64 batch, s64 beyond)
{
	count_only_on(c, batch, PMU_INSTRUCTIONS);
	count_run_loop(c, LOOP_MIXED, BRIEF_ROUNDS);
	FOR_EACH_PMC(n, batch)
		c->starts[n] = (u64)beyond - c->counts[n];
	count_run(c, &c->loop);
	FOR_EACH_PMC(n, batch) {
		bool wrapped = c->values[n] < c->starts[n];

		if (c->values[n])
			EXPECT_EXACT(c, c->status >> n & 1, wrapped, wrapped,
				     COUNTER_NAME
				     "'s bit of the global status, when it stopped at 0x%llx",
				     COUNTER_ARGS(n), c->values[n]);
	}
}

/* The wrap falls on each instruction of a round in turn, those that exit included. */
static void wrap_at_each_instruction(struct counting *c, unsigned n, u64 lead)
{
	for (u64 i = 1; i <= EXITS_INSTRUCTIONS; i++) {
		count_only(c, n, PMU_INSTRUCTIONS);
		c->starts[n] = -(lead + i);
		count_run_loop(c, LOOP_EXITS, c->guest ? EXITS_ROUNDS : BRIEF_ROUNDS);
		if (!EXPECT_EXACT(c, c->counts[n], lead + i + 1, FAR_AWAY, COUNTER_NAME "'s gain",
				  COUNTER_ARGS(n)))
			return;
		EXPECT_EXACT(c, c->status >> n & 1, 1, 1,
			     COUNTER_NAME "'s bit of the global status, after it wrapped at "
					  "instruction %llu of %s",
			     COUNTER_ARGS(n), lead + i, count_loop_name(LOOP_EXITS));
	}
}

static void overflow_at_the_edges(struct counting *c)
{
	const u64 counters = c->events[PMU_INSTRUCTIONS].counters;
	const struct erratum *stuck = erratum_of(caps_of(c->check), ERRATUM_COUNT_STATUS_STUCK);

	FOR_EACH_PMC(n, (counters & -counters) | (counters & FIXED_COUNTERS)) {
		if (!c->guest) /* a host may lengthen a period of 1 */
			MEASURE(c, wrap_at_each_instruction(c, n, 0));
		MEASURE(c, wrap_at_each_instruction(c, n, JUST_SHORT));
	}
	if (!counters || !count_on_intel_metal(c) || stuck)
		return;
	MEASURE(c, stop_at_the_wrap(c, counters, -1));
	MEASURE(c, stop_at_the_wrap(c, counters, 1));
}

static void overflow(struct check *t)
{
	struct counting *c = open_with_status(t);
	const struct pmu_caps *pmu = &c->pmu->caps;

	FOR_EACH_PMC(n, count_usual_counters(c)) {
		MEASURE(c, run_to_overflow(c, n, false));
		MEASURE(c, run_to_overflow(c, n, true));
		msr_write(t, pmu->status_reset_msr, pmu->counters & ~BIT(n));
		REQUIRE_HEX(t, overflow_bits(c), BIT(n),
			    "the overflow bits after all but " COUNTER_NAME "'s were reset",
			    COUNTER_ARGS(n));
		if (!wrmsr_guarded(pmu->status_msr, 0) && pmu->version >= 4 && !c->guest)
			ABORT(t, "a write to the read-only IA32_PERF_GLOBAL_STATUS raised no #GP");
		REQUIRE_HEX(t, overflow_bits(c), BIT(n),
			    "the overflow bits after a write of 0 to the read-only status");
		pmu_set_value(c->pmu, n, 0);
		REQUIRE_HEX(t, overflow_bits(c), BIT(n),
			    "the overflow bits after a write of 0 to " COUNTER_NAME,
			    COUNTER_ARGS(n));
		pmu_clear_status(c->pmu);
	}
	overflow_at_the_edges(c);
}
CHECK(overflow, "count.status.overflow",
      "A wrap sets its counter's status bit, and only its reset clears it", .unit = UNIT_COUNTERS,
      .needs = CAP_COUNTERS, .spec = SDM "vol. 3, 21.2.2; " APM "13.2.1");

/* Of the bits that are no counter's. On the Skylake family, setting ToPA's faults (SKL051). */
static u64 settable_flags(struct check *t)
{
	bool topa = has(t, CAP_PT | CAP_PT_TOPA) && core_of(caps_of(t)) != CORE_SKYLAKE;

	return GLOBAL_STATUS_LBR_FROZEN | GLOBAL_STATUS_COUNTERS_FROZEN |
	       GLOBAL_STATUS_DS_THRESHOLD | (has(t, CAP_METRICS) ? GLOBAL_METRICS : 0) |
	       (topa ? STATUS_TOPA_PMI : 0);
}

static void set_flags(struct counting *c)
{
	struct check *t = c->check;
	const u64 flags = settable_flags(t) & ~(has(t, CAP_DS) ? 0 : GLOBAL_STATUS_DS_THRESHOLD);

	for (u64 left = flags; left; left &= left - 1) {
		const u64 flag = left & -left;

		REQUIRE(t, !wrmsr_guarded(MSR_PERF_GLOBAL_STATUS_SET, flag),
			"writing bit %d to IA32_PERF_GLOBAL_STATUS_SET faulted",
			__builtin_ctzll(flag));
		REQUIRE_HEX(t, pmu_status(c->pmu) & (flags | c->pmu->caps.counters), flag,
			    "IA32_PERF_GLOBAL_STATUS after bit %d was set", __builtin_ctzll(flag));
		msr_write(t, MSR_PERF_GLOBAL_STATUS_RESET, flag);
		REQUIRE_HEX(t, pmu_status(c->pmu) & flags, 0,
			    "IA32_PERF_GLOBAL_STATUS after bit %d was reset",
			    __builtin_ctzll(flag));
	}
}

static void set(struct check *t)
{
	struct counting *c = open_with_status(t);
	const struct pmu_caps *pmu = &c->pmu->caps;
	u64 expected = 0;

	if (!pmu->status_set_msr)
		SKIP(t, "CPUID.0AH:EAX[7:0] (perfmon version) is below 4");
	pmu_clear_status(c->pmu);
	FOR_EACH_PMC(n, pmu->counters) {
		REQUIRE(t, !wrmsr_guarded(pmu->status_set_msr, BIT(n)),
			"writing " COUNTER_NAME
			"'s bit to the status set register (MSR 0x%x) faulted",
			COUNTER_ARGS(n), pmu->status_set_msr);
		expected |= BIT(n);
		REQUIRE_HEX(t, overflow_bits(c), expected,
			    "the overflow bits after " COUNTER_NAME "'s was set", COUNTER_ARGS(n));
	}
	FOR_EACH_PMC(n, pmu->counters) {
		msr_write(t, pmu->status_reset_msr, BIT(n));
		expected &= ~BIT(n);
		REQUIRE_HEX(t, overflow_bits(c), expected,
			    "the overflow bits after " COUNTER_NAME "'s was reset",
			    COUNTER_ARGS(n));
	}
	if (count_on_intel_metal(c))
		set_flags(c);
}
CHECK(set, "count.status.set", "Software can set and reset each status bit by itself",
      .needs = CAP_COUNTERS, .spec = SDM "vol. 3, 21.2.4.2; " APM "13.2.1");

static void expect_in_use(struct counting *c, unsigned n, u64 select, u64 expected, const char *how)
{
	u64 judged = (c->pmu->caps.counters & (GENERAL_COUNTERS | INUSE_FIXED_COUNTERS)) |
		     GLOBAL_INUSE_PMI;

	pmu_program(c->pmu, n, select, 0);
	EXPECT_HEX(c->check, msr_read(c->check, MSR_PERF_GLOBAL_INUSE) & judged, expected,
		   "IA32_PERF_GLOBAL_INUSE while " COUNTER_NAME " had %s", COUNTER_ARGS(n), how);
	pmu_release(c->pmu);
}

static void in_use(struct check *t)
{
	struct counting *c = count_open(t);
	u64 event = c->events[PMU_INSTRUCTIONS].select;

	if (c->pmu->caps.version < 4)
		SKIP(t, "CPUID.0AH:EAX[7:0] (perfmon version) is below 4");
	FOR_EACH_PMC(n, c->pmu->caps.counters & (GENERAL_COUNTERS | INUSE_FIXED_COUNTERS)) {
		if (counter_is_fixed(n)) {
			expect_in_use(c, n, SELECT_OS | SELECT_ENABLE, BIT(n), "ring 0 enabled");
			expect_in_use(c, n, SELECT_USER | SELECT_ENABLE, BIT(n), "ring 3 enabled");
		} else {
			expect_in_use(c, n, event, BIT(n), "an event but no enable");
			expect_in_use(c, n, BIT(n % 8), BIT(n), "one bit of its event set");
			expect_in_use(c, n, SELECT_COUNTING, 0, "its enable but event 0");
			expect_in_use(c, n, SELECT_UMASK, 0, "a unit mask but event 0");
		}
		expect_in_use(c, n, SELECT_INT, GLOBAL_INUSE_PMI, "only its interrupt bit");
	}
	if (!c->guest)
		EXPECT(t, wrmsr_guarded(MSR_PERF_GLOBAL_INUSE, 0) == FAULT_GP,
		       "a write to the read-only IA32_PERF_GLOBAL_INUSE raised no #GP");
}
CHECK(in_use, "count.status.in_use", "IA32_PERF_GLOBAL_INUSE follows the events and interrupt bits",
      .needs = CAP_PERFMON, .spec = SDM "vol. 3, 21.2.4.3");
