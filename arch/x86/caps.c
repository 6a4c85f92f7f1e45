#include "arch/x86/caps.h"

#define BASIC_ECX_DTES64 BIT(2)
#define BASIC_EDX_DS BIT(21)
#define MISC_PERFMON BIT(7)
#define MISC_NO_PEBS BIT(12)
#define MISC_LIMIT_CPUID BIT(22)
#define PERF_CAP_FORMAT BITS(11, 8)
#define FORMAT_LAST_DS 6
#define FORMAT_ARCH 15
#define ARCH_PEBS_SUBLEAVES BITS(5, 4)

#define NOT_INTEL "not an Intel processor"

/* A capability is there if `parents` are, and the 32-bit field has a bit of `mask` set. */
#define ROW(cap, parents, field, mask, missing)                                                    \
	{                                                                                          \
		cap, parents, offsetof(struct x86_caps, field), (u32)(mask), missing               \
	}
#define FLAG(cap, parents, field, bit, where, name)                                                \
	ROW(cap, parents, field, BIT(bit), where "[" #bit "] (" name ") is 0")
#define PT_EBX(cap, bit, name) FLAG(cap, CAP_PT, pt[0].ebx, bit, "CPUID.14H.0:EBX", name)
#define PT_ECX(cap, bit, name) FLAG(cap, CAP_PT, pt[0].ecx, bit, "CPUID.14H.0:ECX", name)
#define PERF(cap, parents, bit, name)                                                              \
	FLAG(cap, parents, perf_capabilities, bit, "IA32_PERF_CAPABILITIES", name)

static const struct row {
	cap_set cap, parents;
	u32 offset, mask;
	const char *missing;
} rows[] = {
	FLAG(CAP_PT, CAP_INTEL, extended.ebx, 25, "CPUID.07H.0:EBX", "Intel PT"),
	PT_EBX(CAP_PT_CR3, 0, "CR3 filter"),
	PT_EBX(CAP_PT_CYC, 1, "PSBFreq and CYC"),
	PT_EBX(CAP_PT_IP_FILTER, 2, "IP filter"),
	PT_EBX(CAP_PT_MTC, 3, "MTC"),
	PT_EBX(CAP_PTWRITE, 4, "PTWRITE"),
	PT_EBX(CAP_PT_POWER, 5, "power event trace"),
	PT_EBX(CAP_PT_PRESERVE, 6, "PSB and PMI preservation"),
	PT_EBX(CAP_PT_EVENT, 7, "event trace"),
	PT_EBX(CAP_PT_DIS_TNT, 8, "TNT disable"),
	PT_EBX(CAP_PT_TRIGGER, 9, "trigger tracing"),
	PT_ECX(CAP_PT_TOPA, 0, "ToPA"),
	PT_ECX(CAP_PT_TOPA_MULTI, 1, "ToPA with many entries"),
	PT_ECX(CAP_PT_SINGLE_RANGE, 2, "single-range output"),
	PT_ECX(CAP_PT_FABRIC, 3, "trace transport"),
	PERF(CAP_PEBS_TRAP, CAP_PEBS, 6, "PEBS trap"),
	PERF(CAP_PEBS_REGS, CAP_PEBS, 7, "PEBS registers"),
	PERF(CAP_FULL_WIDTH, CAP_INTEL, 13, "full-width writes"),
	PERF(CAP_PEBS_BASELINE, CAP_PEBS, 14, "PEBS baseline"),
	PERF(CAP_PEBS_TO_PT, CAP_PEBS | CAP_PT, 16, "PEBS output to PT"),
	PERF(CAP_RETIRE_LATENCY, CAP_PEBS, 17, "retire latency"),
	ROW(CAP_PERFMON, CAP_INTEL, perfmon.eax, BITS(7, 1),
	    "CPUID.0AH:EAX[7:0] (perfmon version) is below 2"),
	FLAG(CAP_ARCH_LBR, CAP_INTEL, extended.edx, 19, "CPUID.07H.0:EDX", "architectural LBR"),
	FLAG(CAP_MWAIT, 0, basic.ecx, 3, "CPUID.01H:ECX", "MONITOR"),
	ROW(CAP_MWAIT_BREAK, CAP_MWAIT, mwait.ecx, BIT(1),
	    "CPUID.05H:ECX[1] (MWAIT interrupt break) is 0"),
	FLAG(CAP_WAITPKG, 0, extended.ecx, 5, "CPUID.07H.0:ECX", "WAITPKG"),
	FLAG(CAP_MPERF, 0, power.ecx, 0, "CPUID.06H:ECX", "MPERF"),
	FLAG(CAP_ARAT, 0, power.eax, 2, "CPUID.06H:EAX", "ARAT"),
	FLAG(CAP_XSAVES, 0, xsave1.eax, 3, "CPUID.0DH.1:EAX", "XSAVES"),
};

static const char *why_no_pebs(const struct x86_caps *c, cap_set given)
{
	if (!(given & CAP_INTEL))
		return NOT_INTEL;
	if ((c->perfmon.eax & 0xff) < 2)
		return "CPUID.0AH:EAX[7:0] (perfmon version) is below 2";
	if (!(c->perfmon.eax & 0xff00))
		return "CPUID.0AH:EAX[15:8] (counters) is 0";
	if (!(c->basic.ecx & BASIC_ECX_PDCM))
		return "CPUID.01H:ECX[15] (PDCM) is 0";
	if (c->pebs_format == FORMAT_ARCH)
		return (c->perfmon_ext[0].eax & ARCH_PEBS_SUBLEAVES) == ARCH_PEBS_SUBLEAVES
			       ? NULL
			       : "CPUID.23H.0:EAX[5:4] (architectural PEBS) is not 3";
	if (!(c->basic.edx & BASIC_EDX_DS))
		return "CPUID.01H:EDX[21] (DS) is 0";
	if (!(c->basic.ecx & BASIC_ECX_DTES64))
		return "CPUID.01H:ECX[2] (DTES64) is 0";
	if (c->misc_enable & MISC_NO_PEBS)
		return "IA32_MISC_ENABLE[12] (PEBS unavailable) is 1";
	if (!(c->misc_enable & MISC_PERFMON))
		return "IA32_MISC_ENABLE[7] (performance monitoring) is 0";
	if (c->pebs_format > FORMAT_LAST_DS)
		return "IA32_PERF_CAPABILITIES[11:8] is an unknown PEBS format";
	return NULL;
}

static bool holds(const struct x86_caps *caps, const struct row *row)
{
	return le32((const u8 *)caps + row->offset) & row->mask;
}

void caps_derive(struct x86_caps *caps, cap_set given)
{
	caps->bits = given;
	caps->pebs_format = (u32)FIELD_GET(PERF_CAP_FORMAT, caps->perf_capabilities);
	caps->no_pebs = why_no_pebs(caps, given);
	if (!caps->no_pebs)
		caps->bits |=
			CAP_PEBS | (caps->pebs_format == FORMAT_ARCH ? CAP_PEBS_ARCH : CAP_PEBS_DS);
	if (caps->crystal.eax && caps->crystal.ebx)
		caps->bits |= CAP_CRYSTAL;
	for (const struct row *row = rows; row < rows + COUNT(rows); row++)
		if ((caps->bits & row->parents) == row->parents && holds(caps, row))
			caps->bits |= row->cap;
}

static const struct row *row_of(cap_set cap)
{
	for (const struct row *row = rows; row < rows + COUNT(rows); row++)
		if (row->cap == cap)
			return row;
	return NULL;
}

const char *caps_missing(const struct x86_caps *caps, cap_set missing)
{
	cap_set cap = missing & -missing;
	const struct row *row = row_of(cap);

	while (row && row->parents & ~caps->bits) {
		missing = row->parents & ~caps->bits;
		cap = missing & -missing;
		row = row_of(cap);
	}
	if (cap == CAP_INTEL)
		return NOT_INTEL;
	if (caps->misc_enable & MISC_LIMIT_CPUID && !caps->perfmon.eax)
		return "IA32_MISC_ENABLE[22] hides the CPUID leaves: turn off the BIOS's CPUID limit";
	if (row)
		return row->missing;
	if (cap == CAP_APIC)
		return "IA32_APIC_BASE[11] (APIC enabled) is 0";
	if (cap == CAP_CRYSTAL)
		return "CPUID.15H (TSC to crystal ratio) is 0";
	if (caps->no_pebs)
		return caps->no_pebs;
	return cap == CAP_PEBS_ARCH ? "IA32_PERF_CAPABILITIES[11:8] is not 15 (architectural PEBS)"
				    : "IA32_PERF_CAPABILITIES[11:8] is 15: PEBS has no DS area";
}
