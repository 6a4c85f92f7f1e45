/*
 * The soak's fast path: one counter, and records of one layout with memory and register groups.
 *
 * It never rejects anything. It folds all differences from the model into two words, with no
 * branch, and passes a batch only if they show none. Any other batch is left to verify.c, which
 * knows what else is legal, and how to say what is wrong.
 */
#include "arch/x86/pebs/verify_internal.h"

#define NEEDED (PEBS_MEMORY | PEBS_REGS | PEBS_HAS_COUNTERS | PEBS_HAS_IP | PEBS_HAS_TSC)

/* Offsets in a record. RIP and the registers follow RFLAGS, and the latency follows the status. */
struct shape {
	u32 size, ip, counters, tsc, address, status, flags, rcx;
	bool headed;
};

static const struct shape shapes[] = {
	{ 200, 0xb0, 0x90, 0xc0, 0x98, 0xa0, 0x00, 0x20, false }, /* format 3 */
	{ 208, 0x08, 0x10, 0x18, 0x20, 0x28, 0x40, 0x58, true },  /* formats 4 to 6 */
	{ 288, 0x10, 0x18, 0x20, 0x40, 0x68, 0x80, 0x98, true },  /* architectural, in one piece */
};

struct sums {
	u64 differs;	   /* 0 if all that must be equal is */
	u64 below;	   /* negative if a value is out of its range */
	u64 flags, header; /* differences, before their masks */
	word_pair status;  /* every bit of any status word, and of any latency word */
	u64 tsc, position; /* of the last record */
};

HOT struct sums fold(const struct verifier *v, const u8 *p, u64 header, const struct shape at)
{
	const struct loop_model *model = v->model;
	const struct counter_expected *c = v->expected->counters;
	const u64 each = model->per_iteration[c->kind];
	const u64 address_mask = c->address ? ~0ULL : 0;
	struct sums sum = { .tsc = v->tsc_low - 1, .position = (u64)v->reloads[0].latest };
	word_pair differs = { 0, 0 };
	u64 addresses = 0;

	for (const u8 *end = p + (size_t)FAST_BATCH * at.size; p < end; p += at.size) {
		const loose_pair *gprs = (const loose_pair *)(p + at.flags + 16);
		u64 rip = le64(p + at.flags + 8), tsc = le64(p + at.tsc);
		const struct loop_site *site = v->expected->sampled_at[rip % LOOP_MAX_BYTES];
		u64 iteration =
			le64(p + at.rcx) - pair_word(site->gprs, (at.rcx - at.flags) / 8 - 2);
		u64 position = iteration * each + site->so_far[c->kind],
		    gap = position - sum.position;

		differs |= register_differences(model, site, iteration, gprs);
		sum.differs |= (rip ^ site->next) | (le64(p + at.ip) ^ site->ip) |
			       (le64(p + at.counters) ^ BIT(c->index)) | iteration >> 32;
		addresses |=
			le64(p + at.address) ^ (site->address + iteration * model->pointer_stride);
		sum.flags |= le64(p + at.flags) ^ v->expected->flags ^
			     loop_model_flags(model, site, iteration);
		sum.header |= at.headed ? le64(p) ^ header : 0;
		sum.status |= *(const loose_pair *)(p + at.status);
		sum.below |= (gap - c->gap_low) | (c->gap_high - gap) | (tsc - sum.tsc - 1);
		sum.tsc = tsc;
		sum.position = position;
	}
	sum.differs |= differs[0] | differs[1] | (addresses & address_mask);
	return sum;
}

/* One copy of the loop for each shape, so that its offsets are constants. */
static struct sums fold_any(const struct verifier *v, const u8 *p, u64 header, u32 size)
{
	if (size == shapes[0].size)
		return fold(v, p, header, shapes[0]);
	return size == shapes[1].size ? fold(v, p, header, shapes[1])
				      : fold(v, p, header, shapes[2]);
}

static bool all_is_well(const struct verifier *v, const struct sums *sum, u64 header_mask)
{
	const struct counter_expected *c = v->expected->counters;
	const struct pebs_layout *layout = c->layout;
	u64 status = sum->status[0], latency = sum->status[1];

	return !(sum->differs | (sum->flags & ~RFLAGS_RESUME) | (sum->header & header_mask)) &&
	       (s64)sum->below >= 0 && sum->tsc <= v->expected->tsc_high &&
	       sum->position <= v->model->iterations * v->model->per_iteration[c->kind] &&
	       !(status & (layout->zero | layout->locked)) && !(layout->no_latency && latency) &&
	       latency_of(layout, latency) <= c->latency_high;
}

bool fast_prepare(struct verifier *v)
{
	const struct pebs_expected *expected = v->expected;
	const struct counter_expected *c = expected->counters;
	const struct loop_model *model = v->model;
	const struct loop_site *any = NULL;

	if (!expected->sampled_at || expected->counter_count > 1 || expected->fault_like ||
	    expected->no_registers || c->unknown_event || c->latency_low)
		return false;
	for (const struct loop_site *site = model->sites; site < model->sites + model->count;
	     site++) {
		if (site->kind == STEP_LOCKED)
			return false;
		any = site->events >> c->kind & 1 ? site : any;
	}
	/* A wrong RIP is led to some site too, and then differs from that site's `next`. */
	for (size_t i = 0; i < LOOP_MAX_BYTES; i++)
		expected->sampled_at[i] = any;
	for (const struct loop_site *site = model->sites; site < model->sites + model->count;
	     site++)
		if (site->events >> c->kind & 1)
			expected->sampled_at[site->next % LOOP_MAX_BYTES] = site;
	return any;
}

bool fast_pass(struct verifier *v, struct pebs_reader *reader)
{
	const struct pebs_record *last = &reader->record;
	struct reload *reload = v->reloads;
	const struct shape *shape = shapes;

	while (shape < shapes + COUNT(shapes) &&
	       (shape->size != last->size || shape->ip != last->at[PEBS_AT_IP]))
		shape++;
	if (shape == shapes + COUNT(shapes) || last->has != NEEDED || !reader->reusable ||
	    !reload->exact ||
	    (size_t)(reader->end - reader->next) < (size_t)FAST_BATCH * last->size)
		return false;

	struct sums sum = fold_any(v, reader->next, reader->header, last->size);

	if (!all_is_well(v, &sum, reader->mask | v->expected->header_mask))
		return false;
	reader->next += (size_t)FAST_BATCH * last->size;
	reload->earliest = reload->latest = (s64)sum.position;
	v->tsc_low = sum.tsc + 1;
	v->summary->tsc_last = sum.tsc;
	v->summary->records += FAST_BATCH;
	v->summary->of_counter[0] += FAST_BATCH;
	return true;
}
