/* What befalls a CPU some steps from now: a skidding PMI and, under --vary, a disturbance. */
#include "host/sim/x86/thread.h"

#define MAX_SKID 24

/*
 * A span is one stretch of tracing or counting. A few are disturbed early on, and long ones in any
 * case. As on a quiet machine, disturbances are far enough apart for a repeated attempt to escape.
 * With harsh=on they come ten times as often, and with no quiet spell after each.
 */
#define DISTURBED_SPANS 60
#define QUIET_SPANS 250
#define QUIET_STEPS 2000000
#define HARSHNESS 10

void x86_plan(struct x86_thread *t, uint64_t *what, uint64_t steps)
{
	uint64_t *const plans[] = { &t->pmi_in, &t->disturbance_in, &t->fault_in };
	uint64_t elapsed = t->planned - t->countdown;

	t->planned = 0;
	for (size_t i = 0; i < SIM_COUNT(plans); i++) {
		if (plans[i] == what)
			*what = steps;
		else if (*plans[i])
			*plans[i] = MAX(*plans[i] - elapsed, 1);
		if (*plans[i] && (!t->planned || *plans[i] < t->planned))
			t->planned = *plans[i];
	}
	t->countdown = t->planned;
}

void x86_raise_pmi(struct x86_cpu *cpu)
{
	x86_raise_pmi_with(cpu, 0, vary_below(&cpu->core, MAX_SKID));
}

void x86_raise_pmi_with(struct x86_cpu *cpu, unsigned int flags, uint64_t skid)
{
	struct x86_thread *t = x86_thread(cpu);

	if (t->pmi_in)
		return;
	t->pmi_flags = flags;
	if (skid && cpu->watch_any)
		x86_plan(t, &t->pmi_in, skid);
	else
		x86_deliver_pmi(t);
}

void x86_end_skid(struct x86_thread *t)
{
	if (t->pmi_in) {
		x86_plan(t, &t->pmi_in, 0);
		x86_deliver_pmi(t);
	}
}

uint64_t x86_nmi_handler(struct x86_thread *t)
{
	struct x86_context context;
	uint64_t gate[2];

	machine_x86_context(&t->cpu, &context);
	if (!context.long_mode ||
	    !machine_peek(&t->cpu.core, machine_x86_idt(&t->cpu) + X86_NMI * sizeof(gate), gate,
			  sizeof(gate)) ||
	    !(gate[0] & SIM_BIT(47)))
		return 0;
	return gate[1] << 32 | gate[0] >> 48 << 16 | (gate[0] & 0xffff);
}

/* The handler is not shown: the CPU goes on where it was, later. */
static void take_smi(struct x86_thread *t, uint64_t ip)
{
	struct x86_cpu *cpu = &t->cpu;
	struct x86_event entry = { .kind = X86_EVENT_SMI, .from = ip, .before = cpu->step.after };
	struct x86_event exit = { .kind = X86_EVENT_RSM };

	exit.smm_instructions = 2000 + (uint32_t)vary_below(&cpu->core, 60000);
	x86_event_ends(cpu, &entry, ip);
	machine_stall(&cpu->core, exit.smm_instructions * cpu->step_ns);
	x86_event_ends(cpu, &exit, ip);
}

/* As in a change of frequency. */
static void stop_clocks(struct x86_thread *t, uint64_t ip)
{
	struct x86_cpu *cpu = &t->cpu;
	uint64_t since = cpu->tsc;

	machine_stall(&cpu->core, 2000 + vary_below(&cpu->core, 20000));
	x86_update_time(t);
	cpu->stopped_tsc += cpu->tsc - since;
	X86_TELL(cpu, X86_WATCHING, clocks_stopped, since, ip);
}

static uint64_t steps_to_next(struct sim_core *core)
{
	return 1 + vary_below(core, core->harsh ? 3 * QUIET_STEPS / HARSHNESS : QUIET_STEPS);
}

static void disturb(struct x86_thread *t, uint64_t ip)
{
	struct sim_core *core = &t->cpu.core;
	uint64_t handler = x86_nmi_handler(t);

	t->quiet_spans = core->harsh ? 0 : QUIET_SPANS;
	x86_plan(t, &t->disturbance_in, (core->harsh ? 0 : QUIET_STEPS) + steps_to_next(core));
	/* Boot firmware treats an NMI as fatal, so wait until the guest has its own handler. */
	if (vary_one_in(core, 4))
		stop_clocks(t, ip);
	else if (handler && handler != x86_package.platform_nmi && vary_one_in(core, 2))
		x86_deliver_nmi(t);
	else if (core->harsh || x86_counts_smis(t->cpu.id))
		take_smi(t, ip);
}

void x86_alarm(struct x86_thread *t, uint64_t ip)
{
	uint64_t due = t->planned;
	bool pmi = t->pmi_in == due, disturbance = t->disturbance_in == due;
	bool fault = t->fault_in == due;

	if (pmi)
		x86_end_skid(t);
	if (disturbance && x86_defect_smi_period(t)) {
		x86_plan(t, &t->disturbance_in, x86_defect_smi_period(t));
		take_smi(t, ip);
	} else if (disturbance) {
		disturb(t, ip);
	}
	if (fault) {
		x86_plan(t, &t->fault_in, 0);
		t->must_fault = true;
	}
}

void x86_span_begins(struct x86_thread *t)
{
	struct sim_core *core = &t->cpu.core;

	if (x86_defect_smi_period(t) && !t->disturbance_in)
		x86_plan(t, &t->disturbance_in, x86_defect_smi_period(t));
	else if (t->quiet_spans)
		t->quiet_spans--;
	else if (vary_one_in(core, core->harsh ? DISTURBED_SPANS / HARSHNESS : DISTURBED_SPANS))
		x86_plan(t, &t->disturbance_in,
			 1 + vary_below(core, SIM_BIT(4 + vary_below(core, 10))));
	else if (core->vary && !t->disturbance_in)
		x86_plan(t, &t->disturbance_in, steps_to_next(core));
	if (t->cpu.step.insn)
		x86_defect_at_span(t);
}

void x86_span_ends(struct x86_thread *t)
{
	x86_end_skid(t);
	if (t->cpu.core.blind)
		blind_span_ends(&t->cpu.core);
}
