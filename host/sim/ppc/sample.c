/* Random marking, and what SIAR, SDAR, SIER and MMCRA record of a sampled instruction. */
#include <inttypes.h>

#include "host/sim/ppc/monitor.h"

#define MMCRA_SDAR_MATCHES ISA_BIT(32)
#define MMCRA_5_HV ISA_BIT(35)
#define MMCRA_5_PR ISA_BIT(36)
#define MMCRA_5_SLOT_SHIFT 24
#define MMCRA_6_SDAR_MATCHES ISA_BIT(20)
#define MMCRA_6_HV ISA_BIT(21)
#define MMCRA_6_PR ISA_BIT(22)
#define MMCRA_7_SIAR_VALID ISA_BIT(35)
#define MMCRA_7_SDAR_VALID ISA_BIT(36)
#define MMCRA_MANTISSA_SHIFT 19
#define MMCRA_EXPONENT_SHIFT 27

#define SIER_PR ISA_BIT(38)
#define SIER_HV ISA_BIT(39)
#define SIER_SIAR_VALID ISA_BIT(41)
#define SIER_SDAR_VALID ISA_BIT(42)
#define SIER_THRESHOLD ISA_BIT(43)
#define SIER_TYPE_SHIFT 15
#define SIER_SOURCE_SHIFT 1
#define SIER_COMPLETED ISA_BIT(63)

#define PROBE_NOP 0x7c000038 /* and 0,0,0 */
#define PIPELINE_CYCLES 3    /* from one threshold stage to the next */

/* Modes are eligibility times four, plus the sampling mode. */
static bool is_reserved(enum ppc_generation generation, unsigned int mode)
{
	static const uint32_t from_power9 =
		1 << 0x05 | 1 << 0x09 | 1 << 0x0d | 1 << 0x19 | 1 << 0x1a | 1 << 0x1d | 1 << 0x1e;

	return mode % 4 == 3 || (generation >= PPC_POWER9 && from_power9 >> mode & 1) ||
	       (generation == PPC_POWER9 && mode == 0x0c) ||
	       (generation == PPC_POWER10 && mode == 0x10);
}

static bool is_eligible(struct ppc_cpu *cpu)
{
	const struct ppc_insn *insn = cpu->step.insn;
	unsigned int mode = (unsigned int)(SIM_FIELD(cpu->live.mmcra, 6, 4) * 4 +
					   SIM_FIELD(cpu->live.mmcra, 2, 1));

	if (cpu->model->generation < PPC_POWER8 || !mode)
		return true;
	if (is_reserved(cpu->model->generation, mode)) {
		ppc_complain(cpu, PPC_RESERVED_MODE, "the sampling mode is reserved");
		return false;
	}
	/* The load-store unit picks among the loads that make it reload a cache line. */
	if (mode % 4 == 1)
		return insn->class == PPC_LOAD && cpu->step.source != PPC_FROM_L1;
	if (mode == 1 * 4)
		return insn->class == PPC_LOAD || insn->class == PPC_STORE;
	if (mode % 4 == 2)
		return insn->class == PPC_BRANCH;
	if (mode == 2 * 4)
		return insn->word == PROBE_NOP;
	if (cpu->model->generation >= PPC_POWER9 && (mode == 5 * 4 || mode == 7 * 4))
		return insn->class == (mode == 5 * 4 ? PPC_LOAD : PPC_STORE);
	return true;
}

bool ppc_marks(struct ppc_cpu *cpu)
{
	if (cpu->marking_wedged) {
		ppc_complain(cpu, PPC_WRONG_ORDER,
			     "sample enable was set out of order, so nothing is marked");
		return false;
	}
	if (cpu->marking_needs_alerts && !(cpu->live.mmcr0 & MMCR0_PMAE))
		return false;
	if (!is_eligible(cpu) || cpu->to_next_mark--)
		return false;
	cpu->to_next_mark = 4 + (unsigned int)(sim_random(&cpu->core) % cpu->mark_gap);
	return true;
}

/* Cycles, or instructions completed, between the start and the end stage. */
static unsigned int threshold_count(const struct ppc_cpu *cpu)
{
	uint64_t mmcra = cpu->live.mmcra;
	uint64_t start = SIM_FIELD(mmcra, 15, 12), end = SIM_FIELD(mmcra, 11, 8);

	if (cpu->model->generation < PPC_POWER8 || !SIM_FIELD(mmcra, 18, 16) || !start ||
	    end <= start)
		return 0;
	return (unsigned int)(end - start) * PIPELINE_CYCLES + cpu->step.cycles - 1;
}

static unsigned int mantissa_bits(const struct ppc_cpu *cpu)
{
	return cpu->model->generation == PPC_POWER10 ? 8 : 7;
}

static uint64_t threshold(const struct ppc_cpu *cpu)
{
	uint64_t field = cpu->live.mmcra >> (cpu->model->generation == PPC_POWER8 ? 32 : 45);
	unsigned int bits = mantissa_bits(cpu);

	return (field & SIM_MASK(bits)) << 2 * (field >> bits & 7);
}

static void set_flag(struct ppc_cpu *cpu, uint64_t flag, bool on)
{
	cpu->written.mmcra = on ? cpu->written.mmcra | flag : cpu->written.mmcra & ~flag;
}

static void set_field(struct ppc_cpu *cpu, unsigned int shift, unsigned int bits, uint64_t value)
{
	cpu->written.mmcra = (cpu->written.mmcra & ~(SIM_MASK(bits) << shift)) | value << shift;
}

static void record_in_sier(struct ppc_cpu *cpu, const struct ppc_sample *s)
{
	uint64_t type = s->class == PPC_LOAD	 ? 1
			: s->class == PPC_STORE	 ? 2
			: s->class == PPC_BRANCH ? 3
						 : 5;
	unsigned int mantissa = s->threshold_count, exponent = 0;

	cpu->sier = (s->problem ? SIER_PR : 0) | (s->hypervisor ? SIER_HV : 0);
	if (!cpu->step.marked)
		return;
	cpu->sier |= (s->pc_valid ? SIER_SIAR_VALID : 0) |
		     (s->address_valid ? SIER_SDAR_VALID : 0) |
		     (s->threshold_exceeded ? SIER_THRESHOLD : 0) | type << SIER_TYPE_SHIFT |
		     (uint64_t)s->source << SIER_SOURCE_SHIFT | SIER_COMPLETED;
	for (; mantissa >> mantissa_bits(cpu); mantissa >>= 2)
		exponent++;
	set_field(cpu, MMCRA_MANTISSA_SHIFT, mantissa_bits(cpu), mantissa);
	set_field(cpu, MMCRA_EXPONENT_SHIFT, 3, exponent);
}

static void record(struct ppc_cpu *cpu, const struct ppc_sample *s)
{
	enum ppc_generation generation = cpu->model->generation;

	cpu->siar = s->pc;
	cpu->sdar = s->address;
	if (generation >= PPC_POWER8) {
		record_in_sier(cpu, s);
	} else if (generation >= PPC_POWER6) {
		set_flag(cpu, MMCRA_6_HV, s->hypervisor);
		set_flag(cpu, MMCRA_6_PR, s->problem);
		set_flag(cpu, MMCRA_6_SDAR_MATCHES, s->address_valid);
	} else {
		set_flag(cpu, MMCRA_SDAR_MATCHES, s->address_valid);
	}
	if (generation == PPC_POWER5) {
		set_flag(cpu, MMCRA_5_HV, s->hypervisor);
		set_flag(cpu, MMCRA_5_PR, s->problem);
		set_field(cpu, MMCRA_5_SLOT_SHIFT, 3, s->slot);
	}
	if (cpu->model->quirks & PPC_MMCRA_VALID) {
		set_flag(cpu, MMCRA_7_SIAR_VALID, s->pc_valid);
		set_flag(cpu, MMCRA_7_SDAR_VALID, s->address_valid);
	}
}

static struct ppc_sample describe(const struct ppc_cpu *cpu)
{
	const struct ppc_step *step = &cpu->step;
	bool memory = step->insn->class == PPC_LOAD || step->insn->class == PPC_STORE;

	return (struct ppc_sample){
		.pc = step->insn->pc,
		.address = memory ? step->address : cpu->sdar,
		.class = step->insn->class,
		.source = step->insn->class == PPC_LOAD ? step->source : 0,
		.pc_valid = true,
		.address_valid = memory,
		/* The flag lags SIAR at the entry of an interrupt (Linux cf9c615cde49). */
		.problem = step->msr & MSR_PR || step->after_problem_state,
		.hypervisor = step->msr & MSR_HV,
	};
}

/* The ways in which a healthy part may spoil a sample, each with the flag that owns up to it. */
static void spoil(struct ppc_cpu *cpu, struct ppc_sample *s)
{
	struct sim_core *core = &cpu->core;
	bool flagged = cpu->model->generation >= PPC_POWER8 || cpu->model->quirks & PPC_MMCRA_VALID;

	if (cpu->model->quirks & PPC_SIER_INCOMPLETE && sim_random(core) % 4 == 0) {
		s->pc_valid = s->problem = s->hypervisor = false;
		s->pc = sim_random(core) % 2 ? s->pc : 0;
	}
	/* Linux works around this on every POWER10, where user addresses show as the kernel's. */
	if (cpu->model->quirks & PPC_PRIVILEGE_SLIPS && sim_random(core) % 16 == 0)
		s->problem = !s->problem;
	if (flagged && vary_one_in(core, 6)) {
		s->pc_valid = s->address_valid = false;
		s->pc = vary_bits(core) & ~UINT64_C(3);
		SIM_MET(core, "ppc-invalid-sample");
	}
	if (vary_one_in(core, 8)) {
		s->address_valid = false;
		s->address = vary_bits(core);
	}
}

bool ppc_sample(struct ppc_cpu *cpu)
{
	struct ppc_sample s = describe(cpu);

	s.threshold_count = threshold_count(cpu);
	s.threshold_exceeded = s.threshold_count > threshold(cpu);
	/* SIAR names the first instruction of the dispatch group, and the slot the marked one. */
	if (cpu->model->generation == PPC_POWER5) {
		s.slot = 1 + s.pc / PPC_INSN_BYTES % 4;
		s.pc -= (s.slot - 1) * PPC_INSN_BYTES;
	}
	spoil(cpu, &s);
	if (cpu->core.defect)
		ppc_defect_sample(cpu, &s);
	/* The registers hold from an alert until software enables the next. */
	if (cpu->live.mmcr0 & MMCR0_PMAE || cpu->core.defect == DEFECT_PPC_SAMPLE_NOT_HELD) {
		record(cpu, &s);
		cpu->sampled = s.pc_valid && s.address_valid;
	}
	return s.threshold_exceeded;
}

static void strike_blind(struct ppc_cpu *cpu)
{
	bool in_sdar = blind_below(2);
	uint64_t bit = SIM_BIT(blind_below(64));

	*(in_sdar ? &cpu->sdar : &cpu->siar) ^= bit;
	blind_report(&cpu->core, true, "flipped %#" PRIx64 " in a sample's %s", bit,
		     in_sdar ? "SDAR" : "SIAR");
}

/* Without sample enable, SIAR follows the instruction stream, except on the 970. */
void ppc_sample_at_alert(struct ppc_cpu *cpu)
{
	struct ppc_sample s;

	if (cpu->live.mmcra & MMCRA_SE) {
		if (cpu->core.blind && cpu->sampled && blind_strikes(&cpu->core))
			strike_blind(cpu);
	} else if (cpu->model->generation != PPC_970 && cpu->step.insn) {
		s = describe(cpu);
		s.address_valid = false;
		if (cpu->core.defect)
			ppc_defect_sample(cpu, &s);
		record(cpu, &s);
	}
	cpu->sampled = false;
}
