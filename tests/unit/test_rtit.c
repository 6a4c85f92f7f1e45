/* Validation of IA32_RTIT_CTL, and the terms of the `pt.ctl` setting. Values are the manual's. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "arch/x86/pt/rtit.h"

#define TOPA_BRANCHES 0x2101 /* TraceEn, ToPA and BranchEn */

static struct x86_caps part(u32 model, u32 ebx, u32 ecx)
{
	struct x86_caps caps = {
		.family = 6,
		.model = model,
		.extended.ebx = BIT(25),
		.pt = { { 1, ebx, ecx }, { 0x02490002, 0x003f3fff } },
	};

	caps_derive(&caps, CAP_INTEL);
	return caps;
}

static void assert_says(const char *text, const char *part_of_it)
{
	if (!text || !strstr(text, part_of_it))
		fail_msg("no '%s' in '%s'", part_of_it, text ? text : "(nothing)");
}

static void each_bit_needs_its_own_capability(void **state)
{
	static const struct {
		u64 ctl;
		u32 ebx_bit;
	} rows[] = {
		{ BIT(7), 0 },	{ BIT(1), 1 },	{ BIT(19), 1 },		 { BIT(24), 1 },
		{ BIT(32), 2 }, { BIT(37), 2 }, { BIT(9), 3 },		 { 3 << 14, 3 },
		{ BIT(12), 4 }, { BIT(5), 4 },	{ BIT(12) | BIT(5), 4 }, { BIT(4), 5 },
		{ BIT(56), 6 }, { BIT(31), 7 }, { BIT(55), 8 },
	};

	(void)state;
	for (size_t i = 0; i < COUNT(rows); i++) {
		u32 needed = 1U << rows[i].ebx_bit;
		struct x86_caps with = part(0xbe, needed, 7),
				without = part(0xbe, 0x1ff ^ needed, 7);
		char named[16];
		struct text text = TEXT(named);

		text_add(&text, "0:EBX[%u]", rows[i].ebx_bit);
		assert_null(rtit_fault(&with, rows[i].ctl));
		assert_says(rtit_fault(&without, rows[i].ctl), named);
	}
}

static void only_defined_bits_are_legal(void **state)
{
	struct x86_caps all = part(0xbe, 0x1ff, 0xf), none = { 0 };
	u64 reserved = 0;

	(void)state;
	for (u32 n = 0; n < 64; n++) {
		const char *rule = rtit_fault(&all, BIT(n));

		reserved |= rule && strstr(rule, "reserved") ? BIT(n) : 0;
	}
	assert_int_equal(reserved, 0xfe7f000070840000);
	assert_says(rtit_fault(&none, 0), "CPUID.7.0:EBX[25]");
}

static void fields_follow_their_bitmaps(void **state)
{
	struct x86_caps caps = part(0x5e, 0xf, 7);

	(void)state;
	for (u64 value = 0; value < 16; value++) {
		assert_int_equal(!rtit_fault(&caps, value << 14), value % 3 == 0 && value <= 9);
		assert_int_equal(!rtit_fault(&caps, value << 19), value <= 13);
		assert_int_equal(!rtit_fault(&caps, value << 24), value <= 5);
		assert_int_equal(!rtit_fault(&caps, value << 36), value <= 2);
		assert_int_equal(!rtit_fault(&caps, value << 40), value == 0);
	}
}

static void zero_is_legal_with_an_empty_subleaf(void **state)
{
	struct x86_caps caps = part(0x5e, 0xf, 7);

	(void)state;
	caps.pt[1] = (struct cpuid){ 0 };
	assert_null(rtit_refusal(&caps, TOPA_BRANCHES | BIT(1)));
	assert_says(rtit_fault(&caps, BIT(24)), "PSBFreq");
	assert_says(rtit_fault(&caps, BIT(32)), "ADDRn_CFG");
	assert_null(rtit_fault(&caps, BIT(9)));
	assert_says(rtit_refusal(&caps, TOPA_BRANCHES | BIT(9)), "MTCFreq");
	caps.pt[1].eax = 7;
	assert_int_equal(rtit_ranges(&caps), 4);
}

static void settings_that_cannot_work_are_refused(void **state)
{
	struct x86_caps caps = part(0xbe, 0x1ff, 0xf), broadwell = part(0x3d, 1, 1);

	(void)state;
	assert_says(rtit_refusal(&caps, TOPA_BRANCHES | BIT(5)), "FUPonPTW needs PTWEn");
	assert_null(rtit_refusal(&caps, TOPA_BRANCHES | BIT(5) | BIT(12)));
	assert_says(rtit_refusal(&caps, TOPA_BRANCHES | BIT(6)), "FabricEn");
	assert_null(rtit_refusal(&caps, 0x101));
	assert_says(rtit_refusal(&broadwell, 0x101), "BDM106");
	assert_says(rtit_fault(&broadwell, 0x2001), "single-range");
	assert_null(rtit_fault(&broadwell, 0x2000));
	assert_null(rtit_refusal(&broadwell, TOPA_BRANCHES));
}

static void newer_parts_may_define_reserved_bits(void **state)
{
	struct x86_caps known = part(0xbe, 0x1ff, 7), model = part(0xfe, 0xf, 7);
	struct x86_caps feature = part(0xbe, 0x3ff, 7);

	(void)state;
	assert_true(rtit_is_documented(&known));
	assert_false(rtit_is_documented(&model));
	assert_false(rtit_is_documented(&feature));
}

static void terms_give_the_bits_that_perf_would(void **state)
{
	static const struct {
		const char *terms;
		u64 ctl;
	} rows[] = {
		{ "ptw,fup_on_ptw", 0x302c },
		{ " ptw = 1 ,, branch=0 ", 0x100c },
		{ "intel_pt//", 0x200c },
		{ "intel_pt/cyc,cyc_thresh=2/u", 0x10200a },
		{ "intel_pt/pt,tsc,mtc,mtc_period=3,psb_period=0x5/k", 0x500e604 },
		{ "pwr_evt,event,notnt,noretcomp", 0x8000008000281c },
		{ "tsc,tsc=0", 0x200c },
		{ "config=0x400", 0x240c },
		{ "config=0x401", 0x40c },
		{ "0x312d", 0x302c }, /* as a failure shows it */
		{ "0x100002185,ptw", 0x100003084 },
		{ "intel_pt/0x210d/u", 0x2008 },
	};

	(void)state;
	for (size_t i = 0; i < COUNT(rows); i++) {
		char line[160];
		struct text error = TEXT(line);
		u64 ctl;

		if (!rtit_parse(rows[i].terms, &ctl, &error))
			fail_msg("%s: %s", rows[i].terms, line);
		assert_int_equal(ctl, rows[i].ctl);
	}
}

static void bad_terms_are_named(void **state)
{
	static const char *const rows[][2] = {
		{ "ptwrite", "unknown term 'ptwrite'; try branch" },
		{ "ptw=2", "does not fit ptw" },
		{ "ptw=", "ptw needs a number" },
		{ "mtc_period", "mtc_period needs a number" },
		{ "psb_period=16", "does not fit psb_period" },
		{ "config=x", "config needs a number" },
		{ "config=0x100", "config sets 0x100" },
		{ "cpu/ptw/", "with intel_pt" },
		{ "intel_pt/ptw/p", "unknown modifier 'p'" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT(rows); i++) {
		char line[160];
		struct text error = TEXT(line);
		u64 ctl;

		assert_false(rtit_parse(rows[i][0], &ctl, &error));
		assert_says(line, rows[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_bit_needs_its_own_capability),
		cmocka_unit_test(only_defined_bits_are_legal),
		cmocka_unit_test(fields_follow_their_bitmaps),
		cmocka_unit_test(zero_is_legal_with_an_empty_subleaf),
		cmocka_unit_test(settings_that_cannot_work_are_refused),
		cmocka_unit_test(newer_parts_may_define_reserved_bits),
		cmocka_unit_test(terms_give_the_bits_that_perf_would),
		cmocka_unit_test(bad_terms_are_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
