/* The layouts of PEBS records: SDM vol. 3B, 21.3.1.1.1, 21.3.6.2, 21.3.8.1.1 and 21.9.2.2. */
#include "lib/decode/pebs.h"

#define BASIC_BYTES 32
#define MEMORY_BYTES 32
#define REGS_BYTES 144
#define XMM_BYTES 256
#define LBR_BYTES 24
#define SNAPSHOT_HEADER_BYTES 16
#define HEADER_RESERVED BITS(23, 6)

/* Architectural PEBS: a record is a chain of fragments, each with a header and whole groups. */
#define ARCH_HEADER_BYTES 16
#define ARCH_SIZE BITS(15, 0)
#define ARCH_CONTINUED BIT(31)
#define ARCH_SNAPSHOT BITS(39, 35)
#define ARCH_LBR BITS(41, 40)
#define ARCH_LBR_VARIABLE 3
#define ARCH_XMM BIT(49)
#define ARCH_REGS BIT(61)
#define ARCH_MEMORY BIT(62)
#define ARCH_BASIC BIT(63)
#define ARCH_BASIC_BYTES 48
#define ARCH_MEMORY_BYTES 64
#define ARCH_REGS_BYTES 160
#define ARCH_XMM_HEADER_BYTES 16
#define XSTATE_SSE BIT(1)
#define ARCH_LBR_HEADER_BYTES 48
#define ARCH_LBR_DEPTH_AT 16
#define ARCH_RETIRE_VALID BIT(16)

#define HAS_BASIC (PEBS_HAS_IP | PEBS_HAS_COUNTERS | PEBS_HAS_TSC)

static const struct {
	u32 size, has;
} fixed_formats[PEBS_FORMAT_ADAPTIVE] = {
	{ 144, PEBS_REGS },
	{ 176, PEBS_REGS | PEBS_MEMORY | PEBS_HAS_COUNTERS },
	{ 192, PEBS_REGS | PEBS_MEMORY | PEBS_HAS_COUNTERS | PEBS_HAS_IP },
	{ 200, PEBS_REGS | PEBS_MEMORY | HAS_BASIC },
};

/* Hands out the bytes from `at` to `end` of a record to its groups, in order. */
struct cursor {
	struct pebs_record *record;
	u32 at, end;
	enum pebs_result result;
};

static u32 take(struct cursor *c, u32 part, u32 size)
{
	u32 at = c->at;

	if (c->record->has & part)
		c->result = PEBS_BAD_GROUPS;
	else if (size > c->end - at)
		c->result = PEBS_BAD_SIZE;
	else
		c->at += size;
	c->record->has |= part;
	return at;
}

static void place_basic(struct pebs_record *record, u32 at)
{
	record->at[PEBS_AT_IP] = at;
	record->at[PEBS_AT_COUNTERS] = at + 8;
	record->at[PEBS_AT_TSC] = at + 16;
}

static void place_memory(struct pebs_record *record, u32 address, u32 status)
{
	record->at[PEBS_AT_ADDRESS] = address;
	record->at[PEBS_AT_STATUS] = status;
	record->at[PEBS_AT_LATENCY] = status + 8;
	record->at[PEBS_AT_TSX] = status + 16;
}

static void place_regs(struct pebs_record *record, u32 at)
{
	record->at[PEBS_AT_FLAGS] = at;
	record->at[PEBS_AT_RIP] = at + 8;
	record->at[PEBS_AT_GPRS] = at + 16;
}

static void take_snapshot(struct cursor *c)
{
	u32 at = take(c, PEBS_SNAPSHOT, SNAPSHOT_HEADER_BYTES);
	const u8 *masks = c->record->bytes + at;

	c->record->at[PEBS_AT_SNAPSHOT] = at;
	if (c->result == PEBS_OK)
		take(c, 0, 8 * (pebs_count_bits(le64(masks)) + pebs_count_bits(le32(masks + 8))));
}

static enum pebs_result parse_fixed(struct pebs_reader *reader, size_t left)
{
	struct pebs_record *record = &reader->record;

	record->size = fixed_formats[reader->format].size;
	record->has = fixed_formats[reader->format].has;
	place_regs(record, 0);
	record->at[PEBS_AT_COUNTERS] = 0x90;
	place_memory(record, 0x98, 0xa0);
	record->at[PEBS_AT_IP] = 0xb0;
	record->at[PEBS_AT_TSX] = 0xb8;
	record->at[PEBS_AT_TSC] = 0xc0;
	reader->reusable = true;
	return left < record->size ? PEBS_CUT : PEBS_OK;
}

static enum pebs_result parse_adaptive(struct pebs_reader *reader, size_t left)
{
	struct pebs_record *record = &reader->record;
	struct cursor c = { .record = record };
	u64 header;

	if (left < BASIC_BYTES)
		return PEBS_CUT;
	header = le64(record->bytes);
	record->size = c.end = (u32)FIELD_GET(PEBS_HEADER_SIZE, header);
	if (header & HEADER_RESERVED)
		return PEBS_BAD_GROUPS;
	if (record->size > left)
		return PEBS_CUT;

	place_basic(record, take(&c, HAS_BASIC, BASIC_BYTES) + 8);
	if (header & PEBS_MEMORY) {
		u32 at = take(&c, PEBS_MEMORY, MEMORY_BYTES);

		place_memory(record, at, at + 8);
	}
	if (header & PEBS_REGS)
		place_regs(record, take(&c, PEBS_REGS, REGS_BYTES));
	if (header & PEBS_XMM)
		record->at[PEBS_AT_XMM] = take(&c, PEBS_XMM, XMM_BYTES);
	if (header & PEBS_LBR) {
		record->lbr_entries = (u32)FIELD_GET(PEBS_HEADER_LBR_LAST, header) + 1;
		record->at[PEBS_AT_LBR] = take(&c, PEBS_LBR, record->lbr_entries * LBR_BYTES);
	}
	if (header & (PEBS_SNAPSHOT | PEBS_HEADER_METRICS))
		take_snapshot(&c);

	reader->header = header;
	reader->mask = ~PEBS_HEADER_RETIRE;
	reader->reusable = !(record->has & PEBS_SNAPSHOT);
	return c.result == PEBS_OK && c.at != c.end ? PEBS_BAD_SIZE : c.result;
}

static void take_arch_lbr(struct cursor *c, u32 code)
{
	struct pebs_record *record = c->record;
	u32 at = take(c, PEBS_LBR, ARCH_LBR_HEADER_BYTES);
	u64 entries = 8ULL * code;

	if (c->result != PEBS_OK)
		return;
	if (code == ARCH_LBR_VARIABLE)
		entries = le64(record->bytes + at + ARCH_LBR_DEPTH_AT);
	record->lbr_entries = (u32)MIN(entries, PEBS_RECORD_LIMIT);
	record->at[PEBS_AT_LBR] = take(c, 0, record->lbr_entries * LBR_BYTES);
}

/* The group has its room, but holds nothing, if its XSTATE_BV lacks the bit for SSE. */
static void take_arch_xmm(struct cursor *c)
{
	u32 at = take(c, PEBS_XMM, ARCH_XMM_HEADER_BYTES + XMM_BYTES);

	c->record->at[PEBS_AT_XMM] = at + ARCH_XMM_HEADER_BYTES;
	if (c->result == PEBS_OK && !(le64(c->record->bytes + at) & XSTATE_SSE))
		c->record->has &= ~PEBS_XMM;
}

/* A fragment may be longer than its groups: the size field is what leads to the next one. */
static void take_fragment(struct cursor *c, u64 header)
{
	struct pebs_record *record = c->record;

	take(c, 0, ARCH_HEADER_BYTES);
	if (header & ARCH_BASIC)
		place_basic(record, take(c, HAS_BASIC, ARCH_BASIC_BYTES));
	if (header & ARCH_MEMORY) {
		u32 at = take(c, PEBS_MEMORY, ARCH_MEMORY_BYTES);

		place_memory(record, at, at + 40);
	}
	if (header & ARCH_REGS)
		place_regs(record, take(c, PEBS_REGS, ARCH_REGS_BYTES));
	if (header & ARCH_XMM)
		take_arch_xmm(c);
	if (header & ARCH_LBR)
		take_arch_lbr(c, (u32)FIELD_GET(ARCH_LBR, header));
	if (header & ARCH_SNAPSHOT)
		take_snapshot(c);
}

static enum pebs_result parse_arch(struct pebs_reader *reader, size_t left)
{
	struct pebs_record *record = &reader->record;
	struct cursor c = { .record = record };
	unsigned int fragments = 0;
	u64 header;

	do {
		/* Padding may fill the buffer's last bytes without a record to follow it. */
		if (left - c.end < ARCH_HEADER_BYTES)
			return left == c.end && !record->has ? PEBS_END : PEBS_CUT;
		header = le64(record->bytes + c.end);
		c.at = c.end;
		c.end += (u32)FIELD_GET(ARCH_SIZE, header);
		if (c.end > PEBS_RECORD_LIMIT)
			return PEBS_BAD_SIZE;
		if (c.end > left)
			return PEBS_CUT;
		take_fragment(&c, header);
		if (c.result != PEBS_OK)
			return c.result;
		fragments++;
	} while ((header & ARCH_CONTINUED) || !(header & ~ARCH_SIZE));

	record->size = c.end;
	reader->header = header;
	reader->mask = ~0ULL;
	reader->reusable = fragments == 1 && !(header & (ARCH_XMM | ARCH_LBR | ARCH_SNAPSHOT));
	return record->has & HAS_BASIC ? PEBS_OK : PEBS_BAD_GROUPS;
}

enum pebs_result pebs_parse(struct pebs_reader *reader)
{
	size_t left = (size_t)(reader->end - reader->next);
	enum pebs_result result;

	reader->record = (struct pebs_record){ .bytes = reader->next };
	if (!left)
		result = PEBS_END;
	else if (reader->format < PEBS_FORMAT_ADAPTIVE)
		result = parse_fixed(reader, left);
	else if (reader->format == PEBS_FORMAT_ARCH)
		result = parse_arch(reader, left);
	else
		result = parse_adaptive(reader, left);

	if (result == PEBS_OK)
		reader->next += reader->record.size;
	else
		reader->reusable = false;
	return result;
}

bool pebs_format_known(unsigned int format)
{
	return format <= PEBS_FORMAT_SNAPSHOT || format == PEBS_FORMAT_ARCH;
}

void pebs_reader_init(struct pebs_reader *reader, unsigned int format, const u8 *bytes, size_t size)
{
	*reader = (struct pebs_reader){ .next = bytes, .end = bytes + size, .format = format };
}

const char *pebs_result_text(enum pebs_result result)
{
	static const char *const texts[] = {
		[PEBS_OK] = "a whole record",
		[PEBS_END] = "the end of the buffer",
		[PEBS_CUT] = "the buffer ends inside a record",
		[PEBS_BAD_SIZE] = "the record's size does not fit its groups",
		[PEBS_BAD_GROUPS] =
			"the record names an unknown or repeated group, or lacks the basic one",
	};

	return texts[result];
}

u32 pebs_record_size(unsigned int format, u32 groups, u32 lbr_entries, u32 snapshot_values)
{
	bool arch = format == PEBS_FORMAT_ARCH;
	u32 size = arch ? ARCH_HEADER_BYTES + ARCH_BASIC_BYTES : BASIC_BYTES;

	if (format < PEBS_FORMAT_ADAPTIVE)
		return fixed_formats[format].size;
	if (groups & PEBS_MEMORY)
		size += arch ? ARCH_MEMORY_BYTES : MEMORY_BYTES;
	if (groups & PEBS_REGS)
		size += arch ? ARCH_REGS_BYTES : REGS_BYTES;
	if (groups & PEBS_XMM)
		size += arch ? ARCH_XMM_HEADER_BYTES + XMM_BYTES : XMM_BYTES;
	if (groups & PEBS_LBR)
		size += (arch ? ARCH_LBR_HEADER_BYTES : 0) + lbr_entries * LBR_BYTES;
	if (groups & PEBS_SNAPSHOT)
		size += SNAPSHOT_HEADER_BYTES + 8 * snapshot_values;
	return size;
}

unsigned int pebs_gpr_place(unsigned int format, unsigned int reg)
{
	/* Up to format 3 the order is RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP. */
	static const u8 places[] = { 0, 2, 3, 1, 7, 6, 4, 5 };

	return format < PEBS_FORMAT_ADAPTIVE && reg < COUNT(places) ? places[reg] : reg;
}

const char *pebs_gpr_name(unsigned int reg)
{
	static const char names[PEBS_GPRS][4] = { "rax", "rcx", "rdx", "rbx", "rsp", "rbp",
						  "rsi", "rdi", "r8",  "r9",  "r10", "r11",
						  "r12", "r13", "r14", "r15" };

	return names[reg];
}

int pebs_retire_latency(unsigned int format, const struct pebs_record *record)
{
	u64 word;

	if (format <= PEBS_FORMAT_ADAPTIVE)
		return -1;
	if (format != PEBS_FORMAT_ARCH)
		return (int)FIELD_GET(PEBS_HEADER_RETIRE, le64(record->bytes));
	word = pebs_word(record, PEBS_AT_TSC, 1);
	return word & ARCH_RETIRE_VALID ? (u16)word : -1;
}
