#include "host/sim/x86/identity.h"

#define MSR_BIOS_SIGN_ID 0x8b
#define MSR_PLATFORM_INFO 0xce
#define MSR_MISC_ENABLE 0x1a0
#define MSR_PERF_CAPABILITIES 0x345

#define MISC_FAST_STRINGS SIM_BIT(0)
#define MISC_PERFMON SIM_BIT(7)
#define MISC_NO_BTS SIM_BIT(11)
#define MISC_NO_PEBS SIM_BIT(12)
#define MISC_MONITOR SIM_BIT(18)

#define ARCHITECTURAL_PEBS 15

#define DEFAULT_BUS_RATIO 20
#define DEFAULT_CRYSTAL_HZ 25000000
#define BUS_HZ 100000000

struct x86_cpuid x86_leaf(const struct x86_identity *id, uint32_t leaf, uint32_t subleaf)
{
	uint32_t range = leaf & 0xffff0000;
	struct x86_cpuid found = { 0 };
	uint32_t highest = UINT32_MAX;

	for (size_t i = 0; i < id->leaf_count; i++) {
		if (id->leaves[i].leaf == range && !id->leaves[i].subleaf)
			highest = id->leaves[i].regs.eax;
		if (id->leaves[i].leaf == leaf && id->leaves[i].subleaf == subleaf)
			found = id->leaves[i].regs;
	}
	return leaf == range || leaf <= highest ? found : (struct x86_cpuid){ 0 };
}

bool x86_given_msr(const struct x86_identity *id, uint32_t index, uint64_t *value)
{
	for (size_t i = 0; i < id->msr_count; i++) {
		if (id->msrs[i].index == index) {
			*value = id->msrs[i].value;
			return true;
		}
	}
	return false;
}

bool x86_set_leaf(struct x86_identity *id, uint32_t leaf, uint32_t subleaf, struct x86_cpuid regs)
{
	size_t i = 0;

	while (i < id->leaf_count &&
	       (id->leaves[i].leaf != leaf || id->leaves[i].subleaf != subleaf))
		i++;
	if (i == X86_MAX_LEAVES)
		return false;
	id->leaves[i] = (struct x86_leaf){ leaf, subleaf, regs };
	id->leaf_count = MAX(id->leaf_count, i + 1);
	return true;
}

bool x86_set_msr(struct x86_identity *id, uint32_t index, uint64_t value)
{
	size_t i = 0;

	while (i < id->msr_count && id->msrs[i].index != index)
		i++;
	if (i == X86_MAX_GIVEN_MSRS)
		return false;
	id->msrs[i] = (struct x86_given_msr){ index, value };
	id->msr_count = MAX(id->msr_count, i + 1);
	return true;
}

const char *const x86_vendor_names[X86_OTHER_VENDOR] = {
	[X86_INTEL] = "GenuineIntel",
	[X86_AMD] = "AuthenticAMD",
	[X86_HYGON] = "HygonGenuine",
};

static enum x86_vendor find_vendor(const struct x86_identity *id)
{
	const struct x86_cpuid leaf = x86_leaf(id, 0, 0);
	const uint32_t name[] = { leaf.ebx, leaf.edx, leaf.ecx };
	enum x86_vendor vendor = 0;

	while (vendor < X86_OTHER_VENDOR &&
	       memcmp(name, x86_vendor_names[vendor], sizeof(name)) != 0)
		vendor++;
	return vendor;
}

static bool has_architectural_pebs(const struct x86_identity *id)
{
	return (x86_leaf(id, 7, 1).eax & SIM_BIT(8)) && (x86_leaf(id, 0x23, 0).eax & 0x30) == 0x30;
}

/* For a model that is not listed: what parts of the same perfmon version have. */
static uint64_t likely_capabilities(const struct x86_identity *id)
{
	unsigned int version = x86_leaf(id, 0xa, 0).eax & 0xff;
	uint64_t lbr = x86_leaf(id, 7, 0).edx & SIM_BIT(19) ? LBR_FORMAT_ARCH : 0;

	if (!id->intel || version < 3)
		return 0;
	if (version < 5)
		return CAP_PLAIN(0, version == 3 ? 1 : 3);
	if (has_architectural_pebs(id))
		return CAP_ADAPTIVE(lbr, ARCHITECTURAL_PEBS);
	return CAP_ADAPTIVE(lbr, version == 5 ? 4 : 6);
}

/* P-cores with a fourth fixed counter have them, but hybrids before version 6 do not say so. */
static uint64_t metrics_capabilities(const struct x86_identity *id)
{
	const struct x86_cpuid counters = x86_leaf(id, 0xa, 0);

	if (x86_is_atom(id) || id->guest)
		return 0;
	if ((counters.eax & 0xff) >= 6)
		return PERF_CAP_METRICS | PERF_CAP_METRICS_CLEAR;
	return (counters.edx & 0x1f) >= 4 ? PERF_CAP_METRICS : 0;
}

static uint64_t model_capabilities(const struct x86_identity *id)
{
	uint64_t value = id->part->perf_capabilities ?: id->core->perf_capabilities;

	if (!value || has_architectural_pebs(id))
		return likely_capabilities(id);
	/* Format 6 comes with perfmon version 6, which Arrow Lake-H lacks. */
	if (SIM_FIELD(value, 11, 8) == 6 && (x86_leaf(id, 0xa, 0).eax & 0xff) < 6)
		value += PERF_CAP_FORMAT(5) - PERF_CAP_FORMAT(6);
	return value;
}

static uint64_t model_misc_enable(const struct x86_identity *id)
{
	struct x86_cpuid features = x86_leaf(id, 1, 0);
	uint64_t value = MISC_FAST_STRINGS;

	if ((x86_leaf(id, 0xa, 0).eax & 0xff) || x86_has(id, TRAIT_OWN_PERFMON))
		value |= MISC_PERFMON;
	if (!(features.edx & SIM_BIT(21)))
		value |= MISC_NO_BTS | MISC_NO_PEBS;
	if (id->guest)
		value |= MISC_NO_BTS;
	if (has_architectural_pebs(id))
		value |= MISC_NO_PEBS;
	return features.ecx & SIM_BIT(3) ? value | MISC_MONITOR : value;
}

static void find_clocks(struct x86_identity *id)
{
	struct x86_cpuid tsc = x86_leaf(id, 0x15, 0);
	uint64_t ratio = (x86_leaf(id, 0x16, 0).eax & 0xffff) / 100;
	uint64_t info, hz;

	if (!x86_has(id, TRAIT_FRONT_SIDE_BUS) && x86_given_msr(id, MSR_PLATFORM_INFO, &info) &&
	    SIM_FIELD(info, 15, 8))
		ratio = SIM_FIELD(info, 15, 8);
	id->bus_ratio = ratio >= 4 && ratio <= 255 ? (unsigned int)ratio : DEFAULT_BUS_RATIO;
	id->tsc_hz = (uint64_t)id->bus_ratio * BUS_HZ;
	id->tsc_numerator = id->bus_ratio * (BUS_HZ / DEFAULT_CRYSTAL_HZ);
	id->tsc_denominator = 1;
	if (!tsc.eax || !tsc.ebx)
		return;
	id->tsc_numerator = tsc.ebx;
	id->tsc_denominator = tsc.eax;
	hz = (uint64_t)tsc.ecx * tsc.ebx / tsc.eax;
	if (hz >= 4ull * BUS_HZ && hz <= 255ull * BUS_HZ)
		id->tsc_hz = hz;
}

void x86_identity_finish(struct x86_identity *id)
{
	struct x86_cpuid features = x86_leaf(id, 1, 0);
	uint64_t signature = 0;

	id->vendor = find_vendor(id);
	id->intel = id->vendor == X86_INTEL;
	id->guest = features.ecx >> 31;
	id->stepping = features.eax & 0xf;
	id->model = features.eax >> 4 & 0xf;
	id->family = features.eax >> 8 & 0xf;
	if (id->family >= 6)
		id->model |= features.eax >> 12 & 0xf0;
	if (id->family == 15)
		id->family += features.eax >> 20 & 0xff;
	x86_find_model(id);
	x86_given_msr(id, MSR_BIOS_SIGN_ID, &signature);
	id->microcode = (uint32_t)(id->intel ? signature >> 32 : signature);
	if (!(features.ecx & SIM_BIT(15)))
		id->perf_capabilities = 0;
	else if (!x86_given_msr(id, MSR_PERF_CAPABILITIES, &id->perf_capabilities))
		id->perf_capabilities = model_capabilities(id) | metrics_capabilities(id);
	if (!x86_given_msr(id, MSR_MISC_ENABLE, &id->misc_enable))
		id->misc_enable = model_misc_enable(id);
	find_clocks(id);
}
