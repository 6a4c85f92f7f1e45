/* The 970: eight counters, and a four-byte event bus behind two shared multiplexers. */
#include "arch/ppc/events/encoding.h"

#define CODE_SPECULATION BITS(7, 6)

#define MMCR1_TTM0 BITS(63, 62)
#define MMCR1_TTM1 BITS(60, 59)
#define MMCR1_LSU1_LOW(byte) BIT(56 - (byte))
#define MMCR1_LANE(byte) (3ULL << (50 - 2 * (byte)))
#define MMCR1_SPECULATION BITS(1, 0)

#define SELECTOR_ADD 0x00
#define SELECTOR_IDLE 0x08 /* and the base of the events that any counter has */
#define SELECTOR_BUS 0x10

enum {
	FPU = 1,
	VPU,
	ISU,
	IFU,
	IDU,
	STS,
	LSU0,
	LSU1_HIGH,
	LSU1_LOW
};
enum lane {
	LANE_TTM0,
	LANE_TTM1,
	LANE_LSU0,
	LANE_LSU1
};

static const struct source {
	enum lane lane;
	u8 input;
} sources[] = {
	[FPU] = { LANE_TTM0, 0 },  [ISU] = { LANE_TTM0, 1 },	   [IFU] = { LANE_TTM0, 2 },
	[VPU] = { LANE_TTM0, 3 },  [IDU] = { LANE_TTM1, 0 },	   [STS] = { LANE_TTM1, 3 },
	[LSU0] = { LANE_LSU0, 0 }, [LSU1_HIGH] = { LANE_LSU1, 0 }, [LSU1_LOW] = { LANE_LSU1, 1 },
}, isu_by_ttm1 = { LANE_TTM1, 2 };

static const struct selector_rule rules[] = {
	{ 0x2, 0xf, PMC(1), MARKED, 0 },
	{ 0x3, 0xf, PMCS(1, 3) | PMC(6), MARKED, 0 },
	{ 0x4, 0xf, PMCS(4, 8), MARKED, 0 },
	{ 0x5, 0xf, PMCS(2, 7), MARKED, 0 },
	{ SELECTOR_ADD, 0xf, PMCS(1, 4), SIGNAL_BY_PMC, 0 },
	{ SELECTOR_ADD, 0xf, PMCS(5, 8), SIGNAL_BY_PMC, 7 },
	{ 0x7, 0xf, PMCS(1, 8), SIGNAL, 4 },
	{ 0xd, 0xf, PMCS(1, 8), SIGNAL, 4 },
	{ 0x0, 0x8, OPEN_PMC, SIGNAL_IN_SELECTOR, 0 },
};

static const struct synonyms synonyms[] = { { { 0x2002, 0x3002 }, 0 } };

static const char *refuse(const struct event *event)
{
	return event->unit > LSU1_LOW ? "names a unit that does not exist" : NULL;
}

static void set_selector(struct plan *plan, unsigned int pmc, unsigned int selector)
{
	if (pmc <= 2)
		plan_set(plan, R_MMCR0, 0x1fULL << (15 - 7 * pmc), selector);
	else
		plan_set(plan, R_MMCR1, 0x1fULL << (42 - 5 * pmc), selector);
}

static void route_to_bus(struct plan *plan, const struct source *source, unsigned int byte)
{
	plan_share(plan, R_MMCR1, MMCR1_LANE(byte), source->lane, NEEDS_BUS_BYTE);
	if (source->lane <= LANE_TTM1)
		plan_share(plan, R_MMCR1, source->lane == LANE_TTM0 ? MMCR1_TTM0 : MMCR1_TTM1,
			   source->input, NEEDS_MULTIPLEXER);
	else if (source->lane == LANE_LSU1 && byte >= 2)
		plan_share(plan, R_MMCR1, MMCR1_LSU1_LOW(byte), source->input, NEEDS_BUS_BYTE);
}

static bool place(struct plan *plan, const struct event *event, unsigned int pmc,
		  unsigned int route)
{
	static const u8 adder_bit[] = { 0, 39, 38, 33, 32, 36, 37, 34, 35 };
	unsigned int selector = event->selector;

	if (route && event->unit != ISU)
		return false;
	if (event->pmc) {
		if (selector == SELECTOR_ADD)
			plan_set(plan, R_MMCR1, BIT(adder_bit[pmc]), event->byte >= 2);
	} else if (event->on_bus) {
		/* Counters 1, 2, 5 and 6 see the even bytes, and the others the odd ones. */
		if ((pmc - 1) / 2 % 2 != event->byte % 2)
			return false;
		selector |= SELECTOR_BUS | (event->byte >= 2 ? 8 : 0);
	} else {
		selector |= SELECTOR_IDLE;
	}
	if (event->on_bus)
		route_to_bus(plan, route ? &isu_by_ttm1 : &sources[event->unit], event->byte);
	if (event->code & CODE_SPECULATION)
		plan_share(plan, R_MMCR1, MMCR1_SPECULATION,
			   FIELD_GET(CODE_SPECULATION, event->code),
			   "needs another setting of the speculative-count selector");
	set_selector(plan, pmc, selector);
	return true;
}

static const char *finish(struct plan *plan, unsigned int used)
{
	FOR_EACH_PMC(pmc, ~used)
		set_selector(plan, pmc, SELECTOR_IDLE);
	plan->value[R_MMCRA] |= MMCRA_970_MARK_ONE_OP;
	return NULL;
}

const struct encoding ppc970_encoding = {
	.defined = BITS(15, 0),
	.pmc_field = BITS(15, 12),
	.unit_field = BITS(11, 8),
	.byte_field = BITS(5, 4),
	.selector_field = BITS(3, 0),
	.bus_bits = BITS(11, 8),
	.programmable = 8,
	.routes = 2,
	.rules = rules,
	.rule_count = COUNT(rules),
	.marked_signals = {
		[VPU] = BUS_BYTE(0, 0x4c),
		[LSU0] = BUS_BYTE(1, 0xff) | BUS_BYTE(2, 0x5d),
		[LSU1_LOW] = BUS_BYTE(3, 0x50),
	},
	.synonyms = synonyms,
	.synonym_count = COUNT(synonyms),
	.standard = {
		.instructions = { 0x1, 0x1009, 0x2009, 0x3009, 0x4009,
				  0x5009, 0x6009, 0x7009, 0x8009 },
		.cycles = { 0x7, 0x100f, 0x200f, 0x300f, 0x400f, 0x500f, 0x600f, 0x700f, 0x800f },
		.marked = 0x7005,
		.marked_store = 0x1003,
		.marked_load_store = 0x8004,
	},
	.refuse = refuse,
	.place = place,
	.finish = finish,
};
