/* Passes the instructions and events of QEMU's x86 CPU to the simulated one. */
#include "host/sim/qemu/x86_env.h"

static void complete(struct machine_cpu *m, enum x86_outcome outcome)
{
	struct env *env = m->env;

	if (outcome != X86_NOT_STARTED) {
		env->ip = cpu_of(m)->step.next;
		env->hidden &= ~HIDDEN_SHADOW;
		env->flags &= ~FLAG_RF;
	}
	if (outcome == X86_ASLEEP || x86_is_hung(cpu_of(m)))
		vcpu_halt(m);
	vcpu_leave(m);
}

static void observe(QEMU_UNRELIABLE_INDEX, void *data)
{
	struct machine_cpu *m = vcpu_running;
	const struct x86_insn *insn = data;
	const struct env *env = m->env;
	struct x86_cpu *cpu = cpu_of(m);

	clock_refund(m);
	x86_retire(cpu, env->ip, sim_clock.now);
	if (m->leave)
		complete(m, X86_NOT_STARTED);
	x86_issue(cpu, insn, env->ip);
	m->observed++;
	m->yielded = insn->mnemonic == ZYDIS_MNEMONIC_PAUSE;
	if (!(cpu->watch_any & X86_WATCH_TIME) || cpu->in_smm)
		clock_advance(m, cpu->step_ns);
	if (insn->flags & X86_CORE_EXECUTES && x86_claims(cpu, insn))
		complete(m, x86_execute(cpu));
}

static void intercept(QEMU_UNRELIABLE_INDEX, void *data)
{
	struct machine_cpu *m = vcpu_running;
	const struct env *env = m->env;
	struct x86_cpu *cpu = cpu_of(m);

	if (!x86_claims(cpu, data))
		return;
	vcpu_unwind(m, __builtin_return_address(0));
	x86_issue_unobserved(cpu, data, env->ip);
	m->instructions++;
	clock_advance(m, sim_clock.unit);
	complete(m, x86_execute(cpu));
}

/* QEMU takes these for a fence, which calls no helper. */
static bool is_waitpkg(const struct x86_insn *insn)
{
	return insn->mnemonic == ZYDIS_MNEMONIC_TPAUSE || insn->mnemonic == ZYDIS_MNEMONIC_UMWAIT ||
	       insn->mnemonic == ZYDIS_MNEMONIC_UMONITOR;
}

static void translate(struct machine_cpu *m, void *block)
{
	for (size_t n = 0, count = qemu.block_length(block); n < count; n++) {
		uint8_t buffer[X86_MAX_INSN];
		size_t size = sizeof(buffer);
		const uint8_t *code = vcpu_code(m, qemu.block_insn(block, n), buffer, &size);
		const struct x86_insn *insn;

		if (m->mode != VCPU_OBSERVED && !x86_may_need_core(code, size))
			continue;
		insn = x86_decode(code, size, code_bits(m->env));
		if (m->mode == VCPU_OBSERVED)
			vcpu_intercept(block, n, false, observe, (void *)insn);
		else if (insn->flags & X86_CORE_EXECUTES)
			vcpu_intercept(block, n, is_waitpkg(insn), intercept, (void *)insn);
	}
}

static bool is_reset(const struct env *env)
{
	return env->ip == 0xfff0 && env->segments[X86_CS].base == 0xffff0000;
}

static void enter(struct machine_cpu *m)
{
	struct env *env = m->env;

	qemu.timer_cancel(m->timer);
	if (x86_is_hung(cpu_of(m))) {
		__atomic_and_fetch(m->interrupt_request, ~(uint32_t)(REQUEST_NMI | REQUEST_SMI),
				   __ATOMIC_SEQ_CST);
		env->flags &= ~FLAG_IF;
		if (!(*m->interrupt_request & REQUEST_INIT))
			vcpu_halt(m);
	}
	x86_slice_begins(cpu_of(m), env->ip);
}

static bool follows_pause(struct machine_cpu *m)
{
	const struct env *env = m->env;
	uint8_t code[2];

	return machine_peek(m->core, env->ip - sizeof(code), code, sizeof(code)) &&
	       code[0] == 0xf3 && code[1] == 0x90;
}

static void leave(struct machine_cpu *m)
{
	const struct env *env = m->env;
	bool init = is_reset(env) && *m->halted;
	bool halted = vcpu_is_halted(m);
	bool paused = m->mode == VCPU_FREE && !halted && clock_has_run(m) && follows_pause(m);

	if (!paused && clock_slice_goes_on(m))
		return;
	clock_skip_spinning(m, paused || m->yielded);
	clock_end_slice(m, init);
	if (init)
		x86_init(cpu_of(m));
	x86_slice_ends(cpu_of(m), env->ip, halted, paused);
}

/* QEMU traps after every instruction while TF is set. It has set DR6.BS already, which stays. */
static bool is_step_held_back(struct x86_cpu *cpu, const struct x86_event *event)
{
	const struct x86_unit *unit = cpu->units[X86_UNIT_PMU];

	return event->kind == X86_EVENT_EXCEPTION && event->vector == X86_DB &&
	       (env_of(cpu)->flags & FLAG_TF) && unit->skips_single_step &&
	       unit->skips_single_step(cpu);
}

static void exception(struct machine_cpu *m)
{
	const struct env *env = m->env;
	struct x86_event event = { .kind = *m->exception == EXCEPTION_VM_EXIT ? X86_EVENT_VM_EXIT
									      : X86_EVENT_EXCEPTION,
				   .vector = (uint8_t)*m->exception };
	bool report;

	clock_read(m);
	report = m->mode == VCPU_OBSERVED && x86_event_begins(cpu_of(m), &event, env->ip);
	if (report && is_step_held_back(cpu_of(m), &event))
		return;
	vcpu_original.exception(m->state);
	if (report)
		x86_event_ends(cpu_of(m), &event, env->ip);
}

static bool interrupt(struct machine_cpu *m, int request)
{
	const struct env *env = m->env;
	struct x86_cpu *cpu = cpu_of(m);
	struct x86_event event = { 0 };
	int taken = m->mode == VCPU_OBSERVED ? qemu.pending_interrupt(m->state, request) : 0;
	bool report;

	if (!taken || taken == REQUEST_POLL)
		return vcpu_original.interrupt(m->state, request);
	/* The last instruction may raise an interrupt of its own as it retires. */
	x86_retire(cpu, env->ip, sim_clock.now);
	if (x86_is_hung(cpu))
		complete(m, X86_NOT_STARTED);
	request = (int)*m->interrupt_request & ~REQUEST_POLL;
	taken = qemu.pending_interrupt(m->state, request);
	event.kind = taken == REQUEST_NMI    ? X86_EVENT_NMI
		     : taken == REQUEST_SMI  ? X86_EVENT_SMI
		     : taken == REQUEST_SIPI ? X86_EVENT_SIPI
					     : X86_EVENT_INTERRUPT;
	report = taken && x86_event_begins(cpu, &event, env->ip);
	vcpu_original.interrupt(m->state, request);
	if (report && !*m->halted)
		x86_event_ends(cpu, &event, env->ip);
	return true;
}

static void attach(struct machine_cpu *m)
{
	struct env *env = m->env;

	x86_xmm_offset = (size_t)((uint8_t *)vcpu_find_register(m, GDB_XMM0) - (uint8_t *)env);
	if (vcpu_find_register(m, GDB_RIP) != &env->ip || env->idt.limit != 0xffff ||
	    env->cr[0] != 0x60000010 ||
	    vcpu_find_register(m, GDB_XMM0 + 1) != (uint8_t *)env + x86_xmm_offset + XMM_STRIDE)
		qemu_refuse("this QEMU's x86 CPU is not laid out as the simulator expects");
	env->ip = 0xfff0;
	if (m == vcpus) {
		vcpu_wrap_apic();
		vcpu_lock_interrupts();
	}
}

static bool translate_nested(struct machine_cpu *m, uint64_t linear, uint64_t *physical)
{
	if (!x86_has_nested_paging(cpu_of(m)))
		return false;
	if (!x86_translate_nested(cpu_of(m), linear, physical))
		*physical = UINT64_MAX;
	return true;
}

static void start(void)
{
	for (unsigned int i = 0; i < vcpu_count; i++) {
		struct x86_cpu *cpu = x86_cpu_at(i);

		vcpus[i].core = &cpu->core;
		vcpus[i].translate = translate_nested;
		cpu->core.host = &vcpus[i];
		cpu->regs = env_of(cpu)->regs;
	}
	for (unsigned int i = 0; i < vcpu_count; i++)
		x86_power_on(x86_cpu_at(i), *vcpus[i].halted);
}

static bool configure(GError **error)
{
	return x86_configure(vcpu_count, error);
}

static void finish(struct machine_cpu *m)
{
	x86_finish(cpu_of(m));
}

const struct vcpu_target x86_target = {
	SIM_X86, configure, attach, start, translate, enter, leave, exception, interrupt, finish,
};
