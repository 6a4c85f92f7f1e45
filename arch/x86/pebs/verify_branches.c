#include "arch/x86/pebs/verify_branches.h"
#include "arch/x86/pmu/enumerate.h"

#define LONGEST_INSTRUCTION 15
#define MOST_FOR_FAR 4 /* microcode carries these out, and no manual says how often they count */

static bool is_near(enum op_kind kind)
{
	return kind <= OP_RETURN;
}

/* The manual does not say what a record holds that is taken as the ring or the stack changes. */
static bool may_stem_from(const struct branch_verifier *v, const struct sampled_branch *sample,
			  const struct op *op)
{
	bool any_ip = !sample->ip || v->expected->counters[0].allowed & ALLOW_WRONG_EVENTING_IP;
	/* A conditional branch may have been fused with the instruction before it. */
	u64 reach = op->kind <= OP_TAKEN ? LONGEST_INSTRUCTION : 0;

	if (!is_near(op->kind))
		return true;
	return (!sample->rip || sample->rip == op->to) && (any_ip || op->at - sample->ip <= reach);
}

static bool is_too_late(const struct branch_verifier *v, const struct sampled_branch *before)
{
	return v->so_far.least - before->latest.least > v->expected->counters[0].gap_high;
}

static void take_branch(struct branch_verifier *v, const struct op *op)
{
	const struct counter_expected *c = v->expected->counters;

	v->so_far.least += is_near(op->kind);
	v->so_far.most += is_near(op->kind) ? 1 : MOST_FOR_FAR;
	/* Once it is too late for a record, its range is final, and the next one's deadline too. */
	while (v->first_open < v->count && v->samples[v->first_open].found &&
	       is_too_late(v, &v->samples[v->first_open - 1]))
		v->first_open++;
	for (size_t i = v->first_open; i < v->count; i++) {
		const struct sampled_branch *before = &v->samples[i - 1];
		struct sampled_branch *sample = &v->samples[i];

		if (!before->found || v->so_far.most - before->earliest.most < c->gap_low)
			break;
		if (is_too_late(v, before) || !may_stem_from(v, sample, op))
			continue;
		if (!sample->found)
			sample->earliest = v->so_far;
		sample->latest = v->so_far;
		sample->found = true;
	}
}

static void take(struct history *h, const struct op *op)
{
	struct branch_verifier *v = (struct branch_verifier *)h;

	if (op->kind == OP_WRMSR && op->detail == MSR_PERF_GLOBAL_CTRL)
		v->counting = op->value & BIT(v->expected->counters[0].index);
	else if (v->counting && op_is_branch(op->kind))
		take_branch(v, op);
}

static bool read_record(struct branch_verifier *v, const struct pebs_record *record, size_t offset,
			u64 *tsc, struct mismatch *m)
{
	const struct pebs_expected *e = v->expected;
	const u64 bit = BIT(e->counters[0].index);

	if (v->count == COUNT(v->samples))
		return mismatch_say(m, offset,
				    "far more records than the branches can have caused");
	v->samples[v->count++] = (struct sampled_branch){
		.offset = offset,
		.ip = record->has & PEBS_HAS_IP ? pebs_get(record, PEBS_AT_IP) : 0,
		.rip = record->has & PEBS_REGS ? pebs_get(record, PEBS_AT_RIP) : 0,
	};
	if (!v->samples[v->count - 1].ip && !v->samples[v->count - 1].rip)
		return mismatch_say(m, offset, "the record should name a branch, but its IP is 0");
	if (!(record->has & PEBS_HAS_TSC))
		return true;

	u64 counters = pebs_get(record, PEBS_AT_COUNTERS), now = pebs_get(record, PEBS_AT_TSC);

	if (counters != bit)
		return mismatch_say(m, offset, "the Applicable Counters field") ||
		       mismatch_values(m, counters, bit, bit, true);
	if (now < *tsc || now > e->tsc_high)
		return mismatch_say(m, offset,
				    "the TSC, between the last record's and the run's end") ||
		       mismatch_values(m, now, *tsc, e->tsc_high, false);
	*tsc = now + 1;
	return true;
}

bool branch_verifier_begin(struct branch_verifier *v, const struct pebs_expected *expected,
			   const u8 *bytes, size_t size, struct mismatch *mismatch)
{
	const struct counter_expected *c = expected->counters;
	const struct branch_count start = { (s64)c->first - c->period, (s64)c->first - c->period };
	u64 tsc = expected->tsc_low;
	struct pebs_reader reader;
	enum pebs_result result;

	v->history = (struct history){ .take = take };
	v->expected = expected;
	v->counting = false;
	v->so_far = (struct branch_count){ 0 };
	v->samples[0] =
		(struct sampled_branch){ .found = true, .earliest = start, .latest = start };
	v->count = v->first_open = 1;
	pebs_reader_init(&reader, expected->format, bytes, size);
	while ((result = pebs_next(&reader)) == PEBS_OK)
		if (!read_record(v, &reader.record, (size_t)(reader.record.bytes - bytes), &tsc,
				 mismatch))
			return false;
	return result == PEBS_END ||
	       mismatch_say(mismatch, (size_t)(reader.record.bytes - bytes),
			    "read as format %u, %s", expected->format, pebs_result_text(result));
}

bool branch_verifier_end(const struct branch_verifier *v, size_t size, struct mismatch *mismatch)
{
	const struct counter_expected *c = v->expected->counters;
	const struct sampled_branch *last = &v->samples[v->count - 1];

	for (size_t i = 1; i < v->count; i++)
		if (!v->samples[i].found)
			return mismatch_say(
				mismatch, v->samples[i].offset,
				"record %zu should name a branch that ran %u to %u branches "
				"after the last record's; none goes from 0x%llx to 0x%llx",
				i - 1, c->gap_low, c->gap_high, v->samples[i].ip,
				v->samples[i].rip);

	s64 fewest = v->so_far.least - last->latest.least - c->slack_below;
	s64 most = v->so_far.most - last->earliest.most + c->slack_above;

	if (c->stopped_early)
		return true;
	if (MAX(fewest, c->final) > c->gap_high)
		return mismatch_say(mismatch, size,
				    "%s: the branches since " COUNTER_NAME
				    " was last loaded, at a period of %u",
				    v->count > 1 ? "records stopped coming" : "no records",
				    COUNTER_ARGS(c->index), c->period) ||
		       mismatch_values(mismatch, (u64)MAX(fewest, c->final), 0, c->gap_high, false);
	return (c->final >= fewest && c->final <= most) ||
	       mismatch_say(mismatch, size,
			    COUNTER_NAME
			    " ended %lld above its reset value; by the branches that ran "
			    "after its last record, it should be %lld to %lld",
			    COUNTER_ARGS(c->index), c->final, fewest, most);
}
