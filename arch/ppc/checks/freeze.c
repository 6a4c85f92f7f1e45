/* ppc.count.freeze: each freeze bit stops the counters that it names, in its state alone. */
#include "arch/ppc/counting.h"
#include "arch/ppc/insn.h"
#include "arch/ppc/mmu.h"
#include "arch/ppc/processor.h"

#define ALL PMCS(1, PMC_MAX)

struct freeze {
	const char *name;
	u64 mmcr0, mmcr2, mmcra; /* bits to set */
	u64 msr;
	bool idle;
	unsigned int stops; /* all other counters must count */
};

static struct pmu_run *plan_freeze(struct check *t, const struct freeze *freeze)
{
	struct pmu_run *run = pmu_plan_all(t, PREFER_INSTRUCTIONS);

	check_case(t, "%s", freeze->name);
	run->schedule.mmcr0 |= freeze->mmcr0;
	run->schedule.mmcr2 |= freeze->mmcr2;
	run->schedule.mmcra |= freeze->mmcra;
	run->msr = freeze->msr;
	run->idle = freeze->idle;
	return run;
}

static void expect_freeze(struct check *t, struct freeze freeze)
{
	expect_counts(t, plan_freeze(t, &freeze), BRIEF_ITERATIONS,
		      pmu_controllable(t, ~freeze.stops), pmu_controllable(t, freeze.stops));
}

#define EXPECT_FREEZE(t, ...) expect_freeze(t, (struct freeze){ .name = __VA_ARGS__ })

/* Our own state has one bit on the bare machine and another in a guest. */
static u64 kernel_freeze(void)
{
	return is_hypervisor() ? MMCR0_FCH : MMCR0_FCS;
}

static void all(struct check *t)
{
	EXPECT_FREEZE(t, "no freeze", .stops = 0);
	EXPECT_FREEZE(t, "MMCR0[FC]", .mmcr0 = MMCR0_FC, .stops = ALL);

	/* Nothing at all, where the difference would hide a constant. */
	struct pmu_run *run =
		plan_freeze(t, &(struct freeze){ .name = "MMCR0[FC]", .mmcr0 = MMCR0_FC });

	run->iterations = BRIEF_ITERATIONS;
	pmu_run(t, run);
	FOR_EACH_PMC(pmc, pmu_controllable(t, ALL))
		EXPECT_EQ(t, run->count[pmc], 0, "the events in PMC%u with MMCR0[FC] set", pmc);
}

CHECK(all, "ppc.count.freeze.all", "MMCR0[FC] stops every counter", .unit = UNIT_POWER_COUNTING,
      .needs = CAP_PMU, .spec = COUNTING_SPEC ", MMCR0[FC]");

static void kernel(struct check *t)
{
	EXPECT_FREEZE(t, "MMCR0[FCP] outside problem state", .mmcr0 = MMCR0_FCP);
	EXPECT_FREEZE(t, is_hypervisor() ? "MMCR0[FCH]" : "MMCR0[FCS]", .mmcr0 = kernel_freeze(),
		      .stops = ALL);
}

CHECK(kernel, "ppc.count.freeze.kernel",
      "MMCR0[FCS] stops the counters in a guest's kernel, and MMCR0[FCH] on the bare machine",
      .unit = UNIT_POWER_COUNTING, .needs = CAP_PMU, .spec = COUNTING_SPEC ", MMCR0[FCS, FCH]");

static void user(struct check *t)
{
	mmu_enter(t);
	EXPECT_FREEZE(t, "MMCR0[FCS, FCH] in problem state", .mmcr0 = MMCR0_FCS | MMCR0_FCH,
		      .msr = PROBLEM_STATE);
	EXPECT_FREEZE(t, "MMCR0[FCP]", .mmcr0 = MMCR0_FCP, .msr = PROBLEM_STATE, .stops = ALL);
}

CHECK(user, "ppc.count.freeze.user", "MMCR0[FCP], and no other bit, stops them in problem state",
      .unit = UNIT_POWER_COUNTING, .needs = CAP_PMU | CAP_USER,
      .spec = COUNTING_SPEC ", MMCR0[FCP]");

static void mark(struct check *t)
{
	EXPECT_FREEZE(t, "MMCR0[FCM0], mark clear", .mmcr0 = MMCR0_FCM0, .stops = ALL);
	EXPECT_FREEZE(t, "MMCR0[FCM0], mark set", .mmcr0 = MMCR0_FCM0, .msr = MSR_PMM);
	EXPECT_FREEZE(t, "MMCR0[FCM1], mark clear", .mmcr0 = MMCR0_FCM1);
	EXPECT_FREEZE(t, "MMCR0[FCM1], mark set", .mmcr0 = MMCR0_FCM1, .msr = MSR_PMM,
		      .stops = ALL);
}

CHECK(mark, "ppc.count.freeze.mark", "MMCR0[FCM0] and MMCR0[FCM1] follow MSR[PMM]",
      .unit = UNIT_POWER_COUNTING, .needs = CAP_PMU, .spec = COUNTING_SPEC ", MMCR0[FCM0, FCM1]");

static void groups(struct check *t)
{
	if (model_of(t)->generation == PPC970) {
		EXPECT_FREEZE(t, "MMCRA[FC1-4]", .mmcra = MMCRA_970_FC14, .stops = PMCS(1, 4));
		EXPECT_FREEZE(t, "MMCRA[FC5-8]", .mmcra = MMCRA_970_FC58, .stops = PMCS(5, 8));
	} else {
		EXPECT_FREEZE(t, "MMCR0[FC14]", .mmcr0 = MMCR0_FC14, .stops = PMCS(1, 4));
		EXPECT_FREEZE(t, "MMCR0[FC56]", .mmcr0 = MMCR0_FC56, .stops = PMCS(5, 6));
	}
}

CHECK(groups, "ppc.count.freeze.groups", "PMC1-4 and the counters above them freeze separately",
      .unit = UNIT_POWER_COUNTING, .needs = CAP_PMU, .spec = COUNTING_SPEC ", MMCR0[FC14, FC56]");

static void each(struct check *t)
{
	u64 user_bits = 0;

	FOR_EACH_PMC(pmc, PMCS(1, 6)) {
		EXPECT_FREEZE(t, "one counter's MMCR2 bit for our state", .stops = PMC(pmc),
			      .mmcr2 = is_hypervisor() ? MMCR2_FCH(pmc) : MMCR2_FCS(pmc));
		user_bits |= pmc % 2 ? MMCR2_FCP(pmc) : 0;
	}
	EXPECT_FREEZE(t, "MMCR2[FCnP] outside problem state", .mmcr2 = user_bits);

	if (is_hypervisor() || !(t->cpu->caps & CAP_USER)) {
		check_left_out(t, "MMCR2[FCnP] in problem state: %s",
			       is_hypervisor()
				       ? "whether it applies with MSR[HV] set is unconfirmed"
				       : "there is no hashed page table");
		return;
	}
	mmu_enter(t);
	EXPECT_FREEZE(t, "MMCR2[FCnP] of the odd counters", .mmcr2 = user_bits,
		      .msr = PROBLEM_STATE, .stops = PMC(1) | PMC(3) | PMC(5));
}

CHECK(each, "ppc.count.freeze.each", "MMCR2 freezes each counter by itself, by state",
      .unit = UNIT_POWER_COUNTING, .needs = CAP_PMU | CAP_ISA_207, .spec = COUNTING_SPEC ", MMCR2");

static void run_latch(struct check *t)
{
	struct pmu_run *run = pmu_plan_all(t, PREFER_INSTRUCTIONS);

	check_case(t, "run latch set");
	expect_counts(t, run, BRIEF_ITERATIONS, ALL, 0);
	check_case(t, "run latch clear");
	run->idle = true;
	expect_counts(t, run, BRIEF_ITERATIONS, PMCS(1, 4), PMCS(5, 6));
	if (t->cpu->caps & CAP_ISA_207)
		EXPECT_FREEZE(t, "run latch clear, MMCR0[C56RUN]", .mmcr0 = MMCR0_C56RUN,
			      .idle = true);
}

CHECK(run_latch, "ppc.count.freeze.latch",
      "PMC5 and PMC6 count only with the run latch or MMCR0[C56RUN] set",
      .unit = UNIT_POWER_COUNTING, .needs = CAP_PMU | CAP_FIXED,
      .spec = COUNTING_SPEC ", MMCR0[C56RUN], CTRL[RUN]");

/* Which events the wait state stops is up to the implementation: all of one kind, or none. */
static void wait(struct check *t)
{
	bool in_mmcra = model_of(t)->generation == PPC970;
	struct freeze freeze = { .name = "FCWAIT, run latch set",
				 .mmcr0 = in_mmcra ? 0 : MMCR0_FCWAIT,
				 .mmcra = in_mmcra ? MMCRA_970_FCWAIT : 0 };

	expect_freeze(t, freeze);
	freeze.name = "FCWAIT, run latch clear";
	freeze.idle = true;

	struct pmu_run *run = plan_freeze(t, &freeze);

	run->iterations = BRIEF_ITERATIONS;
	pmu_run(t, run);
	if (run->count[1] <= COUNT_SLACK)
		return;
	check_case(t, "FCWAIT, run latch clear, and PMC1 counts on");
	expect_counts(t, run, BRIEF_ITERATIONS, PMC(1), 0);
	INCONCLUSIVE(t, "FCWAIT did not stop PMC1's instructions; that it must is unconfirmed");
}

CHECK(wait, "ppc.count.freeze.wait", "FCWAIT stops counting only while the run latch is clear",
      .unit = UNIT_POWER_COUNTING, .needs = CAP_PMU, .spec = COUNTING_SPEC ", MMCR0[FCWAIT]");
