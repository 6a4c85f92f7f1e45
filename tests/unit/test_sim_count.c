/* The simulated counters against SDM chapter 21. */
#include "tests/unit/sim_pmu_machine.h"

#define EDGE SIM_BIT(18)
#define INT SIM_BIT(20)
#define INVERT SIM_BIT(23)
#define CMASK(n) ((uint64_t)(n) << 24)

static void nops(uint64_t count)
{
	while (count--) {
		insn = (struct x86_insn){ .mnemonic = ZYDIS_MNEMONIC_NOP, .length = 1 };
		execute(CODE, CODE + 1);
	}
}

static void misses(uint64_t count)
{
	for (uint64_t i = 0; i < count; i++)
		load(0x100000 + 0x1040 * i);
}

static void random_branches(uint64_t count)
{
	for (uint64_t seed = 1; count--;)
		branch(X86_CONDITIONAL, CODE, sim_next(&seed) & 1 ? CODE + 4 : CODE + 64);
}

static void only_the_stopping_write_counts(void **state)
{
	(void)state;
	power_on("icelake");
	WRITE(0x186, COUNTING | 0xc0);
	WRITE(0x38f, 1);
	assert_int_equal(read_msr(0xc1), 0);
	run(10);
	WRITE(0x38f, 0);
	run(10);
	assert_int_equal(read_msr(0xc1), 11);
}

static void cycles_are_the_same_alone_as_beside_instructions(void **state)
{
	uint64_t cycles[2];

	(void)state;
	for (uint64_t beside = 0; beside < 2; beside++) {
		power_on("icelake");
		WRITE(0x38d, 0x333);
		WRITE(0x38f, (6 | beside) << 32);
		nops(5000);
		cycles[beside] = read_msr(0x30a);
		assert_in_range(x86_cycles(&cpu), cycles[beside] - 8, cycles[beside]);
		assert_int_equal(read_msr(0x30b), cpu.tsc);
	}
	assert_int_equal(cycles[0], 1000);
	assert_int_equal(cycles[1], 1000);
}

static void counter_mask_invert_and_edge(void **state)
{
	(void)state;
	power_on("lunarlake-p");
	WRITE(0x186, COUNTING | 0xc0 | CMASK(1));
	WRITE(0x187, COUNTING | 0xc0 | CMASK(1) | INVERT);
	WRITE(0x188, COUNTING | 0xc0 | CMASK(1) | INVERT | EDGE);
	WRITE(0x189, COUNTING | 0xc0 | CMASK(8));
	WRITE(0x18a, COUNTING | 0xc0 | INVERT);
	WRITE(0x18b, COUNTING | 0xc0 | CMASK(1) | SIM_BIT(36));
	WRITE(0x18c, COUNTING | 0x3c);
	WRITE(0x38f, 0x7f);
	nops(800);
	misses(10);
	assert_int_equal(read_msr(0xc1), 110);
	assert_int_equal(read_msr(0xc1) + read_msr(0xc2), read_msr(0xc7));
	assert_int_equal(read_msr(0xc3), 10);
	assert_int_equal(read_msr(0xc4), 100);
	assert_int_equal(read_msr(0xc5), 810);
	assert_int_equal(read_msr(0xc6), 10);
}

static void loops_are_predicted_and_chance_is_not(void **state)
{
	(void)state;
	power_on("icelake");
	WRITE(0x186, COUNTING | 0xc5);
	WRITE(0x38f, 1);
	for (int i = 0; i < 1000; i++)
		branch(X86_CONDITIONAL, CODE, i % 3 ? CODE + 4 : CODE + 64);
	assert_in_range(read_msr(0xc1), 1, 30);
	random_branches(1000);
	assert_in_range(read_msr(0xc1), 420, 600);
}

static void metrics_follow_the_work(void **state)
{
	static void (*const work[])(uint64_t) = { nops, random_branches, NULL, misses };

	(void)state;
	for (unsigned int byte = 0; byte < SIM_COUNT(work); byte++) {
		uint64_t metrics, sum = 0;

		if (!work[byte])
			continue;
		power_on("lunarlake-p");
		WRITE(0x38d, 0x3030 | SIM_BIT(14));
		WRITE(0x38f, SIM_BIT(48) | SIM_BIT(35) | SIM_BIT(33));
		work[byte](1000);
		assert_int_equal(read_msr(0x198c), 8 * read_msr(0x30a));
		assert_true(pmu_unit.rdpmc(&cpu, 0x20000000, &metrics));
		for (unsigned int i = 0; i < 4; i++)
			sum += metrics >> 8 * i & 0xff;
		assert_in_range(sum, 253, 257);
		assert_in_range(metrics >> 8 * byte & 0xff, 128, 255);
		assert_int_equal(read_msr(0x198c) | read_msr(0x329), 0);
	}
}

static void freezing_is_streamlined_from_version_4(void **state)
{
	(void)state;
	for (int streamlined = 0; streamlined < 2; streamlined++) {
		power_on(streamlined ? "icelake" : "ivybridge");
		WRITE(0x1d9, SIM_BIT(12));
		WRITE(0x186, COUNTING | INT | 0xc0);
		WRITE(0x187, COUNTING | INT | 0xc0);
		WRITE(0xc1, MINUS(5));
		WRITE(0xc2, MINUS(5));
		WRITE(0x38f, 3);
		run(9);
		assert_int_equal(pmis, 1);
		assert_int_equal(pmi_skid, 0);
		assert_int_equal(read_msr(0x38e), streamlined ? SIM_BIT(59) | 3 : 3);
		assert_int_equal(read_msr(0x38f), streamlined ? 3 : 0);
		assert_int_equal(read_msr(0xc1) | read_msr(0xc2), 0);
	}
}

/* Counter 2 reloads itself and counter 3 every 10 instructions, so neither overflows. */
static void auto_reload(void **state)
{
	(void)state;
	power_on("lunarlake-e");
	assert_refused(0x1902, 0);
	assert_refused(0x190a, 1);
	for (uint32_t n = 2; n <= 3; n++) {
		WRITE(0x1900 + 4 * n, MINUS(n == 2 ? 10 : 15));
		WRITE(0x1901 + 4 * n, COUNTING | INT | 0xc0);
		WRITE(0x1902 + 4 * n, 4);
		WRITE(0x1903 + 4 * n, (uint32_t)MINUS(n == 2 ? 10 : 15));
	}
	WRITE(0x38f, 0xc);
	run(103);
	assert_int_equal(read_msr(0xc3), MINUS(7));
	assert_int_equal(read_msr(0xc4), MINUS(12));
	assert_int_equal(read_msr(0x38e) | pmis, 0);
}

static void what_is_not_offered_is_absent(void **state)
{
	uint64_t value;

	(void)state;
	power_on("guest-v1");
	WRITE(0x186, COUNTING | 0xc0);
	run(5);
	assert_int_equal(read_msr(0xc1), 5);
	assert_refused(0x38f, 0);
	assert_refused(0x4c1, 0);
	assert_false(pmu_unit.rdpmc(&cpu, 0x40000000, &value));
	assert_false(pmu_unit.rdpmc(&cpu, 4, &value));
	power_on("guest-no-pmu");
	assert_refused(0x186, 0);
	assert_false(pmu_unit.rdpmc(&cpu, 0, &value));
	power_on("guest-counters");
	assert_refused(0x391, 0);
	assert_refused(0x600, 0);
	assert_refused(0x1d9, SIM_BIT(12));
	WRITE(0x1d9, 3);
	assert_int_equal(read_msr(0x1d9), 0);
	assert_false(pmu_unit.rdpmc(&cpu, 0x20000000, &value));
	assert_false(pmu_unit.rdpmc(&cpu, 0x80000000, &value));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_stopping_write_counts),
		cmocka_unit_test(cycles_are_the_same_alone_as_beside_instructions),
		cmocka_unit_test(counter_mask_invert_and_edge),
		cmocka_unit_test(loops_are_predicted_and_chance_is_not),
		cmocka_unit_test(metrics_follow_the_work),
		cmocka_unit_test(freezing_is_streamlined_from_version_4),
		cmocka_unit_test(auto_reload),
		cmocka_unit_test(what_is_not_offered_is_absent),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
