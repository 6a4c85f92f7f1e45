/* Which values of IA32_RTIT_CTL a CPU accepts: SDM vol. 3, tables 35-6, 35-11 and 35-12. */
#include "arch/x86/pt/rtit.h"
#include "arch/x86/errata.h"

static const struct requirement {
	u64 bits;
	cap_set cap;
	const char *rule;
} requirements[] = {
	{ RTIT_CTL_CR3_FILTER, CAP_PT_CR3, "CR3Filter needs CR3 filtering, CPUID.14H.0:EBX[0]" },
	{ RTIT_CTL_CYC_EN | RTIT_CTL_CYC_THRESH, CAP_PT_CYC,
	  "CYCEn and CycThresh need cycle-accurate mode, CPUID.14H.0:EBX[1]" },
	{ RTIT_CTL_PSB_FREQ, CAP_PT_CYC, "PSBFreq needs configurable PSB, CPUID.14H.0:EBX[1]" },
	{ RTIT_CTL_ADDR_CFGS, CAP_PT_IP_FILTER,
	  "ADDRn_CFG needs IP filtering, CPUID.14H.0:EBX[2]" },
	{ RTIT_CTL_MTC_EN | RTIT_CTL_MTC_FREQ, CAP_PT_MTC,
	  "MTCEn and MTCFreq need MTC, CPUID.14H.0:EBX[3]" },
	{ RTIT_CTL_PTW_EN, CAP_PTWRITE, "PTWEn needs PTWRITE, CPUID.14H.0:EBX[4]" },
	{ RTIT_CTL_FUP_ON_PTW, CAP_PTWRITE, "FUPonPTW needs PTWRITE, CPUID.14H.0:EBX[4]" },
	{ RTIT_CTL_PWR_EVT_EN, CAP_PT_POWER,
	  "PwrEvtEn needs power-event trace, CPUID.14H.0:EBX[5]" },
	{ RTIT_CTL_INJECT, CAP_PT_PRESERVE,
	  "InjectPsbPmiOnEnable needs PSB and PMI preservation, CPUID.14H.0:EBX[6]" },
	{ RTIT_CTL_EVENT_EN, CAP_PT_EVENT, "EventEn needs event trace, CPUID.14H.0:EBX[7]" },
	{ RTIT_CTL_DIS_TNT, CAP_PT_DIS_TNT, "DisTNT needs TNT disable, CPUID.14H.0:EBX[8]" },
	{ RTIT_CTL_TOPA, CAP_PT_TOPA, "ToPA needs CPUID.14H.0:ECX[0]" },
	{ RTIT_CTL_FABRIC_EN, CAP_PT_FABRIC, "FabricEn needs trace transport, CPUID.14H.0:ECX[3]" },
};

static const char unlisted_mtc[] = "MTCFreq must be a value listed in CPUID.14H.1:EAX[31:16]";

const char *rtit_name(u32 msr)
{
	static const char *const ranges[] = { "RTIT_ADDR0_A", "RTIT_ADDR0_B", "RTIT_ADDR1_A",
					      "RTIT_ADDR1_B", "RTIT_ADDR2_A", "RTIT_ADDR2_B",
					      "RTIT_ADDR3_A", "RTIT_ADDR3_B" };

	switch (msr) {
	case MSR_RTIT_OUTPUT_BASE:
		return "RTIT_OUTPUT_BASE";
	case MSR_RTIT_OUTPUT_MASK_PTRS:
		return "RTIT_OUTPUT_MASK_PTRS";
	case MSR_RTIT_CTL:
		return "RTIT_CTL";
	case MSR_RTIT_STATUS:
		return "RTIT_STATUS";
	case MSR_RTIT_CR3_MATCH:
		return "RTIT_CR3_MATCH";
	default:
		return ranges[msr - MSR_RTIT_ADDR_A(0)];
	}
}

bool rtit_is_documented(const struct x86_caps *caps)
{
	const struct cpuid *leaf = caps->pt;

	return model_has(caps, TRAIT_PT) && leaf->eax <= 1 && !(leaf->ebx & ~BITS(8, 0)) &&
	       !(leaf->ecx & BITS(30, 4));
}

unsigned rtit_ranges(const struct x86_caps *caps)
{
	unsigned count = caps->pt[1].eax & 7;

	return caps->bits & CAP_PT_IP_FILTER ? MIN(count, RTIT_MAX_RANGES) : 0;
}

u16 rtit_values(const struct x86_caps *caps, u64 field)
{
	if (field == RTIT_CTL_MTC_FREQ)
		return caps->bits & CAP_PT_MTC ? (u16)(caps->pt[1].eax >> 16) : 0;
	if (!(caps->bits & CAP_PT_CYC))
		return 0;
	return (u16)(field == RTIT_CTL_PSB_FREQ ? caps->pt[1].ebx >> 16 : caps->pt[1].ebx);
}

static bool listed(const struct x86_caps *caps, u64 ctl, u64 field)
{
	return rtit_values(caps, field) & BIT(FIELD_GET(field, ctl));
}

/* Zero is the value at reset, so it is legal even where the bitmap is empty. */
static bool accepted(const struct x86_caps *caps, u64 ctl, u64 field)
{
	return !(ctl & field) || listed(caps, ctl, field);
}

static const char *range_fault(const struct x86_caps *caps, u64 ctl)
{
	for (unsigned n = 0; n < RTIT_MAX_RANGES; n++) {
		u64 mode = ctl & RTIT_CTL_ADDR_CFG(n);

		if (mode && n >= rtit_ranges(caps))
			return "ADDRn_CFG needs n below the count in CPUID.14H.1:EAX[2:0]";
		if (mode > RTIT_CTL_ADDR_STOP(n))
			return "ADDRn_CFG must be 0, 1 or 2";
	}
	return NULL;
}

const char *rtit_fault(const struct x86_caps *caps, u64 ctl)
{
	u64 output = ctl & (RTIT_CTL_TRACE_EN | RTIT_CTL_TOPA | RTIT_CTL_FABRIC_EN);

	if (!(caps->bits & CAP_PT))
		return "IA32_RTIT_CTL needs Intel PT, CPUID.7.0:EBX[25]";
	if (ctl & RTIT_CTL_RESERVED)
		return "reserved bits must be 0";
	for (size_t i = 0; i < COUNT(requirements); i++)
		if (ctl & requirements[i].bits && !(caps->bits & requirements[i].cap))
			return requirements[i].rule;
	if (!accepted(caps, ctl, RTIT_CTL_MTC_FREQ))
		return unlisted_mtc;
	if (!accepted(caps, ctl, RTIT_CTL_CYC_THRESH))
		return "CycThresh must be a value listed in CPUID.14H.1:EBX[15:0]";
	if (!accepted(caps, ctl, RTIT_CTL_PSB_FREQ))
		return "PSBFreq must be a value listed in CPUID.14H.1:EBX[31:16]";
	if (output == RTIT_CTL_TRACE_EN && !(caps->bits & CAP_PT_SINGLE_RANGE))
		return "tracing without ToPA needs single-range output, CPUID.14H.0:ECX[2]";
	return range_fault(caps, ctl);
}

const char *rtit_refusal(const struct x86_caps *caps, u64 ctl)
{
	const char *fault = rtit_fault(caps, ctl);

	if (fault)
		return fault;
	if (ctl & RTIT_CTL_FUP_ON_PTW && !(ctl & RTIT_CTL_PTW_EN))
		return "FUPonPTW needs PTWEn";
	if (ctl & RTIT_CTL_MTC_EN && !listed(caps, ctl, RTIT_CTL_MTC_FREQ))
		return unlisted_mtc;
	if (ctl & RTIT_CTL_FABRIC_EN)
		return "FabricEn sends the trace where it cannot be read back";
	if (ctl & RTIT_CTL_BRANCH_EN)
		return NULL;
	if (erratum_of(caps, ERRATUM_PT_NEEDS_BRANCH))
		return "tracing with BranchEn clear faults on this part, erratum BDM106";
	if (!(caps->bits & CAP_PT_MTC))
		return "tracing with BranchEn clear needs CPUID.14H.0:EBX[3]";
	return NULL;
}
