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

static enum incident draw_incident(struct pt *t)
{
	struct incidents *in = &t->incidents;

	if (!in->started)
		in->quiet_traces = (unsigned int)draw(t, draw_quiet_traces(t) + 1);
	in->started = true;
	if (in->quiet_traces) {
		in->quiet_traces--;
		return chance(t, 8) ? (enum incident)(INCIDENT_CLOCK_STOP + draw(t, 3))
				    : INCIDENT_NONE;
	}
	if (configured(t, CTL_PWR_EVT_EN) && chance(t, 2))
		return chance(t, 2) ? INCIDENT_SLEEP_OVERFLOW : INCIDENT_ABORTED_SLEEP;
	if (chance(t, 8))
		return INCIDENT_RARE_ERRATUM;
	return t->platform.guest && chance(t, 2) ? INCIDENT_VM_EXIT : INCIDENT_OVERFLOW;
}

void incident_plan(struct pt *t)
{
	struct incidents *in = &t->incidents;

	in->planned = platform_owns(t, t->config.base) ? INCIDENT_NONE : draw_incident(t);
	in->events_to_go = draw(t, SIM_BIT(draw(t, 14)));
	in->packets_to_overflow = in->overflow_events = 0;
}

bool incident_take(struct pt *t, enum incident incident)
{
	struct incidents *in = &t->incidents;

	if (in->planned != incident)
		return false;
	in->planned = INCIDENT_NONE;
	if (incident >= INCIDENT_VM_EXIT)
		in->quiet_traces = draw_quiet_traces(t);
	return true;
}

static void strike(struct pt *t, uint64_t ip)
{
	const struct x86_context context = t->context;

	timing_advance(t, t->cpu->tsc);
	if (incident_take(t, INCIDENT_CLOCK_STOP)) {
		power_stop_clocks(t, ip);
	} else if (incident_take(t, INCIDENT_NEW_FREQUENCY)) {
		power_change_frequency(t, t->timing.ratio ^ 1, ip);
	} else if (incident_take(t, INCIDENT_DUTY_CYCLE)) {
		power_duty_cycle(t, ip);
	} else if (incident_take(t, INCIDENT_VM_EXIT)) {
		flow_suspend(t, false, ip);
		flow_resume(t, false, &context, ip);
	} else if (incident_take(t, INCIDENT_OVERFLOW)) {
		t->incidents.packets_to_overflow = 1 + (unsigned int)draw(t, 4);
	}
}

void incident_between_instructions(struct pt *t, uint64_t ip)
{
	struct incidents *in = &t->incidents;

	if (t->stream.overflowing) {
		if (!--in->overflow_events)
			sync_end_overflow(t, ip);
		return;
	}
	if (configured(t, CTL_CYC_EN) && chance(t, t->style.lone_cycs)) {
		const uint64_t cycles = timing_take_cycles(t);

		if (cycles)
			SEND(t, PK_CYC, .value = cycles);
	}
	if (in->planned && !in->events_to_go-- && t->trigger_en)
		strike(t, ip);
}

/* An overflow can begin in the middle of an event, of PSB+ or of a block. */
void incident_before_packet(struct pt *t, enum packet_kind kind)
{
	struct incidents *in = &t->incidents;

	/* These two can be a trace's last, and would leave no time for the OVF. */
	if (kind == PK_STOP || kind == PK_PAD || --in->packets_to_overflow)
		return;
	t->stream.overflowing = true;
	in->overflow_events = 1 + (unsigned int)draw(t, MAX_OVERFLOW_EVENTS);
}

void incident_before_sleep(struct pt *t)
{
	if (incident_take(t, INCIDENT_SLEEP_OVERFLOW))
		t->incidents.packets_to_overflow = 1 + (unsigned int)draw(t, 4);
}

bool incident_aborts_sleep(struct pt *t)
{
	return incident_take(t, INCIDENT_ABORTED_SLEEP);
}
