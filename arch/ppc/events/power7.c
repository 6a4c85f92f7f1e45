/* POWER7: each counter selects its own unit, and only the L2's selector is shared. */
#include "arch/ppc/events/encoding.h"

#define CODE_L2 BITS(10, 8)
#define CODE_COMBINE BIT(11)
#define MMCR1_L2 BITS(47, 45)

enum {
	L2 = 6,
	MARKED_LSU = 13
};

static const struct selector_rule rules[] = {
	{ 0x20, 0xf0, PMC(2) | PMC(4), MARKED, 0 },
	{ 0x30, 0xf8, OPEN_PMC | PMCS(1, 4), MARKED, 0 },
	{ 0x38, 0xfc, OPEN_PMC | PMCS(1, 4), MARKED, 0 },
	{ 0x3c, 0xfe, PMC(1), MARKED, 0 },
	{ 0x3e, 0xfe, OPEN_PMC | PMC(1) | PMCS(3, 4), MARKED, 0 },
	{ 0x64, 0xfe, PMCS(3, 4), MARKED, 0 },
	{ 0x40, 0xe0, OPEN_PMC | PMCS(1, 4), SIGNAL, 0 },
	{ 0x80, 0xf0, OPEN_PMC | PMCS(1, 4), SIGNAL, 0 },
};

static const struct synonyms synonyms[] = {
	{ { 0x200f2, 0x300f2 }, 0 },
	{ { 0x200f4, 0x600f4 }, 0 },
	{ { 0x400fa, 0x500fa }, 0 },
	/* The same decode of a unit's signals, on the neighbouring counter. */
	{ { 0x10048, 0x20040 }, 0xff07 },
	{ { 0x30048, 0x40040 }, 0xff07 },
};

static bool place(struct plan *plan, const struct event *event, unsigned int pmc,
		  unsigned int route)
{
	(void)route;
	plan_set(plan, R_MMCR1, MMCR1_UNIT(pmc), event->unit);
	plan_set(plan, R_MMCR1, MMCR1_COMBINE(pmc), FIELD_GET(CODE_COMBINE, event->code));
	plan_set(plan, R_MMCR1, MMCR1_SELECTOR(pmc), event->selector);
	if (event->unit == L2)
		plan_share(plan, R_MMCR1, MMCR1_L2, FIELD_GET(CODE_L2, event->code),
			   "needs another group of L2 events");
	return true;
}

static const char *finish(struct plan *plan, unsigned int used)
{
	(void)used;
	plan->value[R_MMCRA] |= MMCRA_SDAR_ON_MISSES;
	return NULL;
}

const struct encoding power7_encoding = {
	.defined = BITS(19, 0),
	.pmc_field = BITS(19, 16),
	.unit_field = BITS(15, 12),
	.selector_field = BITS(7, 0),
	.bus_bits = BITS(15, 12),
	.programmable = 4,
	.rules = rules,
	.rule_count = COUNT(rules),
	.marked_signals = { [MARKED_LSU] = BUS_BYTE(0, 0xff) },
	.synonyms = synonyms,
	.synonym_count = COUNT(synonyms),
	.standard = {
		POWER7_COUNTING_EVENTS,
		.marked = 0x30030,
		.marked_store = 0x10034,
		.marked_load_store = 0x40032,
	},
	.place = place,
	.finish = finish,
};
