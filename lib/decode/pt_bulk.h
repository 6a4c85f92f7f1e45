/*
 * Takes the packets that make up nearly all of a trace in bulk, for pt_scan.c and pt_gather.c. No
 * rule lives in these files: a packet bypasses stream_step() only if stream_inert() vouches for it.
 *
 * Packets follow each other in no order that a branch predictor could learn. So a small automaton
 * finds where they start, and vectors do the rest, a block at a time, with no branch on any one
 * byte. All the automaton's transitions for one byte fit a word, and a state is the shift that
 * selects among them, which makes a step one shift.
 */
#ifndef LIB_DECODE_PT_BULK_H
#define LIB_DECODE_PT_BULK_H

#include "lib/decode/pt_internal.h"
#include "lib/decode/pt_vector.h"

#define ROW 16
#define ROWS 4
#define BLOCK (ROWS * ROW)
#define BLOCK_REACH (2 * BLOCK) /* bytes that reading one looks at */

/* It knows PAD, short TNT, TIP with 2 to 6 bytes of IP, MTC, CYC of 1 or 2 bytes, and PIP. */
#define STATE_BITS 6
#define STATE_MASK 63
#define HEADER 0
#define PAYLOAD(left) ((left)*STATE_BITS) /* 1 to 6 */
#define CYC_TAIL (7 * STATE_BITS)
#define EXTENDED (8 * STATE_BITS)
#define STUCK (9 * STATE_BITS)

extern const u64 block_transitions[256];

/* The packets that start in BLOCK bytes. */
struct block {
	const u8 *pos;
	u64 first, last; /* the state at its start, and at its end */
	u64 ahead;	 /* the state as far as the next block has been read */
	u8x16 states[ROWS];
	u64 tips, mtcs;			     /* a bit for each header */
	u8x16 pads, tnts, cycs, pips, jumps; /* bytes that add up to the count */
};

/* For each short TNT, a 1 for each branch that it has, from bit 0 up. */
static inline u8x16 tnt_masks(u8x16 tnts)
{
	u8x16 masks = bytes_right(tnts, 2);

	masks |= bytes_right(masks, 1);
	masks |= bytes_right(masks, 2);
	return masks | bytes_right(masks, 4);
}

static inline void lex_row(struct block *b, size_t row, const u8 *bytes)
{
	u8 *states = (u8 *)&b->states[row];
	u64 state = b->ahead;

#pragma GCC unroll 16
	for (size_t i = 0; i < ROW; i++) {
		states[i] = (u8)state;
		state = block_transitions[bytes[ROW * row + i]] >> (state & STATE_MASK);
	}
	b->ahead = state & STATE_MASK;
}

/*
 * for (block_first(&b, pos, end); block_begin(&b, end); block_next(&b)) {
 *	for each row: block_row(&b, row)
 *	if (!block_count(s, &b, inert))
 *		break;
 * }
 * pos = block_resume(&b);
 */
static inline void block_first(struct block *b, const u8 *pos, const u8 *end)
{
	b->pos = pos;
	b->first = b->ahead = HEADER;
	for (size_t row = 0; row < ROWS && end - pos >= BLOCK_REACH && b->ahead != STUCK; row++)
		lex_row(b, row, pos);
}

static inline bool block_begin(struct block *b, const u8 *end)
{
	b->last = b->ahead;
	b->tips = b->mtcs = 0;
	b->pads = b->tnts = b->cycs = b->pips = b->jumps = (u8x16){ 0 };
	if (end - b->pos < BLOCK_REACH)
		return false;
	/* The byte after the block settles a packet that has only just begun. */
	return (b->last == HEADER) |
	       ((block_transitions[b->pos[BLOCK]] >> b->last & STATE_MASK) != STUCK);
}

/*
 * Returns the row's short TNTs, with zero for other bytes. Meanwhile the automaton runs over the
 * next block, as each uses units that the other leaves idle.
 */
static inline u8x16 block_row(struct block *b, size_t row)
{
	u8x16 starts = bytes_equal(b->states[row], STATE_MASK, HEADER);
	u8x16 headers = bytes_load(b->pos + ROW * row) & starts;
	u8x16 zero = bytes_equal(headers, 0xff, 0);
	u8x16 pips = bytes_equal(headers, 0xff, HEADER_EXTENDED);
	u8x16 tnts = bytes_equal(headers, 1, 0) & ~(zero | pips);
	u8x16 tips = bytes_equal(headers, HEADER_IP_MASK, HEADER_TIP);

	b->tips |= bytes_top_bits(tips) << ROW * row;
	b->mtcs |= bytes_top_bits(bytes_equal(headers, 0xff, HEADER_MTC)) << ROW * row;
	/* A match is 0xff, so subtracting it adds one. */
	b->pads -= zero & starts;
	b->tnts -= tnts;
	b->cycs -= bytes_equal(headers, 3, 3);
	b->pips -= pips;
	b->jumps -= tips;
	lex_row(b, row, b->pos + BLOCK);
	return headers & tnts;
}

/* Whether the bytes of an OVF occur in the block. They could be hidden in the tail of a CYC. */
static inline bool block_has_ovf_bytes(const struct block *b)
{
	const u16 ovf = HALVES(HEADER_EXTENDED, EXTENDED_OVF, 8);
	u8x16 found = { 0 };

#pragma GCC unroll 4
	for (const u8 *row = b->pos + 1; row <= b->pos + BLOCK; row += ROW)
		found |= (u8x16)(((u16x8)bytes_load(row) == ovf) |
				 ((u16x8)bytes_load(row + 1) == ovf));
	return bytes_top_bits(found);
}

/* Counts the block's packets, if all are inert. */
static inline bool block_count(struct stream *s, const struct block *b, u32 inert)
{
	static const u8 kinds[] = { PKT_PAD, PKT_TNT, PKT_CYC, PKT_PIP, PKT_TIP, PKT_MTC };
	u64 counts[] = { bytes_sum(b->pads), bytes_sum(b->tnts),  bytes_sum(b->cycs),
			 bytes_sum(b->pips), bytes_sum(b->jumps), 0 };
	u64 *mtcs = &counts[COUNT(counts) - 1], skipped = 0;
	u32 present = 0;

	for (u64 left = b->mtcs; left; left &= left - 1)
		skipped |= b->pos[__builtin_ctzll(left) + 1] ^ (s->clock.mtc + ++*mtcs);
#pragma GCC unroll 8
	for (size_t i = 0; i < COUNT(kinds); i++)
		present |= counts[i] ? PKT_SET(kinds[i]) : 0;
	if (present & ~inert || (u8)skipped)
		return false;
	if (present & PKT_SET(PKT_CYC) && block_has_ovf_bytes(b))
		return false;
#pragma GCC unroll 8
	for (size_t i = 0; i < COUNT(kinds); i++)
		s->count[kinds[i]] += counts[i];
	clock_tick(s, *mtcs);
	return true;
}

static inline void block_next(struct block *b)
{
	b->pos += BLOCK;
	b->first = b->last;
}

/* The first header that no counted block had. */
static inline const u8 *block_resume(const struct block *b)
{
	return b->pos + (b->first == CYC_TAIL	? 1
			 : b->first == EXTENDED ? 7
						: b->first / STATE_BITS);
}

/* Counts a PAD, MTC or short CYC, and returns its size; or 0, if the packet is no inert one. */
static inline size_t count_timing(struct stream *s, u32 inert, const u8 *pos)
{
	enum packet_kind kind = !*pos ? PKT_PAD : *pos == HEADER_MTC ? PKT_MTC : PKT_CYC;

	if (!(inert & PKT_SET(kind)))
		return 0;
	if (kind == PKT_CYC && (!HEADER_IS_CYC(*pos) || (*pos & HEADER_CYC_MORE && pos[1] & 1)))
		return 0;
	if (kind == PKT_CYC && pos[1] == HEADER_EXTENDED && pos[2] == EXTENDED_OVF)
		return 0;
	if (kind == PKT_MTC && pos[1] != (u8)(s->clock.mtc + 1))
		return 0;
	clock_tick(s, kind == PKT_MTC);
	s->count[kind]++;
	return kind == PKT_MTC || *pos & HEADER_CYC_MORE ? 2 : 1;
}

#endif
