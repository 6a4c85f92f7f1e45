/* The calls between the files of the driver. Each works on s->run. Not for checks. */
#ifndef ARCH_X86_PEBS_DRIVER_H
#define ARCH_X86_PEBS_DRIVER_H

#include "arch/x86/errata.h"
#include "arch/x86/pebs/sampler.h"

/* One of the two ways to tell the processor where records go, and what they hold. */
struct pebs_output {
	u64 threshold_bit;
	u32 slots_unused; /* records' worth of room that a full buffer may have left, at most */

	/* Reserves s->target, with a page to spare on either side. */
	void (*open)(struct sampler *s);

	/* The size of a buffer that has room for that many records beyond s->start. */
	size_t (*capacity)(const struct sampler *s, size_t records);

	void (*set_buffer)(struct sampler *s);
	void (*set_threshold)(struct sampler *s, size_t bytes); /* 0 is none */

	/* Sets the reset values and the groups of the counters, and turns PEBS on. */
	void (*enable)(struct sampler *s);
	void (*disable)(struct sampler *s);

	/* Where the next record would go, as an offset in the buffer. */
	size_t (*index)(struct sampler *s);

	/* With the counters stopped and PEBS on: has the next record go to the base. */
	void (*rewind)(struct sampler *s);

	/* Likewise: turns PEBS off and on again, as a context switch does. */
	void (*cycle)(struct sampler *s);
};

extern const struct pebs_output pebs_output_ds, pebs_output_arch;

static inline unsigned counters_in(const struct pebs_run *run)
{
	return run->counters[1].period ? 2 : 1;
}

static inline bool index_is_outside(const struct pebs_run *run)
{
	return run->off == OFF_ABOVE || run->off == OFF_BELOW;
}

static inline bool takes_pmis_in_loop(const struct pebs_run *run)
{
	return run->pmi_step || run->drains;
}

static inline u64 reset_value(const struct sampler *s, const struct pebs_counter *counter)
{
	u64 mask = pmu_value_mask(&s->pmu->caps, counter->index);

	return (counter->once ? counter->far_reset : -(u64)counter->period) & mask;
}

static inline void *reserve_output(const struct sampler *s, size_t size, size_t align)
{
	return s->place == PLACE_HIGH ? check_reserve_high(s->check, size, align)
				      : check_reserve(s->check, size, align);
}

/* expect.c: what the manual lets us expect of a run. */
void expect_before(struct sampler *s);
void expect_after(struct sampler *s);

/* program.c. program_run returns the counters to start. */
u64 program_run(struct sampler *s);
void program_release(struct sampler *s);

/* buffer.c: poisons the buffer and sets it up; afterwards, sets s->used and looks at the poison. */
void buffer_prepare(struct sampler *s);
void buffer_collect(struct sampler *s);
void buffer_drain(struct sampler *s);

/* mapping.c: new page tables, with `size` bytes in the upper half. Also sets s->code_alias. */
u8 *mapping_open(struct sampler *s, size_t size);

/* output_pt.c: fills the buffer with the records that are in the trace, as format 4 would have. */
void records_from_trace(struct sampler *s);

/* excuses.c: after a mismatch, whether this core's errata explain it. If so, the check is known. */
bool excuse_by_errata(struct sampler *s);
bool has_sibling(const struct sampler *s);

/* verdict.c: from now on, a failure shows this run and keeps its buffer. */
void keep_run(struct sampler *s);

/* Verifies the run, and ends the check if it is wrong. */
void give_verdict(struct sampler *s);

#endif
