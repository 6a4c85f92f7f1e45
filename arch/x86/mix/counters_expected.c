#include "arch/x86/mix/counters.h"

/* By how much one far transfer or event may be miscounted: errata SRF7, BDM120 and SKL117. */
#define LEAP_SHORT 4
#define LEAP_OVER 32
#define MISCOUNTED_LEAPS 2 /* what a workload with strings, locks or exits is taken for */

/* Cycles have no known answer. No core retires this many instructions in one, or runs this long. */
#define MOST_PER_CYCLE 32
#define MOST_CYCLES BIT(32)
#define CYCLES_TO_FLAG 1024 /* a counter that is this far past zero has flagged its overflow */

const enum pmu_event_id mixed_events[MIXED_EVENTS] = {
	PMU_INSTRUCTIONS,	  PMU_BRANCHES, PMU_CYCLES, PMU_TAKEN_BRANCHES,
	PMU_CONDITIONAL_BRANCHES, PMU_RETURNS,
};

static enum pmu_event_id selected_event(const struct expected_counts *e, unsigned n)
{
	const u64 code = e->counter[n].select & (SELECT_CODE | SELECT_UMASK2);
	const enum pmu_event_id *id = mixed_events;

	if (counter_is_fixed(n))
		return pmu_event_of_fixed(n);
	while (e->counting->events[*id].select != code)
		id++;
	return *id;
}

static bool is_timed(enum pmu_event_id id)
{
	return id == PMU_CYCLES || id == PMU_REFERENCE_CYCLES;
}

/* For cycles, the instructions that took them. */
static struct range events_in(const struct retired *r, enum pmu_event_id id)
{
	u64 conditional = r->branches[OP_NOT_TAKEN] + r->branches[OP_TAKEN], all = 0;

	for (enum op_kind kind = 0; kind < OP_FAR; kind++)
		all += r->branches[kind];
	switch (id) {
	case PMU_BRANCHES:
		return (struct range){ all, all };
	case PMU_TAKEN_BRANCHES:
		all -= r->branches[OP_NOT_TAKEN];
		return (struct range){ all, all };
	case PMU_CONDITIONAL_BRANCHES:
		return (struct range){ conditional, conditional };
	case PMU_RETURNS:
		return (struct range){ r->branches[OP_RETURN], r->branches[OP_RETURN] };
	default:
		return (struct range){ r->least, r->most };
	}
}

static bool is_running(const struct expected_counts *e, unsigned n)
{
	return e->global & BIT(n) && e->counter[n].select & SELECT_ENABLE;
}

/* The events that a healthy counter may have counted since its start. */
static struct range allowed(const struct expected_counts *e, unsigned n)
{
	const struct expected_counter *c = &e->counter[n];
	enum pmu_event_id id = c->event;
	u64 edges = c->edges * e->window;
	u64 least = count_allowed(e->counting, id, c->least).first;

	if (!c->edges)
		return (struct range){ 0, 0 };
	/* The reference clock may tick only once in hundreds of cycles. */
	if (is_timed(id))
		return (struct range){ id == PMU_CYCLES
					       ? (c->least - MIN(c->least, edges)) / MOST_PER_CYCLE
					       : 0,
				       MOST_CYCLES };
	return (struct range){ least - MIN(least, edges + c->leaps * LEAP_SHORT),
			       count_allowed(e->counting, id, c->most).last + edges +
				       c->leaps * LEAP_OVER };
}

/* Gives what has retired to the counters that ran meanwhile. */
static void settle(struct expected_counts *e)
{
	static const u64 ring_bits[] = { SELECT_OS, SELECT_USER };
	const struct pmu_caps *caps = &e->counting->pmu->caps;

	FOR_EACH_PMC(n, e->counters) {
		struct expected_counter *c = &e->counter[n];
		u64 room = pmu_value_mask(caps, n) - c->start;

		if (!is_running(e, n))
			continue;
		for (unsigned ring = 0; ring < 2; ring++) {
			c->leaps += e->unsettled[ring].transfers;
			if (c->select & ring_bits[ring]) {
				const struct range events =
					events_in(&e->unsettled[ring], c->event);

				c->least += events.first;
				c->most += events.last;
			}
		}
		/* Each access to an MSR may leave a guest, and AMD does not count one exactly. */
		c->edges += e->counting->guest || !has(e->counting->check, CAP_INTEL);
		if (room < BIT(30) && !c->must_overflow) {
			const struct range counted = allowed(e, n);

			c->must_overflow = counted.first > room;
			c->may_overflow |= counted.last > room;
		}
	}
	memset(e->unsettled, 0, sizeof(e->unsettled));
}

void expected_counts_check(struct expected_counts *e, unsigned n, u64 value, const char *when)
{
	struct expected_counter *c = &e->counter[n];
	const u64 mask = pmu_value_mask(&e->counting->pmu->caps, n),
		  counted = (value - c->start) & mask;
	const struct range range = allowed(e, n);
	const reading_set reading = (reading_set)1 << e->readings++;
	const bool too_high = counted > range.last && counted < mask / 2;

	if (is_timed(c->event) && range_has(range, counted) && value < c->start)
		c->must_overflow |= value > CYCLES_TO_FLAG;
	if (range_has(range, counted) || e->surely_wrong)
		return;
	if (e->counting->guest || (too_high && !disturbance_counts_smis(e->counting->check))) {
		e->doubtful |= reading;
		if (e->mismatch.what[0] || !(e->always_doubtful & reading))
			return;
	} else {
		e->surely_wrong = true;
	}
	mismatch_say(&e->mismatch, 0,
		     COUNTER_NAME "'s count of %s %s, starting from 0x%llx (select 0x%llx)",
		     COUNTER_ARGS(n), e->counting->events[c->event].name, when, c->start,
		     c->select);
	mismatch_values(&e->mismatch, counted, range.first, range.last, false);
}

static u64 select_of_fixed(unsigned n, u64 control)
{
	control >>= 4 * (n - FIXED(0));
	return (control & FIXED_CTRL_OS ? SELECT_OS | SELECT_ENABLE : 0) |
	       (control & FIXED_CTRL_USER ? SELECT_USER | SELECT_ENABLE : 0) |
	       (control & FIXED_CTRL_PMI ? SELECT_INT : 0);
}

static void restart(struct expected_counts *e, unsigned n, u64 value)
{
	struct expected_counter *c = &e->counter[n];

	c->start = value & pmu_value_mask(&e->counting->pmu->caps, n);
	c->least = c->most = c->leaps = 0;
	c->edges = is_running(e, n);
}

static void take_msr(struct expected_counts *e, const struct op *op)
{
	const struct pmu_caps *caps = &e->counting->pmu->caps;
	bool writes = op->kind == OP_WRMSR;
	u64 running = 0;

	settle(e);
	FOR_EACH_PMC(n, e->counters)
		running |= is_running(e, n) ? BIT(n) : 0;
	if (writes && op->detail == caps->control_msr)
		e->global = op->value;
	FOR_EACH_PMC(n, e->counters) {
		struct expected_counter *c = &e->counter[n];
		bool fixed = counter_is_fixed(n);

		if (op->detail == pmu_counter_msr(caps, n) && !writes) {
			c->edges += is_running(e, n);
			expected_counts_check(e, n, op->value, "in mid-run");
			restart(e, n, op->value);
		} else if (op->detail == pmu_counter_msr(caps, n)) {
			bool extends = caps->short_writes && !fixed;

			restart(e, n, extends ? (u64)(s32)op->value : op->value);
		} else if (writes &&
			   op->detail == (fixed ? MSR_FIXED_CTR_CTRL : pmu_select_msr(caps, n))) {
			c->select = fixed ? select_of_fixed(n, op->value) : op->value;
			if (c->select & SELECT_ENABLE)
				c->event = selected_event(e, n);
		}
		c->edges += is_running(e, n) != !!(running & BIT(n));
	}
}

static void take(struct history *h, const struct op *op)
{
	struct expected_counts *e = (struct expected_counts *)h;
	struct retired *r = &e->unsettled[h->before.ring != 0];
	u64 instructions = h->instructions - e->instructions;

	if (op->kind >= OP_LOAD)
		return;
	e->instructions = h->instructions;
	r->least += instructions;
	/* Where they are not counted, each byte of straight code may be an instruction. */
	r->most += instructions + (h->uncounted ? op->at - e->ip : 0);
	e->ip = op->to;
	for (size_t i = 0; op->kind == OP_INDIRECT_CALL && i < MIX_MISCOUNTED; i++)
		r->transfers += op->to == (u64)e->miscounted[i] ? MISCOUNTED_LEAPS : 0;
	if (op->kind < OP_FAR) {
		r->branches[op->kind]++;
	} else if (op->kind == OP_WRMSR || op->kind == OP_RDMSR) {
		take_msr(e, op);
	} else if (op->kind != OP_PTWRITE && op->kind != OP_SET_IF) {
		r->transfers++;
	}
}

void expected_counts_begin(struct expected_counts *e, const struct counting *c, u64 counters,
			   reading_set always_doubtful)
{
	*e = (struct expected_counts){ .history.take = take, .counting = c, .counters = counters };
	e->always_doubtful = always_doubtful;
	e->window = count_allowed(c, PMU_INSTRUCTIONS, 0).last;
	e->global = c->pmu->caps.control_msr ? 0 : ~0ULL;
}
