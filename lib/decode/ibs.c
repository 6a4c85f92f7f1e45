#include "lib/decode/ibs.h"

#define DATA2_SOURCE BITS(2, 0)
#define DATA2_OTHER_NODE BIT(4)
#define DATA2_SOURCE_HIGH BITS(7, 6)
#define DATA3_2M (BIT(4) | BIT(6)) /* a hit in the L1 or the L2 TLB */
#define DATA3_1G (BIT(5) | BIT(19))
#define DATA3_PAGE_SIZE BITS(5, 4) /* in their place, where CPUID says so */
#define DATA3_WIDTH BITS(25, 22)

#define SOURCE_DRAM 3
#define SOURCE_SLOW_MEMORY 6
#define SOURCE_EXTENSION_MEMORY 8

#define GIB MIB(1024)

struct flag {
	u64 bit;
	char name[20];
};

u64 ibs_width(const struct ibs_sample *s)
{
	return s->header & IBS_HEADER_ZEN ? BIT(FIELD_GET(DATA3_WIDTH, s->data3)) / 2 : 0;
}

u64 ibs_page_size(const struct ibs_sample *s)
{
	static const u64 sizes[] = { KIB(4), MIB(2), GIB, KIB(4) };
	static const u64 sizes_with_16k[] = { KIB(4), KIB(4), MIB(2), GIB };

	if (ibs_kind_of(s) == IBS_FETCH) {
		const u64 *table = s->header & IBS_HEADER_16K_PAGES ? sizes_with_16k : sizes;

		return s->control & IBS_FETCH_PHYSICAL_VALID
			       ? table[FIELD_GET(IBS_FETCH_PAGE_SIZE, s->control)]
			       : 0;
	}
	if (!(s->data3 & IBS_DATA3_PHYSICAL_VALID))
		return 0;
	if (s->header & IBS_HEADER_HAS_PAGE_SIZE)
		return sizes[FIELD_GET(DATA3_PAGE_SIZE, s->data3)];
	if (s->data3 & (DATA3_1G | DATA3_2M))
		return s->data3 & DATA3_1G ? GIB : MIB(2);
	return s->data3 & IBS_DATA3_L1_TLB_MISS ? 0 : KIB(4);
}

u32 ibs_source(const struct ibs_sample *s)
{
	const u64 needed = IBS_DATA3_LOAD | IBS_DATA3_CACHE_MISS |
			   (s->header & IBS_HEADER_ZEN ? IBS_DATA3_L2_MISS : 0);
	const u64 high =
		s->header & IBS_HEADER_HAS_ZEN4 ? FIELD_GET(DATA2_SOURCE_HIGH, s->data2) : 0;

	if ((s->data3 & needed) != needed)
		return 0;
	return (u32)(high << 3 | FIELD_GET(DATA2_SOURCE, s->data2));
}

bool ibs_source_is_memory(const struct ibs_sample *s)
{
	const u32 source = ibs_source(s);

	return source == SOURCE_DRAM || source == SOURCE_SLOW_MEMORY ||
	       source == SOURCE_EXTENSION_MEMORY;
}

bool ibs_read(const u8 *bytes, struct ibs_sample *s)
{
	u64 words[IBS_SAMPLE_SIZE / sizeof(u64)];

	_Static_assert(sizeof(words) == sizeof(*s), "a sample is its words");
	for (size_t i = 0; i < COUNT(words); i++)
		words[i] = le64(bytes + i * sizeof(u64));
	memcpy(s, words, sizeof(*s));
	if (s->header & IBS_HEADER_RESERVED)
		return false;
	return ibs_kind_of(s) == IBS_FETCH ? s->control & IBS_FETCH_VALID
					   : ibs_kind_of(s) == IBS_OP && s->control & IBS_OP_VALID;
}

static void add_flags(struct text *out, u64 value, const struct flag *flags, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (value & flags[i].bit)
			text_add(out, ", %s", flags[i].name);
}

static void add_page(const struct ibs_sample *s, struct text *out)
{
	const u64 size = ibs_page_size(s);

	text_add(out, ", physical 0x%llx", s->physical);
	if (size)
		text_add(out, ", %s page", size == GIB ? "1G" : size == MIB(2) ? "2M" : "4K");
}

static void format_fetch(const struct ibs_sample *s, struct text *out)
{
	static const struct flag flags[] = {
		{ IBS_FETCH_L1_TLB_MISS, "L1 TLB miss" },
		{ IBS_FETCH_L2_TLB_MISS, "L2 TLB miss" },
		{ IBS_FETCH_OP_CACHE_MISS, "op cache miss" },
		{ IBS_FETCH_CACHE_MISS, "L1 miss" },
		{ IBS_FETCH_L2_MISS, "L2 miss" },
		{ IBS_FETCH_L3_MISS, "L3 miss" },
	};
	const bool completed = s->control & IBS_FETCH_COMPLETED;

	text_add(out, "fetch 0x%llx", s->address);
	if (s->control & IBS_FETCH_PHYSICAL_VALID)
		add_page(s, out);
	text_add(out, "\n  period %llu%s%s\n  %s after %llu cycles",
		 FIELD_GET(IBS_FETCH_PERIOD, s->control) * 16,
		 s->control & IBS_FETCH_RANDOM ? ", randomised" : "",
		 s->control & IBS_FETCH_L3_FILTER ? ", only L3 misses" : "",
		 completed ? "completed" : "aborted", FIELD_GET(IBS_FETCH_LATENCY, s->control));
	add_flags(out, completed ? s->control : s->control & ~IBS_FETCH_L2_MISS, flags,
		  COUNT(flags));
	text_add(out, "\n");
}

static void add_source(const struct ibs_sample *s, struct text *out)
{
	static const char before_zen4[16][20] = {
		[2] = "this node's cache", [3] = "DRAM", [4] = "a remote cache", [7] = "elsewhere"
	};
	static const char from_zen4[16][20] = {
		[1] = "the local cache",  [2] = "a near cache", [3] = "DRAM",
		[5] = "a far cache",	  [6] = "slow memory",	[7] = "I/O",
		[8] = "extension memory", [12] = "peer memory",
	};
	const u32 source = ibs_source(s);
	const char *name = (s->header & IBS_HEADER_HAS_ZEN4 ? from_zen4 : before_zen4)[source % 16];

	if (!source)
		return;
	if (source < 16 && *name)
		text_add(out, ", from %s", name);
	else
		text_add(out, ", from source %u", source);
	if (s->data2 & DATA2_OTHER_NODE)
		text_add(out, " of another node");
}

static void format_access(const struct ibs_sample *s, struct text *out)
{
	static const struct flag flags[] = {
		{ IBS_DATA3_LOCKED, "locked" },
		{ IBS_DATA3_MISALIGNED, "misaligned" },
		{ IBS_DATA3_WRITE_COMBINING, "write-combining" },
		{ IBS_DATA3_UNCACHEABLE, "uncacheable" },
		{ IBS_DATA3_PREFETCH, "prefetch" },
		{ IBS_DATA3_L1_TLB_MISS, "L1 TLB miss" },
		{ IBS_DATA3_L2_TLB_MISS, "L2 TLB miss" },
		{ IBS_DATA3_CACHE_MISS, "L1 miss" },
		{ IBS_DATA3_L2_MISS, "L2 miss" },
	};
	const bool load = s->data3 & IBS_DATA3_LOAD, store = s->data3 & IBS_DATA3_STORE;
	u64 valid = s->data3;

	if (!(s->header & IBS_HEADER_ZEN))
		valid &= ~(IBS_DATA3_L2_MISS | IBS_DATA3_PREFETCH);
	if (s->header & IBS_HEADER_HAS_PAGE_SIZE && !(s->data3 & IBS_DATA3_PHYSICAL_VALID))
		valid &= ~(IBS_DATA3_L1_TLB_MISS | IBS_DATA3_L2_TLB_MISS);
	text_add(out, "  %s", !store ? "load" : load ? "load and store" : "store");
	if (ibs_width(s))
		text_add(out, " of %llu bytes", ibs_width(s));
	if (s->data3 & IBS_DATA3_LINEAR_VALID)
		text_add(out, " at 0x%llx", s->linear);
	if (s->data3 & IBS_DATA3_PHYSICAL_VALID)
		add_page(s, out);
	add_flags(out, valid, flags, COUNT(flags));
	if (load && s->data3 & IBS_DATA3_CACHE_MISS)
		text_add(out, ", %llu cycles", FIELD_GET(IBS_DATA3_LATENCY, s->data3));
	add_source(s, out);
	text_add(out, "\n");
}

static void format_op(const struct ibs_sample *s, struct text *out)
{
	static const struct flag flags[] = { { IBS_DATA_FUSED, "fused" },
					     { IBS_DATA_MICROCODE, "microcoded" } };

	if (ibs_has_rip(s))
		text_add(out, "op 0x%llx", s->address);
	else
		text_add(out, "op with no address");
	add_flags(out, s->data, flags, COUNT(flags));
	text_add(out, ", retired %llu cycles after its tag and %llu after it completed\n",
		 FIELD_GET(IBS_DATA_SINCE_TAG, s->data),
		 FIELD_GET(IBS_DATA_SINCE_COMPLETION, s->data));
	text_add(out, "  period %llu %s, count %llu%s",
		 FIELD_GET(IBS_OP_PERIOD_LOW, s->control) * 16 | (s->control & IBS_OP_PERIOD_HIGH),
		 s->control & IBS_OP_BY_OPS ? "ops" : "cycles", FIELD_GET(IBS_OP_COUNT, s->control),
		 s->control & IBS_OP_L3_FILTER ? ", only L3 misses" : "");
	if (s->control & IBS_OP_LATENCY_FILTER)
		text_add(out, ", only from %llu cycles",
			 (FIELD_GET(IBS_OP_LATENCY_THRESHOLD, s->control) + 1) * 128);
	text_add(out, "\n");
	if (s->data & IBS_DATA_BRANCH) {
		text_add(out, "  %s, %s%s", s->data & IBS_DATA_RETURN ? "return" : "branch",
			 s->data & IBS_DATA_TAKEN ? "taken" : "not taken",
			 s->data & IBS_DATA_MISPREDICTED ? ", mispredicted" : "");
		if (s->header & IBS_HEADER_HAS_TARGET && s->target)
			text_add(out, ", to 0x%llx", s->target);
		text_add(out, "\n");
	}
	if (s->data3 & (IBS_DATA3_LOAD | IBS_DATA3_STORE))
		format_access(s, out);
}

void ibs_format(const struct ibs_sample *s, struct text *out)
{
	(ibs_kind_of(s) == IBS_FETCH ? format_fetch : format_op)(s, out);
}
