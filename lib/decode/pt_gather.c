/* Gathers branches at the speed that a soak needs. */
#include "lib/decode/pt_gather.h"
#include "lib/decode/pt_bulk.h"

_Static_assert(GATHER_BLOCK >= BLOCK, "the lists have room for one block more");

#define SHORT_TIP (HEADER_TIP | 1 << 5)
#define CALM_BYTES 12 /* with no long TNT, after which blocks are worth a try */

static bool is_full(const struct gathered *g)
{
	return g->bit_count >= GATHER_BITS || g->target_count >= GATHER_TARGETS;
}

/* `youngest` ends with the list's bits from `first` to `end`, at most 56, and has those before. */
static inline void store_bits(struct gathered *g, u64 youngest, size_t first, size_t end)
{
	u64 word = youngest << ((first / 8 * 8 - end) % 64);

	if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
		word = __builtin_bswap64(word);
	__builtin_memcpy(g->bits + first / 8, &word, sizeof(word));
}

static inline u64 youngest_bits(const struct gathered *g)
{
	return (u64)g->bits[g->bit_count / 8] >> (8 - g->bit_count % 8);
}

static inline void add_bits(struct gathered *g, u64 bits, size_t count)
{
	size_t first = g->bit_count;

	store_bits(g, youngest_bits(g) << count | bits, first, first + count);
	g->bit_count = first + count;
}

static inline void add_target(struct gathered *g, u64 ip, size_t bits_before)
{
	g->targets[g->target_count++] = (struct target){ ip, bits_before };
}

/* Takes the long TNTs and short TIPs that a part which defers TIPs sends, and nothing else. */
static const u8 *take_long_tnts(struct stream *s, struct packet_reader *r, struct gathered *g,
				const u8 *pos)
{
	struct target *first = g->targets + g->target_count, *target = first;
	u64 youngest = youngest_bits(g), ip = r->last_ip, tnts = 0;
	const u8 *last = r->end - PACKET_MAX_SIZE;
	size_t bits = g->bit_count;

	while (pos <= last && bits < GATHER_BITS && target < g->targets + GATHER_TARGETS) {
		u64 word = le64(pos), marked = word >> 16;

		if ((u16)word == LONG_TNT && marked > 1) {
			size_t count = (size_t)(63 - __builtin_clzll(marked));

			youngest = youngest << count | (marked ^ BIT(count));
			store_bits(g, youngest, bits, bits + count);
			bits += count;
			tnts++;
			pos += 8;
		} else if ((u8)word == SHORT_TIP) {
			ip = packet_expand_ip(ip, 1, word >> 8);
			*target++ = (struct target){ ip, bits };
			pos += 3;
		} else {
			break;
		}
	}
	s->count[PKT_TNT] += tnts;
	s->count[PKT_TIP] += (size_t)(target - first);
	s->tnt_bits += bits - g->bit_count;
	g->target_count += (size_t)(target - first);
	g->bit_count = bits;
	r->last_ip = ip;
	return pos;
}

/* Takes inert packets one by one. True if it stopped only because blocks may be faster. */
static bool take_packets(struct stream *s, struct packet_reader *r, struct gathered *g, u32 inert)
{
	const u8 *pos = r->pos, *restless = pos;
	bool tnts = inert & PKT_SET(PKT_TNT);
	size_t size = 1;

	for (; size && pos - restless < CALM_BYTES; pos += size) {
		if (r->end - pos < PACKET_MAX_SIZE || is_full(g)) {
			size = 0;
		} else if (le16(pos) == LONG_TNT && tnts) {
			restless = take_long_tnts(s, r, g, pos);
			size = (size_t)(restless - pos);
		} else if (HEADER_IS_TNT(*pos) && tnts) {
			add_bits(g, (u64)TNT_BITS(*pos), (size_t)TNT_COUNT(*pos));
			s->count[PKT_TNT]++;
			s->tnt_bits += (u64)TNT_COUNT(*pos);
			size = 1;
		} else if ((*pos & HEADER_IP_MASK) == HEADER_TIP && IP_PAYLOAD_SIZE(*pos)) {
			r->last_ip = packet_expand_ip(r->last_ip, *pos >> 5, le64(pos + 1));
			add_target(g, r->last_ip, g->bit_count);
			s->count[PKT_TIP]++;
			size = 1 + IP_PAYLOAD_SIZE(*pos);
			restless += size;
		} else {
			size = count_timing(s, inert, pos);
		}
	}
	r->pos = pos;
	return size;
}

/* The branches of a lane's short TNTs. */
struct joined {
	_Alignas(ROW) u64 bits[LANE / 8];     /* those in each 8 bytes */
	_Alignas(ROW) u32 ends[LANE / 4 + 4]; /* [3 + n]: the list's bits after 4n bytes */
};

/* For each short TNT, a 1 for each branch that it has, from bit 0 up. */
static inline u8x16 tnt_masks(u8x16 tnts)
{
	u8x16 masks = bytes_right(tnts, 2);

	masks |= bytes_right(masks, 1);
	masks |= bytes_right(masks, 2);
	return masks | bytes_right(masks, 4);
}

/* Of powers of two. They convert exactly, so the exponent of the float is the answer. */
static inline u32x4 logarithms(u32x4 powers)
{
	return ((u32x4) __builtin_convertvector((s32x4)powers, f32x4) >> 23) - 127;
}

/* Each lane plus those before it. */
static inline u32x4 running_sums(u32x4 lanes)
{
	const u32x4 zero = { 0 };

	lanes += __builtin_shufflevector(lanes, zero, 4, 0, 1, 2);
	return lanes + __builtin_shufflevector(lanes, zero, 4, 4, 0, 1);
}

/*
 * Joins the branches of short TNTs, where other bytes are zero: first of two bytes, then of four,
 * then of eight. Beside each string of n bits goes its scale, 2^n, so that appending one string to
 * another is a multiplication.
 */
static inline void join_row(struct joined *j, size_t row, u8x16 tnts, u32x4 *end)
{
	u8x16 mask = tnt_masks(tnts);
	u16x8 bits1 = (u16x8)tnts >> 1 & (u16x8)mask, scale1 = (u16x8)(mask + 1);

	u16x8 younger1 = SECOND_HALF(scale1, 8);
	u32x4 bits2 = (u32x4)(FIRST_HALF(bits1, 8) * younger1 | SECOND_HALF(bits1, 8));
	u32x4 scale2 = (u32x4)(FIRST_HALF(scale1, 8) * younger1);

	u32x4 younger2 = SECOND_HALF(scale2, 16);
	u64x2 bits4 = (u64x2)halves_dot_product(bits2, HALVES(younger2, 1, 16));
	u32x4 scale4 = halves_dot_product(scale2, HALVES(younger2, 0, 16));

	((u64x2 *)j->bits)[row] =
		first_half_times(bits4, SECOND_HALF((u64x2)scale4, 32)) | SECOND_HALF(bits4, 32);
	*end = running_sums(logarithms(scale4)) + __builtin_shufflevector(*end, *end, 3, 3, 3, 3);
	((u32x4 *)j->ends)[1 + row] = *end;
}

/* Adds a lane's TNTs and TIPs to the lists. Returns the last IP. */
static inline u64 list_lane(struct gathered *g, const u8 *pos, u64 tnts, u64 tips, u64 ip)
{
	struct target *target = g->targets + g->target_count;
	u32x4 end = (u32x4){ 0 } + (u32)g->bit_count;
	u64 youngest = youngest_bits(g);
	struct joined j;
	const u32 *ends = j.ends + 3;

	j.ends[3] = (u32)g->bit_count;
#pragma GCC unroll 4
	for (size_t row = 0; row < ROWS; row++)
		join_row(&j, row, bytes_load(pos + ROW * row) & mask_row(tnts, row), &end);
#pragma GCC unroll 8
	for (size_t i = 0; i < LANE / 8; i++) {
		youngest = youngest << (ends[2 * i + 2] - ends[2 * i]) | j.bits[i];
		store_bits(g, youngest, ends[2 * i], ends[2 * i + 2]);
	}
	/* A TIP has three bytes or more, so it covers or adjoins a multiple of four. */
	for (u64 left = tips; left; left &= left - 1) {
		size_t at = (size_t)__builtin_ctzll(left);

		ip = packet_expand_ip(ip, pos[at] >> 5, le64(pos + at + 1));
		*target++ = (struct target){ ip, ends[(at + 3) / 4] };
	}
	g->target_count = (size_t)(target - g->targets);
	g->bit_count = ends[LANE / 4];
	return ip;
}

/* Takes blocks for as long as they hold nothing but inert packets. */
static void take_blocks(struct stream *s, struct packet_reader *r, struct gathered *g, u32 inert)
{
	size_t first_bit = g->bit_count;
	const u8 *pos = r->pos;
	struct block b;

	for (bool more = true; more && r->end - pos >= BLOCK_REACH && !is_full(g); pos += b.size) {
		more = block_take(s, &b, pos, inert & ~PKT_SET(PKT_PIP), false);
		for (size_t lane = 0; lane < 2; lane++)
			r->last_ip = list_lane(g, pos + lane * SECOND_LANE, b.tnts[lane],
					       b.tips[lane], r->last_ip);
	}
	r->pos = pos;
	s->tnt_bits += g->bit_count - first_bit;
}

static enum gather_end gather(struct stream *s, struct packet_reader *r, struct gathered *g,
			      struct packet *p)
{
	while (!is_full(g)) {
		u32 inert;

		if (!reader_next(r, p))
			return GATHER_END;
		stream_step(s, p);
		if (p->kind == PKT_TNT)
			add_bits(g, p->value, p->tnt.count);
		else if (p->kind == PKT_TIP)
			add_target(g, p->value, g->bit_count);
		else if (!(PKT_SET(p->kind) & (PKTS_FILLER | PKTS_TIMING)))
			return GATHER_STOPPED;
		if (r->in_psb || r->item_bytes || r->lost)
			continue;
		inert = stream_inert(s);
		while (inert & PKT_SET(PKT_TIP) && take_packets(s, r, g, inert))
			take_blocks(s, r, g, inert);
	}
	return GATHER_FULL;
}

enum gather_end stream_gather(struct stream *s, struct packet_reader *r, struct gathered *g,
			      struct packet *stop)
{
	enum gather_end end = gather(s, r, g, stop);

	g->targets[g->target_count] = g->targets[g->target_count + 1] = (struct target){ 0 };
	return end;
}

void gathered_drop(struct gathered *g, size_t targets, size_t bit_bytes)
{
	g->target_count -= targets;
	for (size_t i = 0; i < g->target_count; i++) {
		g->targets[i] = g->targets[targets + i];
		g->targets[i].bits_before -= 8 * bit_bytes;
	}
	g->bit_count -= 8 * bit_bytes;
	if (bit_bytes)
		memmove(g->bits, g->bits + bit_bytes, g->bit_count / 8 + 1);
}
