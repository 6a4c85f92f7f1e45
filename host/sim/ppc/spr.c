/* mfspr and mtspr of the monitor's registers, the run latch and the PVR. */
#include "host/sim/ppc/monitor.h"

#define IS_MTSPR(word) ((word)&1 << 8)
#define RUN_LATCH 1

/* Without a context-synchronising instruction, a control write takes this long to apply. */
#define STEPS_TO_APPLY 24

bool ppc_claims(const struct ppc_cpu *cpu, const struct ppc_insn *insn)
{
	if (cpu->core.defect == DEFECT_PPC_USER_WRITES && !(insn->spr & SPR_PRIVILEGED))
		return true;
	return !(*cpu->msr & MSR_PR) || (!(insn->spr & SPR_PRIVILEGED) && !IS_MTSPR(insn->word));
}

/* Null if this generation lacks it; the move then does nothing. */
static uint64_t *find_register(struct ppc_cpu *cpu, unsigned int spr)
{
	enum ppc_generation generation = cpu->model->generation;

	switch (spr) {
	case SPR_MMCR0:
		return &cpu->written.mmcr0;
	case SPR_MMCR1:
		return &cpu->written.mmcr1;
	case SPR_MMCRA:
		return &cpu->written.mmcra;
	case SPR_SIAR:
		return &cpu->siar;
	case SPR_SDAR:
		return &cpu->sdar;
	case SPR_MMCR2:
		return generation >= PPC_POWER8 ? &cpu->written.mmcr2 : NULL;
	case SPR_SIER:
		return generation >= PPC_POWER8 ? &cpu->sier : NULL;
	default:
		if (spr <= SPR_MMCR3)
			return generation >= PPC_POWER10 ? &cpu->spare[spr - SPR_SIER2] : NULL;
		return spr - SPR_PMC1 < ppc_pmc_count(cpu) ? &cpu->pmc[spr - SPR_PMC1] : NULL;
	}
}

static void write_pmc(struct ppc_cpu *cpu, unsigned int pmc, uint64_t value)
{
	if (pmc >= 4 && cpu->model->quirks & PPC_LIMITED_PMC56)
		return;
	cpu->pmc[pmc] = cpu->loaded[pmc] = value;
	cpu->already_negative &= ~(1U << pmc);
}

static void write_mmcr0(struct ppc_cpu *cpu, uint64_t value)
{
	uint64_t rising = value & ~cpu->written.mmcr0;
	unsigned int quirks = cpu->model->quirks;

	if (!cpu->has_pmao)
		value &= ~MMCR0_PMAO;
	else if (!(value & MMCR0_PMAO))
		cpu->pending = false;
	else if (rising & MMCR0_PMAO && !(quirks & PPC_PMAO_SILENT))
		cpu->pending = true;
	if (rising & MMCR0_PMAE &&
	    (quirks & PPC_EDGE_ALERTS || cpu->core.defect == DEFECT_PPC_NEGATIVE_SILENT))
		for (unsigned int pmc = 0; pmc < ppc_pmc_count(cpu); pmc++)
			if (cpu->pmc[pmc] & PMC_NEGATIVE)
				cpu->already_negative |= 1U << pmc;
	cpu->started = !(value & MMCR0_FC);
	cpu->fenced = false;
	cpu->written.mmcr0 = value;
}

/*
 * Sample enable is set last, after a barrier, with the counters started, and the events are not
 * changed under it. Otherwise nothing is marked until it is cleared.
 */
static void check_order(struct ppc_cpu *cpu, unsigned int spr, uint64_t value)
{
	bool enabled = cpu->written.mmcra & MMCRA_SE;

	if (spr == SPR_MMCRA && !(value & MMCRA_SE))
		cpu->marking_wedged = false;
	else if (spr == SPR_MMCRA && !enabled)
		cpu->marking_wedged = !cpu->started || !cpu->fenced;
	else if (spr == SPR_MMCR1 && enabled && value != cpu->written.mmcr1)
		cpu->marking_wedged = true;
}

static void write_register(struct ppc_cpu *cpu, unsigned int spr, uint64_t *reg, uint64_t value)
{
	bool is_pmc = spr - SPR_PMC1 < PPC_MAX_PMCS;
	uint64_t kept = is_pmc || spr == SPR_MMCR0 ? (uint32_t)value : value;

	if (cpu->core.defect)
		kept = ppc_defect_write(cpu, spr, kept);
	check_order(cpu, spr, kept);
	if (is_pmc)
		write_pmc(cpu, spr - SPR_PMC1, kept);
	else if (spr == SPR_MMCR0)
		write_mmcr0(cpu, kept);
	else
		*reg = kept;
	if (!cpu->steps_to_apply)
		cpu->steps_to_apply =
			STEPS_TO_APPLY + (unsigned int)vary_below(&cpu->core, STEPS_TO_APPLY);
	ppc_update_watch(cpu);
}

void ppc_execute(struct ppc_cpu *cpu, const struct ppc_insn *insn)
{
	uint64_t *gpr = &cpu->gpr[insn->word >> 21 & 31], *reg;
	unsigned int spr = insn->spr | SPR_PRIVILEGED;

	ppc_run_free_counters(cpu);
	if (insn->spr == SPR_PVR) {
		*gpr = cpu->model->pvr;
	} else if (insn->spr == SPR_CTRL_READ) {
		*gpr = cpu->run_latch;
	} else if (insn->spr == SPR_CTRL_WRITE) {
		cpu->run_latch = *gpr & RUN_LATCH;
		ppc_apply_controls(cpu);
	} else {
		reg = find_register(cpu, spr);
		if (reg && IS_MTSPR(insn->word))
			write_register(cpu, spr, reg, *gpr);
		else if (reg)
			*gpr = cpu->core.defect ? ppc_defect_read(cpu, spr, *reg) : *reg;
	}
}
