/* The instructions that the core carries out in the emulator's place (SDM vol. 2). */
#include "host/sim/x86/thread.h"

#define M(name) ZYDIS_MNEMONIC_##name

#define CR4_TSD SIM_BIT(2)
#define MSR_TSC_AUX 0xc0000103

/* A guest's writes are left to its hypervisor. */
static bool privileged(struct x86_cpu *cpu)
{
	struct x86_context context;

	machine_x86_context(cpu, &context);
	return !context.cpl && !context.guest;
}

/* The emulator keeps XCR0 and IA32_TSC_AUX; the core only notes what is written to them. */
bool x86_claims(struct x86_cpu *cpu, const struct x86_insn *insn)
{
	struct x86_thread *t = x86_thread(cpu);
	uint32_t index = (uint32_t)cpu->regs[X86_RCX];
	uint64_t value = x86_edx_eax(cpu);

	switch (insn->mnemonic) {
	case M(WRMSR):
		if (index == MSR_TSC_AUX && privileged(cpu))
			t->tsc_aux = (uint32_t)value;
		return !x86_emulator_has_msr(cpu->id, index);
	case M(RDMSR):
		return !x86_emulator_has_msr(cpu->id, index);
	case M(XSETBV):
		if (value & ~t->has.user_states || (value & XSTATE_AVX && !(value & XSTATE_SSE)))
			return true;
		if (!index && value & XSTATE_X87 && privileged(cpu))
			t->xcr0 = value;
		return false;
	case M(VMRUN):
		x86_note_vmrun(t);
		return false;
	default:
		return true;
	}
}

static void require(struct x86_cpu *cpu, bool allowed, enum x86_vector otherwise)
{
	if (!allowed)
		machine_x86_fault(cpu, otherwise);
}

static void set_edx_eax(struct x86_cpu *cpu, uint64_t value)
{
	cpu->regs[X86_RAX] = (uint32_t)value;
	cpu->regs[X86_RDX] = value >> 32;
}

static void cpuid(struct x86_thread *t)
{
	uint64_t *regs = t->cpu.regs;
	struct x86_cpuid r = x86_cpuid(t, (uint32_t)regs[X86_RAX], (uint32_t)regs[X86_RCX]);

	regs[X86_RAX] = r.eax;
	regs[X86_RBX] = r.ebx;
	regs[X86_RCX] = r.ecx;
	regs[X86_RDX] = r.edx;
}

static void ptwrite(struct x86_cpu *cpu, const struct x86_insn *insn)
{
	unsigned int bytes = insn->operand_bytes == 8 ? 8 : 4;
	uint64_t payload = 0;

	require(cpu, x86_thread(cpu)->has.ptwrite && !(insn->flags & X86_UNDEFINED), X86_UD);
	if (insn->memory_count) {
		uint64_t address = x86_address(cpu, insn->memory);

		for (unsigned int i = 0; i < bytes; i++)
			payload |= (uint64_t)machine_x86_load8(cpu, address + i) << 8 * i;
	} else {
		payload = cpu->regs[insn->reg] & SIM_MASK(8 * bytes);
	}
	if (pt_unit.ptwrite)
		pt_unit.ptwrite(cpu, payload, bytes);
}

static void access_register(struct x86_thread *t, ZydisMnemonic mnemonic)
{
	struct x86_cpu *cpu = &t->cpu;
	uint32_t index = (uint32_t)cpu->regs[X86_RCX];
	bool kernel = !cpu->step.before.cpl;
	uint64_t cr4 = machine_x86_cr(cpu, 4), value = cpu->tsc;

	switch (mnemonic) {
	case M(WRMSR):
		require(cpu, kernel && x86_wrmsr(t, index, x86_edx_eax(cpu)), X86_GP);
		return;
	case M(RDMSR):
		require(cpu, kernel && x86_rdmsr(t, index, &value), X86_GP);
		break;
	case M(RDPMC):
		require(cpu,
			x86_defect_allows_rdpmc(t, kernel || cr4 & CR4_PCE) &&
				cpu->units[X86_UNIT_PMU]->rdpmc(cpu, index, &value),
			X86_GP);
		break;
	default:
		require(cpu, kernel || !(cr4 & CR4_TSD), X86_GP);
		value += cpu->step.before.guest ? t->guest_tsc_offset : 0;
		if (mnemonic == M(RDTSCP))
			cpu->regs[X86_RCX] = t->tsc_aux;
	}
	set_edx_eax(cpu, value);
}

static enum x86_outcome wait(struct x86_thread *t, ZydisMnemonic mnemonic)
{
	struct x86_cpu *cpu = &t->cpu;
	bool kernel = !cpu->step.before.cpl;

	x86_end_skid(t);
	if (mnemonic == M(MONITOR) || mnemonic == M(MWAIT))
		require(cpu, kernel && x86_cpuid(t, 1, 0).ecx & SIM_BIT(3), X86_UD);
	else if (mnemonic != M(HLT))
		require(cpu, t->has.waitpkg, X86_UD);
	switch (mnemonic) {
	case M(HLT):
		require(cpu, kernel, X86_GP);
		return x86_hlt(t);
	case M(MWAIT):
		return x86_mwait(t);
	case M(MONITOR):
	case M(UMONITOR):
		x86_monitor(t);
		return X86_DONE;
	default:
		require(cpu, kernel || !(machine_x86_cr(cpu, 4) & CR4_TSD), X86_GP);
		return x86_timed_wait(t);
	}
}

static enum x86_outcome execute(struct x86_thread *t, const struct x86_insn *insn)
{
	switch (insn->mnemonic) {
	case M(CPUID):
		cpuid(t);
		break;
	case M(PTWRITE):
		ptwrite(&t->cpu, insn);
		break;
	case M(RDMSR):
	case M(WRMSR):
	case M(RDPMC):
	case M(RDTSC):
	case M(RDTSCP):
		access_register(t, insn->mnemonic);
		break;
	case M(XSAVES):
	case M(XSAVES64):
		x86_xsaves(t);
		break;
	case M(XRSTORS):
	case M(XRSTORS64):
		x86_xrstors(t);
		break;
	case M(XSETBV):
		machine_x86_fault(&t->cpu, X86_GP);
	default:
		return wait(t, insn->mnemonic);
	}
	return X86_DONE;
}

enum x86_outcome x86_execute(struct x86_cpu *cpu)
{
	struct x86_thread *t = x86_thread(cpu);
	enum x86_outcome outcome;

	if (cpu->step.before.guest)
		x86_exit_if_intercepted(cpu);
	outcome = execute(t, cpu->step.insn);
	t->issued = t->context_known = cpu->watch_any;
	return outcome;
}
