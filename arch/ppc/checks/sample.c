/* ppc.sample: what SIAR, SDAR and SIER say. Every sample of every check is judged in full. */
#include "arch/ppc/mmu.h"
#include "arch/ppc/processor.h"
#include "arch/ppc/sampling.h"

#define DATA_ADDRESSES 8
#define INTERRUPTS 32
#define INTERRUPT_PERIOD 3

static const struct standard_events *events(const struct check *t)
{
	return standard_events(model_of(t));
}

static struct sampler *sample(struct check *t, const char *name, u64 code, unsigned int kinds)
{
	struct sampler *sampler = sampler_plan(t, code, kinds);

	check_case(t, "%s, event 0x%llx", name, code);
	sampler_take_many(t, sampler);
	return sampler;
}

static void address(struct check *t)
{
	sampler_control(t, sample(t, "any instruction", events(t)->marked, ANY_KIND));
}

CHECK(address, "ppc.sample.address", "Valid SIARs lie on the workload's instructions, and move",
      .unit = UNIT_POWER_SAMPLING, .needs = CAP_PMU, .spec = SAMPLING_SPEC ", SIAR");

/* Every SDAR that is flagged has been compared by now; there must have been some. */
static void expect_data(struct check *t, struct sampler *sampler, enum kind kind)
{
	while (sampler->with_data[kind] < DATA_ADDRESSES && sampler->taken < SAMPLES_MAX)
		sampler_take(t, sampler);
	sampler_conclude(t, sampler);
	if (!sampler->with_data[kind] && model_of(t)->generation < POWER8)
		INCONCLUSIVE(t, "no SDAR was flagged as belonging to SIAR; that some must be is "
				"unconfirmed before POWER8");
	EXPECT(t, sampler->with_data[kind],
	       "SIER should flag the SDAR of a sampled %s as valid, but did in none of %u samples",
	       kind == KIND_LOAD ? "load" : "store", sampler->valid);
	sampler_control(t, sampler);
}

static void store(struct check *t)
{
	expect_data(t, sample(t, "stores", events(t)->marked_store, KIND(KIND_STORE)), KIND_STORE);
}

CHECK(store, "ppc.sample.store", "SDAR is the address that the sampled store used",
      .unit = UNIT_POWER_SAMPLING, .needs = CAP_PMU, .spec = SAMPLING_SPEC ", SDAR");

/* The load-store unit finishes some instructions that access nothing, so no kind is excluded. */
static void load(struct check *t)
{
	expect_data(t, sample(t, "loads and stores", events(t)->marked_load_store, ANY_KIND),
		    KIND_LOAD);
}

CHECK(load, "ppc.sample.load", "SDAR is the address that the sampled load used",
      .unit = UNIT_POWER_SAMPLING, .needs = CAP_PMU, .spec = SAMPLING_SPEC ", SDAR");

static void type(struct check *t)
{
	static const char *const names[] = { "load", "store", "other instruction" };
	struct sampler *sampler = sample(t, "any instruction", events(t)->marked, ANY_KIND);

	for (enum kind kind = KIND_LOAD; kind <= KIND_OTHER; kind++) {
		for (u32 more = 0; !sampler->by_kind[kind] && more < 4 * SAMPLES; more++)
			sampler_take(t, sampler);
		if (!sampler->by_kind[kind])
			INCONCLUSIVE(t, "no %s was among %u samples", names[kind], sampler->valid);
	}
	sampler_control(t, sampler);
}

CHECK(type, "ppc.sample.type", "SIER tells loads, stores and other instructions apart",
      .unit = UNIT_POWER_SAMPLING, .needs = CAP_PMU | CAP_ISA_207, .spec = SAMPLING_SPEC ", SIER");

/* Each sample has been judged, but for the parts whose flags are known to be wrong at times. */
static void expect_privilege(struct check *t, const struct sampler *sampler)
{
	u32 wrong = sampler->wrong_privilege, valid = sampler->valid;
	bool mostly = valid >= SAMPLES / 2 && wrong > valid / 4 * 3;

	if (mostly && !(model_of(t)->quirks & QUIRK_SAMPLE_FLAGS))
		FAIL(t,
		     "SIER's PR and HV bits should give the state of the sampled instruction, but are "
		     "wrong in %u of %u samples; POWER10's known fault spoils only a few",
		     wrong, valid);
	else if (wrong)
		check_mark(
			t, VERDICT_KNOWN,
			"SIER's PR or HV bit is wrong in some samples, as Linux expects from POWER10 on");
}

static void privilege(struct check *t)
{
	expect_privilege(t, sample(t, "our own state", events(t)->marked, ANY_KIND));
	mmu_enter(t);

	struct sampler *sampler = sampler_plan(t, events(t)->marked, ANY_KIND);

	check_case(t, "problem state");
	sampler->run->msr = PROBLEM_STATE;
	sampler_take_many(t, sampler);
	expect_privilege(t, sampler);
	sampler_control(t, sampler);
}

CHECK(privilege, "ppc.sample.privilege",
      "A sample records whether it was taken in problem, supervisor or hypervisor state",
      .unit = UNIT_POWER_SAMPLING, .needs = CAP_PMU | CAP_PRIVILEGE | CAP_USER,
      .spec = SAMPLING_SPEC ", SIER, MMCRA");

/* As a profiler does it. Only the loop has MSR[PMM] set, so the handler is not counted. */
static void interrupt(struct check *t)
{
	struct sampler *sampler = sampler_plan(t, events(t)->marked, ANY_KIND);
	struct pmu_run *run = sampler->run;

	sampler_calibrate(t, sampler, 4 * INTERRUPTS * INTERRUPT_PERIOD);
	sampler_control(t, sampler);
	check_case(t, "sampling by interrupts");
	if (run->iterations * LOOP_INSTRUCTIONS < 1000ULL * INTERRUPTS)
		run->iterations =
			1000ULL * INTERRUPTS / LOOP_INSTRUCTIONS; /* interrupts come late */
	run->schedule.mmcr0 |= MMCR0_CONDITIONS | MMCR0_FCECE | MMCR0_PMAE | MMCR0_FCM0;
	run->msr = MSR_EE | MSR_PMM;
	run->preset[sampler->pmc] = PMC_OVERFLOW - INTERRUPT_PERIOD;
	run->alerts = check_alloc(t, INTERRUPTS * sizeof(struct alert), _Alignof(struct alert));
	run->alerts_max = INTERRUPTS;
	run->reloads = INTERRUPTS - 1;
	pmu_run(t, run);

	/* Fewer are legal only if marking was too rare, and then the PMU is still armed. */
	EXPECT_RANGE(t, run->interrupts, run->end.mmcr0 & MMCR0_PMAE ? 1 : INTERRUPTS, INTERRUPTS,
		     "the number of performance monitor interrupts, one for each overflow");
	for (u32 i = 0; i < MIN(run->interrupts, INTERRUPTS); i++)
		sampler_judge(t, sampler, &run->alerts[i].pmu, run->alerts[i].base);
	sampler_conclude(t, sampler);
}

CHECK(interrupt, "ppc.sample.interrupt",
      "A handler that rearms the PMU and leaves MMCRA[SE] alone gets a fresh sample each time",
      .unit = UNIT_POWER_SAMPLING, .needs = CAP_PMU, .spec = SAMPLING_SPEC);

/* POWER8 cannot choose loads or stores alone. No source at hand confirms this value. */
static void sample_accesses(struct check *t)
{
	struct sampler *sampler = sampler_plan(t, events(t)->marked | ELIGIBLE_ACCESSES, ANY_KIND);

	check_case(t, "loads and stores eligible");
	if (!sampler_try_calibrate(t, sampler, 1))
		INCONCLUSIVE(t, "eligibility 1 marked nothing; what it selects is unconfirmed");
	sampler_take_many(t, sampler);
	if (sampler->by_kind[KIND_OTHER])
		INCONCLUSIVE(t,
			     "eligibility 1 marked more than loads and stores; what it selects is "
			     "unconfirmed");
}

/*
 * The settings that Linux relies on for memory profiling from POWER9 on. MMCRA[SM] stays 0: mode 1
 * seems to mark only loads that miss the cache, and the loop has none.
 */
static void modes(struct check *t)
{
	u64 marked = events(t)->marked;

	if (model_of(t)->generation >= POWER9) {
		sample(t, "loads eligible", marked | ELIGIBLE_LOADS, KIND(KIND_LOAD));
		sample(t, "stores eligible", marked | ELIGIBLE_STORES, KIND(KIND_STORE));
	} else {
		sample_accesses(t);
	}
	if (!sample(t, "control with any eligible", marked, ANY_KIND)->by_kind[KIND_OTHER])
		INCONCLUSIVE(t, "only loads and stores were sampled with no mode set either");
}

CHECK(modes, "ppc.sample.modes", "Eligibility restricts which kinds of instruction are marked",
      .unit = UNIT_POWER_SAMPLING, .needs = CAP_PMU | CAP_ISA_207,
      .spec = SAMPLING_SPEC ", MMCRA[SM, ES]");

/* Linux's setting for the latency of loads: cycles from issue to finish, or to completion. */
static u64 latency_setting(enum generation generation)
{
	return FIELD_PUT(CODE_THRESHOLD_EVENT, 1) | FIELD_PUT(CODE_THRESHOLD_START, 3) |
	       FIELD_PUT(CODE_THRESHOLD_END, generation >= POWER10 ? 5 : 4);
}

/*
 * The flag must agree with the count. Where count and threshold are equal, either answer is
 * accepted. Returns how many samples were clearly above the threshold.
 */
static u32 sample_threshold(struct check *t, u64 setting, u32 compare, u32 *highest)
{
	enum generation generation = model_of(t)->generation;
	struct sampler *sampler =
		generation >= POWER9 ? sampler_plan(t, events(t)->marked | ELIGIBLE_LOADS | setting,
						    KIND(KIND_LOAD))
				     : sampler_plan(t, events(t)->marked | setting, ANY_KIND);
	u64 field = generation == POWER8   ? MMCRA_POWER8_COMPARE
		    : generation == POWER9 ? MMCRA_POWER9_COMPARE
					   : MMCRA_POWER10_COMPARE;
	u32 above = 0;

	check_case(t, setting ? "threshold %u" : "control with no threshold event", compare);
	sampler->run->schedule.mmcra |= FIELD_PUT(field, compare);
	sampler_calibrate(t, sampler, SAMPLES / 2);
	*highest = 0;
	while (sampler->valid < SAMPLES && sampler->taken < SAMPLES_MAX) {
		if (!sampler_take(t, sampler))
			continue;

		u32 count = sampler->last.threshold_count;

		*highest = MAX(*highest, count);
		above += count > compare;
		if (count != compare)
			EXPECT(t, sampler->last.threshold_exceeded == (count > compare),
			       "MMCRA's threshold counter is %u and the threshold %u, but SIER says that it was %sexceeded",
			       count, compare, count > compare ? "not " : "");
	}
	sampler_conclude(t, sampler);
	return above;
}

static void threshold(struct check *t)
{
	u64 latency = latency_setting(model_of(t)->generation);
	u32 highest, above = sample_threshold(t, latency, 1, &highest);

	REQUIRE(t, highest,
		"MMCRA's threshold counter should give the latency of each sampled "
		"load in cycles, but was always 0");
	sample_threshold(t, latency, 127, &highest);
	if (!above)
		INCONCLUSIVE(t,
			     "the threshold counter never passed 1; what it counts is unconfirmed");
	sample_threshold(t, 0, 127, &highest);
	if (highest)
		INCONCLUSIVE(t, "the threshold counter moved with no event; that it must not is "
				"unconfirmed");
}

CHECK(threshold, "ppc.sample.threshold",
      "SIER's threshold flag agrees with the threshold counter and the value to compare",
      .unit = UNIT_POWER_SAMPLING, .needs = CAP_PMU | CAP_ISA_207,
      .spec = SAMPLING_SPEC ", thresholding");
