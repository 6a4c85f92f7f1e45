/* What the files behind pt_rules.h share. */
#ifndef LIB_DECODE_PT_INTERNAL_H
#define LIB_DECODE_PT_INTERNAL_H

#include "lib/decode/pt_rules.h"

void stream_fault(struct stream *s, enum stream_rule rule, const struct packet *p,
		  const char *what);

/* Notes that the configuration does or does not produce a kind. False if that contradicts it. */
static inline bool stream_learn(struct stream *s, enum packet_kind kind, bool present)
{
	u32 *learnt = present ? &s->present : &s->absent;
	u32 *opposite = present ? &s->absent : &s->present;
	bool agrees = !(*opposite & PKT_SET(kind));

	*learnt |= PKT_SET(kind);
	*opposite &= ~PKT_SET(kind);
	return agrees;
}

/*
 * The kinds that would now break no rule and change nothing but the counts. That is promised for
 * a TIP only if it has an IP, for an MTC only if it is clock.mtc + 1 and clock_tick() is told,
 * and for a PTW only together with the FUP that it announces.
 */
u32 stream_inert(const struct stream *s);

void config_init(struct stream *s);
void config_step(struct stream *s, const struct packet *p);
void config_close_psb(struct stream *s, const struct packet *p, bool enabled);
u32 config_inert(const struct stream *s);

void clock_init(struct stream *s);
void clock_step(struct stream *s, const struct packet *p);
void clock_finish(struct stream *s, const struct packet *end);
u32 clock_inert(const struct stream *s);

static inline void clock_tick(struct stream *s, u64 mtcs)
{
	s->clock.mtc = (u8)(s->clock.mtc + mtcs);
	s->clock.periods += mtcs;
}

#endif
