/* The table of processors, the errata that name its rows, and units that a BIOS hides. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "arch/x86/errata.h"
#include "lib/platform.h"

#define GOLDEN_COVE_ID 0x40000001
#define GRACEMONT_ID 0x20000001

static struct x86_caps intel(u32 family, u32 model, u32 core_id)
{
	return (struct x86_caps){
		.bits = CAP_INTEL, .family = family, .model = model, .core.eax = core_id
	};
}

static enum x86_core core(struct x86_caps caps)
{
	return core_of(&caps);
}

static void no_cpu_is_two_rows(void **state)
{
	(void)state;
	for (u32 i = 0; i < 2 * 0x20 * 0x100; i++) {
		struct x86_caps caps = intel(i >> 8 & 0x1f, i & 0xff, 0);
		unsigned rows = 0;

		if (i >> 13)
			caps.bits = 0;
		for (enum x86_model_name model = MODEL_UNKNOWN + 1; model < MODEL_COUNT; model++)
			rows += model_may_be(&caps, model);
		assert_in_range(rows, 0, 1);
	}
}

static void a_hybrid_goes_by_its_core_type(void **state)
{
	struct x86_caps guest = intel(6, 0x97, 0);

	(void)state;
	assert_int_equal(core(intel(6, 0x97, GOLDEN_COVE_ID)), CORE_GOLDEN_COVE);
	assert_int_equal(core(intel(6, 0x97, GRACEMONT_ID)), CORE_GRACEMONT);
	assert_int_equal(core(intel(6, 0x97, 0)), CORE_GOLDEN_COVE);
	guest.hypervisor = true;
	assert_int_equal(core(guest), CORE_UNKNOWN);
	assert_true(model_may_be(&guest, MODEL_ALDER_LAKE_E));
	assert_int_equal(core(intel(6, 0xfe, GRACEMONT_ID)), CORE_GRACEMONT);
	assert_int_equal(core(intel(6, 0xfe, 0x40000009)), CORE_UNKNOWN);
}

static void vendors_share_family_numbers(void **state)
{
	struct x86_caps caps = intel(0x12, 1, 0x40000005);

	(void)state;
	assert_int_equal(model_of(&caps), MODEL_NOVA_LAKE_P);
	caps = (struct x86_caps){ .family = 0x12, .model = 1 };
	assert_int_equal(model_of(&caps), MODEL_LLANO);
}

static void an_erratum_goes_by_stepping_and_microcode(void **state)
{
	const struct erratum row = {
		.model = MODEL_HASWELL, .number = 0x3f, .steppings = STEPPINGS(2, 4), .fixed_in = 9
	};
	struct x86_caps caps = intel(6, 0x3f, 0);

	(void)state;
	assert_false(erratum_applies(&row, &caps));
	caps.stepping = 2;
	assert_true(erratum_applies(&row, &caps));
	caps.microcode = 9;
	assert_false(erratum_applies(&row, &caps));
	caps.microcode = 0xffff0019;
	assert_true(erratum_applies(&row, &caps));
	caps.model = 0x3c;
	assert_false(erratum_applies(&row, &caps));
}

static void only_bare_metal_hides_a_unit(void **state)
{
	struct x86_caps caps = intel(6, 0x5e, 0);
	const struct cpu cpu = { .arch = &caps };

	(void)state;
	assert_non_null(strstr(platform_unit_hidden(&cpu, UNIT_PT), "CPUID.07H.0:EBX[25]"));
	assert_non_null(strstr(platform_unit_hidden(&cpu, UNIT_BTS), "(DS)"));
	assert_non_null(platform_unit_hidden(&cpu, UNIT_COUNTERS));
	assert_null(platform_unit_hidden(&cpu, UNIT_IBS));
	caps.hypervisor = true;
	assert_null(platform_unit_hidden(&cpu, UNIT_PT));
	caps = intel(6, 0x3c, 0);
	assert_null(platform_unit_hidden(&cpu, UNIT_PT));
	caps = intel(6, 0xfe, GRACEMONT_ID);
	assert_null(platform_unit_hidden(&cpu, UNIT_PT));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_cpu_is_two_rows),
		cmocka_unit_test(a_hybrid_goes_by_its_core_type),
		cmocka_unit_test(vendors_share_family_numbers),
		cmocka_unit_test(an_erratum_goes_by_stepping_and_microcode),
		cmocka_unit_test(only_bare_metal_hides_a_unit),
	};

	return cmocka_run_group_tests_name("models", tests, NULL, NULL);
}
