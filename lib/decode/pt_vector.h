/*
 * Sixteen bytes at a time, in the compiler's vector types, for any processor and byte order.
 * Four operations have no operator. For each of those x86 has one instruction, and others a loop.
 */
#ifndef LIB_DECODE_PT_VECTOR_H
#define LIB_DECODE_PT_VECTOR_H

#include "lib/base.h"

#define VECTOR(type) type __attribute__((vector_size(16), may_alias))
typedef VECTOR(u8) u8x16;
typedef VECTOR(u16) u16x8;
typedef VECTOR(u32) u32x4;
typedef VECTOR(s32) s32x4;
typedef VECTOR(u64) u64x2;
typedef VECTOR(float) f32x4;

/* A lane as a pair of halves, of `bits` each, named by their order in memory. */
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define FIRST_HALF(lanes, bits) ((lanes) & (BIT(bits) - 1))
#define SECOND_HALF(lanes, bits) ((lanes) >> (bits))
#define HALVES(first, second, bits) ((first) | (second) << (bits))
#else
#define FIRST_HALF(lanes, bits) ((lanes) >> (bits))
#define SECOND_HALF(lanes, bits) ((lanes) & (BIT(bits) - 1))
#define HALVES(first, second, bits) ((first) << (bits) | (second))
#endif

static inline u8x16 bytes_load(const u8 *from)
{
	u8x16 bytes;

	__builtin_memcpy(&bytes, from, sizeof(bytes));
	return bytes;
}

/* 0xff for each byte whose bits under the mask have the value, and 0 for the others. */
static inline u8x16 bytes_equal(u8x16 bytes, u8 mask, u8 value)
{
	return (u8x16)((bytes & mask) == value);
}

/* Shifts each byte right and keeps the bits of `mask`, which must leave out those shifted in. */
static inline u8x16 bytes_field(u8x16 bytes, int shift, u8 mask)
{
	return (u8x16)((u16x8)bytes >> shift) & mask;
}

static inline u8x16 bytes_right(u8x16 bytes, int shift)
{
	return bytes_field(bytes, shift, (u8)(0xff >> shift));
}

/* Bit n is the top bit of byte n. */
static inline u64 bytes_top_bits(u8x16 bytes)
{
#ifdef __SSE2__
	return (u32)__builtin_ia32_pmovmskb128((VECTOR(char))bytes);
#else
	u64 bits = 0;

	for (unsigned int i = 0; i < sizeof(bytes); i++)
		bits |= (u64)(bytes[i] >> 7) << i;
	return bits;
#endif
}

static inline u64 bytes_sum(u8x16 bytes)
{
#ifdef __SSE2__
	u64x2 sums = (u64x2)__builtin_ia32_psadbw128((VECTOR(char))bytes, (VECTOR(char)){ 0 });

	return sums[0] + sums[1];
#else
	u64 sum = 0;

	for (unsigned int i = 0; i < sizeof(bytes); i++)
		sum += bytes[i];
	return sum;
#endif
}

/* The product of the first halves plus that of the second halves. All must be below 2^15. */
static inline u32x4 halves_dot_product(u32x4 a, u32x4 b)
{
#ifdef __SSE2__
	return (u32x4)__builtin_ia32_pmaddwd128((VECTOR(short))a, (VECTOR(short))b);
#else
	return FIRST_HALF(a, 16) * FIRST_HALF(b, 16) + SECOND_HALF(a, 16) * SECOND_HALF(b, 16);
#endif
}

/* The first half of each lane, times a factor below 2^32. */
static inline u64x2 first_half_times(u64x2 lanes, u64x2 factors)
{
#ifdef __SSE2__
	return (u64x2)__builtin_ia32_pmuludq128((s32x4)lanes, (s32x4)factors);
#else
	return FIRST_HALF(lanes, 32) * factors;
#endif
}

#endif
