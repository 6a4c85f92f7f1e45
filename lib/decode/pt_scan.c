/* Counts packets, and applies the rules to them, many times faster than one by one. */
#include "lib/decode/pt_bulk.h"

#define CALM_BYTES 8 /* rare packets come in groups, so blocks are tried only after these */

#define IS_TIP(b)                                                                                  \
	(((b)&HEADER_IP_MASK) == HEADER_TIP && IP_PAYLOAD_SIZE(b) && IP_PAYLOAD_SIZE(b) <= 6)
#define AFTER_HEADER(b)                                                                            \
	((b) == HEADER_EXTENDED ? EXTENDED                                                         \
	 : !((b)&1)		? HEADER                                                           \
	 : HEADER_IS_CYC(b)	? ((b)&HEADER_CYC_MORE ? CYC_TAIL : HEADER)                        \
	 : (b) == HEADER_MTC	? PAYLOAD(1)                                                       \
	 : IS_TIP(b)		? PAYLOAD(IP_PAYLOAD_SIZE(b))                                      \
				: STUCK)
#define GOES(from, to) ((u64)(to) << (from))
#define COUNT_DOWN(left) GOES(PAYLOAD(left), PAYLOAD((left)-1))
#define TRANSITIONS(b)                                                                             \
	(GOES(HEADER, AFTER_HEADER(b)) | COUNT_DOWN(2) | COUNT_DOWN(3) | COUNT_DOWN(4) |           \
	 COUNT_DOWN(5) | COUNT_DOWN(6) | GOES(CYC_TAIL, (b)&1 ? STUCK : HEADER) |                  \
	 GOES(EXTENDED, (b) == EXTENDED_PIP ? PAYLOAD(6) : STUCK) | GOES(STUCK, STUCK))

const u64 block_transitions[256] = { EACH_BYTE(TRANSITIONS) };

/* Counts the packet at pos and returns its size; or 0, if it has to go through the rules. */
static inline size_t skim_packet(struct stream *s, u32 inert, const u8 *pos)
{
	if (HEADER_IS_TNT(*pos) && inert & PKT_SET(PKT_TNT)) {
		s->count[PKT_TNT]++;
		s->tnt_bits += (u64)TNT_COUNT(*pos);
		s->tnt_taken += count_ones(*pos) - 1;
		return 1;
	}
	if (IS_TIP(*pos) && inert & PKT_SET(PKT_TIP)) {
		s->count[PKT_TIP]++;
		return 1 + IP_PAYLOAD_SIZE(*pos);
	}
	return count_timing(s, inert, pos);
}

/* The number of ones in each nibble. */
static inline u8x16 nibbles_ones(u8x16 bytes)
{
	bytes -= bytes_field(bytes, 1, 0x55);
	return (bytes & 0x33) + bytes_field(bytes, 2, 0x33);
}

static inline u64 nibbles_sum(u8x16 nibbles)
{
	return bytes_sum((nibbles & 0x0f) + bytes_right(nibbles, 4));
}

static const u8 *skim_blocks(struct stream *s, const u8 *pos, const u8 *end, u32 inert)
{
	struct block b;

	for (block_first(&b, pos, end); block_begin(&b, end); block_next(&b)) {
		/* Branches lie in bits 6:1, so a nibble gains 3 a row at most. */
		u8x16 bits = { 0 }, taken = bits;

		for (size_t row = 0; row < ROWS; row++) {
			u8x16 tnts = block_row(&b, row), masks = tnt_masks(tnts);

			masks += masks;
			bits += nibbles_ones(masks);
			taken += nibbles_ones(tnts & masks);
		}
		if (!block_count(s, &b, inert))
			break;
		s->tnt_bits += nibbles_sum(bits);
		s->tnt_taken += nibbles_sum(taken);
		if (b.mtcs == 0x5555555555555555 || b.mtcs == 0xaaaaaaaaaaaaaaaa) {
			block_next(&b);
			break; /* skim_mtcs() is faster */
		}
	}
	return block_resume(&b);
}

/* A core that is idle or filtered out sends nothing but MTCs. */
static const u8 *skim_mtcs(struct stream *s, const u8 *pos, const u8 *end)
{
	const u64 lanes = 0x0001000100010001;
	u64 payloads = ((u64)s->clock.mtc * lanes + 0x0004000300020001) & 0xff * lanes;
	const u8 *start = pos;

	for (; end - pos >= 8 && le64(pos) == (payloads << 8 | HEADER_MTC * lanes); pos += 8)
		payloads = (payloads + 4 * lanes) & 0xff * lanes;
	s->count[PKT_MTC] += (u64)(pos - start) / 2;
	clock_tick(s, (u64)(pos - start) / 2);
	return pos;
}

/* Takes pairs of PTW and FUP. A loop repeats one size, so the branch on it hides the loads. */
static const u8 *skim_ptws(struct stream *s, const u8 *pos, const u8 *end)
{
	const unsigned int ptw = HEADER_EXTENDED | (EXTENDED_PTW | EXTENDED_FUP_FOLLOWS) << 8;
	u64 pairs = 0;

	while (end - pos >= 2 * PACKET_MAX_SIZE && (le16(pos) & ~(EXTENDED_PTW_WIDE << 8)) == ptw) {
		u16 header = le16(pos);
		size_t fup_at = pos[1] & EXTENDED_PTW_WIDE ? 10 : 6;
		u8 fup = pos[fup_at];
		size_t size = fup_at + 1 + IP_PAYLOAD_SIZE(fup);

		if ((fup & HEADER_IP_MASK) != HEADER_FUP || !IP_PAYLOAD_SIZE(fup))
			break;
		do {
			pos += size;
			pairs++;
		} while (end - pos >= 2 * PACKET_MAX_SIZE && le16(pos) == header &&
			 pos[fup_at] == fup);
	}
	s->count[PKT_PTW] += pairs;
	s->count[PKT_FUP] += pairs;
	return pos;
}

/* Returns the first packet from pos on that has to go through the rules. */
static const u8 *skim(struct stream *s, const u8 *pos, const u8 *end)
{
	u32 inert = stream_inert(s);

	for (size_t calm = CALM_BYTES;; calm = BLOCK) {
		const u8 *start = pos, *limit;
		size_t size = 1;

		if (inert & PKT_SET(PKT_PTW))
			pos = skim_ptws(s, pos, end);
		if (inert & PKT_SET(PKT_MTC))
			pos = skim_mtcs(s, pos, end);
		if (end - pos < BLOCK_REACH)
			return pos;
		for (limit = pos + calm; pos < limit && size; pos += size)
			size = skim_packet(s, inert, pos);
		if (size)
			pos = skim_blocks(s, pos, end, inert);
		else if (pos == start || !(inert & PKT_SET(PKT_PTW)))
			return pos;
	}
}

void stream_scan(struct stream *s, struct packet_reader *r)
{
	struct packet p;

	while (reader_next(r, &p)) {
		stream_step(s, &p);
		if (!r->lost && !r->item_bytes && r->pos != r->end &&
		    (!r->in_psb || (!*r->pos && p.kind == PKT_PAD)))
			r->pos = skim(s, r->pos, r->end);
	}
}
