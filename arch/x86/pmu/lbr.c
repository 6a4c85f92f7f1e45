#include "arch/x86/pmu/lbr.h"
#include "arch/x86/pmu/registers.h"

void lbr_clear(struct check *t)
{
	struct lbr_caps lbr = lbr_enumerate(caps_of(t));

	if (has(t, CAP_ARCH_LBR)) {
		msr_write(t, MSR_LBR_DEPTH, lbr.depth);
		return;
	}
	for (u32 i = 0; i < lbr.depth; i++) {
		msr_write(t, lbr.from_msr + i, 0);
		msr_write(t, lbr.to_msr + i, 0);
		if (lbr.info_msr)
			msr_write(t, lbr.info_msr + i, 0);
	}
	msr_preserve(t, MSR_LBR_TOS);
	if (lbr.has_select)
		msr_write(t, MSR_LBR_SELECT, 0);
}

void lbr_start(struct check *t)
{
	if (has(t, CAP_ARCH_LBR))
		msr_write(t, MSR_LBR_CTL,
			  LBR_CTL_ENABLE | (has(t, CAP_LBR_RING_FILTER) ? LBR_CTL_RINGS : 0) |
				  (has(t, CAP_LBR_TYPE_FILTER) ? LBR_CTL_TYPES : 0));
	else
		msr_write(t, MSR_DEBUGCTL, msr_read(t, MSR_DEBUGCTL) | DEBUGCTL_LBR);
}

void lbr_stop(struct check *t)
{
	if (has(t, CAP_ARCH_LBR))
		msr_write(t, MSR_LBR_CTL, 0);
	else
		msr_write(t, MSR_DEBUGCTL, msr_read(t, MSR_DEBUGCTL) & ~DEBUGCTL_LBR);
}
