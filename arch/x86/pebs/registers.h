/* The registers behind PEBS (SDM vol. 4; architectural PEBS as Linux programs it). */
#ifndef ARCH_X86_PEBS_REGISTERS_H
#define ARCH_X86_PEBS_REGISTERS_H

#include "arch/x86/caps.h"
#include "arch/x86/pmu/registers.h"

/* Two of the architectural events. */
#define CODE_CYCLES 0x003c
#define CODE_INSTRUCTIONS 0x00c0

/* Reset values, for output to PT. */
#define MSR_RELOAD_FIXED(n) (0x1309 + (n))
#define MSR_RELOAD_PMC(n) (0x14c1 + (n))

/* MSR_PMC_CFG_C */
#define CFG_C_IN_SNAPSHOT BIT(35)
#define CFG_C_SNAPSHOT_GENERAL BIT(36)
#define CFG_C_SNAPSHOT_FIXED BIT(37)
#define CFG_C_LBR BITS(41, 40) /* 8, 16, or as many as IA32_LBR_DEPTH says */
#define CFG_C_XMM BIT(49)
#define CFG_C_REGS BIT(61)
#define CFG_C_MEMORY BIT(62)
#define CFG_C_ENABLE BIT(63)

/* The bits of it that CPUID.23H.4:EBX offers. */
static inline u64 pebs_allowed_config(const struct x86_caps *caps)
{
	return (u64)caps->perfmon_ext[4].ebx << 32;
}

#define GLOBAL_STATUS_ARCH_THRESHOLD BIT(54)

/* MSR_PEBS_ENABLE */
#define PEBS_ENABLE_LATENCY(n) BIT(32 + (n))
#define PEBS_ENABLE_PMI_EACH BIT(60)
#define PEBS_ENABLE_TO_PT BIT(61)
#define PEBS_ENABLE_PRECISE_STORE BIT(63)

/* Its low half is that of a record's first word: see lib/decode/pebs.h. */
#define MSR_PEBS_DATA_CFG 0x3f2
#define DATA_CFG_GENERAL BITS(47, 32)
#define DATA_CFG_FIXED BITS(55, 48)

#define MSR_PEBS_BASE 0x3f4 /* with n for a size of 4 KiB << n */
#define MSR_PEBS_INDEX 0x3f5
#define PEBS_INDEX_UNIT 16
#define PEBS_INDEX_OFFSET BITS(26, 4)
#define PEBS_INDEX_FULL BIT(31)
#define PEBS_INDEX_ENABLE BIT(32)
#define PEBS_INDEX_THRESHOLD BITS(58, 36)

#define MSR_PEBS_LATENCY_THRESHOLD 0x3f6

#endif
