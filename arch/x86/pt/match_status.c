/* Packets that give the state of the processor, and those that may come without being asked for. */
#include "arch/x86/pt/match_input.h"

#define CR3_LOW BITS(11, 5)

void match_erratum(struct matcher *m, const char *id, const char *symptom)
{
	m->erratum.id = id;
	m->erratum.symptom = symptom;
}

static bool was_running(const struct matcher *m, u64 address, u64 last)
{
	return address >= m->ip && address <= last;
}

static struct packet mode_packet(const struct matcher *m)
{
	return (struct packet){ .kind = PKT_MODE_EXEC, .value = match_mode_now(m) };
}

static bool pass_mode(struct matcher *m)
{
	if (!match_peek(m, PKT_SET(PKT_MODE_EXEC)) || m->next.first.value != match_mode_now(m))
		return false;
	m->announced = m->next.first.value;
	match_pass(m);
	return true;
}

/* Table 35-26: it may be left out only if it would repeat the last one. */
void match_mode(struct matcher *m, bool due)
{
	u64 reported = m->ctl & RTIT_CTL_BRANCH_EN ? ~0ULL : MODE_EXEC_IF;
	const char *late = m->config->errata.late_state;

	if (pass_mode(m) || !due || !((m->announced ^ match_mode_now(m)) & reported))
		return;
	if (late && !match_peek(m, PKT_SET(PKT_MODE_EXEC)))
		match_erratum(m, late, "MODE.Exec waits for the next PSB+");
	else
		match_expect(m, mode_packet(m));
	m->announced = match_mode_now(m);
}

/* Only a PSB+ in context gives away a hypervisor that hides from CPUID. */
static bool may_be_guest(const struct matcher *m)
{
	return m->config->guest || m->stream.count[PKT_VMCS] || m->ctl & RTIT_CTL_CR3_FILTER ||
	       m->config->status;
}

/*
 * What a PIP should hold, given the one that came. Table 35-24 has zeros for CR3[11:5] under
 * four-level paging, but real parts send those bits.
 */
static struct packet pip_packet(const struct matcher *m, const struct packet *seen)
{
	struct packet pip = { .kind = PKT_PIP, .value = m->cr3 & CR3_ADDRESS };

	if (seen && seen->value & CR3_LOW)
		pip.value |= m->cr3 & CR3_LOW;
	pip.pip.non_root = seen && seen->pip.non_root && may_be_guest(m);
	return pip;
}

void match_pip(struct matcher *m, bool due)
{
	const struct packet *seen = match_peek(m, PKT_SET(PKT_PIP));
	const struct packet pip = pip_packet(m, seen);

	if (due && !seen && m->config->errata.late_state)
		match_erratum(m, m->config->errata.late_state, "no PIP at a change of CR3");
	else if (due || (seen && seen->value == pip.value))
		match_expect(m, pip);
}

/* 35.3.7: PSB+ has a PIP if ContextEn and OS are set. `placed` says that it came just now. */
static void check_psb_pip(struct matcher *m, bool placed)
{
	const struct packet *pip = &m->next.pip;
	const struct packet expected = pip_packet(m, pip);
	bool os = m->ctl & RTIT_CTL_OS;

	if (!pip->size) {
		if (os && placed && m->context_en)
			match_fail(m, m->next.first.offset,
				   "PSB+ has no PIP although OS and ContextEn are set");
	} else if (!os && m->config->errata.pip_without_os) {
		match_erratum(m, m->config->errata.pip_without_os, "PSB+ has a PIP without OS");
	} else if (!os || (placed && !m->context_en)) {
		match_fail(m, pip->offset, "PSB+ has a PIP although OS or ContextEn is clear");
	} else if (placed && pip->value != expected.value) {
		match_fail(m, pip->offset, "the PIP of a PSB+ does not hold CR3");
		mismatch_values(&m->mismatch, pip->value, expected.value, expected.value, true);
	} else if (pip->pip.non_root != expected.pip.non_root) {
		match_fail(m, pip->offset, "the PIP of a PSB+ shows a guest, with no sign of VMX");
	} else if (m->next.vmcs && !pip->pip.non_root && !m->config->guest &&
		   !m->config->vmx_enabled) {
		match_fail(
			m, m->next.first.offset,
			"PSB+ has a VMCS packet, although the processor is not in VMX operation");
	}
}

/*
 * Table 35-29: each change of frequency has a CBR of its own, so that of a PSB+ is no news. Errata
 * may drop one of those, so it takes a change and a change back with neither announced.
 */
static void check_psb_cbr(struct matcher *m)
{
	const struct packet *cbr = &m->next.cbr;
	const u64 cbrs = m->stream.count[PKT_CBR];

	if (cbrs != m->ratios.cbrs + 1 || m->enables != m->ratios.enables)
		m->ratios.before = m->ratios.last = 0;
	if (cbr->value == m->ratios.before && cbr->value != m->ratios.last)
		match_fail(
			m, cbr->offset,
			"the PSB+ before gives a core:bus ratio of %llu, those on either side of it give %llu, and no CBR announces a change",
			m->ratios.last, cbr->value);
	m->ratios.before = m->ratios.last;
	m->ratios.last = cbr->value;
	m->ratios.cbrs = cbrs;
	m->ratios.enables = m->enables;
}

/* Leaves a PSB+ whose FUP belongs to a later operation, or to none. */
static bool pass_psb(struct matcher *m, u64 last)
{
	const struct packet_group *g = &m->next;
	bool first = m->stream.count[PKT_PSB] == 1 && !m->config->status;
	bool unfiltered = !(m->ctl & (RTIT_CTL_ADDR_CFGS | RTIT_CTL_CR3_FILTER)) &&
			  m->ctl & RTIT_CTL_OS && m->ctl & RTIT_CTL_USER;

	/* Most parts send the FUP just ahead of TIP.PGE too (erratum BDM070). */
	if (g->fup.size && !(m->packet_en && was_running(m, g->fup.value, last)))
		return false;
	check_psb_pip(m, g->fup.size || first);
	if (g->cbr.size && !g->cbr.value)
		match_fail(m, g->cbr.offset, "the CBR of a PSB+ gives a core:bus ratio of 0");
	else if (g->cbr.size && g->fup.size && !m->config->errata.late_state)
		check_psb_cbr(m);
	if (g->mode.size && g->mode.value != match_mode_now(m) && !m->entering &&
	    (g->fup.size || unfiltered)) {
		match_fail(m, g->mode.offset, "the MODE.Exec of a PSB+ gives the wrong mode");
		mismatch_values(&m->mismatch, g->mode.value, match_mode_now(m), match_mode_now(m),
				true);
	}
	if (g->mode.size)
		m->announced = g->mode.value;
	m->calls = 0;
	match_pass(m);
	return true;
}

void match_pass_psbs(struct matcher *m, u64 last)
{
	while (match_peek(m, PKT_SET(PKT_PSB)) && pass_psb(m, last))
		;
}

static bool is_unasked(struct matcher *m, const struct packet *p, u64 last)
{
	const u32 suspensions = BIT(CFE_SMI) | BIT(CFE_RSM) | BITS(CFE_VMEXIT_INTR, CFE_VMENTRY);
	bool no_flow = !m->packet_en || m->entering;

	if (p->fup_follows && !(m->context_en && was_running(m, m->next.fup.value, last)))
		return false;
	switch (p->kind) {
	/* A change of frequency, throttling or duty cycling: 35.4.2.22 and table 35-57, case 6. */
	case PKT_PWRE:
		m->paused |= p->pwre.hardware;
		return p->pwre.hardware;
	case PKT_PWRX:
		if (!m->paused || p->pwrx.wake != WAKE_HARDWARE)
			return false;
		m->paused = false;
		return true;
	case PKT_EXSTOP:
	case PKT_VMCS:
		return true;
	case PKT_MODE_TSX:
		return no_flow;
	/* Without BranchEn there is no TIP for a MODE.Exec to bind to, and it may bring a FUP. */
	case PKT_FUP:
		return m->after_mode && !(m->ctl & RTIT_CTL_BRANCH_EN) &&
		       was_running(m, p->value, last);
	/* An SMI or a VM exit that suspends branch tracing earns a retry. These are the others. */
	case PKT_CFE:
		return no_flow && suspensions >> p->cfe.type & 1;
	case PKT_EVD:
		return no_flow && p->evd.type != EVD_PAGE_FAULT;
	default:
		return false;
	}
}

/*
 * Without BranchEn nothing marks where the filters let go. A change of IF that they hide has no
 * MODE.Exec, so one that seems to show it belongs to a later change.
 */
static bool hides_flag_change(const struct matcher *m)
{
	return !(m->ctl & RTIT_CTL_BRANCH_EN) && !(m->context_en && m->filter_en) &&
	       m->mode.interrupts != m->config->interrupts;
}

static bool pass_unasked(struct matcher *m, const struct packet *p, u64 last)
{
	if (p->kind == PKT_PSB)
		return pass_psb(m, last);
	if (p->kind == PKT_MODE_EXEC)
		return (!m->packet_en || m->entering) && !hides_flag_change(m) && pass_mode(m);
	if (!is_unasked(m, p, last))
		return false;
	match_pass(m);
	return true;
}

void match_pass_unasked(struct matcher *m, u64 last)
{
	const struct packet *p;

	while ((p = match_peek(m, ~(PKTS_FLOW | PKT_SET(PKT_PTW)))) && pass_unasked(m, p, last))
		;
}
