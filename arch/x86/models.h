/* Which processor a CPU is, by the table in models.def. No other file knows a model number. */
#ifndef ARCH_X86_MODELS_H
#define ARCH_X86_MODELS_H

#include "arch/x86/caps.h"

/* The designs, each with events of its own. Their order means nothing. */
enum x86_core {
	CORE_UNKNOWN,

	CORE_CORE2,
	CORE_NEHALEM,
	CORE_WESTMERE,
	CORE_SANDY_BRIDGE,
	CORE_IVY_BRIDGE,
	CORE_HASWELL,
	CORE_BROADWELL,
	CORE_SKYLAKE,
	CORE_SUNNY_COVE,  /* also Willow and Cypress Cove */
	CORE_GOLDEN_COVE, /* also Raptor Cove */
	CORE_REDWOOD_COVE,
	CORE_LION_COVE,
	CORE_COUGAR_COVE,
	CORE_COYOTE_COVE, /* also Panther Cove */

	CORE_BONNELL,
	CORE_SILVERMONT,
	CORE_KNIGHTS_LANDING,
	CORE_GOLDMONT,
	CORE_GOLDMONT_PLUS,
	CORE_TREMONT,
	CORE_GRACEMONT,
	CORE_CRESTMONT,
	CORE_SKYMONT,
	CORE_DARKMONT,

	CORE_K10,
	CORE_BOBCAT,
	CORE_BULLDOZER,
	CORE_JAGUAR,
	CORE_ZEN1,
	CORE_ZEN2,
	CORE_ZEN3,
	CORE_ZEN4,
	CORE_ZEN5,

	CORE_COUNT
};

enum x86_model_name {
	MODEL_UNKNOWN,
#define INTEL(name, ...) MODEL_##name,
#define AMD(name, ...) MODEL_##name,
#include "arch/x86/models.def"
#undef INTEL
#undef AMD
	MODEL_COUNT
};

enum x86_trait {
	/* Units that every part of the model has, and that CPUID or IA32_MISC_ENABLE can hide. */
	TRAIT_COUNTERS = 1 << 0,
	TRAIT_PEBS = 1 << 1,
	TRAIT_BTS = 1 << 2,
	TRAIT_PT = 1 << 3,
	TRAIT_ARCH_LBR = 1 << 4,
	TRAIT_IBS = 1 << 5,

	/* May have what perfmon version 6 and PEBS format 6 added, and yet report 5. */
	TRAIT_UNDERSTATES_VERSION = 1 << 7,
};

/* Makes the calls below quick. The signature and core type must not change afterwards. */
void model_remember(struct x86_caps *caps);

/* MODEL_UNKNOWN also for a hybrid's guest that is not told which kind of core it runs on. */
enum x86_model_name model_of(const struct x86_caps *caps);

/* Whether the CPU is that row; such a guest may be any row of its hybrid. */
bool model_may_be(const struct x86_caps *caps, enum x86_model_name model);

/* The model's core or, in an unknown model, the one that CPUID.1AH names. */
enum x86_core core_of(const struct x86_caps *caps);

/* False for an unknown model. */
bool model_has(const struct x86_caps *caps, enum x86_trait trait);

/* By CPUID.1AH. A low-power E-core shows only where it is a design of its own. */
enum core_type core_type_of(const struct x86_caps *caps);

/* "Alder Lake", or "an unknown model". */
const char *model_name(const struct x86_caps *caps);

/* The name of the first product that is this row or, for MODEL_UNKNOWN, has this core. */
const char *model_row_name(enum x86_model_name model, enum x86_core core);

#endif
