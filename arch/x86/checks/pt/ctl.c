/* The user's own configuration, from the `pt.ctl` setting. */
#include "arch/x86/pt/filling.h"
#include "arch/x86/pt/power.h"
#include "arch/x86/pt/timing.h"
#include "arch/x86/usermode.h"
#include "arch/x86/workloads/branches.h"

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

/* A value from a failure has no addresses with it. Filters admit all of our code, stops none. */
static void choose_filters(struct trace *tr, u64 ctl, u64 cr3)
{
	tr->config.cr3_match = cr3;
	for (u32 n = 0; n < RTIT_MAX_RANGES; n++)
		if (ctl & RTIT_CTL_ADDR_FILTER(n))
			tr->config.range[n] = (struct range){ 0, BITS(46, 0) };
}

/* The matcher passes over timing packets, so they get the traces of pt.timing and pt.output.psb. */
static void timing_terms(struct check *t, u64 ctl)
{
	u64 psb_freq = FIELD_GET(RTIT_CTL_PSB_FREQ, ctl);
	struct timed_trace *timed = timed_open(t);

	if (ctl & RTIT_CTL_TSC_EN)
		expect_tscs(timed);
	if (ctl & RTIT_CTL_MTC_EN && has(t, CAP_CRYSTAL))
		expect_mtcs(timed, (unsigned)FIELD_GET(RTIT_CTL_MTC_FREQ, ctl));
	else if (ctl & RTIT_CTL_MTC_EN)
		check_left_out(t, "the times of MTCs: CPUID.15H gives no crystal ratio");
	if (ctl & RTIT_CTL_CYC_EN)
		expect_cycs(timed, (u16)BIT(FIELD_GET(RTIT_CTL_CYC_THRESH, ctl)));
	if (psb_freq > LONGEST_PSB_FREQ)
		check_left_out(t, "the PSB period: no buffer holds enough of it");
	else if (psb_freq)
		expect_psb_period(trace_open(t, KIB(32) << psb_freq), psb_freq, KIB(4) << psb_freq);
}

/* The stream rules already forbid each kind of packet that is not enabled. */
static void own_configuration(struct check *t)
{
	const struct workload loop = seeded_loop(t->seed, STEPS, has(t, CAP_PTWRITE));
	struct sleep halt = { .by = &sleep_hlt };
	u64 ctl = chosen_ctl(t);
	struct trace *tr;

	timing_terms(t, ctl);
	tr = trace_open(t, BUFFER_SIZE);
	choose_filters(tr, ctl, usermode_open(t)->cr3[0]);
	check_case(t, "control, branches alone");
	trace_loop(tr, TRACE_BRANCHES, 8);
	check_case(t, "HLT");
	if (ctl & RTIT_CTL_PWR_EVT_EN && has(t, CAP_APIC))
		sleep_traced(tr, ctl, &halt);
	else if (ctl & RTIT_CTL_PWR_EVT_EN)
		check_left_out(t, "HLT: there is no APIC timer to end it");
	/* The ring that is traced comes last, since `dump` keeps that trace. */
	for (int i = 0; i < 2; i++) {
		bool ring3 = i == !!(ctl & RTIT_CTL_USER);

		check_case(t, "ring %d", ring3 ? 3 : 0);
		trace_run(tr, ctl, ring3 ? workload_in_ring3(&loop) : loop);
	}
	EXPECT(t,
	       !(ctl & RTIT_CTL_CYC_EN) || ctl & RTIT_CTL_CYC_THRESH ||
		       !(trace_count(tr, PKT_TIP) + trace_count(tr, PKT_PTW)) ||
		       trace_count(tr, PKT_CYC),
	       "no CYC came, although CYCEn is set");
	check_measured(t, "RTIT_CTL 0x%llx", tr->ctl);
}

CHECK(own_configuration, "pt.ctl",
      "The configuration in the pt.ctl setting gives exactly its packets, in ring 0 and in ring 3",
      .unit = UNIT_PT, .needs = CAP_PT, .setting = KEY_PT_CTL, .vet = vet,
      .spec = SDM "vol. 3, table 35-6");
