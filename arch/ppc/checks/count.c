/* ppc.count: the counters' registers, and what they count. */
#include "arch/ppc/counting.h"
#include "arch/ppc/insn.h"
#include "arch/ppc/mmu.h"
#include "arch/ppc/processor.h"

#define LONG_ITERATIONS 8192

/* Control: under MMCR0[FC] the same run counts nothing. */
static void expect_nothing_when_frozen(struct check *t, struct pmu_run *run)
{
	check_case(t, "control with MMCR0[FC]");
	run->schedule.mmcr0 |= MMCR0_FC;
	expect_counts(t, run, BRIEF_ITERATIONS, 0, pmu_controllable(t, run->schedule.used));
}

static void instructions(struct check *t)
{
	struct pmu_run *run = pmu_plan_all(t, PREFER_INSTRUCTIONS);

	check_case(t, "arithmetic");
	expect_counts(t, run, LONG_ITERATIONS, run->instruction_pmcs, 0);
	check_case(t, "loads and stores");
	run->loop = LOOP_MEMORY;
	expect_counts(t, run, BRIEF_ITERATIONS + random_next(&t->seed) % BRIEF_ITERATIONS,
		      run->instruction_pmcs, 0);
	expect_nothing_when_frozen(t, run);
}

CHECK(instructions, "ppc.count.instructions",
      "Each counter of instructions grows by what a longer loop adds", .unit = UNIT_POWER_COUNTING,
      .needs = CAP_PMU, .spec = COUNTING_SPEC ", PMC1-6");

static void cycles(struct check *t)
{
	struct pmu_run *run = pmu_plan_all(t, PREFER_CYCLES);

	expect_counts(t, run, LONG_ITERATIONS, run->cycle_pmcs, 0);

	/* Counters that start and stop together saw the same cycles, within the time taken. */
	u64 first = run->count[1], slack = first / 64 + 256;

	FOR_EACH_PMC(pmc, pmu_controllable(t, run->cycle_pmcs)) {
		EXPECT_RANGE(t, run->count[pmc], first - MIN(first, slack), first + slack,
			     "the cycles in PMC%u, beside PMC1's count of the same run", pmc);
		EXPECT_RANGE(t, run->count[pmc], 1,
			     (run->microseconds + 1) * CYCLES_PER_MICROSECOND_MAX,
			     "the cycles in PMC%u after %llu microseconds", pmc, run->microseconds);
	}
	FOR_EACH_PMC(pmc, run->cycle_pmcs & ~pmu_controllable(t, run->cycle_pmcs))
		EXPECT_RANGE(t, run->count[pmc], first - MIN(first, slack), INT32_MAX,
			     "the cycles in PMC%u, which runs free, beside PMC1's count", pmc);
	expect_nothing_when_frozen(t, run);
}

CHECK(cycles, "ppc.count.cycles",
      "Each counter of cycles grows with the loop, and agrees with the others and the time base",
      .unit = UNIT_POWER_COUNTING, .needs = CAP_PMU, .spec = COUNTING_SPEC ", PMC1-6");

/* With its condition disabled, a counter runs through the sign bit and wraps at 32 bits. */
static void width(struct check *t)
{
	static const u32 edges[] = { 0x10000, PMC_OVERFLOW, 0 };
	struct pmu_run *run = pmu_plan_all(t, PREFER_INSTRUCTIONS);
	unsigned int pmcs = pmu_controllable(t, run->schedule.used);
	const u32 before = 1000;

	run->iterations = BRIEF_ITERATIONS;
	for (size_t i = 0; i < COUNT(edges); i++) {
		check_case(t, "counting across 0x%08x", edges[i]);
		FOR_EACH_PMC(pmc, pmcs)
			run->preset[pmc] = edges[i] - before;
		pmu_run(t, run);
		FOR_EACH_PMC(pmc, pmcs) {
			u64 total = run->iterations * LOOP_INSTRUCTIONS;
			bool exact = run->instruction_pmcs & PMC(pmc);
			u64 least =
				exact ? total - COUNT_SLACK : total / INSTRUCTIONS_PER_CYCLE_MAX;
			u64 most = exact ? total + 256 : INT32_MAX;

			EXPECT_HEX_RANGE(t, run->end.pmc[pmc], edges[i] + least - before,
					 edges[i] + most - before,
					 "PMC%u, counting on from 0x%x through %llu instructions",
					 pmc, run->preset[pmc], total);
		}
	}
	check_case(t, "writing 64 bits");
	FOR_EACH_PMC(pmc, pmcs)
		pmu_write_counter(pmc, BITS(63, 32) | pmc);
	synchronise();
	pmu_read(model_of(t), &run->end);
	FOR_EACH_PMC(pmc, pmcs)
		EXPECT_HEX(t, run->end.pmc[pmc], pmc, "PMC%u, which keeps the low 32 bits", pmc);
}

CHECK(width, "ppc.count.width", "Counters carry through bit 31 and wrap at 32 bits",
      .needs = CAP_PMU, .spec = COUNTING_SPEC ", PMC1-6");

static void expect_counters_hold(struct check *t, struct pmu_run *run)
{
	unsigned int pmcs = pmu_controllable(t, run->schedule.used);

	/* Each gets another value, and then its complement. */
	for (unsigned int pass = 0; pass < 2; pass++) {
		FOR_EACH_PMC(pmc, pmcs)
			run->preset[pmc] = pass ? ~run->preset[pmc] : (u32)random_next(&t->seed);
		pmu_preset(t, run);
		pmu_read(model_of(t), &run->end);
		FOR_EACH_PMC(pmc, pmcs) {
			EXPECT_HEX(t, run->end.pmc[pmc], run->preset[pmc],
				   "PMC%u, written and read back while frozen", pmc);
		}
	}
}

/* A context switch writes these back. Bits of SIER that no source describes are left alone. */
static void expect_sample_registers_hold(struct check *t, u64 pattern)
{
	const u64 address = pattern & MMU_HIGH_ALIAS, described = 0x373800f;
	const struct power_registers wrote = {
		.siar = address | (pattern & BITS(27, 2)),
		.sdar = ~pattern & (MMU_HIGH_ALIAS | BITS(27, 0)),
		.sier = pattern & described,
	};

	mtspr(SPR_SIAR, wrote.siar);
	mtspr(SPR_SDAR, wrote.sdar);
	mtspr(SPR_SIER, wrote.sier);
	synchronise();
	EXPECT_HEX(t, mfspr(SPR_SIAR), wrote.siar, "SIAR, written and read back");
	EXPECT_HEX(t, mfspr(SPR_SDAR), wrote.sdar, "SDAR, written and read back");
	EXPECT_HEX(t, mfspr(SPR_SIER) & described, wrote.sier, "SIER, written and read back");
}

/* Only fields that software owns are compared, and only with values that mean something. */
static void registers(struct check *t)
{
	const u64 freezes = MMCR0_FC | MMCR0_FCS | MMCR0_FCP | MMCR0_FCM1 | MMCR0_FCM0;
	enum generation generation = model_of(t)->generation;
	u64 pattern = random_next(&t->seed);

	for (unsigned int pass = 0; pass < 2; pass++) {
		struct pmu_run *run = pmu_plan_all(t, pass ? PREFER_CYCLES : PREFER_INSTRUCTIONS);
		struct schedule *wrote = &run->schedule;

		wrote->mmcr0 |= pass ? MMCR0_FC : freezes;
		if (generation >= POWER8)
			wrote->mmcr2 = pass ? MMCR2_FCS(1) | MMCR2_FCP(6) : MMCR2_FCP(2);
		if (generation >= POWER10)
			wrote->mmcr3 = pass ? 0 : BIT(49); /* the lowest bit of PMC1's source */
		pmu_program(t, run);
		pmu_read(model_of(t), &run->end);
		check_case(t, "control registers");
		EXPECT_HEX(t, run->end.mmcr0 & freezes, wrote->mmcr0 & freezes,
			   "MMCR0[FC, FCS, FCP, FCM1, FCM0], written and read back");
		EXPECT_HEX(t, run->end.mmcr1, wrote->mmcr1, "MMCR1, written and read back");
		EXPECT_HEX(t, run->end.mmcr2, wrote->mmcr2, "MMCR2, written and read back");
		EXPECT_HEX(t, run->end.mmcr3, wrote->mmcr3, "MMCR3, written and read back");
		if (generation >= POWER8)
			expect_sample_registers_hold(t, pass ? ~pattern : pattern);
		check_case(t, "counters");
		expect_counters_hold(t, run);
	}
}

CHECK(registers, "ppc.count.registers",
      "Frozen counters and the generation's control registers hold what is written",
      .needs = CAP_PMU, .spec = COUNTING_SPEC ", registers");
