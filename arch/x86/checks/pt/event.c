/* Event trace: CFE, EVD, and the interrupt flag in MODE.Exec. */
#include "arch/x86/apic.h"
#include "arch/x86/workloads/branches.h"

#define NEEDS (CAP_PT | CAP_PT_EVENT)

/* The first is the control run, in which the tracker lets no CFE, EVD or IF pass. */
static const struct {
	char name[16];
	u64 ctl;
} cases[] = {
	{ "control run", TRACE_BRANCHES },
	{ "no BranchEn", TRACE_ALL_RINGS | RTIT_CTL_EVENT_EN },
	{ "with BranchEn", TRACE_BRANCHES | RTIT_CTL_EVENT_EN },
};

static void run_cases(struct flow *f)
{
	struct check *t = f->trace->check;

	for (size_t i = 0; i < COUNT(cases); i++) {
		if (!(cases[i].ctl & RTIT_CTL_BRANCH_EN) && !has(t, CAP_PT_MTC))
			continue;
		check_case(t, "%s, IF = %d", cases[i].name, f->interrupts);
		flow_run(f, cases[i].ctl, f->arg);
		if (f->interruption.vector && !f->interruption.at)
			INCONCLUSIVE(t, "the APIC did not deliver the interrupt");
	}
}

static void exceptions(struct check *t)
{
	struct flow *f = route_open_exceptions(t);

	run_cases(f);
	f->interrupts = has(t, CAP_APIC); /* which holds the platform's interrupts back */
	if (f->interrupts)
		run_cases(f);
}

CHECK(exceptions, "pt.event.exceptions",
      "A CFE for each exception, INT n and IRET, and an EVD for each page fault", .unit = UNIT_PT,
      .needs = NEEDS, .spec = SDM "vol. 3, 35.4.2.29, 35.4.2.30 and Table 35-59");

static void flag(struct check *t)
{
	run_cases(route_open(t, route_flags, route_flags_turns));
}

CHECK(flag, "pt.event.flag", "MODE.Exec shows each change of IF by STI, CLI, POPF and IRET",
      .unit = UNIT_PT, .needs = NEEDS | CAP_APIC, .spec = SDM "vol. 3, 35.4.2.8 and Table 35-59");

/* It stays pending until the route sets IF. */
static void send_interrupt(struct flow *f)
{
	struct check *t = f->trace->check;
	u8 vector = (u8)(VECTOR_SELF + t->seed % (VECTOR_SPURIOUS - VECTOR_SELF));

	route_await(f, vector);
	apic_send_self(t, vector);
}

static void interrupt(struct check *t)
{
	struct flow *f = route_open(t, route_flags, route_flags_turns);

	f->before = send_interrupt;
	f->after = route_note_interrupt;
	run_cases(f);
}

CHECK(interrupt, "pt.event.interrupt",
      "An external interrupt gives a CFE with its vector and place", .unit = UNIT_PT,
      .needs = NEEDS | CAP_APIC, .spec = SDM "vol. 3, 35.4.2.29 and Table 35-59");
