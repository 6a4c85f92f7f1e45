/* The counter layer's enumeration, the loops' known answers, and the setting count.event. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "arch/x86/count/request.h"
#include "arch/x86/pmu/takeover.h"
#include "arch/x86/workloads/count_loops.h"

#define THREE_FIXED BITS(FIXED(2), FIXED(0))

static struct x86_caps intel(u32 model, struct cpuid leaf_a)
{
	struct x86_caps caps = { .family = 6, .model = model, .perfmon = leaf_a };

	caps_derive(&caps, CAP_INTEL);
	return caps;
}

static struct x86_caps skylake(void)
{
	return intel(0x5e, (struct cpuid){ 0x07300404, 0, 0, 0x603 });
}

static struct x86_caps skymont(void)
{
	struct x86_caps caps = intel(0xbd, (struct cpuid){ 0x0d300806, 0x280, 7, 0x8603 });

	caps.perfmon_ext[0] = (struct cpuid){ .eax = 0xf, .ebx = 3 };
	caps.perfmon_ext[1] = (struct cpuid){ .eax = 0xff, .ebx = 0x77 };
	caps.perfmon_ext[3].eax = 0x1f7f;
	caps_derive(&caps, CAP_INTEL);
	return caps;
}

static struct x86_caps amd(u32 family, u32 ecx, u32 leaf_22)
{
	struct x86_caps caps = { .family = family,
				 .amd_basic.ecx = ecx,
				 .amd_perfmon = { leaf_22, 6 } };

	caps_derive(&caps, CAP_AMD);
	return caps;
}

static void intel_counters_follow_cpuid(void **state)
{
	struct x86_caps caps = skylake();
	struct pmu_caps pmu = pmu_enumerate(&caps);

	(void)state;
	assert_int_equal(pmu.counters, 0xf | THREE_FIXED);
	assert_int_equal(pmu_counter_msr(&pmu, 1), 0xc2);
	assert_int_equal(pmu_counter_msr(&pmu, FIXED(2)), 0x30b);
	assert_int_equal(pmu.status_set_msr, 0x391);
	caps.extended.edx = BIT(13);
	assert_int_equal(pmu_enumerate(&caps).withheld, BIT(3));

	caps = skymont();
	pmu = pmu_enumerate(&caps);
	assert_int_equal(pmu.counters, 0x77000000ff);
	assert_int_equal(pmu_select_msr(&pmu, 1), 0x1905);
	assert_int_equal(pmu_counter_msr(&pmu, FIXED(6)), 0x1998);
	assert_int_equal(pmu_event(&caps, PMU_RETIRING).counters, 0xff | BIT(FIXED(6)));
	assert_int_equal(pmu_event(&caps, PMU_SLOTS).counters, 0);

	caps = intel(0x0e, (struct cpuid){ 0x07280201, 0, 0, 0x503 });
	pmu = pmu_enumerate(&caps);
	assert_int_equal(pmu.counters, 3);
	assert_int_equal(pmu.control_msr, 0);
}

static void early_core_2_has_unlisted_fixed_counters(void **state)
{
	struct x86_caps caps = intel(0x0f, (struct cpuid){ .eax = 0x07280202 });

	(void)state;
	assert_int_equal(pmu_enumerate(&caps).counters, 3 | THREE_FIXED);
	assert_int_equal(pmu_enumerate(&caps).fixed_width, 40);
	caps.hypervisor = true;
	assert_int_equal(pmu_enumerate(&caps).counters, 3);
}

static void amd_counters_follow_cpuid(void **state)
{
	struct x86_caps caps = amd(0x10, 0, 0);
	struct pmu_caps pmu = pmu_enumerate(&caps);

	(void)state;
	assert_int_equal(pmu.counters, 0xf);
	assert_int_equal(pmu_counter_msr(&pmu, 3), 0xc0010007);
	caps = amd(0x15, BIT(23), 0);
	assert_int_equal(pmu_event(&caps, PMU_CYCLES).counters, 7);
	assert_int_equal(pmu_event(&caps, PMU_INSTRUCTIONS).counters, 0x3f);
	caps = amd(0x19, BIT(23), 1);
	pmu = pmu_enumerate(&caps);
	assert_int_equal(pmu_select_msr(&pmu, 5), 0xc001020a);
	assert_int_equal(pmu.control_msr, 0xc0000301);
}

static void an_amd_guest_needs_a_counter_that_counts(void **state)
{
	struct x86_caps caps = { .family = 0x17, .hypervisor = true };

	(void)state;
	caps_derive(&caps, CAP_AMD);
	assert_non_null(strstr(caps_missing(&caps, CAP_COUNTERS), "no PMU"));
	caps_derive(&caps, CAP_AMD | CAP_COUNTERS);
	assert_int_equal(pmu_enumerate(&caps).counters, 0xf);
}

static bool is_stopped(const struct x86_caps *caps, u32 msr)
{
	struct msr_controls controls;

	pmu_list_controls(caps, &controls);
	for (u32 i = 0; i < controls.count; i++)
		if (controls.list[i].msr == msr)
			return true;
	return false;
}

static void whatever_can_run_on_amd_is_stopped(void **state)
{
	struct x86_caps caps = amd(0x10, BIT(10), 0);

	(void)state;
	assert_true(is_stopped(&caps, 0xc0010003));
	assert_true(is_stopped(&caps, 0xc0011030));
	assert_true(is_stopped(&caps, 0xc0011033));
	assert_true(is_stopped(&caps, 0x1d9));
	assert_false(is_stopped(&caps, 0xc000010f));
	caps = amd(0x19, BIT(23), 3);
	assert_true(is_stopped(&caps, 0xc0000301));
	assert_true(is_stopped(&caps, 0xc000010f));
	assert_false(is_stopped(&caps, 0xc0011033));
}

static struct totals totals_of(enum count_loop id, u64 rounds)
{
	struct workload loop = count_loop(id, rounds, NULL, 0);

	return count_loop_totals(&loop);
}

/* Around the loop are 11 instructions, two of them the CALL and the RET. */
static void loops_know_their_totals(void **state)
{
	(void)state;
	assert_int_equal(totals_of(LOOP_NOPS, 1000).instructions, 1000 * NOPS_INSTRUCTIONS + 11);
	assert_int_equal(totals_of(LOOP_MIXED, 1000).branches, 4002);
	assert_int_equal(totals_of(LOOP_MIXED, 1000).taken, 3001);
	assert_int_equal(totals_of(LOOP_MIXED, 1000).conditional, 3000);
	assert_int_equal(totals_of(LOOP_CALLS, 1000).returns, 2001);
}

static void assert_request(struct x86_caps caps, const char *text, u64 select, unsigned counter)
{
	struct count_request request;
	char data[160];
	struct text error = TEXT(data);

	if (!count_parse_request(&caps, text, &request, &error))
		fail_msg("%s: %s", text, data);
	assert_int_equal(request.select, select);
	assert_int_equal(request.counter, counter);
}

static void assert_refused(struct x86_caps caps, const char *text, const char *reason)
{
	struct count_request request;
	char data[160];
	struct text error = TEXT(data);

	assert_false(count_parse_request(&caps, text, &request, &error));
	if (!strstr(data, reason))
		fail_msg("no '%s' in '%s'", reason, data);
}

static void events_are_read_as_perf_writes_them(void **state)
{
	(void)state;
	assert_request(skylake(), "branches", 0x300c4, 0);
	assert_request(skylake(), "cmask=1,cycles,edge", 0x107003c, 0);
	assert_request(skylake(), "r20c4:u", 0x120c4, 0);
	assert_request(skylake(), "cpu/event=0xc0,cmask=2,inv,counter=3/k", 0x28200c0, 3);
	assert_request(skymont(), "cpu_atom/event=0xc4,umask=0x111,eq/", 0x110000311c4, 0);
	assert_request(amd(0x19, 0, 0), "event=0x1cf,umask=1", 0x1000301cf, 0);
	assert_request(amd(0x19, 0, 0), "cycles", 0x30076, 0);
	assert_refused(skylake(), "umask=1", "no event");
	assert_refused(skylake(), "slots", "no general counter");
	assert_refused(skylake(), "event=0xc4,umask=0x111", "UMASK2");
	assert_refused(skylake(), "r20c4,umask=1", "repeats");
	assert_refused(skylake(), "branches,counter=4", "no such counter");
	assert_refused(skymont(), "cycles,any", "AnyThread");
	assert_refused(amd(0x15, BIT(23), 0), "cycles,counter=4", "no such counter");
	assert_refused(amd(0x19, 0, 0), "cycles,any", "unknown term");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(intel_counters_follow_cpuid),
		cmocka_unit_test(early_core_2_has_unlisted_fixed_counters),
		cmocka_unit_test(amd_counters_follow_cpuid),
		cmocka_unit_test(an_amd_guest_needs_a_counter_that_counts),
		cmocka_unit_test(whatever_can_run_on_amd_is_stopped),
		cmocka_unit_test(loops_know_their_totals),
		cmocka_unit_test(events_are_read_as_perf_writes_them),
	};

	return cmocka_run_group_tests_name("count", tests, NULL, NULL);
}
