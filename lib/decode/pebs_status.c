#include "lib/decode/pebs_status.h"

#define SOURCE_4_BITS 0xf
#define SOURCE_5_BITS 0x1f
#define SPLIT_LATENCY .latency = BITS(15, 0), .cache_latency = BITS(47, 32)

enum {
	FROM_RESERVED,
	FROM_L1_MISS,
	FROM_L1_HIT,
	FROM_L3_MISS,
	FROM_FILL_BUFFER,
	FROM_L2_HIT,
	FROM_L3_HIT,
	FROM_L3_SNOOPED,
	FROM_L3_OTHER,
	FROM_L3_MODIFIED,
	FROM_REMOTE_CACHE,
	FROM_LOCAL_DRAM_SHARED,
	FROM_REMOTE_DRAM_SHARED,
	FROM_LOCAL_DRAM_EXCLUSIVE,
	FROM_REMOTE_DRAM_EXCLUSIVE,
	FROM_IO,
	FROM_UNCACHEABLE,
	FROM_UNKNOWN,
	FROM_L3_SNOOP_MISSED,
	FROM_L3_CLEAN,
	FROM_FORWARDED,
	FROM_LOCAL_FAR_MEMORY,
	FROM_REMOTE_FAR_MEMORY,
	FROM_LOCAL_DRAM,
	FROM_REMOTE_DRAM,
	FROM_REMOTE_CACHE_CLEAN,
	FROM_REMOTE_CACHE_MODIFIED,
	FROM_L2_MISS_BUFFER,
	FROM_L3_FORWARDED,
	FROM_MODIFIED,
	FROM_MEMORY_SIDE_CACHE,
	FROM_DRAM,
	FROM_UNKNOWN_OR_MMIO,
};

const struct pebs_source pebs_sources[] = {
	[FROM_RESERVED] = { "reserved source", PEBS_LEVEL_UNKNOWN },
	[FROM_L1_MISS] = { "L1 miss", PEBS_LEVEL_CACHE },
	[FROM_L1_HIT] = { "L1 hit", PEBS_LEVEL_L1 },
	[FROM_L3_MISS] = { "L3 miss, source unknown", PEBS_LEVEL_MEMORY },
	[FROM_FILL_BUFFER] = { "fill buffer", PEBS_LEVEL_CACHE },
	[FROM_L2_HIT] = { "L2 hit", PEBS_LEVEL_CACHE },
	[FROM_L3_HIT] = { "L3 hit", PEBS_LEVEL_CACHE },
	[FROM_L3_SNOOPED] = { "L3 hit, snooped clean", PEBS_LEVEL_CACHE },
	[FROM_L3_OTHER] = { "L3 hit, in another core", PEBS_LEVEL_CACHE },
	[FROM_L3_MODIFIED] = { "L3 hit, modified in another core", PEBS_LEVEL_CACHE },
	[FROM_REMOTE_CACHE] = { "remote cache", PEBS_LEVEL_MEMORY },
	[FROM_LOCAL_DRAM_SHARED] = { "local DRAM, shared", PEBS_LEVEL_MEMORY },
	[FROM_REMOTE_DRAM_SHARED] = { "remote DRAM, shared", PEBS_LEVEL_MEMORY },
	[FROM_LOCAL_DRAM_EXCLUSIVE] = { "local DRAM, exclusive", PEBS_LEVEL_MEMORY },
	[FROM_REMOTE_DRAM_EXCLUSIVE] = { "remote DRAM, exclusive", PEBS_LEVEL_MEMORY },
	[FROM_IO] = { "I/O", PEBS_LEVEL_UNCACHED },
	[FROM_UNCACHEABLE] = { "uncacheable memory", PEBS_LEVEL_UNCACHED },
	[FROM_UNKNOWN] = { "unknown", PEBS_LEVEL_UNKNOWN },
	[FROM_L3_SNOOP_MISSED] = { "L3 hit, snoop missed", PEBS_LEVEL_CACHE },
	[FROM_L3_CLEAN] = { "L3 hit, clean in another core", PEBS_LEVEL_CACHE },
	[FROM_FORWARDED] = { "forwarded by another core", PEBS_LEVEL_CACHE },
	[FROM_LOCAL_FAR_MEMORY] = { "local far memory", PEBS_LEVEL_MEMORY },
	[FROM_REMOTE_FAR_MEMORY] = { "remote far memory", PEBS_LEVEL_MEMORY },
	[FROM_LOCAL_DRAM] = { "local DRAM", PEBS_LEVEL_MEMORY },
	[FROM_REMOTE_DRAM] = { "remote DRAM", PEBS_LEVEL_MEMORY },
	[FROM_REMOTE_CACHE_CLEAN] = { "remote cache, clean", PEBS_LEVEL_MEMORY },
	[FROM_REMOTE_CACHE_MODIFIED] = { "remote cache, modified", PEBS_LEVEL_MEMORY },
	[FROM_L2_MISS_BUFFER] = { "L2 miss buffer", PEBS_LEVEL_CACHE },
	[FROM_L3_FORWARDED] = { "L3 hit, forwarded by another core", PEBS_LEVEL_CACHE },
	[FROM_MODIFIED] = { "L3 miss, modified in another core", PEBS_LEVEL_MEMORY },
	[FROM_MEMORY_SIDE_CACHE] = { "memory-side cache", PEBS_LEVEL_MEMORY },
	[FROM_DRAM] = { "DRAM", PEBS_LEVEL_MEMORY },
	[FROM_UNKNOWN_OR_MMIO] = { "unknown or MMIO", PEBS_LEVEL_UNKNOWN },
};

/* SDM vol. 3B, table 21-15 */
static const u8 store_sources[2] = {
	FROM_L1_MISS,
	FROM_L1_HIT,
};

/* Table 21-5 */
static const u8 nehalem_sources[16] = {
	[0x0] = FROM_L3_MISS,
	[0x1] = FROM_L1_HIT,
	[0x2] = FROM_FILL_BUFFER,
	[0x3] = FROM_L2_HIT,
	[0x4] = FROM_L3_HIT,
	[0x5] = FROM_L3_SNOOPED,
	[0x6] = FROM_L3_OTHER,
	[0x7] = FROM_L3_MODIFIED,
	[0x8] = FROM_REMOTE_CACHE,
	[0xa] = FROM_LOCAL_DRAM_SHARED,
	[0xb] = FROM_REMOTE_DRAM_SHARED,
	[0xc] = FROM_LOCAL_DRAM_EXCLUSIVE,
	[0xd] = FROM_REMOTE_DRAM_EXCLUSIVE,
	[0xe] = FROM_IO,
	[0xf] = FROM_UNCACHEABLE,
};

/* Table 21-106 */
static const u8 icelake_sources[16] = {
	[0x0] = FROM_UNKNOWN,
	[0x1] = FROM_L1_HIT,
	[0x2] = FROM_FILL_BUFFER,
	[0x3] = FROM_L2_HIT,
	[0x4] = FROM_L3_HIT,
	[0x5] = FROM_L3_SNOOP_MISSED,
	[0x6] = FROM_L3_CLEAN,
	[0x7] = FROM_FORWARDED,
	[0x8] = FROM_LOCAL_FAR_MEMORY,
	[0x9] = FROM_REMOTE_FAR_MEMORY,
	[0xa] = FROM_LOCAL_DRAM,
	[0xb] = FROM_REMOTE_DRAM,
	[0xc] = FROM_REMOTE_CACHE_CLEAN,
	[0xd] = FROM_REMOTE_CACHE_MODIFIED,
	[0xe] = FROM_IO,
	[0xf] = FROM_UNCACHEABLE,
};

/* Table 21-107 */
static const u8 lioncove_sources[32] = {
	[0x00] = FROM_UNKNOWN,
	[0x01] = FROM_L1_HIT,
	[0x02] = FROM_L1_HIT,
	[0x03] = FROM_FILL_BUFFER,
	[0x05] = FROM_L2_HIT,
	[0x06] = FROM_L2_MISS_BUFFER,
	[0x08] = FROM_L3_HIT,
	[0x0c] = FROM_L3_FORWARDED,
	[0x0d] = FROM_L3_MODIFIED,
	[0x0f] = FROM_MODIFIED,
	[0x10] = FROM_MEMORY_SIDE_CACHE,
	[0x11] = FROM_DRAM,
};

/* Table 21-55. The manual reserves 0xb to 0xd, which E-core servers use for the other socket. */
static const u8 gracemont_sources[16] = {
	[0x0] = FROM_UNKNOWN_OR_MMIO,
	[0x1] = FROM_L1_HIT,
	[0x2] = FROM_FILL_BUFFER,
	[0x3] = FROM_L2_HIT,
	[0x4] = FROM_L3_HIT,
	[0x5] = FROM_L3_SNOOPED,
	[0x6] = FROM_L3_MODIFIED,
	[0x8] = FROM_L3_FORWARDED,
	[0xa] = FROM_LOCAL_DRAM,
	[0xb] = FROM_REMOTE_DRAM,
	[0xc] = FROM_REMOTE_CACHE_CLEAN,
	[0xd] = FROM_REMOTE_CACHE_MODIFIED,
	[0xe] = FROM_IO,
	[0xf] = FROM_UNCACHEABLE,
};

/* The manual has no table for Crestmont; this is how Linux reads it. */
static const u8 crestmont_sources[32] = {
	[0x0] = FROM_UNKNOWN_OR_MMIO,
	[0x1] = FROM_L1_HIT,
	[0x2] = FROM_FILL_BUFFER,
	[0x3] = FROM_L2_HIT,
	[0x4] = FROM_L3_HIT,
	[0x5] = FROM_L3_SNOOP_MISSED,
	[0x6] = FROM_L3_CLEAN,
	[0x7] = FROM_L3_FORWARDED,
	[0x8] = FROM_L3_MODIFIED,
	[0xa] = FROM_LOCAL_DRAM,
	[0xb] = FROM_REMOTE_DRAM,
	[0xc] = FROM_REMOTE_CACHE_CLEAN,
	[0xd] = FROM_REMOTE_CACHE_MODIFIED,
	[0xe] = FROM_IO,
	[0xf] = FROM_UNCACHEABLE,
};

/* clang-format off */
const struct pebs_layout pebs_layouts[PEBS_LAYOUTS] = {
	[PEBS_LAYOUT_NONE] = { "none" },
	[PEBS_LAYOUT_NEHALEM] = { "nehalem", nehalem_sources, SOURCE_4_BITS, .latency = ~0ULL },
	[PEBS_LAYOUT_SANDYBRIDGE] = { "sandybridge", nehalem_sources, SOURCE_4_BITS,
		.stlb_miss = BIT(4), .locked = BIT(5), .latency = ~0ULL },
	[PEBS_LAYOUT_SANDYBRIDGE_STORE] = { "sandybridge-store", store_sources, BIT(0),
		.stlb_miss = BIT(4), .locked = BIT(5), .no_latency = true },
	[PEBS_LAYOUT_HASWELL_STORE] = { "haswell-store", store_sources, BIT(0),
		.zero = BITS(63, 1), .no_latency = true },
	[PEBS_LAYOUT_ICELAKE] = { "icelake", icelake_sources, SOURCE_4_BITS,
		.stlb_miss = BIT(4), .locked = BIT(5), .latency = ~0ULL },
	[PEBS_LAYOUT_ICELAKE_STORE] = { "icelake-store", store_sources, BIT(0) },
	[PEBS_LAYOUT_GOLDENCOVE] = { "goldencove", icelake_sources, SOURCE_4_BITS,
		.stlb_miss = BIT(4), .locked = BIT(5), .data_blocked = BIT(6),
		.address_blocked = BIT(7), SPLIT_LATENCY },
	[PEBS_LAYOUT_LIONCOVE] = { "lioncove", lioncove_sources, SOURCE_5_BITS,
		.stlb_miss = BIT(10), .locked = BIT(11), SPLIT_LATENCY },
	[PEBS_LAYOUT_GRACEMONT] = { "gracemont", gracemont_sources, SOURCE_4_BITS,
		.stlb_miss = BIT(5), .locked = BIT(4), .data_blocked = BIT(6), SPLIT_LATENCY },
	[PEBS_LAYOUT_CRESTMONT] = { "crestmont", crestmont_sources, SOURCE_5_BITS,
		.stlb_miss = BIT(6), .locked = BIT(5), SPLIT_LATENCY },
	[PEBS_LAYOUT_LATENCY] = { "latency", SPLIT_LATENCY },
};
/* clang-format on */
