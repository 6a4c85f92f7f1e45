/* Memory for trace output (SDM vol. 3, 35.2.7): a ring of regions, each between guard pages. */
#ifndef ARCH_X86_PT_BUFFER_H
#define ARCH_X86_PT_BUFFER_H

#include "arch/x86/pt/rtit.h"

#define BUFFER_MAX_REGIONS 8

/* A ToPA entry for a region of that many bytes, without its address. */
#define TOPA_BYTES(size) FIELD_PUT(TOPA_SIZE, __builtin_ctzll((size) / PAGE_SIZE))

/* No bit of a real entry: the region, or the table that an END leads to, lies in high memory. */
#define TOPA_HIGH BIT(63)

struct region {
	u8 *bytes;
	size_t size;
	size_t position; /* of its first byte in the ring */
	u64 *table;	 /* NULL for a single range */
	u32 index;
};

struct buffer {
	struct region region[BUFFER_MAX_REGIONS];
	size_t regions;
	size_t size;
	size_t start, used; /* the stretch of the ring that the last run may have written */
	u8 *joined;	    /* room for a trace that lies in pieces */
};

void buffer_init_range(struct check *t, struct buffer *b, size_t size, bool high);

/*
 * Each entry is TOPA_BYTES with any of TOPA_INT and TOPA_STOP, or TOPA_END to go on in a new table.
 * The last table gets an END that leads back to the first, which lies where its first region does.
 */
void buffer_init_topa(struct check *t, struct buffer *b, const u64 *entries, size_t count);

/* Erases the last trace, so that it cannot pass for the next, and points the output at `start`. */
void buffer_rewind(struct check *t, struct buffer *b, size_t start);

/* The rest need TraceEn clear. */

/* How many bytes the output registers say were written. Values that make no sense end the check. */
size_t buffer_written(struct check *t, const struct buffer *b);

/* Whether any byte from `from` up to `to`, counted from the start of the run, was written. */
bool buffer_touched(const struct buffer *b, size_t from, size_t to);

/* Whether output has come round to its start again, although the registers say `written`. */
bool buffer_lapped(const struct buffer *b, size_t written);

/* Whether output ends within a few packets of where it went on to another ToPA entry. */
bool buffer_just_changed_region(const struct buffer *b, size_t written);

/* The first `written` bytes in one piece. */
u8 *buffer_join(struct check *t, struct buffer *b, size_t written);

/* Ends the check if a guard page has changed. */
void buffer_check_guards(struct check *t, const struct buffer *b);

#endif
