/* The unit as the core sees it, and what CPUID says that it can do (SDM 35.3.1). */
#include "host/sim/x86/pt/unit.h"

static uint64_t writable_ctl(const struct rtit_caps *caps)
{
	static const struct {
		uint32_t feature;
		uint64_t bits;
	} optional[] = {
		{ HAS_CR3_FILTER, CTL_CR3_FILTER },
		{ HAS_CYC,
		  CTL_CYC_EN | CTL_FIELD_MASK(CTL_CYC_THRESH) | CTL_FIELD_MASK(CTL_PSB_FREQ) },
		{ HAS_MTC, CTL_MTC_EN | CTL_FIELD_MASK(CTL_MTC_FREQ) },
		{ HAS_PTWRITE, CTL_PTW_EN | CTL_FUP_ON_PTW },
		{ HAS_POWER_EVENTS, CTL_PWR_EVT_EN },
		{ HAS_PRESERVATION, CTL_INJECT_ON_ENABLE },
		{ HAS_EVENT_TRACE, CTL_EVENT_EN },
		{ HAS_DIS_TNT, CTL_DIS_TNT },
	};
	uint64_t bits =
		CTL_TRACE_EN | CTL_OS | CTL_USER | CTL_TSC_EN | CTL_DIS_RETC | CTL_BRANCH_EN;

	for (size_t i = 0; i < SIM_COUNT(optional); i++)
		if (caps->features & optional[i].feature)
			bits |= optional[i].bits;
	for (unsigned int n = 0; n < caps->ranges; n++)
		bits |= CTL_FIELD_MASK(CTL_ADDR_CFG(n));
	if (caps->outputs & OUT_TOPA)
		bits |= CTL_TOPA;
	if (caps->outputs & OUT_FABRIC)
		bits |= CTL_FABRIC_EN;
	return bits;
}

static void read_caps(struct rtit_caps *caps, const struct x86_identity *id)
{
	const struct x86_cpuid main = x86_leaf(id, 0x14, 0);
	const struct x86_cpuid sub = main.eax ? x86_leaf(id, 0x14, 1) : (struct x86_cpuid){ 0 };

	if (!(x86_leaf(id, 7, 0).ebx & SIM_BIT(25)))
		return;
	*caps = (struct rtit_caps){
		.present = true,
		.features = main.ebx,
		.outputs = main.ecx,
		.ranges = main.ebx & HAS_IP_FILTER ? MIN(sub.eax & 7, RTIT_RANGES) : 0,
		.mtc_freqs = (uint16_t)(sub.eax >> 16),
		.cyc_threshs = (uint16_t)sub.ebx,
		.psb_freqs = (uint16_t)(sub.ebx >> 16),
		.status_writable = STATUS_ERROR | STATUS_STOPPED,
	};
	caps->ctl_writable = writable_ctl(caps);
	if (caps->features & HAS_PRESERVATION)
		caps->status_writable |= STATUS_PEND_PSB | STATUS_PEND_PMI;
	if (caps->features & HAS_CYC)
		caps->status_writable |= STATUS_BYTE_COUNT;
}

static void reset(struct x86_cpu *cpu)
{
	struct pt *t = cpu->pt;
	const bool warm = t;

	if (!warm)
		t = cpu->pt = g_new(struct pt, 1);
	else
		wire_encoder_close(&t->stream.encoder);
	*t = (struct pt){ .cpu = cpu, .core = &cpu->core, .msr.ptrs = PTRS_LOWER_MASK };
	t->flow.sent_mode = MODE_UNKNOWN;
	wire_encoder_open(&t->stream.encoder);
	read_caps(&t->caps, cpu->id);
	faults_select(t);
	defects_on_reset(t);
	x86_watch(cpu, X86_UNIT_PT, 0);
	if (t->caps.present)
		platform_begin(t, warm);
}

static void finish(struct x86_cpu *cpu)
{
	wire_encoder_close(&cpu->pt->stream.encoder);
	g_clear_pointer(&cpu->pt, g_free);
}

static void retire(struct x86_cpu *cpu, const struct x86_step *step)
{
	struct pt *t = cpu->pt;

	if (!t->trigger_en)
		return;
	if (t->filter_unsettled)
		t->filter_unsettled =
			step->insn->mnemonic == ZYDIS_MNEMONIC_LFENCE ? 0 : t->filter_unsettled - 1;
	if (step->insn->branch != X86_NO_BRANCH && step->insn->branch != X86_INT)
		flow_branch(t, step);
	else if (step->insn->flags & (X86_CHANGES_CONTEXT | X86_WRITES_CR3))
		flow_change_context(t, step);
	else
		power_wait_retires(t, step);
}

static void event(struct x86_cpu *cpu, const struct x86_event *e)
{
	struct pt *t = cpu->pt;

	/* Only the platform's own trace, which nobody can read, runs while a CPU is started. */
	if (e->kind == X86_EVENT_INIT || e->kind == X86_EVENT_SIPI)
		return;
	if (t->trigger_en)
		defects_on_event(t, e);
	if (e->kind == X86_EVENT_RSM)
		flow_resume(t, true, &e->after, traced_ip(t, &e->after, e->to));
	else if (t->trigger_en && e->kind == X86_EVENT_SMI)
		flow_suspend(t, true, traced_ip(t, &e->before, e->from));
	else if (t->trigger_en)
		flow_event(t, e);
}

static void ptwrite(struct x86_cpu *cpu, uint64_t payload, unsigned int bytes)
{
	struct pt *t = cpu->pt;

	if (t->trigger_en)
		flow_ptwrite(t, payload, bytes, traced_ip(t, &t->context, cpu->step.ip));
}

static void clocks_stopped(struct x86_cpu *cpu, uint64_t since, uint64_t ip)
{
	struct pt *t = cpu->pt;

	if (!t->trigger_en)
		return;
	timing_advance(t, since);
	power_stop_clocks(t, traced_ip(t, &t->context, ip));
}

bool tracer_active(const struct x86_cpu *cpu)
{
	return cpu->pt && (cpu->pt->msr.ctl & CTL_TRACE_EN);
}

const struct x86_unit pt_unit = {
	.reset = reset,
	.finish = finish,
	.rdmsr = rtit_read,
	.wrmsr = rtit_write,
	.ptwrite = ptwrite,
	.xsaves = rtit_xsaves,
	.xrstors = rtit_xrstors,
	.retire = retire,
	.event = event,
	.sleep = power_sleep,
	.wake = power_wake,
	.clocks_stopped = clocks_stopped,
};
