/* Counts packets, and applies the rules to them, many times faster than one by one. */
#include "lib/decode/pt_bulk.h"

/* Rare packets come in groups, so blocks are tried only after this many bytes without one. */
#define CALM_MIN 8
#define CALM_MAX 128

/* The highest set bit marks where the branches start. */
INLINE void count_tnt(struct stream *s, u64 marked)
{
	s->count[PKT_TNT]++;
	s->tnt_bits += (u64)(63 - __builtin_clzll(marked));
	s->tnt_taken += count_ones(marked) - 1;
}

/* Counts the packet at pos and returns its size; or 0, if it has to go through the rules. */
INLINE size_t skim_packet(struct stream *s, u32 inert, const u8 *pos)
{
	if (HEADER_IS_TNT(*pos) && inert & PKT_SET(PKT_TNT)) {
		count_tnt(s, *pos >> 1);
		return 1;
	}
	if (le16(pos) == LONG_TNT && le64(pos) >> 17 && inert & PKT_SET(PKT_TNT)) {
		count_tnt(s, le64(pos) >> 16);
		return 8;
	}
	if ((*pos & HEADER_IP_MASK) == HEADER_TIP && IP_PAYLOAD_SIZE(*pos) &&
	    inert & PKT_SET(PKT_TIP)) {
		s->count[PKT_TIP]++;
		return 1 + IP_PAYLOAD_SIZE(*pos);
	}
	return count_timing(s, inert, pos);
}

/* A number for each byte of a block, as a mask for each of its three bits. */
struct numbers {
	u64x2 ones, twos, fours;
};

INLINE u64 sum_of(struct numbers n, u64x2 bytes)
{
	u64x2 low = mask_byte_counts(n.ones & bytes) + 2 * mask_byte_counts(n.twos & bytes);
	u64x2 sums = bytes_sums((u8x16)low) + 4 * mask_counts(n.fours & bytes);

	return sums[0] + sums[1];
}

INLINE struct numbers add_three(u64x2 a, u64x2 b, u64x2 c)
{
	return (struct numbers){ .ones = a ^ b ^ c, .twos = (a & b) | ((a ^ b) & c) };
}

/* How many of bits 7:1 are set. In a short TNT, those are the marker and the taken branches. */
INLINE struct numbers set_bits(const u64x2 bit[8])
{
	struct numbers low = add_three(bit[1], bit[2], bit[3]),
		       high = add_three(bit[4], bit[5], bit[6]);
	struct numbers ones = add_three(low.ones, high.ones, bit[7]);
	struct numbers twos = add_three(low.twos, high.twos, ones.twos);

	return (struct numbers){ ones.ones, twos.ones, twos.twos };
}

/* The place of the highest set bit, which in a short TNT is one more than its branches. */
INLINE struct numbers highest_bit(const u64x2 bit[8])
{
	u64x2 top_two = bit[7] | bit[6], top_four = top_two | bit[5] | bit[4];

	return (struct numbers){ bit[7] | (bit[5] & ~bit[6]) | (bit[3] & ~top_four),
				 top_two | ~top_four, top_four };
}

/* Not inlined, as its set-up would then run for every rare packet. */
static __attribute__((noinline)) const u8 *skim_blocks(struct stream *s, const u8 *pos,
						       const u8 *end, u32 inert)
{
	struct block b;
	bool more;

	do {
		more = block_take(s, &b, pos, inert, true);

		u64 markers = mask_count(b.tnts);

		s->tnt_bits += sum_of(highest_bit(b.bit), b.tnts) - markers;
		s->tnt_taken += sum_of(set_bits(b.bit), b.tnts) - markers;
#pragma GCC unroll 2
		for (size_t lane = 0; lane < 2; lane++)
			for (u64 left = b.long_tnts[lane]; left; left &= left - 1)
				count_tnt(s,
					  le64(pos + lane * SECOND_LANE + __builtin_ctzll(left)) >>
						  16);
		pos += b.size;
		/* With nothing but timing packets, skim_idle() is faster. */
	} while (more && !mask_is_empty(b.untimed) && end - pos >= BLOCK_REACH);
	return pos;
}

/* A core that is idle or filtered out sends nothing but MTCs, each behind a CYC if those are on. */
struct idle_row {
	u8x16 mask, value;
	u8x16 periods; /* in each MTC's payload: how many there have been */
	u8 size;       /* of an MTC and its CYC */
};

#define TIMES_4(...) __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__
static const struct idle_row only_mtcs = {
	{ TIMES_4(0xff, 0xff, 0xff, 0xff) },
	{ TIMES_4(HEADER_MTC, 0, HEADER_MTC, 0) },
	{ 0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0, 7, 0, 8 },
	2,
};
static const struct idle_row cycs_and_mtcs = {
	{ TIMES_4(7, 1, 0xff, 0xff) },
	{ TIMES_4(3 | HEADER_CYC_MORE, 0, HEADER_MTC, 0) },
	{ 0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 4 },
	4,
};

/* Returns the number of MTCs that it took. */
INLINE size_t skim_idle(struct stream *s, const struct idle_row *row, const u8 **pos, const u8 *end)
{
	const u8x16 payloads = (u8x16)(row->periods != 0);
	u8x16 next = row->value | ((row->periods + s->clock.mtc) & payloads);
	size_t size = 0;

	for (; size + ROW <= (size_t)(end - *pos);
	     size += ROW, next += payloads & (u8)(ROW / row->size)) {
		u64x2 differ = bytes_little_endian((bytes_load(*pos + size) & row->mask) ^ next);

		if (differ[0] | differ[1]) {
			size += (size_t)(differ[0] ? __builtin_ctzll(differ[0])
						   : 64 + __builtin_ctzll(differ[1])) /
				8;
			break;
		}
	}

	size_t mtcs = size / row->size;

	*pos += mtcs * row->size;
	s->count[PKT_MTC] += mtcs;
	clock_tick(s, mtcs);
	return mtcs;
}

/* Takes pairs of PTW and FUP. A loop repeats one size, so the branch on it hides the loads. */
static const u8 *skim_ptws(struct stream *s, const u8 *pos, const u8 *end)
{
	const unsigned int ptw = HEADER_EXTENDED | (EXTENDED_PTW | EXTENDED_FUP_FOLLOWS) << 8;
	const u8 *last = end - MIN(end - pos, 2 * PACKET_MAX_SIZE);
	u64 pairs = 0;

	while (pos < last && (le16(pos) & ~(EXTENDED_PTW_WIDE << 8)) == ptw) {
		u16 header = le16(pos);
		size_t fup_at = pos[1] & EXTENDED_PTW_WIDE ? 10 : 6;
		u8 fup = pos[fup_at];
		size_t size = fup_at + 1 + IP_PAYLOAD_SIZE(fup);

		if ((fup & HEADER_IP_MASK) != HEADER_FUP || !IP_PAYLOAD_SIZE(fup))
			break;
		do {
			pos += size;
			pairs++;
		} while (pos < last && le16(pos) == header && pos[fup_at] == fup);
	}
	s->count[PKT_PTW] += pairs;
	s->count[PKT_FUP] += pairs;
	return pos;
}

/*
 * Returns the first packet from pos on that has to go through the rules. *calm grows while blocks
 * end too soon to be worth it.
 */
static const u8 *skim(struct stream *s, const u8 *pos, const u8 *end, size_t *calm)
{
	u32 inert = stream_inert(s);

	for (size_t round = 1;; round++) {
		const u8 *start = pos, *limit;
		size_t size = 1;

		if (inert & PKT_SET(PKT_PTW))
			pos = skim_ptws(s, pos, end);
		if (inert & PKT_SET(PKT_MTC)) {
			skim_idle(s, &only_mtcs, &pos, end);
			if (inert & PKT_SET(PKT_CYC))
				s->count[PKT_CYC] += skim_idle(s, &cycs_and_mtcs, &pos, end);
		}
		if ((size_t)(end - pos) < *calm + PACKET_MAX_SIZE + BLOCK_REACH)
			return pos;
		for (limit = pos + *calm; pos < limit && size; pos += size)
			size = skim_packet(s, inert, pos);
		if (!size && (pos == start || !(inert & PKT_SET(PKT_PTW))))
			return pos;
		/* With no branches due, an event's next packet is near, or the core is idle. */
		if (!size || (!(inert & PKTS_FLOW) && round % 4))
			continue;
		start = pos;
		pos = skim_blocks(s, pos, end, inert);
		*calm = pos - start < LANE / 2 && inert & PKTS_FLOW ? MIN(2 * *calm, CALM_MAX)
								    : CALM_MIN;
	}
}

void stream_scan(struct stream *s, struct packet_reader *r)
{
	size_t calm = CALM_MIN;
	struct packet p;

	while (reader_next(r, &p)) {
		stream_step(s, &p);
		if (!r->lost && !r->item_bytes && r->pos != r->end &&
		    (!r->in_psb || (!*r->pos && p.kind == PKT_PAD)))
			r->pos = skim(s, r->pos, r->end, &calm);
	}
}
