/*
 * The rules on time (SDM vol. 3, 35.4.2.11 to 35.4.2.13 and 35.8.3).
 *
 * The TSC is the crystal clock times a fixed rate, plus an offset that software may have set, so
 * only differences are compared. Where the rate is not given, the trace itself narrows it down.
 */
#include "lib/decode/pt_internal.h"

#define CTL_MTC_FREQ BITS(17, 14)

#define RATE_SHIFT 24
#define EDGE_SLACK 2 /* TSC ticks: a rate that is no whole number rounds the FastCounter */
/*
 * The TSC is read some 42 core cycles before its packet is sent, and MTCs overtake it meanwhile.
 * This many TSC ticks cover a core at a twentieth of the TSC's rate.
 */
#define TSC_LAG 1024
#define CTC_RANGE BIT(16)
/* No crystal runs at more than a sixteenth of the TSC, so the CTC cannot wrap in this time. */
#define UNWRAPPED_TICKS (16 * CTC_RANGE)
#define COMPARABLE_TICKS BIT(63 - RATE_SHIFT)

/* How many MTCs may come between an enable and its TSC or CBR. */
#define ENABLE_PATIENCE 4
/* How many packets of any kind may come between a TIP.PGE and a PSB+ that is late. */
#define LATE_PSB_PATIENCE 32

void clock_init(struct stream *s)
{
	const struct stream_facts *f = &s->facts;

	if (f->tsc_ticks && f->ctc_ticks) {
		s->clock.rate_low = ((u64)f->tsc_ticks << RATE_SHIFT) / f->ctc_ticks;
		s->clock.rate_high = s->clock.rate_low + 1;
	}
}

/* The TSC counts modulo 2^56 in a packet. */
static s64 tsc_difference(u64 later, u64 earlier)
{
	return (s64)((later - earlier) << 8) >> 8;
}

static unsigned int mtc_shift(const struct stream *s)
{
	return (unsigned int)FIELD_GET(CTL_MTC_FREQ, s->facts.ctl);
}

/* The MTCs since the last TMA must not have counted past tsc. */
static void check_periods(struct stream *s, const struct packet *p, u64 tsc)
{
	const struct stream_clock *c = &s->clock;
	s64 ticks = tsc_difference(tsc, c->edge) + EDGE_SLACK;
	u64 crystal;

	if (!s->facts.ctl || !c->have_tma || !c->rate_low || ticks < 0 ||
	    (u64)ticks >= COMPARABLE_TICKS)
		return;
	crystal = ((u64)ticks << RATE_SHIFT) / c->rate_low + (c->ctc & (BIT(mtc_shift(s)) - 1));
	if (c->periods > (crystal + 2) >> mtc_shift(s))
		stream_fault(s, RULE_TIME, p, "the MTCs before count more time than has passed");
}

static void step_tsc(struct stream *s, const struct packet *p)
{
	struct stream_clock *c = &s->clock;
	const struct stream_facts *f = &s->facts;

	if (c->have_tsc && !c->several_guests && tsc_difference(p->value, c->tsc) < 0) {
		stream_fault(s, RULE_TIME, p, "the TSC runs backwards");
		c->have_tma = false;
	}
	if (f->tsc_last && (tsc_difference(p->value, f->tsc_first) < 0 ||
			    tsc_difference(f->tsc_last, p->value) < 0))
		stream_fault(s, RULE_TIME, p, "the TSC is not between the RDTSCs around the trace");
	check_periods(s, p, p->value + TSC_LAG);
	c->tsc = p->value;
	c->have_tsc = c->tma_due = true;
	c->mtc_early = false;
}

/* Whether some rate that is still possible fits both differences. If so, narrows the rate. */
static bool rate_fits(struct stream_clock *c, s64 difference, u16 ctc_difference)
{
	u64 least = (u64)MAX(difference - EDGE_SLACK, 0) << RATE_SHIFT;
	u64 most = (u64)MAX(difference + EDGE_SLACK, 0) << RATE_SHIFT;
	u64 crystal = ctc_difference;

	if (difference > (s64)COMPARABLE_TICKS)
		return true;
	if (c->rate_low) {
		u64 fewest = least / c->rate_high, latest = most / c->rate_low;

		crystal = fewest + (u16)(ctc_difference - fewest);
		if (crystal > latest)
			return false;
		if (crystal + CTC_RANGE <= latest) /* the number of wraps is unknown */
			return true;
	} else if (difference > (s64)UNWRAPPED_TICKS) {
		return true;
	}
	if (!crystal)
		return !least;
	if (most / crystal + 1 < c->rate_low)
		return false;
	if (least >= crystal) {
		c->rate_high = MIN(c->rate_low ? c->rate_high : ~0ULL, most / crystal + 1);
		c->rate_low = MIN(MAX(c->rate_low, least / crystal), c->rate_high);
	}
	return true;
}

/* With MTCFreq known, the TMA says where the MTCs start counting. */
static void count_first_mtc(struct stream *s)
{
	struct stream_clock *c = &s->clock;
	unsigned int shift = mtc_shift(s);
	u64 known = 0xff & 0xffffU >> shift;

	c->periods = (u64)(c->mtc - (c->ctc >> shift)) & known;
	if (c->periods + 2 > known) /* it was under way when the TMA was taken */
		c->periods = 0;
	c->mtc_since_tma = true;
}

static void step_tma(struct stream *s, const struct packet *p)
{
	struct stream_clock *c = &s->clock;
	u64 edge = c->tsc - p->tma.fast;

	if (!c->tma_due) {
		if (!s->resuming)
			stream_fault(s, RULE_TIME, p, "TMA without a TSC");
		return;
	}
	stream_learn(s, PKT_MTC, true);
	if (s->facts.tsc_ticks && c->rate_high && p->tma.fast > (c->rate_high >> RATE_SHIFT) + 1)
		stream_fault(s, RULE_TIME, p, "the FastCounter is longer than a crystal tick");
	if (c->have_tma && !c->several_guests &&
	    !rate_fits(c, tsc_difference(edge, c->edge), (u16)(p->value - c->ctc))) {
		stream_fault(s, RULE_TIME, p, "the TSC and the crystal clock advanced differently");
		c->rate_low = c->rate_high = 0;
		clock_init(s);
	}
	c->edge = edge;
	c->ctc = (u16)p->value;
	c->periods = 0;
	c->have_tma = true;
	c->tma_due = c->mtc_since_tma = false;
	if (c->mtc_early)
		count_first_mtc(s);
}

/*
 * MTCs may be skipped, so a step forwards proves nothing. Any step is possible at an enable, where
 * an MTC can come ahead of the TSC or CBR that gives the enable away. Where those are in
 * a PSB+ that follows the TIP.PGE, flow packets can come ahead of them too.
 */
static void step_mtc(struct stream *s, const struct packet *p)
{
	struct stream_clock *c = &s->clock;
	u8 step = (u8)(p->value - c->mtc);

	if (c->have_mtc && (!step || step > 128) && !c->odd_patience) {
		c->odd_offset = p->offset;
		c->odd_patience = c->after_pge ? LATE_PSB_PATIENCE : ENABLE_PATIENCE;
	}
	if (!c->odd_patience)
		c->after_pge = false;
	c->mtc = (u8)p->value;
	c->have_mtc = true;
	c->mtc_early = c->tma_due;
	if (c->mtc_since_tma)
		c->periods += step ? step : 256;
	else
		count_first_mtc(s);
}

static void report_odd_mtc(struct stream *s)
{
	const struct packet odd = { .offset = s->clock.odd_offset, .kind = PKT_MTC };

	stream_fault(s, RULE_TIME, &odd, "an MTC repeats or runs backwards");
	s->clock.odd_patience = 0;
}

static void miss_tma(struct stream *s, const struct packet *p)
{
	if (!stream_learn(s, PKT_MTC, false))
		stream_fault(s, RULE_TIME, p, "the TSC before has no TMA although MTCs are on");
	else if (p->kind == PKT_TSC && p->value == s->clock.tsc)
		stream_fault(s, RULE_TIME, p, "a TSC is repeated");
	s->clock.tma_due = false;
}

#define QUIET (PKTS_FILLER | PKT_SET(PKT_CYC))
#define LOSS (PKT_SET(PKT_OVF) | PKT_SET(PKT_BAD))
#define RESTART (PKT_SET(PKT_PSB) | PKT_SET(PKT_TSC) | PKT_SET(PKT_CBR) | LOSS)
/* The TMA follows its TSC at once, but the order in PSB+ is free. */
#define BEFORE_TMA (PKT_SET(PKT_MTC) | PKT_SET(PKT_TMA) | LOSS)
#define ENDS_STATUS (PKT_SET(PKT_PSBEND) | PKT_SET(PKT_TSC))

void clock_step(struct stream *s, const struct packet *p)
{
	struct stream_clock *c = &s->clock;
	u32 kind = PKT_SET(p->kind);

	if (kind & QUIET)
		return;
	if (c->tma_due && (s->in_psb ? kind & ENDS_STATUS : !(kind & BEFORE_TMA)))
		miss_tma(s, p);
	if (p->kind == PKT_TIP_PGE && !c->after_pge) {
		c->after_pge = true;
		c->odd_patience = c->odd_patience ? LATE_PSB_PATIENCE : 0;
	}
	if (kind & RESTART) {
		c->have_mtc = false;
		c->odd_patience = 0;
	} else if (c->odd_patience && ((kind & PKTS_FLOW && !c->after_pge) || !--c->odd_patience)) {
		report_odd_mtc(s);
	}
	if (kind & LOSS)
		c->tma_due = c->have_tma = false;
	else if (p->kind == PKT_TSC)
		step_tsc(s, p);
	else if (p->kind == PKT_TMA)
		step_tma(s, p);
	else if (p->kind == PKT_MTC)
		step_mtc(s, p);
	else if (p->kind == PKT_VMCS && !s->facts.tsc_last)
		c->several_guests = true; /* the host and each guest have their own TSC offset */
}

u32 clock_inert(const struct stream *s)
{
	const struct stream_clock *c = &s->clock;

	if (c->tma_due || c->odd_patience)
		return QUIET;
	return c->have_mtc && c->mtc_since_tma && !c->after_pge ? ~0U : ~PKT_SET(PKT_MTC);
}

void clock_finish(struct stream *s, const struct packet *end)
{
	if (s->facts.to_end && s->clock.odd_patience)
		report_odd_mtc(s);
	if (s->facts.to_end && s->clock.tma_due)
		miss_tma(s, end);
	if (s->facts.tsc_last)
		check_periods(s, end, s->facts.tsc_last);
}
