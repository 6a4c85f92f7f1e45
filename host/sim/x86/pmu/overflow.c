/* What follows an overflow: status, interrupt, freezing (SDM 19.4.7) and auto reload (21.10). */
#include "host/sim/x86/pmu/defects.h"
#include "host/sim/x86/pmu/unit.h"

#define THRESHOLD_SKID 24
#define RELOAD_LOSS 4

void pmu_freeze(struct pmu *p, enum pmi_source source)
{
	uint64_t asked = FAULTY_AT(p, AT_FREEZE, source, p->debugctl);

	if (source == PMI_TOPA && has_erratum(p, ERRATUM_TOPA_NO_FREEZE))
		asked &= ~DEBUG_FREEZE_PERFMON;
	if (asked & DEBUG_FREEZE_PERFMON) {
		if (FAULTY(p, AT_STREAMLINED, p->model.version >= 4))
			p->status |= STATUS_COUNTERS_FROZEN;
		else
			p->global_ctrl &= FAULTY(p, AT_SPARED_BY_FREEZE, 0);
	}
	if (asked & DEBUG_FREEZE_LBRS)
		lbr_freeze(p);
	if (asked & (DEBUG_FREEZE_PERFMON | DEBUG_FREEZE_LBRS))
		pmu_configure(p);
}

void pmu_signal(struct pmu *p, enum pmi_source source)
{
	uint64_t skid = vary_below(p->core, THRESHOLD_SKID);

	if (source == PMI_OVERFLOW)
		skid = sim_random(p->core) % (p->habits.pmi_skid + 1);
	else if (source == PMI_PEBS && has_erratum(p, ERRATUM_MEROM))
		skid += 2;
	pmu_freeze(p, source);
	if (FAULTY_AT(p, AT_PMI, source, true))
		x86_raise_pmi_with(p->cpu, (unsigned int)FAULTY(p, AT_PMI_FLAGS, 0),
				   FAULTY_AT(p, AT_PMI_SKID, source, skid));
}

void pmu_load_counter(struct pmu *p, struct counter *c, uint64_t value)
{
	c->value = value & c->top;
	c->period = c->top - c->value + 1;
	c->armed = false;
	p->held &= ~SIM_BIT(c->number);
}

static uint64_t reload_causes(struct pmu *p, const struct counter *c)
{
	return FAULTY_AT(p, AT_RELOAD_CAUSES, c->number, c->cfg_b);
}

void pmu_auto_reload(struct pmu *p, uint64_t causes)
{
	if (p->status & STATUS_COUNTERS_FROZEN)
		return;
	for_each_bit(n, p->model.reloadable & ~FAULTY(p, AT_NOT_RELOADED, p->status)) {
		struct counter *c = &p->counters[n];
		const uint64_t lost = p->habits.reload_loses ? vary_below(p->core, RELOAD_LOSS) : 0;

		if (!(reload_causes(p, c) & causes))
			continue;
		pmu_load_counter(p, c,
				 FAULTY(p, AT_RELOAD_EXTENSION, ~CFG_C_RELOAD) |
					 (c->cfg_c & CFG_C_RELOAD));
		c->value -= MIN(lost, c->value);
	}
}

/* Returns whether it asks for an interrupt. With PEBS, that waits for the record. */
static bool overflow(struct pmu *p, struct counter *c)
{
	const uint64_t bit = SIM_BIT(c->number);

	if (c->mechanism == NO_PEBS && FAULTY(p, AT_RELOADS_ITSELF, reload_causes(p, c) & bit))
		return false;
	p->status |= FAULTY_AT(p, AT_OVERFLOW_STATUS, c->number, bit);
	if (c->mechanism == NO_PEBS)
		return FAULTY_AT(p, AT_ASKS_FOR_PMI, c->number, c->select & SELECT_INT);
	c->armed = true;
	pmu_choose_skid(p, c);
	c->events_to_go = (unsigned int)FAULTY_AT(p, AT_SKID, c->number, c->events_to_go);
	return false;
}

/* Counters that overflow together raise one interrupt. */
void pmu_handle_overflows(struct pmu *p)
{
	const uint64_t overflowed = p->overflowed, causes = overflowed & ~p->sampling_set;
	bool interrupts = false;

	p->overflowed = 0;
	for_each_bit(n, overflowed)
		interrupts |= overflow(p, &p->counters[n]);
	if (interrupts)
		pmu_signal(p, PMI_OVERFLOW);
	pmu_auto_reload(p, causes);
}
