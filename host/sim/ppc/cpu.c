/* Builds the CPUs, and follows an observed one from one instruction to the next. */
#include <inttypes.h>

#include "host/sim/options.h"
#include "host/sim/ppc/monitor.h"

#define DEFAULT_CPU "power9"
#define HYPERVISOR_TICK 2000 /* observed instructions */
#define LINE_SHIFT 7
#define FLUSHED SIM_BIT(63)
#define L2_CYCLES 12
#define MEMORY_CYCLES 300

static struct ppc_cpu *cpus;
static unsigned int cpu_count;
static const struct ppc_model *model;

bool ppc_configure(unsigned int count, GError **error)
{
	model = ppc_model_named(sim_options.cpu_count ? sim_options.cpus[0] : DEFAULT_CPU);
	if (!model || sim_options.cpu_count > 1) {
		g_set_error(error, SIM_ERROR, 0,
			    "expected one POWER processor of `pmucheck list cpus`");
		return false;
	}
	cpus = g_new0(struct ppc_cpu, count);
	cpu_count = count;
	return true;
}

struct ppc_cpu *ppc_cpu_at(unsigned int index)
{
	return index < cpu_count ? &cpus[index] : NULL;
}

/* What earlier software may have left, with the counters frozen. */
static void leave_junk(struct ppc_cpu *cpu)
{
	struct sim_core *core = &cpu->core;

	for (unsigned int pmc = 0; pmc < ppc_pmc_count(cpu); pmc++)
		cpu->pmc[pmc] = (uint32_t)vary_bits(core);
	cpu->written.mmcr0 |= vary_bits(core) & (MMCR0_FCS | MMCR0_FCP | MMCR0_FCM0 | MMCR0_PMC1CE);
	cpu->written.mmcr1 = vary_bits(core);
	cpu->written.mmcr2 = model->generation >= PPC_POWER8 ? vary_bits(core) << 10 : 0;
	cpu->siar = vary_bits(core);
	cpu->sdar = vary_bits(core);
	cpu->sier = vary_bits(core);
	cpu->run_latch = vary_one_in(core, 2);
}

void ppc_power_on(struct ppc_cpu *cpu)
{
	*cpu = (struct ppc_cpu){
		.core.host = cpu->core.host,
		.model = model,
		.gpr = cpu->gpr,
		.msr = cpu->msr,
		.written.mmcr0 = MMCR0_FC,
	};
	sim_core_init(&cpu->core, (unsigned int)(cpu - cpus), cpu_count);
	cpu->mark_gap = 32U << vary_habit(&cpu->core, "marking rate", 4);
	cpu->marking_needs_alerts = vary_habit(&cpu->core, "marking needs PMAE", 2);
	/* The 970 may follow POWER4, on which taking the interrupt ends the alert. */
	cpu->has_pmao = model->generation != PPC_970 || !vary_habit(&cpu->core, "no PMAO", 2);
	if (vary_one_in(&cpu->core, 2))
		leave_junk(cpu);
	cpu->initial = cpu->written;
	ppc_apply_controls(cpu);
}

void ppc_finish(struct ppc_cpu *cpu)
{
	static unsigned int changed;
	const struct {
		const char *name;
		uint64_t was, is;
	} controls[] = {
		{ "MMCR0", cpu->initial.mmcr0, cpu->written.mmcr0 },
		{ "MMCR1", cpu->initial.mmcr1, cpu->written.mmcr1 },
		{ "MMCR2", cpu->initial.mmcr2, cpu->written.mmcr2 },
		{ "MMCRA", cpu->initial.mmcra, cpu->written.mmcra },
	};

	if (!sim_options.audit)
		return;
	for (size_t i = 0; i < SIM_COUNT(controls); i++) {
		if (controls[i].was == controls[i].is)
			continue;
		sim_say(NULL, "audit: cpu %u: %s was %#" PRIx64 ", is %#" PRIx64, cpu->core.index,
			controls[i].name, controls[i].was, controls[i].is);
		changed++;
	}
	if (cpu->core.index == cpu_count - 1)
		sim_say(NULL, "audit: %u registers changed", changed);
}

void ppc_complain(struct ppc_cpu *cpu, unsigned int which, const char *text)
{
	if (!(cpu->complaints >> which & 1))
		sim_say(&cpu->core, "%s", text);
	cpu->complaints |= 1U << which;
}

static uint64_t address_of(const struct ppc_cpu *cpu, const struct ppc_insn *insn)
{
	unsigned int base = insn->word >> 16 & 31;

	return (base ? cpu->gpr[base] : 0) +
	       (insn->indexed ? cpu->gpr[insn->word >> 11 & 31] : (uint64_t)insn->displacement);
}

/* A direct-mapped L1 over an L2 that holds everything but what was flushed from the L1. */
static void access_cache(struct ppc_cpu *cpu, struct ppc_step *step)
{
	uint64_t line = step->address >> LINE_SHIFT, *held = &cpu->lines[line % PPC_CACHE_LINES];

	step->source = *held == line		   ? PPC_FROM_L1
		       : *held == (line | FLUSHED) ? PPC_FROM_MEMORY
						   : PPC_FROM_L2;
	*held = step->insn->class == PPC_FLUSH ? line | FLUSHED : line;
	if (step->insn->class == PPC_LOAD && step->source != PPC_FROM_L1)
		step->cycles += step->source == PPC_FROM_L2 ? L2_CYCLES : MEMORY_CYCLES;
}

unsigned int ppc_issue(struct ppc_cpu *cpu, const struct ppc_insn *insn)
{
	struct ppc_step *step = &cpu->step;

	*step = (struct ppc_step){ insn, *cpu->msr, .cycles = 1 + vary_one_in(&cpu->core, 8),
				   .after_problem_state = step->msr & MSR_PR };
	if (insn->class == PPC_LOAD || insn->class == PPC_STORE || insn->class == PPC_FLUSH) {
		step->address = address_of(cpu, insn);
		access_cache(cpu, step);
	}
	cpu->stalls += step->cycles - 1;
	return step->cycles;
}

void ppc_retire(struct ppc_cpu *cpu, uint64_t pc)
{
	const struct ppc_insn *insn = cpu->step.insn;

	if (!insn)
		return;
	cpu->step.taken = insn->class == PPC_BRANCH && pc != insn->pc + PPC_INSN_BYTES;
	ppc_count(cpu);
	cpu->step.insn = NULL;
	cpu->fenced |= insn->barrier;
	if (cpu->steps_to_apply && (insn->synchronises || !--cpu->steps_to_apply))
		ppc_apply_controls(cpu);
	if (!cpu->to_hypervisor_tick--) {
		cpu->to_hypervisor_tick = HYPERVISOR_TICK;
		ppc_hypervisor_runs(cpu);
	}
	if (cpu->live.mmcr0 & MMCR0_FC)
		ppc_update_watch(cpu);
}

void ppc_exception(struct ppc_cpu *cpu, uint64_t pc, bool system_call)
{
	/* An exception at an instruction's own address means that it did not complete. */
	if (cpu->step.insn && cpu->step.insn->pc == pc && !system_call)
		cpu->step.insn = NULL;
	ppc_retire(cpu, pc);
	ppc_apply_controls(cpu);
	if (system_call && !(*cpu->msr & MSR_PR))
		ppc_hypervisor_call(cpu);
}
