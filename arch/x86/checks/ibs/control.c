/* When IBS takes a sample: its registers, enables, periods and interrupt. */
#include "arch/x86/apic.h"
#include "arch/x86/clock.h"
#include "arch/x86/ibs/unit.h"
#include "arch/x86/workloads/branch_script.h"
#include "arch/x86/workloads/single_ops.h"

#define SPEC APM "13.3.1 to 13.3.4"
#define OPS_PER_PASS (SCRIPT_DELAY_MULTIPLIES + 2)
#define FOR_EACH_KIND(t, kind)                                                                     \
	for (enum ibs_kind kind = IBS_FETCH; (kind) <= IBS_OP; (kind)++)                           \
		if (ibs_offers(t, kind))

/* A tag may fall on a wrong path, or an SMI in a run; so a question is put until one side has won.
 */
#define RIGHT_TO_PASS 6
#define WRONG_TO_FAIL 5

/* A steady loop of about that many ops, nearly all of which take three cycles or four. */
static u64 run_ops(struct ibs *ibs, enum ibs_kind kind, u64 control, u64 ops)
{
	const u32 script[] = { script_word(SCRIPT_DELAY, (u32)(ops / OPS_PER_PASS)), SCRIPT_END };
	const struct workload w = script_workload(script, NULL);

	return ibs_run(ibs, kind, control, &w);
}

static bool mostly(struct ibs *ibs, enum ibs_kind kind, u64 control, u64 ops, bool sampled)
{
	unsigned right = 0, wrong = 0;

	while (right < RIGHT_TO_PASS && wrong < WRONG_TO_FAIL) {
		const bool valid = ibs_is_valid(kind, run_ops(ibs, kind, control, ops));

		ibs_stop(ibs, kind);
		right += valid == sampled;
		wrong += valid != sampled;
	}
	return wrong < WRONG_TO_FAIL;
}

static void expect_sampled(struct ibs *ibs, enum ibs_kind kind, u64 control, u64 ops, bool sampled)
{
	REQUIRE(ibs->check, mostly(ibs, kind, control, ops, sampled),
		"with %s 0x%llx, a run of %llu ops should give %s, but in %d tries it gave %s",
		kind == IBS_FETCH ? "IbsFetchCtl" : "IbsOpCtl", control, ops,
		sampled ? "a sample" : "no sample", WRONG_TO_FAIL, sampled ? "none" : "one");
}

static u64 soon(enum ibs_kind kind)
{
	return kind == IBS_FETCH ? ibs_fetch_control(32, 0) : ibs_op_control(256, 0);
}

#define LONG_RUN KIB(8) /* ops, in which `soon` comes many times */

static void registers(struct check *t)
{
	const u64 fetch = IBS_FETCH_PERIOD | IBS_FETCH_RANDOM |
			  (has(t, CAP_IBS_ZEN4) ? IBS_FETCH_L3_FILTER : 0);
	const u64 op =
		IBS_OP_PERIOD_LOW | (has(t, CAP_IBS_BY_OPS) ? IBS_OP_BY_OPS : 0) |
		(has(t, CAP_IBS_LONG_PERIOD) ? IBS_OP_PERIOD_HIGH : 0) |
		(has(t, CAP_IBS_ZEN4) ? IBS_OP_L3_FILTER : 0) |
		(has(t, CAP_IBS_LATENCY_FILTER) ? IBS_OP_LATENCY_FILTER | IBS_OP_LATENCY_THRESHOLD
						: 0);
	struct ibs *ibs = ibs_open(t);

	REQUIRE(t, has(t, CAP_IBS_FETCH) || has(t, CAP_IBS_OP),
		"CPUID offers IBS, but neither fetch nor op sampling");
	FOR_EACH_KIND(t, kind)
	{
		const u64 offered = kind == IBS_FETCH ? fetch : op;
		const u64 compared =
			offered | (kind == IBS_FETCH ? IBS_FETCH_ENABLE | IBS_FETCH_VALID
						     : IBS_OP_ENABLE | IBS_OP_VALID);

		for (u64 bits = offered; bits; bits &= bits - 1) {
			msr_write(t, ibs_control_msr(kind), bits & -bits);
			EXPECT_HEX(
				t, msr_read(t, ibs_control_msr(kind)) & compared, bits & -bits,
				"the settings in the %s control register, just after it was written",
				ibs_kind_name(kind));
		}
		ibs_read_registers(ibs, kind, 0); /* each that CPUID offers must exist */
	}
}

CHECK(registers, "ibs.registers", "Each register and field that CPUID offers is there",
      .needs = CAP_IBS, .spec = SPEC);

#define HELD_RUNS 32
#define NEAR_BYTES 128ULL

/* The period is longer than the reading takes, and shorter than the other code that runs. */
static void expect_held(struct ibs *ibs, enum ibs_kind kind)
{
	const u64 control =
		kind == IBS_FETCH ? ibs_fetch_control(256, 0) : ibs_op_control(KIB(2), 0);
	const struct workload other = conditional_loop(KIB(1), 0);
	void (*const run_other)(u64, u64, u64) = (void (*)(u64, u64, u64))(uintptr_t)other.code;
	const u64 loop = script_branch_address(SCRIPT_DELAY);
	unsigned in_loop = 0;

	for (unsigned run = 0; run < HELD_RUNS; run++) {
		const bool valid = ibs_is_valid(kind, run_ops(ibs, kind, control, 2 * LONG_RUN));
		const struct ibs_sample first = ibs_read_registers(ibs, kind, 0);

		run_other(other.arg[0], other.arg[1], other.arg[2]);

		const struct ibs_sample second = ibs_read_registers(ibs, kind, 0);

		ibs_stop(ibs, kind);
		in_loop += valid && first.address - (loop - NEAR_BYTES) < 2 * NEAR_BYTES;
		if (valid)
			REQUIRE_HEX(
				ibs->check, second.address, first.address,
				"the sample's address after more code ran, its valid bit still set");
	}
	REQUIRE_RANGE(ibs->check, in_loop, HELD_RUNS / 4, HELD_RUNS,
		      "the runs of %d whose sample, read afterwards, is still of the loop",
		      HELD_RUNS);
}

static void enable(struct check *t)
{
	struct ibs *ibs = ibs_open(t);

	FOR_EACH_KIND(t, kind)
	{
		const u64 bit = kind == IBS_FETCH ? IBS_FETCH_ENABLE : IBS_OP_ENABLE;

		check_case(t, "%s sampling", ibs_kind_name(kind));
		expect_sampled(ibs, kind, soon(kind), LONG_RUN, true);
		expect_sampled(ibs, kind, soon(kind) & ~bit, LONG_RUN, false);
		expect_held(ibs, kind);
	}
}

CHECK(enable, "ibs.enable", "Samples come only while enabled, and each stays until it is cleared",
      .needs = CAP_IBS, .spec = SPEC);

static void check_cycle_periods(struct ibs *ibs)
{
	const struct erratum *erratum = erratum_of(caps_of(ibs->check), ERRATUM_IBS_CYCLES_SKIPPED);

	for (u64 period = KIB(16); period <= KIB(32); period *= 2) {
		const u64 control = ibs_op_control(period, 0);

		check_case(ibs->check, "a period of %llu cycles", period);
		expect_sampled(ibs, IBS_OP, control, period / 16, false);
		if (!erratum)
			expect_sampled(ibs, IBS_OP, control, period * 5 / 8, true);
		else if (!mostly(ibs, IBS_OP, control, period * 5 / 8, true))
			check_mark(ibs->check, VERDICT_KNOWN, "erratum %s: a period gave no sample",
				   erratum->id);
	}
}

/* The count is started just short of each power of two, so that long periods cost no more. */
static void check_period_bits(struct ibs *ibs)
{
	const unsigned bits = has(ibs->check, CAP_IBS_LONG_PERIOD) ? 27 : 20;

	for (unsigned bit = 12; bit < bits; bit++) {
		const u64 control = ibs_op_control(BIT(bit), IBS_OP_BY_OPS) |
				    FIELD_PUT(IBS_OP_COUNT, BIT(bit) - KIB(2));

		check_case(ibs->check,
			   "a count (IbsOpCurCnt) that starts 2048 ops short of a period of %llu",
			   BIT(bit));
		expect_sampled(ibs, IBS_OP, control, KIB(1), false);
		expect_sampled(ibs, IBS_OP, control, KIB(3), true);
	}
}

static void op_period(struct check *t)
{
	struct ibs *ibs = ibs_open(t);

	for (u64 period = KIB(4); period <= KIB(16); period *= 2) {
		const u64 control = ibs_op_control(period, IBS_OP_BY_OPS);

		check_case(t, "a period of %llu ops", period);
		expect_sampled(ibs, IBS_OP, control, period * 5 / 8, false);
		expect_sampled(ibs, IBS_OP, control, period * 3 / 2, true);
	}
	check_cycle_periods(ibs);
	check_period_bits(ibs);
}

CHECK(op_period, "ibs.op.period", "An op is tagged after the period, in ops or in cycles",
      .needs = CAP_IBS_ANY_OP, .spec = APM "13.3.3");

/* No manual says how many fetches a loop takes, so IbsFetchCnt is asked: the least of some tries.
 */
static u64 count_fetches(struct ibs *ibs, u64 ops)
{
	u64 least = UINT64_MAX;

	for (unsigned run = 0; run < 4; run++) {
		const u64 control =
			run_ops(ibs, IBS_FETCH, IBS_FETCH_ENABLE | IBS_FETCH_PERIOD, ops);

		ibs_stop(ibs, IBS_FETCH);
		least = MIN(least, FIELD_GET(IBS_FETCH_COUNT, control) * 16);
	}
	return least;
}

static void fetch_period(struct check *t)
{
	const struct erratum *erratum = erratum_of(caps_of(t), ERRATUM_IBS_FETCH_COUNT);
	struct ibs *ibs = ibs_open(t);

	if (erratum)
		check_left_out(t, "close bounds: erratum %s spoils IbsFetchCnt", erratum->id);
	for (u64 ops = KIB(8); ops <= KIB(16); ops += KIB(4)) {
		const u64 passes = ops / OPS_PER_PASS;
		struct range fetches = { passes / 2, passes * 8 };

		check_case(t, "a loop of 54 bytes, run %llu times", passes);
		if (!erratum) {
			const u64 counted = count_fetches(ibs, ops);

			REQUIRE_RANGE(t, counted, fetches.first, fetches.last,
				      "the fetches in IbsFetchCnt");
			fetches = (struct range){ counted, counted };
		}
		expect_sampled(ibs, IBS_FETCH, ibs_fetch_control(fetches.first / 2, 0), ops, true);
		expect_sampled(ibs, IBS_FETCH, ibs_fetch_control(fetches.last * 2, 0), ops, false);
	}
}

CHECK(fetch_period, "ibs.fetch.period", "A fetch is tagged after the period",
      .needs = CAP_IBS_FETCH, .spec = APM "13.3.1");

#define VECTOR_IBS 0xf3
#define LVT_NMI (4 << 8)
#define LATE_MICROSECONDS 200
#define INTERRUPT_RUNS 16

struct listener {
	struct ibs *ibs;
	enum ibs_kind kind;
	u8 vector; /* that the entry names */
	volatile u32 with_sample, all;
};

/*
 * Stopping may raise one more interrupt, which then finds no sample. An NMI that the entry does not
 * ask for is the platform's, and may come while a sample waits.
 */
static void take_interrupt(struct check *t, struct trap_frame *frame, void *arg)
{
	struct listener *l = arg;

	if (frame->vector != l->vector)
		return;
	l->all++;
	if (!ibs_is_valid(l->kind, msr_read(t, ibs_control_msr(l->kind))))
		return;
	l->with_sample++;
	ibs_stop(l->ibs, l->kind);
}

static void wait_for_interrupt(void)
{
	for (u64 end = deadline_in(LATE_MICROSECONDS); !deadline_passed(end);)
		cpu_relax();
}

/* The entry is masked again after each run. */
static void listen(struct listener *l, u32 entry, u64 control)
{
	struct ibs *ibs = l->ibs;

	l->vector = entry & LVT_NMI ? VECTOR_NMI : VECTOR_IBS;
	l->with_sample = l->all = 0;
	for (unsigned run = 0; run < INTERRUPT_RUNS; run++) {
		apic_write(ibs->check, ibs->lvt, entry);
		interrupts_on();
		if (ibs_is_valid(l->kind, run_ops(ibs, l->kind, control, KIB(2))))
			wait_for_interrupt();
		interrupts_off();
		apic_write(ibs->check, ibs->lvt, entry | LVT_MASKED);
		apic_drain(ibs->check);
		ibs_stop(ibs, l->kind);
	}
	wait_for_interrupt(); /* masking does not recall an NMI */
}

static void require_lvt(struct ibs *ibs)
{
	struct check *t = ibs->check;
	const struct erratum *per_core = erratum_of(caps_of(t), ERRATUM_IBS_LVT_PER_CORE);
	const u64 control = msr_read(t, MSR_IBS_CONTROL);
	const bool valid = control & IBS_CONTROL_LVT_VALID;

	if (!valid && erratum_of(caps_of(t), ERRATUM_IBS_LVT_BY_OS))
		SKIP(t, "the BIOS has left it to the OS to give IBS an LVT entry");
	if (!valid && per_core)
		KNOWN(t, "erratum %s: IBS has no LVT entry on this core", per_core->id);
	REQUIRE(t, valid,
		"the BIOS should give IBS an LVT entry, but MSRC001_103A[8] (LvtOffsetVal) is 0");
	REQUIRE(t, ibs->lvt, "MSRC001_103A names extended LVT entry %llu, which the APIC lacks",
		FIELD_GET(IBS_CONTROL_LVT, control));
}

static void interrupt(struct check *t)
{
	struct listener *l = check_alloc(t, sizeof(*l), 8);

	l->ibs = ibs_open(t);
	require_lvt(l->ibs);
	trap_hook(t, VECTOR_IBS, take_interrupt, l);
	trap_hook(t, VECTOR_NMI, take_interrupt, l);
	FOR_EACH_KIND(t, kind)
	{
		l->kind = kind;
		for (unsigned nmi = 0; nmi < 2; nmi++) {
			check_case(t, "%s sampling, with %s", ibs_kind_name(kind),
				   nmi ? "an NMI" : "a vector");
			listen(l, nmi ? LVT_NMI : VECTOR_IBS, soon(kind));
			REQUIRE_RANGE(t, l->with_sample, INTERRUPT_RUNS * 3 / 4, INTERRUPT_RUNS,
				      "the interrupts that found a sample, in %d runs",
				      INTERRUPT_RUNS);
			REQUIRE_RANGE(t, l->all, l->with_sample, 2 * INTERRUPT_RUNS,
				      "all interrupts");
		}
		check_case(t, "%s sampling, with the LVT entry masked", ibs_kind_name(kind));
		listen(l, VECTOR_IBS | LVT_MASKED, soon(kind));
		REQUIRE_EQ(t, l->with_sample, 0, "the interrupts that found a sample");
	}
}

CHECK(interrupt, "ibs.interrupt",
      "A sample interrupts through its extended LVT entry, unless masked",
      .needs = CAP_IBS | CAP_APIC | CAP_AMD_EXTENDED_APIC, .spec = APM "13.3 and 16.4.5");

/* On bare metal a BIOS option hides IBS while its registers stay, with nobody's data in them. */
static void absent(struct check *t)
{
	if (has(t, CAP_IBS) || !caps_of(t)->hypervisor)
		SKIP(t, "this is no guest from which IBS is hidden");
	for (u32 msr = MSR_IBS_FETCH_CTL; msr < MSR_IBS_CONTROL; msr++) {
		u64 value;

		rdmsr_guarded(msr, &value);
		EXPECT_HEX(t, value, 0, "MSR 0x%x of IBS, which should fault or read as zero", msr);
	}
}

CHECK(absent, "ibs.absent", "A guest with no IBS finds no samples of its host's", .needs = CAP_AMD,
      .absence = true, .spec = APM "13.3");
