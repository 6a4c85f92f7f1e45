/* Shared by the files behind pebs_verify. */
#ifndef ARCH_X86_PEBS_VERIFY_INTERNAL_H
#define ARCH_X86_PEBS_VERIFY_INTERNAL_H

#include "arch/x86/pebs/verify.h"

#define HOT static inline __attribute__((always_inline))

#define RFLAGS_RESUME BIT(16) /* says how the record came to be written, not what the loop did */
#define BULK_BATCH 32

typedef u64 loose_pair __attribute__((vector_size(16), aligned(1), may_alias));
typedef int int_quad __attribute__((vector_size(16)));

/* Where in the run a record was taken. */
struct place {
	const struct site *state; /* the last instruction that had completed */
	const struct site *event; /* the sampled one: the same, unless PEBS is fault-like */
	u64 iteration;		  /* of `state` */
	bool told;		  /* by the record, not inferred from the period */
};

/* A status of format 1 or 2 may leave open which counters were reloaded, hence a range. */
struct reload {
	s64 earliest, latest; /* in events from the start of the loop */
	bool exact;	      /* both are the position of a record that told it */
	bool inferred, late;
};

struct judge {
	const struct truth *truth;
	const struct model *model;
	struct summary *summary;
	struct wrong *wrong;
	struct reload reloads[VERIFY_STREAMS];
	u64 sampling; /* the bits of all streams */
	u64 tsc_low;
	unsigned late_records;
	const struct site *const *sampled_at;
	const u8 *previous; /* record, while two counters sample */
};

/* Each fills in *wrong, and returns false. */
__attribute__((cold)) bool judge_complain(struct wrong *wrong, const char *what);
__attribute__((cold)) bool judge_blame(struct wrong *wrong, enum wrong_kind kind);
__attribute__((cold)) bool judge_wrong(struct wrong *wrong, const char *what, int index,
				       u64 observed, u64 low, u64 high);

#define JUDGE_RANGE(wrong, what, index, observed, low, high)                                       \
	(__builtin_expect((observed) >= (low) && (observed) <= (high), 1) ||                       \
	 judge_wrong(wrong, what, index, (u64)(observed), (u64)(low), (u64)(high)))
#define JUDGE(wrong, what, index, observed, expected)                                              \
	(__builtin_expect((observed) == (expected), 1) ||                                          \
	 judge_wrong(wrong, what, index, observed, expected, expected))

/* The XMM, LBR and snapshot groups, as far as the record has them. */
bool judge_groups(const struct truth *truth, const struct pebs_record *record, struct place place,
		  struct wrong *wrong);

/* Names the first general register that differs. */
__attribute__((cold)) bool judge_wrong_register(const struct truth *truth,
						const struct pebs_record *record,
						struct place place, struct wrong *wrong);

/* The first iteration in which the stream is due at that site. A long skid makes it too early. */
u64 judge_infer(const struct judge *j, unsigned stream, struct place place);

/* Gives in *sole the bit of the only counter that the record can be from, or 0. */
bool judge_shared(struct judge *j, const struct pebs_record *record, u64 named, struct place place,
		  u64 *sole);

/* Whether a record that does not fit the loop was taken, rightly, as the loop ended. */
bool judge_excuses(struct judge *j, const struct pebs_record *record);

/* What follows the stream's last record. */
bool judge_end(const struct judge *j, unsigned stream);

/* Whether bulk_pass may be used on this run. */
bool bulk_prepare(struct judge *j);

/* Steps over the next BULK_BATCH records, if they are like the last one and plainly right. */
bool bulk_pass(struct judge *j, struct pebs_reader *reader);

/* Every stride and every iteration fits 32 bits, so SSE2 can multiply them. */
HOT word_pair register_differences(const struct model *model, const struct site *site,
				   u64 iteration, const loose_pair *seen)
{
	word_pair times = { iteration, iteration }, differs = { 0, 0 };

#pragma GCC unroll 8
	for (size_t i = 0; i < PEBS_GPRS / 2; i++)
		differs |= seen[i] ^
			   (site->gprs[i] + (word_pair)__builtin_ia32_pmuludq128(
						    (int_quad)times, (int_quad)model->strides[i]));
	return differs;
}

HOT u64 latency_of(const struct pebs_layout *layout, u64 word)
{
	return MAX(word & layout->latency, (word & layout->cache_latency) >> 32);
}

HOT const struct site *site_at(const struct model *model, u64 ip)
{
	u64 offset = ip - model->code;

	return offset < LOOP_MAX_BYTES && model->site_at[offset]
		       ? &model->sites[model->site_at[offset] - 1]
		       : NULL;
}

/* The iteration of the sampled instruction. */
HOT u64 event_iteration(struct place place)
{
	return place.iteration + (place.event < place.state);
}

HOT s64 position_of(const struct model *model, struct place place, enum happening kind)
{
	return (s64)(event_iteration(place) * model->per_iteration[kind] +
		     place.event->so_far[kind]);
}

HOT bool judge_gap(struct judge *j, unsigned stream, struct place place)
{
	const struct stream_truth *s = &j->truth->streams[stream];
	struct reload *reload = &j->reloads[stream];
	struct summary *sum = j->summary;
	s64 at = position_of(j->model, place, s->kind), gap = at - reload->latest;

	if (!s->anywhere && (at - reload->earliest < s->gap_low || gap > s->gap_high)) {
		judge_wrong(j->wrong,
			    sum->of_stream[stream] ? "the events since the counter's last record"
						   : "the events before the counter's first record",
			    -1, (u64)gap, s->gap_low, s->gap_high);
		return judge_blame(j->wrong, WRONG_COUNT);
	}
	if (!stream && reload->exact && place.told) {
		sum->gaps++;
		sum->tight_gaps += gap <= s->period + 1;
		sum->gap_min = MIN(sum->gap_min, (u64)gap);
		sum->gap_max = MAX(sum->gap_max, (u64)gap);
	}
	sum->of_stream[stream]++;
	reload->earliest = reload->latest = at;
	reload->exact = place.told;
	reload->inferred = !place.told;
	return true;
}

HOT bool raises(const struct stream_truth *s, struct place place)
{
	return s->anywhere || place.event->raises >> s->kind & 1;
}

#endif
