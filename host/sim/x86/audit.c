/* audit=on: did the guest leave the trace and monitoring controls as it found them? */
#include <inttypes.h>

#include "host/sim/x86/apic.h"

#define MSR_RTIT_CTL 0x570
#define MSR_RTIT_STATUS 0x571
#define STATUS_READ_ONLY UINT64_C(7)
#define MSR_IBS_FETCH_CTL 0xc0011030
#define FETCH_COUNT UINT64_C(0xffff0000)

/* Counters, status and the LBR stack are left out: they change by themselves. */
static const struct {
	uint32_t first, count, stride;
	bool moves_while_tracing;
} controls[] = {
	{ 0xe1, 1, 1, false },	  /* UMWAIT_CONTROL */
	{ 0x186, 10, 1, false },  /* PERFEVTSELn */
	{ 0x1a0, 1, 1, false },	  /* MISC_ENABLE */
	{ 0x1c8, 1, 1, false },	  /* LBR_SELECT */
	{ 0x1d9, 1, 1, false },	  /* DEBUGCTL */
	{ 0x38d, 2, 2, false },	  /* FIXED_CTR_CTRL, PERF_GLOBAL_CTRL */
	{ 0x3f1, 2, 1, false },	  /* PEBS_ENABLE, PEBS_DATA_CFG */
	{ 0x3f4, 4, 1, false },	  /* PEBS_BASE, PEBS_INDEX, LD_LAT, FRONTEND */
	{ 0x560, 2, 1, true },	  /* RTIT_OUTPUT_BASE, MASK_PTRS */
	{ 0x570, 2, 2, false },	  /* RTIT_CTL, CR3_MATCH */
	{ 0x571, 1, 1, true },	  /* RTIT_STATUS */
	{ 0x580, 8, 1, false },	  /* RTIT_ADDRn */
	{ 0x600, 1, 1, false },	  /* DS_AREA */
	{ 0xda0, 1, 1, false },	  /* XSS */
	{ 0x1309, 8, 1, false },  /* RELOAD_FIXED_CTRn */
	{ 0x14c1, 10, 1, false }, /* RELOAD_PMCn */
	{ 0x14ce, 2, 1, false },  /* LBR_CTL, LBR_DEPTH */
	{ 0x1901, 32, 4, false }, /* PMC_GPn_CFG_A */
	{ 0x1902, 16, 4, false }, /* PMC_GPn_CFG_B */
	{ 0x1903, 48, 4, false }, /* PMC_GPn_CFG_C, PMC_FXn_CFG_C */

	/* AMD's. */
	{ 0xc000010e, 2, 1, false }, /* LastBranchStackSelect, DebugExtnCtl */
	{ 0xc0000301, 1, 1, false }, /* PerfCntGlobalCtl */
	{ 0xc0010000, 4, 1, false }, /* PerfEvtSeln */
	{ 0xc0010208, 2, 2, false },
	{ 0xc0010015, 1, 1, false }, /* HWCR */
	{ 0xc0010045, 1, 1, false }, /* MC1_CTL_MASK */
	{ 0xc0011020, 1, 1, false }, /* LS_CFG */
	{ 0xc0011030, 2, 3, false }, /* IbsFetchCtl, IbsOpCtl */
};

static uint64_t moving_bits(uint32_t msr)
{
	return msr == MSR_RTIT_STATUS	  ? STATUS_READ_ONLY
	       : msr == MSR_IBS_FETCH_CTL ? FETCH_COUNT
					  : 0;
}

void x86_audit_start(struct x86_thread *t)
{
	uint64_t control = 0;
	bool tracing = x86_rdmsr(t, MSR_RTIT_CTL, &control) && control & 1;

	if (!t->audited)
		t->audited = g_array_new(false, false, sizeof(struct x86_given_msr));
	g_array_set_size(t->audited, 0);
	for (size_t i = 0; i < SIM_COUNT(controls); i++) {
		for (uint32_t n = 0; n < controls[i].count; n++) {
			struct x86_given_msr msr = { controls[i].first + n * controls[i].stride,
						     0 };

			if (!(tracing && controls[i].moves_while_tracing) &&
			    x86_rdmsr(t, msr.index, &msr.value))
				g_array_append_val(t->audited, msr);
		}
	}
}

void x86_audit_finish(struct x86_thread *t)
{
	static unsigned int changed;

	for (guint i = 0; i < t->audited->len; i++) {
		const struct x86_given_msr *was =
			&g_array_index(t->audited, struct x86_given_msr, i);
		uint64_t value;

		if (!x86_rdmsr(t, was->index, &value) ||
		    !((value ^ was->value) & ~moving_bits(was->index)))
			continue;
		sim_say(NULL, "audit: cpu %u: MSR %#x was %#" PRIx64 ", is %#" PRIx64,
			t->cpu.core.index, was->index, was->value, value);
		changed++;
	}
	for (unsigned int i = 0; i < X86_EXTENDED_LVTS; i++) {
		if (t->extended_lvt[i] == LVT_MASKED)
			continue;
		sim_say(NULL, "audit: cpu %u: extended LVT entry %u was masked, is %#x",
			t->cpu.core.index, i, t->extended_lvt[i]);
		changed++;
	}
	if (t->cpu.core.index == x86_package.count - 1)
		sim_say(NULL, "audit: %u registers changed", changed);
}
