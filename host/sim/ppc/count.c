/* Counting, freezing, overflow and the performance monitor interrupt. */
#include "host/sim/ppc/monitor.h"

#define MSR_THAT_FREEZES (MSR_HV | MSR_PR | MSR_PMM)
#define UNKNOWN_MSR UINT64_MAX
#define PMC_1_TO_4 0x0fU
#define PMC_5_AND_6 0x30U
#define MAX_SKID 40
#define MAX_ROLLBACK 256

static unsigned int controlled_pmcs(const struct ppc_cpu *cpu)
{
	return cpu->model->quirks & PPC_LIMITED_PMC56 ? PMC_1_TO_4
						      : (unsigned int)SIM_MASK(ppc_pmc_count(cpu));
}

static bool frozen_by_state(uint64_t mmcr0, uint64_t msr)
{
	uint64_t state = msr & MSR_PR ? MMCR0_FCP : msr & MSR_HV ? MMCR0_FCH : MMCR0_FCS;

	return mmcr0 & (MMCR0_FC | state | (msr & MSR_PMM ? MMCR0_FCM1 : MMCR0_FCM0));
}

static unsigned int counting_pmcs(const struct ppc_cpu *cpu, uint64_t msr)
{
	const struct ppc_controls *live = &cpu->live;
	unsigned int pmcs = controlled_pmcs(cpu);
	unsigned int state = msr & MSR_PR ? 1 : msr & MSR_HV ? 6 : 0;

	if (frozen_by_state(live->mmcr0, msr))
		return 0;
	if (live->mmcr0 & MMCR0_TRIGGER)
		pmcs &= 1;
	if (cpu->model->generation == PPC_970) {
		if (live->mmcra & MMCRA_970_FCWAIT && !cpu->run_latch)
			return 0;
		return pmcs & ~(live->mmcra & MMCRA_970_FC14 ? PMC_1_TO_4 : 0) &
		       (live->mmcra & MMCRA_970_FC58 ? PMC_1_TO_4 : ~0U);
	}
	if (live->mmcr0 & MMCR0_FC14 || (live->mmcr0 & MMCR0_FCWAIT && !cpu->run_latch))
		pmcs &= ~PMC_1_TO_4;
	if (live->mmcr0 & MMCR0_FC56)
		pmcs &= ~PMC_5_AND_6;
	for (unsigned int pmc = 0; pmc < 6; pmc++)
		if (live->mmcr2 & ISA_BIT(9 * pmc + state))
			pmcs &= ~(1U << pmc);
	return pmcs;
}

void ppc_update_watch(struct ppc_cpu *cpu)
{
	bool observe = !(cpu->live.mmcr0 & MMCR0_FC) || cpu->steps_to_apply || cpu->alerting;

	if (observe == cpu->observed)
		return;
	cpu->observed = observe;
	cpu->step.insn = NULL;
	machine_observe(&cpu->core, observe);
	if (!observe && cpu->core.blind)
		blind_span_ends(&cpu->core);
}

static void take_controls(struct ppc_cpu *cpu)
{
	cpu->live = cpu->written;
	cpu->steps_to_apply = 0;
	cpu->counting_msr = UNKNOWN_MSR;
	for (unsigned int pmc = 0; pmc < ppc_pmc_count(cpu); pmc++)
		cpu->event[pmc] = ppc_selected_event(cpu, pmc);
	cpu->alerts_enabled = controlled_pmcs(cpu) & ((cpu->live.mmcr0 & MMCR0_PMC1CE ? 1U : 0) |
						      (cpu->live.mmcr0 & MMCR0_PMCJCE ? ~1U : 0));
	cpu->alerting = cpu->pending && (cpu->live.mmcr0 & MMCR0_PMAO || !cpu->has_pmao);
	if (cpu->core.defect)
		ppc_defect_controls(cpu);
}

void ppc_apply_controls(struct ppc_cpu *cpu)
{
	take_controls(cpu);
	ppc_check_overflow(cpu);
	ppc_update_watch(cpu);
}

/* Speculative work that caused the overflow may be taken back. */
static void roll_back(struct ppc_cpu *cpu, unsigned int negative)
{
	for (unsigned int pmc = 0; pmc < 4; pmc++) {
		uint64_t counted = cpu->pmc[pmc] - cpu->loaded[pmc];

		if (negative >> pmc & 1 && counted && counted < PMC_NEGATIVE &&
		    cpu->event[pmc] != PPC_CYCLES && sim_random(&cpu->core) % 4 == 0) {
			cpu->pmc[pmc] -= 1 + sim_random(&cpu->core) % MIN(counted, MAX_ROLLBACK);
			SIM_MET(&cpu->core, "ppc-rollback");
		}
	}
}

/* Overflow is a standing condition: an enabled counter is negative. */
void ppc_check_overflow(struct ppc_cpu *cpu)
{
	uint64_t *mmcr0 = &cpu->written.mmcr0, before = *mmcr0, live = cpu->live.mmcr0;
	unsigned int negative = 0;

	for (unsigned int pmc = 0; pmc < ppc_pmc_count(cpu); pmc++)
		negative |= cpu->pmc[pmc] & PMC_NEGATIVE ? 1U << pmc : 0;
	if (negative & (cpu->alerts_enabled | 1))
		*mmcr0 &= ~MMCR0_TRIGGER;
	negative &= cpu->alerts_enabled & ~cpu->already_negative;
	if (negative && live & MMCR0_FCECE && !(live & MMCR0_TRIGGER))
		*mmcr0 |= MMCR0_FC;
	if (negative && live & MMCR0_PMAE) {
		*mmcr0 = (*mmcr0 & ~MMCR0_PMAE) | (cpu->has_pmao ? MMCR0_PMAO : 0);
		cpu->pending = true;
		cpu->skid = (unsigned int)vary_below(&cpu->core, MAX_SKID);
		ppc_sample_at_alert(cpu);
		if (cpu->model->quirks & PPC_ROLLS_BACK)
			roll_back(cpu, negative);
	}
	if (*mmcr0 == before)
		return;
	if (cpu->core.defect)
		ppc_defect_alert(cpu, before, negative);
	take_controls(cpu);
}

bool ppc_takes_interrupt(struct ppc_cpu *cpu)
{
	if (cpu->skid) {
		cpu->skid--;
		return false;
	}
	if (!(*cpu->msr & MSR_EE) || (cpu->core.defect && !ppc_defect_interrupt(cpu)))
		return false;
	if (!cpu->has_pmao)
		cpu->pending = cpu->alerting = false;
	return true;
}

static void find_marked_amounts(struct ppc_cpu *cpu, uint32_t amount[PPC_EVENTS])
{
	const struct ppc_step *step = &cpu->step;
	enum ppc_class class = step->insn->class;
	bool exceeded = ppc_sample(cpu);

	amount[PPC_MARKED_COMPLETED] = 1;
	amount[PPC_MARKED_STARTED] = 1 + vary_one_in(&cpu->core, 16);
	amount[PPC_MARKED_CYCLES] = step->cycles;
	amount[PPC_MARKED_INTEGER] = class == PPC_INTEGER;
	amount[PPC_MARKED_MEMORY] = class == PPC_LOAD || class == PPC_STORE;
	amount[PPC_MARKED_LOADS] = class == PPC_LOAD;
	amount[PPC_MARKED_LOAD_MISSES] = amount[PPC_LOAD_MISSES];
	amount[PPC_MARKED_STORES] = class == PPC_STORE;
	amount[PPC_MARKED_BRANCHES] = class == PPC_BRANCH;
	amount[PPC_MARKED_TAKEN_BRANCHES] = step->taken;
	amount[PPC_THRESHOLD_MET] = exceeded;
	amount[PPC_THRESHOLD_NOT_MET] = !exceeded;
}

void ppc_count(struct ppc_cpu *cpu)
{
	struct ppc_step *step = &cpu->step;
	uint32_t amount[PPC_EVENTS] = {
		[PPC_CYCLES] = step->cycles,
		[PPC_RUN_CYCLES] = cpu->run_latch ? step->cycles : 0,
		[PPC_INSTRUCTIONS] = 1,
		[PPC_RUN_INSTRUCTIONS] = cpu->run_latch,
		[PPC_LOADS] = step->insn->class == PPC_LOAD,
		[PPC_LOAD_MISSES] = step->insn->class == PPC_LOAD && step->source != PPC_FROM_L1,
		[PPC_STORES] = step->insn->class == PPC_STORE,
		[PPC_BRANCHES] = step->insn->class == PPC_BRANCH,
		[PPC_TAKEN_BRANCHES] = step->taken,
	};
	uint64_t changed = 0;

	if (cpu->counting_msr != (step->msr & MSR_THAT_FREEZES)) {
		cpu->counting_msr = step->msr & MSR_THAT_FREEZES;
		cpu->counting = counting_pmcs(cpu, step->msr);
	}
	if (!cpu->counting)
		return;
	step->marked = cpu->live.mmcra & MMCRA_SE && ppc_marks(cpu);
	if (step->marked)
		find_marked_amounts(cpu, amount);
	for (unsigned int pmcs = cpu->counting; pmcs; pmcs &= pmcs - 1) {
		unsigned int pmc = (unsigned int)__builtin_ctz(pmcs);
		uint64_t was = cpu->pmc[pmc], more = amount[cpu->event[pmc]];

		cpu->pmc[pmc] = cpu->core.defect ? ppc_defect_count(cpu, pmc, more)
						 : (uint32_t)(was + more);
		changed |= was ^ cpu->pmc[pmc];
	}
	if (changed & PMC_NEGATIVE)
		ppc_check_overflow(cpu);
}

/* Where PMC5 and PMC6 heed only the run latch, they are brought up to date when it matters. */
void ppc_run_free_counters(struct ppc_cpu *cpu)
{
	uint64_t now = machine_instructions(&cpu->core), more = now - cpu->free_running_at;

	if (cpu->model->quirks & PPC_LIMITED_PMC56 && cpu->run_latch) {
		cpu->pmc[4] = (uint32_t)(cpu->pmc[4] + more);
		cpu->pmc[5] = (uint32_t)(cpu->pmc[5] + more + cpu->stalls);
	}
	cpu->free_running_at = now;
	cpu->stalls = 0;
}
