/* What each branch and event must leave in a trace (SDM vol. 3, Tables 35-55 to 35-59). */
#include "arch/x86/pt/match_input.h"

static bool traces(const struct tracker *k, u64 ctl_bit)
{
	return k->ctl & ctl_bit;
}

static bool traces_bits(const struct tracker *k)
{
	return traces(k, RTIT_CTL_BRANCH_EN) && !traces(k, RTIT_CTL_DIS_TNT);
}

static void take_fup(struct tracker *k, u64 at)
{
	if (intake_expect(k, PKT_FUP, at) && k->stop.value != at)
		intake_fail(k, k->stop.offset, "the FUP holds 0x%llx, not 0x%llx", k->stop.value,
			    at);
	intake_pass(k);
}

/* Judges the FUP, if any, that the packet in k->stop announces. */
static void check_own_fup(struct tracker *k, bool wanted, u64 at)
{
	if (k->stop.fup_follows != wanted)
		intake_fail(k, k->stop.offset, "the IP bit is %d for the instruction at 0x%llx",
			    k->stop.fup_follows, at);
	else if (wanted && k->stop_ip != at)
		intake_fail(k, k->stop.offset, "its FUP holds 0x%llx, not 0x%llx", k->stop_ip, at);
}

static u64 mode_now(const struct tracker *k)
{
	return k->width | (k->interrupts && traces(k, RTIT_CTL_EVENT_EN) ? MODE_EXEC_IF : 0);
}

static void take_mode(struct tracker *k, u64 at)
{
	if (intake_expect(k, PKT_MODE_EXEC, at) && k->stop.value != mode_now(k))
		intake_fail(k, k->stop.offset, "MODE.Exec should hold %llu after 0x%llx",
			    mode_now(k), at);
	intake_pass(k);
}

/* Without BranchEn there is no TIP for a MODE.Exec to bind to, and it may bring a FUP instead. */
static void take_unbound_mode(struct tracker *k, u64 at, u64 to)
{
	take_mode(k, at);
	if (intake_next_is(k, PKT_FUP))
		take_fup(k, k->stop.value == at ? at : to);
}

/* The CFE of a transfer that leaves IF as given, and all that follows it up to the TIP. */
static void take_event(struct tracker *k, const struct delivery *d, u8 type, bool interrupts)
{
	bool branches = traces(k, RTIT_CTL_BRANCH_EN), events = traces(k, RTIT_CTL_EVENT_EN);
	bool shares_fup = branches && type == CFE_INTR;
	bool mode_due = events && interrupts != k->interrupts;

	k->interrupts = interrupts;
	if (mode_due && !branches &&
	    intake_next_is(k, PKT_MODE_EXEC)) { /* the order is not given */
		take_unbound_mode(k, d->at, d->handler);
		mode_due = false;
	}
	if (events && type == CFE_INTR && d->vector == VECTOR_PF && !d->software) {
		if (intake_expect(k, PKT_EVD, d->at) &&
		    (k->stop.evd.type != EVD_PAGE_FAULT || k->stop.value != d->address))
			intake_fail(k, k->stop.offset, "the EVD should give a fault at 0x%llx",
				    d->address);
		intake_pass(k);
	}
	if (events && intake_expect(k, PKT_CFE, d->at)) {
		if (k->stop.cfe.type != type && !(d->software && k->stop.cfe.type == CFE_SWINTR))
			intake_fail(k, k->stop.offset, "the CFE should have type %u", type);
		if (type == CFE_INTR && k->stop.cfe.vector != d->vector)
			intake_fail(k, k->stop.offset, "the CFE should have vector %u", d->vector);
		check_own_fup(k, !shares_fup, d->at);
		intake_pass(k);
	}
	if (shares_fup)
		take_fup(k, d->at);
	if (mode_due && branches)
		take_mode(k, d->at);
	else if (mode_due)
		take_unbound_mode(k, d->at, d->handler);
	if (branches)
		intake_target(k, d->at, d->handler);
	k->ip = d->handler;
	k->branches++;
}

/* An SMI or a VM exit that suspends branch tracing makes the driver retry. These show the others.
 */
static bool shows_suspension(const struct tracker *k)
{
	const u32 types = BIT(CFE_SMI) | BIT(CFE_RSM) | BITS(CFE_VMEXIT_INTR, CFE_VMENTRY);
	const struct packet *p = &k->stop;

	if (traces(k, RTIT_CTL_BRANCH_EN))
		return false;
	if (p->kind == PKT_MODE_EXEC)
		return p->value == mode_now(k) && k->stream.count[PKT_CBR] != k->cbrs;
	return (p->kind == PKT_CFE && types >> p->cfe.type & 1) ||
	       (p->kind == PKT_EVD && p->evd.type != EVD_PAGE_FAULT);
}

/* Takes a PSB+ or a pause of the core, if it came between k->ip and the instruction at `last`. */
static bool take_aside(struct tracker *k, u64 last)
{
	const u32 asides = PKT_SET(PKT_PSB) | (PKTS_POWER & ~PKT_SET(PKT_MWAIT));

	if (!(PKT_SET(k->stop.kind) & asides || shows_suspension(k)) ||
	    (k->stop_ip && (k->stop_ip < k->ip || k->stop_ip > last)))
		return false;
	if (k->stop.kind == PKT_PSB) {
		if (k->stop_mode && k->stop_mode != mode_now(k))
			intake_fail(k, k->stop.offset, "the MODE.Exec of PSB+ should hold %llu",
				    mode_now(k));
		k->calls = 0;
	}
	intake_pass(k);
	return true;
}

static void take_asides(struct tracker *k, u64 last)
{
	while (intake_stopped(k) && take_aside(k, last))
		;
}

static bool interruption_is_next(struct tracker *k, u64 at)
{
	const struct interruption *i = &k->interruption;

	if (!i->at || i->at < k->ip || i->at > at || !intake_stopped(k))
		return false;
	if (k->stop.kind == PKT_MODE_EXEC)
		return !traces(k, RTIT_CTL_BRANCH_EN) && k->stop.value != mode_now(k);
	return k->stop.kind == PKT_FUP || (k->stop.kind == PKT_CFE && k->stop.cfe.type == CFE_INTR);
}

/* Execution has gone straight to `at`. Takes what happened on the way. */
static void arrive(struct tracker *k, u64 at, u64 reach)
{
	struct interruption *i = &k->interruption;

	take_asides(k, at + reach);
	if (interruption_is_next(k, at)) {
		if (i->at == at && k->stop.kind == PKT_FUP && k->stop.value - at <= reach)
			k->stop.value = at;
		take_event(k, &(struct delivery){ i->at, i->handler, .vector = i->vector },
			   CFE_INTR, false);
		take_asides(k, i->iret);
		take_event(k, &(struct delivery){ .at = i->iret, .handler = i->at }, CFE_IRET,
			   true);
		i->at = 0;
		take_asides(k, at + reach);
	}
}

void track_enable(struct tracker *k, u64 at, u64 next)
{
	u64 cbrs = k->cbrs;

	k->ip = at; /* most parts put a FUP for the WRMSR in the first PSB+ (erratum BDM070) */
	k->enables++;
	k->calls = 0;
	take_asides(k, next);
	if (intake_next_is(k, PKT_MODE_EXEC) && traces(k, RTIT_CTL_BRANCH_EN))
		take_mode(k, at);
	else if (intake_next_is(k, PKT_MODE_EXEC) && k->stop.value == mode_now(k))
		take_unbound_mode(k, at, next);
	take_asides(k, next);
	if (traces(k, RTIT_CTL_BRANCH_EN)) {
		if (intake_expect(k, PKT_TIP_PGE, at) && k->stop.value != next)
			intake_fail(k, k->stop.offset, "TIP.PGE holds 0x%llx, not 0x%llx",
				    k->stop.value, next);
		intake_pass(k);
		take_asides(k, next);
		if (k->stream.count[PKT_CBR] == cbrs)
			intake_fail(k, intake_offset(k), "no CBR came with the enable at 0x%llx",
				    at);
	}
	k->ip = next;
}

void track_disable(struct tracker *k, u64 at)
{
	arrive(k, at, 0);
	if (traces(k, RTIT_CTL_BRANCH_EN)) {
		take_fup(k, at);
		if (intake_expect(k, PKT_TIP_PGD, at) && k->stop.ip.bytes)
			intake_fail(k, k->stop.offset,
				    "TIP.PGD has an IP although TraceEn is clear");
		intake_pass(k);
	}
	k->ip = 0;
}

void track_enter(struct tracker *k, const struct envelope *e, u64 workload)
{
	track_enable(k, e->enabling, e->enabled);
	track_indirect_call(k, e->calling, workload);
}

void track_leave(struct tracker *k, const struct envelope *e, u64 at)
{
	track_return(k, at, e->returned, RETURN_PLAIN);
	track_disable(k, e->disabling);
}

bool track_end(struct tracker *k)
{
	take_asides(k, 0);
	if (k->interruption.at)
		intake_fail(k, 0, "nothing shows the interrupt at 0x%llx", k->interruption.at);
	intake_finish(k);
	if (k->stream.count[PKT_CBR] < k->enables ||
	    (traces(k, RTIT_CTL_TSC_EN) && k->stream.count[PKT_TSC] < k->enables))
		intake_fail(k, 0, "one of %llu enables came without its CBR or TSC", k->enables);
	return !k->failed;
}

void track_conditional(struct tracker *k, u64 at, bool taken, u64 to)
{
	arrive(k, at, 0);
	if (traces_bits(k)) {
		intake_bit(k, at, taken);
		k->branches++;
	}
	k->ip = to;
}

void track_jump(struct tracker *k, u64 at, u64 to)
{
	arrive(k, at, 0);
	k->ip = to;
}

void track_call(struct tracker *k, u64 at, u64 to)
{
	track_jump(k, at, to);
	k->calls = MIN(k->calls + 1, RETURN_STACK_DEPTH);
}

void track_indirect_jump(struct tracker *k, u64 at, u64 to)
{
	arrive(k, at, k->fup_reach);
	if (traces(k, RTIT_CTL_BRANCH_EN)) {
		intake_target(k, at, to);
		k->branches++;
	}
	k->ip = to;
}

void track_indirect_call(struct tracker *k, u64 at, u64 to)
{
	track_indirect_jump(k, at, to);
	k->calls = MIN(k->calls + 1, RETURN_STACK_DEPTH);
}

void track_mode_change(struct tracker *k, u64 at, u64 to, u8 width)
{
	arrive(k, at, k->fup_reach);
	k->width = width;
	if (traces(k, RTIT_CTL_BRANCH_EN))
		take_mode(k, at);
	track_indirect_jump(k, at, to);
}

static const char *why_not_compressed(const struct tracker *k, enum return_kind kind)
{
	if (traces(k, RTIT_CTL_DIS_RETC))
		return "DisRETC is set";
	if (kind == RETURN_FORGED)
		return "it does not go back to its CALL";
	return k->calls ? NULL : "its CALL is not among the last 64 since a PSB or an enable";
}

void track_return(struct tracker *k, u64 at, u64 to, enum return_kind kind)
{
	const struct target *next;
	const char *reason;

	arrive(k, at, k->fup_reach);
	k->ip = to;
	if (!traces(k, RTIT_CTL_BRANCH_EN))
		return;
	reason = why_not_compressed(k, kind);
	next = intake_peek_target(k);
	/* The manual never defers the TIP of a RET. Some parts seem to, so that must be clear. */
	if (next->ip == to && (reason || kind != RETURN_RECURSIVE || next->bits_before == k->bit)) {
		intake_target(k, at, to);
		k->branches++;
	} else if (reason && k->bit < k->lists.bit_count && next->bits_before != k->bit) {
		intake_fail(k, intake_offset(k), "the RET at 0x%llx has no TIP, although %s", at,
			    reason);
	} else if (reason || (traces_bits(k) && next->ip && next->bits_before == k->bit)) {
		intake_target(k, at, to); /* says what is wrong */
	} else if (traces_bits(k)) {
		intake_bit(k, at, true);
		k->branches++;
		k->compressed_returns++;
	}
	k->calls -= k->calls > 0;
}

void track_delivery(struct tracker *k, const struct delivery *d)
{
	arrive(k, d->at, 0);
	take_event(k, d, CFE_INTR, false);
}

void track_iret(struct tracker *k, u64 at, u64 to, bool interrupts)
{
	arrive(k, at, 0);
	take_event(k, &(struct delivery){ .at = at, .handler = to }, CFE_IRET, interrupts);
}

void track_flag(struct tracker *k, u64 at, u64 next, bool interrupts)
{
	bool changed = interrupts != k->interrupts;

	arrive(k, at, 0);
	k->interrupts = interrupts;
	if (changed && traces(k, RTIT_CTL_EVENT_EN)) {
		take_mode(k, at);
		take_fup(k, next);
	}
	k->ip = next;
}

void track_ptwrite(struct tracker *k, u64 at, u64 value, unsigned bytes)
{
	arrive(k, at, 0);
	if (!traces(k, RTIT_CTL_PTW_EN) || !intake_expect(k, PKT_PTW, at))
		return;
	if (k->stop.value != value || k->stop.ptw.bytes != bytes)
		intake_fail(k, k->stop.offset, "the PTW should hold the %u bytes 0x%llx", bytes,
			    value);
	check_own_fup(k, traces(k, RTIT_CTL_FUP_ON_PTW), at);
	intake_pass(k);
	k->ip = at;
}
