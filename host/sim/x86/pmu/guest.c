/*
 * KVM gives each of a guest's counters a perf event, and the host's perf places that on a counter
 * of its own choice. One that only counts works wherever it lands. One that uses PEBS is left
 * stopped unless it lands on the guest's own number.
 */
#include "host/sim/x86/pmu/unit.h"

static bool is_pebs(const struct pmu *p, uint64_t n)
{
	return p->pebs_enable >> n & 1;
}

/* The host's counters that its perf would use for this one's event. */
static uint64_t allowed_for(const struct pmu *p, uint64_t n)
{
	const uint64_t select = p->counters[n].select,
		       general = p->model.counters & GENERAL_COUNTERS;
	const struct event_row *event;
	uint64_t allowed;

	/* The first two fixed counters' events are the general ones of instructions and cycles. */
	if (n >= FIXED)
		return SIM_BIT(n) | bits_if(n <= FIXED + 1 && !is_pebs(p, n), general);
	event = pmu_find_event(&p->model, select);
	allowed = general & event->counters;
	if (is_pebs(p, n) && event->pebs_counters && (allowed & ~(uint64_t)event->pebs_counters))
		return allowed & event->pebs_counters;
	if (event->umask || (select & (SELECT_CMASK | SELECT_INV | SELECT_EDGE)))
		return allowed;
	return allowed | bits_if(event->code == 0xc0, SIM_BIT(FIXED)) |
	       bits_if(event->code == 0x3c, SIM_BIT(FIXED + 1));
}

/* Events with the least choice are placed first, on a fixed counter or else the lowest free one. */
uint64_t guest_misplaced(const struct pmu *p, uint64_t enabled)
{
	uint64_t allowed[COUNTERS], used = 0, misplaced = 0;

	if (!(enabled & p->pebs_enable))
		return 0;
	for_each_bit(n, enabled)
		allowed[n] = allowed_for(p, n);
	for (int choices = 0; choices <= COUNTERS; choices++) {
		for_each_bit(n, enabled) {
			const uint64_t free = allowed[n] & ~used;
			const uint64_t preferred = free & ~GENERAL_COUNTERS ?: free;
			const uint64_t place = preferred & -preferred;

			if (__builtin_popcountll(allowed[n]) != choices)
				continue;
			used |= place;
			misplaced |= bits_if(is_pebs(p, n) && place != SIM_BIT(n), SIM_BIT(n));
		}
	}
	return misplaced;
}
