#include "arch/x86/cpu_registers.h"
#include "arch/x86/insn.h"
#include "arch/x86/msr.h"
#include "lib/text.h"

#define LEAF_EXTENDED 0x80000000U

/*
 * The leaves that bear on performance monitoring, its clocks and the instruction set. Caches and
 * the serial number are not among them, which keeps a report short and anonymous.
 */
static const struct {
	u32 number, subleaves;
} leaves[] = {
	{ 0x0, 1 },	   /* vendor */
	{ 0x1, 1 },	   /* signature and features */
	{ 0x5, 1 },	   /* MWAIT */
	{ 0x6, 1 },	   /* power management */
	{ 0x7, 3 },	   /* extended features */
	{ 0xa, 1 },	   /* performance monitoring */
	{ 0xb, 2 },	   /* topology */
	{ 0xd, 2 },	   /* XSAVE */
	{ 0x14, 2 },	   /* Processor Trace */
	{ 0x15, 1 },	   /* TSC and crystal */
	{ 0x16, 1 },	   /* frequencies */
	{ 0x1a, 1 },	   /* core type */
	{ 0x1c, 1 },	   /* architectural LBR */
	{ 0x23, 6 },	   /* extended performance monitoring */
	{ 0x80000000, 1 }, /* the last extended leaf */
	{ 0x80000001, 1 }, /* features */
	{ 0x80000002, 1 }, /* brand string, in three parts */
	{ 0x80000003, 1 }, { 0x80000004, 1 }, { 0x80000007, 1 }, /* invariant TSC */
	{ 0x80000008, 1 },					 /* address sizes */
	{ 0x8000000a, 1 },					 /* AMD: virtualization */
	{ 0x8000001b, 1 },					 /* AMD: IBS */
	{ 0x8000001e, 1 },					 /* AMD: topology */
	{ 0x80000021, 1 },					 /* AMD: extended features */
	{ 0x80000022, 1 },					 /* AMD: performance monitoring */
	{ 0x80000026, 1 },					 /* AMD: core type */
};

static const struct {
	const char *vendor;
	u32 index;
} msrs[] = {
	{ "GenuineIntel", 0x8b },	/* IA32_BIOS_SIGN_ID */
	{ "GenuineIntel", 0xce },	/* MSR_PLATFORM_INFO */
	{ "GenuineIntel", 0x1a0 },	/* IA32_MISC_ENABLE */
	{ "GenuineIntel", 0x345 },	/* IA32_PERF_CAPABILITIES */
	{ "AuthenticAMD", 0x8b },	/* PATCH_LEVEL */
	{ "AuthenticAMD", 0xc0010015 }, /* HWCR */
};

static void add_leaf(struct text *words, u32 number, u32 subleaf)
{
	struct cpuid leaf = cpuid(number, subleaf);
	const u32 values[] = { leaf.eax, leaf.ebx, leaf.ecx, leaf.edx };
	size_t count = COUNT(values);

	while (count && !values[count - 1])
		count--;
	if (!count)
		return;
	text_add(words, "%x", number);
	if (subleaf)
		text_add(words, ".%x", subleaf);
	for (size_t i = 0; i < count; i++)
		text_add(words, "%c%x", i ? ',' : '=', values[i]);
	text_add(words, " ");
}

void cpu_registers_describe(struct cpu *cpu)
{
	struct text words = TEXT(cpu->registers);
	struct cpuid first = cpuid(0, 0);
	const u32 vendor[] = { first.ebx, first.edx, first.ecx };
	u32 last_extended = cpuid(LEAF_EXTENDED, 0).eax;

	for (size_t i = 0; i < COUNT(leaves); i++) {
		u32 last = leaves[i].number >= LEAF_EXTENDED ? last_extended : first.eax;

		for (u32 sub = 0; sub < leaves[i].subleaves && leaves[i].number <= last; sub++)
			add_leaf(&words, leaves[i].number, sub);
	}
	for (size_t i = 0; i < COUNT(msrs); i++) {
		u64 value;

		if (!memcmp(vendor, msrs[i].vendor, sizeof(vendor)) &&
		    !rdmsr_guarded(msrs[i].index, &value))
			text_add(&words, "msr.%x=%llx ", msrs[i].index, value);
	}
}
