/*
 * Intel's precise events of loads and stores. They have the same codes on every core named here, by
 * Intel's event lists.
 * Earlier cores lose some of them (BJ122, HSD76).
 */
#include "arch/x86/count/measure.h"
#include "arch/x86/models.h"
#include "arch/x86/workloads/sample_loops.h"

#define ITERATIONS 20ULL
#define ACCESSES (13 * ITERATIONS) /* of each kind that a loop has */
#define OTHER_ACCESSES 96	   /* on the way into a loop and out of it, at most */
#define EVENT(code, mask) ((mask) << 8 | (code))
#define MEMORY_COUNTERS BITS(3, 0)

enum accesses {
	NEAR,
	LOCKED,
	FAR_LOADS,
	FAR_STORES,
	FLUSHED_LOADS,
	UNSPLIT,
	SPLIT_LOADS,
	SPLIT_STORES,
};

static const char *const access_names[] = {
	[NEAR] = "loads and stores that hit L1",    [LOCKED] = "locked additions",
	[FAR_LOADS] = "loads from unseen pages",    [FAR_STORES] = "stores to unseen pages",
	[FLUSHED_LOADS] = "loads of flushed lines", [UNSPLIT] = "accesses that end with their line",
	[SPLIT_LOADS] = "loads across two lines",   [SPLIT_STORES] = "stores across two lines",
};

static const struct memory_event {
	const char *name;
	u16 select;
	enum accesses with, without;
	bool every_time; /* not a matter of what the caches and TLBs happen to hold */
	bool older;	 /* E-cores from Crestmont on lack it */
} memory_events[] = {
	{ "ALL_LOADS", EVENT(0xd0, 0x81), NEAR, FAR_STORES, true, false },
	{ "ALL_STORES", EVENT(0xd0, 0x82), NEAR, FAR_LOADS, true, false },
	{ "LOCK_LOADS", EVENT(0xd0, 0x21), LOCKED, NEAR, true, false },
	{ "SPLIT_LOADS", EVENT(0xd0, 0x41), SPLIT_LOADS, UNSPLIT, true, false },
	{ "SPLIT_LOADS", EVENT(0xd0, 0x41), SPLIT_LOADS, SPLIT_STORES, true, false },
	{ "SPLIT_STORES", EVENT(0xd0, 0x42), SPLIT_STORES, UNSPLIT, true, false },
	{ "STLB_MISS_LOADS", EVENT(0xd0, 0x11), FAR_LOADS, NEAR, false, false },
	{ "STLB_MISS_STORES", EVENT(0xd0, 0x12), FAR_STORES, NEAR, false, false },
	{ "L1_HIT", EVENT(0xd1, 0x01), NEAR, FLUSHED_LOADS, false, false },
	{ "L1_MISS", EVENT(0xd1, 0x08), FLUSHED_LOADS, NEAR, false, true },
	{ "L2_MISS", EVENT(0xd1, 0x10), FLUSHED_LOADS, NEAR, false, true },
};

struct accessing {
	struct counting *counting;
	struct loop_memory *memory;
	struct loop_job job;
};

static void run_accesses(struct accessing *a, enum accesses accesses)
{
	static const struct loop *const sample_loops[] = {
		[NEAR] = &loop_near,
		[LOCKED] = &loop_locked,
		[FAR_LOADS] = &loop_far_loads,
		[FAR_STORES] = &loop_far_stores,
		[FLUSHED_LOADS] = &loop_far_loads,
	};
	static const enum count_loop count_loops[] = {
		[UNSPLIT] = LOOP_UNSPLIT,
		[SPLIT_LOADS] = LOOP_SPLIT_LOADS,
		[SPLIT_STORES] = LOOP_SPLIT_STORES,
	};
	struct counting *c = a->counting;

	if (accesses >= COUNT(sample_loops)) {
		count_run_loop(c, count_loops[accesses], ACCESSES);
		return;
	}
	loop_prepare(a->memory, &a->job, sample_loops[accesses], ITERATIONS,
		     accesses == FLUSHED_LOADS, &c->random);

	const struct workload loop = loop_workload(&a->job);

	c->loop.code = NULL; /* so that a failure names none of the counters' own loops */
	count_run(c, &loop);
}

static void count_memory_event(struct accessing *a, const struct memory_event *event)
{
	struct counting *c = a->counting;

	count_only_on(c, c->pmu->caps.counters & MEMORY_COUNTERS, PMU_INSTRUCTIONS);
	FOR_EACH_PMC(n, c->planned)
		c->selects[n] = event->select | SELECT_COUNTING;
	run_accesses(a, event->without);
	count_remember(c);
	run_accesses(a, event->with);
	FOR_EACH_PMC(n, c->planned) {
		u64 least =
			event->every_time ? ACCESSES - ACCESSES / 8 : c->earlier[n] + ACCESSES / 4;

		EXPECT_ABOUT(c, c->counts[n], least, MAX(least, 2 * ACCESSES + OTHER_ACCESSES),
			     COUNTER_NAME "'s count of %s (event 0x%04x) in %llu %s",
			     COUNTER_ARGS(n), event->name, event->select, ACCESSES,
			     access_names[event->with]);
		if (event->every_time)
			EXPECT_ABOUT(c, c->earlier[n], 0, OTHER_ACCESSES,
				     COUNTER_NAME "'s count of %s (event 0x%04x) in %llu %s",
				     COUNTER_ARGS(n), event->name, event->select, ACCESSES,
				     access_names[event->without]);
	}
}

static void memory(struct check *t)
{
	struct accessing *a = check_alloc(t, sizeof(*a), 1);
	bool has_older = true;

	switch (core_of(caps_of(t))) {
	case CORE_CRESTMONT:
	case CORE_SKYMONT:
	case CORE_DARKMONT:
		has_older = false;
		break;
	case CORE_SKYLAKE:
	case CORE_SUNNY_COVE:
	case CORE_GOLDEN_COVE:
	case CORE_REDWOOD_COVE:
	case CORE_LION_COVE:
	case CORE_COUGAR_COVE:
	case CORE_GOLDMONT:
	case CORE_GOLDMONT_PLUS:
	case CORE_TREMONT:
	case CORE_GRACEMONT:
		break;
	default:
		SKIP(t, "this core's events of loads and stores are not known to be reliable");
	}
	if (caps_of(t)->hypervisor)
		SKIP(t, "a guest's model need not be that of the core on which it runs");
	a->counting = count_open(t);
	if (!(a->counting->pmu->caps.counters & MEMORY_COUNTERS))
		SKIP(t, "the processor offers no general counter");
	a->memory = loop_memory_open(t);
	for (size_t i = 0; i < COUNT(memory_events); i++)
		if (has_older || !memory_events[i].older)
			MEASURE(a->counting, count_memory_event(a, &memory_events[i]));
}
CHECK(memory, "count.event.memory",
      "Loads and stores are counted, and those that lock, split or miss apart",
      .unit = UNIT_COUNTERS, .needs = CAP_INTEL | CAP_COUNTERS,
      .spec = SDM "vol. 3, tables 21-37 and 21-71");
