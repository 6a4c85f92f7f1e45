/* RDMSR, WRMSR, XSAVES and XRSTORS of the RTIT registers (SDM 35.2.8; vol. 1, 13.5.6). */
#include "host/sim/x86/pt/unit.h"

#define XSAVE_WORDS 9

static const uint32_t xsave_layout[XSAVE_WORDS] = {
	RTIT_CTL,     RTIT_OUTPUT_BASE, RTIT_OUTPUT_MASK_PTRS, RTIT_STATUS,	 RTIT_CR3_MATCH,
	RTIT_ADDR0_A, RTIT_ADDR0_A + 1, RTIT_ADDR0_A + 2,      RTIT_ADDR0_A + 3,
};

static bool is_rtit(uint32_t msr)
{
	return msr == RTIT_OUTPUT_BASE || msr == RTIT_OUTPUT_MASK_PTRS ||
	       (msr >= RTIT_CTL && msr <= RTIT_CR3_MATCH) ||
	       (msr >= RTIT_ADDR0_A && msr < RTIT_ADDR0_A + 2 * RTIT_RANGES);
}

/* NULL if this CPU lacks the register. */
static uint64_t *find_register(struct pt *t, uint32_t msr)
{
	const bool to_memory = t->caps.outputs & (OUT_TOPA | OUT_SINGLE_RANGE);

	if (!t->caps.present)
		return NULL;
	switch (msr) {
	case RTIT_CTL:
		return &t->msr.ctl;
	case RTIT_STATUS:
		return &t->msr.status;
	case RTIT_OUTPUT_BASE:
		return to_memory ? &t->msr.base : NULL;
	case RTIT_OUTPUT_MASK_PTRS:
		return to_memory ? &t->msr.ptrs : NULL;
	case RTIT_CR3_MATCH:
		return t->caps.features & HAS_CR3_FILTER ? &t->msr.cr3_match : NULL;
	default:
		msr -= RTIT_ADDR0_A;
		return msr < 2 * t->caps.ranges ? &t->msr.addr[msr] : NULL;
	}
}

/* Zero is the reset value, so it is legal whatever the bitmap says. */
static bool field_is_legal(uint64_t ctl, unsigned int field, unsigned int bitmap)
{
	return (bitmap | 1) >> ctl_field(ctl, field) & 1;
}

static bool ctl_is_legal(const struct rtit_caps *caps, uint64_t ctl)
{
	if (ctl & ~caps->ctl_writable)
		return false;
	for (unsigned int n = 0; n < RTIT_RANGES; n++)
		if (ctl_field(ctl, CTL_ADDR_CFG(n)) > ADDR_CFG_STOP)
			return false;
	if ((ctl & (CTL_TRACE_EN | CTL_TOPA | CTL_FABRIC_EN)) == CTL_TRACE_EN &&
	    !(caps->outputs & OUT_SINGLE_RANGE))
		return false;
	return field_is_legal(ctl, CTL_MTC_FREQ, caps->mtc_freqs) &&
	       field_is_legal(ctl, CTL_CYC_THRESH, caps->cyc_threshs) &&
	       field_is_legal(ctl, CTL_PSB_FREQ, caps->psb_freqs);
}

static bool value_is_legal(const struct pt *t, uint32_t msr, uint64_t value)
{
	const struct rtit_caps *caps = &t->caps;
	const uint64_t sign_bits = ~UINT64_C(0) << (t->cpu->linear_bits - 1);

	switch (msr) {
	case RTIT_CTL:
		return ctl_is_legal(caps, value);
	case RTIT_STATUS:
		return !(value & ~(caps->status_writable | STATUS_ENABLES));
	case RTIT_OUTPUT_BASE:
		return !(value & PTRS_LOWER_MASK) && !(value >> t->cpu->physical_bits);
	case RTIT_OUTPUT_MASK_PTRS:
		return true;
	case RTIT_CR3_MATCH:
		return !(value & CR3_MATCH_RESERVED);
	default:
		return !(value & sign_bits) || (value & sign_bits) == sign_bits;
	}
}

static bool write_is_timely(const struct pt *t, uint32_t msr, uint64_t value)
{
	if (!(t->msr.ctl & CTL_TRACE_EN))
		return true;
	return msr == RTIT_CTL && (value == t->msr.ctl || !(value & CTL_TRACE_EN));
}

static unsigned int what_to_watch(const struct pt *t)
{
	const bool light_sleeps = configured(t, CTL_PWR_EVT_EN) && t->choices.light_sleep;
	const bool fences = (t->faults.errata & RKL008) && t->has_ranges;

	return light_sleeps || fences ? X86_WATCH_ALL : X86_WATCH_BRANCHES;
}

void rtit_start(struct pt *t, uint64_t ctl)
{
	uint64_t pended;

	t->msr.ctl = ctl;
	t->config = t->msr;
	t->timing.began = t->cpu->tsc;
	choices_make(t);
	faults_on_start(t);
	pended = configured(t, CTL_INJECT_ON_ENABLE) ? t->config.status : 0;
	if (pended & STATUS_PEND_PMI)
		output_raise_pmi(t);
	if (t->config.status & (STATUS_ERROR | STATUS_STOPPED))
		return;

	t->trigger_en = true;
	queue_start(t);
	output_open(t);
	if (!t->trigger_en)
		return;
	flow_enable(t, &t->cpu->step,
		    !(t->config.status & STATUS_BYTE_COUNT) || (pended & STATUS_PEND_PSB));
	/* Nobody can read the platform's own trace, so it is not worth slowing the CPU for. */
	if (!platform_owns(t, t->config.base))
		x86_watch(t->cpu, X86_UNIT_PT, what_to_watch(t));
}

static void end_trace(struct pt *t)
{
	const struct x86_step *step = &t->cpu->step;
	const struct stream *s = &t->stream;

	flow_disable(t, traced_ip(t, &step->before, step->ip));
	x86_watch(t->cpu, X86_UNIT_PT, 0);
	if (!t->output.open)
		return;
	output_close(t);
	if (configured(t, CTL_INJECT_ON_ENABLE) && s->since_psb >= s->psb_period)
		t->msr.status |= STATUS_PEND_PSB;
	if (t->caps.features & HAS_CYC) {
		const uint64_t count = s->since_psb + t->choices.uncounted_bytes;

		t->msr.status &= ~STATUS_BYTE_COUNT;
		t->msr.status |= MIN(count << STATUS_BYTE_COUNT_SHIFT, STATUS_BYTE_COUNT);
	}
	faults_on_end(t);
}

static void write_ctl(struct pt *t, uint64_t value)
{
	if (value & ~t->msr.ctl & CTL_TRACE_EN)
		rtit_start(t, value);
	else if (~value & t->msr.ctl & CTL_TRACE_EN)
		end_trace(t);
	t->msr.ctl = value;
}

enum x86_msr_result rtit_write(struct x86_cpu *cpu, uint32_t msr, uint64_t value)
{
	struct pt *t = cpu->pt;
	struct msr_write write = { .msr = msr, .value = value };
	uint64_t *reg;

	if (!is_rtit(msr))
		return X86_MSR_NOT_MINE;
	reg = find_register(t, msr);
	write.legal = reg && value_is_legal(t, msr, value);
	write.timely = write_is_timely(t, msr, value);
	faults_on_write(t, &write);
	if (!write.legal || !write.timely)
		return X86_MSR_FAULT;
	if (msr == RTIT_CTL)
		write_ctl(t, write.value);
	else if (msr == RTIT_STATUS)
		t->msr.status = write.value & ~STATUS_ENABLES;
	else if (msr == RTIT_OUTPUT_MASK_PTRS)
		t->msr.ptrs = write.value | PTRS_LOWER_MASK;
	else if (reg)
		*reg = write.value;
	return X86_MSR_OK;
}

static uint64_t enable_bits(const struct pt *t)
{
	const bool has_filter_en = t->caps.features & HAS_IP_FILTER;

	return (t->trigger_en ? STATUS_TRIGGER_EN : 0) | (t->context_en ? STATUS_CONTEXT_EN : 0) |
	       (t->filter_en && has_filter_en ? STATUS_FILTER_EN : 0);
}

enum x86_msr_result rtit_read(struct x86_cpu *cpu, uint32_t msr, uint64_t *value)
{
	struct pt *t = cpu->pt;
	const uint64_t *reg;

	if (!is_rtit(msr))
		return X86_MSR_NOT_MINE;
	reg = find_register(t, msr);
	*value = 0;
	if (!reg)
		return defects_read_absent(t, msr) ? X86_MSR_OK : X86_MSR_FAULT;
	if (t->output.open)
		output_update_registers(t);
	*value = *reg | (msr == RTIT_STATUS ? enable_bits(t) : 0);
	if (t->msr.ctl & CTL_TRACE_EN)
		*value = choices_stale_read(t, msr, *value);
	*value = faults_on_read(t, msr, *value);
	return X86_MSR_OK;
}

bool rtit_xsaves(struct x86_cpu *cpu, uint8_t area[X86_PT_XSAVE_BYTES])
{
	struct pt *t = cpu->pt;
	uint64_t state[XSAVE_WORDS] = { t->msr.ctl };
	uint64_t used = 0;

	write_ctl(t, t->msr.ctl & ~CTL_TRACE_EN);
	for (size_t i = 1; i < XSAVE_WORDS; i++)
		rtit_read(cpu, xsave_layout[i], &state[i]);
	faults_on_xsaves(t, state);
	memset(area, 0, X86_PT_XSAVE_BYTES);
	memcpy(area, state, sizeof(state));
	for (size_t i = 0; i < XSAVE_WORDS; i++)
		used |= state[i] &
			~(xsave_layout[i] == RTIT_OUTPUT_MASK_PTRS ? PTRS_LOWER_MASK : 0);
	return used;
}

bool rtit_xrstors(struct x86_cpu *cpu, const uint8_t *area)
{
	uint64_t state[XSAVE_WORDS] = { 0 };

	if (tracer_active(cpu))
		return false;
	if (area)
		memcpy(state, area, sizeof(state));
	/* CTL comes last, since it may start a trace. */
	for (size_t i = XSAVE_WORDS; i--;)
		if (find_register(cpu->pt, xsave_layout[i]) &&
		    rtit_write(cpu, xsave_layout[i], state[i]) != X86_MSR_OK)
			return false;
	return true;
}
