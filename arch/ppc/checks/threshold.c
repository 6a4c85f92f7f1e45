/* ppc.sample.threshold: the latency of a marked instruction, and its comparison with a limit. */
#include "arch/ppc/counting.h"
#include "arch/ppc/processor.h"
#include "arch/ppc/sampling.h"

#define PM_THRESH_MET 0x101ec
#define PM_THRESH_NOT_MET 0x4016e /* POWER8 cannot mark loads alone, and POWER10 lacks it */
#define EXACT_BELOW 128		  /* larger numbers are rounded, by up to 1 in 32 */
#define THRESHOLD_MAX 0x1fc000	  /* 127 times 4 to the 7th */

/* Linux's setting for the latency of loads: cycles from issue to finish, or to completion. */
static u64 latency_setting(enum generation generation)
{
	return FIELD_PUT(CODE_THRESHOLD_EVENT, 1) | FIELD_PUT(CODE_THRESHOLD_START, 3) |
	       FIELD_PUT(CODE_THRESHOLD_END, generation >= POWER10 ? 5 : 4);
}

/* As a mantissa times a power of four, in its place in MMCRA. */
static u64 compare_field(enum generation generation, u32 threshold)
{
	unsigned int bits = generation >= POWER10 ? 8 : 7, exponent = 0;
	u64 field = generation == POWER8   ? MMCRA_POWER8_COMPARE
		    : generation == POWER9 ? MMCRA_POWER9_COMPARE
					   : MMCRA_POWER10_COMPARE;

	for (; threshold >> bits; threshold >>= 2)
		exponent++;
	return FIELD_PUT(field, exponent << bits | threshold);
}

/* Marks loads alone, where the processor can. */
static struct sampler *plan_threshold(struct check *t, u64 code, enum loop loop, u32 threshold)
{
	enum generation generation = model_of(t)->generation;
	u64 mode = generation >= POWER9	 ? ELIGIBLE_LOADS
		   : loop == LOOP_MISSES ? LOAD_STORE_MODE
					 : 0;
	struct sampler *sampler =
		sampler_plan(t, code | mode, generation >= POWER9 ? KIND(KIND_LOAD) : ANY_KIND);

	check_case(t, "event 0x%llx with threshold %u, on the loop of %s", code | mode, threshold,
		   loops[loop].name);
	sampler->run->loop = loop;
	sampler->run->schedule.mmcra |= compare_field(generation, threshold);
	return sampler;
}

/* Where the count and the threshold are equal but for rounding, either answer is accepted. */
static void expect_flag(struct check *t, const struct power_sample *sample, u32 threshold)
{
	u32 count = sample->threshold_count, larger = MAX(count, threshold);

	if (larger - MIN(count, threshold) > (larger < EXACT_BELOW ? 0 : larger / 16))
		EXPECT(t, sample->threshold_exceeded == (count > threshold),
		       "MMCRA's threshold counter is %u and the threshold %u, but SIER says that it was %sexceeded",
		       count, threshold, count > threshold ? "not " : "");
}

struct latencies {
	u32 lowest, highest;
};

static struct latencies sample_latencies(struct check *t, u64 setting, enum loop loop,
					 u32 threshold)
{
	struct sampler *sampler =
		plan_threshold(t, standard_events(model_of(t))->marked | setting, loop, threshold);
	struct latencies seen = { UINT32_MAX, 0 };

	sampler_calibrate(t, sampler, SAMPLES / 2);
	while (sampler->valid < SAMPLES && sampler->taken < SAMPLES_MAX) {
		if (!sampler_take(t, sampler))
			continue;
		seen.lowest = MIN(seen.lowest, sampler->last.threshold_count);
		seen.highest = MAX(seen.highest, sampler->last.threshold_count);
		expect_flag(t, &sampler->last, threshold);
		EXPECT_RANGE(t, sampler->last.threshold_count, 0,
			     (sampler->run->microseconds + 1) * CYCLES_PER_MICROSECOND_MAX,
			     "MMCRA's threshold counter after a run of %llu microseconds",
			     sampler->run->microseconds);
	}
	sampler_conclude(t, sampler);
	return seen;
}

/* The event must count with one threshold and not with the other. */
static void expect_event(struct check *t, u64 code, u32 counting, u32 silent)
{
	struct sampler *some = plan_threshold(t, code, LOOP_MEMORY, counting);

	sampler_calibrate(t, some, SAMPLES);

	struct sampler *none = plan_threshold(t, code, LOOP_MEMORY, silent);

	none->run->iterations = some->run->iterations;
	pmu_run(t, none->run);
	EXPECT_RANGE(t, none->run->count[none->pmc], 0,
		     some->run->count[some->pmc] / 4 + LATE_EVENTS_MAX,
		     "the events in PMC%u, of which there were %u with threshold %u", none->pmc,
		     some->run->count[some->pmc], counting);
}

static void threshold(struct check *t)
{
	u64 latency = latency_setting(model_of(t)->generation);
	struct latencies hits = sample_latencies(t, latency, LOOP_MEMORY, 1);

	REQUIRE(t, hits.highest,
		"MMCRA's threshold counter should give the latency of each sampled "
		"load in cycles, but was always 0");
	sample_latencies(t, latency, LOOP_MEMORY, EXACT_BELOW - 1);
	if (hits.lowest > 1)
		expect_event(t, PM_THRESH_MET | latency, 1, THRESHOLD_MAX);
	if (hits.lowest > 1 && model_of(t)->generation == POWER9)
		expect_event(t, PM_THRESH_NOT_MET | latency, THRESHOLD_MAX, 1);

	/* Thresholds that need an exponent, or the eighth bit of POWER10's mantissa. */
	struct latencies misses = sample_latencies(t, latency, LOOP_MISSES, 200);
	u32 typical = MIN(MAX(misses.lowest, EXACT_BELOW), THRESHOLD_MAX / 2);

	sample_latencies(t, latency, LOOP_MISSES, typical - typical / 8);
	sample_latencies(t, latency, LOOP_MISSES, typical + typical / 4);
	if (model_of(t)->generation >=
	    POWER10) /* earlier, a load may finish before its data comes */
		EXPECT(t, misses.highest > 2 * hits.lowest,
		       "MMCRA's threshold counter should be far higher for a load from memory than "
		       "from the L1 cache, but is at most %u for one and at least %u for the other",
		       misses.highest, hits.lowest);
	if (hits.highest <= 1)
		INCONCLUSIVE(t,
			     "the threshold counter never passed 1; what it counts is unconfirmed");
	if (sample_latencies(t, 0, LOOP_MEMORY, EXACT_BELOW - 1).highest)
		INCONCLUSIVE(t, "the threshold counter moved with no event; that it must not is "
				"unconfirmed");
}

CHECK(threshold, "ppc.sample.threshold",
      "SIER's threshold flag agrees with the threshold counter and the value to compare",
      .unit = UNIT_POWER_SAMPLING, .needs = CAP_PMU | CAP_ISA_207,
      .spec = SAMPLING_SPEC ", thresholding");
