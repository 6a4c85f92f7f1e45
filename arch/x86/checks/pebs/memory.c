/* What records say about stores and loads. */
#include "arch/x86/pebs/statistics.h"

#define RECORDS (STATISTICS_RECORDS + 2)
#define LOAD_ITERATIONS                                                                            \
	320		  /* the hardware picks the loads, so a run has no set number of records */
#define MISS_THRESHOLD 32 /* cycles: above any L1 hit, below any DRAM access */
#define NEVER_THRESHOLD 4096

/* The driver compares each address. Recent cores may give 0 for one that they do not know. */
static void expect_addresses(struct sampler *s, struct pebs_run run, const struct loop *far)
{
	for (unsigned i = 0; i < 2; i++) {
		check_case(s->check, "event 0x%04x, %s addresses", run.counters[0].event.select,
			   i ? "high" : "low");

		struct pebs_summary sum = statistics_gather(s, &run);

		statistics_expect(s->check, &sum, sum.addresses, "an address");
		run.loop = far;
	}
	pebs_control(s, &run);
}

static void store_address(struct check *t)
{
	struct sampler *s = pebs_open(t);
	enum pebs_role role = pebs_store_role(s);

	expect_addresses(s, pebs_plan(s, role, RECORDS), &loop_far_stores);
	if (role != EVENT_STORES && s->unit.events[EVENT_STORES].address)
		expect_addresses(s, pebs_plan(s, EVENT_STORES, RECORDS), &loop_far_stores);
	if (s->unit.core->precise_store)
		EXPECT_HEX(t, msr_read(t, MSR_PEBS_ENABLE), 0);
}
CHECK(store_address, "pebs.store.address",
      "The data address is the one that the sampled store wrote to in that iteration",
      .unit = UNIT_PEBS, .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.3.4.4.3, 21.3.6.3, 21.9.8");

static void store_status(struct check *t)
{
	struct sampler *s = pebs_open(t);

	statistics_status(s, pebs_plan(s, pebs_store_role(s), RECORDS), &loop_far_stores);
}
CHECK(store_status, "pebs.store.status",
      "A store's L1 hit, STLB miss and locked bits each follow the workload both ways",
      .unit = UNIT_PEBS, .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.3.4.4.3, 21.3.6.3, 21.3.10.2, 21.9.8");

static void expect_slower_when_flushed(struct sampler *s, struct pebs_run *run,
				       const struct loop *far, u16 threshold)
{
	struct check *t = s->check;

	check_case(t, "data in L1");

	struct pebs_summary hot = statistics_gather(s, run);

	check_case(t, "flushed lines");
	run->loop = far;
	run->flushed = true;
	run->latency = threshold;
	run->slow = hot.latency_min;

	struct pebs_summary cold = statistics_gather(s, run);

	statistics_expect(t, &cold, cold.slow, "a longer latency than the fastest L1 hit");
	check_measured(t, "mean latency %llu cycles when warm, %llu when flushed",
		       hot.latency_sum / hot.records, cold.latency_sum / cold.records);
}

static void store_latency(struct check *t)
{
	struct sampler *s = pebs_open(t);
	struct pebs_run run = pebs_plan(s, pebs_store_role(s), RECORDS);

	if (!pebs_layouts[run.counters[0].event.layout].cache_latency)
		SKIP(t, "stores have no latency (%s)", s->unit.core->name);
	expect_slower_when_flushed(s, &run, &loop_far_stores, 0);
	pebs_control(s, &run);
}
CHECK(store_latency, "pebs.store.latency", "A store to a flushed line reports a longer latency",
      .unit = UNIT_PEBS, .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.9.8, 21.3.10.2.2");

static struct pebs_run plan_load_latency(struct sampler *s)
{
	pebs_require_groups(s, PEBS_MEMORY);

	struct pebs_run run = pebs_plan(s, EVENT_LOAD_LATENCY, 1);

	run.iterations = LOAD_ITERATIONS;
	return run;
}

static void load_address(struct check *t)
{
	struct sampler *s = pebs_open(t);
	const struct pebs_event *loads = &s->unit.events[EVENT_LOADS];

	pebs_require_groups(s, PEBS_MEMORY);
	if (loads->counters && loads->address)
		expect_addresses(s, pebs_plan(s, EVENT_LOADS, RECORDS), &loop_far_loads);
	if (s->unit.events[EVENT_LOAD_LATENCY].counters || !loads->counters || !loads->address)
		expect_addresses(s, plan_load_latency(s), &loop_far_loads);
}
CHECK(load_address, "pebs.load.address",
      "The data address is the one that the sampled load read in that iteration", .unit = UNIT_PEBS,
      .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.3.1.1.2, 21.3.6.3, 21.9.7");

/* The driver holds every record's latency against the threshold. */
static void load_threshold(struct check *t)
{
	struct sampler *s = pebs_open(t);
	struct pebs_run run = plan_load_latency(s), never = run;

	expect_slower_when_flushed(s, &run, &loop_far_loads, MISS_THRESHOLD);
	check_case(t, "data in L1, and a high threshold");
	never.latency = NEVER_THRESHOLD;
	never.iterations *= 4;
	EXPECT_RANGE(t, pebs_sample(s, &never)->records, 0, 1);
	pebs_control(s, &run);
}
CHECK(load_threshold, "pebs.load.threshold",
      "Only loads slower than the threshold are sampled, and flushed lines are slower",
      .unit = UNIT_PEBS, .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.3.1.1.2, 21.9.7");

static void load_source(struct check *t)
{
	struct sampler *s = pebs_open(t);

	statistics_status(s, plan_load_latency(s), &loop_far_loads);
}
CHECK(load_source, "pebs.load.source",
      "A load's data source, STLB miss and locked bits each follow the workload both ways",
      .unit = UNIT_PEBS, .needs = CAP_PEBS, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, 21.3.4.4.2, 21.3.10.2.1, 21.9.7");
