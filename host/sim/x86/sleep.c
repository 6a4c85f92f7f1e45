/* HLT, MONITOR and MWAIT, and their user-level kin UMONITOR, UMWAIT and TPAUSE (SDM vol. 2). */
#include "host/sim/x86/thread.h"

#define FLAG_CF SIM_BIT(0)
#define FLAG_IF SIM_BIT(9)
#define ARITHMETIC_FLAGS UINT64_C(0x8d5)

#define MWAIT_BREAK_ON_MASKED 1U
#define WAIT_PREFERS_C01 1U
#define UMWAIT_NO_C02 SIM_BIT(0)
#define WAKE_NS 500

/* A store is seen by what it changes in the line. */
static bool monitor_fired(const struct x86_monitor *monitor)
{
	uint8_t line[X86_LINE];

	machine_read(monitor->physical, line, sizeof(line));
	return memcmp(line, monitor->seen, sizeof(line)) != 0;
}

void x86_monitor(struct x86_thread *t)
{
	struct x86_cpu *cpu = &t->cpu;
	const struct x86_insn *insn = cpu->step.insn;
	struct x86_monitor *monitor = &t->monitor;
	bool by_user = insn->mnemonic == ZYDIS_MNEMONIC_UMONITOR;
	const struct x86_operand operand = {
		.base = by_user ? insn->reg : X86_RAX,
		.index = X86_NO_REGISTER,
		.segment = X86_DS,
		.address_bits = cpu->step.before.code_bits,
	};
	uint64_t line = x86_address(cpu, &operand) & ~(uint64_t)(X86_LINE - 1);

	if (!by_user && (uint32_t)cpu->regs[X86_RCX])
		machine_x86_fault(cpu, X86_GP);
	machine_x86_load8(cpu, line);
	monitor->by_user = by_user;
	monitor->armed = machine_translate(&cpu->core, line, &monitor->physical) &&
			 machine_is_ram(monitor->physical);
	if (monitor->armed)
		machine_read(monitor->physical, monitor->seen, sizeof(monitor->seen));
}

static bool take_monitor(struct x86_thread *t, bool by_user)
{
	bool armed = t->monitor.armed && t->monitor.by_user == by_user;

	t->monitor.armed = false;
	return armed && !monitor_fired(&t->monitor);
}

static bool watches_a_line(const struct x86_thread *t)
{
	return t->asleep && (t->sleep.kind == X86_SLEEP_MWAIT || t->sleep.kind == X86_SLEEP_UMWAIT);
}

static enum x86_wake find_cause(struct x86_thread *t)
{
	if (watches_a_line(t) && monitor_fired(&t->monitor))
		return X86_WAKE_STORE;
	if (t->sleep.state == X86_C0 && machine_ns(&t->cpu.core) >= t->alarm)
		return X86_WAKE_DEADLINE;
	return machine_x86_event_pending(&t->cpu, false) ? X86_WAKE_INTERRUPT : X86_WAKE_OTHER;
}

/* Notes when and why each sleeper wakes, which may be long before its next slice. */
void x86_attend_sleepers(void)
{
	for (unsigned int i = 0; x86_package.attended && i < x86_package.count; i++) {
		struct x86_thread *t = &x86_package.threads[i];

		if (!t->attended || t->woken_at)
			continue;
		t->sleep.wake = find_cause(t);
		if (t->sleep.wake == X86_WAKE_OTHER)
			continue;
		t->woken_at = machine_ns(&t->cpu.core);
		machine_wake(&t->cpu.core);
	}
}

static unsigned int depth(uint8_t state)
{
	return (state + 1U) & 0xf;
}

/* A core sleeps as deeply as the lighter of its threads. */
static void find_core_state(struct x86_thread *t)
{
	struct x86_thread *other = t->cpu.sibling ? x86_thread(t->cpu.sibling) : t;
	uint8_t state = depth(other->sleep.state) < depth(t->sleep.state) ? other->sleep.state
									  : t->sleep.state;

	t->sleep.core_state = X86_C0;
	if (!other->asleep)
		return;
	t->sleep.core_state = state;
	if (depth(state) > depth(other->sleep.core_state))
		other->sleep.core_state = state;
}

static enum x86_outcome fall_asleep(struct x86_thread *t, struct x86_sleep sleep,
				    bool any_interrupt)
{
	struct x86_cpu *cpu = &t->cpu;

	t->sleep = sleep;
	t->sleep.since = cpu->tsc;
	t->asleep = true;
	t->attended = cpu->watch_any || sleep.kind != X86_SLEEP_HLT;
	x86_package.attended += t->attended;
	find_core_state(t);
	t->announced = cpu->watch_any && (sleep.state != X86_C0 || sleep.substate);
	if (t->announced) {
		X86_TELL(cpu, X86_WATCHING, sleep, &t->sleep);
	}
	/* The emulator wakes a CPU only for an interrupt that it could take. */
	t->unmasked_to_sleep = any_interrupt && !cpu->step.before.interrupts;
	if (t->unmasked_to_sleep)
		machine_x86_set_rflags(cpu, machine_x86_rflags(cpu) | FLAG_IF);
	return X86_ASLEEP;
}

enum x86_outcome x86_hlt(struct x86_thread *t)
{
	if (machine_x86_event_pending(&t->cpu, false))
		return X86_DONE;
	return fall_asleep(t, (struct x86_sleep){ .kind = X86_SLEEP_HLT }, false);
}

static unsigned int substates(const struct x86_thread *t, uint8_t state)
{
	return state < 7 ? x86_leaf(t->cpu.id, 5, 0).edx >> 4 * (state + 1) & 0xf : 0;
}

enum x86_outcome x86_mwait(struct x86_thread *t)
{
	struct x86_cpu *cpu = &t->cpu;
	struct x86_sleep sleep = {
		.kind = X86_SLEEP_MWAIT,
		.hints = (uint32_t)cpu->regs[X86_RAX],
		.extensions = (uint32_t)cpu->regs[X86_RCX],
		.state = cpu->regs[X86_RAX] >> 4 & 0xf,
		.substate = cpu->regs[X86_RAX] & 0xf,
	};
	uint32_t offered = x86_leaf(cpu->id, 5, 0).ecx & SIM_BIT(1) ? MWAIT_BREAK_ON_MASKED : 0;

	if (sleep.extensions & ~offered)
		machine_x86_fault(cpu, X86_GP);
	if (!take_monitor(t, false) || sleep.state == X86_C0 ||
	    machine_x86_event_pending(cpu, sleep.extensions) || vary_one_in(&cpu->core, 40))
		return X86_DONE;
	/* The part may choose a lighter state, and has to for one that it lacks. */
	if (sleep.state && vary_one_in(&cpu->core, 6))
		sleep.state = (uint8_t)vary_below(&cpu->core, sleep.state);
	while (sleep.state && !substates(t, sleep.state))
		sleep.state--;
	if (sleep.state != (sleep.hints >> 4 & 0xf))
		sleep.substate = 0;
	return fall_asleep(t, sleep, sleep.extensions);
}

static void set_wait_flags(struct x86_cpu *cpu, bool limited_by_os)
{
	machine_x86_set_rflags(cpu, (machine_x86_rflags(cpu) & ~ARITHMETIC_FLAGS) |
					    (limited_by_os ? FLAG_CF : 0));
}

enum x86_outcome x86_timed_wait(struct x86_thread *t)
{
	struct x86_cpu *cpu = &t->cpu;
	bool umwait = cpu->step.insn->mnemonic == ZYDIS_MNEMONIC_UMWAIT;
	uint64_t limit = t->umwait_control & ~UINT64_C(3);
	struct x86_sleep sleep = {
		.kind = umwait ? X86_SLEEP_UMWAIT : X86_SLEEP_TPAUSE,
		.extensions = (uint32_t)cpu->regs[cpu->step.insn->reg],
		.state = X86_C0,
	};
	unsigned __int128 ns;

	if (sleep.extensions & ~WAIT_PREFERS_C01)
		machine_x86_fault(cpu, X86_GP);
	t->deadline = x86_edx_eax(cpu);
	t->limited_by_os = limit && cpu->tsc + limit < t->deadline;
	if (t->limited_by_os)
		t->deadline = cpu->tsc + limit;
	set_wait_flags(cpu, false);
	if ((umwait && !take_monitor(t, true)) || t->deadline <= cpu->tsc ||
	    machine_x86_event_pending(cpu, true))
		return X86_DONE;
	sleep.substate = !sleep.extensions && !(t->umwait_control & UMWAIT_NO_C02) &&
			 vary_habit(&cpu->core, "never in C0.2", 4) != 1;
	ns = ((unsigned __int128)(t->deadline - cpu->tsc) << 32) / t->tsc_scale + 1;
	t->alarm = machine_ns(&cpu->core) + (uint64_t)MIN(ns, SIM_BIT(62));
	machine_set_alarm(&cpu->core, t->alarm);
	return fall_asleep(t, sleep, true);
}

void x86_wake(struct x86_thread *t)
{
	struct x86_cpu *cpu = &t->cpu;
	struct x86_sleep *sleep = &t->sleep;

	if (!t->woken_at)
		sleep->wake = find_cause(t);
	if (sleep->wake == X86_WAKE_INTERRUPT && sleep->state != X86_C0 && t->announced &&
	    vary_habit(&cpu->core, "APIC timer is a deadline", 2) && x86_apic_timer_pending())
		sleep->wake = X86_WAKE_DEADLINE;
	x86_package.attended -= t->attended;
	t->asleep = t->attended = false;
	t->woken_at = 0;
	if (t->unmasked_to_sleep)
		machine_x86_set_rflags(cpu, machine_x86_rflags(cpu) & ~FLAG_IF);
	machine_stall(&cpu->core, (uint64_t)WAKE_NS * depth(sleep->state));
	x86_update_time(t);
	/* C0.1 and C0.2 are parts of C0: the clocks run on. */
	if (sleep->state == X86_C0) {
		machine_cancel_alarm(&cpu->core);
		set_wait_flags(cpu, t->limited_by_os && cpu->tsc >= t->deadline);
	} else {
		cpu->stopped_tsc += cpu->tsc - sleep->since;
	}
	if (t->announced) {
		X86_TELL(cpu, X86_WATCHING, wake, sleep);
	}
}
