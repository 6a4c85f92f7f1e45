/* Sixteen bytes at a time, for searching text. */
#ifndef HOST_CLI_REPORT_BYTES16_H
#define HOST_CLI_REPORT_BYTES16_H

#include <string.h>

typedef signed char bytes16 __attribute__((vector_size(16)));

static inline bytes16 bytes16_load(const char *p)
{
	bytes16 v;

	memcpy(&v, p, sizeof(v));
	return v;
}

/* One bit for each byte of a comparison that came out true. */
static inline unsigned int bytes16_mask(bytes16 v)
{
#ifdef __SSE2__
	typedef char plain16 __attribute__((vector_size(16)));

	return (unsigned int)__builtin_ia32_pmovmskb128((plain16)v);
#else
	unsigned int bits = 0;

	for (int i = 0; i < 16; i++)
		bits |= (v[i] ? 1U : 0U) << i;
	return bits;
#endif
}

#endif
