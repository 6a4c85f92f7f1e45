/* Connects QEMU's POWER CPU to the simulated performance monitor. */
#include "host/sim/ppc/cpu.h"
#include "host/sim/qemu/clock.h"

#define GDB_PC 64
#define MSR_BEFORE_PC 5 /* words in CPUPPCState */
#define MSR_LE 1
#define HRFID 0x4c000224

#define EXCEPTION_SYSTEM_CALL 8
#define EXCEPTION_DECREMENTER 10
#define VECTOR_DECREMENTER 0x900
#define VECTOR_MONITOR 0xf00

static size_t pc_word;
static bool monitor_interrupt;

static struct ppc_cpu *cpu_of(const struct machine_cpu *m)
{
	return (struct ppc_cpu *)m->core;
}

static uint64_t *pc_of(const struct machine_cpu *m)
{
	return (uint64_t *)m->env + pc_word;
}

static G_GNUC_NORETURN void go_to(struct machine_cpu *m, uint64_t pc)
{
	*pc_of(m) = pc;
	vcpu_leave(m);
}

static void observe(QEMU_UNRELIABLE_INDEX, void *data)
{
	struct machine_cpu *m = vcpu_running;
	const struct ppc_insn *insn = data;
	struct ppc_cpu *cpu = cpu_of(m);

	clock_refund(m);
	ppc_retire(cpu, insn->pc);
	/* QEMU 7.2 cannot take this interrupt, so it takes another, and exception() moves it. */
	if (cpu->alerting && ppc_takes_interrupt(cpu)) {
		monitor_interrupt = true;
		*m->exception = EXCEPTION_DECREMENTER;
		go_to(m, insn->pc);
	}
	if (m->leave)
		go_to(m, insn->pc);
	m->observed++;
	clock_advance(m, ppc_issue(cpu, insn));
	if (insn->spr && ppc_claims(cpu, insn)) {
		ppc_execute(cpu, insn);
		go_to(m, insn->pc + PPC_INSN_BYTES);
	}
}

static void intercept(QEMU_UNRELIABLE_INDEX, void *data)
{
	struct machine_cpu *m = vcpu_running;
	const struct ppc_insn *insn = data;

	if (!ppc_claims(cpu_of(m), insn))
		return;
	vcpu_unwind(m, __builtin_return_address(0));
	m->instructions++;
	clock_advance(m, sim_clock.unit);
	ppc_execute(cpu_of(m), insn);
	go_to(m, insn->pc + PPC_INSN_BYTES);
}

/* QEMU 7.2 forgets that hrfid may raise an interrupt, and aborts on it under -icount. */
static void allow_interrupt(QEMU_UNRELIABLE_INDEX, void *data)
{
	(void)data;
	*vcpu_running->can_do_io = 1;
}

static void translate(struct machine_cpu *m, void *block)
{
	for (size_t n = 0, count = qemu.block_length(block); n < count; n++) {
		void *at = qemu.block_insn(block, n);
		uint32_t word = 0;
		size_t size = sizeof(word);
		const uint8_t *code = vcpu_code(m, at, (uint8_t *)&word, &size);

		memmove(&word, code, size);
		word = *cpu_of(m)->msr & MSR_LE ? GUINT32_FROM_LE(word) : GUINT32_FROM_BE(word);
		if (m->mode == VCPU_OBSERVED)
			vcpu_intercept(block, n, false, observe,
				       (void *)ppc_decode(word, qemu.insn_address(at)));
		else if (word == HRFID)
			vcpu_intercept(block, n, false, allow_interrupt, NULL);
		else if (ppc_monitor_spr(word))
			vcpu_intercept(block, n, true, intercept,
				       (void *)ppc_decode(word, qemu.insn_address(at)));
	}
}

static void enter(struct machine_cpu *m)
{
	(void)m;
}

static void leave(struct machine_cpu *m)
{
	if (!clock_slice_goes_on(m))
		clock_end_slice(m, false);
}

static void exception(struct machine_cpu *m)
{
	bool moved = monitor_interrupt;

	monitor_interrupt = false;
	clock_read(m);
	ppc_exception(cpu_of(m), *pc_of(m), *m->exception == EXCEPTION_SYSTEM_CALL);
	vcpu_original.exception(m->state);
	if (moved)
		*pc_of(m) += VECTOR_MONITOR - VECTOR_DECREMENTER;
}

static bool interrupt(struct machine_cpu *m, int request)
{
	uint64_t pc = *pc_of(m);

	if (!vcpu_original.interrupt(m->state, request))
		return false;
	ppc_retire(cpu_of(m), pc);
	ppc_exception(cpu_of(m), pc, false);
	return true;
}

static void attach(struct machine_cpu *m)
{
	pc_word = (size_t)((uint64_t *)vcpu_find_register(m, GDB_PC) - (uint64_t *)m->env);
}

static void start(void)
{
	for (unsigned int i = 0; i < vcpu_count; i++) {
		struct ppc_cpu *cpu = ppc_cpu_at(i);

		vcpus[i].core = &cpu->core;
		cpu->core.host = &vcpus[i];
		cpu->gpr = vcpus[i].env;
		cpu->msr = pc_of(&vcpus[i]) - MSR_BEFORE_PC;
		ppc_power_on(cpu);
	}
}

static bool configure(GError **error)
{
	return ppc_configure(vcpu_count, error);
}

static void finish(struct machine_cpu *m)
{
	ppc_finish(cpu_of(m));
}

const struct vcpu_target ppc_target = {
	SIM_PPC, configure, attach, start, translate, enter, leave, exception, interrupt, finish,
};
