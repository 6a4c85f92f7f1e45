/* Follows an observed CPU from one instruction or event to the next, and tells its units. */
#include "host/sim/x86/thread.h"

#define OPCODE_LOOPNE 0xe0
#define OPCODE_LOOP 0xe2
#define OPCODE_JRCXZ 0xe3

void x86_watch(struct x86_cpu *cpu, enum x86_unit_id unit, unsigned int flags)
{
	struct x86_thread *t = x86_thread(cpu);
	bool was_watched = cpu->watch_any;

	cpu->watch[unit] = flags;
	cpu->watch_any = cpu->watch[X86_UNIT_PT] | cpu->watch[X86_UNIT_PMU];
	if (was_watched == !!cpu->watch_any)
		return;
	machine_observe(&cpu->core, cpu->watch_any);
	if (cpu->watch_any) {
		x86_span_begins(t);
	} else {
		t->issued = t->context_known = false;
		x86_span_ends(t);
	}
}

void x86_stall(struct x86_cpu *cpu, uint64_t cycles)
{
	struct x86_thread *t = x86_thread(cpu);
	const uint64_t tenths = 10 * cycles + t->stall_rest;

	t->stall_rest = tenths % cpu->core_ratio;
	machine_stall(&cpu->core, tenths / cpu->core_ratio);
	x86_update_time(t);
}

uint64_t x86_address(struct x86_cpu *cpu, const struct x86_operand *operand)
{
	uint64_t address = (uint64_t)operand->displacement;
	bool flat = cpu->step.before.code_bits == 64;

	if (operand->base == X86_RIP_RELATIVE)
		address += cpu->step.ip + cpu->step.insn->length;
	else if (operand->base != X86_NO_REGISTER)
		address += cpu->regs[operand->base];
	if (operand->index != X86_NO_REGISTER)
		address += cpu->regs[operand->index] * operand->scale;
	address &= SIM_MASK(operand->address_bits);
	if (!flat || operand->segment >= X86_FS)
		address += machine_x86_segment_base(cpu, operand->segment);
	return flat ? address : (uint32_t)address;
}

static void find_accesses(struct x86_cpu *cpu)
{
	struct x86_step *step = &cpu->step;
	const struct x86_insn *insn = step->insn;

	if (insn->flags & X86_REPEATS &&
	    !(cpu->regs[X86_RCX] & SIM_MASK(insn->memory[0].address_bits)))
		return;
	for (const struct x86_operand *o = insn->memory; o < insn->memory + insn->memory_count; o++)
		step->access[step->access_count++] =
			(struct x86_access){ x86_address(cpu, o), o->size, o->load, o->store };
}

static void begin(struct x86_cpu *cpu, const struct x86_insn *insn, uint64_t ip)
{
	struct x86_step *step = &cpu->step;

	step->insn = insn;
	step->ip = ip;
	step->next = ip + insn->length;
	step->before = step->after;
	step->access_count = 0;
}

void x86_issue(struct x86_cpu *cpu, const struct x86_insn *insn, uint64_t ip)
{
	struct x86_thread *t = x86_thread(cpu);

	begin(cpu, insn, ip);
	t->issued = true;
	if (t->must_fault) {
		t->must_fault = false;
		machine_x86_fault(cpu, X86_GP);
	}
	if (cpu->watch_any & X86_WATCH_MEMORY && insn->memory_count)
		find_accesses(cpu);
	if (cpu->watch_any & X86_WATCH_ISSUE && !cpu->in_smm) {
		X86_TELL(cpu, X86_WATCH_ISSUE, issue, &cpu->step);
	}
}

void x86_issue_unobserved(struct x86_cpu *cpu, const struct x86_insn *insn, uint64_t ip)
{
	machine_x86_context(cpu, &cpu->step.after);
	x86_update_time(x86_thread(cpu));
	begin(cpu, insn, ip);
}

/* For a branch to the next instruction, where the path does not show it. SDM vol. 2, Jcc. */
static bool condition_held(struct x86_cpu *cpu, const struct x86_insn *insn)
{
	uint64_t flags = machine_x86_rflags(cpu);
	uint64_t count = cpu->regs[X86_RCX] & SIM_MASK(cpu->step.before.code_bits);
	bool carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
	bool sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign != overflow;
	const bool tests[] = { overflow, carry,	 zero, carry || zero,
			       sign,	 parity, less, less || zero };

	if (insn->condition == OPCODE_JRCXZ)
		return insn->mnemonic == ZYDIS_MNEMONIC_JECXZ ? !(uint32_t)count : !count;
	if (insn->condition >= OPCODE_LOOPNE)
		return count && (insn->condition == OPCODE_LOOP || zero == (insn->condition & 1));
	return tests[insn->condition >> 1 & 7] != (insn->condition & 1);
}

static void leave_smm(struct x86_cpu *cpu, uint64_t ip)
{
	struct x86_event event = { .kind = X86_EVENT_RSM };

	if (!machine_x86_in_smm(cpu))
		x86_event_ends(cpu, &event, ip);
}

static void finish_step(struct x86_thread *t, uint64_t ip)
{
	struct x86_cpu *cpu = &t->cpu;
	struct x86_step *step = &cpu->step;
	const struct x86_insn *insn = step->insn;
	unsigned int audience = X86_WATCH_ALL;

	t->issued = false;
	if (insn->flags & X86_CHANGES_CONTEXT) {
		machine_x86_context(cpu, &step->after);
		audience |= X86_WATCH_BRANCHES;
	}
	if (cpu->in_smm) {
		leave_smm(cpu, ip);
		return;
	}
	step->taken = insn->branch && insn->branch != X86_INT;
	if (insn->branch == X86_CONDITIONAL)
		step->taken = insn->displacement ? ip != step->next : condition_held(cpu, insn);
	if (insn->branch)
		audience |= X86_WATCH_BRANCHES;
	step->unfinished = insn->flags & X86_REPEATS && ip == step->ip;
	step->next = ip;
	if (cpu->watch_any & audience) {
		X86_TELL(cpu, audience, retire, step);
	}
	if (t->countdown && !--t->countdown)
		x86_alarm(t, ip);
}

void x86_retire(struct x86_cpu *cpu, uint64_t ip, uint64_t ns)
{
	struct x86_thread *t = x86_thread(cpu);

	x86_set_time(t, ns);
	if (t->issued)
		finish_step(t, ip);
	if (!t->context_known) {
		machine_x86_context(cpu, &cpu->step.after);
		t->context_known = cpu->watch_any;
	}
}

bool x86_event_begins(struct x86_cpu *cpu, struct x86_event *event, uint64_t ip)
{
	struct x86_thread *t = x86_thread(cpu);
	const struct x86_insn *insn = cpu->step.insn;

	/* An exception at the instruction's own address is its fault, or its purpose. */
	if (t->issued && ip == cpu->step.ip && event->kind == X86_EVENT_VM_EXIT)
		t->issued = false;
	if (t->issued && event->kind == X86_EVENT_EXCEPTION && ip == cpu->step.ip) {
		if (insn->branch == X86_INT && insn->displacement == event->vector)
			event->kind = X86_EVENT_SOFTWARE;
		else
			t->issued = false;
	}
	if (event->kind != X86_EVENT_SOFTWARE)
		x86_retire(cpu, ip, machine_ns(&cpu->core));
	event->from = ip;
	machine_x86_context(cpu, &event->before);
	return !cpu->in_smm && (event->kind != X86_EVENT_SIPI || t->waits_for_sipi);
}

void x86_event_ends(struct x86_cpu *cpu, struct x86_event *event, uint64_t ip)
{
	struct x86_thread *t = x86_thread(cpu);

	machine_stall(&cpu->core, cpu->step_ns);
	x86_update_time(t);
	machine_x86_context(cpu, &event->after);
	event->to = ip;
	event->cr2 = machine_x86_cr(cpu, 2);
	if (event->kind == X86_EVENT_INTERRUPT)
		event->vector = x86_apic_in_service();
	else if (event->kind == X86_EVENT_NMI)
		event->vector = X86_NMI;
	t->smi_count += event->kind == X86_EVENT_SMI;
	t->issued = t->context_known = t->waits_for_sipi = false;
	cpu->in_smm = event->kind == X86_EVENT_SMI;
	X86_TELL(cpu, X86_WATCHING, event, event);
}

void x86_init(struct x86_cpu *cpu)
{
	struct x86_thread *t = x86_thread(cpu);
	const struct x86_event event = {
		.kind = X86_EVENT_INIT,
		.from = cpu->step.next,
		.before = cpu->step.after,
	};

	t->timer = (struct x86_timer){ 0 };
	if (t->waits_for_sipi && cpu->watch_any)
		return;
	t->issued = t->context_known = t->hung = t->monitor.armed = false;
	t->waits_for_sipi = cpu->watch_any;
	x86_update_time(t);
	X86_TELL(cpu, X86_WATCHING, event, &event);
}

void x86_hang(struct x86_cpu *cpu, const char *why)
{
	if (!x86_thread(cpu)->hung)
		sim_say(&cpu->core, "hangs: %s", why);
	x86_thread(cpu)->hung = true;
	machine_x86_interrupt_soon(cpu);
}

bool x86_is_hung(const struct x86_cpu *cpu)
{
	return x86_thread(cpu)->hung;
}
