/* Power events (SDM 35.2.3, 35.4.2.22 to 25 and Table 35-57). */
#include "host/sim/x86/pt/unit.h"

/* C-states as MWAIT hints: the state less one, then the sub-state. */
#define STATE_C1 0x00U
#define STATE_C01 0xf0U
/* No core goes deeper than C6, which the parts with power events number 2 here. */
#define STATE_DEEPEST 0x20U

static void send_exstop(struct pt *t, uint64_t ip)
{
	SEND(t, PK_EXSTOP, .flag = t->context_en);
	if (t->context_en)
		SEND(t, PK_FUP, .value = ip);
}

static unsigned int resolved(uint8_t state, uint8_t substate)
{
	const unsigned int code = (unsigned int)state << 4 | substate;

	return state != X86_C0 && code > STATE_DEEPEST ? STATE_DEEPEST : code;
}

static void send_pwrx(struct pt *t, unsigned int core_state, unsigned int reason)
{
	SEND(t, PK_PWRX, .value = (core_state & 0xf0) | core_state >> 4, .extra = reason);
}

static enum packet_cause cause_of(const struct x86_sleep *sleep)
{
	if (sleep->kind == X86_SLEEP_HLT)
		return BY_HLT;
	return sleep->kind == X86_SLEEP_MWAIT ? BY_MWAIT : BY_UMWAIT;
}

void power_sleep(struct x86_cpu *cpu, const struct x86_sleep *sleep)
{
	struct pt *t = cpu->pt;
	const uint64_t ip = traced_ip(t, &t->context, cpu->step.ip);
	const unsigned int state = resolved(sleep->state, sleep->substate);
	const bool mwait = sleep->kind == X86_SLEEP_MWAIT;

	if (!t->trigger_en)
		return;
	errata_on_sleep(t, sleep);
	sync_begin_event(t, cause_of(sleep), ip);
	t->sleep.slept = sleep->kind >= X86_SLEEP_TPAUSE;
	t->sleep.aborted = mwait && disturb_aborts_sleep(t);
	disturb_before_sleep(t);
	if (!configured(t, CTL_PWR_EVT_EN))
		return;
	if (sleep->kind != X86_SLEEP_HLT && t->context_en && !t->sleep.aborted)
		SEND(t, PK_MWAIT, .value = mwait ? sleep->hints : 0, .extra = sleep->extensions);
	/* A busy sibling thread holds this one in C1 until it sleeps too. */
	if (mwait && sleep->state && t->choices.busy_sibling) {
		SEND(t, PK_PWRE, .value = STATE_C1);
		send_exstop(t, ip);
		SEND(t, PK_PWRE, .value = state);
	} else {
		SEND(t, PK_PWRE, .value = state);
		send_exstop(t, ip);
	}
}

static unsigned int wake_reason(struct pt *t, enum x86_wake wake)
{
	static const unsigned int reasons[] = {
		[X86_WAKE_INTERRUPT] = WAKE_INTERRUPT,
		[X86_WAKE_DEADLINE] = WAKE_DEADLINE,
		[X86_WAKE_STORE] = WAKE_STORE,
		[X86_WAKE_OTHER] = 0,
	};

	if (t->sleep.aborted || (wake == X86_WAKE_INTERRUPT && t->choices.reasonless_wakes))
		return 0;
	return reasons[wake];
}

void power_wake(struct x86_cpu *cpu, const struct x86_sleep *sleep)
{
	struct pt *t = cpu->pt;

	if (!t->trigger_en)
		return;
	t->cause = cause_of(sleep);
	timing_resume(t);
	if (configured(t, CTL_PWR_EVT_EN))
		send_pwrx(t, resolved(t->choices.core_stays_awake ? X86_C0 : sleep->core_state, 0),
			  wake_reason(t, sleep->wake));
	errata_on_wake(t, sleep);
}

/* In C0.1 the clocks run on. No packet is owed, but some parts send one. */
void power_wait_retires(struct pt *t, const struct x86_step *step)
{
	const uint64_t ip = traced_ip(t, &step->before, step->ip);

	if (step->insn->mnemonic != ZYDIS_MNEMONIC_TPAUSE &&
	    step->insn->mnemonic != ZYDIS_MNEMONIC_UMWAIT)
		return;
	if (!t->sleep.slept && t->choices.light_sleep && configured(t, CTL_PWR_EVT_EN)) {
		sync_begin_event(t, BY_UMWAIT, ip);
		if (t->choices.light_sleep == PK_EXSTOP)
			send_exstop(t, ip);
		else
			SEND(t, PK_PWRE, .value = STATE_C01);
	}
	t->sleep.slept = false;
}

void power_stop_clocks(struct pt *t, uint64_t ip)
{
	t->cause = BY_PLATFORM;
	t->flow.block_start = 0;
	if (configured(t, CTL_PWR_EVT_EN))
		send_exstop(t, ip);
	timing_resume(t);
}

void power_change_frequency(struct pt *t, uint8_t ratio, uint64_t ip)
{
	t->cause = BY_PLATFORM;
	t->timing.ratio = ratio;
	x86_set_core_ratio(t->cpu, ratio);
	if (t->choices.runs_through_changes)
		SEND(t, PK_CBR, .value = ratio);
	else
		power_stop_clocks(t, ip);
}

void power_duty_cycle(struct pt *t, uint64_t ip)
{
	t->cause = BY_PLATFORM;
	if (configured(t, CTL_PWR_EVT_EN)) {
		SEND(t, PK_PWRE, .value = STATE_DEEPEST, .flag = true);
		send_exstop(t, ip);
	}
	timing_resume(t);
	if (configured(t, CTL_PWR_EVT_EN))
		send_pwrx(t, STATE_DEEPEST, WAKE_HARDWARE);
}
