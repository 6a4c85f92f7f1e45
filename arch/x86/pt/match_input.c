#include "arch/x86/pt/match_input.h"

#define WHOLE_IP 6 /* IPBytes */

static const char *const op_names[OP_KINDS] = {
	[OP_NOT_TAKEN] = "conditional branch",
	[OP_TAKEN] = "conditional branch",
	[OP_JUMP] = "direct JMP",
	[OP_CALL] = "direct CALL",
	[OP_INDIRECT_JUMP] = "indirect JMP",
	[OP_INDIRECT_CALL] = "indirect CALL",
	[OP_RETURN] = "RET",
	[OP_FAR] = "far transfer",
	[OP_IRET] = "IRET",
	[OP_INT] = "INT",
	[OP_EXCEPTION] = "exception",
	[OP_INTERRUPT] = "interrupt",
	[OP_SET_IF] = "CLI, STI or POPF",
	[OP_MOV_CR3] = "MOV to CR3",
	[OP_WRMSR] = "WRMSR",
	[OP_RDMSR] = "RDMSR",
	[OP_PTWRITE] = "PTWRITE",
	[OP_SLEEP] = "sleep",
	[OP_XSAVES] = "XSAVES",
	[OP_XRSTORS] = "XRSTORS",
};

void match_fail(struct matcher *m, u64 offset, const char *format, ...)
{
	va_list args;

	if (m->history.done)
		return;

	struct text what = TEXT(m->mismatch.what);

	m->history.done = true;
	m->mismatch.offset = offset;
	va_start(args, format);
	text_vadd(&what, format, args);
	va_end(args);
}

void match_report_rules(struct matcher *m)
{
	const struct stream_fault *fault = m->stream.faults;
	char observed[PACKET_TEXT_SIZE] = "the end of the trace";
	struct packet_reader r;
	struct packet p;

	if (!m->stream.fault_count)
		return;
	for (r = m->start; reader_next(&r, &p) && p.offset <= fault->offset;)
		if (p.offset == fault->offset)
			packet_format(&p, observed);
	match_fail(m, fault->offset, "the trace breaks the rule '%s': %s\nobserved: %s",
		   stream_rule_name(fault->rule), fault->what, observed);
}

/*
 * Reads what belongs to m->next.first. The stream rules object to anything else on the way. False
 * if the trace ends first.
 */
static bool complete_group(struct matcher *m)
{
	struct packet_group *g = &m->next;
	bool psb = g->first.kind == PKT_PSB, open = psb || g->first.fup_follows;
	struct packet p;

	g->fup.size = g->mode.size = g->pip.size = g->cbr.size = 0;
	g->vmcs = false;
	while (open && reader_next(&m->reader, &p)) {
		stream_step(&m->stream, &p);
		if (p.kind == PKT_FUP)
			g->fup = p;
		else if (p.kind == PKT_MODE_EXEC)
			g->mode = p;
		else if (p.kind == PKT_PIP)
			g->pip = p;
		else if (p.kind == PKT_CBR)
			g->cbr = p;
		else if (p.kind == PKT_VMCS)
			g->vmcs = true;
		else if (p.kind == PKT_OVF)
			g->first = p;
		open = (psb ? m->reader.in_psb : !g->fup.size) && p.kind != PKT_OVF;
	}
	return !open;
}

bool match_refill(struct matcher *m)
{
	u64 before = reader_offset(&m->reader);

	if (m->end != GATHER_FULL || m->history.done)
		return false;
	if (m->target || m->bit >= 8)
		gathered_drop(&m->lists, m->target, m->bit / 8);
	m->targets_dropped += m->target;
	m->bits_dropped += m->bit / 8 * 8;
	m->target = 0;
	m->bit %= 8;
	m->end = stream_gather(&m->stream, &m->reader, &m->lists, &m->next.first);
	if (m->end == GATHER_STOPPED && !complete_group(m))
		m->end = GATHER_END;
	if (m->stream.fault_count)
		match_report_rules(m);
	return !m->history.done && reader_offset(&m->reader) != before;
}

static bool has_bit(const struct matcher *m)
{
	return m->bit < m->lists.bit_count;
}

static bool has_target(const struct matcher *m)
{
	return m->target < m->lists.target_count;
}

/*
 * Finds the first TNT or TIP, as `kinds` says, that is not used up, or else what follows the lists.
 * Returns how many bits of a TNT are unused, 1 for another packet, and 0 at the end of the trace.
 */
static u64 find_unused(const struct matcher *m, u32 kinds, struct packet *p)
{
	u64 bits = m->bits_dropped + m->bit, targets = m->targets_dropped + m->target;
	struct packet_reader r = m->start;

	while (reader_find(&r, kinds, p)) {
		if (p->kind == PKT_TNT && p->tnt.count > bits)
			return p->tnt.count - bits;
		if (p->kind == PKT_TNT)
			bits -= p->tnt.count;
		else if (!targets--)
			return 1;
	}
	*p = m->next.first;
	if (m->end != GATHER_STOPPED)
		p->offset = reader_offset(&r);
	return m->end == GATHER_STOPPED;
}

static bool first_unused(const struct matcher *m, struct packet *p)
{
	bool listed = has_bit(m) || has_target(m);

	return find_unused(m, listed ? PKT_SET(PKT_TNT) | PKT_SET(PKT_TIP) : 0, p);
}

u64 match_offset(const struct matcher *m)
{
	struct packet p;

	first_unused(m, &p);
	return p.offset;
}

static void report_difference(struct matcher *m, u64 offset, const char *expected,
			      const char *observed)
{
	match_fail(m, offset, "the trace is wrong for the %s at 0x%llx\nexpected: %s\nobserved: %s",
		   op_names[m->op->kind], m->op->at, expected, observed);
}

void match_missing(struct matcher *m, const char *expected)
{
	char observed[PACKET_TEXT_SIZE] = "the end of the trace";
	struct packet p;

	if (m->history.done)
		return;
	if (!first_unused(m, &p)) {
		m->history.done = m->cut;
	} else if (p.kind == PKT_PSB && m->next.fup.size) {
		match_fail(m, m->next.fup.offset,
			   "the FUP of a PSB+ names code that was not running");
		mismatch_values(&m->mismatch, m->next.fup.value, m->ip, m->op->at, true);
	} else {
		packet_format(&p, observed);
	}
	report_difference(m, p.offset, expected, observed);
}

void match_bit(struct matcher *m, bool taken)
{
	static const char *const words[] = { "a TNT bit of 0 (not taken)",
					     "a TNT bit of 1 (taken)" };
	struct packet p;

	while (!has_bit(m) && match_refill(m))
		;
	if (!has_bit(m)) {
		match_missing(m, words[taken]);
	} else if (gathered_bits(&m->lists, m->bit) >> 63 == taken) {
		m->bit++;
		m->branches++;
	} else if (!m->history.done) {
		m->bits_after_wrong = (u8)find_unused(m, PKT_SET(PKT_TNT), &p);
		report_difference(m, p.offset, words[taken], words[!taken]);
	}
}

const struct target *match_peek_target(struct matcher *m)
{
	while (!has_target(m) && match_refill(m))
		;
	return m->lists.targets + m->target;
}

static struct packet address_packet(enum packet_kind kind, u64 address)
{
	return (struct packet){ .kind = kind,
				.value = address,
				.ip.bytes = address ? WHOLE_IP : 0 };
}

static void report_wrong(struct matcher *m, struct packet expected, const struct packet *observed)
{
	char text[2][PACKET_TEXT_SIZE];

	packet_format(&expected, text[0]);
	if (!observed) {
		match_missing(m, text[0]);
		return;
	}
	packet_format(observed, text[1]);
	report_difference(m, observed->offset, text[0], text[1]);
}

void match_target(struct matcher *m, u64 to)
{
	const struct target *next = match_peek_target(m);
	s64 bits_late = (s64)(next->bits_before - m->bit);
	struct packet p;

	/* A deferred TIP waits for one TNT at most (35.4.2.3), and may be cut off behind it. */
	if (has_target(m) && next->ip == to && (u64)bits_late <= TNT_MAX_COUNT) {
		m->target++;
		m->branches++;
	} else if (!has_target(m)) {
		m->history.done |= m->cut && m->end == GATHER_END &&
				   m->lists.bit_count - m->bit <= TNT_MAX_COUNT;
		report_wrong(m, address_packet(PKT_TIP, to), NULL);
	} else if (find_unused(m, PKT_SET(PKT_TIP), &p) && next->ip != to) {
		report_wrong(m, address_packet(PKT_TIP, to), &p);
	} else {
		match_fail(m, p.offset, "the TIP of the %s at 0x%llx comes %lld TNT bits too %s",
			   op_names[m->op->kind], m->op->at, MAX(bits_late, -bits_late),
			   bits_late < 0 ? "early" : "late");
	}
}

void match_pass(struct matcher *m)
{
	m->after_mode = m->next.first.kind == PKT_MODE_EXEC;
	if (m->next.first.kind == PKT_TIP_PGD)
		m->cbrs_at_pgd = m->stream.count[PKT_CBR];
	m->end = GATHER_FULL;
}

void match_expect_at(struct matcher *m, struct packet expected, u64 at)
{
	const struct packet *p = match_peek(m, PKT_SET(expected.kind));
	bool is_address = expected.kind >= PKT_TIP && expected.kind <= PKT_FUP;

	if (!p || p->value != expected.value || p->fup_follows != expected.fup_follows ||
	    (is_address ? !p->ip.bytes != !expected.ip.bytes : p->fields != expected.fields))
		report_wrong(m, expected, p);
	else if (p->fup_follows && m->next.fup.value != at)
		report_wrong(m, address_packet(PKT_FUP, at), &m->next.fup);
	else
		match_pass(m);
}

void match_expect(struct matcher *m, struct packet expected)
{
	match_expect_at(m, expected, 0);
}

void match_expect_ip(struct matcher *m, enum packet_kind kind, u64 address)
{
	match_expect(m, address_packet(kind, address));
}

void match_finish(struct matcher *m)
{
	char text[PACKET_TEXT_SIZE];
	struct packet p;

	if ((match_peek(m, ~0U) || has_bit(m) || has_target(m)) && first_unused(m, &p)) {
		packet_format(&p, text);
		match_fail(
			m, p.offset,
			"nothing that ran explains a packet\nexpected: the end of the trace\nobserved: %s",
			text);
	}
	if (m->mismatch.what[0])
		return;
	m->history.done = false;
	stream_finish(&m->stream, &m->reader);
	match_report_rules(m);
}
