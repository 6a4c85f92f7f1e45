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

HOT struct sums fold(const struct judge *j, const u8 *p, u64 header, const struct shape at)
{
	const struct model *model = j->model;
	const struct stream_truth *s = j->truth->streams;
	const u64 each = model->per_iteration[s->kind];
	const u64 address_mask = s->address ? ~0ULL : 0;
	struct sums sum = { .tsc = j->tsc_low - 1, .position = (u64)j->reloads[0].latest };
	word_pair differs = { 0, 0 };
	u64 addresses = 0;

	for (const u8 *end = p + (size_t)BULK_BATCH * at.size; p < end; p += at.size) {
		const loose_pair *gprs = (const loose_pair *)(p + at.flags + 16);
		u64 rip = le64(p + at.flags + 8), tsc = le64(p + at.tsc);
		const struct site *site = j->sampled_at[rip % LOOP_MAX_BYTES];
		u64 iteration =
			le64(p + at.rcx) - pair_word(site->gprs, (at.rcx - at.flags) / 8 - 2);
		u64 position = iteration * each + site->so_far[s->kind],
		    gap = position - sum.position;

		differs |= register_differences(model, site, iteration, gprs);
		sum.differs |= (rip ^ site->next) | (le64(p + at.ip) ^ site->ip) |
			       (le64(p + at.counters) ^ s->bit) | iteration >> 32;
		addresses |=
			le64(p + at.address) ^ (site->address + iteration * model->pointer_stride);
		sum.flags |=
			le64(p + at.flags) ^ j->truth->flags ^ model_flags(model, site, iteration);
		sum.header |= at.headed ? le64(p) ^ header : 0;
		sum.status |= *(const loose_pair *)(p + at.status);
		sum.below |= (gap - s->gap_low) | (s->gap_high - gap) | (tsc - sum.tsc - 1);
		sum.tsc = tsc;
		sum.position = position;
	}
	sum.differs |= differs[0] | differs[1] | (addresses & address_mask);
	return sum;
}

/* One copy of the loop for each shape, so that its offsets are constants. */
static struct sums fold_any(const struct judge *j, const u8 *p, u64 header, u32 size)
{
	if (size == shapes[0].size)
		return fold(j, p, header, shapes[0]);
	return size == shapes[1].size ? fold(j, p, header, shapes[1])
				      : fold(j, p, header, shapes[2]);
}

static bool all_is_well(const struct judge *j, const struct sums *sum, u64 header_mask)
{
	const struct stream_truth *s = j->truth->streams;
	const struct pebs_layout *layout = s->layout;
	u64 status = sum->status[0], latency = sum->status[1];

	return !(sum->differs | (sum->flags & ~RFLAGS_RESUME) | (sum->header & header_mask)) &&
	       (s64)sum->below >= 0 && sum->tsc <= j->truth->tsc_high &&
	       sum->position <= j->model->iterations * j->model->per_iteration[s->kind] &&
	       !(status & (layout->zero | layout->locked)) && !(layout->no_latency && latency) &&
	       latency_of(layout, latency) <= s->latency_high;
}

bool bulk_prepare(struct judge *j)
{
	const struct truth *truth = j->truth;
	const struct stream_truth *s = truth->streams;
	const struct model *model = j->model;
	const struct site *any = NULL;

	if (!truth->sampled_at || truth->stream_count > 1 || truth->fault_like ||
	    truth->no_registers || s->anywhere || s->latency_low)
		return false;
	for (const struct site *site = model->sites; site < model->sites + model->count; site++) {
		if (site->kind == STEP_LOCKED)
			return false;
		any = site->raises >> s->kind & 1 ? site : any;
	}
	/* A RIP that follows no such instruction leads to one that it does not follow. */
	for (size_t i = 0; i < LOOP_MAX_BYTES; i++)
		truth->sampled_at[i] = any;
	for (const struct site *site = model->sites; site < model->sites + model->count; site++)
		if (site->raises >> s->kind & 1)
			truth->sampled_at[site->next % LOOP_MAX_BYTES] = site;
	j->sampled_at = truth->sampled_at;
	return any;
}

bool bulk_pass(struct judge *j, struct pebs_reader *reader)
{
	const struct pebs_record *last = &reader->record;
	struct reload *reload = j->reloads;
	const struct shape *shape = shapes;

	while (shape < shapes + COUNT(shapes) &&
	       (shape->size != last->size || shape->ip != last->at[PEBS_AT_IP]))
		shape++;
	if (shape == shapes + COUNT(shapes) || last->has != NEEDED || !reader->reusable ||
	    !reload->exact ||
	    (size_t)(reader->end - reader->next) < (size_t)BULK_BATCH * last->size)
		return false;

	struct sums sum = fold_any(j, reader->next, reader->header, last->size);

	if (!all_is_well(j, &sum, reader->mask | j->truth->header_mask))
		return false;
	reader->next += (size_t)BULK_BATCH * last->size;
	reload->earliest = reload->latest = (s64)sum.position;
	j->tsc_low = sum.tsc + 1;
	j->summary->tsc_last = sum.tsc;
	j->summary->records += BULK_BATCH;
	j->summary->of_stream[0] += BULK_BATCH;
	return true;
}
