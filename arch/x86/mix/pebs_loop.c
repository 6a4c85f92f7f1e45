/* A sample loop under any legal combination of PEBS's options. The driver verifies every field. */
#include "arch/x86/errata.h"
#include "arch/x86/mix/pebs.h"

#define RECORDS 12
#define RECORDS_WITHOUT_REGISTERS 6
#define MOST_INSTRUCTIONS 32768 /* of a run, roughly */
#define MOST_PERIOD_STEPS 64
#define LBR_FILLING 1024 /* instructions that take more branches than any LBR holds */
#define PMI_STEP 2

static enum pebs_role choose_event(struct mix *m, struct sampler *s)
{
	u64 choice = mix_option(m, MIX_PEBS_EVENT, 1 + EVENT_STORE_SAMPLE);

	return choice && s->unit.events[choice].counters ? (enum pebs_role)choice
							 : pebs_usual_role(s);
}

static void choose_periods(struct mix *m, struct pebs_counter *counter)
{
	const u64 least = PEBS_PERIOD_MIN / PEBS_PERIOD_STEP,
		  plain = counter->period / PEBS_PERIOD_STEP;

	counter->period = PEBS_PERIOD_STEP * (u32)scenario_number(m->scenario, MIX_PEBS_RESET,
								  plain, least, MOST_PERIOD_STEPS);
	counter->first = PEBS_PERIOD_STEP * (u32)scenario_number(m->scenario, MIX_PEBS_FIRST, plain,
								 least, MOST_PERIOD_STEPS / 4);
}

/* As Sandy Bridge's PDIR and the store facilities must run alone, the second samples branches. */
static void choose_second(struct mix *m, struct sampler *s, struct pebs_run *run)
{
	const struct pebs_counter *first = run->counters;
	u64 others = s->unit.events[EVENT_BRANCHES].counters & ~BIT(first->index);
	const struct x86_caps *caps = caps_of(m->check);

	if (!others || first->event.role == EVENT_STORE_SAMPLE || caps->hypervisor ||
	    (first->event.role == EVENT_INSTRUCTIONS &&
	     erratum_of(caps, ERRATUM_PEBS_PDIR_ALONE)) ||
	    !mix_has(m, MIX_PEBS_PAIR))
		return;
	run->counters[1] = pebs_counter_for(s, EVENT_BRANCHES);
	run->counters[1].index = lowest_counter(others);
}

static void choose_groups(struct mix *m, struct sampler *s, struct pebs_run *run)
{
	const bool arch = s->unit.format == PEBS_FORMAT_ARCH;
	struct pebs_counter *counter = run->counters;

	if (s->unit.format < PEBS_FORMAT_ADAPTIVE || !s->unit.groups)
		return;
	run->groups = (PEBS_USUAL_GROUPS ^ (u32)mix_option(m, MIX_PEBS_GROUPS, PEBS_GROUPS + 1)) &
		      s->unit.groups;
	if (run->counters[1].period) /* only registers tell which of two counters was due */
		run->groups |= PEBS_REGS;
	/* The values in a snapshot are known for one counter in ring 0, and need an iteration. */
	if (run->counters[1].period || run->user || !(run->groups & PEBS_REGS) ||
	    caps_of(m->check)->hypervisor)
		run->groups &= ~PEBS_SNAPSHOT;
	if (run->threshold) /* the handler's branches would be recorded */
		run->groups &= ~PEBS_LBR;
	if (!(run->groups & PEBS_LBR))
		return;
	run->lbr_entries = (u32)scenario_number(m->scenario, MIX_PEBS_LBR, 8, 1, s->unit.lbr_depth);
	if (arch && run->lbr_entries != 8 && run->lbr_entries != 16)
		run->lbr_entries = s->unit.lbr_depth;
	if (counter->event.role == EVENT_INSTRUCTIONS)
		counter->first = MAX(counter->first, LBR_FILLING);
}

static u32 records_for(const struct sampler *s, const struct pebs_run *run)
{
	const struct pebs_counter *counter = run->counters;
	u32 each = loop_events(run->loop, pebs_loop_event(counter->event.role));
	u32 records = MOST_INSTRUCTIONS / run->loop->count * each / counter->period + 2;
	bool registers = s->unit.format < PEBS_FORMAT_ADAPTIVE
				 ? has(s->check, CAP_PEBS_REGS)
				 : run->groups & s->unit.groups & PEBS_REGS;

	/* The largest records, split, and those of a second counter must fit too. */
	return MIN(records,
		   registers && !(run->groups & PEBS_LBR) ? RECORDS : RECORDS_WITHOUT_REGISTERS);
}

void mix_pebs_loop(struct mix *m, struct sampler *s)
{
	struct check *t = m->check;
	struct pebs_run run = pebs_plan(s, choose_event(m, s), 0);

	s->random = m->scenario->seed;
	run.counters[0].index = mix_pebs_choose_counter(m, run.counters);
	choose_periods(m, run.counters);
	choose_second(m, s, &run);
	run.user = mix_has(m, MIX_RING3);
	if (mix_has(m, MIX_PEBS_ONE_RING))
		run.rings = run.user ? SELECT_USER : SELECT_OS;
	if (run.rings == SELECT_USER && has(t, CAP_APIC) && mix_has(m, MIX_PEBS_PMIS))
		run.threshold = run.pmi_step = PMI_STEP;
	choose_groups(m, s, &run);
	run.records = records_for(s, &run);
	check_case(t, "the sample loop");
	if (run.counters[1].period) /* formats 1 and 2 may leave open whose record it is */
		pebs_sample(s, &run);
	else
		pebs_expect_records(s, &run);
	if (run.threshold && s->pmi_count < PEBS_MAX_PMIS)
		EXPECT(t, s->used < s->threshold,
		       "%zu bytes were written, so a PMI should have come for the threshold at %zu; "
		       "none did",
		       s->used, s->threshold);
	t->verified[VERIFIED_RECORDS] += s->summary.records;
}
