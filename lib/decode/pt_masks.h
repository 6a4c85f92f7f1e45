/*
 * Masks with a bit for each byte of a block of trace. In the first lane, bit n stands for byte n;
 * in the second, for byte SECOND_LANE + n. The lanes overlap, so that a packet of up to nine bytes
 * that starts before the second lies wholly in the first.
 */
#ifndef LIB_DECODE_PT_MASKS_H
#define LIB_DECODE_PT_MASKS_H

#include "lib/decode/pt_vector.h"

#define ROW 16
#define ROWS 4
#define LANE (ROWS * ROW)
#define SECOND_LANE (LANE - 8)

#define INLINE static inline __attribute__((always_inline))

/* Interleaves the first four vectors' bytes with those of the last four. */
INLINE void interleave_bytes(u8x16 to[8], const u8x16 from[8])
{
#pragma GCC unroll 4
	for (size_t i = 0; i < 4; i++) {
		to[2 * i] = __builtin_shufflevector(from[i], from[i + 4], 0, 16, 1, 17, 2, 18, 3,
						    19, 4, 20, 5, 21, 6, 22, 7, 23);
		to[2 * i + 1] = __builtin_shufflevector(from[i], from[i + 4], 8, 24, 9, 25, 10, 26,
							11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
	}
}

/* One step of transposing, between vectors and bits that are `distance` apart. */
INLINE void exchange_bits(u64x2 bit[8], size_t distance, u64 lower_bits)
{
#pragma GCC unroll 8
	for (size_t i = 0; i < 8; i++) {
		if (i & distance)
			continue;

		u64x2 differ = (bit[i] >> distance ^ bit[i + distance]) & lower_bits;

		bit[i + distance] ^= differ;
		bit[i] ^= differ << distance;
	}
}

/* Gives bit[n] bit n of each byte. First it gets every eighth byte, from byte n on. */
INLINE void masks_split(u64x2 bit[8], const u8 *pos)
{
	u8x16 rows[8], mixed[8];

#pragma GCC unroll 8
	for (size_t i = 0; i < 8; i++)
		rows[i] = bytes_load(pos + i / ROWS * SECOND_LANE + i % ROWS * ROW);
	interleave_bytes(mixed, rows);
	interleave_bytes(rows, mixed);
	interleave_bytes(mixed, rows);
	interleave_bytes(rows, mixed);
#pragma GCC unroll 8
	for (size_t i = 0; i < 8; i++)
		bit[i] = bytes_little_endian(rows[i]);
	exchange_bits(bit, 1, 0x5555555555555555);
	exchange_bits(bit, 2, 0x3333333333333333);
	exchange_bits(bit, 4, 0x0f0f0f0f0f0f0f0f);
}

/* The bytes whose bits under `mask` have the value. Both are constants. */
INLINE u64x2 masks_match(const u64x2 bit[8], u8 mask, u8 value)
{
	u64x2 zeros = { 0 }, ones = ~zeros;

#pragma GCC unroll 8
	for (int n = 7; n >= 0; n--) {
		if ((mask & value) >> n & 1)
			ones &= bit[n];
		else if (mask >> n & 1)
			zeros |= bit[n];
	}
	return ones & ~zeros;
}

/* The first lane in the place of the second, and zero in its own. */
INLINE u64x2 lane_before(u64x2 lanes)
{
	return __builtin_shufflevector((u64x2){ 0 }, lanes, 0, 2);
}

INLINE bool mask_is_empty(u64x2 mask)
{
	return !(mask[0] | mask[1]);
}

/* The mask must not be empty. */
INLINE size_t mask_first(u64x2 mask)
{
	return mask[0] ? (size_t)__builtin_ctzll(mask[0])
		       : SECOND_LANE + (size_t)__builtin_ctzll(mask[1]);
}

INLINE u64x2 mask_before_first(u64x2 mask)
{
	return (mask - 1) & ~mask & (u64x2){ ~0ULL, mask[0] ? 0 : ~0ULL };
}

/* In each byte, how many of its bits are set. */
INLINE u64x2 mask_byte_counts(u64x2 mask)
{
	mask -= mask >> 1 & 0x5555555555555555;
	mask = (mask & 0x3333333333333333) + (mask >> 2 & 0x3333333333333333);
	return (mask + (mask >> 4)) & 0x0f0f0f0f0f0f0f0f;
}

INLINE u64x2 mask_counts(u64x2 mask)
{
	return bytes_sums((u8x16)mask_byte_counts(mask));
}

INLINE u64 mask_count(u64x2 mask)
{
	u64x2 counts = mask_counts(mask);

	return counts[0] + counts[1];
}

/* 0xff for each byte of a lane's row whose bit is set, and 0 for the others. */
INLINE u8x16 mask_row(u64 lane, size_t row)
{
	const u8x16 bits = { 1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128 };
	const u64 every_byte = 0x0101010101010101;
	u64x2 copies = { (u8)(lane >> ROW * row) * every_byte,
			 (u8)(lane >> (ROW * row + 8)) * every_byte };

	return (u8x16)(((u8x16)copies & bits) == bits);
}

#endif
