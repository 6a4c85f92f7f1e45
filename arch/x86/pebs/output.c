/* Where records go (SDM vol. 3, 19.4.9 and 21.3.1.1.1), and that they go nowhere else. */
#include "arch/x86/pebs/driver.h"
#include "arch/x86/pt/trace.h"
#include "lib/decode/pebs_blocks.h"

#define POISON 0xa5
#define POISON_WORD 0xa5a5a5a5a5a5a5a5
#define SPARE_RECORDS 3
#define UNCOUNTED_RECORDS 24 /* room for an event whose number is not known */

void output_open(struct sampler *s)
{
	size_t lead = is_arch(s) ? s->size : PAGE_SIZE; /* there Linux aligns it to its size */

	s->buffer = (u8 *)check_reserve(s->check, lead + s->size + PAGE_SIZE, lead) + lead;
	if (is_arch(s))
		return;
	s->ds = check_alloc(s->check, sizeof(*s->ds), 512);
	msr_write(s->check, MSR_DS_AREA, (u64)s->ds);
}

static size_t records_at_most(const struct sampler *s)
{
	size_t records = SPARE_RECORDS;

	for (unsigned i = 0; i < s->truth.stream_count; i++) {
		const struct stream_truth *stream = &s->truth.streams[i];
		u32 events = s->run.iterations * loop_happenings(s->run.loop, stream->kind);

		records += stream->anywhere ? UNCOUNTED_RECORDS : events / stream->gap_low;
	}
	return records;
}

static size_t capacity_of(const struct sampler *s)
{
	/* A larger buffer can hang a part with format 0. */
	size_t limit = s->unit.format ? s->size : PAGE_SIZE;
	size_t records = s->run.room ? s->run.room : records_at_most(s);
	size_t capacity = PAGE_SIZE, left = limit - s->start;

	if (!is_arch(s))
		return s->start + MIN(records, left / s->record_size) * s->record_size;
	/* Splitting makes records longer. */
	while (capacity < s->start + records * s->record_size * (s->run.room ? 1 : 2) &&
	       capacity < limit)
		capacity *= 2;
	return capacity;
}

/* Writing to every page also sets its accessed and dirty bits, as the DS area needs. */
void output_prepare(struct sampler *s)
{
	s->capacity = capacity_of(s);
	memset(s->buffer - s->guard, POISON, s->guard);
	memset(s->buffer + s->start, POISON, s->capacity + s->guard - s->start);
	s->used = s->start;
	if (is_arch(s)) {
		msr_write(s->check, MSR_PEBS_BASE,
			  (u64)s->buffer | (u64)__builtin_ctzll(s->capacity / PAGE_SIZE));
		msr_write(s->check, MSR_PEBS_INDEX, s->start);
	} else {
		*s->ds = (struct ds_area){ .base = (u64)s->buffer,
					   .index = (u64)s->buffer + s->start,
					   .maximum = (u64)s->buffer + s->capacity };
		if (s->run.off == OFF_BOUNDS)
			s->ds->index = s->ds->maximum + s->record_size;
	}
	output_set_threshold(s, (size_t)s->run.threshold * s->record_size);
}

/* 0 is none. Whether architectural PEBS must reach its threshold or pass it is not documented. */
void output_set_threshold(struct sampler *s, size_t bytes)
{
	s->threshold = bytes;
	if (!is_arch(s)) {
		s->ds->threshold = s->ds->base + (bytes ? bytes : s->capacity + PAGE_SIZE);
		s->ds_written.threshold = s->ds->threshold;
	} else if (bytes) {
		s->threshold -= PEBS_INDEX_UNIT;
		msr_write(s->check, MSR_PEBS_INDEX,
			  output_written(s) | PEBS_INDEX_ENABLE |
				  FIELD_PUT(PEBS_INDEX_THRESHOLD, s->threshold / PEBS_INDEX_UNIT));
	}
}

size_t output_written(struct sampler *s)
{
	if (!is_arch(s))
		return *(volatile u64 *)&s->ds->index - (u64)s->buffer;

	u64 index = msr_read(s->check, MSR_PEBS_INDEX);

	s->full = index & PEBS_INDEX_FULL;
	return index & PEBS_INDEX_OFFSET;
}

static void require_poison(struct sampler *s, const u8 *from, const u8 *to, const char *where)
{
	s->check->assertions++;
	for (; from < to; from += 8)
		if (le64(from) != POISON_WORD)
			ABORT(s->check,
			      "0x%llx was written %s, at offset %lld of a buffer of %zu bytes",
			      le64(from), where, (s64)(from - s->buffer), s->capacity);
}

void output_check_bounds(struct sampler *s)
{
	struct check *t = s->check;
	bool outside = s->run.off == OFF_BOUNDS;
	size_t index = outside ? s->start : output_written(s);
	const u8 *end = s->buffer + s->capacity;

	REQUIRE_HELD(t, EXPECT_RANGE(t, index, s->start, s->capacity,
				     "the index, less the buffer's base"));
	s->used = index;
	require_poison(s, s->buffer - s->guard, s->buffer, "before the base");
	require_poison(s, end, end + s->guard, "past the maximum");
	if (!s->full)
		require_poison(s, s->buffer + ALIGN_UP(index, 8), end, "past the index");
	if (is_arch(s))
		return;
	if (!outside)
		s->ds_written.index = s->ds->index;
	REQUIRE(t, !memcmp(s->ds, &s->ds_written, sizeof(*s->ds)),
		"the DS area changed in more than its index");
}

/* Fills the buffer with the records that are in the trace, as format 4 would have. */
void output_from_trace(struct sampler *s)
{
	struct check *t = s->check;
	struct trace *tr = s->run.trace;
	struct packet_reader r = trace_reader(tr);
	struct pebs_reader reader;
	enum pebs_result result;

	REQUIRE(t, s->used == s->start, "records meant for the trace went to the DS buffer");
	REQUIRE(t, !(s->status & GLOBAL_STATUS_DS_THRESHOLD),
		"OvfDSBuffer was set by output to PT");
	if (!s->blocks)
		s->blocks = check_alloc(t, sizeof(*s->blocks), 1);

	const struct pebs_blocks *blocks = s->blocks;

	while ((result = pebs_blocks_next(&r, s->blocks)) != PEBS_END) {
		tr->focus = blocks->offset;
		REQUIRE(t, result == PEBS_OK,
			"a PEBS block has an unknown, repeated or missing item");
		REQUIRE(t, blocks->size <= s->capacity - s->used,
			"too many records, or too large ones");
		REQUIRE(t, blocks->bound, "BEP has no IP, although the context is traced");
		memcpy(s->buffer + s->used, blocks->bytes, blocks->size);
		s->used += blocks->size;

		/* The manual does not say whether it is the sampled instruction or the next. */
		pebs_reader_init(&reader, PEBS_FORMAT_ADAPTIVE, blocks->bytes, blocks->size);
		pebs_next(&reader);

		u64 ip = pebs_get(&reader.record, PEBS_AT_IP), offset = ip - s->model->code;
		u8 site = offset < s->model->closing ? s->model->site_at[offset] : 0;

		REQUIRE(t,
			!site || blocks->fup == ip || blocks->fup == s->model->sites[site - 1].next,
			"the record of the instruction at 0x%llx is bound to 0x%llx", ip,
			blocks->fup);
	}
}
