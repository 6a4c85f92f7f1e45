/*
 * The local APIC's timer (SDM vol. 3A, 12.5.4). It runs in its CPU's own time, as the TSC does, so
 * it stands still during the slices of other CPUs. The emulator's timer, which ticks once a
 * nanosecond, serves until the guest first writes the initial count.
 */
#include "host/sim/x86/apic.h"

#define BUS_HZ 100000000
#define LVT_PERIODIC (1U << 17)

/* The crystal's rate where CPUID gives its ratio, else that of the bus. */
static uint64_t timer_hz(const struct x86_thread *t)
{
	const struct x86_identity *id = t->cpu.id;
	struct x86_cpuid ratio = x86_leaf(id, 0x15, 0);
	uint64_t crystal = ratio.ebx ? id->tsc_hz * ratio.eax / ratio.ebx : 0;

	return crystal && crystal <= X86_NS_PER_SECOND ? crystal : BUS_HZ;
}

static unsigned int divisor_shift(uint32_t divide)
{
	return (((divide >> 1 & 4) | (divide & 3)) + 1) % 8;
}

static uint64_t to_ns(const struct x86_thread *t, uint32_t count)
{
	const unsigned __int128 scaled = (unsigned __int128)count * X86_NS_PER_SECOND
					 << t->timer.shift;

	return (uint64_t)((scaled + timer_hz(t) - 1) / timer_hz(t));
}

static uint32_t to_ticks(const struct x86_thread *t, uint64_t ns, unsigned int shift)
{
	return (uint32_t)((unsigned __int128)ns * timer_hz(t) / X86_NS_PER_SECOND >> shift);
}

static uint64_t own_time(struct x86_thread *t)
{
	return machine_ns(&t->cpu.core) - t->lag;
}

static void expire_if_due(struct x86_thread *t, uint64_t now)
{
	struct x86_timer *timer = &t->timer;

	if (!timer->due || now < timer->due)
		return;
	if (timer->entry & LVT_PERIODIC) {
		const uint64_t period = to_ns(t, timer->initial);

		timer->due += ((now - timer->due) / period + 1) * period;
	} else {
		timer->due = 0;
	}
	if (!(timer->entry & LVT_MASKED))
		x86_apic_signal(t, timer->entry & LVT_VECTOR);
}

static bool will_interrupt(const struct x86_timer *timer)
{
	return timer->due && !(timer->entry & LVT_MASKED);
}

void x86_timer_run(struct x86_thread *t)
{
	expire_if_due(t, own_time(t));
	machine_end_slice_at(&t->cpu.core, will_interrupt(&t->timer) ? t->timer.due + t->lag : 0);
}

void x86_timer_halt(struct x86_thread *t)
{
	if (will_interrupt(&t->timer))
		machine_x86_set_timer(&t->cpu, t->timer.due + t->lag);
}

void x86_timer_rings(struct x86_cpu *cpu)
{
	struct x86_thread *t = x86_thread(cpu);

	expire_if_due(t, t->timer.due);
}

static uint32_t current_count(struct x86_thread *t)
{
	const struct x86_timer *timer = &t->timer;

	x86_timer_run(t);
	if (!timer->due)
		return 0;
	return MIN(to_ticks(t, timer->due - own_time(t), timer->shift) + UINT64_C(1),
		   timer->initial);
}

uint32_t x86_timer_read(struct x86_thread *t, unsigned int reg)
{
	if (!t->timer.ours)
		return to_ticks(t, machine_x86_apic_read(reg), 0);
	return reg == APIC_INITIAL_COUNT ? t->timer.initial : current_count(t);
}

void x86_timer_write(struct x86_thread *t, unsigned int reg, uint32_t value)
{
	struct x86_timer *timer = &t->timer;
	const uint32_t left = current_count(t), count = reg == APIC_INITIAL_COUNT ? value : left;

	machine_x86_apic_write(reg, reg == APIC_INITIAL_COUNT ? 0 : value);
	timer->entry = machine_x86_apic_read(APIC_LVT_TIMER);
	timer->shift = divisor_shift(machine_x86_apic_read(APIC_DIVIDE));
	if (reg == APIC_INITIAL_COUNT) {
		timer->ours = true;
		timer->initial = value;
	}
	if (reg != APIC_LVT_TIMER)
		timer->due = count ? own_time(t) + to_ns(t, count) : 0;
	x86_timer_run(t);
}
