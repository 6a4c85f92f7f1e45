#include "host/sim/x86/pmu/meter.h"

void meter_start(struct meter *m, struct sim_core *core, uint64_t select, uint32_t events)
{
	m->select = select = defect_select(core, select);
	m->events = defect_events(core, events);
	m->rings[0] = select & SELECT_OS;
	m->rings[1] = select & SELECT_USR;
	m->filtered = select & (SELECT_CMASK | SELECT_EDGE);
}

unsigned int meter_watch(const struct meter *m)
{
	if (meter_needs_spans(m))
		return X86_WATCH_ALL | X86_WATCH_MEMORY | X86_WATCH_TIME;
	if (m->events & EV_MEMORY)
		return X86_WATCH_ALL | X86_WATCH_MEMORY;
	return m->events ? X86_WATCH_ALL : 0;
}

static uint64_t time_in(const struct span *span, uint32_t event)
{
	const uint64_t *slots = span->slots;
	const uint64_t frontend = slots[SLOT_FETCH_LATENCY] + slots[SLOT_FETCH_BANDWIDTH];
	const uint64_t backend = slots[SLOT_MEMORY_BOUND] + slots[SLOT_CORE_BOUND];

	switch (event) {
	case EV_CYCLE:
		return span->cycles;
	case EV_REFERENCE_CYCLE:
		return span->reference_cycles;
	case EV_BUS_CYCLE:
		return span->bus_cycles;
	case EV_BAD_SPECULATION:
		return slots[SLOT_MISPREDICT];
	case EV_FRONTEND_BOUND:
		return frontend;
	case EV_BACKEND_BOUND:
		return backend;
	default:
		return slots[SLOT_RETIRING] + slots[SLOT_MISPREDICT] + frontend + backend;
	}
}

/* With no counter mask, invert has no effect. SDM 21.2.6.3 has the equal flag. */
static bool meets_filter(uint64_t select, uint64_t events)
{
	const uint64_t mask = SIM_FIELD(select, 31, 24);

	if (!mask)
		return events;
	if (select & SELECT_EQ)
		return select & SELECT_INV ? events && events < mask : events == mask;
	return (events >= mask) != !!(select & SELECT_INV);
}

uint64_t meter_count_span(struct meter *m, const struct span *span)
{
	const uint64_t events = m->events & EV_TIMED ? time_in(span, m->events) : m->this_cycle;
	const bool level_before = m->level;

	if (!m->filtered)
		return m->rings[span->user] ? events : 0;
	m->this_cycle = 0;
	m->level = m->rings[span->user] &&
		   meets_filter(m->select, (events + span->cycles - 1) / span->cycles);
	if (m->select & SELECT_EDGE)
		return m->level && !level_before;
	return m->level ? span->cycles : 0;
}

bool is_emulated(const struct x86_insn *insn)
{
	switch (insn->mnemonic) {
	case ZYDIS_MNEMONIC_CPUID:
	case ZYDIS_MNEMONIC_RDMSR:
	case ZYDIS_MNEMONIC_RDPMC:
	case ZYDIS_MNEMONIC_XSETBV:
	case ZYDIS_MNEMONIC_IN:
	case ZYDIS_MNEMONIC_OUT:
		return true;
	default:
		return false;
	}
}
