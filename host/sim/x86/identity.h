/* Who a simulated x86 CPU is: its CPUID leaves, its given MSRs, and what follows from them. */
#ifndef SIM_X86_IDENTITY_H
#define SIM_X86_IDENTITY_H

#include <glib.h>

#include "host/sim/x86/model.h"

#define X86_MAX_LEAVES 512
#define X86_MAX_GIVEN_MSRS 256
#define X86_MAX_CPU_FILE (64u << 20)

struct x86_cpuid {
	uint32_t eax, ebx, ecx, edx;
};

struct x86_leaf {
	uint32_t leaf, subleaf;
	struct x86_cpuid regs;
};

struct x86_given_msr {
	uint32_t index;
	uint64_t value;
};

struct x86_identity {
	struct x86_leaf leaves[X86_MAX_LEAVES];
	struct x86_given_msr msrs[X86_MAX_GIVEN_MSRS];
	size_t leaf_count, msr_count;

	/* Derived by x86_identity_finish(). */
	enum x86_vendor vendor;
	bool intel;
	bool guest; /* CPUID.1:ECX[31] */
	unsigned int family, model, stepping;
	const struct x86_core *core;
	const struct x86_part *part;
	bool listed; /* else `core` is the nearest by CPUID, and its errata do not apply */
	uint32_t microcode;
	uint64_t perf_capabilities; /* MSR 0x345: as given, or the model's; 0 without PDCM */
	uint64_t misc_enable;	    /* MSR 0x1A0 after reset */
	uint64_t tsc_hz;
	uint32_t tsc_numerator, tsc_denominator; /* TSC ticks per crystal tick; never 0 */
	unsigned int bus_ratio;			 /* core clock over 100 MHz */
};

static inline bool x86_has(const struct x86_identity *id, enum x86_trait trait)
{
	return id->core->traits & trait;
}

static inline bool x86_is_amd(const struct x86_identity *id)
{
	return id->vendor == X86_AMD || id->vendor == X86_HYGON;
}

static inline bool x86_is_atom(const struct x86_identity *id)
{
	return x86_has(id, TRAIT_ATOM);
}

extern const char *const x86_vendor_names[X86_OTHER_VENDOR];

/* A leaf as recorded; zeros if it is missing or above the maximum leaf. */
struct x86_cpuid x86_leaf(const struct x86_identity *id, uint32_t leaf, uint32_t subleaf);
bool x86_given_msr(const struct x86_identity *id, uint32_t index, uint64_t *value);

/* Adds or replaces an entry; false if the table is full. */
bool x86_set_leaf(struct x86_identity *id, uint32_t leaf, uint32_t subleaf, struct x86_cpuid regs);
bool x86_set_msr(struct x86_identity *id, uint32_t index, uint64_t value);
void x86_identity_finish(struct x86_identity *id);

/* A finished built-in identity; false if there is none of that name. */
bool x86_builtin(const char *name, struct x86_identity *id);
bool x86_builtin_at(size_t n, const char **name, const char **what);

/*
 * Parses the output of `cpuid -r`, with optional "msr INDEX VALUE" lines. Returns an array of
 * finished identities, one for each core type in the dump, or null and a one-line error.
 */
GPtrArray *x86_parse_dump(const char *text, size_t size, GError **error);

/* The same for a built-in name or the path of a dump. */
GPtrArray *x86_load_identities(const char *spec, GError **error);

#endif
