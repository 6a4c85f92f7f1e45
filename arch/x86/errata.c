#include "arch/x86/errata.h"

#define PRE_RELEASE BIT(31)

/* Each list ends at a row with no id. */
static const struct erratum *const table[ERRATUM_COUNT + 1] = {
#define ERRATUM(name, ...) [ERRATUM_##name] = (const struct erratum[]){ __VA_ARGS__, { 0 } },
#include "arch/x86/pebs/errata.def"
#include "arch/x86/pt/errata.def"
#undef ERRATUM
	[ERRATUM_COUNT] = NULL,
};

const struct erratum *erratum_of(const struct x86_caps *caps, enum erratum_name name)
{
	if (!(caps->bits & CAP_INTEL) || caps->family != 6)
		return NULL;
	for (const struct erratum *row = table[name]; row->id; row++) {
		bool fixed = row->fixed_in != NEVER_FIXED && caps->microcode >= row->fixed_in &&
			     !(caps->microcode & PRE_RELEASE);

		if (row->model == caps->model && row->steppings & BIT(caps->stepping) && !fixed)
			return row;
	}
	return NULL;
}
