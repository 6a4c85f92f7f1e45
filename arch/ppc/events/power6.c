/* POWER6: any unit can drive each of the four bus bytes. A selector's low bit asks for edges. */
#include "arch/ppc/events/encoding.h"

#define CODE_SUBUNIT BITS(10, 8)
#define CODE_LOOKAHEAD BIT(14)
#define CODE_LOOKAHEAD_VALUE BIT(15)
#define BUS_QUALIFIERS 0xff701

#define MMCR1_NEST BITS(47, 45)
#define MMCR1_LOOKAHEAD(pmc) BIT(45 - (pmc))
#define MMCR1_LOOKAHEAD_VALUE(pmc) BIT(40 - (pmc))

enum {
	DIRECT1,
	DIRECT2,
	NEST = 5,
	VMX1,
	VMX2,
	LSU1,
	LSU2,
	VMX3 = 11,
	FPU2 = 13
};

static const struct selector_rule rules[] = {
	{ 0x06, 0xfe, PMCS(1, 3), MARKED, 0 },
	{ 0x08, 0xfe, PMC(3), MARKED, 0 },
	{ 0x0a, 0xfe, PMCS(2, 3), MARKED, 0 },
	{ 0x10, 0xfe, PMC(2), MARKED, 0 },
	{ 0x12, 0xfe, PMC(4), MARKED, 0 },
	{ 0x18, 0xfe, PMCS(3, 4), MARKED, 0 },
	{ 0x1a, 0xfe, PMCS(1, 4), MARKED, 0 },
	{ 0x1c, 0xfe, PMC(1), MARKED, 0 },
	{ 0x3e, 0xfe, PMC(4), MARKED, 0 },
	{ 0x52, 0xfe, PMC(1) | PMC(3), MARKED, 0 },
	{ 0x56, 0xfe, PMC(2), MARKED, 0 },
	/* Decodes of a bus byte. */
	{ 0x28, 0xfe, PMC(1) | PMC(3), SIGNAL, 0 },
	{ 0x40, 0xf0, PMCS(1, 4), SIGNAL, 0 },
	{ 0x54, 0xfe, PMCS(3, 4), SIGNAL, 0 },
	/* The sum or the AND of two signals. */
	{ 0x30, 0xfe, PMCS(1, 4), SIGNAL_BY_PMC, 4 },
	{ 0x32, 0xfe, PMCS(1, 4), SIGNAL_BY_PMC, 7 },
	{ 0x34, 0xfe, PMCS(1, 4), SIGNAL_BY_PMC, 4 },
	{ 0x36, 0xfe, PMCS(1, 4), SIGNAL_BY_PMC, 5 },
	{ 0x38, 0xfe, PMCS(1, 4), SIGNAL_BY_PMC, 6 },
	{ 0x3a, 0xfe, PMCS(1, 4), SIGNAL_BY_PMC, 4 },
	{ 0x80, 0x90, OPEN_PMC | PMCS(1, 4), SIGNAL_IN_SELECTOR, 1 },
};

static const struct synonyms synonyms[] = {
	{ { 0x0130e8, 0x2000f6, 0x3000fc }, 0 },
	{ { 0x080080, 0x10000d, 0x30000c, 0x4000f0 }, 0 },
	{ { 0x080088, 0x200054, 0x3000f0 }, 0 },
	{ { 0x10000a, 0x2000f4, 0x600005 }, 0 },
	{ { 0x10000b, 0x2000f5 }, 0 },
	{ { 0x10000e, 0x400010 }, 0 },
	{ { 0x100010, 0x4000f8 }, 0 },
	{ { 0x10001a, 0x200010 }, 0 },
	{ { 0x100026, 0x3000f8 }, 0 },
	{ { 0x100054, 0x2000f0 }, 0 },
	{ { 0x100056, 0x2000fc }, 0 },
	{ { 0x1000f0, 0x40000a }, 0 },
	{ { 0x1000f8, 0x200008 }, 0 },
	{ { 0x1000fc, 0x400006 }, 0 },
	{ { 0x20000e, 0x400007 }, 0 },
	{ { 0x200012, 0x300012 }, 0 },
	{ { 0x2000f2, 0x3000f2 }, 0 },
	{ { 0x2000f8, 0x300010 }, 0 },
	{ { 0x2000fe, 0x300056 }, 0 },
	{ { 0x2d0030, 0x30001a }, 0 },
	{ { 0x30000a, 0x400018 }, 0 },
	{ { 0x3000f6, 0x40000e }, 0 },
	{ { 0x3000fe, 0x400056 }, 0 },
	/* The same pair of bus signals, on another counter. */
	{ { 0x100032, 0x400034 }, BUS_QUALIFIERS },
	{ { 0x200032, 0x300034 }, BUS_QUALIFIERS },
	{ { 0x300032, 0x200034 }, BUS_QUALIFIERS },
	{ { 0x400032, 0x100034 }, BUS_QUALIFIERS },
	{ { 0x100038, 0x30003a }, BUS_QUALIFIERS },
	{ { 0x200038, 0x40003a }, BUS_QUALIFIERS },
	{ { 0x300038, 0x10003a }, BUS_QUALIFIERS },
	{ { 0x400038, 0x20003a }, BUS_QUALIFIERS },
};

static bool place(struct plan *plan, const struct event *event, unsigned int pmc,
		  unsigned int route)
{
	unsigned int selector = event->selector;

	(void)route;
	if (event->on_bus) {
		plan_share(plan, R_MMCR1, MMCR1_UNIT(event->byte + 1), event->unit, NEEDS_BUS_BYTE);
		if (event->unit == NEST)
			plan_share(plan, R_MMCR1, MMCR1_NEST, FIELD_GET(CODE_SUBUNIT, event->code),
				   "needs another subunit of the nest");
		if (selector >= 0x30 && selector <= 0x3d)
			plan_set(plan, R_MMCR1, MMCR1_COMBINE(pmc), event->byte >= 2);
		/* Counters 3 and 4 see the bus bytes in another order. */
		if (pmc >= 3 && (selector & 0x90) == 0x80)
			selector ^= 0x20;
	}
	if (event->code & CODE_LOOKAHEAD) {
		plan_set(plan, R_MMCR1, MMCR1_LOOKAHEAD(pmc), 1);
		plan_set(plan, R_MMCR1, MMCR1_LOOKAHEAD_VALUE(pmc),
			 FIELD_GET(CODE_LOOKAHEAD_VALUE, event->code));
	}
	plan_set(plan, R_MMCR1, MMCR1_SELECTOR(pmc), selector);
	return true;
}

static const char *finish(struct plan *plan, unsigned int used)
{
	(void)used;
	plan->value[R_MMCRA] |= MMCRA_SDAR_ON_MISSES;
	return NULL;
}

const struct encoding power6_encoding = {
	.defined = 0x7ff7ff,
	.pmc_field = BITS(22, 20),
	.unit_field = BITS(19, 16),
	.byte_field = BITS(13, 12),
	.selector_field = BITS(7, 0),
	.bus_bits = 0xf3700,
	.programmable = 4,
	.rules = rules,
	.rule_count = COUNT(rules),
	.marked_signals = {
		[DIRECT1] = BUS_BYTE(3, 0x01),
		[DIRECT2] = BUS_BYTE(2, 0x01),
		[VMX1] = BUS_BYTE(0, 0x88),
		/* Linux has 0xc0, and so misses PM_MRK_VMX_FLOAT_ISSUED and _SIMPLE_ISSUED. */
		[VMX2] = BUS_BYTE(0, 0xf0),
		[LSU1] = BUS_BYTE(2, 0x01) | BUS_BYTE(3, 0x04),
		[LSU2] = BUS_BYTE(2, 0x01) | BUS_BYTE(3, 0xff),
		[VMX3] = BUS_BYTE(0, 0x10),
		[FPU2] = BUS_BYTE(0, 0x22),
	},
	.synonyms = synonyms,
	.synonym_count = COUNT(synonyms),
	.standard = {
		.instructions = { 0x2, 0x100002, 0x200002, 0x300002, 0x400002, 0x500009 },
		.cycles = { 0x1e, 0x10001e, 0x20001e, 0x30001e, 0x40001e, 0, 0x600005 },
		.marked = 0x30000a,
		.marked_store = 0x100006,
		.marked_load_store = 0x40001a,
	},
	.place = place,
	.finish = finish,
};
