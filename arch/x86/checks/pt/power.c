/* Power events. arch/x86/pt/power.c judges the packets of each sleep. */
#include "arch/x86/pt/power.h"
#include "arch/x86/insn.h"

#define SPEC SDM "vol. 3, 35.4.2.22 to 35.4.2.25 and table 35-57"
#define NEEDS (CAP_PT | CAP_PT_POWER | CAP_APIC)

#define MSR_UMWAIT_CONTROL 0xe1
#define MWAIT_ENUMERATED 1 /* CPUID.5:ECX */
#define C_STATES 7

#define POWER (TRACE_BRANCHES | RTIT_CTL_PWR_EVT_EN)
#define TIMING                                                                                     \
	(RTIT_CTL_TSC_EN | RTIT_CTL_CYC_EN | RTIT_CTL_MTC_EN | FIELD_PUT(RTIT_CTL_MTC_FREQ, 9))

/* With and without branches and timing, out of context, and as the control without PwrEvtEn. */
static void sleep_each_way(struct trace *tr, const char *name, struct sleep *s)
{
	static const struct {
		const char *name;
		u64 ctl;
	} ways[] = {
		{ "control", TRACE_BRANCHES },
		{ "out of context", POWER & ~RTIT_CTL_OS },
		{ "BranchEn clear", (POWER & ~RTIT_CTL_BRANCH_EN) | RTIT_CTL_TSC_EN },
		{ "all timing packets", POWER | TIMING },
		{ "with branches", POWER },
	};

	for (size_t i = 0; i < COUNT(ways); i++) {
		if (rtit_refusal(caps_of(tr->check), ways[i].ctl))
			continue;
		check_case(tr->check, "%s, %s", name, ways[i].name);
		sleep_traced(tr, ways[i].ctl, s);
	}
}

static void hlt(struct check *t)
{
	struct sleep s = { .by = &sleep_hlt };

	sleep_each_way(trace_open(t, PAGE_SIZE), "HLT", &s);
}

CHECK(hlt, "pt.power.hlt", "HLT gives PWRE for C1, EXSTOP with its FUP and PWRX, but no MWAIT",
      .unit = UNIT_PT, .needs = NEEDS, .spec = SPEC);

static struct sleep mwait_with(const struct check *t, u32 hint, bool masked)
{
	masked = masked && has(t, CAP_MWAIT_BREAK);
	return (struct sleep){ .by = masked ? &sleep_mwait_masked : &sleep_mwait,
			       .hint = hint,
			       .extensions = masked ? MWAIT_BREAK : 0 };
}

static void mwait(struct check *t)
{
	struct trace *tr = trace_open(t, PAGE_SIZE);
	struct sleep s = mwait_with(t, 0, true);

	check_case(t, "monitor not armed");
	s.disarmed = true;
	sleep_traced(tr, POWER, &s);
	check_case(t, "interrupts enabled");
	s = mwait_with(t, 0, false);
	sleep_traced(tr, POWER, &s);
	s = mwait_with(t, 0, true);
	sleep_each_way(tr, "MWAIT", &s);
}

CHECK(mwait, "pt.power.mwait",
      "MWAIT gives its extensions, PWRE, EXSTOP, FUP and PWRX in order; nothing if not armed",
      .unit = UNIT_PT, .needs = NEEDS | CAP_MWAIT, .spec = SPEC);

/* Filters that admit all of our code, but would not if a deep sleep lost their registers. */
static u64 open_filters(struct trace *tr)
{
	const unsigned ranges = rtit_ranges(caps_of(tr->check));
	u64 ctl = has(tr->check, CAP_PT_CR3) ? RTIT_CTL_CR3_FILTER : 0;

	tr->config.cr3_match = read_cr3();
	if (!ranges)
		return ctl;
	tr->config.range[ranges - 1] = (struct range){ PAGE_SIZE, BITS(46, 0) };
	return ctl | RTIT_CTL_ADDR_FILTER(ranges - 1);
}

static void states(struct check *t)
{
	const struct cpuid *leaf = &caps_of(t)->mwait;
	struct trace *tr = trace_open(t, PAGE_SIZE);
	struct sleep s = mwait_with(t, 0, true);
	const u64 filters = open_filters(tr);
	char line[96];
	struct text reached = TEXT(line);

	if (!(leaf->ecx & MWAIT_ENUMERATED) || !(leaf->edx >> 4))
		SKIP(t, "CPUID.5 lists no C-state");
	check_case(t, "control");
	sleep_traced(tr, TRACE_BRANCHES, &s);
	for (u32 state = 0; state < C_STATES; state++) {
		for (u32 sub = 0; sub < (leaf->edx >> 4 * (state + 1) & 0xf); sub++) {
			s = mwait_with(t, state << 4 | sub, true);
			check_case(t, "hint 0x%02x", s.hint);
			sleep_traced(tr, POWER | filters, &s);
			text_add(&reached, " %02x:%x/%x", s.hint, s.thread_state, s.core_state);
		}
	}
	check_measured(t, "hint:thread/core C-state codes%s", line);
}

CHECK(states, "pt.power.states",
      "For each C-state that CPUID lists, MWAIT shows the hint and no packet shows a deeper state",
      .unit = UNIT_PT, .needs = NEEDS | CAP_MWAIT | CAP_ARAT, .spec = SPEC);

static void wait_in_c0(struct check *t, const char *name, const struct sleeper *by)
{
	struct trace *tr = trace_open(t, PAGE_SIZE);
	struct sleep s = { .by = by, .extensions = WAIT_C0_1 };

	msr_write(t, MSR_UMWAIT_CONTROL, 0); /* C0.2 is allowed, with no time limit */
	check_case(t, "%s, C0.1", name);
	sleep_traced(tr, POWER, &s);
	s.extensions = 0;
	sleep_each_way(tr, name, &s);
}

static void tpause(struct check *t)
{
	wait_in_c0(t, "TPAUSE", &sleep_tpause);
}

CHECK(tpause, "pt.power.tpause",
      "TPAUSE into C0.2 gives the power packets, with the deadline as wake reason; C0.1 gives none",
      .unit = UNIT_PT, .needs = NEEDS | CAP_WAITPKG, .spec = SPEC);

static void umwait(struct check *t)
{
	wait_in_c0(t, "UMWAIT", &sleep_umwait);
}

CHECK(umwait, "pt.power.umwait",
      "UMWAIT into C0.2 gives the power packets, with the deadline as wake reason; C0.1 gives none",
      .unit = UNIT_PT, .needs = NEEDS | CAP_WAITPKG, .spec = SPEC);

static void store(struct check *t)
{
	struct trace *tr = trace_open(t, PAGE_SIZE);
	struct sleep s = mwait_with(t, 0, true);

	check_case(t, "control, ended by the timer");
	sleep_traced(tr, POWER, &s);
	check_case(t, "MWAIT");
	s.by_store = true;
	sleep_traced(tr, POWER, &s);
	if (!has(t, CAP_WAITPKG))
		return;
	check_case(t, "UMWAIT");
	msr_write(t, MSR_UMWAIT_CONTROL, 0);
	s = (struct sleep){ .by = &sleep_umwait, .by_store = true };
	sleep_traced(tr, POWER, &s);
}

CHECK(store, "pt.power.store", "PWRX names the store from another CPU that ended MWAIT or UMWAIT",
      .unit = UNIT_PT, .needs = NEEDS | CAP_MWAIT, .partner = sleep_waker, .spec = SPEC);
