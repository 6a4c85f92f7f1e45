/* Nothing enumerates the depth of a legacy stack: it follows the format, or else the core. */
#include "arch/x86/models.h"
#include "arch/x86/pmu/lbr.h"

#define FORMAT_INFO 5
#define FORMAT_TIME 6
#define FORMAT_INFO_NO_TSX 7

static struct lbr_caps legacy_stack(const struct x86_caps *caps)
{
	if (caps->lbr_format == FORMAT_INFO || caps->lbr_format == FORMAT_INFO_NO_TSX)
		return (struct lbr_caps){ 32, MSR_LEGACY_LBR_FROM, MSR_LEGACY_LBR_TO, 0xdc0, true };
	if (caps->lbr_format == FORMAT_TIME)
		return (struct lbr_caps){ 32, MSR_LEGACY_LBR_FROM, MSR_LEGACY_LBR_TO, 0, true };
	switch (core_of(caps)) {
	case CORE_CORE2:
		return (struct lbr_caps){ 4, 0x40, 0x60, 0, false };
	case CORE_BONNELL:
		return (struct lbr_caps){ 8, 0x40, 0x60, 0, false };
	case CORE_SILVERMONT:
		return (struct lbr_caps){ 8, 0x40, 0x60, 0, true };
	case CORE_KNIGHTS_LANDING:
		return (struct lbr_caps){ 8, MSR_LEGACY_LBR_FROM, MSR_LEGACY_LBR_TO, 0, true };
	case CORE_NEHALEM:
	case CORE_WESTMERE:
	case CORE_SANDY_BRIDGE:
	case CORE_IVY_BRIDGE:
	case CORE_HASWELL:
	case CORE_BROADWELL:
		return (struct lbr_caps){ 16, MSR_LEGACY_LBR_FROM, MSR_LEGACY_LBR_TO, 0, true };
	default:
		return (struct lbr_caps){ 0 };
	}
}

struct lbr_caps lbr_enumerate(const struct x86_caps *caps)
{
	u32 depths = (u32)FIELD_GET(LEAF1C_DEPTHS, caps->lbr.eax);

	if (caps->bits & CAP_ARCH_LBR && depths)
		return (struct lbr_caps){ 8 * (32 - (u32)__builtin_clz(depths)), MSR_ARCH_LBR_FROM,
					  MSR_ARCH_LBR_TO, 0x1200, false };
	return caps->bits & CAP_LEGACY_LBR ? legacy_stack(caps) : (struct lbr_caps){ 0 };
}
