#include "lib/decode/power.h"

#define MMCRA_THRESHOLD_EXPONENT BITS(29, 27)
#define SIER_COMPLETED BIT(0)
#define SIER_SOURCE BITS(3, 1)
#define SIER_TYPE BITS(17, 15)
#define SIER_THRESHOLD_EXCEEDED BIT(20)

/* Masks in SIER where there is one, and in MMCRA otherwise; zero for what is not recorded. */
static const struct layout {
	bool in_sier;
	u64 valid, data_valid, hypervisor, user;
	u64 slot, threshold_mantissa; /* always in MMCRA */
} layouts[] = {
	[POWER_LAYOUT_970] = { false, 0, BIT(31), 0, 0, 0, 0 },
	[POWER_LAYOUT_POWER5] = { false, 0, BIT(31), BIT(28), BIT(27), BITS(26, 24), 0 },
	[POWER_LAYOUT_POWER6] = { false, 0, BIT(43), BIT(42), BIT(41), 0, 0 },
	[POWER_LAYOUT_POWER7_PLUS] = { false, BIT(28), BIT(27), BIT(42), BIT(41), 0, 0 },
	[POWER_LAYOUT_POWER8] = { true, BIT(22), BIT(21), BIT(24), BIT(25), 0, BITS(25, 19) },
	[POWER_LAYOUT_POWER10] = { true, BIT(22), BIT(21), BIT(24), BIT(25), 0, BITS(26, 19) },
};

struct power_sample power_decode(enum power_layout layout, const struct power_registers *raw)
{
	const struct layout *masks = &layouts[layout];
	u64 flags = masks->in_sier ? raw->sier : raw->mmcra;
	struct power_sample sample = {
		.instruction = raw->siar,
		.data = raw->sdar,
		.valid = (flags & masks->valid) == masks->valid,
		.data_valid = flags & masks->data_valid,
		.has_privilege = masks->user,
		.hypervisor = flags & masks->hypervisor,
		.user = flags & masks->user,
	};

	if (raw->mmcra & masks->slot)
		sample.instruction += 4 * (FIELD_GET(masks->slot, raw->mmcra) - 1);
	if (masks->in_sier) {
		sample.type = (enum power_type)FIELD_GET(SIER_TYPE, flags);
		sample.source = (enum power_source)FIELD_GET(SIER_SOURCE, flags);
		sample.completed = flags & SIER_COMPLETED;
		sample.threshold_exceeded = flags & SIER_THRESHOLD_EXCEEDED;
		sample.threshold_count = (u32)FIELD_GET(masks->threshold_mantissa, raw->mmcra)
					 << 2 * FIELD_GET(MMCRA_THRESHOLD_EXPONENT, raw->mmcra);
	}
	return sample;
}
