/* The state of the machine after each instruction of a loop, as a function of the iteration. */
#ifndef ARCH_X86_WORKLOADS_SAMPLE_LOOP_STATE_H
#define ARCH_X86_WORKLOADS_SAMPLE_LOOP_STATE_H

#include "arch/x86/workloads/sample_loops.h"

#define ARITHMETIC_FLAGS 0x8d5U

typedef u64 word_pair __attribute__((vector_size(16), may_alias));

/* One instruction of the loop, and the values just after it in iteration 0. */
struct loop_site {
	word_pair gprs[LOOP_GPRS / 2]; /* in the order that loop_model_build was given */
	u64 ip, next;
	u64 address;

	/*
	 * The flags were last set from the 16 bits `source + iteration * source_stride`. Those in
	 * `from_compare` come from comparing its low byte with LOOP_BYTE, those in `from_ah` are
	 * bits of its high byte, and those in `constant_flags` are always set.
	 */
	u16 source, source_stride;
	u16 from_compare, from_ah, constant_flags;

	u16 xmm_done;		/* XMM registers that have had this iteration's addition */
	u8 kind;		/* enum step_kind */
	u8 events;		/* a bit for each enum loop_event that it raises */
	u8 so_far[LOOP_EVENTS]; /* in this iteration, this instruction included */
};

struct loop_model {
	struct loop_site sites[LOOP_MAX_STEPS];
	word_pair strides[LOOP_GPRS / 2]; /* what an iteration adds; each below 2^32 */
	const struct loop_job *job;
	u64 code, iterations, pointer_stride;
	u32 count, closing;
	u8 per_iteration[LOOP_EVENTS];
	u8 site_at[LOOP_MAX_BYTES];	  /* 1 + the site at that offset, or 0 */
	u8 branches[LOOP_MAX_STEPS];	  /* their sites, in order */
	u16 compare_flags[UINT8_MAX + 1]; /* of CMP AL, LOOP_BYTE */
};

/* Once, on zeroed memory. */
void loop_model_init(struct loop_model *model);

/* Register n goes to word places[n] of each site. `job` must outlive the model. */
void loop_model_build(struct loop_model *model, const struct loop_job *job,
		      const u8 places[LOOP_GPRS]);

static inline u64 loop_model_flags(const struct loop_model *model, const struct loop_site *site,
				   u64 iteration)
{
	u16 source = (u16)(site->source + iteration * site->source_stride);

	return (u64)((model->compare_flags[(u8)source] & site->from_compare) |
		     (source >> 8 & site->from_ah) | site->constant_flags);
}

static inline u64 pair_word(const word_pair *pairs, size_t index)
{
	return pairs[index / 2][index % 2];
}

#endif
