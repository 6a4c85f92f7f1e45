/* What befalls a trace unasked under --vary. SMIs and NMIs come from the core. */
#include "host/sim/x86/pt/unit.h"

/* Disturbances stay rare enough for a few retries to get past them, as on a working machine. */
#define MIN_QUIET_TRACES 48
#define MAX_QUIET_TRACES 160
#define HARSH_QUIET_TRACES 20 /* with harsh=on: at most, and perhaps none */
#define MAX_OVERFLOW_EVENTS 40

static unsigned int draw_quiet_traces(struct pt *t)
{
	if (t->core->harsh)
		return (unsigned int)draw(t, HARSH_QUIET_TRACES);
	return MIN_QUIET_TRACES + (unsigned int)draw(t, MAX_QUIET_TRACES - MIN_QUIET_TRACES);
}

static enum disturbance draw_disturbance(struct pt *t)
{
	struct disturbances *in = &t->disturbances;

	if (!in->started)
		in->quiet_traces = (unsigned int)draw(t, draw_quiet_traces(t) + 1);
	in->started = true;
	if (in->quiet_traces) {
		in->quiet_traces--;
		return chance(t, 8) ? (enum disturbance)(DISTURBANCE_CLOCK_STOP + draw(t, 3))
				    : DISTURBANCE_NONE;
	}
	if (configured(t, CTL_PWR_EVT_EN) && chance(t, 2))
		return chance(t, 2) ? DISTURBANCE_SLEEP_OVERFLOW : DISTURBANCE_ABORTED_SLEEP;
	if (chance(t, 8))
		return DISTURBANCE_RARE_ERRATUM;
	return t->platform.guest && chance(t, 2) ? DISTURBANCE_VM_EXIT : DISTURBANCE_OVERFLOW;
}

void disturb_plan(struct pt *t)
{
	struct disturbances *in = &t->disturbances;

	in->planned = platform_owns(t, t->config.base) ? DISTURBANCE_NONE : draw_disturbance(t);
	in->events_to_go = draw(t, SIM_BIT(draw(t, 14)));
	in->packets_to_overflow = in->overflow_events = 0;
}

bool disturb_take(struct pt *t, enum disturbance disturbance)
{
	struct disturbances *in = &t->disturbances;

	if (in->planned != disturbance)
		return false;
	in->planned = DISTURBANCE_NONE;
	if (disturbance >= DISTURBANCE_VM_EXIT)
		in->quiet_traces = draw_quiet_traces(t);
	return true;
}

static void strike(struct pt *t, uint64_t ip)
{
	const struct x86_context context = t->context;

	timing_advance(t, t->cpu->tsc);
	if (disturb_take(t, DISTURBANCE_CLOCK_STOP)) {
		power_stop_clocks(t, ip);
	} else if (disturb_take(t, DISTURBANCE_NEW_FREQUENCY)) {
		power_change_frequency(t, t->timing.ratio ^ 1, ip);
	} else if (disturb_take(t, DISTURBANCE_DUTY_CYCLE)) {
		power_duty_cycle(t, ip);
	} else if (disturb_take(t, DISTURBANCE_VM_EXIT)) {
		flow_suspend(t, false, ip);
		flow_resume(t, false, &context, ip);
	} else if (disturb_take(t, DISTURBANCE_OVERFLOW)) {
		t->disturbances.packets_to_overflow = 1 + (unsigned int)draw(t, 4);
	}
}

void disturb_between_instructions(struct pt *t, uint64_t ip)
{
	struct disturbances *in = &t->disturbances;

	if (t->stream.overflowing) {
		if (!--in->overflow_events)
			sync_end_overflow(t, ip);
		return;
	}
	if (configured(t, CTL_CYC_EN) && chance(t, t->choices.lone_cycs)) {
		const uint64_t cycles = timing_take_cycles(t);

		if (cycles)
			SEND(t, PK_CYC, .value = cycles);
	}
	if (in->planned && !in->events_to_go-- && t->trigger_en)
		strike(t, ip);
}

/* An overflow can begin in the middle of an event, of PSB+ or of a block. */
void disturb_before_packet(struct pt *t, enum packet_kind kind)
{
	struct disturbances *in = &t->disturbances;

	/* These two can be a trace's last, and would leave no time for the OVF. */
	if (kind == PK_STOP || kind == PK_PAD || --in->packets_to_overflow)
		return;
	t->stream.overflowing = true;
	in->overflow_events = 1 + (unsigned int)draw(t, MAX_OVERFLOW_EVENTS);
}

void disturb_before_sleep(struct pt *t)
{
	if (disturb_take(t, DISTURBANCE_SLEEP_OVERFLOW))
		t->disturbances.packets_to_overflow = 1 + (unsigned int)draw(t, 4);
}

bool disturb_aborts_sleep(struct pt *t)
{
	return disturb_take(t, DISTURBANCE_ABORTED_SLEEP);
}
