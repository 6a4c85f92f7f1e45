/* Legal untidiness: a part's habits, its skid, and what firmware left in its registers. */
#include "host/sim/x86/pmu/unit.h"

#define PDIST_MIN_PERIOD 256
#define UPSET_SKID 12

static bool habit(const struct pmu *p, const char *name, uint64_t one_in)
{
	return vary_habit(p->core, name, one_in) == 1;
}

void pmu_choose_habits(struct pmu *p)
{
	static const unsigned int arming[] = { 0, 4, 12, 40 }, zero_status[] = { 0, 1, 4 };
	const struct pmu_model *m = &p->model;
	const bool may_lose_status = pmu_has(p, TRAIT_LOSES_STATUS);

	p->habits = (struct pmu_habits){
		.arming = arming[vary_habit(p->core, "pebs arming", SIM_COUNT(arming))],
		.tag_shift = (unsigned int)vary_habit(p->core, "pebs tagging", 3),
		.zero_status = may_lose_status
				       ? zero_status[vary_habit(p->core, "pebs zero status", 3)]
				       : 0,
		.locks_on = habit(p, "pebs locks on", 4),
		.fuses = habit(p, "pebs fusion", 2) && pmu_has(p, TRAIT_FUSED_RIP),
		.early_pdir = habit(p, "pebs early pdir", 3),
		.late_pdist = habit(p, "pebs late pdist", 3),
		.drifts = habit(p, "pebs drift", 2),
		.sweeps = habit(p, "pebs shared records", 3),
		.spares_last_slot = habit(p, "pebs last slot", 2),
		.stalls_when_full = habit(p, "pebs full buffer", 2),
		.interrupts_once = habit(p, "pebs interrupts once", 2),
		.late_record = habit(p, "pebs late record", 2),
		.splits_records = habit(p, "pebs fragments", 2),
		.shuffles_blocks = habit(p, "pebs block order", 2),
		.noisy_cache = habit(p, "cache noise", 2),
		.prefetches = habit(p, "cache prefetch", 2),
		.forgets_accesses = habit(p, "pebs unknown accesses", 3) && m->split_latency,
	};
}

/* The mechanism that is left once its conditions are weighed (SDM 21.9.4, 21.9.6). */
static enum mechanism working_mechanism(const struct pmu *p, const struct counter *c)
{
	const struct pmu_model *m = &p->model;
	const uint64_t bit = SIM_BIT(c->number);

	if (c->mechanism == PDIST && c->period < PDIST_MIN_PERIOD)
		return m->reduced_skid & bit ? REDUCED_SKID : m->pdir & bit ? PDIR : PLAIN;
	return c->mechanism;
}

static bool is_upset(const struct pmu *p, const struct counter *c)
{
	return (c->upset && c->mechanism >= PDIR) ||
	       (c->mechanism == PDIR && (p->model.errata & ERRATUM_PDIR_ALONE) &&
		(p->running_set & GENERAL_COUNTERS) != SIM_BIT(c->number));
}

/* Where Intel's texts disagree on whether the overflowing event or the next is taken. */
static bool is_disputed(const struct pmu *p, const struct counter *c)
{
	if (p->model.arch_pebs)
		return false;
	return c->number == FIXED || pmu_has(p, TRAIT_DISPUTED_SKID);
}

void pmu_choose_skid(struct pmu *p, struct counter *c)
{
	const struct pmu_habits *h = &p->habits;
	const bool drifts = h->drifts && vary_one_in(p->core, 16);
	uint64_t delay = 0;

	c->events_to_go = 1;
	switch (working_mechanism(p, c)) {
	case PDIST:
		c->events_to_go =
			is_disputed(p, c) && (h->late_pdist || (drifts && c->number == FIXED));
		break;
	case REDUCED_SKID:
		c->events_to_go = !(h->early_pdir && is_disputed(p, c));
		break;
	case PDIR:
		c->events_to_go = !h->early_pdir;
		c->events_to_go += drifts ? 1 + (unsigned int)vary_below(p->core, 3) : 0;
		break;
	default:
		delay = vary_below(p->core, h->arming + 1);
		break;
	}
	if (is_upset(p, c))
		delay += sim_random(p->core) % UPSET_SKID;
	/* The buffer's page was not yet in the EPT (SDM 21.9.5). */
	if (p->cpu->id->guest && vary_one_in(p->core, 16))
		c->events_to_go++;
	c->ready_at = p->retired + delay;
}

static uint64_t junk_address(struct pmu *p)
{
	return vary_bits(p->core) & SIM_MASK(32) & ~SIM_MASK(6);
}

/* Stopped counters with old settings; on some boards, the cycle counters still run. */
void pmu_leave_junk(struct pmu *p)
{
	const struct pmu_model *m = &p->model;

	if (m->version < 2 || !habit(p, "pmu junk", 2))
		return;
	for_each_bit(n, m->counters) {
		p->counters[n].value = vary_bits(p->core) & m->top >> 1;
		p->counters[n].reload = m->pt_output ? vary_bits(p->core) & m->top : 0;
	}
	p->status = vary_bits(p->core) & (m->counters | STATUS_BUFFER | STATUS_CHANGED);
	p->ds_area = m->debug_store ? junk_address(p) : 0;
	p->data_cfg = vary_bits(p->core) & m->data_cfg_bits & ~(SIM_MASK(3) << 29);
	p->latency_threshold = vary_below(p->core, 0x10000);
	if (m->arch_pebs) {
		p->pebs_base = junk_address(p) & ~SIM_MASK(12);
		p->pebs_index = vary_bits(p->core) & (INDEX_OFFSET | INDEX_FULL | INDEX_THRESHOLD);
	}
	for (unsigned int i = 0; i < m->lbr.depth; i++)
		p->lbr.entries[i] = (struct lbr_entry){ junk_address(p), junk_address(p), 0 };
	if (habit(p, "pmu in use", 4) && (m->counters >> FIXED & 6) == 6) {
		p->fixed_ctrl = (FIXED_OS | FIXED_USR) * 0x110;
		p->global_ctrl |= SIM_BIT(FIXED + 1) | SIM_BIT(FIXED + 2);
	}
}
