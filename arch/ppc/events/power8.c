/* POWER8, POWER9 and POWER10: a code carries its own marked flag, sampling mode and threshold. */
#include "arch/ppc/events/encoding.h"

#define CODE_BASE (BITS(19, 11) | BITS(8, 0) | BITS(39, 20))
#define CODE_COMBINE BIT(11)
#define CODE_COMBINE_PAIR BITS(11, 10)
#define CODE_L1_QUALIFIER BITS(21, 20)
#define CODE_SAMPLING (CODE_ELIGIBILITY | CODE_SAMPLE_MODE)
#define CODE_THRESHOLD_RANGE (CODE_THRESHOLD_START | CODE_THRESHOLD_END)
#define CODE_COMPARE BITS(49, 40)
#define POWER8_IS_L1 BIT(22)
#define POWER8_CACHE_SELECTOR BITS(22, 20)
#define POWER9_SDAR_MODE BITS(51, 50)
#define POWER10_RADIX_SCOPE BIT(9)
#define POWER10_SDAR_MODE BITS(23, 22)
#define POWER10_CACHE_SELECTOR BITS(44, 40)
#define POWER10_SOURCE BITS(59, 45)

#define MMCR1_L1_QUALIFIER BITS(47, 46)
#define MMCR1_RADIX_SCOPE BIT(45)
#define MMCR1_FABRIC_MATCH BITS(43, 36)
#define MMCR1_COMBINE_PAIR(pmc) (3ULL << (40 - 2 * (pmc)))
#define MMCR2_CACHE_SELECTOR BITS(7, 3)
#define MMCR3_SOURCE(pmc) (0x7fffULL << (64 - 15 * (pmc)))
/* What POWER9's L2 and L3 events share without its being in a register of ours. */
#define CACHE_GROUP BITS(7, 0)
#define CACHE_GROUP_ON_PMC4 BIT(8)

enum {
	SDAR_NO_UPDATE,
	SDAR_TLB_MISS,
	SDAR_CACHE_MISS
};

/* Sets of values of CODE_SAMPLING. Mode 3 is reserved with any eligibility. */
#define RESERVED_POWER8 0x88888888ULL
#define RESERVED_LATER                                                                             \
	(RESERVED_POWER8 | BIT(0x05) | BIT(0x09) | BIT(0x0d) | BIT(0x19) | BIT(0x1a) | BIT(0x1d) | \
	 BIT(0x1e))

static const struct synonyms synonyms[] = {
	/* All three. */
	{ { 0x200f4, 0x600f4 }, 0 },
	{ { 0x400fa, 0x500fa }, 0 },
	{ { 0x200f2, 0x300f2 }, 0 },
	{ { 0x3e054, 0x400f0 }, 0 },
	/* POWER8 and POWER9. */
	{ { 0x20036, 0x40036 }, 0 },
	/* POWER8. */
	{ { 0x10134, 0x301e2 }, 0 },
	{ { 0x10138, 0x40138 }, 0 },
	{ { 0x18082, 0x3e05e }, 0 },
	{ { 0x1d14e, 0x401e8 }, 0 },
	{ { 0x1e054, 0x4000a }, 0 },
	{ { 0x2013c, 0x3012e }, 0 },
};
enum {
	POWER10_SYNONYMS = 4,
	POWER9_SYNONYMS = 5
};

static bool is_cache_event(const struct event *event)
{
	return event->unit >= 6 && event->unit <= 9;
}

/* Two POWER8 events use the threshold's start and end as a value to match. */
static bool is_fabric_match(const struct event *event)
{
	return (event->code & 0xff0fe) == 0x30056 || (event->code & 0xff0fe) == 0x4f052;
}

static const char *refuse_sampling(u64 code, u64 reserved)
{
	if (reserved & BIT(FIELD_GET(CODE_SAMPLING, code)))
		return "asks for a reserved sampling mode";
	if (FIELD_GET(CODE_THRESHOLD_START, code) == 15 ||
	    FIELD_GET(CODE_THRESHOLD_END, code) == 15)
		return "asks for the reserved threshold start or end 15";
	return NULL;
}

static const char *refuse_compare(u64 code)
{
	u64 compare = FIELD_GET(CODE_COMPARE, code);

	if (compare >> 7 && !(compare & 0x60))
		return "has a threshold whose exponent needs one of the mantissa's top two bits";
	return NULL;
}

static const char *power8_refuse(const struct event *event)
{
	u64 code = is_fabric_match(event) ? event->code & ~CODE_THRESHOLD_RANGE : event->code;
	const char *reason = refuse_sampling(code, RESERVED_POWER8);

	if (is_cache_event(event) && code & POWER8_CACHE_SELECTOR)
		return "needs a cache selector in MMCRC, which belongs to the hypervisor";
	return reason ? reason : refuse_compare(code);
}

static const char *power9_refuse(const struct event *event)
{
	const char *reason = refuse_sampling(event->code, RESERVED_LATER | BIT(0x0c));

	return reason ? reason : refuse_compare(event->code);
}

static const char *power10_refuse(const struct event *event)
{
	return refuse_sampling(event->code, RESERVED_LATER | BIT(0x10));
}

/* compare_field is 0 where codes carry no value to compare with. */
static void place_common(struct plan *plan, const struct event *event, u64 code, unsigned int pmc,
			 u64 compare_field)
{
	static const char mode[] = "needs another sampling mode";
	static const char threshold[] = "needs another threshold";
	u64 compare = compare_field ? FIELD_GET(CODE_COMPARE, code) : 0;

	plan_set(plan, R_MMCR1, MMCR1_UNIT(pmc), event->unit);
	plan_set(plan, R_MMCR1, MMCR1_SELECTOR(pmc), event->selector);
	if (code & CODE_MARKED) {
		plan_share(plan, R_MMCRA, MMCRA_SAMPLE_MODE, FIELD_GET(CODE_SAMPLE_MODE, code),
			   mode);
		plan_share(plan, R_MMCRA, MMCRA_ELIGIBILITY, FIELD_GET(CODE_ELIGIBILITY, code),
			   mode);
	}
	if (!compare && !(code & (CODE_THRESHOLD_RANGE | CODE_THRESHOLD_EVENT)))
		return;
	plan_share(plan, R_MMCRA, MMCRA_THRESHOLD_RANGE, FIELD_GET(CODE_THRESHOLD_RANGE, code),
		   threshold);
	plan_share(plan, R_MMCRA, MMCRA_THRESHOLD_EVENT, FIELD_GET(CODE_THRESHOLD_EVENT, code),
		   threshold);
	if (compare_field)
		plan_share(plan, R_MMCRA, compare_field, compare, threshold);
}

static void share_l1_qualifier(struct plan *plan, u64 code)
{
	plan_share(plan, R_MMCR1, MMCR1_L1_QUALIFIER, FIELD_GET(CODE_L1_QUALIFIER, code),
		   "needs another L1 cache qualifier");
}

static bool power8_place(struct plan *plan, const struct event *event, unsigned int pmc,
			 unsigned int route)
{
	u64 code = event->code;

	(void)route;
	if (is_fabric_match(event)) {
		plan_share(plan, R_MMCR1, MMCR1_FABRIC_MATCH, FIELD_GET(CODE_THRESHOLD_RANGE, code),
			   "needs another fabric response to match");
		code &= ~(CODE_COMPARE | CODE_THRESHOLD_RANGE | CODE_THRESHOLD_EVENT);
	}
	place_common(plan, event, code, pmc, MMCRA_POWER8_COMPARE);
	plan_set(plan, R_MMCR1, MMCR1_COMBINE(pmc), FIELD_GET(CODE_COMBINE, code));
	if (code & POWER8_IS_L1)
		share_l1_qualifier(plan, code);
	return true;
}

static void place_since_power9(struct plan *plan, const struct event *event, unsigned int pmc,
			       u64 compare_field, u64 sdar_mode)
{
	u64 code = event->code;

	place_common(plan, event, code, pmc, compare_field);
	plan_set(plan, R_MMCR1, MMCR1_COMBINE_PAIR(pmc), FIELD_GET(CODE_COMBINE_PAIR, code));
	if (!is_cache_event(event))
		share_l1_qualifier(plan, code);
	if (sdar_mode)
		plan_share(plan, R_MMCRA, MMCRA_SDAR_MODE, sdar_mode, "needs another SDAR mode");
}

static bool power9_place(struct plan *plan, const struct event *event, unsigned int pmc,
			 unsigned int route)
{
	(void)route;
	place_since_power9(plan, event, pmc, MMCRA_POWER9_COMPARE,
			   FIELD_GET(POWER9_SDAR_MODE, event->code));
	if (is_cache_event(event)) {
		plan_share(plan, R_UNWRITTEN, CACHE_GROUP, event->selector,
			   "needs another group of L2 or L3 events");
		plan_set(plan, R_UNWRITTEN, CACHE_GROUP_ON_PMC4, pmc == 4);
	}
	return true;
}

static bool power10_place(struct plan *plan, const struct event *event, unsigned int pmc,
			  unsigned int route)
{
	u64 code = event->code;

	(void)route;
	place_since_power9(plan, event, pmc, 0, FIELD_GET(POWER10_SDAR_MODE, code));
	plan_share(plan, R_MMCR1, MMCR1_RADIX_SCOPE, FIELD_GET(POWER10_RADIX_SCOPE, code),
		   "needs the other radix scope");
	plan_set(plan, R_MMCR3, MMCR3_SOURCE(pmc), FIELD_GET(POWER10_SOURCE, code));
	if (event->unit == 6)
		plan_share(plan, R_MMCR2, MMCR2_CACHE_SELECTOR,
			   FIELD_GET(POWER10_CACHE_SELECTOR, code),
			   "needs another group of L2 or L3 events");
	return true;
}

static void freeze_unused(struct plan *plan, unsigned int used)
{
	if (!(used & PMCS(5, 6)))
		plan->value[R_MMCR0] |= MMCR0_FC56;
}

static const char *power8_finish(struct plan *plan, unsigned int used)
{
	freeze_unused(plan, used);
	plan_set(plan, R_MMCRA, MMCRA_SDAR_MODE, SDAR_TLB_MISS);
	return NULL;
}

/* The SDAR mode must be zero with sample enable, and must not be zero without. */
static const char *power9_finish(struct plan *plan, unsigned int used)
{
	freeze_unused(plan, used);
	if (plan->value[R_MMCRA] & MMCRA_SE)
		plan->value[R_MMCRA] &= ~MMCRA_SDAR_MODE;
	else if (!(plan->value[R_MMCRA] & MMCRA_SDAR_MODE))
		plan_set(plan, R_MMCRA, MMCRA_SDAR_MODE, SDAR_CACHE_MISS);
	if (plan->claimed[R_UNWRITTEN] && !(plan->value[R_UNWRITTEN] & CACHE_GROUP_ON_PMC4))
		return "ends a set with L2 or L3 events, but with none of their group on PMC4";
	return NULL;
}

static const char *power10_finish(struct plan *plan, unsigned int used)
{
	plan->value[R_MMCR0] |= MMCR0_PMCCEXT;
	plan->value[R_MMCRA] |= MMCRA_NO_BRANCH_HISTORY;
	return power9_finish(plan, used);
}

#define COMMON_FIELDS                                                                              \
	.pmc_field = BITS(19, 16), .unit_field = BITS(15, 12), .selector_field = BITS(7, 0),       \
	.marked_bit = CODE_MARKED, .programmable = 4, .synonyms = synonyms,                        \
	.standard = { POWER7_COUNTING_EVENTS, .marked = 0x401e0, .marked_store = 0x301e2,          \
		      .marked_load_store = 0x40132 }

const struct encoding power8_encoding = {
	COMMON_FIELDS,
	.defined = CODE_BASE | CODE_COMPARE,
	.synonym_count = COUNT(synonyms),
	.refuse = power8_refuse,
	.place = power8_place,
	.finish = power8_finish,
};

const struct encoding power9_encoding = {
	COMMON_FIELDS,
	.defined = CODE_BASE | CODE_COMBINE_PAIR | CODE_COMPARE | POWER9_SDAR_MODE,
	.synonym_count = POWER9_SYNONYMS,
	.refuse = power9_refuse,
	.place = power9_place,
	.finish = power9_finish,
};

const struct encoding power10_encoding = {
	COMMON_FIELDS,
	.defined = CODE_BASE | CODE_COMBINE_PAIR | POWER10_RADIX_SCOPE | POWER10_CACHE_SELECTOR |
		   POWER10_SOURCE,
	.synonym_count = POWER10_SYNONYMS,
	.refuse = power10_refuse,
	.place = power10_place,
	.finish = power10_finish,
};
