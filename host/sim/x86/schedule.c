/*
 * CPUs share one thread in time slices, but on silicon they run side by side. So a CPU's TSC leaves
 * out the slices of the others, and catches up with theirs only while it idles or spins unobserved.
 * With shared-tsc=on all TSCs agree instead, and another's slice is a stop of this core's clocks.
 */
#include "host/sim/options.h"
#include "host/sim/x86/thread.h"

static void catch_up(struct x86_thread *t, uint64_t now)
{
	t->lag = MIN(t->lag, now - x86_package.frontier);
}

static void resume(struct x86_thread *t, uint64_t now, uint64_t ip)
{
	struct x86_cpu *cpu = &t->cpu;
	uint64_t since = cpu->tsc;

	if (!sim_options.shared_tsc)
		t->lag += now - t->left_at;
	if (t->spinning || (t->idle && !cpu->watch_any))
		catch_up(t, now);
	x86_set_time(t, now);
	cpu->stopped_tsc += cpu->tsc - since;
	if (cpu->tsc != since && !t->idle) {
		X86_TELL(cpu, X86_WATCHING, clocks_stopped, since, ip);
	}
}

static void wake(struct x86_thread *t, uint64_t now)
{
	if (t->woken_at && !sim_options.shared_tsc)
		t->lag += now - t->woken_at;
	if (!t->attended)
		catch_up(t, now);
	x86_set_time(t, now);
	x86_wake(t);
}

void x86_slice_begins(struct x86_cpu *cpu, uint64_t ip)
{
	struct x86_thread *t = x86_thread(cpu);
	uint64_t now = machine_ns(&cpu->core);

	x86_attend_sleepers();
	if (t->asleep)
		wake(t, now);
	else
		resume(t, now, ip);
	x86_timer_run(t);
}

void x86_slice_ends(struct x86_cpu *cpu, uint64_t ip, bool halted, bool spinning)
{
	struct x86_thread *t = x86_thread(cpu);

	if (!halted && cpu->watch_any)
		x86_retire(cpu, ip, machine_ns(&cpu->core));
	t->left_at = machine_ns(&cpu->core);
	t->idle = halted;
	t->spinning = spinning;
	if (halted)
		x86_timer_halt(t);
	x86_set_time(t, t->left_at);
	x86_package.frontier = MAX(x86_package.frontier, t->left_at - t->lag);
	x86_attend_sleepers();
}
