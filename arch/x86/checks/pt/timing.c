/* TSC, TMA, MTC, CYC and CBR against the clocks that software can read. */
#include "arch/x86/pt/timing.h"
#include "arch/x86/errata.h"

#define MSR_PLATFORM_INFO 0xce
#define PLATFORM_BASE_RATIO BITS(15, 8)

#define CONTROL_LAPS 4
#define STRETCHES 4

static void control_run(struct timeline *line)
{
	struct trace *tr = line->flow->trace;
	u64 timed;

	check_case(tr->check, "control run");
	timeline_trace(line, 0, 1, CONTROL_LAPS, 0);
	timed = trace_count(tr, PKT_TSC) + trace_count(tr, PKT_TMA) + trace_count(tr, PKT_MTC) +
		trace_count(tr, PKT_CYC);
	EXPECT_EQ(tr->check, timed, 0);
}

static u64 checked_tsc(struct check *t, const struct timeline_reader *r)
{
	struct range window = timeline_window(r);
	u64 tsc = timeline_tsc(r->line, r->p.value);

	REQUIRE_HELD(t, EXPECT_HEX_RANGE(t, tsc, window.first, window.last));
	return tsc;
}

static void tsc(struct check *t)
{
	struct timeline *line = timeline_open(t);
	const size_t laps = 24;
	size_t stamped = 0;

	control_run(line);
	check_case(t, "%d enables", STRETCHES);
	timeline_trace(line, RTIT_CTL_TSC_EN, STRETCHES, laps, 0);
	for (struct timeline_reader r = timeline_read(line); timeline_next(&r);) {
		if (r.p.kind == PKT_TSC) {
			checked_tsc(t, &r);
			stamped = r.lap + 1;
		} else if (r.marker && r.lap % laps == 1) {
			REQUIRE(t, stamped == r.lap, "no TSC came with an enable");
		}
	}
	check_case(t, "PSB+ in mid-run");
	timeline_trace(line, RTIT_CTL_TSC_EN, 1, TIMELINE_MAX_LAPS / 4, 0);
	/* A lap gives 4 bytes or more, so the most laps pass the shortest PSB period. */
	if (trace_count(line->flow->trace, PKT_PSB) < 2)
		timeline_trace(line, RTIT_CTL_TSC_EN, 1, TIMELINE_MAX_LAPS, 0);
	for (struct timeline_reader r = timeline_read(line); timeline_next(&r);)
		if (r.p.kind == PKT_TSC)
			checked_tsc(t, &r);
}

CHECK(tsc, "pt.timing.tsc", "Each enable and PSB+ has a TSC, between the RDTSCs on either side",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.4.2.11");

/* The crystal clock as the MTCs since the last TMA have counted it. */
struct crystal {
	unsigned shift;	 /* MTCFreq */
	u64 ticks, per;	 /* so many TSC ticks for so many of the crystal's */
	u64 tsc;	 /* of the last TSC packet */
	u64 edge;	 /* the TSC when the crystal reached ctc; 0 while a TMA is due */
	u64 ctc, period; /* period is the crystal clock >> shift, with no wrap */
	u64 payload;	 /* of the last MTC, if counting */
	bool counting;
};

/* The TSC at the instant that an MTC stands for. */
static u64 mtc_time(struct crystal *c, u64 payload)
{
	/* A TMA has only 16 bits, and may have been taken just after the first MTC. */
	u64 known = c->counting ? 0xff : 0xff & 0xffff >> c->shift;
	u64 step = (payload - (c->counting ? c->payload : c->period)) & known;

	c->period += !c->counting && step > 2 && step + 2 > known ? step - known - 1 : step;
	c->payload = payload;
	c->counting = true;
	return c->edge + (u64)((s64)(((c->period << c->shift) - c->ctc) * c->ticks) / (s64)c->per);
}

static void check_mtc_times(struct check *t, const struct timeline *line, struct crystal *c)
{
	struct timeline_reader r = timeline_read(line), wrong = { 0 };
	u64 mtc_tsc = 0;

	while (timeline_next(&r)) {
		if (r.p.kind ==
		    PKT_TSC) { /* after a clock stop, an MTC can jump ahead of its TSC */
			c->tsc = checked_tsc(t, &r);
			c->edge = 0;
			wrong.line = NULL;
		} else if (r.p.kind == PKT_TMA) {
			c->edge = c->tsc - r.p.tma.fast;
			c->ctc = r.p.value;
			c->period = c->ctc >> c->shift;
			c->counting = false;
		} else if (r.p.kind == PKT_TIP_PGD) {
			c->edge = 0;
		} else if (r.p.kind == PKT_MTC && c->edge && !wrong.line) {
			struct range window = timeline_window(&r);

			/* Right after an enable, an MTC may give the period that has already begun.
			 */
			if (!c->counting)
				window.first -= (c->ticks << c->shift) / c->per;
			mtc_tsc = mtc_time(c, r.p.value);
			t->assertions++;
			if (!range_has(window, mtc_tsc))
				wrong = r;
		} else if (r.marker && wrong.line) {
			break;
		}
	}
	if (wrong.line) {
		struct range window = timeline_window(&wrong);

		line->flow->trace->focus = wrong.p.offset;
		REQUIRE_HELD(t, EXPECT_HEX_RANGE(t, mtc_tsc, window.first, window.last));
	}
}

/* A few MTCs may be dropped. A lap with a TSC or CBR in it may have had its clocks stopped. */
static void check_mtc_count(struct check *t, const struct timeline *line, u64 period_ticks)
{
	u64 mtcs = 0, ticks = 0, in_lap = 0, due;
	bool steady = false;

	for (struct timeline_reader r = timeline_read(line); timeline_next(&r);) {
		in_lap += r.p.kind == PKT_MTC;
		steady &= r.p.in_psb || (r.p.kind != PKT_TSC && r.p.kind != PKT_CBR);
		if (!r.marker)
			continue;
		if (steady) {
			mtcs += in_lap;
			ticks += line->lap[r.lap - 1].end - line->lap[r.lap - 2].end;
		}
		steady = true;
		in_lap = 0;
	}
	due = ticks / period_ticks;
	REQUIRE_RANGE(t, mtcs, MAX(due * 2 / 3, 1) - 1, ~0ULL);
}

static void mtc(struct check *t)
{
	const struct cpuid *ratio = &caps_of(t)->crystal;
	u16 offered = rtit_values(caps_of(t), RTIT_CTL_MTC_FREQ);
	struct timeline *line = timeline_open(t);
	u64 total = 0;

	if (!offered)
		SKIP(t, "CPUID.14H.1:EAX[31:16] lists no MTC frequency");
	control_run(line);
	for (unsigned shift = 0; shift < 16; shift++) {
		struct crystal crystal = { .shift = shift, .ticks = ratio->ebx, .per = ratio->eax };
		u64 period = MAX((crystal.ticks << shift) / crystal.per, 1);

		if (!(offered >> shift & 1))
			continue;
		check_case(t, "MTCFreq %u", shift);
		/* Laps shorter than a period show an MTC that is one period out. */
		timeline_trace(line,
			       RTIT_CTL_TSC_EN | RTIT_CTL_MTC_EN |
				       FIELD_PUT(RTIT_CTL_MTC_FREQ, shift),
			       2, 24, period / 4);
		check_mtc_times(t, line, &crystal);
		check_mtc_count(t, line, period);
		total += trace_count(line->flow->trace, PKT_MTC);
	}
	REQUIRE_RANGE(t, total, 1, ~0ULL);
}

CHECK(mtc, "pt.timing.mtc", "At each frequency, TMA and every MTC give the time that RDTSC does",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_MTC | CAP_CRYSTAL,
      .spec = SDM "vol. 3, 35.4.2.12, 35.4.2.13, 35.8.3");

/* Of the CYCs from the end of the first lap to the end of the last. */
struct cycles {
	u64 count, sum;
	u64 least, least_at; /* of those that the threshold binds */
	u64 eligible;	     /* TNTs and TIPs */
	u64 bits, most_bits; /* in all TNTs, and in one */
	u64 bare_laps;	     /* with no CYC */
	u64 ticks;
	u64 ratio;   /* of the last CBR */
	bool steady; /* the clock kept one ratio and never stopped */
};

static struct cycles count_cycles(const struct timeline *line)
{
	struct cycles c = { .least = ~0ULL, .steady = true };
	struct packet held = { 0 };
	u64 count_at_marker = 0;
	bool excused = true;

	for (struct timeline_reader r = timeline_read(line);
	     timeline_next(&r) && (r.lap < line->laps || r.marker);) {
		if (r.p.kind == PKT_CBR) {
			/* APERF is read before the first lap, so a change within it counts too. */
			c.steady &= (!r.lap || r.p.in_psb) && (!c.ratio || r.p.value == c.ratio);
			c.ratio = r.p.value;
		}
		if (!r.lap || (r.marker && r.lap == 1))
			continue;
		/* Around a PSB+ or a clock stop, a CYC is sent however few cycles have passed. */
		excused |= r.p.in_psb || r.p.kind == PKT_TSC || r.p.kind == PKT_CBR;
		if (r.p.kind == PKT_CYC) {
			c.count++;
			c.sum += r.p.value;
			held = r.p;
		} else if (PKT_SET(r.p.kind) & PKTS_FLOW) {
			if (held.size && !excused && held.value < c.least) {
				c.least = held.value;
				c.least_at = held.offset;
			}
			if (r.p.kind == PKT_TNT) {
				c.bits += r.p.tnt.count;
				c.most_bits = MAX(c.most_bits, r.p.tnt.count);
			}
			c.eligible++;
			held.size = 0;
			excused = false;
		}
		if (r.marker) {
			c.bare_laps += c.count == count_at_marker;
			count_at_marker = c.count;
		}
	}
	c.ticks = line->lap[line->laps - 1].end - line->lap[0].end;
	return c;
}

/* Counts cycles with no threshold, again if the clock changed. */
static struct cycles steady_cycles(struct check *t, struct timeline *line, u64 ctl)
{
	unsigned tries = 0;

	for (;;) {
		struct cycles c;

		timeline_trace(line, ctl, 1, 32, 0);
		c = count_cycles(line);
		if (c.steady)
			return c;
		check_retry(t, &tries, "the core's clock changed");
	}
}

static bool roughly(u64 value, u64 reference)
{
	return value >= reference - reference / 8 && value <= reference + reference / 8;
}

static void check_threshold(struct check *t, struct timeline *line, unsigned field, u64 spin_cycles)
{
	const struct erratum *ignored = erratum_of(caps_of(t), ERRATUM_PT_CYC_THRESHOLD_13);
	u64 threshold = BIT(field - 1), gap;
	struct cycles c;

	check_case(t, "CycThresh %u", field);
	/* Longer and longer, until a slow core too has passed the threshold several times. */
	for (size_t laps = 6; laps <= TIMELINE_MAX_LAPS / 4; laps *= 3) {
		timeline_trace(line, RTIT_CTL_CYC_EN | FIELD_PUT(RTIT_CTL_CYC_THRESH, field), 1,
			       laps, threshold);
		c = count_cycles(line);
		if (c.count >= 4 && c.least != ~0ULL)
			break;
	}
	line->flow->trace->focus = c.least_at;
	REQUIRE(t, c.least != ~0ULL, "no CYC in %llu TSC ticks", c.ticks);
	/* The next TNT or TIP after the threshold brings the CYC. A lap's end costs a few spins. */
	gap = 2 * (c.most_bits + 4) * spin_cycles;
	if (ignored && field == 13 && c.least <= gap && c.least < threshold) {
		check_mark(t, VERDICT_KNOWN, "erratum %s: CycThresh 13 acts as 0", ignored->id);
		return;
	}
	REQUIRE_RANGE(t, c.least, threshold, threshold + gap);
}

static void cyc(struct check *t)
{
	u16 offered = rtit_values(caps_of(t), RTIT_CTL_CYC_THRESH);
	struct timeline *line = timeline_open(t);
	struct cycles c;
	u64 pace, cycles_per_1024_ticks;

	control_run(line);
	check_case(t, "no threshold");
	c = steady_cycles(t, line, RTIT_CTL_CYC_EN);
	pace = timeline_pace(line);
	REQUIRE_EQ(t, c.bare_laps, 0);
	/* Packets of one cycle share a CYC, which only the TNTs around a lap's TIP can do. */
	REQUIRE_RANGE(t, c.count + 2 * line->laps, c.eligible, ~0ULL);
	cycles_per_1024_ticks = c.sum * 1024 / c.ticks;
	if (pace)
		REQUIRE_RANGE(t, cycles_per_1024_ticks, pace - pace / 8, pace + pace / 8);
	for (unsigned field = 1; field < 16; field++)
		if (offered >> field & 1)
			check_threshold(t, line, field, c.sum / MAX(c.bits, 1) + 1);
}

CHECK(cyc, "pt.timing.cyc", "CYCs add up to the cycles that passed, and keep to each threshold",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_CYC, .spec = SDM "vol. 3, 35.3.6 and 35.4.2.14");

static void cbr(struct check *t)
{
	struct timeline *line = timeline_open(t);
	bool with_cyc = has(t, CAP_PT_CYC);
	struct cycles c = steady_cycles(t, line, with_cyc ? RTIT_CTL_CYC_EN : 0);
	u64 by_aperf = timeline_pace(line), by_cyc = c.sum * 1024 / c.ticks, by_cbr, base;

	REQUIRE_RANGE(t, c.ratio, 1, 255);
	rdmsr_guarded(MSR_PLATFORM_INFO, &base);
	base = FIELD_GET(PLATFORM_BASE_RATIO, base);
	if (!base || !(by_aperf | by_cyc))
		SKIP(t, "no base ratio in MSR 0xce, or no count of cycles, to compare CBR with");
	by_cbr = c.ratio * 1024 / base;
	check_measured(t, "ratio %llu, base ratio %llu", c.ratio, base);
	if (roughly(by_cbr, by_aperf) || roughly(by_cbr, by_cyc))
		return;
	/* A core can be throttled without a CBR, so it takes two witnesses that agree. */
	if (!roughly(by_cyc, by_aperf) || !by_aperf)
		INCONCLUSIVE(t, "CBR says %llu cycles in 1024 ticks, CYC %llu and APERF %llu",
			     by_cbr, by_cyc, by_aperf);
	EXPECT_RANGE(t, c.ratio, by_aperf * base * 7 / 8192, by_aperf * base * 9 / 8192);
}

CHECK(cbr, "pt.timing.cbr", "CBR gives the ratio at which CYC and APERF say that the core ran",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.4.2.10 and 35.8.3.2");
