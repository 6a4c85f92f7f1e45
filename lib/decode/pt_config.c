/* The rules that tie packets to the configuration, as it is given or as the trace shows it. */
#include "lib/decode/pt_internal.h"

/* The bits of IA32_RTIT_CTL that decide which packets can appear. */
#define CTL_CYC BIT(1)
#define CTL_OS BIT(2)
#define CTL_USER BIT(3)
#define CTL_POWER BIT(4)
#define CTL_FUP_ON_PTW BIT(5)
#define CTL_CR3_FILTER BIT(7)
#define CTL_MTC BIT(9)
#define CTL_TSC BIT(10)
#define CTL_PTW BIT(12)
#define CTL_BRANCH BIT(13)
#define CTL_EVENT BIT(31)
#define CTL_NO_TNT BIT(55)

static u32 kinds_ruled_out(u64 ctl)
{
	static const struct {
		u64 any_of;
		u32 kinds;
	} needs[] = {
		{ CTL_CYC, PKT_SET(PKT_CYC) },
		{ CTL_POWER, PKTS_POWER },
		{ CTL_MTC, PKT_SET(PKT_MTC) | PKT_SET(PKT_TMA) },
		{ CTL_TSC, PKT_SET(PKT_TSC) | PKT_SET(PKT_TMA) },
		{ CTL_PTW, PKT_SET(PKT_PTW) },
		{ CTL_BRANCH, PKTS_FLOW | PKT_SET(PKT_MODE_TSX) },
		{ CTL_BRANCH | CTL_EVENT, PKT_SET(PKT_MODE_EXEC) },
		{ CTL_EVENT, PKTS_EVENT },
	};
	u32 kinds = ctl & CTL_NO_TNT ? PKT_SET(PKT_TNT) : 0;

	for (size_t i = 0; i < COUNT(needs); i++)
		if (!(ctl & needs[i].any_of))
			kinds |= needs[i].kinds;
	return kinds;
}

void config_init(struct stream *s)
{
	if (!s->facts.ctl)
		return;
	s->absent = kinds_ruled_out(s->facts.ctl);
	s->present = ~s->absent & (PKT_SET(PKT_TSC) | PKT_SET(PKT_MTC));
}

static const char *against_facts(const struct stream *s, const struct packet *p)
{
	const struct stream_facts *f = &s->facts;

	switch (p->kind) {
	case PKT_PIP:
		/* Broadwell sends one in PSB+ regardless (erratum BDM066). */
		if (f->ctl && !(f->ctl & CTL_OS) && !s->in_psb)
			return "PIP although OS is clear";
		/* The manual has zeros for CR3[11:5], but Skylake sends those bits too. */
		if (f->cr3 && p->value != (f->cr3 & BITS(51, 12)) &&
		    p->value != (f->cr3 & BITS(51, 5)))
			return "PIP does not hold CR3";
		return NULL;
	case PKT_PTW:
		if (f->ctl && p->fup_follows != !!(f->ctl & CTL_FUP_ON_PTW))
			return "the IP bit of a PTW differs from FUPonPTW";
		return NULL;
	case PKT_MODE_EXEC:
		if (f->ctl && !(f->ctl & CTL_EVENT) && p->value & MODE_EXEC_IF)
			return "MODE.Exec shows IF although EventEn is clear";
		if (f->only_64bit && (p->value & 3) != MODE_EXEC_64)
			return "MODE.Exec does not say 64-bit";
		return NULL;
	case PKT_MODE_TSX:
		return f->only_64bit && p->value ? "MODE.TSX shows a transaction" : NULL;
	default:
		return NULL;
	}
}

void config_step(struct stream *s, const struct packet *p)
{
	const char *what = against_facts(s, p);

	if (what)
		stream_fault(s, RULE_CONFIG, p, what);
	if (stream_learn(s, p->kind, true))
		return;
	what = s->facts.ctl ? "this kind of packet is not enabled"
			    : "an earlier PSB+ or TSC showed this kind of packet to be off";
	stream_fault(s, RULE_CONFIG, p, what);
}

void config_close_psb(struct stream *s, const struct packet *p, bool enabled)
{
	const u64 ctl = s->facts.ctl, filters = CTL_OS | CTL_USER | CTL_CR3_FILTER;
	bool in_context = (ctl & filters) == (CTL_OS | CTL_USER) || enabled;

	if (in_context && ctl & CTL_OS && !(s->psb_kinds & PKT_SET(PKT_PIP)))
		stream_fault(s, RULE_PSB, p, "PSB+ has no PIP although OS is set");
	if (in_context && ctl & CTL_EVENT && !(s->psb_kinds & PKT_SET(PKT_MODE_EXEC)))
		stream_fault(s, RULE_PSB, p, "PSB+ has no MODE.Exec although EventEn is set");
	if (ctl && s->psb_non_root && !(s->psb_kinds & PKT_SET(PKT_VMCS)))
		stream_fault(s, RULE_PSB, p, "PSB+ has a non-root PIP but no VMCS");
}

u32 config_inert(const struct stream *s)
{
	u32 kinds = s->present;

	if (s->facts.ctl || s->facts.cr3)
		kinds &= ~PKT_SET(PKT_PIP);
	if (s->facts.ctl && !(s->facts.ctl & CTL_FUP_ON_PTW))
		kinds &= ~PKT_SET(PKT_PTW);
	return kinds;
}
