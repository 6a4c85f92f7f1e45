/* The state of the machine after each instruction of a loop, as a function of the iteration. */
#ifndef ARCH_X86_WORKLOADS_SAMPLE_LOOP_STATE_H
#define ARCH_X86_WORKLOADS_SAMPLE_LOOP_STATE_H

#include "arch/x86/workloads/sample_loops.h"

#define ARITHMETIC_FLAGS 0x8d5U

/* Kinds of events that a loop has a known number of. */
enum happening {
	HAPPENS_INSTRUCTION,
	HAPPENS_BRANCH,
	HAPPENS_LOAD,
	HAPPENS_STORE,
	HAPPENINGS,
};

typedef u64 word_pair __attribute__((vector_size(16), may_alias));

/* Values are those of iteration 0, just after this instruction. */
struct site {
	word_pair gprs[PEBS_GPRS / 2]; /* in the order of the record */
	u64 ip, next;
	u64 address;

	/* Of the 16-bit value that the flags were last set from, and which flags come from where.
	 */
	u16 source, source_stride;
	u16 from_compare, from_ah, constant_flags;

	u16 xmm_done;	       /* XMM registers that have had their addition */
	u8 kind;	       /* enum step_kind */
	u8 raises;	       /* a bit for each enum happening */
	u8 so_far[HAPPENINGS]; /* in this iteration, this instruction included */
};

struct model {
	struct site sites[LOOP_MAX_STEPS];
	word_pair strides[PEBS_GPRS / 2]; /* each below 2^32 */
	const struct loop_job *job;
	u64 code, iterations, pointer_stride;
	u32 count, closing;
	u8 per_iteration[HAPPENINGS];
	u8 site_at[LOOP_MAX_BYTES];	  /* 1 + the site at that offset, or 0 */
	u8 branches[LOOP_MAX_STEPS];	  /* their sites, in order */
	u16 compare_flags[UINT8_MAX + 1]; /* of CMP AL, LOOP_BYTE */
};

/* Once, on zeroed memory. */
void model_init(struct model *model);

/* Fills the registers of a job from *random. The stack needs room to climb `iterations` bytes. */
void model_seed(struct loop_job *job, const struct loop *loop, u64 iterations, u64 stack,
		u64 pointer, u64 *random);

/* `job` must outlive the model. */
void model_build(struct model *model, const struct loop *loop, const struct loop_job *job,
		 unsigned format);

u32 loop_happenings(const struct loop *loop, enum happening kind);

static inline u64 model_flags(const struct model *model, const struct site *site, u64 iteration)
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
