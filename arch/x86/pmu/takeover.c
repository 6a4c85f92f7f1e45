#include "arch/x86/pmu/takeover.h"
#include "arch/x86/pmu/enumerate.h"

static void add(struct msr_controls *controls, struct msr_control control)
{
	controls->list[controls->count++] = control;
}

static void add_amd_controls(const struct x86_caps *caps, struct msr_controls *controls)
{
	if (caps->bits & CAP_IBS_FETCH)
		add(controls, (struct msr_control){ .msr = MSR_IBS_FETCH_CTL });
	/* On family 10h, disabling with a period left can give an endless interrupt (420). */
	if (caps->bits & CAP_IBS_OP)
		add(controls, (struct msr_control){ .msr = MSR_IBS_OP_CTL, .last = IBS_OP_ENABLE });
	if (caps->bits & CAP_AMD_BRS)
		add(controls, (struct msr_control){ .msr = MSR_AMD_DEBUG_EXTN_CTL,
						    .enables = DEBUG_EXTN_BRS_ENABLE,
						    .ones = DEBUG_EXTN_BRS_ONES });
	else if (caps->bits & CAP_AMD_LBR_V2)
		add(controls, (struct msr_control){ .msr = MSR_AMD_DEBUG_EXTN_CTL,
						    .enables = DEBUG_EXTN_LBR_ENABLE });
}

/* In the order of stopping: PEBS may be writing into the PT stream. */
void pmu_list_controls(const struct x86_caps *caps, struct msr_controls *controls)
{
	struct pmu_caps pmu = pmu_enumerate(caps);

	*controls = (struct msr_controls){
		.status_msr = pmu.status_msr,
		.status_reset_msr = pmu.status_reset_msr,
		.status_set_msr = pmu.status_set_msr,
		.overflow_bits = pmu.counters,
	};
	if (pmu.control_msr)
		add(controls, (struct msr_control){ .msr = pmu.control_msr });
	else
		FOR_EACH_PMC(n, pmu.counters)
			add(controls, (struct msr_control){ .msr = pmu_select_msr(&pmu, n) });
	if (caps->bits & CAP_PEBS_DS)
		add(controls, (struct msr_control){ .msr = MSR_PEBS_ENABLE });
	if (caps->bits & CAP_PT)
		add(controls, (struct msr_control){ .msr = MSR_RTIT_CTL });
	if (caps->bits & (CAP_INTEL | CAP_AMD))
		add(controls, (struct msr_control){ .msr = MSR_DEBUGCTL });
	if (caps->bits & CAP_ARCH_LBR)
		add(controls, (struct msr_control){ .msr = MSR_LBR_CTL });
	add_amd_controls(caps, controls);
}
