/* TSC, TMA, MTC, CYC and CBR against the clocks that software can read. */
#include "arch/x86/pt/timing.h"

#define CONTROL_LAPS 4

/* Opens with a control run, in which the stream rules let no timing packet but CBR pass. */
static struct timed_trace *open_timed(struct check *t)
{
	struct timed_trace *timed = timed_open(t);

	check_case(t, "control run");
	timed_run(timed, 0, 1, CONTROL_LAPS, 0);
	return timed;
}

static void tsc(struct check *t)
{
	expect_tscs(open_timed(t));
}

CHECK(tsc, "pt.timing.tsc", "Each enable and PSB+ has a TSC, between the RDTSCs on either side",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.4.2.11");

static void mtc(struct check *t)
{
	u16 listed = rtit_values(caps_of(t), RTIT_CTL_MTC_FREQ);
	struct timed_trace *timed;
	u64 total = 0;

	if (!listed)
		SKIP(t, "CPUID.14H.1:EAX[31:16] lists no MTC frequency");
	timed = open_timed(t);
	/* MTCFreq 0 can fill the internal buffer, so it is the last choice. */
	expect_mtcs_unfiltered(timed, listed > 1 ? (unsigned)__builtin_ctz(listed & ~1U) : 0);
	for (unsigned mtc_freq = 0; mtc_freq < 16; mtc_freq++) {
		if (!(listed >> mtc_freq & 1))
			continue;
		expect_mtcs(timed, mtc_freq);
		total += trace_count(timed->trace, PKT_MTC);
	}
	EXPECT(t, total, "no MTC came at any frequency, although MTCEn is set");
}

CHECK(mtc, "pt.timing.mtc", "At each frequency, TMA and every MTC give the time that RDTSC does",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_MTC | CAP_CRYSTAL,
      .spec = SDM "vol. 3, 35.4.2.12, 35.4.2.13, 35.8.3");

static void cyc(struct check *t)
{
	struct timed_trace *timed = open_timed(t);

	expect_cycs_of_each_kind(timed->trace);
	expect_long_cycs(timed);
	expect_cycs(timed, rtit_values(caps_of(t), RTIT_CTL_CYC_THRESH));
}

CHECK(cyc, "pt.timing.cyc", "CYCs add up to the cycles that passed, and keep to each threshold",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_CYC, .spec = SDM "vol. 3, 35.3.6 and 35.4.2.14");

static void cbr(struct check *t)
{
	struct timed_trace *timed = timed_open(t);

	expect_same_cbrs(timed->trace);
	expect_cbr(timed);
}

CHECK(cbr, "pt.timing.cbr", "CBR gives the ratio at which CYC and APERF say that the core ran",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.4.2.10 and 35.8.3.2");
