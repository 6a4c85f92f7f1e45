/* Finds a processor in the table. */
#include "host/sim/x86/amd/traits.h"
#include "host/sim/x86/identity.h"
#include "host/sim/x86/pmu/errata.h"
#include "host/sim/x86/pt/errata.h"

#define ARCHITECTURAL_LBR SIM_BIT(19) /* CPUID.7:EDX */
#define FIXED_0 SIM_BIT(32)
#define P_CORE(generation) (0x40000000u | (generation))
#define E_CORE(generation) (0x20000000u | (generation))

#define AS_SKYLAKE (SHOWS_X2APIC | SHOWS_XSAVES)
#define AS_ALDER_LAKE (AS_SKYLAKE | SHOWS_WAITPKG | SHOWS_ARCH_LBR)
#define AS_ZEN (AMD_ZEN | AMD_FUSES_COMPARES)
#define AS_ZEN_3 (AS_ZEN | AMD_FUSES_ARITHMETIC)
#define AS_HYBRID (AS_ALDER_LAKE | SHOWS_HYBRID)

/* clang-format off */
#define PERFMON(version, counters, width) .pmu = { version, counters, width, 0, 0, 0 }
#define CORE_PT(ebx, periods) .pt = { ebx, 7, periods }
#define ATOM_PT(ebx, periods) .pt = { ebx, 0x80000007, periods }

static const struct x86_core cores[] = {
#include "host/sim/x86/models.def"
};
/* clang-format on */

static const struct x86_core unlisted_core = {
	.name = "unknown",
	.pebs_counters = 0xf,
	.data_source = SOURCE_NEHALEM,
	.lbr_depth = 32,
};
static const struct x86_part unlisted_part = { .models = "" };

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define for_each_core(core)                                                                        \
	for (const struct x86_core *core = cores; core < cores + SIM_COUNT(cores); core++)
#define for_each_part(part, core)                                                                  \
	for (const struct x86_part *part = core->parts;                                            \
	     part < core->parts + X86_MAX_PARTS && part->models; part++)
/* NOLINTEND(bugprone-macro-parentheses) */

static bool lists(const char *models, unsigned int model)
{
	for (char *rest = (char *)models; *rest;) {
		const uint64_t first = g_ascii_strtoull(rest, &rest, 16);
		const uint64_t last = *rest == '-' ? g_ascii_strtoull(rest + 1, &rest, 16) : first;

		if (model >= first && model <= last)
			return true;
	}
	return false;
}

/* A hybrid's model is listed under each of its cores: leaf 0x1A says which this is. */
static unsigned int likeness(const struct x86_core *core, uint32_t core_type)
{
	if (core->core_type == core_type)
		return 3;
	return core->core_type >> 24 == core_type >> 24 ? 2 : 1;
}

/*
 * For an Intel model that is not listed: the core that leaf 0x1A names, or else the newest of the
 * same type. Without that leaf, the newest big core whose perfmon version CPUID reaches.
 */
static const struct x86_core *nearest_core(const struct x86_identity *id, uint32_t core_type)
{
	const unsigned int version = x86_leaf(id, 0xa, 0).eax & 0xff;
	const struct x86_core *nearest = &unlisted_core;

	if (!core_type && version >= 6)
		core_type = P_CORE(0xffffff);
	if (!core_type && x86_leaf(id, 7, 0).edx & ARCHITECTURAL_LBR)
		core_type = P_CORE(1);
	for_each_core(core) {
		if (core->vendor != X86_INTEL || core->family != 6 ||
		    core->core_type >> 24 != core_type >> 24 || core->core_type > core_type)
			continue;
		if (core_type || (version >= 3 && !(core->traits & TRAIT_ATOM) &&
				  core->parts[0].builtin.pmu.version <= version))
			nearest = core;
	}
	return nearest;
}

/* For an AMD model that is not listed: the newest core of its family or an earlier one. */
static const struct x86_core *nearest_amd_core(const struct x86_identity *id)
{
	const struct x86_core *nearest = &unlisted_core;

	for_each_core(core)
		if (x86_is_amd(id) && core->vendor == X86_AMD && core->family <= id->family)
			nearest = core;
	return nearest;
}

void x86_find_model(struct x86_identity *id)
{
	const uint32_t core_type = x86_leaf(id, 0x1a, 0).eax;
	unsigned int best = 0;

	id->core = id->intel ? nearest_core(id, core_type) : nearest_amd_core(id);
	id->part = &unlisted_part;
	for_each_core(core) {
		if (core->vendor != id->vendor || core->family != id->family)
			continue;
		for_each_part(part, core) {
			if (lists(part->models, id->model) && likeness(core, core_type) > best) {
				best = likeness(core, core_type);
				id->core = core;
				id->part = part;
			}
		}
	}
	id->listed = best;
}

const struct x86_builtin *x86_builtin_row(size_t n, const struct x86_core **found)
{
	for_each_core(core) {
		for_each_part(part, core) {
			if (part->builtin.name && !n--) {
				*found = core;
				return &part->builtin;
			}
		}
	}
	return NULL;
}
