/* The registers of Intel's two kinds of LBR stack (SDM vol. 3, 19.4.8 and chapter 20). */
#ifndef ARCH_X86_PMU_LBR_H
#define ARCH_X86_PMU_LBR_H

#include "arch/x86/caps.h"

#define MSR_LBR_SELECT 0x1c8
#define MSR_LBR_TOS 0x1c9
#define MSR_LEGACY_LBR_FROM 0x680 /* of entry 0, from Nehalem on */
#define MSR_LEGACY_LBR_TO 0x6c0
#define MSR_LBR_DEPTH 0x14cf
#define MSR_ARCH_LBR_FROM 0x1500
#define MSR_ARCH_LBR_TO 0x1600
#define LEAF1C_DEPTHS BITS(7, 0) /* of CPUID.1CH:EAX. Bit n: 8 * (n + 1) entries */
#define LBR_CTL_ENABLE BIT(0)
#define LBR_CTL_RINGS BITS(2, 1)
#define LBR_CTL_TYPES BITS(22, 16)

struct lbr_caps {
	u32 depth; /* the greatest; 0 if there is no stack, or none that is known */
	u32 from_msr, to_msr, info_msr; /* of entry 0; 0 where there is none */
	bool has_select;		/* MSR_LBR_SELECT */
};

/* Touches no hardware. */
struct lbr_caps lbr_enumerate(const struct x86_caps *caps);

/* Empties the stack, at its greatest depth and with no filter. It must be stopped. */
void lbr_clear(struct check *t);

/* Records every branch of every ring. */
void lbr_start(struct check *t);
void lbr_stop(struct check *t);

#endif
