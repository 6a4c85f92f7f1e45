/* The user's own configuration, from the `pt.ctl` setting. */
#include "arch/x86/pt/power.h"
#include "arch/x86/usermode.h"

#define STEPS 1024
#define BUFFER_SIZE KIB(256)

static u64 chosen_ctl(struct check *t)
{
	u64 ctl, output = has(t, CAP_PT_TOPA) ? RTIT_CTL_TOPA : 0;
	char line[160];
	struct text error = TEXT(line);
	const char *refusal;

	if (!rtit_parse(t->settings->value[KEY_PT_CTL], &ctl, &error))
		SKIP(t, "%s", line);
	refusal = rtit_refusal(caps_of(t), ctl | output | RTIT_CTL_TRACE_EN);
	if (refusal)
		SKIP(t, "%s", refusal);
	return ctl;
}

static void vet(struct check *t)
{
	chosen_ctl(t);
}

/* The stream rules already forbid each kind of packet that is not enabled. */
static void own_configuration(struct check *t)
{
	const struct user_call call = { walk, { t->seed, STEPS, has(t, CAP_PTWRITE) } };
	struct trace *tr = trace_open(t, BUFFER_SIZE);
	struct sleep halt = { .by = &sleep_hlt };
	u64 ctl = chosen_ctl(t);
	struct follower f;

	usermode_open(t);
	check_case(t, "ring 0");
	trace_walk(tr, ctl, STEPS);
	check_case(t, "HLT");
	if (ctl & RTIT_CTL_PWR_EVT_EN && has(t, CAP_APIC))
		sleep_traced(tr, ctl & ~RTIT_CTL_EVENT_EN, &halt);
	check_case(t, "control, branches alone");
	trace_walk(tr, TRACE_BRANCHES, 8);
	check_case(t, "ring 3");
	trace_run(tr, ctl, usermode_call, (u64)&call, 0, 0);
	follow_start(&f, tr);
	follow_user_walk_call(&f, call.arg[0], call.arg[1], call.arg[2]);
	follow_end(&f);
	EXPECT(t,
	       !(ctl & RTIT_CTL_CYC_EN) || ctl & RTIT_CTL_CYC_THRESH ||
		       !(trace_count(tr, PKT_TIP) + trace_count(tr, PKT_PTW)) ||
		       trace_count(tr, PKT_CYC),
	       "no CYC, although CYCEn is set");
	check_measured(t, "RTIT_CTL 0x%llx", tr->ctl);
}

CHECK(own_configuration, "pt.ctl",
      "The configuration in the pt.ctl setting gives exactly its packets, in ring 0 and in ring 3",
      .unit = UNIT_PT, .needs = CAP_PT, .setting = KEY_PT_CTL, .vet = vet,
      .spec = SDM "vol. 3, table 35-6");
