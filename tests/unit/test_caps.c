/* Capabilities from CPUID and MSR values, and the bit that a skip names. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "arch/x86/caps.h"

static struct x86_caps with_pebs(u32 format)
{
	return (struct x86_caps){
		.basic = { .ecx = BIT(2) | BIT(15), .edx = BIT(21) },
		.perfmon.eax = 0x07300404,
		.misc_enable = BIT(7),
		.perf_capabilities = format << 8 | BIT(6),
	};
}

static void assert_missing(struct x86_caps caps, cap_set cap, const char *reason)
{
	caps_derive(&caps, CAP_INTEL);
	assert_false(caps.bits & cap);
	if (!strstr(caps_missing(&caps, cap), reason))
		fail_msg("no '%s' in '%s'", reason, caps_missing(&caps, cap));
}

static void pebs_needs_every_bit(void **state)
{
	struct x86_caps c = with_pebs(3);

	(void)state;
	caps_derive(&c, CAP_INTEL);
	assert_int_equal(c.bits, CAP_INTEL | CAP_PERFMON | CAP_PEBS | CAP_PEBS_DS | CAP_PEBS_TRAP |
					 CAP_COUNTERS | CAP_DS | CAP_BTS);
	assert_missing(c, CAP_PEBS_BASELINE, "IA32_PERF_CAPABILITIES[14]");
	c.misc_enable |= BIT(12);
	assert_missing(c, CAP_PEBS, "IA32_MISC_ENABLE[12]");
	assert_missing(c, CAP_PEBS_TRAP, "IA32_MISC_ENABLE[12]");
	c.basic.edx = 0;
	assert_missing(c, CAP_PEBS, "(DS)");
	c.basic.ecx = 0;
	assert_missing(c, CAP_PEBS, "(PDCM)");
	c.perfmon.eax = 1;
	assert_missing(c, CAP_PEBS, "perfmon version");
	assert_missing(with_pebs(7), CAP_PEBS, "unknown PEBS format");
}

static void architectural_pebs_needs_no_ds(void **state)
{
	struct x86_caps c = with_pebs(15);

	(void)state;
	c.basic.edx = 0;
	c.misc_enable |= BIT(12);
	assert_missing(c, CAP_PEBS, "CPUID.23H");
	c.perfmon_ext[0].eax = 0x3f;
	caps_derive(&c, CAP_INTEL);
	assert_int_equal(c.bits & (CAP_PEBS | CAP_PEBS_ARCH | CAP_PEBS_DS),
			 CAP_PEBS | CAP_PEBS_ARCH);
}

static void pt_features_need_pt(void **state)
{
	struct x86_caps c = { .pt[0].ebx = BIT(4) };

	(void)state;
	assert_missing(c, CAP_PTWRITE, "CPUID.07H.0:EBX[25]");
	c.misc_enable = BIT(22);
	assert_missing(c, CAP_PT, "IA32_MISC_ENABLE[22]");
	c.misc_enable = 0;
	c.extended.ebx = BIT(25);
	assert_missing(c, CAP_PT_POWER, "CPUID.14H.0:EBX[5]");
	caps_derive(&c, CAP_INTEL);
	assert_int_equal(c.bits, CAP_INTEL | CAP_PT | CAP_PTWRITE);
	caps_derive(&c, 0);
	assert_int_equal(c.bits, 0);
	assert_string_equal(caps_missing(&c, CAP_PTWRITE), "not an Intel processor");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pebs_needs_every_bit),
		cmocka_unit_test(architectural_pebs_needs_no_ds),
		cmocka_unit_test(pt_features_need_pt),
	};

	return cmocka_run_group_tests_name("caps", tests, NULL, NULL);
}
