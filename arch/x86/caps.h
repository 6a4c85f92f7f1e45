/* What an x86 CPU says that it can do. Plain data, so that validation can be tested on the host. */
#ifndef ARCH_X86_CAPS_H
#define ARCH_X86_CAPS_H

#include "lib/check.h"

/* For check_desc.needs. A skip names the lowest that is missing, so general ones come first. */
#define CAP_INTEL CAP(0)
#define CAP_PT CAP(1)
#define CAP_PEBS CAP(2) /* in a known format, with all that the format needs */

#define CAP_PT_CR3 CAP(3)
#define CAP_PT_CYC CAP(4) /* also PSBFreq and PacketByteCnt */
#define CAP_PT_IP_FILTER CAP(5)
#define CAP_PT_MTC CAP(6) /* also BranchEn = 0 */
#define CAP_PTWRITE CAP(7)
#define CAP_PT_POWER CAP(8)
#define CAP_PT_PRESERVE CAP(9)
#define CAP_PT_EVENT CAP(10)
#define CAP_PT_DIS_TNT CAP(11)
#define CAP_PT_TRIGGER CAP(12)
#define CAP_PT_TOPA CAP(13)
#define CAP_PT_TOPA_MULTI CAP(14)
#define CAP_PT_SINGLE_RANGE CAP(15)
#define CAP_PT_FABRIC CAP(16)

#define CAP_PEBS_DS CAP(17)   /* formats 0 to 6 */
#define CAP_PEBS_ARCH CAP(18) /* architectural PEBS */
#define CAP_PEBS_TRAP CAP(19)
#define CAP_PEBS_REGS CAP(20)
#define CAP_FULL_WIDTH CAP(21)
#define CAP_PEBS_BASELINE CAP(22)
#define CAP_PEBS_TO_PT CAP(23)
#define CAP_RETIRE_LATENCY CAP(24)
#define CAP_PERFMON CAP(25) /* version 2 or later: the global control and status registers */
#define CAP_ARCH_LBR CAP(26)

#define CAP_APIC CAP(27) /* and it is enabled */
#define CAP_MWAIT CAP(28)
#define CAP_MWAIT_BREAK CAP(29) /* an interrupt ends it even while masked */
#define CAP_WAITPKG CAP(30)
#define CAP_MPERF CAP(31)
#define CAP_ARAT CAP(32) /* the APIC timer runs in every C-state */
#define CAP_XSAVES CAP(33)
#define CAP_CRYSTAL CAP(34) /* CPUID gives the ratio of TSC to crystal */

/* Begins check_desc.spec. Section numbers move between revisions; all of ours are from this one. */
#define SDM "Intel SDM rev. 089, "

#define BASIC_ECX_PDCM BIT(15) /* IA32_PERF_CAPABILITIES exists */

struct cpuid {
	u32 eax, ebx, ecx, edx;
};

/* A leaf or register that the CPU does not have is zero here. */
struct x86_caps {
	cap_set bits; /* CAP_, the same as cpu->caps */

	u32 family, model, stepping; /* with the extended fields folded in */
	u32 microcode;
	bool hypervisor;
	u32 physical_bits;

	struct cpuid basic;	     /* leaf 1 */
	struct cpuid mwait;	     /* 5 */
	struct cpuid power;	     /* 6 */
	struct cpuid extended;	     /* 7.0 */
	struct cpuid extended1;	     /* 7.1 */
	struct cpuid perfmon;	     /* 0xa */
	struct cpuid xsave1;	     /* 0xd.1 */
	struct cpuid pt[2];	     /* 0x14 */
	struct cpuid crystal;	     /* 0x15 */
	struct cpuid frequency;	     /* 0x16 */
	struct cpuid core;	     /* 0x1a */
	struct cpuid lbr;	     /* 0x1c */
	struct cpuid perfmon_ext[6]; /* 0x23 */

	u64 misc_enable;       /* IA32_MISC_ENABLE */
	u64 perf_capabilities; /* IA32_PERF_CAPABILITIES */
	u32 pebs_format;       /* its bits 11:8; 15 is architectural PEBS */
	const char *no_pebs;   /* why CAP_PEBS is missing */
};

static inline const struct x86_caps *cpu_caps(const struct cpu *cpu)
{
	return cpu->arch; /* the first member of the per-CPU state */
}

static inline const struct x86_caps *caps_of(const struct check *t)
{
	return cpu_caps(t->cpu);
}

static inline bool has(const struct check *t, cap_set caps)
{
	return (t->cpu->caps & caps) == caps;
}

/* Sets bits, pebs_format and no_pebs from the raw fields; `given` is CAP_INTEL and CAP_APIC. */
void caps_derive(struct x86_caps *caps, cap_set given);

/* Says which CPUID or MSR bit the lowest of `missing` stands for, and that it is 0. */
const char *caps_missing(const struct x86_caps *caps, cap_set missing);

/* Ends the check with the skip that check_desc.needs would have given. */
void caps_require(struct check *t, cap_set needs);

#endif
