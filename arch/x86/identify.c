/* Reads what a CPU says about itself, and words it for the report. */
#include "arch/x86/cpu.h"
#include "arch/x86/cpu_registers.h"
#include "arch/x86/models.h"
#include "arch/x86/percpu.h"
#include "arch/x86/pmu/counters.h"
#include "arch/x86/pmu/takeover.h"
#include "lib/platform.h"

#define LEAF_HYPERVISOR 0x40000000
#define LEAF_EXTENDED 0x80000000
#define LEAF_BRAND 0x80000002
#define LEAF_ADDRESS_SIZES 0x80000008
#define LEAF_AMD_IBS 0x8000001b
#define LEAF_AMD_TOPOLOGY 0x8000001e
#define LEAF_AMD_FEATURES 0x80000021
#define LEAF_AMD_PERFMON 0x80000022

#define BASIC_ECX_HYPERVISOR BIT(31)
#define BASIC_EDX_APIC BIT(9)
#define BASIC_EDX_HTT BIT(28)
#define EXTENDED1_EAX_PERFMON_EXT BIT(8)

#define AMD_COUNT_INSTRUCTIONS (0xc0 | SELECT_RINGS | SELECT_ENABLE)
#define AMD_PROBE_PAUSES 16

#define CORE_TYPE_ATOM 0x20
#define CORE_TYPE_CORE 0x40

/* Past the last leaf, Intel's CPUID repeats the last one. */
static struct cpuid leaf(u32 last, u32 number, u32 subleaf)
{
	return number <= last ? cpuid(number, subleaf) : (struct cpuid){ 0 };
}

static void read_leaves(struct x86_caps *c, u32 last)
{
	c->basic = leaf(last, 1, 0);
	c->mwait = leaf(last, 5, 0);
	c->power = leaf(last, 6, 0);
	c->extended = leaf(last, 7, 0);
	if (c->extended.eax >= 1)
		c->extended1 = cpuid(7, 1);
	c->perfmon = leaf(last, 0xa, 0);
	c->xsave1 = leaf(last, 0xd, 1);
	c->pt[0] = leaf(last, 0x14, 0);
	if (c->pt[0].eax >= 1)
		c->pt[1] = cpuid(0x14, 1);
	c->crystal = leaf(last, 0x15, 0);
	c->frequency = leaf(last, 0x16, 0);
	c->core = leaf(last, 0x1a, 0);
	c->lbr = leaf(last, 0x1c, 0);
	if (c->extended1.eax & EXTENDED1_EAX_PERFMON_EXT)
		c->perfmon_ext[0] = leaf(last, 0x23, 0);
	for (u32 subleaf = 1; subleaf < COUNT(c->perfmon_ext); subleaf++)
		if (c->perfmon_ext[0].eax & BIT(subleaf))
			c->perfmon_ext[subleaf] = cpuid(0x23, subleaf);

	u32 bits = leaf(cpuid(LEAF_EXTENDED, 0).eax, LEAF_ADDRESS_SIZES, 0).eax & 0xff;

	c->physical_bits = bits >= 32 && bits <= 52 ? bits : 36;
	c->hypervisor = c->basic.ecx & BASIC_ECX_HYPERVISOR;
	c->stepping = c->basic.eax & 0xf;
	c->family = c->basic.eax >> 8 & 0xf;
	c->model = c->basic.eax >> 4 & 0xf;
	if (c->family == 6 || c->family == 0xf)
		c->model |= c->basic.eax >> 12 & 0xf0;
	if (c->family == 0xf)
		c->family += c->basic.eax >> 20 & 0xff;
}

static enum vendor vendor_of(const u32 signature[3])
{
	if (!memcmp(signature, "GenuineIntel", 12))
		return VENDOR_INTEL;
	if (!memcmp(signature, "AuthenticAMD", 12))
		return VENDOR_AMD;
	return memcmp(signature, "HygonGenuine", 12) ? VENDOR_OTHER : VENDOR_HYGON;
}

/* Both of these return what caps_derive cannot tell from the raw fields. */

static cap_set probe_intel(struct x86_cpu *x86)
{
	struct x86_caps *c = &x86->caps;
	u64 value;

	wrmsr_guarded(MSR_BIOS_SIGN_ID, 0);
	cpuid(1, 0); /* loads the revision */
	rdmsr_guarded(MSR_BIOS_SIGN_ID, &value);
	c->microcode = (u32)(value >> 32);
	rdmsr_guarded(MSR_MISC_ENABLE, &c->misc_enable);
	if (c->basic.ecx & BASIC_ECX_PDCM)
		rdmsr_guarded(MSR_PERF_CAPABILITIES, &c->perf_capabilities);
	x86->trap.has_smi_count = !rdmsr_guarded(MSR_SMI_COUNT, &value);
	c->bits = CAP_INTEL;
	if (model_has(c, TRAIT_UNDERSTATES_VERSION) && !rdmsr_guarded(MSR_PMC_CTR(0), &value))
		return CAP_INTEL | CAP_PMC_ALIASES;
	return CAP_INTEL;
}

static bool amd_counter_counts(unsigned n)
{
	u64 select, value, counted;

	if (rdmsr_guarded(MSR_AMD_OLD_SELECT(n), &select) ||
	    rdmsr_guarded(MSR_AMD_OLD_COUNTER(n), &value))
		return false;
	wrmsr_guarded(MSR_AMD_OLD_SELECT(n), 0);
	wrmsr_guarded(MSR_AMD_OLD_COUNTER(n), 0);
	wrmsr_guarded(MSR_AMD_OLD_SELECT(n), AMD_COUNT_INSTRUCTIONS);
	for (unsigned i = 0; i < AMD_PROBE_PAUSES; i++)
		cpu_relax();
	wrmsr_guarded(MSR_AMD_OLD_SELECT(n), 0);
	rdmsr_guarded(MSR_AMD_OLD_COUNTER(n), &counted);
	wrmsr_guarded(MSR_AMD_OLD_COUNTER(n), value);
	wrmsr_guarded(MSR_AMD_OLD_SELECT(n), select);
	return counted;
}

/* Nothing enumerates the four old counters, so a guest has to try them. */
static cap_set probe_amd(struct x86_caps *c)
{
	u32 last = cpuid(LEAF_EXTENDED, 0).eax;
	u64 patch_level;

	c->amd_basic = leaf(last, LEAF_EXTENDED + 1, 0);
	c->amd_sizes = leaf(last, LEAF_ADDRESS_SIZES, 0);
	c->amd_ibs = leaf(last, LEAF_AMD_IBS, 0);
	c->amd_features = leaf(last, LEAF_AMD_FEATURES, 0);
	c->amd_perfmon = leaf(last, LEAF_AMD_PERFMON, 0);
	rdmsr_guarded(MSR_BIOS_SIGN_ID, &patch_level);
	c->microcode = (u32)patch_level;
	for (unsigned n = 0; n < AMD_OLD_COUNTERS && c->hypervisor; n++)
		if (amd_counter_counts(n))
			return CAP_AMD | CAP_COUNTERS;
	return CAP_AMD;
}

struct place {
	u32 apic_id, threads; /* the threads of a core have ids in a row, from a multiple of that */
};

static struct place place_of(const struct x86_caps *c, u32 last)
{
	struct cpuid topology = leaf(last, 0xb, 0);

	if (topology.ebx)
		return (struct place){ topology.edx, 1U << (topology.eax & 0x1f) };
	if (c->vendor == VENDOR_AMD || c->vendor == VENDOR_HYGON) {
		struct cpuid unit = leaf(cpuid(LEAF_EXTENDED, 0).eax, LEAF_AMD_TOPOLOGY, 0);

		return (struct place){ c->basic.ebx >> 24, (unit.ebx >> 8 & 0xff) + 1 };
	}

	u32 cores = (leaf(last, 4, 0).eax >> 26) + 1, threads = (c->basic.ebx >> 16 & 0xff) / cores;

	return (struct place){ c->basic.ebx >> 24,
			       c->basic.edx & BASIC_EDX_HTT && threads ? threads : 1 };
}

static void name_cpu(struct cpu *cpu, const struct x86_caps *c, const char *vendor)
{
	struct text name = TEXT(cpu->name);
	u32 last = cpuid(LEAF_EXTENDED, 0).eax, type = c->core.eax >> 24;
	struct cpuid brand[4] = { 0 };
	struct span word, words;

	for (u32 i = 0; i < 3; i++)
		brand[i] = leaf(last, LEAF_BRAND + i, 0);
	for (words = span_of((const char *)brand); words.length;)
		if (word = span_cut(&words, ' '), word.length)
			text_add(&name, "%.*s ", SPAN_ARGS(word));
	if (!name.length)
		text_add(&name, "%.12s ", vendor);
	text_add(&name, "model=%02x_%02x stepping=%u microcode=0x%x", c->family, c->model,
		 c->stepping, c->microcode);
	if (type == CORE_TYPE_ATOM || type == CORE_TYPE_CORE)
		text_add(&name, " core=%s.%u", type == CORE_TYPE_ATOM ? "E" : "P",
			 c->core.eax & 0xffffff);
}

static void name_amd_features(struct text *features, const struct x86_caps *c)
{
	struct pmu_caps pmu = pmu_enumerate(c);

	text_add(features, " perfmon=%u counters=%u+%u", pmu.version, counters_in_set(pmu.counters),
		 !!(c->bits & CAP_AMD_IRPERF));
	if (c->bits & CAP_IBS)
		text_add(features, " ibs=%x", c->amd_ibs.eax);
	else
		text_add(features, " ibs=no");
}

static void name_features(struct cpu *cpu, const struct x86_caps *c, u64 apic_base, u64 in_use)
{
	struct text features = TEXT(cpu->features);

	if (c->bits & CAP_PT)
		text_add(&features, "pt=%x:%x:%x:%x", c->pt[0].ebx, c->pt[0].ecx, c->pt[1].eax,
			 c->pt[1].ebx);
	else
		text_add(&features, "pt=no");
	if (c->bits & CAP_PEBS_DS)
		text_add(&features, " pebs=%u", c->pebs_format);
	else
		text_add(&features, " pebs=%s", c->bits & CAP_PEBS_ARCH ? "arch" : "no");
	if (c->bits & CAP_AMD)
		name_amd_features(&features, c);
	else
		text_add(&features, " perfmon=%u counters=%u+%u perf_capabilities=0x%llx",
			 c->perfmon.eax & 0xff, c->perfmon.eax >> 8 & 0xff, c->perfmon.edx & 0x1f,
			 c->perf_capabilities);
	text_add(&features, " apic=%s",
		 !(c->bits & CAP_APIC)		? "off"
		 : apic_base & APIC_BASE_X2APIC ? "x2apic"
						: "xapic");
	FOR_EACH_PMC(n, in_use)
		text_add(&features, "%s" COUNTER_NAME,
			 n == lowest_counter(in_use) ? " platform_uses=" : ",", COUNTER_ARGS(n));
}

void platform_cpu_identify(struct cpu *cpu)
{
	struct x86_cpu *x86 = cpu->arch;
	struct x86_caps *c = &x86->caps;
	struct cpuid first = cpuid(0, 0);
	const u32 vendor[3] = { first.ebx, first.edx, first.ecx };
	cap_set probed = 0;
	u64 apic_base = 0;

	c->vendor = vendor_of(vendor);
	read_leaves(c, first.eax);

	struct place place = place_of(c, first.eax);

	c->threads_per_core = place.threads;
	c->core_id = place.apic_id / place.threads;
	trap_enter(x86, NULL);
	if (c->vendor != VENDOR_OTHER)
		probed = c->vendor == VENDOR_INTEL ? probe_intel(x86) : probe_amd(c);
	if (c->basic.edx & BASIC_EDX_APIC)
		rdmsr_guarded(MSR_APIC_BASE, &apic_base);
	caps_derive(c, probed | (apic_base & APIC_BASE_ENABLED ? CAP_APIC : 0));
	model_remember(c);

	u64 in_use = pmu_in_use(c);

	cpu_registers_describe(cpu);
	trap_leave(x86);
	pmu_list_controls(c, &x86->msrs.controls);

	cpu->caps = c->bits;
	cpu->thread = place.apic_id % place.threads;
	cpu->model = c->family << 8 | c->model;
	cpu->stepping = c->stepping;
	cpu->microcode = c->microcode;
	cpu->core_type = core_type_of(c);
	name_cpu(cpu, c, (const char *)vendor);
	name_features(cpu, c, apic_base, in_use);
}

bool cpu_hypervisor(char name[13])
{
	if (!(cpuid(1, 0).ecx & BASIC_ECX_HYPERVISOR))
		return false;

	struct cpuid id = cpuid(LEAF_HYPERVISOR, 0);
	const u32 signature[4] = { id.ebx, id.ecx, id.edx, 0 };

	memcpy(name, signature, 13);
	return true;
}
