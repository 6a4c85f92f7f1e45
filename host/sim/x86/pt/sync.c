/* What comes between instructions and lets a decoder start afresh: PSB+ and OVF (SDM 35.3.7, 8). */
#include "host/sim/x86/pt/unit.h"

/* An arbitrary page, for the VMCS of a hypervisor that --vary pretends to be under. */
#define VMCS_ADDRESS UINT64_C(0x7654321000)

enum status_part {
	PART_TIME,
	PART_VMCS,
	PART_PIP,
	PART_TSX,
	PART_MODE,
	PART_FUP,
	PARTS
};

static void send_status_part(struct pt *t, enum status_part part, uint64_t ip)
{
	switch (part) {
	case PART_TIME:
		timing_send_status(t);
		break;
	case PART_VMCS:
		if (t->platform.guest && t->context_en)
			SEND(t, PK_VMCS, .value = VMCS_ADDRESS);
		break;
	case PART_PIP:
		flow_send_pip(t);
		break;
	case PART_TSX:
		if (t->choices.tsx_in_psb && t->context_en && configured(t, CTL_BRANCH_EN))
			SEND(t, PK_MODE_TSX);
		break;
	case PART_MODE:
		if (t->packet_en || (t->context_en && configured(t, CTL_EVENT_EN)))
			flow_send_mode(t);
		break;
	default:
		if (t->packet_en)
			SEND(t, PK_FUP, .value = ip);
	}
}

void sync_send_psb(struct pt *t, uint64_t ip)
{
	const enum packet_cause cause = t->cause;
	const uint64_t first = t->choices.shuffle_psb ? draw(t, PARTS) : 0;

	queue_flush(t);
	t->cause = BY_PSB;
	t->stream.since_psb = t->stream.first_psb_in = 0;
	t->flow.return_depth = 0;
	t->msr.status &= ~STATUS_PEND_PSB;
	SEND(t, PK_PSB);
	for (uint64_t i = 0; i < PARTS; i++) {
		send_status_part(t, (enum status_part)((first + i) % PARTS), ip);
		if (chance(t, PARTS))
			timing_advance(t, t->cpu->tsc);
	}
	SEND(t, PK_PSBEND);
	t->cause = cause;
	t->stream.psb_period =
		choices_psb_period(t, UINT64_C(2048) << ctl_field(t->config.ctl, CTL_PSB_FREQ));
}

void sync_end_overflow(struct pt *t, uint64_t ip)
{
	const enum packet_cause cause = t->cause;

	if (!t->stream.overflowing)
		return;
	queue_flush(t);
	t->stream.overflowing = false;
	t->flow.return_depth = 0;
	t->cause = BY_PLATFORM;
	SEND(t, PK_OVF);
	if (t->packet_en)
		SEND(t, PK_FUP, .value = ip);
	t->cause = cause;
}

void sync_catch_up(struct pt *t, enum packet_cause cause, uint64_t ip)
{
	struct stream *s = &t->stream;

	if (s->first_psb_in && !--s->first_psb_in)
		s->since_psb = s->psb_period;
	if (!s->overflowing &&
	    (s->since_psb >= s->psb_period || chance(t, t->choices.extra_psbs))) {
		timing_approach(t);
		sync_send_psb(t, t->flow.block_start && !chance(t, 2) ? t->flow.block_start : ip);
	}
	if (cause == BY_INTERRUPT)
		timing_approach(t);
	else
		timing_advance(t, t->cpu->tsc);
	if (t->core->vary)
		disturb_between_instructions(t, ip);
}
