/*
 * Samples of AMD's instruction-based sampling (AMD's manual vol. 2, 13.3). The hardware has no
 * buffer, so a kept sample is its registers, as the little-endian words of struct ibs_sample.
 */
#ifndef LIB_DECODE_IBS_H
#define LIB_DECODE_IBS_H

#include "lib/text.h"

#define IBS_SAMPLE_SIZE 80
#define IBS_TEXT_SIZE 640 /* enough for ibs_format */

enum ibs_kind {
	IBS_FETCH = 1,
	IBS_OP,
};

/* A register that the kind or the part lacks is 0. */
struct ibs_sample {
	u64 header;
	u64 control; /* IbsFetchCtl or IbsOpCtl */
	u64 address; /* IbsFetchLinAd or IbsOpRip */
	u64 data, data2, data3;
	u64 linear;    /* IbsDcLinAd */
	u64 physical;  /* IbsFetchPhysAd or IbsDcPhysAd */
	u64 target;    /* IbsBrTarget */
	u64 extension; /* IbsFetchCtlExtd or IbsOpData4 */
};

/* The header says how to read the rest. Its top half is CPUID.8000001BH:EAX. */
#define IBS_HEADER_KIND BITS(7, 0)
#define IBS_HEADER_ZEN BIT(8)	    /* data 3 has its later fields */
#define IBS_HEADER_16K_PAGES BIT(9) /* a fetch gives its page size as erratum 1347 says */
#define IBS_HEADER_RESERVED BITS(31, 10)
#define IBS_HEADER_FEATURES BITS(63, 32)
#define IBS_HEADER_HAS_TARGET BIT(32 + 5)
#define IBS_HEADER_HAS_RIP_INVALID BIT(32 + 7)
#define IBS_HEADER_HAS_ZEN4 BIT(32 + 11)
#define IBS_HEADER_HAS_PAGE_SIZE BIT(32 + 19)

/* IbsFetchCtl. The period and the count are in units of 16. */
#define IBS_FETCH_PERIOD BITS(15, 0)
#define IBS_FETCH_COUNT BITS(31, 16)
#define IBS_FETCH_LATENCY BITS(47, 32)
#define IBS_FETCH_ENABLE BIT(48)
#define IBS_FETCH_VALID BIT(49)
#define IBS_FETCH_COMPLETED BIT(50)
#define IBS_FETCH_CACHE_MISS BIT(51)
#define IBS_FETCH_PHYSICAL_VALID BIT(52)
#define IBS_FETCH_PAGE_SIZE BITS(54, 53)
#define IBS_FETCH_L1_TLB_MISS BIT(55)
#define IBS_FETCH_L2_TLB_MISS BIT(56)
#define IBS_FETCH_RANDOM BIT(57)
#define IBS_FETCH_L2_MISS BIT(58)
#define IBS_FETCH_L3_FILTER BIT(59)
#define IBS_FETCH_OP_CACHE_MISS BIT(60)
#define IBS_FETCH_L3_MISS BIT(61)

/* IbsOpCtl. Its enable is bit 17. */
#define IBS_OP_PERIOD_LOW BITS(15, 0) /* bits 19:4 */
#define IBS_OP_L3_FILTER BIT(16)
#define IBS_OP_VALID BIT(18)
#define IBS_OP_BY_OPS BIT(19)
#define IBS_OP_PERIOD_HIGH BITS(26, 20) /* in their own place */
#define IBS_OP_COUNT BITS(58, 32)
#define IBS_OP_LATENCY_THRESHOLD BITS(62, 59) /* (n + 1) * 128 cycles */
#define IBS_OP_LATENCY_FILTER BIT(63)

/* IbsOpData. */
#define IBS_DATA_SINCE_COMPLETION BITS(15, 0)
#define IBS_DATA_SINCE_TAG BITS(31, 16)
#define IBS_DATA_RETURN BIT(34)
#define IBS_DATA_TAKEN BIT(35)
#define IBS_DATA_MISPREDICTED BIT(36)
#define IBS_DATA_BRANCH BIT(37)
#define IBS_DATA_RIP_INVALID BIT(38)
#define IBS_DATA_FUSED BIT(39)
#define IBS_DATA_MICROCODE BIT(40)

/* IbsOpData3. */
#define IBS_DATA3_LOAD BIT(0)
#define IBS_DATA3_STORE BIT(1)
#define IBS_DATA3_L1_TLB_MISS BIT(2)
#define IBS_DATA3_L2_TLB_MISS BIT(3)
#define IBS_DATA3_CACHE_MISS BIT(7)
#define IBS_DATA3_MISALIGNED BIT(8)
#define IBS_DATA3_WRITE_COMBINING BIT(13)
#define IBS_DATA3_UNCACHEABLE BIT(14)
#define IBS_DATA3_LOCKED BIT(15)
#define IBS_DATA3_NO_MISS_BUFFER BIT(16)
#define IBS_DATA3_LINEAR_VALID BIT(17)
#define IBS_DATA3_PHYSICAL_VALID BIT(18)
#define IBS_DATA3_L2_MISS BIT(20)
#define IBS_DATA3_PREFETCH BIT(21)
#define IBS_DATA3_LATENCY BITS(47, 32)
#define IBS_DATA3_REFILL_LATENCY BITS(63, 48)

/* IbsFetchCtlExtd. */
#define IBS_FETCH_REFILL_LATENCY BITS(15, 0)

static inline enum ibs_kind ibs_kind_of(const struct ibs_sample *s)
{
	return (enum ibs_kind)FIELD_GET(IBS_HEADER_KIND, s->header);
}

static inline bool ibs_has_rip(const struct ibs_sample *s)
{
	return !(s->header & IBS_HEADER_HAS_RIP_INVALID && s->data & IBS_DATA_RIP_INVALID);
}

/* Of the access, in bytes; 0 if it is not given. */
u64 ibs_width(const struct ibs_sample *s);

/* That of the TLB's entry, with 4 KiB for pages that it joined; 0 if it is not given. */
u64 ibs_page_size(const struct ibs_sample *s);

/* Where a load that missed L1 and L2 found its data; 0 if that is not given. */
u32 ibs_source(const struct ibs_sample *s);
bool ibs_source_is_memory(const struct ibs_sample *s);

/* Reads IBS_SAMPLE_SIZE bytes. False if they are no valid sample. */
bool ibs_read(const u8 *bytes, struct ibs_sample *s);

/* Appends lines that each end in a newline. Fields that are not valid are left out. */
void ibs_format(const struct ibs_sample *s, struct text *out);

#endif
