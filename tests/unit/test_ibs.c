/* The decoder of IBS samples, on samples from real processors, and the matcher. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "arch/x86/ibs/match.h"
#include "arch/x86/workloads/single_ops.h"

#define ZEN (IBS_HEADER_ZEN | 0x3ffULL << 32)
#define ZEN4 (IBS_HEADER_ZEN | 0xbffULL << 32)

static void assert_text(struct ibs_sample sample, const char *expected)
{
	char lines[IBS_TEXT_SIZE];
	struct text text = TEXT(lines);
	struct ibs_sample read;

	assert_true(ibs_read((const u8 *)&sample, &read));
	ibs_format(&read, &text);
	assert_string_equal(lines, expected);
}

/*
 * The registers are from perf's raw dumps in K. Phillips's patch of August 2021, R. Bangoria's of
 * May 2022 (which gives no addresses) and Linux's perf-amd-ibs.txt.
 */
static void real_samples_read_as_their_sources_say(void **state)
{
	(void)state;
	assert_text((struct ibs_sample){ ZEN | IBS_OP, 0x0000009e009e8968, 0x56016b2ea73d, 0xb0002,
					 2, 0xc60002, 0x7f133c319ce0, .physical = 0x270485ce0 },
		    "op 0x56016b2ea73d, retired 11 cycles after its tag and 2 after it completed\n"
		    "  period 10000000 ops, count 158\n"
		    "  store of 4 bytes at 0x7f133c319ce0, physical 0x270485ce0, 4K page\n");
	assert_text((struct ibs_sample){ ZEN | IBS_FETCH, 0x02170007ffffffff, 0x56016b2ead40,
					 .physical = 0x115cedfd40 },
		    "fetch 0x56016b2ead40, physical 0x115cedfd40, 4K page\n"
		    "  period 1048560, randomised\n"
		    "  completed after 7 cycles\n");
	assert_text(
		(struct ibs_sample){ ZEN4 | IBS_OP, 0x0000004500070008, 0, 0x710002, 2,
				     .data3 = 0x000000681d1700a1 },
		"op 0x0, retired 113 cycles after its tag and 2 after it completed\n"
		"  period 128 cycles, count 69, only L3 misses\n"
		"  load of 8 bytes at 0x0, physical 0x0, 1G page, L1 miss, L2 miss, 104 cycles, "
		"from a near cache\n");
	assert_text((struct ibs_sample){ ZEN4 | IBS_FETCH, .control = 0x3c1f00c700080008 },
		    "fetch 0x0, physical 0x0, 4K page\n"
		    "  period 128, only L3 misses\n"
		    "  completed after 199 cycles, op cache miss, L1 miss, L2 miss, L3 miss\n");
	assert_text(
		(struct ibs_sample){ ZEN4 | IBS_OP, 0x000002c30006186a, 0xffffffff8204aea7,
				     0x0000010002550001, 0x13, 0x31960092, 0xff110008a5398920,
				     .physical = 0x8a5398920 },
		"op 0xffffffff8204aea7, microcoded, retired 597 cycles after its tag and 1 after "
		"it completed\n"
		"  period 100000 cycles, count 707\n"
		"  store of 32 bytes at 0xff110008a5398920, physical 0x8a5398920, 2M page, "
		"L1 miss, L2 miss\n");
}

static void page_sizes_follow_the_part(void **state)
{
	(void)state;
	const u64 control = IBS_FETCH_PHYSICAL_VALID | FIELD_PUT(IBS_FETCH_PAGE_SIZE, 2);
	struct ibs_sample s = { IBS_FETCH, .control = control };

	assert_int_equal(ibs_page_size(&s), MIB(1024));
	s.header |= IBS_HEADER_16K_PAGES;
	assert_int_equal(ibs_page_size(&s), MIB(2));
	s = (struct ibs_sample){ IBS_OP | IBS_HEADER_HAS_PAGE_SIZE, .data3 = BIT(4) };
	assert_int_equal(ibs_page_size(&s), 0);
	s.data3 |= IBS_DATA3_PHYSICAL_VALID | BIT(19);
	assert_int_equal(ibs_page_size(&s), MIB(2));
}

#define DATA 0x7000000ULL
#define TO_PHYSICAL 0x100000000ULL
#define ADDRESSES (IBS_DATA3_LINEAR_VALID | IBS_DATA3_PHYSICAL_VALID)

static struct translation translate(u64 linear)
{
	return (struct translation){ linear + TO_PHYSICAL, linear ? KIB(4) : 0 };
}

static const struct ibs_rules rules = { translate, .caller = { 0x100, 0x110 },
					.returns_to = 0x108 };
static struct ibs_place place;

static bool fits(struct ibs_sample sample)
{
	const struct workload w = assorted_loop(DATA, 2, ~0ULL);
	struct mismatch m = { 0 };
	const bool right = ibs_match(&rules, &w, &sample, &place, &m);

	assert_true(right || m.what[0]);
	return right;
}

/* A right sample of the first operation of that kind, in the loop's second pass. */
static struct ibs_sample sample_of(enum op_kind kind)
{
	const struct op_row *row = assorted_loop(0, 0, 0).table;
	struct ibs_sample s = { .header = ZEN | IBS_OP };

	while (row->kind != kind)
		row++;
	s.address = row_address(&row->at);
	if (op_is_branch(kind)) {
		s.data = IBS_DATA_BRANCH | IBS_DATA_TAKEN |
			 (kind == OP_RETURN ? IBS_DATA_RETURN : 0);
		s.target = row_address(&row->to);
	} else {
		s.data3 =
			(kind == OP_LOAD ? IBS_DATA3_LOAD : IBS_DATA3_STORE) | ADDRESSES | BIT(22);
		s.linear = DATA + ASSORTED_BYTES + row->operand;
		s.physical = s.linear + TO_PHYSICAL;
	}
	return s;
}

#define FITS_WITH(kind, member, flipped) (s = sample_of(kind), s.member ^= (flipped), fits(s))

static void each_valid_field_is_judged(void **state)
{
	(void)state;
	struct ibs_sample s;

	for (enum op_kind kind = OP_LOAD; kind <= OP_STORE; kind++) {
		assert_true(fits(sample_of(kind)));
		assert_int_equal(place.kind, kind);
		assert_false(FITS_WITH(kind, data3, IBS_DATA3_LOAD));
		assert_false(FITS_WITH(kind, data3, IBS_DATA3_STORE));
		assert_false(FITS_WITH(kind, data3, IBS_DATA3_LOCKED));
		assert_false(FITS_WITH(kind, data3, BIT(23))); /* the width */
		assert_false(FITS_WITH(kind, data3, BIT(4)));  /* a page of 2 MiB */
		assert_false(FITS_WITH(kind, data, IBS_DATA_BRANCH));
		for (unsigned bit = 0; bit < 64; bit++) {
			assert_false(FITS_WITH(kind, linear, BIT(bit)));
			assert_false(FITS_WITH(kind, physical, BIT(bit)));
			assert_false(FITS_WITH(kind, address, BIT(bit)));
		}
	}
	for (enum op_kind kind = OP_TAKEN; kind <= OP_RETURN; kind++) {
		assert_true(fits(sample_of(kind)));
		assert_false(FITS_WITH(kind, data, IBS_DATA_TAKEN));
		assert_false(FITS_WITH(kind, data, IBS_DATA_RETURN));
		assert_false(FITS_WITH(kind, target, BIT(40)));
	}
	s = sample_of(OP_RETURN);
	s.address--; /* the workload's last RET */
	assert_false(fits(s));
	s.target = rules.returns_to;
	assert_true(fits(s));
	assert_false(FITS_WITH(OP_JUMP, data, IBS_DATA_BRANCH));
	assert_true(FITS_WITH(OP_CALL, data, IBS_DATA_BRANCH)); /* another op of it */
}

static void a_field_that_is_not_valid_is_not_judged(void **state)
{
	(void)state;
	struct ibs_sample s = sample_of(OP_LOAD);

	s.data3 &= ~ADDRESSES;
	s.linear = s.physical = s.target = 1;
	s.data = IBS_DATA_TAKEN | IBS_DATA_RETURN;
	assert_true(fits(s));
	s.address = 1;
	assert_false(fits(s));
	s.data = IBS_DATA_RIP_INVALID;
	assert_true(fits(s));
	assert_false(place.in_workload);
}

static void a_fetch_may_be_anywhere_but_must_translate(void **state)
{
	(void)state;
	struct ibs_sample s = { IBS_FETCH, IBS_FETCH_PHYSICAL_VALID, 0x5000,
				.physical = 0x5000 + TO_PHYSICAL };

	assert_true(fits(s));
	assert_false(place.in_workload);
	s.address = sample_of(OP_STORE).address;
	assert_false(fits(s));
	s.control = 0;
	assert_true(fits(s));
	assert_true(place.in_workload);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(real_samples_read_as_their_sources_say),
		cmocka_unit_test(page_sizes_follow_the_part),
		cmocka_unit_test(each_valid_field_is_judged),
		cmocka_unit_test(a_field_that_is_not_valid_is_not_judged),
		cmocka_unit_test(a_fetch_may_be_anywhere_but_must_translate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
