/* From raw POWER sample registers to a finding. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "arch/ppc/samples.h"

enum {
	PVR_970 = 0x390202,
	PVR_5 = 0x3b0201,
	PVR_6 = 0x3e0300,
	PVR_7PLUS = 0x4a0201
};
enum {
	PVR_9 = 0x4e1203,
	PVR_10_DD1 = 0x800100,
	PVR_10 = 0x800200
};

/* The second load and store of the loop, and the addition after them. */
enum {
	LOOP = 0x5000,
	LOAD = LOOP + 12,
	STORE = LOOP + 16,
	ADD = LOOP + 20
};
enum {
	BASE = 0x9000,
	LOADED = BASE + 24,
	STORED = BASE + 536
};
enum {
	SIER_LOAD = 0x608000,
	SIER_STORE = 0x610000,
	SIER_ADD = 0x428000
};

static const struct loop_instruction instructions[34] = {
	{ KIND_LOAD, 0 },  { KIND_STORE, 512 }, { KIND_OTHER, 0 },
	{ KIND_LOAD, 24 }, { KIND_STORE, 536 }, { KIND_OTHER, 0 },
	{ KIND_CACHE, 0 }, { KIND_UNTAKEN, 0 }, [32] = { KIND_OTHER, 0 },
};

static const struct sample_truth guest = {
	.begin = 0x4000,
	.end = 0x4100,
	.loop = LOOP,
	.loop_end = LOOP + 136,
	.instructions = instructions,
	.base = BASE,
	.kinds = ANY_KIND,
};

static struct sample_finding judge(u32 pvr, const struct sample_truth *truth, u64 mmcra, u64 siar,
				   u64 sdar, u64 sier)
{
	const struct model *model = model_find(pvr);
	struct power_sample sample =
		power_decode(model->layout, &(struct power_registers){ mmcra, siar, sdar, sier });

	return sample_judge(model, truth, &sample);
}

static void assert_good(struct sample_finding finding, unsigned int kind)
{
	assert_string_equal(finding.mismatch.what, "");
	assert_true(finding.valid);
	assert_int_equal(finding.kind, kind);
}

static void assert_fault(struct sample_finding finding, const char *words)
{
	if (!strstr(finding.mismatch.what, words))
		fail_msg("no '%s' in '%s'", words, finding.mismatch.what);
}

static void each_generation_has_its_flags(void **state)
{
	(void)state;
	assert_good(judge(PVR_970, &guest, 0x80000000, STORE, STORED, 0), KIND_STORE);
	assert_good(judge(PVR_970, &guest, 0, STORE, 1, 0), KIND_STORE);
	assert_fault(judge(PVR_970, &guest, 0x80000000, STORE, LOADED, 0), "SDAR");
	assert_good(judge(PVR_5, &guest, 0x82000000, LOAD, STORED, 0), KIND_STORE); /* slot 2 */
	assert_fault(judge(PVR_5, &guest, 0x08000000, LOAD, 0, 0), "MSR[PR]");
	assert_good(judge(PVR_6, &guest, BIT(43) | 0x02000000, LOAD, LOADED, 0), KIND_LOAD);
	assert_fault(judge(PVR_6, &guest, BIT(42), LOAD, 0, 0), "MSR[HV]");
	assert_false(judge(PVR_7PLUS, &guest, 0x08000000, 1, 1, 0).valid);
	assert_fault(judge(PVR_7PLUS, &guest, 0x18000000, LOAD, 1, 0), "SDAR");
	assert_false(judge(PVR_9, &guest, 0, 1, 1, 0x3200000).valid);
	assert_false(judge(PVR_10_DD1, &guest, 0, 0, 0, SIER_LOAD).valid);
	assert_fault(judge(PVR_10, &guest, 0, 0, 0, SIER_LOAD), "SIAR");
}

static void any_flipped_address_bit_is_caught(void **state)
{
	(void)state;
	assert_good(judge(PVR_9, &guest, 0, LOAD, LOADED, SIER_LOAD), KIND_LOAD);
	assert_good(judge(PVR_9, &guest, 0, ADD, 77, SIER_ADD), KIND_OTHER);
	for (unsigned int bit = 0; bit < 64; bit++) {
		assert_fault(judge(PVR_9, &guest, 0, LOAD ^ BIT(bit), LOADED, SIER_LOAD), "SIAR");
		assert_fault(judge(PVR_9, &guest, 0, STORE, STORED ^ BIT(bit), SIER_STORE), "SDAR");
	}
}

static void type_state_and_kind(void **state)
{
	struct sample_truth user = guest, stores = guest;

	(void)state;
	assert_fault(judge(PVR_9, &guest, 0, LOAD, LOADED, SIER_STORE), "type");
	assert_fault(judge(PVR_9, &guest, 0, ADD, 0, 0x408000), "type");
	assert_fault(judge(PVR_9, &guest, 0, ADD, 0, SIER_ADD | 0x200000), "no data address");
	user.user = user.hypervisor = true;
	assert_good(judge(PVR_9, &user, 0, ADD, 0, SIER_ADD | 0x3000000), KIND_OTHER);
	assert_fault(judge(PVR_9, &user, 0, ADD, 0, SIER_ADD | 0x1000000), "MSR[PR]");
	assert_good(judge(PVR_9, &user, 0, 0x4010, 0, SIER_ADD | 0x1000000), KIND_FRAME);
	assert_good(judge(PVR_10_DD1, &user, 0, ADD, 0, SIER_ADD), KIND_OTHER);
	/* PR is not judged on the way into and out of problem state. */
	assert_good(judge(PVR_9, &user, 0, 0xc00, 0, SIER_ADD | 0x3000000), KIND_FRAME);
	assert_good(judge(PVR_9, &user, 0, LOOP + 128, 0, SIER_ADD | 0x1000000), KIND_OTHER);
	assert_fault(judge(PVR_9, &guest, 0, 0xc00, 0, SIER_ADD | 0x2000000), "MSR[PR]");
	assert_good(judge(PVR_10, &user, 0, ADD, 0, SIER_ADD), KIND_OTHER);
	assert_true(judge(PVR_10, &user, 0, ADD, 0, SIER_ADD).wrong_privilege);
	assert_false(judge(PVR_10, &guest, 0, ADD, 0, SIER_ADD).wrong_privilege);
	stores.kinds = KIND(KIND_STORE);
	assert_fault(judge(PVR_9, &stores, 0, LOAD, LOADED, SIER_LOAD), "excludes");
	assert_good(judge(PVR_6, &stores, 0, LOAD, 0, 0), KIND_LOAD);
}

static void what_is_not_judged(void **state)
{
	struct sample_truth continuous = guest, taken = guest;

	(void)state;
	assert_good(judge(PVR_9, &guest, 0, ADD + 4, 77, SIER_STORE), KIND_CACHE);
	continuous.continuous = true;
	assert_good(judge(PVR_9, &continuous, 0, LOAD, 77, SIER_STORE), KIND_LOAD);
	assert_fault(judge(PVR_9, &continuous, 0, LOOP - 4, 0, SIER_ADD), "SIAR");
	taken.kinds = KIND(KIND_BRANCH);
	assert_fault(judge(PVR_9, &taken, 0, ADD + 8, 0, SIER_ADD), "not taken");
}

static void threshold_counter(void **state)
{
	struct power_registers raw = { .mmcra = 0x85ULL << 19 | 2ULL << 27, .sier = 0x100000 };

	(void)state;
	assert_int_equal(power_decode(POWER_LAYOUT_POWER8, &raw).threshold_count, 0x05 * 16);
	assert_int_equal(power_decode(POWER_LAYOUT_POWER10, &raw).threshold_count, 0x85 * 16);
	assert_true(power_decode(POWER_LAYOUT_POWER8, &raw).threshold_exceeded);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_generation_has_its_flags),
		cmocka_unit_test(any_flipped_address_bit_is_caught),
		cmocka_unit_test(type_state_and_kind),
		cmocka_unit_test(what_is_not_judged),
		cmocka_unit_test(threshold_counter),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
