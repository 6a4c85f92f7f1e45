/* The simulated PEBS against the manual's tables, the errata and KVM. */
#include "tests/unit/sim_pmu_machine.h"

static void prepare(const char *name, unsigned int counter, uint64_t select)
{
	power_on(name);
	AT(DS + 0x20) = AT(DS + 0x28) = BUFFER;
	AT(DS + 0x30) = AT(DS + 0x38) = BUFFER + 0x1000;
	AT(DS + 0x40 + 8 * counter) = MINUS(PERIOD);
	WRITE(0x600, DS);
	WRITE(0x186 + counter, COUNTING | select);
	WRITE(0xc1 + counter, MINUS(PERIOD));
	accepts(0x3f1, SIM_BIT(counter));
	WRITE(0x38f, SIM_BIT(counter));
}

static uint64_t written(void)
{
	return AT(DS + 0x28) - BUFFER;
}

static void fixed_formats(void **state)
{
	static const struct {
		const char *name;
		uint64_t event, size;
	} parts[] = { { "core2", 0xc0, 0x90 },
		      { "nehalem", 0x1c0, 0xb0 },
		      { "silvermont", 0xc4, 0xc0 },
		      { "goldmont", 0xc0, 0xc8 } };
	static const uint64_t order[] = { 103, 101, 102, 106, 107, 105, 104, 108 };

	(void)state;
	for (size_t i = 0; i < SIM_COUNT(parts); i++) {
		const uint64_t *second = &AT(BUFFER + parts[i].size), n = 2 * (PERIOD + 1);

		prepare(parts[i].name, 0, parts[i].event);
		while (regs[0] < n)
			step(X86_JUMP, 0);
		assert_int_equal(written(), 2 * parts[i].size);
		assert_int_equal(second[1], CODE + 4 * n + 4);
		assert_int_equal(second[2], n);
		assert_memory_equal(second + 3, order, sizeof(order));
		assert_int_equal(second[0x90 / 8], parts[i].size > 0x90);
		assert_int_equal(second[0xb0 / 8], parts[i].size > 0xb0 ? CODE + 4 * n : 0);
		assert_int_equal(second[0xc0 / 8], parts[i].size > 0xc0 ? 3 * n : 0);
		assert_int_equal(read_msr(0x38e), 0);
	}
}

static void fault_like(void **state)
{
	(void)state;
	prepare("core2-merom", 0, 0xc0);
	run(PERIOD + 1);
	assert_int_equal(AT(BUFFER + 8), CODE + 4 * (PERIOD + 1));
	assert_int_equal(AT(BUFFER + 16), PERIOD);
}

static void adaptive_groups(void **state)
{
	(void)state;
	prepare("icelake", 2, 0xc0 | ADAPTIVE);
	WRITE(0x3f2, 0xf);
	WRITE(0x1d9, 1);
	run(PERIOD - 2); /* the two writes count */
	step(X86_JUMP, 0);
	assert_int_equal(AT(BUFFER), UINT64_C(488) << 48 | 0xf);
	assert_int_equal(AT(BUFFER + 16), 4);
	assert_int_equal(AT(BUFFER + 64 + 24), 101);
	assert_int_equal(AT(BUFFER + 208 + 16), 0x0101010101010101);
	assert_int_equal(AT(BUFFER + 464), CODE + 4 * (PERIOD - 1));
	WRITE(0x188, COUNTING | 0xc0);
	run(PERIOD);
	assert_int_equal(AT(BUFFER + 488), UINT64_C(32) << 48);
}

/* PMC0 is basic and PMC1 adaptive. Whichever is due first, a record of PMC1 has its groups. */
static void shared_record_has_the_groups_of_both(void **state)
{
	unsigned int shared = 0;

	(void)state;
	for (uint64_t seed = 1; seed <= 32; seed++) {
		power_on_varied("icelake", seed);
		AT(DS + 0x20) = AT(DS + 0x28) = BUFFER;
		AT(DS + 0x30) = AT(DS + 0x38) = BUFFER + 0x1000;
		WRITE(0x600, DS);
		WRITE(0x3f2, 1);
		for (unsigned int n = 0; n < 2; n++) {
			AT(DS + 0x40 + 8 * n) = MINUS(PERIOD);
			WRITE(0x186 + n, COUNTING | 0xc4 | n * ADAPTIVE);
			WRITE(0xc1 + n, MINUS(PERIOD));
		}
		WRITE(0x3f1, 3);
		WRITE(0x38f, 3);
		while (regs[0] < 10 * PERIOD)
			step(X86_JUMP, 0);
		for (uint64_t at = BUFFER; at < BUFFER + written(); at += AT(at) >> 48) {
			assert_int_equal(AT(at) >> 48, AT(at + 16) & 2 ? 64 : 32);
			shared += AT(at + 16) == 3;
		}
	}
	assert_true(shared);
}

static void architectural_record(void **state)
{
	(void)state;
	power_on("pantherlake-p");
	assert_false(accepts(0x3f1, 0));
	WRITE(0x3f4, BUFFER);
	WRITE(0x3f5, SIM_BIT(32) | SIM_BIT(36));
	WRITE(0x1900, MINUS(PERIOD));
	WRITE(0x1901, COUNTING | 0xc0);
	WRITE(0x1903, SIM_BIT(63) | SIM_BIT(61) | (uint32_t)-PERIOD);
	WRITE(0x38f, 1);
	run(PERIOD); /* with PDist, the overflowing event itself */
	assert_int_equal(AT(BUFFER), SIM_BIT(63) | SIM_BIT(61) | SIM_BIT(30) | 224);
	assert_int_equal(AT(BUFFER + 16), CODE + 4 * PERIOD);
	assert_int_equal(read_msr(0x38e), SIM_BIT(54));
	assert_int_equal(pmis, 1);
	run(30 * PERIOD);
	assert_int_equal((uint32_t)read_msr(0x3f5), SIM_BIT(31) | 4096 / 224 * UINT64_C(224));
}

static void threshold_and_maximum(void **state)
{
	(void)state;
	prepare("skylake", 1, 0x1c0);
	AT(DS + 0x30) = BUFFER + 3 * 200;
	AT(DS + 0x38) = BUFFER + 2 * 200;
	run(2 * PERIOD + 1);
	assert_int_equal(pmis, 0);
	run(1);
	assert_int_equal(pmis, 1);
	assert_int_equal(read_msr(0x38e), SIM_BIT(62));
	run(10 * PERIOD);
	assert_int_equal(written(), 600);
	assert_int_equal(AT(BUFFER + 600), 0);
}

static void precise_store(void **state)
{
	(void)state;
	prepare("ivybridge", 3, 0x2cd);
	step(X86_NO_BRANCH, 0x20000);
	assert_int_equal(read_msr(0xc4), MINUS(PERIOD));
	WRITE(0x3f1, SIM_BIT(63) | 8);
	for (uint64_t i = 0; i <= PERIOD; i++)
		step(X86_NO_BRANCH, 0x20000);
	for (uint64_t i = 0; i <= PERIOD; i++)
		step(X86_NO_BRANCH, 0x30000 + 64 * i);
	assert_int_equal(AT(BUFFER + 0x98), 0x20000);
	assert_int_equal(AT(BUFFER + 0xa0), 1);
	assert_int_equal(AT(BUFFER + 176 + 0x98), 0x30000 + 64 * PERIOD);
	assert_int_equal(AT(BUFFER + 176 + 0xa0), 0);
}

static void output_to_trace(void **state)
{
	(void)state;
	prepare("tremont", 1, 0xc0);
	WRITE(0x14c2, MINUS(10));
	WRITE(0x3f1, SIM_BIT(61) | SIM_BIT(60) | 2);
	run(PERIOD + 1 + 11);
	assert_int_equal(traced, 2);
	assert_int_equal(pmis, 2);
	assert_int_equal(written(), 0);
}

static void misuse_gives_no_record(void **state)
{
	(void)state;
	prepare("skylake", 0, 0x1c0); /* counter 1 only */
	run(2 * PERIOD);
	assert_int_equal(written(), 0);
	prepare("skylake", 1, 0x1c0 | 1 << 24); /* a counter mask */
	run(2 * PERIOD);
	assert_int_equal(written(), 0);
	prepare("skylake", 1, 0x1c0);
	AT(PML4 + 0x1000) &= ~SIM_BIT(6); /* not dirty */
	run(2 * PERIOD);
	assert_int_equal(written(), 0);
	prepare("core2", 0, 0xc0);
	AT(DS + 0x30) += 144;
	WRITE(0x38f, 0);
	WRITE(0x38f, 1);
	assert_int_equal(hangs, 1);
}

static void reserved_bits_fault(void **state)
{
	(void)state;
	power_on("skylake");
	assert_false(accepts(0x3f1, SIM_BIT(4)));
	assert_false(accepts(0x3f1, SIM_BIT(63)));
	assert_false(accepts(0x3f2, 0));
	assert_false(accepts(0x186, ADAPTIVE));
	assert_false(accepts(0x600, SIM_BIT(47)));
	assert_false(accepts(0x345, read_msr(0x345)));
	assert_false(accepts(0x4c1, SIM_BIT(48)));
	WRITE(0xc1, 0x80000000);
	assert_int_equal(read_msr(0xc1), 0xffff80000000);
	power_on("icelake-guest");
	assert_false(accepts(0x3f1, SIM_BIT(32)));
	power_on("alderlake-n");
	assert_false(accepts(0x3f1, SIM_BIT(62)));
	assert_false(accepts(0x3f2, SIM_BIT(4)));
}

static void penryn_ignores_reserved_bits(void **state)
{
	(void)state;
	power_on("core2");
	WRITE(0x3f1, 0x101);
	assert_int_equal(read_msr(0x3f1), 1);
}

/* AAJ75. */
static void nehalem_addresses_have_48_bits(void **state)
{
	(void)state;
	prepare("nehalem", 3, 0x100b);
	AT(PML4 + 8 * 256) = AT(PML4);
	WRITE(0x3f1, SIM_BIT(35) | 8);
	while (!written())
		load(0xffff800000020000);
	assert_int_equal(AT(BUFFER + 0x98), 0x800000020000);
}

/* BJ122. */
static void memory_events_are_lost_beside_a_sibling(void **state)
{
	static struct x86_cpu sibling;

	(void)state;
	for (int threads = 1; threads <= 2; threads++) {
		power_on("haswell");
		cpu.sibling = threads == 2 ? &sibling : NULL;
		WRITE(0x186, COUNTING | 0x81d0);
		WRITE(0x38f, 1);
		for (int i = 0; i < 1600; i++)
			load(0x20000);
		assert_in_range(read_msr(0xc1), threads == 2 ? 1400 : 1600,
				threads == 2 ? 1560 : 1600);
	}
}

static void kvm_runs_only_what_lands_on_its_own_number(void **state)
{
	(void)state;
	prepare("icelake-guest", 0, 0xc0); /* lands on fixed counter 0 */
	run(2 * PERIOD);
	assert_int_equal(read_msr(0xc1), MINUS(PERIOD));
	prepare("icelake-guest", 1, 0xc4); /* lands on counter 0 */
	step(X86_JUMP, 0);
	assert_int_equal(read_msr(0xc2), MINUS(PERIOD));
	WRITE(0x186, COUNTING | 0xc4);
	WRITE(0x38f, 3);
	step(X86_JUMP, 0);
	assert_int_equal(read_msr(0xc2), MINUS(PERIOD - 1));
}

/* Of a load from memory, whether or not IA32_PERF_CAPABILITIES says that it is there. */
static void retire_latency_follows_the_silicon(void **state)
{
	(void)state;
	prepare("meteorlake-p", 1, 0x81d0);
	identity.perf_capabilities &= ~SIM_BIT(17);
	pmu_unit.reset(&cpu);
	WRITE(0x600, DS);
	WRITE(0x187, COUNTING | 0x81d0);
	WRITE(0xc2, MINUS(2));
	WRITE(0x3f1, 2);
	for (uint64_t i = 0; i < 3; i++)
		load(0x20000 + 0x1000 * i);
	assert_int_equal(written(), 32);
	assert_in_range(SIM_FIELD(AT(BUFFER), 47, 32), 200, 500);
}

static void architectural_xmm_needs_xcr0(void **state)
{
	(void)state;
	for (uint64_t sse = 0; sse <= 2; sse += 2) {
		power_on("pantherlake-p");
		xcr0 |= sse;
		AT(BUFFER + 96) = 77;
		WRITE(0x3f4, BUFFER);
		WRITE(0x1900, MINUS(PERIOD));
		WRITE(0x1901, COUNTING | 0xc0);
		WRITE(0x1903, SIM_BIT(63) | SIM_BIT(49));
		WRITE(0x38f, 1);
		run(PERIOD);
		assert_int_equal(AT(BUFFER + 64), sse);
		assert_int_equal(AT(BUFFER + 96), sse ? 0x0101010101010101 : 77);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fixed_formats),
		cmocka_unit_test(fault_like),
		cmocka_unit_test(adaptive_groups),
		cmocka_unit_test(shared_record_has_the_groups_of_both),
		cmocka_unit_test(architectural_record),
		cmocka_unit_test(threshold_and_maximum),
		cmocka_unit_test(precise_store),
		cmocka_unit_test(output_to_trace),
		cmocka_unit_test(misuse_gives_no_record),
		cmocka_unit_test(reserved_bits_fault),
		cmocka_unit_test(penryn_ignores_reserved_bits),
		cmocka_unit_test(nehalem_addresses_have_48_bits),
		cmocka_unit_test(memory_events_are_lost_beside_a_sibling),
		cmocka_unit_test(kvm_runs_only_what_lands_on_its_own_number),
		cmocka_unit_test(retire_latency_follows_the_silicon),
		cmocka_unit_test(architectural_xmm_needs_xcr0),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
