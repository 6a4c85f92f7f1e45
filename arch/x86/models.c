#include "arch/x86/models.h"
#include "lib/platform.h"

#define CORE_TYPE_ATOM 0x20
#define CORE_TYPE_CORE 0x40
#define BASIC_EDX_DS BIT(21)
#define MISC_NO_BTS BIT(11)
#define PERFMON_COUNTERS BITS(15, 8)

#define RANGE(first, last)                                                                         \
	{                                                                                          \
		first, (last) + 1                                                                  \
	}
#define ONE(number) RANGE(number, number)

static const struct model_row {
	const char *name;
	bool intel; /* otherwise AMD or Hygon */
	enum x86_core core;
	u32 core_id; /* CPUID.1AH:EAX in a hybrid, otherwise 0 */
	u32 traits;
	u32 family;
	struct {
		u16 first, end;
	} numbers[5];
} rows[MODEL_COUNT] = {
	[MODEL_UNKNOWN] = { .name = "an unknown model" },
#define INTEL(id, name, core, core_id, traits, family, ...)                                        \
	[MODEL_##id] = { name, true, CORE_##core, core_id, traits, family, { __VA_ARGS__ } },
#define AMD(id, name, core, traits, family, ...)                                                   \
	[MODEL_##id] = { name, false, CORE_##core, 0, traits, family, { __VA_ARGS__ } },
#include "arch/x86/models.def"
};

static bool is_intel(const struct x86_caps *caps)
{
	return caps->bits & CAP_INTEL;
}

bool model_may_be(const struct x86_caps *caps, enum x86_model_name model)
{
	const struct model_row *row = &rows[model];

	if (row->intel != is_intel(caps) || row->family != caps->family)
		return false;
	if (row->core_id && caps->core.eax && row->core_id != caps->core.eax)
		return false;
	/* Bare metal with no core type is a hybrid whose E-cores are turned off. */
	if (row->core_id >> 24 == CORE_TYPE_ATOM && !caps->core.eax && !caps->hypervisor)
		return false;
	for (size_t i = 0; i < COUNT(row->numbers); i++)
		if (caps->model >= row->numbers[i].first && caps->model < row->numbers[i].end)
			return true;
	return false;
}

static enum x86_model_name first_match(const struct x86_caps *caps)
{
	for (enum x86_model_name model = caps->first_row; model < MODEL_COUNT; model++)
		if (model_may_be(caps, model))
			return model;
	return MODEL_UNKNOWN;
}

void model_remember(struct x86_caps *caps)
{
	enum x86_model_name model = first_match(caps);

	caps->first_row = model == MODEL_UNKNOWN ? MODEL_COUNT : model;
}

enum x86_model_name model_of(const struct x86_caps *caps)
{
	enum x86_model_name model = first_match(caps);

	return rows[model].core_id && !caps->core.eax && caps->hypervisor ? MODEL_UNKNOWN : model;
}

enum x86_core core_of(const struct x86_caps *caps)
{
	enum x86_model_name model = model_of(caps);

	if (model != MODEL_UNKNOWN || !is_intel(caps) || !caps->core.eax)
		return rows[model].core;
	for (const struct model_row *row = rows; row < rows + MODEL_COUNT; row++)
		if (row->core_id == caps->core.eax)
			return row->core;
	return CORE_UNKNOWN;
}

bool model_has(const struct x86_caps *caps, enum x86_trait trait)
{
	return rows[first_match(caps)].traits & trait;
}

enum core_type core_type_of(const struct x86_caps *caps)
{
	u32 type = caps->core.eax >> 24;

	if (type == CORE_TYPE_ATOM)
		return model_of(caps) == MODEL_ARROW_LAKE_LPE ? CORE_LOW_POWER : CORE_EFFICIENT;
	return type == CORE_TYPE_CORE ? CORE_PERFORMANCE : CORE_UNTYPED;
}

const char *model_name(const struct x86_caps *caps)
{
	return rows[first_match(caps)].name;
}

const char *model_row_name(enum x86_model_name model, enum x86_core core)
{
	const struct model_row *row = &rows[model];

	while (model == MODEL_UNKNOWN && row->core != core && row < rows + MODEL_COUNT - 1)
		row++;
	return row->name;
}

static const char *hidden_cap(const struct x86_caps *caps, enum x86_trait trait, cap_set cap)
{
	return model_has(caps, trait) && !(caps->bits & cap) ? caps_missing(caps, cap) : NULL;
}

static const char *hidden_counters(const struct x86_caps *caps)
{
	if (!(caps->bits & CAP_PERFMON))
		return caps_missing(caps, CAP_PERFMON);
	return caps->perfmon.eax & PERFMON_COUNTERS ? NULL : "CPUID.0AH:EAX[15:8] (counters) is 0";
}

static const char *hidden_bts(const struct x86_caps *caps)
{
	if (!(caps->basic.edx & BASIC_EDX_DS))
		return "CPUID.01H:EDX[21] (DS) is 0";
	return caps->misc_enable & MISC_NO_BTS ? "IA32_MISC_ENABLE[11] (BTS unavailable) is 1"
					       : NULL;
}

const char *platform_unit_hidden(const struct cpu *cpu, enum unit unit)
{
	const struct x86_caps *caps = cpu_caps(cpu);

	if (caps->hypervisor)
		return NULL;
	switch (unit) {
	case UNIT_PT:
		return hidden_cap(caps, TRAIT_PT, CAP_PT);
	case UNIT_PEBS:
		return hidden_cap(caps, TRAIT_PEBS, CAP_PEBS);
	case UNIT_IBS:
		return hidden_cap(caps, TRAIT_IBS, CAP_IBS);
	case UNIT_LBR:
		return hidden_cap(caps, TRAIT_ARCH_LBR, CAP_ARCH_LBR);
	case UNIT_COUNTERS:
		return model_has(caps, TRAIT_COUNTERS) ? hidden_counters(caps) : NULL;
	case UNIT_BTS:
		return model_has(caps, TRAIT_BTS) ? hidden_bts(caps) : NULL;
	default:
		return NULL;
	}
}
