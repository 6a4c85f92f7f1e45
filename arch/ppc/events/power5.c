/* POWER5+: the 970's event bus with four programmable counters and a storage subsystem. */
#include "arch/ppc/events/encoding.h"

#define CODE_STORAGE BITS(10, 8)
#define BUS_QUALIFIERS 0xf7700

#define MMCR1_TTM(lane) (3ULL << (62 - 2 * (lane)))
#define MMCR1_LSU1_LOW(byte) BIT(59 - (byte))
#define MMCR1_LANE(byte) (3ULL << (54 - 2 * (byte)))

/* A unit's number is four times its lane, plus its input to that lane's multiplexer. */
enum {
	ISU0 = 1,
	ISU0_BY_TTM1 = 6,
	STORAGE = 7,
	LSU0 = 8,
	LSU1 = 12
};

static const struct selector_rule rules[] = {
	{ 0x01, 0x7f, OPEN_PMC | PMCS(1, 4), MARKED, 0 },
	{ 0x02, 0x7f, PMC(1), MARKED, 0 },
	{ 0x03, 0x7f, PMCS(1, 3), MARKED, 0 },
	{ 0x05, 0x7f, PMCS(2, 4), MARKED, 0 },
	{ 0x0b, 0x7f, PMCS(3, 4), MARKED, 0 },
	{ 0x11, 0x7f, PMC(2) | PMC(4), MARKED, 0 },
	{ 0x13, 0x7f, PMC(4), MARKED, 0 },
	{ 0x14, 0x7f, OPEN_PMC | PMCS(1, 4), MARKED, 0 },
	{ 0x15, 0x7f, PMC(1), MARKED, 0 },
	/* Decodes of a bus byte. */
	{ 0x06, 0x6e, OPEN_PMC | PMCS(1, 4), SIGNAL, 4 },
	{ 0x0d, 0x6f, OPEN_PMC | PMCS(1, 4), SIGNAL, 4 },
	{ 0x0e, 0x6f, OPEN_PMC | PMCS(1, 4), SIGNAL, 4 },
	{ 0x1b, 0x7f, PMC(1) | PMC(3), SIGNAL, 4 },
	{ 0x20, 0x78, OPEN_PMC | PMCS(1, 4), SIGNAL, 4 },
	{ 0x2e, 0x7e, PMC(3), SIGNAL, 4 },
	/* Sums of two signals. */
	{ 0x08, 0x5f, PMCS(1, 4), SIGNAL_BY_PMC, 0 },
	{ 0x10, 0x7f, PMCS(1, 4), SIGNAL_BY_PMC, 3 },
	{ 0x40, 0x48, OPEN_PMC | PMCS(1, 4), SIGNAL_IN_SELECTOR, 0 },
};

static const struct synonyms synonyms[] = {
	{ { 0x0100c0, 0x40001f }, 0 },
	{ { 0x0120e4, 0x400002 }, 0 },
	{ { 0x0230e2, 0x323087 }, 0 },
	{ { 0x0230e3, 0x223087, 0x3230a0 }, 0 },
	{ { 0x0410c7, 0x441084 }, 0 },
	{ { 0x0800c4, 0x0c20e0 }, 0 },
	{ { 0x0c50c6, 0x0c60e0 }, 0 },
	{ { 0x100005, 0x600005 }, 0 },
	{ { 0x100009, 0x200009 }, 0 },
	{ { 0x200015, 0x300015 }, 0 },
	{ { 0x300009, 0x400009 }, 0 },
	/* The same decode or sum of a bus byte, on another counter. */
	{ { 0x1000a1, 0x400087 }, BUS_QUALIFIERS },
	{ { 0x1000a3, 0x400097 }, BUS_QUALIFIERS },
	{ { 0x1000a5, 0x40008e }, BUS_QUALIFIERS },
	{ { 0x1000a7, 0x40009e }, BUS_QUALIFIERS },
	{ { 0x3000a0, 0x200087 }, BUS_QUALIFIERS },
	{ { 0x3000a2, 0x200097 }, BUS_QUALIFIERS },
	{ { 0x3000a4, 0x20008e }, BUS_QUALIFIERS },
	{ { 0x3000a6, 0x20009e }, BUS_QUALIFIERS },
	{ { 0x10008d, 0x3000ae }, BUS_QUALIFIERS },
	{ { 0x10008e, 0x3000af }, BUS_QUALIFIERS },
	{ { 0x100090, 0x4000a8 }, BUS_QUALIFIERS },
	{ { 0x200090, 0x3000a8 }, BUS_QUALIFIERS },
	{ { 0x300090, 0x2000a8 }, BUS_QUALIFIERS },
	{ { 0x400090, 0x1000a8 }, BUS_QUALIFIERS },
};

static const char *refuse(const struct event *event)
{
	if (event->on_bus && event->unit > LSU1)
		return "names a unit that does not exist";
	if (event->on_bus && event->byte >= 4 && event->unit != LSU1)
		return "names a bus byte that its unit lacks";
	return NULL;
}

static void route_to_bus(struct plan *plan, const struct event *event, unsigned int unit)
{
	/* By signal: three of the L2, three of the L3, the memory controller and the fabric. */
	static const u64 storage_field[] = {
		BITS(47, 46), BITS(47, 46), BITS(47, 46), BITS(45, 44),
		BITS(45, 44), BITS(45, 44), BITS(43, 41), BITS(40, 39),
	};
	unsigned int byte = event->byte % 4;

	plan_share(plan, R_MMCR1, MMCR1_LANE(byte), unit / 4, NEEDS_BUS_BYTE);
	if (unit < LSU0)
		plan_share(plan, R_MMCR1, MMCR1_TTM(unit / 4), unit % 4, NEEDS_MULTIPLEXER);
	if (unit == LSU1)
		plan_share(plan, R_MMCR1, MMCR1_LSU1_LOW(byte), event->byte >= 4, NEEDS_BUS_BYTE);
	if (unit == STORAGE)
		plan_share(plan, R_MMCR1, storage_field[event->selector % 8],
			   FIELD_GET(CODE_STORAGE, event->code),
			   "needs another setting of the storage subsystem's multiplexer");
}

static bool place(struct plan *plan, const struct event *event, unsigned int pmc,
		  unsigned int route)
{
	bool two_routes = event->on_bus && (event->unit == ISU0 || event->unit == ISU0_BY_TTM1);
	unsigned int selector = event->selector, unit = event->unit;

	if (two_routes)
		unit = route ? ISU0_BY_TTM1 : ISU0;
	else if (route)
		return false;
	if (event->on_bus)
		route_to_bus(plan, event, unit);
	if (event->on_bus && (selector == 0x08 || selector == 0x10 || selector == 0x28))
		plan_set(plan, R_MMCR1, MMCR1_COMBINE(pmc), event->byte / 2 % 2);
	/* Counters 1 and 2 see the even bytes and 3 and 4 the odd ones, unless told to swap. */
	if ((selector & 0x58) == 0x40 && event->byte % 2 != (pmc - 1) / 2)
		selector |= 0x10;
	plan_set(plan, R_MMCR1, MMCR1_SELECTOR(pmc), selector << 1);
	return true;
}

const struct encoding power5_encoding = {
	.defined = 0xff77ff,
	.pmc_field = BITS(23, 20),
	.unit_field = BITS(19, 16),
	.byte_field = BITS(14, 12),
	.selector_field = BITS(6, 0),
	.bus_bits = BIT(7),
	.programmable = 4,
	.routes = 2,
	.rules = rules,
	.rule_count = COUNT(rules),
	.marked_signals = {
		[LSU0] = BUS_BYTE(1, 0xff) | BUS_BYTE(2, 0x5d),
		[LSU1] = BUS_BYTE(5, 0xc0) | BUS_BYTE(6, 0x11) | BUS_BYTE(7, 0x5f),
	},
	.synonyms = synonyms,
	.synonym_count = COUNT(synonyms),
	.standard = {
		.instructions = { 0x100009, 0x100009, 0x200009, 0, 0, 0x500009 },
		.cycles = { 0xf, 0x10000f, 0x20000f, 0x30000f, 0x40000f, 0, 0x600005 },
		.marked = 0x300005,
		.marked_store = 0x100003,
		.marked_load_store = 0x400014,
	},
	.refuse = refuse,
	.place = place,
};
