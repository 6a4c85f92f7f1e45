/*
 * Sixteen bytes at a time, in the compiler's vector types, for any processor and byte order.
 * Three operations have no operator. For each x86 has one instruction, and others a plain form.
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

static inline u8x16 bytes_right(u8x16 bytes, int shift)
{
	return (u8x16)((u16x8)bytes >> shift) & (u8)(0xff >> shift);
}

/* Each eight bytes as a number, the first lowest. */
static inline u64x2 bytes_little_endian(u8x16 bytes)
{
	if (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)
		bytes = __builtin_shufflevector(bytes, bytes, 7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13,
						12, 11, 10, 9, 8);
	return (u64x2)bytes;
}

/* Of each eight bytes. Neither sum may pass 255. */
static inline u64x2 bytes_sums(u8x16 bytes)
{
#ifdef __SSE2__
	return (u64x2)__builtin_ia32_psadbw128((VECTOR(char))bytes, (VECTOR(char)){ 0 });
#else
	return (u64x2)bytes * 0x0101010101010101 >> 56;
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
