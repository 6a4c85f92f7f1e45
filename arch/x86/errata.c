#include "arch/x86/errata.h"

#define INTEL_PRE_RELEASE BIT(31) /* such a microcode revision is older than any other */

#define ON(vendor_id, name, ...)                                                                   \
	{                                                                                          \
		.id = vendor_id, .model = MODEL_##name, __VA_ARGS__                                \
	}
#define ON_CORE(vendor_id, name, ...)                                                              \
	{                                                                                          \
		.id = vendor_id, .core = CORE_##name, __VA_ARGS__                                  \
	}

/* Each list ends at a row with no id. */
static const struct erratum *const table[ERRATUM_COUNT] = {
#define ERRATUM(name, ...) [ERRATUM_##name] = (const struct erratum[]){ __VA_ARGS__, { 0 } },
#define SYMPTOM(name, checks, words)
#include "arch/x86/errata.def"
#undef ERRATUM
#undef SYMPTOM
};

bool erratum_applies(const struct erratum *row, const struct x86_caps *caps)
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
		if (erratum_applies(row, caps))
			return row;
	return NULL;
}

const struct erratum *erratum_rows(enum erratum_name name)
{
	return table[name];
}

struct symptom erratum_symptom(enum erratum_name name)
{
	static const struct symptom symptoms[ERRATUM_COUNT] = {
#define ERRATUM(name, ...)
#define SYMPTOM(name, checks, words) [ERRATUM_##name] = { checks, words },
#include "arch/x86/errata.def"
	};

	return symptoms[name];
}
