#include "arch/x86/pt/match_input.h"

void intake_fail(struct tracker *k, u64 offset, const char *format, ...)
{
	va_list args;

	if (k->failed)
		return;

	struct text error = TEXT(k->error);

	k->failed = true;
	k->offset = offset;
	va_start(args, format);
	text_vadd(&error, format, args);
	va_end(args);
}

void track_begin(struct tracker *k, const struct stream_facts *facts, struct packet_reader r)
{
	memset(k, 0, offsetof(struct tracker, lists.targets[2]));
	k->lists.bits[0] = 0;
	stream_init(&k->stream, facts);
	k->ctl = facts->ctl;
	k->width = MODE_EXEC_64;
	k->start = k->reader = r;
}

static void report_rules(struct tracker *k)
{
	const struct stream_fault *fault = k->stream.faults;

	if (k->stream.fault_count)
		intake_fail(k, fault->offset, "stream rule '%s' is broken: %s",
			    stream_rule_name(fault->rule), fault->what);
}

/* Reads what belongs to k->stop. The stream rules object to anything else on the way. */
static void complete_stop(struct tracker *k)
{
	bool psb = k->stop.kind == PKT_PSB, open = psb || k->stop.fup_follows;
	struct packet p;

	k->stop_ip = k->stop_mode = 0;
	while (open && reader_next(&k->reader, &p)) {
		stream_step(&k->stream, &p);
		if (p.kind == PKT_FUP)
			k->stop_ip = p.value ? p.value : ~0ULL;
		else if (p.kind == PKT_MODE_EXEC)
			k->stop_mode = p.value;
		else if (p.kind == PKT_OVF)
			k->stop = p;
		open = (psb ? k->reader.in_psb : !k->stop_ip) && p.kind != PKT_OVF;
	}
}

bool track_refill(struct tracker *k)
{
	u64 before = reader_offset(&k->reader);

	if (k->end != GATHER_FULL || k->failed)
		return false;
	gathered_drop(&k->lists, k->target, k->bit / 8);
	k->targets_dropped += k->target;
	k->bits_dropped += k->bit / 8 * 8;
	k->target = 0;
	k->bit %= 8;
	k->end = stream_gather(&k->stream, &k->reader, &k->lists, &k->stop);
	if (k->end == GATHER_STOPPED)
		complete_stop(k);
	report_rules(k);
	return !k->failed && reader_offset(&k->reader) != before;
}

static bool has_bit(const struct tracker *k)
{
	return k->bit < k->lists.bit_count;
}

static bool has_target(const struct tracker *k)
{
	return k->target < k->lists.target_count;
}

/* Finds the next packet of the given kinds that is not used up. False at the end of the trace. */
static bool find_unused(const struct tracker *k, u32 kinds, struct packet *p)
{
	u64 bits = k->bits_dropped + k->bit, targets = k->targets_dropped + k->target;
	struct packet_reader r = k->start;

	while (reader_find(&r, kinds, p)) {
		if (p->kind == PKT_TNT ? p->tnt.count > bits : !targets)
			return true;
		if (p->kind == PKT_TNT)
			bits -= p->tnt.count;
		else
			targets--;
	}
	*p = k->stop;
	if (k->end != GATHER_STOPPED)
		p->offset = reader_offset(&r);
	return k->end == GATHER_STOPPED;
}

static u64 offset_of_next(const struct tracker *k, enum packet_kind kind)
{
	struct packet p;

	find_unused(k, PKT_SET(kind), &p);
	return p.offset;
}

static bool first_unused(const struct tracker *k, struct packet *p)
{
	bool listed = has_bit(k) || has_target(k);

	return find_unused(k, listed ? PKT_SET(PKT_TNT) | PKT_SET(PKT_TIP) : 0, p);
}

u64 intake_offset(const struct tracker *k)
{
	struct packet p;

	first_unused(k, &p);
	return p.offset;
}

static void report_missing(struct tracker *k, const char *wanted, u64 at)
{
	char text[PACKET_TEXT_SIZE] = "the end of the trace";
	struct packet p;

	if (k->failed)
		return;
	if (first_unused(k, &p))
		packet_format(&p, text);
	if (p.kind == PKT_PSB && k->end == GATHER_STOPPED && k->stop_ip)
		intake_fail(k, p.offset, "PSB+ gives the IP 0x%llx, not one in 0x%llx..0x%llx",
			    k->stop_ip, k->ip, at);
	else
		intake_fail(k, p.offset, "expected %s for the instruction at 0x%llx, observed %s",
			    wanted, at, text);
}

void intake_bit(struct tracker *k, u64 at, bool taken)
{
	while (!has_bit(k) && track_refill(k))
		;
	if (k->failed)
		return;
	if (!has_bit(k))
		report_missing(k, "tnt", at);
	else if (gathered_bits(&k->lists, k->bit) >> 63 != taken)
		intake_fail(k, offset_of_next(k, PKT_TNT),
			    "TNT bit %llu says that the branch at 0x%llx was %s",
			    k->bits_dropped + k->bit, at, taken ? "not taken" : "taken");
	else
		k->bit++;
}

const struct target *intake_peek_target(struct tracker *k)
{
	while (!has_target(k) && track_refill(k))
		;
	return k->lists.targets + k->target;
}

void intake_target(struct tracker *k, u64 at, u64 to)
{
	const struct target *next = intake_peek_target(k);

	if (k->failed)
		return;
	if (!has_target(k))
		report_missing(k, "tip", at);
	else if (next->ip != to)
		intake_fail(k, offset_of_next(k, PKT_TIP),
			    "the TIP holds 0x%llx, but the branch at 0x%llx went to 0x%llx",
			    next->ip, at, to);
	/* A deferred TIP waits for one TNT at most (35.4.2.3). */
	else if (next->bits_before - k->bit > TNT_MAX_COUNT)
		intake_fail(k, offset_of_next(k, PKT_TIP),
			    "the TIP of the branch at 0x%llx is out of place by %lld TNT bits", at,
			    (s64)(next->bits_before - k->bit));
	else
		k->target++;
}

bool intake_stopped(struct tracker *k)
{
	while (!has_bit(k) && !has_target(k))
		if (!track_refill(k))
			return k->end == GATHER_STOPPED && !k->failed;
	return false;
}

bool intake_next_is(struct tracker *k, enum packet_kind kind)
{
	return intake_stopped(k) && k->stop.kind == kind;
}

bool intake_expect(struct tracker *k, enum packet_kind kind, u64 at)
{
	if (!intake_next_is(k, kind))
		report_missing(k, packet_name(kind), at);
	return !k->failed;
}

void intake_pass(struct tracker *k)
{
	k->cbrs = k->stream.count[PKT_CBR];
	if (!k->failed)
		k->end = GATHER_FULL;
}

void intake_finish(struct tracker *k)
{
	char text[PACKET_TEXT_SIZE];
	struct packet p;

	if ((intake_stopped(k) || has_bit(k) || has_target(k)) && first_unused(k, &p)) {
		packet_format(&p, text);
		intake_fail(k, p.offset, "nothing that ran explains %s", text);
	}
	if (!k->failed)
		stream_finish(&k->stream, &k->reader);
	report_rules(k);
}
