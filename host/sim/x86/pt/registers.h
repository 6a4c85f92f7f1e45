/* The RTIT registers and CPUID leaf 14H (SDM 35.2.8 and 35.3.1). */
#ifndef SIM_X86_PT_REGISTERS_H
#define SIM_X86_PT_REGISTERS_H

#include "host/sim/core.h"

#define RTIT_OUTPUT_BASE 0x560
#define RTIT_OUTPUT_MASK_PTRS 0x561
#define PTRS_LOWER_MASK UINT64_C(0x7f)

#define RTIT_CTL 0x570
#define CTL_TRACE_EN SIM_BIT(0)
#define CTL_CYC_EN SIM_BIT(1)
#define CTL_OS SIM_BIT(2)
#define CTL_USER SIM_BIT(3)
#define CTL_PWR_EVT_EN SIM_BIT(4)
#define CTL_FUP_ON_PTW SIM_BIT(5)
#define CTL_FABRIC_EN SIM_BIT(6)
#define CTL_CR3_FILTER SIM_BIT(7)
#define CTL_TOPA SIM_BIT(8)
#define CTL_MTC_EN SIM_BIT(9)
#define CTL_TSC_EN SIM_BIT(10)
#define CTL_DIS_RETC SIM_BIT(11)
#define CTL_PTW_EN SIM_BIT(12)
#define CTL_BRANCH_EN SIM_BIT(13)
#define CTL_EVENT_EN SIM_BIT(31)
#define CTL_DIS_TNT SIM_BIT(55)
#define CTL_INJECT_ON_ENABLE SIM_BIT(56)

/* The four-bit fields, by their lowest bit. */
#define CTL_MTC_FREQ 14U
#define CTL_CYC_THRESH 19U
#define CTL_PSB_FREQ 24U
#define CTL_ADDR_CFG(n) (32U + 4U * (n))
#define CTL_FIELD_MASK(field) (UINT64_C(15) << (field))
#define ADDR_CFG_FILTER 1
#define ADDR_CFG_STOP 2

static inline unsigned int ctl_field(uint64_t ctl, unsigned int field)
{
	return (unsigned int)(ctl >> field) & 15;
}

#define RTIT_STATUS 0x571
#define STATUS_FILTER_EN SIM_BIT(0)
#define STATUS_CONTEXT_EN SIM_BIT(1)
#define STATUS_TRIGGER_EN SIM_BIT(2)
#define STATUS_ENABLES (STATUS_FILTER_EN | STATUS_CONTEXT_EN | STATUS_TRIGGER_EN)
#define STATUS_ERROR SIM_BIT(4)
#define STATUS_STOPPED SIM_BIT(5)
#define STATUS_PEND_PSB SIM_BIT(6)
#define STATUS_PEND_PMI SIM_BIT(7)
#define STATUS_BYTE_COUNT_SHIFT 32
#define STATUS_BYTE_COUNT (UINT64_C(0x1ffff) << STATUS_BYTE_COUNT_SHIFT)

#define RTIT_CR3_MATCH 0x572
#define CR3_MATCH_RESERVED UINT64_C(0x1f)
#define CR3_ADDRESS UINT64_C(0x000ffffffffff000)
#define CR3_FROM_BIT_5 UINT64_C(0x000fffffffffffe0)
#define CR3_COMPARED UINT64_C(0xfffffffffffff000)

#define RTIT_ADDR0_A 0x580
#define RTIT_RANGES 4U

#define TOPA_END SIM_BIT(0)
#define TOPA_INT SIM_BIT(2)
#define TOPA_STOP SIM_BIT(4)
#define TOPA_SIZE_SHIFT 6
#define TOPA_RESERVED UINT64_C(0xc2a)
#define TOPA_PAGE UINT64_C(4096)

/* CPUID.14H.0:EBX */
#define HAS_CR3_FILTER (1U << 0)
#define HAS_CYC (1U << 1)
#define HAS_IP_FILTER (1U << 2)
#define HAS_MTC (1U << 3)
#define HAS_PTWRITE (1U << 4)
#define HAS_POWER_EVENTS (1U << 5)
#define HAS_PRESERVATION (1U << 6)
#define HAS_EVENT_TRACE (1U << 7)
#define HAS_DIS_TNT (1U << 8)

/* CPUID.14H.0:ECX */
#define OUT_TOPA (1U << 0)
#define OUT_MULTI_ENTRY (1U << 1)
#define OUT_SINGLE_RANGE (1U << 2)
#define OUT_FABRIC (1U << 3)
#define OUT_LINEAR_IP (1U << 31)

struct rtit_registers {
	uint64_t ctl, base, ptrs, status, cr3_match;
	uint64_t addr[2 * RTIT_RANGES];
};

struct rtit_caps {
	bool present;
	uint32_t features; /* HAS_* */
	uint32_t outputs;  /* OUT_* */
	unsigned int ranges;
	uint16_t mtc_freqs, cyc_threshs, psb_freqs; /* legal values, as bitmaps */
	uint64_t ctl_writable, status_writable;
};

#endif
