/* The unit as the core and the trace unit see it. */
#include "host/sim/x86/pmu/unit.h"

#include "host/sim/x86/pmu/defects.h"

void pmu_complain(struct pmu *p, const char *why)
{
	if (!p->complained)
		sim_say(p->core, "%s", why);
	p->complained = true;
}

static void release(struct x86_cpu *cpu)
{
	if (!cpu->pmu)
		return;
	pipeline_free(&cpu->pmu->pipeline);
	g_free(cpu->pmu->defect);
	g_free(g_steal_pointer(&cpu->pmu));
}

static void reset(struct x86_cpu *cpu)
{
	struct pmu *p = g_new0(struct pmu, 1);

	release(cpu);
	cpu->pmu = p;
	p->cpu = cpu;
	p->core = &cpu->core;
	pmu_find_model(&p->model, cpu->id);
	for (unsigned int n = 0; n < COUNTERS; n++) {
		p->counters[n].number = n;
		p->counters[n].top = n < FIXED ? p->model.general_top : p->model.fixed_top;
	}
	p->global_ctrl = p->model.counters;
	if (!has_erratum(p, ERRATUM_FIXED_ON_AT_RESET))
		p->global_ctrl &= GENERAL_COUNTERS;
	p->lbr.depth = p->model.lbr.depth;
	p->loads_left_to_tag = UINT64_MAX;
	pipeline_init(&p->pipeline, cpu, p->model.width, pmu_pass_time);
	pmu_choose_habits(p);
	pmu_leave_junk(p);
	pmu_defect_reset(p);
	x86_watch(cpu, X86_UNIT_PMU, 0);
	pmu_configure(p);
}

/* A fault-like record holds the state that the instruction found. */
static void issue(struct x86_cpu *cpu, const struct x86_step *step)
{
	struct pmu *p = cpu->pmu;

	for_each_bit(n, p->sampling_set)
		if (p->counters[n].armed || p->counters[n].value == p->counters[n].top)
			pebs_read_state(p, &p->at_issue, step->before.cs_base + step->ip);
}

static void fall_asleep(struct x86_cpu *cpu, const struct x86_sleep *sleep)
{
	(void)sleep;
	if (cpu->sibling)
		cpu->pmu->sibling_cycles = x86_reference_cycles(cpu->sibling);
}

/* With AnyThread, cycles count for as long as either thread of the core runs (SDM 21.2.3). */
static void count_sibling(struct pmu *p, uint64_t slept)
{
	const uint64_t ticks =
		MIN(x86_reference_cycles(p->cpu->sibling) - p->sibling_cycles, slept);
	const struct span span = {
		.cycles = ticks * p->cpu->core_ratio / p->cpu->id->bus_ratio,
		.reference_cycles = ticks,
		.bus_cycles = ticks / p->pipeline.ticks_to_a_bus_cycle,
	};

	for_each_bit(n, span.cycles ? p->timed_set : 0) {
		struct counter *c = &p->counters[n];

		if ((c->meter.select & SELECT_ANY_THREAD) && (c->meter.events & EV_TIMED))
			pmu_add(p, c, meter_count_span(&c->meter, &span));
	}
	pmu_handle_overflows(p);
}

static void wake(struct x86_cpu *cpu, const struct x86_sleep *sleep)
{
	struct pmu *p = cpu->pmu;

	pipeline_wake(&p->pipeline, sleep);
	if (cpu->sibling)
		count_sibling(p, cpu->tsc - sleep->since);
	/* Below C1 the branch records may be lost (SDM 19.12.3, 20.1.4.7). */
	if (sleep->state && sleep->state != X86_C0 && vary_one_in(p->core, 2)) {
		lbr_empty(p);
		if (!p->model.lbr.architectural)
			p->lbr.exception = (struct lbr_entry){ 0 };
	}
}

static void clocks_stopped(struct x86_cpu *cpu, uint64_t since, uint64_t ip)
{
	(void)since;
	(void)ip;
	cpu->pmu->lbr.after_clock_stop =
		cpu->core.vary && has_erratum(cpu->pmu, ERRATUM_FROM_AFTER_STOP);
}

/* SDM 19.4.3. */
static bool skips_single_step(struct x86_cpu *cpu)
{
	struct pmu *p = cpu->pmu;

	return FAULTY(p, AT_SKIPS_STEP, (p->debugctl & DEBUG_BTF) && !cpu->step.taken);
}

void pmu_topa_pmi(struct x86_cpu *cpu)
{
	pipeline_drain(&cpu->pmu->pipeline);
	cpu->pmu->status |= STATUS_TOPA;
	pmu_signal(cpu->pmu, PMI_TOPA);
}

bool pmu_branch_recording(const struct x86_cpu *cpu)
{
	return cpu->pmu->debugctl & (DEBUG_LBR | DEBUG_TR | DEBUG_BTS);
}

const struct x86_unit pmu_unit = {
	.reset = reset,
	.finish = release,
	.rdmsr = pmu_rdmsr,
	.wrmsr = pmu_wrmsr,
	.rdpmc = pmu_rdpmc,
	.xsaves = lbr_xsaves,
	.xrstors = lbr_xrstors,
	.skips_single_step = skips_single_step,
	.issue = issue,
	.retire = pmu_retire,
	.event = pmu_transfer,
	.sleep = fall_asleep,
	.wake = wake,
	.clocks_stopped = clocks_stopped,
};
