/* RDPMC. */
#include "arch/x86/count/measure.h"
#include "arch/x86/insn.h"
#include "arch/x86/usermode.h"

#define VALUES 32
#define READS_OF_EACH 32
#define RUNNING_READS 16
#define INDEX_FIXED 0x40000000U
#define INDEX_METRICS 0x20000000U
#define INDEX_ABSENT 0x3fffU /* AMD's cache and fabric counters follow the core's */

static u32 index_of(unsigned counter)
{
	return counter_is_fixed(counter) ? INDEX_FIXED + counter - FIXED(0) : counter;
}

static u64 read_pmc(struct check *t, unsigned n)
{
	u64 value;

	REQUIRE(t, !rdpmc_guarded(index_of(n), &value),
		"RDPMC of " COUNTER_NAME " (ECX 0x%x) faulted", COUNTER_ARGS(n), index_of(n));
	return value;
}

static void read_stopped(struct counting *c, unsigned n)
{
	for (unsigned i = 0; i < VALUES; i++) {
		pmu_set_value(c->pmu, n, random_next(&c->random));

		u64 value = pmu_value(c->pmu, n);

		for (unsigned read = 0; read < READS_OF_EACH; read++)
			REQUIRE_HEX(c->check, read_pmc(c->check, n), value,
				    "RDPMC of the stopped " COUNTER_NAME ", against RDMSR",
				    COUNTER_ARGS(n));
	}
}

/* Neither instruction serialises, hence the fences in rdtsc. */
static void read_running(struct counting *c, unsigned n)
{
	struct pmu *p = c->pmu;
	u64 after = 0;

	pmu_program(p, n, c->events[count_usual_event(n)].select | SELECT_COUNTING, 0);
	pmu_start(p, BIT(n));
	for (unsigned i = 0; i < RUNNING_READS; i++) {
		u64 before = after;

		rdtsc();

		u64 value = read_pmc(c->check, n);

		rdtsc();
		after = pmu_value(p, n);
		REQUIRE_RANGE(c->check, value, before, after,
			      "RDPMC of the running " COUNTER_NAME ", between two RDMSRs",
			      COUNTER_ARGS(n));
	}
	pmu_release(p);
	if (count_usual_event(n) == PMU_INSTRUCTIONS)
		EXPECT_RANGE(c->check, after, RUNNING_READS, ~0ULL,
			     COUNTER_NAME "'s count while it was read", COUNTER_ARGS(n));
}

static void value(struct check *t)
{
	struct counting *c = count_open(t);

	FOR_EACH_PMC(n, count_usual_counters(c)) {
		read_stopped(c, n);
		read_running(c, n);
	}
}
CHECK(value, "count.rdpmc.value", "RDPMC gives what RDMSR does, on each of a thousand reads",
      .unit = UNIT_COUNTERS, .needs = CAP_COUNTERS, .spec = SDM "vol. 2, RDPMC; " APM "13.2.1");

static fault_t read_in_ring3(u32 index, u64 *result)
{
	return (fault_t)usermode_call(&(struct user_call){ rdpmc_guarded, { index, (u64)result } });
}

static void expect_no_counter(struct check *t, u32 index)
{
	u64 result;

	EXPECT(t, rdpmc_guarded(index, &result) == FAULT_GP,
	       "RDPMC with ECX 0x%x, which names no counter, raised no #GP", index);
}

/* No index is above 31. A hybrid may have more than it lists, unless it has leaf 23H. */
static void refuse_indexes(struct counting *c)
{
	struct check *t = c->check;
	const u64 listed = c->pmu->caps.counters | c->pmu->caps.withheld;

	expect_no_counter(t, 32);
	expect_no_counter(t, INDEX_FIXED + 32);
	if (!(listed & BIT(FIXED(3))) && !(caps_of(t)->extended.edx & LEAF7_HYBRID))
		expect_no_counter(t, INDEX_METRICS);
	if (!has(t, CAP_PERFMON_EXT))
		return;
	expect_no_counter(t, index_of(lowest_counter(~listed)));
	expect_no_counter(t, index_of(lowest_counter(~listed & FIXED_COUNTERS)));
}

static void faults(struct check *t)
{
	struct counting *c = count_open(t);
	u64 result;

	EXPECT(t, rdpmc_guarded(INDEX_ABSENT, &result) == FAULT_GP,
	       "RDPMC of the absent counter 0x%x raised no #GP", INDEX_ABSENT);
	if (has(t, CAP_INTEL))
		EXPECT(t, rdpmc_guarded(INDEX_FIXED + INDEX_ABSENT, &result) == FAULT_GP,
		       "RDPMC of the absent fixed counter 0x%x raised no #GP", INDEX_ABSENT);
	if (has(t, CAP_INTEL) && c->pmu->caps.version >= 4)
		refuse_indexes(c);
	usermode_open(t);
	FOR_EACH_PMC(n, c->pmu->caps.counters) {
		pmu_set_value(c->pmu, n, random_next(&c->random));
		write_cr4(read_cr4() & ~CR4_PCE);
		EXPECT(t, read_in_ring3(index_of(n), &result) == FAULT_GP,
		       "RDPMC of " COUNTER_NAME
		       " in ring 3 raised no #GP, although CR4.PCE was clear",
		       COUNTER_ARGS(n));
		write_cr4(read_cr4() | CR4_PCE);
		REQUIRE(t, !read_in_ring3(index_of(n), &result),
			"RDPMC of " COUNTER_NAME " in ring 3 faulted, although CR4.PCE was set",
			COUNTER_ARGS(n));
		EXPECT_HEX(t, result, pmu_value(c->pmu, n),
			   "RDPMC of " COUNTER_NAME " in ring 3, against RDMSR", COUNTER_ARGS(n));
	}
}
CHECK(faults, "count.rdpmc.faults",
      "RDPMC faults for an absent counter, and in ring 3 without CR4.PCE", .needs = CAP_COUNTERS,
      .spec = SDM "vol. 2, RDPMC; " APM "13.2.1");
