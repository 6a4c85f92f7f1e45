/* The simulated LBR and BTS against SDM chapters 19 and 20. */
#include "tests/unit/sim_pmu_machine.h"

#define HIGH UINT64_C(0xffff800000001000)
#define ALL_TYPES 0x7f0007

static void deliver(enum x86_event_kind kind, uint8_t vector, uint64_t from, uint64_t to)
{
	pmu_unit.event(&cpu, &(struct x86_event){
				     .kind = kind, .vector = vector, .from = from, .to = to });
}

/* A mispredicted branch in the upper half, 3 cycles after the entry before. */
static void legacy_formats(void **state)
{
	static const struct {
		const char *name;
		uint32_t from_msr, to_msr;
		uint64_t from, to, info;
	} parts[] = {
		{ "core2", 0x40, 0x60, HIGH, CODE, 0 },
		{ "silvermont", 0x40, 0x60, HIGH, CODE, 0 },
		{ "nehalem", 0x680, 0x6c0, HIGH, CODE, 0 },
		{ "haswell", 0x680, 0x6c0, HIGH & ~(UINT64_C(3) << 61), CODE, 0 },
		{ "goldmont", 0x680, 0x6c0, HIGH, UINT64_C(3) << 48 | CODE, 0 },
		{ "skylake", 0x680, 0x6c0, HIGH, CODE, SIM_BIT(63) | 3 },
		{ "tremont", 0x680, 0x6c0, HIGH, CODE, SIM_BIT(63) | 3 },
	};

	(void)state;
	for (size_t i = 0; i < SIM_COUNT(parts); i++) {
		power_on(parts[i].name);
		WRITE(0x1d9, 1);
		branch(X86_JUMP, CODE, HIGH);
		branch(X86_JUMP_INDIRECT, HIGH, CODE);
		assert_int_equal(read_msr(0x1c9), 2);
		assert_int_equal(read_msr(parts[i].from_msr + 1), CODE);
		assert_int_equal(read_msr(parts[i].from_msr + 2), parts[i].from);
		assert_int_equal(read_msr(parts[i].to_msr + 2), parts[i].to);
		if (parts[i].info)
			assert_int_equal(read_msr(0xdc2), parts[i].info);
	}
}

static void nehalem_filters_calls_with_jumps(void **state)
{
	(void)state;
	for (uint64_t later = 0; later < 2; later++) {
		power_on(later ? "sandybridge" : "nehalem");
		WRITE(0x1c8, SIM_BIT(7));
		WRITE(0x1d9, 1);
		branch(X86_JUMP, CODE, HIGH);
		branch(X86_CALL, CODE, HIGH);
		assert_int_equal(read_msr(0x1c9), later);
	}
}

static void call_stack_and_ring_filter(void **state)
{
	(void)state;
	power_on("sapphirerapids");
	WRITE(0x14ce, 0x38000b);
	branch(X86_CALL, CODE, CODE + 0x100);
	branch(X86_CALL, CODE + 0x100, CODE + 0x104);
	branch(X86_CALL_INDIRECT, CODE + 0x104, CODE + 0x200);
	assert_int_equal(SIM_FIELD(read_msr(0x1200), 59, 56), 3);
	branch(X86_RETURN, CODE + 0x200, CODE + 0x108);
	assert_int_equal(read_msr(0x1500), CODE);
	assert_int_equal(read_msr(0x1501) | read_msr(0x151f), 0);
	WRITE(0x14ce, ALL_TYPES & ~SIM_BIT(1));
	cpu.step.after.cpl = 3;
	branch(X86_IRET, HIGH, CODE);
	assert_int_equal(read_msr(0x1500), UINT64_MAX);
	assert_int_equal(read_msr(0x1600), CODE);
}

static void exceptions(void **state)
{
	(void)state;
	power_on("sapphirerapids");
	WRITE(0x14ce, ALL_TYPES);
	WRITE(0x1d9, 2);
	branch(X86_JUMP, CODE, CODE + 0x40);
	assert_false(pmu_unit.skips_single_step(&cpu));
	run(1);
	assert_true(pmu_unit.skips_single_step(&cpu));
	deliver(X86_EVENT_EXCEPTION, 13, CODE + 0x44, HIGH);
	assert_int_equal(read_msr(0x1dd), CODE);
	assert_int_equal(read_msr(0x1500), CODE + 0x44);
	deliver(X86_EVENT_EXCEPTION, 1, HIGH, HIGH + 0x40);
	assert_int_equal(read_msr(0x1500), CODE + 0x44);
	assert_int_equal(read_msr(0x14ce), ALL_TYPES - 1);
	assert_int_equal(read_msr(0x1d9), 0);
}

static void logged_events_stop_at_three(void **state)
{
	(void)state;
	power_on("lunarlake-p");
	WRITE(0x187, COUNTING | SIM_BIT(35) | 0xc4);
	WRITE(0x38f, 2);
	WRITE(0x14ce, ALL_TYPES);
	for (uint64_t not_taken = 0; not_taken < 5; not_taken++) {
		for (uint64_t i = 0; i < not_taken; i++)
			branch(X86_CONDITIONAL, CODE, CODE + 4);
		branch(X86_JUMP, CODE, HIGH);
		assert_int_equal(SIM_FIELD(read_msr(0x1200), 39, 32), MIN(not_taken + 1, 3) << 2);
	}
}

static void saved_state(void **state)
{
	uint64_t area[808 / 8] = { 0 };

	(void)state;
	power_on("sapphirerapids");
	assert_refused(0x14cf, 24);
	WRITE(0x14cf, 8);
	assert_refused(0x1508, 0);
	assert_false(pmu_unit.xsaves(&cpu, (uint8_t *)area));
	WRITE(0x1501, 0x800000001000);
	assert_true(pmu_unit.xsaves(&cpu, (uint8_t *)area));
	assert_int_equal(area[1], 8);
	assert_int_equal(area[64 / 8], HIGH);
	assert_true(pmu_unit.xrstors(&cpu, NULL));
	assert_int_equal(read_msr(0x1501), 0);
	assert_true(pmu_unit.xrstors(&cpu, (uint8_t *)area));
	assert_int_equal(read_msr(0x1501), HIGH);
	WRITE(0x14cf, 16);
	assert_true(pmu_unit.xrstors(&cpu, (uint8_t *)area));
	assert_int_equal(read_msr(0x1501), 0);
}

static void bts_wraps_or_stops(void **state)
{
	(void)state;
	for (uint64_t stops = 0; stops < 2; stops++) {
		power_on("icelake");
		AT(DS) = AT(DS + 8) = BUFFER;
		AT(DS + 16) = BUFFER + 3 * 24;
		AT(DS + 24) = BUFFER + (stops ? 3 : 4) * 24;
		WRITE(0x600, DS);
		WRITE(0x1d9, 0xc0 | stops << 8);
		for (uint64_t i = 0; i < 4; i++)
			branch(X86_JUMP, CODE + i, HIGH);
		assert_int_equal(AT(BUFFER), stops ? CODE : CODE + 3);
		assert_int_equal(AT(BUFFER + 8), HIGH);
		assert_int_equal(AT(BUFFER + 16), 0x10);
		assert_int_equal(AT(BUFFER + 72), 0);
		assert_int_equal(pmis, stops);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(legacy_formats),
		cmocka_unit_test(nehalem_filters_calls_with_jumps),
		cmocka_unit_test(call_stack_and_ring_filter),
		cmocka_unit_test(exceptions),
		cmocka_unit_test(logged_events_stop_at_three),
		cmocka_unit_test(saved_state),
		cmocka_unit_test(bts_wraps_or_stops),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
