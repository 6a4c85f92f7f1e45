/* Memory for trace output, and what the output registers say about it. */
#include "arch/x86/pt/buffer.h"

#define BLANK 0xc9 /* starts no packet */
#define BLANK_WORD (BLANK * 0x0101010101010101ULL)
#define LAP_WINDOW 16
#define IN_FLIGHT 256 /* bytes that the internal buffer may hold */

typedef u64 __attribute__((vector_size(64), aligned(16), may_alias)) line_t;

/* Both take whole cache lines. */
static void blank(u8 *bytes, size_t size)
{
	for (size_t i = 0; i < size; i += sizeof(line_t))
		*(line_t *)(bytes + i) = (line_t){ 0 } + BLANK_WORD;
}

static bool is_blank(const u8 *bytes, size_t size)
{
	typedef u64 __attribute__((vector_size(16), may_alias)) pair_t;
	pair_t changed = { 0 };

	for (const pair_t *p = (const pair_t *)bytes; size; size -= sizeof(line_t), p += 4)
		changed |= (p[0] ^ BLANK_WORD) | (p[1] ^ BLANK_WORD) | (p[2] ^ BLANK_WORD) |
			   (p[3] ^ BLANK_WORD);
	return !(changed[0] | changed[1]);
}

static void *reserve(struct check *t, size_t size, size_t align, bool high)
{
	return high ? check_reserve_high(t, size, align) : check_reserve(t, size, align);
}

static u64 *new_table(struct check *t, u64 entry)
{
	return memset(reserve(t, PAGE_SIZE, PAGE_SIZE, entry & TOPA_HIGH), 0, PAGE_SIZE);
}

static struct region *add_region(struct check *t, struct buffer *b, size_t size, bool high)
{
	struct region *r = &b->region[b->regions];

	if (b->regions++ == BUFFER_MAX_REGIONS)
		ABORT(t, "the check broke: too many output regions");
	/* The page below the region is this one, or padding that alignment leaves after it. */
	reserve(t, PAGE_SIZE, PAGE_SIZE, high);
	r->bytes = reserve(t, size + PAGE_SIZE, MAX(size, PAGE_SIZE), high);
	r->size = size;
	r->position = b->size;
	b->size += size;
	blank(r->bytes - PAGE_SIZE, size + 2 * PAGE_SIZE);
	return r;
}

void buffer_init_range(struct check *t, struct buffer *b, size_t size, bool high)
{
	add_region(t, b, size, high);
}

void buffer_init_topa(struct check *t, struct buffer *b, const u64 *entries, size_t count)
{
	u64 *first = new_table(t, entries[0]), *table = first;
	u32 index = 0;

	for (size_t i = 0; i < count; i++) {
		u64 entry = entries[i] & ~TOPA_HIGH;

		if (entry & TOPA_END) {
			u64 *next = new_table(t, entries[i]);

			table[index] = (u64)next | entry;
			table = next;
			index = 0;
			continue;
		}

		struct region *r = add_region(t, b, PAGE_SIZE << FIELD_GET(TOPA_SIZE, entry),
					      entries[i] & TOPA_HIGH);

		r->table = table;
		r->index = index;
		table[index++] = (u64)r->bytes | entry;
	}
	table[index] = (u64)first | TOPA_END;
}

/* The region that holds a position, which may be a lap ahead. */
static const struct region *locate(const struct buffer *b, size_t position, size_t *offset)
{
	const struct region *r = b->region;

	position %= b->size;
	while (position >= r->position + r->size)
		r++;
	*offset = position - r->position;
	return r;
}

static void erase(struct buffer *b)
{
	size_t at = b->start - b->start % sizeof(line_t), offset;
	size_t end = ALIGN_UP(b->start + b->used, sizeof(line_t));

	while (at < end) {
		const struct region *r = locate(b, at, &offset);
		size_t size = MIN(end - at, r->size - offset);

		blank(r->bytes + offset, size);
		at += size;
	}
}

void buffer_rewind(struct check *t, struct buffer *b, size_t start)
{
	size_t offset;
	const struct region *r = locate(b, start, &offset);
	u64 pointers = r->table ? FIELD_PUT(RTIT_PTRS_INDEX, r->index) : r->size - 1;

	erase(b);
	b->start = start % b->size;
	b->used = b->size; /* until buffer_join learns better */
	msr_write(t, MSR_RTIT_OUTPUT_BASE, r->table ? (u64)r->table : (u64)r->bytes);
	msr_write(t, MSR_RTIT_OUTPUT_MASK_PTRS,
		  pointers | RTIT_PTRS_ONES | FIELD_PUT(RTIT_PTRS_OFFSET, offset));
}

/* Whether the registers point into r, and where. */
static bool points_into(const struct region *r, u64 base, u64 pointers, size_t *offset)
{
	u64 index = FIELD_GET(RTIT_PTRS_INDEX, pointers);

	*offset = FIELD_GET(RTIT_PTRS_OFFSET, pointers);
	if (!r->table)
		return base == (u64)r->bytes && (u32)pointers == r->size - 1 && *offset < r->size;
	if (base != (u64)r->table)
		return false;
	/* A region that has just filled may be left for its END, or not be left yet. */
	if (index == r->index + 1 && r->table[index] & TOPA_END && !*offset) {
		*offset = r->size;
		return true;
	}
	return index == r->index && *offset <= r->size;
}

size_t buffer_written(struct check *t, const struct buffer *b)
{
	u64 base = msr_read(t, MSR_RTIT_OUTPUT_BASE);
	u64 pointers = msr_read(t, MSR_RTIT_OUTPUT_MASK_PTRS);
	size_t offset;

	for (const struct region *r = b->region; r < b->region + b->regions; r++) {
		if (!points_into(r, base, pointers, &offset))
			continue;
		/* 35.2.7.2 gives the offset after STOP both as the last byte and as past it. */
		if (r->table && r->table[r->index] & TOPA_STOP && offset == r->size - 1 &&
		    msr_read(t, MSR_RTIT_STATUS) & RTIT_STATUS_STOPPED)
			offset++;
		offset += r->position;
		return offset >= b->start ? offset - b->start : offset + b->size - b->start;
	}
	ABORT(t, "OUTPUT_BASE 0x%llx and OUTPUT_MASK_PTRS 0x%llx name no place in the buffer", base,
	      pointers);
}

bool buffer_touched(const struct buffer *b, size_t from, size_t to)
{
	size_t offset;

	for (size_t i = from; i < to; i++) {
		const struct region *r = locate(b, b->start + i, &offset);

		if (r->bytes[offset] != BLANK)
			return true;
	}
	return false;
}

bool buffer_lapped(const struct buffer *b, size_t written)
{
	return buffer_touched(b, MAX(written, b->size - LAP_WINDOW), b->size);
}

bool buffer_just_changed_region(const struct buffer *b, size_t written)
{
	size_t offset;

	return locate(b, b->start + written, &offset)->table && offset < written &&
	       offset <= IN_FLIGHT;
}

u8 *buffer_join(struct check *t, struct buffer *b, size_t written)
{
	size_t offset, size;
	const struct region *r = locate(b, b->start, &offset);

	if (!buffer_lapped(b, written))
		b->used = written;
	if (written <= r->size - offset)
		return r->bytes + offset;
	if (!b->joined)
		b->joined = check_reserve(t, b->size, 1);
	for (size_t done = 0; done < written; done += size) {
		r = locate(b, b->start + done, &offset);
		size = MIN(written - done, r->size - offset);
		memcpy(b->joined + done, r->bytes + offset, size);
	}
	return b->joined;
}

static void check_guard(struct check *t, const struct region *r, const u8 *guard)
{
	t->assertions++;
	if (is_blank(guard, PAGE_SIZE))
		return;
	while (*guard == BLANK)
		guard++;
	ABORT(t,
	      "the byte 0x%02x was written outside an output region of %zu bytes, at offset %lld",
	      *guard, r->size, (s64)(guard - r->bytes));
}

void buffer_check_guards(struct check *t, const struct buffer *b)
{
	for (const struct region *r = b->region; r < b->region + b->regions; r++) {
		check_guard(t, r, r->bytes - PAGE_SIZE);
		check_guard(t, r, r->bytes + r->size);
	}
}
