/* Event encodings by core, from the SDM's tables of precise events and Intel's event lists. */
#include "host/sim/x86/pmu/events.h"

#include "host/sim/x86/pmu/unit.h"

/* Sets of event lists. */
#define FORMAT_0 (EVENTS_CORE2 | EVENTS_BONNELL)
#define BRIDGE_TO_SKYLAKE (EVENTS_SANDY_BRIDGE | EVENTS_HASWELL | EVENTS_SKYLAKE)
#define BEFORE_COVES (EVENTS_NEHALEM | BRIDGE_TO_SKYLAKE)
#define EARLY_COVES (EVENTS_SUNNY_COVE | EVENTS_GOLDEN_COVE)
#define LATE_COVES (EVENTS_LION_COVE | EVENTS_COUGAR_COVE)
#define COVES (EARLY_COVES | LATE_COVES)
#define BRIDGE_TO_LION (BRIDGE_TO_SKYLAKE | EARLY_COVES | EVENTS_LION_COVE)
#define PANTHER_LAKE (EVENTS_COUGAR_COVE | EVENTS_DARKMONT)
#define EARLY_MONTS (EVENTS_SILVERMONT | EVENTS_KNIGHTS_LANDING)
#define ADDRESS_MONTS (EVENTS_GOLDMONT | EVENTS_GRACEMONT)
#define BEFORE_DARKMONT (EARLY_MONTS | ADDRESS_MONTS)
#define MONTS (BEFORE_DARKMONT | EVENTS_DARKMONT)
#define SLOW_REFERENCE (FORMAT_0 | BEFORE_COVES | EVENTS_SUNNY_COVE) /* SDM 21.3.10.3 */

#define ANY 0xffff
#define NONE 0
#define LOW 0xf

/* clang-format off */
#define MEMORY_EVENTS(lists, counters, load_data, store_data) \
	{ lists, 0xd0, 0x81, EV_LOAD, counters, counters, load_data }, \
	{ lists, 0xd0, 0x82, EV_STORE, counters, counters, store_data }, \
	{ lists, 0xd0, 0x11, EV_TLB_LOAD, counters, counters, load_data }, \
	{ lists, 0xd0, 0x12, EV_TLB_STORE, counters, counters, store_data }, \
	{ lists, 0xd0, 0x21, EV_LOCKED_LOAD, counters, counters, load_data }, \
	{ lists, 0xd0, 0x41, EV_SPLIT_LOAD, counters, counters, load_data }, \
	{ lists, 0xd0, 0x42, EV_SPLIT_STORE, counters, counters, store_data }, \
	{ lists, 0xd1, 0x01, EV_FROM_L1, counters, counters, load_data }, \
	{ lists, 0xd1, 0x02, EV_FROM_L2, counters, counters, load_data }, \
	{ lists, 0xd1, 0x04, EV_FROM_L3, counters, counters, load_data }, \
	{ lists, 0xd1, 0x08, EV_L1_MISS, counters, counters, load_data }, \
	{ lists, 0xd1, 0x10, EV_L2_MISS, counters, counters, load_data }, \
	{ lists, 0xd1, 0x40, EV_FROM_FILL, counters, counters, load_data }

/* The first row that fits decides. Each instruction is one micro-operation. */
static const struct event_row rows[] = {
	{ FORMAT_0, 0xc0, 0x00, EV_INSTRUCTION, ANY, ANY, DATA_NONE },
	{ EVENTS_NEHALEM, 0xc0, 0x01, EV_INSTRUCTION, ANY, ANY, DATA_NONE },
	{ BRIDGE_TO_SKYLAKE, 0xc0, 0x01, EV_INSTRUCTION, 0x2, 0x2, DATA_NONE },
	{ EVENTS_GOLDEN_COVE, 0xc0, 0x00, EV_INSTRUCTION, ANY, 0xfe, DATA_NONE },
	{ COVES | (MONTS & ~EVENTS_SILVERMONT), 0xc0, 0x00, EV_INSTRUCTION, ANY, ANY, DATA_NONE },
	{ BEFORE_COVES & ~EVENTS_SKYLAKE, 0xc2, 0x01, EV_INSTRUCTION, ANY, ANY, DATA_NONE },
	{ BEFORE_COVES | COVES, 0xc2, 0x02, EV_RETIRING, ANY, ANY, DATA_NONE },
	{ ADDRESS_MONTS | EVENTS_DARKMONT, 0xc2, 0x00, EV_INSTRUCTION, ANY, ANY, DATA_NONE },

	{ BEFORE_COVES, 0xc4, 0x04, EV_BRANCHES, LOW, LOW, DATA_NONE },
	{ COVES | MONTS, 0xc4, 0x00, EV_BRANCHES, ANY, ANY, DATA_NONE },
	{ BEFORE_COVES, 0xc4, 0x01, EV_TAKEN | EV_NOT_TAKEN, ANY, ANY, DATA_NONE },
	{ EARLY_COVES, 0xc4, 0x01, EV_TAKEN, ANY, ANY, DATA_NONE },
	{ EARLY_COVES, 0xc4, 0x11, EV_TAKEN | EV_NOT_TAKEN, ANY, ANY, DATA_NONE },
	{ EVENTS_NEHALEM | BRIDGE_TO_LION, 0xc4, 0x02, EV_CALLS, ANY, ANY, DATA_NONE },
	{ BRIDGE_TO_LION, 0xc4, 0x08, EV_RETURN, ANY, ANY, DATA_NONE },
	{ BRIDGE_TO_LION, 0xc4, 0x20, EV_NEAR_TAKEN, ANY, ANY, DATA_NONE },
	{ BRIDGE_TO_LION, 0xc4, 0x40, EV_FAR, ANY, ANY, DATA_NONE },
	{ BEFORE_DARKMONT, 0xc4, 0x7e, EV_TAKEN | EV_NOT_TAKEN, ANY, ANY, DATA_NONE },
	{ BEFORE_DARKMONT, 0xc4, 0xfe, EV_TAKEN, ANY, ANY, DATA_NONE },
	{ BEFORE_DARKMONT, 0xc4, 0xf9, EV_CALLS, ANY, ANY, DATA_NONE },
	{ BEFORE_DARKMONT, 0xc4, 0xf7, EV_RETURN, ANY, ANY, DATA_NONE },
	{ BEFORE_DARKMONT, 0xc4, 0xbf, EV_FAR, ANY, ANY, DATA_NONE },
	{ EVENTS_GRACEMONT, 0xc4, 0xc0, EV_NEAR_TAKEN, ANY, ANY, DATA_NONE },
	{ PANTHER_LAKE, 0xc4, 0x07, EV_TAKEN | EV_NOT_TAKEN, ANY, ANY, DATA_NONE },
	{ PANTHER_LAKE, 0xc4, 0x08, EV_RETURN, ANY, ANY, DATA_NONE },
	{ PANTHER_LAKE, 0xc4, 0x30, EV_CALLS, ANY, ANY, DATA_NONE },
	{ PANTHER_LAKE, 0xc4, 0xfb, EV_NEAR_TAKEN, ANY, ANY, DATA_NONE },
	{ BRIDGE_TO_SKYLAKE, 0xc5, 0x04, EV_MISPREDICT, LOW, LOW, DATA_NONE },
	{ FORMAT_0 | COVES | MONTS, 0xc5, 0x00, EV_MISPREDICT, ANY, ANY, DATA_NONE },

	{ EVENTS_CORE2, 0xcb, 0x01, EV_L1_MISS | EV_FROM_FILL, 0x1, 0x1, DATA_NONE },
	{ EVENTS_CORE2, 0xcb, 0x02, EV_L1_MISS, 0x1, 0x1, DATA_NONE },
	{ EVENTS_NEHALEM, 0x0b, 0x01, EV_LOAD, ANY, ANY, DATA_NONE },
	{ EVENTS_NEHALEM, 0x0b, 0x02, EV_STORE, ANY, ANY, DATA_NONE },
	{ EVENTS_NEHALEM, 0x0c, 0x01, EV_TLB_STORE, ANY, ANY, DATA_NONE },
	{ EARLY_MONTS, 0x04, 0x40, EV_LOAD, ANY, NONE, DATA_NONE },
	{ EARLY_MONTS, 0x04, 0x80, EV_STORE, ANY, NONE, DATA_NONE },
	MEMORY_EVENTS(EVENTS_SANDY_BRIDGE, LOW, DATA_NONE, DATA_NONE),
	MEMORY_EVENTS(EVENTS_HASWELL | EVENTS_SKYLAKE | COVES, LOW, DATA_ADDRESS, DATA_HIT),
	MEMORY_EVENTS(ADDRESS_MONTS, ANY, DATA_ADDRESS, DATA_ADDRESS),
	MEMORY_EVENTS(EVENTS_DARKMONT, ANY, DATA_NONE, DATA_NONE),

	{ EVENTS_NEHALEM, 0x0b, 0x10, EV_SLOW_LOAD, 0x8, 0x8, DATA_LATENCY },
	{ EVENTS_SANDY_BRIDGE | EVENTS_HASWELL, 0xcd, 0x01, EV_SLOW_LOAD, 0x8, 0x8, DATA_LATENCY },
	{ EVENTS_SKYLAKE | EVENTS_SUNNY_COVE, 0xcd, 0x01, EV_SLOW_LOAD, ANY, ANY, DATA_LATENCY },
	{ EVENTS_GOLDEN_COVE, 0xcd, 0x01, EV_SLOW_LOAD, 0xfe, 0xfe, DATA_LATENCY },
	{ LATE_COVES, 0xcd, 0x01, EV_SLOW_LOAD, 0x3fc, 0x3fc, DATA_LATENCY },
	{ EVENTS_GRACEMONT, 0xd0, 0x05, EV_SLOW_LOAD, 0x3, 0x3, DATA_LATENCY },
	{ EVENTS_DARKMONT, 0xd0, 0x05, EV_SLOW_LOAD, ANY, ANY, DATA_LATENCY },
	{ EVENTS_SANDY_BRIDGE, 0xcd, 0x02, EV_STORE, 0x8, 0x8, DATA_PRECISE_STORE },
	{ EVENTS_GOLDEN_COVE, 0xcd, 0x02, EV_STORE, 0x1, 0x1, DATA_LATENCY },
	{ LATE_COVES, 0xcd, 0x02, EV_STORE, 0x3, 0x3, DATA_LATENCY },
	{ EVENTS_GRACEMONT | EVENTS_DARKMONT, 0xd0, 0x06, EV_STORE, ANY, ANY, DATA_LATENCY },

	{ BRIDGE_TO_SKYLAKE | EARLY_COVES, 0xcc, 0x20, EV_LBR_INSERT, ANY, NONE, DATA_NONE },
	{ EVENTS_GRACEMONT, 0xe4, 0x01, EV_LBR_INSERT, ANY, ANY, DATA_NONE },
	{ EVENTS_SKYLAKE | COVES | ADDRESS_MONTS, 0xcb, 0x01, EV_INTERRUPT, ANY, NONE, DATA_NONE },
	{ EARLY_COVES, 0xa4, 0x01, EV_SLOT, ANY, NONE, DATA_NONE },
	{ SLOW_REFERENCE, 0x3c, 0x01, EV_BUS_CYCLE, ANY, NONE, DATA_NONE },
};

/* In the order of their bits in CPUID (SDM Table 21-3). */
static const struct event_row architectural[] = {
	{ 0, 0x3c, 0x00, EV_CYCLE, ANY, NONE, DATA_NONE },
	{ 0, 0xc0, 0x00, EV_INSTRUCTION, ANY, NONE, DATA_NONE },
	{ 0, 0x3c, 0x01, EV_REFERENCE_CYCLE, ANY, NONE, DATA_NONE },
	{ 0, 0x2e, 0x4f, EV_L2_MISS, ANY, NONE, DATA_NONE },
	{ 0, 0x2e, 0x41, EV_FROM_DRAM, ANY, NONE, DATA_NONE },
	{ 0, 0xc4, 0x00, EV_BRANCHES, ANY, NONE, DATA_NONE },
	{ 0, 0xc5, 0x00, EV_MISPREDICT, ANY, NONE, DATA_NONE },
	{ 0, 0xa4, 0x01, EV_SLOT, ANY, NONE, DATA_NONE },
	{ 0, 0xa4, 0x02, EV_BACKEND_BOUND, ANY, NONE, DATA_NONE },
	{ 0, 0x73, 0x00, EV_BAD_SPECULATION, ANY, NONE, DATA_NONE },
	{ 0, 0x9c, 0x01, EV_FRONTEND_BOUND, ANY, NONE, DATA_NONE },
	{ 0, 0xc2, 0x02, EV_RETIRING, ANY, NONE, DATA_NONE },
	{ 0, 0xe4, 0x01, EV_LBR_INSERT, ANY, NONE, DATA_NONE },
};
/* clang-format on */

static const struct event_row never = { .counters = ANY };

static bool is_selected(const struct event_row *row, uint64_t select)
{
	return row->code == SIM_FIELD(select, 7, 0) && row->umask == SIM_FIELD(select, 15, 8);
}

const struct event_row *pmu_find_event(const struct pmu_model *m, uint64_t select)
{
	/* Those whose second unit mask is 1. No instruction runs in a transaction. */
	static const struct event_row extended[] = {
		{ EVENTS_LION_COVE, 0xc4, 0x11, EV_TAKEN | EV_NOT_TAKEN, ANY, ANY, DATA_NONE },
		{ EVENTS_COUGAR_COVE, 0xc4, 0x00, EV_FAR, ANY, ANY, DATA_NONE },
	};

	for (const struct event_row *row = extended; row < extended + SIM_COUNT(extended); row++)
		if (SIM_FIELD(select, 47, 40) == 1 && is_selected(row, select) &&
		    (row->lists & m->event_list))
			return row;
	if (select & (SELECT_UMASK2 | SELECT_IN_TX))
		return &never;
	for (const struct event_row *row = rows; row < rows + SIM_COUNT(rows); row++)
		if (is_selected(row, select) && (row->lists & m->event_list))
			return row;
	for_each_bit(n, m->architectural_events & SIM_MASK(SIM_COUNT(architectural)))
		if (is_selected(&architectural[n], select))
			return &architectural[n];
	return &never;
}

/* SDM Table 21-1. */
const struct event_row *pmu_fixed_event(unsigned int number)
{
	static const struct event_row fixed[] = {
		{ .raised_by = EV_INSTRUCTION, .pebs_counters = ANY },
		{ .raised_by = EV_CYCLE },
		{ .raised_by = EV_REFERENCE_CYCLE },
		{ .raised_by = EV_SLOT },
		{ .raised_by = EV_BAD_SPECULATION },
		{ .raised_by = EV_FRONTEND_BOUND },
		{ .raised_by = EV_RETIRING },
	};

	return number < SIM_COUNT(fixed) ? &fixed[number] : &never;
}
