/* The order and compression of packets: TNT, deferred TIPs and Last IP (SDM 35.4.2.1 to 3). */
#include "host/sim/x86/pt/unit.h"

#define SHORT_TNT_BITS 6U
#define LONG_TNT_BITS 47U

#define KIND(k) (UINT64_C(1) << (k))
#define CYC_ELIGIBLE                                                                               \
	(KIND(PK_TIP) | KIND(PK_PGE) | KIND(PK_PGD) | KIND(PK_MODE_EXEC) | KIND(PK_MODE_TSX) |     \
	 KIND(PK_PIP) | KIND(PK_VMCS) | KIND(PK_OVF) | KIND(PK_MTC) | KIND(PK_TSC) |               \
	 KIND(PK_PTW) | KIND(PK_EXSTOP) | KIND(PK_MWAIT))

static bool form_fits(enum ip_form form, uint64_t ip, uint64_t last_ip)
{
	switch (form) {
	case IP_LOW_16:
		return !((ip ^ last_ip) >> 16);
	case IP_LOW_32:
		return !((ip ^ last_ip) >> 32);
	case IP_SIGNED_48:
		return !((ip + SIM_BIT(47)) >> 48);
	case IP_LOW_48:
		return !((ip ^ last_ip) >> 48);
	default:
		return true;
	}
}

static enum ip_form compress(struct pt *t, uint64_t ip)
{
	static const enum ip_form forms[] = { IP_LOW_16, IP_LOW_32, IP_SIGNED_48, IP_LOW_48,
					      IP_FULL };
	uint64_t i = chance(t, t->choices.wide_ips) ? draw(t, SIM_COUNT(forms)) : 0;

	while (!form_fits(forms[i], ip, t->stream.last_ip) ||
	       (!t->stream.last_ip_known && forms[i] != IP_SIGNED_48 && forms[i] != IP_FULL))
		i++;
	t->stream.last_ip_known = true;
	t->stream.last_ip = ip;
	return forms[i];
}

void queue_put(struct pt *t, const struct packet *p)
{
	struct stream *s = &t->stream;
	const enum ip_form form = packet_has_address(p) ? compress(t, p->value) : IP_FULL;
	const size_t size = wire_encode(&s->encoder, p, form);
	unsigned int copies = 1;

	if (t->choices.reserved_bits)
		wire_set_reserved(&s->encoder, p->kind, vary_bits(t->core));
	if (p->kind == PK_PSB) {
		s->last_ip = 0;
		s->last_ip_known = true;
	}
	s->since_psb += size;
	if (t->core->blind && t->trigger_en)
		copies = blind_on_packet(t, p, s->encoder.bytes, size);
	for (; copies && t->trigger_en; copies--)
		output_write(t, s->encoder.bytes, size);
}

static void pad(struct pt *t)
{
	/* Only padding comes between a TNT and its deferred TIPs. */
	if (!t->stream.deferred_count && chance(t, t->choices.maintenance))
		queue_put(t, &(struct packet){ .kind = PK_MNT, .value = draw(t, UINT32_MAX) });
	if (chance(t, t->choices.padding))
		for (uint64_t n = 1 + draw(t, 7); n; n--)
			queue_put(t, &(struct packet){ .kind = PK_PAD });
}

/* Every packet leaves through here. */
static void emit(struct pt *t, struct packet p)
{
	if (t->disturbances.packets_to_overflow)
		disturb_before_packet(t, p.kind);
	if (!t->trigger_en || t->stream.overflowing)
		return;
	for (unsigned int n = t->faults.any ? faults_on_packet(t, &p) : 1; n; n--)
		queue_put(t, &p);
	if (t->core->vary && !t->faults.silenced)
		pad(t);
}

static void empty_tnt(struct pt *t)
{
	struct stream *s = &t->stream;

	s->tnt = s->tnt_count = s->deferred_count = 0;
	s->tnt_room = t->choices.long_tnts ? LONG_TNT_BITS : SHORT_TNT_BITS;
	if (chance(t, t->choices.partial_tnts))
		s->tnt_room = 1 + (unsigned int)draw(t, s->tnt_room);
}

void queue_start(struct pt *t)
{
	struct stream *s = &t->stream;

	s->first_psb_in = 0;
	s->overflowing = s->last_ip_known = false;
	s->since_psb = (t->config.status & STATUS_BYTE_COUNT) >> STATUS_BYTE_COUNT_SHIFT;
	s->psb_period = UINT64_C(2048) << ctl_field(t->config.ctl, CTL_PSB_FREQ);
	empty_tnt(t);
}

void queue_flush(struct pt *t)
{
	struct stream *s = &t->stream;

	if (!s->tnt_count)
		return;
	emit(t, (struct packet){ PK_TNT, BY_CONDITIONAL, s->tnt, s->tnt_count,
				 s->tnt_count > SHORT_TNT_BITS ||
					 chance(t, t->choices.needless_long_tnts) });
	for (unsigned int i = 0; i < s->deferred_count; i++)
		emit(t, s->deferred[i]);
	empty_tnt(t);
}

static bool cyc_is_due(const struct pt *t)
{
	return configured(t, CTL_CYC_EN) && !t->stream.overflowing &&
	       t->timing.cycles >= t->timing.cyc_threshold;
}

static void emit_cyc(struct pt *t)
{
	if (cyc_is_due(t))
		emit(t, (struct packet){ PK_CYC, t->cause, timing_take_cycles(t), 0, false });
}

void queue_tnt(struct pt *t, bool taken)
{
	struct stream *s = &t->stream;

	if (configured(t, CTL_DIS_TNT))
		return;
	/* The CYC of a TNT times its first branch. */
	if (!s->tnt_count)
		emit_cyc(t);
	s->tnt = s->tnt << 1 | taken;
	if (++s->tnt_count == s->tnt_room)
		queue_flush(t);
}

void queue_deferrable_tip(struct pt *t, uint64_t target)
{
	struct stream *s = &t->stream;
	const struct packet tip = { PK_TIP, t->cause, target, 0, false };

	/* Its CYC would be another packet, and so force the TNT out. */
	if (t->choices.defer_tips && s->tnt_count && s->deferred_count < MAX_DEFERRED &&
	    !cyc_is_due(t))
		s->deferred[s->deferred_count++] = tip;
	else
		queue_send(t, tip);
}

void queue_send(struct pt *t, struct packet p)
{
	queue_flush(t);
	if (CYC_ELIGIBLE & KIND(p.kind))
		emit_cyc(t);
	p.cause = t->cause;
	emit(t, p);
}
