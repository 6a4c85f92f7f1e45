#include "arch/x86/errata.h"
#include "lib/platform.h"

#define INTEL_PRE_RELEASE BIT(31) /* such a microcode revision is older than any other */

#define ON(vendor_id, name, ...) { .id = vendor_id, .model = MODEL_##name, __VA_ARGS__ }
#define ON_CORE(vendor_id, name, ...) { .id = vendor_id, .core = CORE_##name, __VA_ARGS__ }

/* Each list ends at a row with no id. */
static const struct erratum *const table[ERRATUM_COUNT] = {
#define ERRATUM(name, ...) [ERRATUM_##name] = (const struct erratum[]){ __VA_ARGS__, { 0 } },
#include "arch/x86/errata.def"
#undef ERRATUM
};

static bool applies(const struct erratum *row, const struct x86_caps *caps)
{
	if (row->model ? !model_may_be(caps, row->model) : core_of(caps) != row->core)
		return false;
	if (row->number && row->number != caps->model)
		return false;
	if (row->steppings && !(row->steppings & BIT(caps->stepping)))
		return false;
	return !row->fixed_in || caps->microcode < row->fixed_in ||
	       caps->microcode & INTEL_PRE_RELEASE;
}

const struct erratum *erratum_of(const struct x86_caps *caps, enum erratum_name name)
{
	for (const struct erratum *row = table[name]; row->id; row++)
		if (applies(row, caps))
			return row;
	return NULL;
}

const char *platform_unit_hidden(const struct cpu *cpu, enum unit unit)
{
	(void)cpu, (void)unit;
	return NULL;
}
