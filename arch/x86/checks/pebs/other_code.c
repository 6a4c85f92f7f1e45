/* Records that the verifier has no model for. Each check reads the few fields that it is about. */
#include "arch/x86/pebs/sampler.h"
#include "arch/x86/workloads/branches.h"
#include "arch/x86/workloads/count_loops.h"
#include "arch/x86/workloads/narrow_loop.h"

#define RECORDS 12
#define ROOM (4 * RECORDS)

#define NARROW_VALUE 0xc3a5f00f8765abcd
#define NARROW_FILLED (BIT(0) | BITS(3, 2) | BITS(6, 5)) /* by their encodings */
#define NARROW_REGISTERS 8

#define MIXED_BRANCHES 4 /* in a round */

#define SLOTS FIXED(3)
#define METRICS_BASE_AND_DATA 3
#define METRICS_WHOLE 255
#define METRICS_ROUNDING 16

/* Only for adaptive records does the manual say what compatibility mode leaves of the rest. */
static void expect_narrow(struct sampler *s, const struct pebs_record *record)
{
	struct check *t = s->check;
	const bool zeroed = s->unit.format >= PEBS_FORMAT_ADAPTIVE && has(t, CAP_PEBS_DS);

	for (unsigned reg = 0; reg < PEBS_GPRS; reg++) {
		u64 value = pebs_word(record, PEBS_AT_GPRS, pebs_gpr_place(s->unit.format, reg));

		if (NARROW_FILLED & BIT(reg))
			REQUIRE_HEX(t, (u32)value, (u32)NARROW_VALUE, "the low half of %s",
				    pebs_gpr_name(reg));
		if (zeroed)
			REQUIRE_HEX(t, reg < NARROW_REGISTERS ? value >> 32 : value, 0,
				    "the part of %s that 32-bit code lacks", pebs_gpr_name(reg));
	}
	for (size_t word = 0; record->has & PEBS_XMM && word < PEBS_XMM_WORDS; word++)
		if (word / 2 < NARROW_REGISTERS || zeroed)
			REQUIRE_HEX(t, pebs_word(record, PEBS_AT_XMM, word),
				    word / 2 < NARROW_REGISTERS ? NARROW_VALUE : 0,
				    "the %s half of XMM%zu, in 32-bit code",
				    word % 2 ? "high" : "low", word / 2);
}

static void regs_narrow(struct check *t)
{
	struct sampler *s = pebs_open(t);
	struct pebs_run run = pebs_plan(s, pebs_usual_role(s), RECORDS);
	const bool instructions = run.counters[0].event.role == EVENT_INSTRUCTIONS;
	u64 records = 0;

	pebs_require_groups(s, PEBS_REGS);
	if (s->unit.format < PEBS_FORMAT_ADAPTIVE)
		caps_require(t, CAP_PEBS_REGS);
	run.groups = PEBS_REGS | PEBS_XMM;
	run.room = ROOM;

	const u64 rounds =
		RECORDS * run.counters[0].period / (instructions ? NARROW_INSTRUCTIONS : 1);
	struct workload loop = { narrow_loop,
				 .arg = { code32_and_back(t).arg[0], NARROW_VALUE, rounds } };
	struct pebs_reader reader = pebs_sample_code(s, &run, pebs_run_workload, &loop);

	while (pebs_next_record(s, &reader)) {
		u64 rip = pebs_get(&reader.record, PEBS_AT_RIP);

		if (rip < (u64)narrow_loop_start || rip >= (u64)narrow_loop_end)
			continue;
		expect_narrow(s, &reader.record);
		records++;
	}
	if (caps_of(t)->hypervisor && !s->used &&
	    s->finals[0] == (-(u64)run.counters[0].period & pmu_value_mask(&s->pmu->caps, 0)))
		INCONCLUSIVE(t, "the hypervisor did not run the counter");
	EXPECT_RANGE(t, records, 1, RECORDS + 1,
		     "the number of records with a RIP in the 32-bit loop");
}
CHECK(regs_narrow, "pebs.regs.narrow", "A record of 32-bit code holds its registers, and no others",
      .unit = UNIT_PEBS, .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.9.2.2.3, 21.9.2.2.4");

/* From format 3 on, a record names exactly the counters that it reloaded. */
static void record_all(struct check *t)
{
	struct sampler *s = pebs_open(t);
	struct pebs_run run = pebs_plan(s, EVENT_BRANCHES, RECORDS);
	const u64 counters = run.counters[0].event.counters;
	const u64 branches = (u64)RECORDS * run.counters[0].period;
	u16 records[COUNTERS_MAX] = { 0 };

	if (s->unit.format < 3 || counters_in_set(counters) <= PEBS_MAX_SAMPLERS)
		SKIP(t, "records cannot tell three sampling counters apart here");
	if (caps_of(t)->hypervisor)
		SKIP(t, "a host need not have that many counters to spare");
	run.counters[0].index = lowest_counter(counters);
	run.counters[0] = pebs_further(&run, run.counters[0].index);
	run.further = counters & (counters - 1);
	run.groups = 0;
	run.room = 2 * RECORDS * counters_in_set(counters);

	struct workload loop = count_loop(LOOP_MIXED, branches / MIXED_BRANCHES,
					  check_alloc(t, COUNT_LOOP_MEMORY, PAGE_SIZE), 0);
	struct pebs_reader reader = pebs_sample_code(s, &run, pebs_run_workload, &loop);

	while (pebs_next_record(s, &reader)) {
		const u64 named = pebs_get(&reader.record, PEBS_AT_COUNTERS);

		REQUIRE(t, named && !(named & ~counters),
			"a record names the counters 0x%llx, while 0x%llx sample", named, counters);
		FOR_EACH_PMC(n, named)
			records[n]++;
	}
	FOR_EACH_PMC(n, counters) {
		const u32 period = pebs_further(&run, n).period;

		EXPECT_RANGE(t, records[n], branches / (2ULL * period), branches / period + 1,
			     "the records of " COUNTER_NAME ", in %llu branches at a period of %u",
			     COUNTER_ARGS(n), branches, period);
	}
}
CHECK(record_all, "pebs.record.all", "All general counters sample at once", .unit = UNIT_PEBS,
      .needs = CAP_PEBS, .core_alone = pebs_core_alone, .spec = SDM "vol. 3, 21.9.1");

static void set_overflow(u64 bit, const struct workload *loop)
{
	wrmsr_guarded(MSR_PERF_GLOBAL_STATUS_SET, bit);
	((void (*)(u64))loop->code)(loop->arg[0]);
}

/* That is how a hypervisor gives its guest back a record that was due. */
static void record_set(struct check *t)
{
	struct sampler *s = pebs_open(t);
	const unsigned n = (unsigned)__builtin_ctzll(s->unit.samplers);
	const struct pebs_run run = {
		.loop = &loop_near,
		.counters = { { { CODE_CYCLES, BIT(n), .role = EVENT_OTHER },
				n,
				PEBS_ENDLESS_PERIOD } },
		.rings = SELECT_RINGS,
		.room = RECORDS,
	};
	const struct workload loop = count_loop(LOOP_CHAIN, 256, NULL, 0);

	if (caps_of(t)->hypervisor || !s->pmu->caps.status_set_msr)
		SKIP(t, "IA32_PERF_GLOBAL_STATUS_SET is absent or a hypervisor's");
	for (u64 set = 0; set <= 1; set++) {
		struct workload code = { set_overflow, .arg = { set << n, (u64)&loop } };
		struct pebs_reader reader = pebs_sample_code(s, &run, pebs_run_workload, &code);
		u64 records = 0;

		while (pebs_next_record(s, &reader))
			records++;
		EXPECT_EQ(t, records, set,
			  "the records of cycles, after software %s " COUNTER_NAME
			  "'s overflow bit",
			  set ? "set" : "did not set", COUNTER_ARGS(n));
	}
}
CHECK(record_set, "pebs.record.set",
      "An overflow bit that software sets gives a record of an imprecise event", .unit = UNIT_PEBS,
      .needs = CAP_PEBS | CAP_PEBS_DS | CAP_PEBS_BASELINE, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.9.1");

static void run_with_metrics(struct sampler *s, u64 counters, void *config)
{
	const u64 events = (u64)RECORDS * s->run.counters[0].period;
	struct workload loop = count_loop(LOOP_CHAIN, events / CHAIN_INSTRUCTIONS, NULL, 0);

	pmu_program(s->pmu, SLOTS, SELECT_RINGS | SELECT_ENABLE, 0);
	msr_write(s->check, MSR_PERF_METRICS, 0);
	msr_write(s->check, MSR_PEBS_DATA_CFG, *(const u64 *)config);
	pebs_run_workload(s, counters | BIT(SLOTS) | GLOBAL_METRICS, &loop);
}

static bool is_whole(u64 metrics)
{
	u64 sum = 0;

	for (unsigned byte = 0; byte < 4; byte++)
		sum += metrics >> 8 * byte & 0xff;
	return sum >= METRICS_WHOLE - METRICS_ROUNDING && sum <= METRICS_WHOLE + METRICS_ROUNDING;
}

/* Each record clears fixed counter 3, so a late one has no more slots than an early one. */
static void expect_metrics(struct sampler *s, const struct pebs_run *run, u64 config)
{
	struct check *t = s->check;
	const bool slots = config & FIELD_PUT(DATA_CFG_FIXED, BIT(3));
	const bool counter = slots && config & PEBS_SNAPSHOT;
	const bool metrics = slots && config & PEBS_HEADER_METRICS;
	u64 records = 0, whole = 0, early = 0, late = ~0ULL;

	check_case(t, "MSR_PEBS_DATA_CFG 0x%llx", config);

	struct pebs_reader reader = pebs_sample_code(s, run, run_with_metrics, &config);
	const struct pebs_record *record = &reader.record;

	for (; pebs_next_record(s, &reader); records++) {
		REQUIRE(t, record->has & PEBS_SNAPSHOT, "a record has no counters group");
		REQUIRE_HEX(t, pebs_word(record, PEBS_AT_SNAPSHOT, 0), counter ? BIT(SLOTS) : 0,
			    "the bit vectors of the counters group");
		REQUIRE_HEX(t, (u32)pebs_word(record, PEBS_AT_SNAPSHOT, 1),
			    metrics ? METRICS_BASE_AND_DATA : 0, "the metrics bit vector");
		if (!metrics)
			continue;

		const u64 base = pebs_word(record, PEBS_AT_SNAPSHOT, 2 + counter);

		whole += is_whole(pebs_word(record, PEBS_AT_SNAPSHOT, 3 + counter));
		if (records == 1)
			early = base;
		else if (records >= RECORDS / 2 + 1)
			late = MIN(late, base);
	}
	REQUIRE_RANGE(t, records, RECORDS - RECORDS / 4, RECORDS + 1, "the number of records");
	if (!metrics)
		return;
	EXPECT_RANGE(t, whole, records / 2, records, "the records whose four shares add up to 255");
	EXPECT_RANGE(t, late, 1, 3 * early,
		     "the least metrics base of the late records, where the second had %llu",
		     early);
}

static void adaptive_metrics(struct check *t)
{
	const u64 slots = FIELD_PUT(DATA_CFG_FIXED, BIT(3));
	const u64 configs[] = { PEBS_HEADER_METRICS | slots, PEBS_HEADER_METRICS,
				PEBS_HEADER_METRICS | PEBS_SNAPSHOT | slots,
				PEBS_SNAPSHOT | slots };
	struct sampler *s = pebs_open(t);
	struct pebs_run run = pebs_plan(s, EVENT_INSTRUCTIONS, RECORDS);

	pebs_require_groups(s, PEBS_SNAPSHOT);
	if (caps_of(t)->hypervisor || !(s->pmu->caps.counters & BIT(SLOTS)))
		SKIP(t, "fixed counter 3 is absent or a hypervisor's");
	msr_preserve(t, MSR_PERF_METRICS); /* so that it is put back after fixed counter 3 */
	run.room = ROOM;
	for (size_t i = 0; i < COUNT(configs); i++)
		expect_metrics(s, &run, configs[i]);
}
CHECK(adaptive_metrics, "pebs.adaptive.metrics",
      "A record holds the top-down metrics if asked to, and then clears them", .unit = UNIT_PEBS,
      .needs = CAP_PEBS | CAP_PEBS_DS | CAP_METRICS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.9.2.3.1");
