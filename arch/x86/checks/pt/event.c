/* Event trace: CFE, EVD, and the interrupt flag in MODE.Exec. */
#include "arch/x86/apic.h"
#include "arch/x86/pt/trace.h"
#include "arch/x86/workloads/branches.h"

#define NEEDS (CAP_PT | CAP_PT_EVENT)

/* The interrupt stays pending until the workload sets IF. */
static const char *try_interrupted(struct trace *tr, u64 ctl, struct workload w, u8 vector)
{
	struct check *t = tr->check;

	trace_arm(tr, ctl);
	interruption_await(t, vector);
	apic_send_self(t, vector);
	trace_call(tr, w);
	tr->config.interruption = interruption_taken(t, vector);
	if (!tr->config.interruption.at)
		INCONCLUSIVE(t, "the APIC did not deliver the interrupt");
	return trace_verify(tr);
}

/* `vector` is that of an interrupt to send, or 0. */
static void run_cases(struct trace *tr, struct workload w, u8 vector)
{
	static const struct {
		const char *name;
		u64 ctl;
	} cases[] = {
		{ "control run", TRACE_BRANCHES },
		{ "no BranchEn", TRACE_ALL_RINGS | RTIT_CTL_EVENT_EN },
		{ "with BranchEn", TRACE_BRANCHES | RTIT_CTL_EVENT_EN },
	};
	struct check *t = tr->check;

	for (size_t i = 0; i < COUNT(cases); i++) {
		if (!(cases[i].ctl & RTIT_CTL_BRANCH_EN) && !has(t, CAP_PT_MTC))
			continue;
		check_case(t, "%s, IF = %d", cases[i].name, tr->config.interrupts);
		if (vector) {
			RETRY(t, try_interrupted(tr, cases[i].ctl, w, vector));
		} else {
			trace_run(tr, cases[i].ctl, w);
		}
	}
}

static void exceptions(struct check *t)
{
	const struct workload w = each_exception(t);
	struct trace *tr = trace_open(t, PAGE_SIZE);

	run_cases(tr, w, 0);
	tr->config.interrupts = has(t, CAP_APIC);
	if (tr->config.interrupts)
		run_cases(tr, w, 0);
	else
		check_left_out(t, "IF set: there is no APIC to hold other interrupts back");
}

CHECK(exceptions, "pt.event.exceptions",
      "A CFE for each exception, INT n and IRET, and an EVD for each page fault", .unit = UNIT_PT,
      .needs = NEEDS, .spec = SDM "vol. 3, 35.4.2.29, 35.4.2.30 and Table 35-59");

static void flag(struct check *t)
{
	run_cases(trace_open(t, PAGE_SIZE), TABLE_WORKLOAD(if_changes), 0);
}

CHECK(flag, "pt.event.flag", "MODE.Exec shows each change of IF by STI, CLI, POPF and IRET",
      .unit = UNIT_PT, .needs = NEEDS | CAP_APIC, .spec = SDM "vol. 3, 35.4.2.8 and Table 35-59");

static void interrupt(struct check *t)
{
	u8 vector = (u8)(VECTOR_SELF + t->seed % (VECTOR_SPURIOUS - VECTOR_SELF));

	run_cases(trace_open(t, PAGE_SIZE), TABLE_WORKLOAD(if_changes), vector);
}

CHECK(interrupt, "pt.event.interrupt",
      "An external interrupt gives a CFE with its vector and place", .unit = UNIT_PT,
      .needs = NEEDS | CAP_APIC, .spec = SDM "vol. 3, 35.4.2.29 and Table 35-59");
