/*
 * The part of a counter that all vendors share: from events and cycles, through the ring bits,
 * counter mask, invert and edge of its event select, to the amount that it gains (SDM 21.2.1).
 */
#ifndef SIM_X86_PMU_METER_H
#define SIM_X86_PMU_METER_H

#include "host/sim/x86/pmu/pipeline.h"

#define SELECT_USR SIM_BIT(16)
#define SELECT_OS SIM_BIT(17)
#define SELECT_EDGE SIM_BIT(18)
#define SELECT_INV SIM_BIT(23)
#define SELECT_CMASK (SIM_MASK(8) << 24)
#define SELECT_EQ SIM_BIT(36) /* Intel's only */

/* All zero counts nothing. */
struct meter {
	uint64_t select;
	uint32_t events;	 /* enum pmu_event bits */
	bool rings[2];		 /* whether it counts at CPL 0, and above */
	bool filtered;		 /* by counter mask or edge: it gains at most one a cycle */
	bool level;		 /* whether the last cycle met the filter */
	unsigned int this_cycle; /* events so far, if filtered */
};

void meter_start(struct meter *m, struct sim_core *core, uint64_t select, uint32_t events);

/* The enum x86_watch flags that it needs. */
unsigned int meter_watch(const struct meter *m);

/* Whether it has to be given each span. */
static inline bool meter_needs_spans(const struct meter *m)
{
	return m->filtered || (m->events & EV_TIMED);
}

static inline bool meter_sees(const struct meter *m, uint32_t raised, bool user)
{
	return (raised & m->events) && m->rings[user];
}

/* What it gains from an instruction's events, and from a span of time. */
static inline uint64_t meter_count(struct meter *m, uint32_t raised, bool user)
{
	if (!meter_sees(m, raised, user))
		return 0;
	m->this_cycle += m->filtered;
	return !m->filtered;
}

uint64_t meter_count_span(struct meter *m, const struct span *span);

/* defects_meter.c: faults that any vendor's counters can have. */
uint64_t defect_select(struct sim_core *core, uint64_t select);
uint32_t defect_events(struct sim_core *core, uint32_t events);
uint32_t defect_raised(struct sim_core *core, const struct x86_step *step, uint32_t raised);
uint64_t defect_sum(struct sim_core *core, const struct meter *m, uint64_t value, uint64_t amount);
uint64_t defect_halted_cycles(struct sim_core *core, uint64_t ticks);

/* Those of an instruction's events that reach the counters. */
static inline uint32_t meter_events(struct sim_core *core, const struct x86_step *step,
				    uint32_t raised)
{
	return core->defect ? defect_raised(core, step, raised) : raised;
}

/* A counter's new value, not yet cut to its width. */
static inline uint64_t meter_add(struct sim_core *core, const struct meter *m, uint64_t value,
				 uint64_t amount)
{
	return core->defect ? defect_sum(core, m, value, amount) : value + amount;
}

/* Whether a hypervisor carries out this instruction for its guest. */
bool is_emulated(const struct x86_insn *insn);

#endif
