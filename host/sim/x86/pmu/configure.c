/* From the registers to what runs: which counters count what, and how each one samples. */
#include "host/sim/x86/pmu/defects.h"
#include "host/sim/x86/pmu/unit.h"

#define SELECT_FILTERS (SELECT_EDGE | SELECT_INV | SELECT_CMASK)
#define AUXILIARY_EVENT 0x8203
#define PAGE_BYTES 4096

static uint64_t fixed_select(uint64_t control)
{
	return (control & FIXED_OS ? SELECT_OS | SELECT_EN : 0) |
	       (control & FIXED_USR ? SELECT_USR | SELECT_EN : 0) |
	       (control & FIXED_ANY_THREAD ? SELECT_ANY_THREAD : 0) |
	       (control & FIXED_PMI ? SELECT_INT : 0) |
	       (control & FIXED_ADAPTIVE ? SELECT_ADAPTIVE : 0);
}

static bool pebs_enabled(struct pmu *p, const struct counter *c)
{
	const bool on = p->model.arch_pebs ? c->cfg_c & CFG_C_EN : p->pebs_enable >> c->number & 1;

	return FAULTY_AT(p, AT_PEBS_ENABLED, c->number, on) &&
	       (p->model.pebs_counters >> c->number & 1);
}

/* Cycles in which fewer instructions retire than ever could: every cycle (SDM Table 21-37). */
static bool is_precise_cycles(const struct counter *c)
{
	return c->event->raised_by == EV_INSTRUCTION && SIM_FIELD(c->select, 31, 24) >= 10 &&
	       (c->select & (SELECT_INV | SELECT_EDGE)) == SELECT_INV;
}

static enum mechanism find_mechanism(const struct pmu *p, const struct counter *c)
{
	const struct pmu_model *m = &p->model;
	const uint64_t bit = SIM_BIT(c->number);

	if (!c->event->pebs_counters)
		return m->any_event ? IMPRECISE : NO_PEBS;
	if (c->number < FIXED && !(c->event->pebs_counters & bit))
		return NO_PEBS;
	if (c->select & (SELECT_FILTERS | SELECT_ANY_THREAD))
		return m->any_event || is_precise_cycles(c) ? IMPRECISE : NO_PEBS;
	if (c->event->raised_by == EV_SLOW_LOAD || c->event->code == 0xc2)
		return PLAIN;
	if (m->pdist & bit)
		return PDIST;
	if (m->reduced_skid & bit)
		return REDUCED_SKID;
	return (m->pdir & bit) && c->event->raised_by == EV_INSTRUCTION ? PDIR : PLAIN;
}

/* Some events happen only while their facility is on (SDM 21.3.4.4.2, 21.3.4.4.3). */
static bool can_count(const struct pmu *p, const struct counter *c)
{
	const uint64_t bit = SIM_BIT(c->number);

	if (c->number >= FIXED)
		return true;
	if (!(c->event->counters & bit))
		return false;
	if (c->event->data == DATA_PRECISE_STORE)
		return p->pebs_enable & PEBS_PRECISE_STORE;
	if (c->event->raised_by != EV_SLOW_LOAD)
		return true;
	if (!pmu_has(p, TRAIT_LATENCY_BITS))
		return c->mechanism != NO_PEBS;
	return (p->pebs_enable & PEBS_LOAD_LATENCY(c->number)) &&
	       (!pmu_has(p, TRAIT_LATENCY_ALONE) || (p->pebs_enable & GENERAL_COUNTERS) == bit);
}

static void start(struct pmu *p, struct counter *c)
{
	const uint64_t select = FAULTY_AT(p, AT_SELECT, c->number, c->select);
	uint32_t events;

	c->event = c->number < FIXED ? pmu_find_event(p->cpu->id->core->events, select)
				     : pmu_fixed_event(c->number - FIXED);
	c->mechanism = pebs_enabled(p, c) ? find_mechanism(p, c) : NO_PEBS;
	events = can_count(p, c) ? c->event->raised_by : 0;
	c->by_cycle = events == EV_CYCLE || (select & SELECT_FILTERS);
	if (c->by_cycle)
		events |= EV_CYCLE;
	c->counts[0] = select & SELECT_OS ? events : 0;
	c->counts[1] = select & SELECT_USR ? events : 0;
	p->running_set |= SIM_BIT(c->number);
	p->sampling_set |= c->mechanism != NO_PEBS ? SIM_BIT(c->number) : 0;
	p->by_cycle |= c->by_cycle;
	p->tags_loads |= events == EV_SLOW_LOAD;
	p->has_auxiliary |= (select & SIM_MASK(16)) == AUXILIARY_EVENT;
}

/* A counter of all cycles that nothing hangs on is brought up to date when it is read. */
static unsigned int watch_for(const struct counter *c)
{
	const uint32_t events = c->counts[0] | c->counts[1];

	if (!events || (events == EV_CYCLE && c->counts[0] == c->counts[1] &&
			c->mechanism == NO_PEBS && !(c->select & (SELECT_INT | SELECT_FILTERS))))
		return 0;
	return X86_WATCH_ALL | (events & EV_MEMORY ? X86_WATCH_MEMORY : 0);
}

static void configure_branches(struct pmu *p)
{
	const bool on =
		p->model.lbr.architectural ? p->lbr.control & LBR_EN : p->debugctl & DEBUG_LBR;

	p->lbr.on = on && p->model.lbr.depth && !(p->status & STATUS_LBR_FROZEN);
	p->storing_branches = (p->debugctl & DEBUG_TR) && (p->debugctl & DEBUG_BTS);
}

static void configure_watch(struct pmu *p)
{
	unsigned int watch = p->lbr.on || p->storing_branches ? X86_WATCH_BRANCHES : 0;

	for_each_bit(n, p->running_set)
		watch |= watch_for(&p->counters[n]);
	if (p->sampling_set && FAULTY(p, AT_FAULT_LIKE, !(p->model.capabilities & CAP_TRAP)))
		watch |= X86_WATCH_ISSUE;
	/* Nothing is known of what ran unwatched. */
	if (watch & ~p->watch & X86_WATCH_MEMORY)
		memory_forget(&p->memory);
	if (watch != p->watch)
		x86_watch(p->cpu, X86_UNIT_PMU, watch);
	p->watch = watch;
}

static void apply_start_errata(struct pmu *p, uint64_t started)
{
	if ((p->model.errata & ERRATUM_BIG_BUFFER) && (started & p->sampling_set) &&
	    pebs_buffer_size(p) > PAGE_BYTES)
		x86_hang(p->cpu, "erratum: a PEBS buffer over 4 KiB hangs Core 2");
	if (p->model.errata & ERRATUM_FIRST_COUNTS)
		for_each_bit(n, started & GENERAL_COUNTERS)
			if (p->counters[n].value && p->counters[n].value < p->model.top &&
			    p->counters[n].mechanism != NO_PEBS)
				p->counters[n].value += vary_below(p->core, 2);
}

void pmu_configure(struct pmu *p)
{
	const uint64_t was_running = p->running_set, was_sampling = p->sampling_set;
	uint64_t enabled = p->model.version >= 2 ? p->global_ctrl : UINT64_MAX;

	enabled = p->status & STATUS_COUNTERS_FROZEN ? 0 : FAULTY(p, AT_GLOBAL_ENABLE, enabled);
	p->running_set = p->sampling_set = 0;
	p->by_cycle = p->tags_loads = p->has_auxiliary = false;
	for_each_bit(n, p->model.counters) {
		struct counter *c = &p->counters[n];

		if (n >= FIXED)
			c->select = fixed_select(p->fixed_ctrl >> 4 * (n - FIXED));
		c->armed &= pebs_enabled(p, c);
		c->counts[0] = c->counts[1] = 0;
		if ((enabled >> n & 1) && (c->select & SELECT_EN))
			start(p, c);
		else
			c->upset = false;
	}
	p->held &= p->sampling_set;
	memory_forget_mappings(&p->memory);
	configure_branches(p);
	configure_watch(p);
	apply_start_errata(p, p->running_set & ~was_running);
	if (was_sampling && !p->sampling_set && p->core->blind)
		blind_burst_ends(p->core);
}
