/* CYC and CBR packets against the core's cycles, as APERF and the TSC count them. */
#include "arch/x86/errata.h"
#include "arch/x86/pt/filling.h"
#include "arch/x86/pt/timing.h"
#include "arch/x86/usermode.h"
#include "arch/x86/workloads/branches.h"
#include "arch/x86/workloads/ptwrite.h"

#define MSR_PLATFORM_INFO 0xce
#define MSR_PERF_STATUS 0x198
#define RATIO_FIELD BITS(15, 8) /* of both */

#define STEADY_LAPS 32
#define CBR_LAP_TICKS 4096
#define CBR_RUNS 3
#define SAME_CBR_RUNS 8
#define KIND_ROUNDS 16
#define UNSEEN_LAPS 3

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

static struct cycles count_cycles(const struct timed_trace *timed)
{
	struct cycles c = { .least = ~0ULL, .steady = true };
	struct packet held = { 0 };
	u64 count_at_lap_end = 0;
	bool excused = true;

	for (struct lap_reader r = lap_reader(timed);
	     lap_reader_next(&r) && (r.lap < timed->laps || r.lap_end);) {
		if (r.p.kind == PKT_CBR) {
			/* APERF is read before the first lap, so a change within it counts too. */
			c.steady &= (!r.lap || r.p.in_psb) && (!c.ratio || r.p.value == c.ratio);
			c.ratio = r.p.value;
		}
		if (!r.lap || (r.lap_end && r.lap == 1))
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
		if (r.lap_end) {
			c.bare_laps += c.count == count_at_lap_end;
			count_at_lap_end = c.count;
		}
	}
	c.ticks = timed->lap[timed->laps - 1].end - timed->lap[0].end;
	return c;
}

static const char *try_steady(struct timed_trace *timed, u64 ctl, u64 ticks, struct cycles *c)
{
	const char *evidence = timed_try(timed, ctl, 1, STEADY_LAPS, ticks);

	if (evidence)
		return evidence;
	*c = count_cycles(timed);
	return c->steady ? NULL : "the core's clock changed";
}

/* Core cycles in 1024 TSC ticks of the last enable, by APERF and MPERF; 0 if that is unknown. */
static u64 speed_by_aperf(const struct timed_trace *timed)
{
	const struct timed_loop *loop = &timed->loop;
	u64 actual = loop->last[0] - loop->first[0], nominal = loop->last[1] - loop->first[1];

	return loop->msrs[0] == MSR_APERF && nominal >= 1024 ? actual * 1024 / nominal : 0;
}

static void check_threshold(struct check *t, struct timed_trace *timed, unsigned field,
			    u64 spin_cycles)
{
	const struct erratum *ignored = erratum_of(caps_of(t), ERRATUM_PT_CYC_THRESHOLD_13);
	u64 threshold = BIT(field - 1), gap;
	struct cycles c;

	check_case(t, "CycThresh %u", field);
	/* Longer and longer, until a slow core too has passed the threshold several times. */
	for (size_t laps = 6; laps <= MOST_LAPS / 4; laps *= 3) {
		timed_run(timed, RTIT_CTL_CYC_EN | FIELD_PUT(RTIT_CTL_CYC_THRESH, field), 1, laps,
			  threshold);
		c = count_cycles(timed);
		if (c.count >= 4 && c.least != ~0ULL)
			break;
	}
	timed->trace->focus = c.least_at;
	REQUIRE(t, c.least != ~0ULL, "no CYC came in %llu TSC ticks, although CYCEn is set",
		c.ticks);
	/* The next TNT or TIP after the threshold brings the CYC. A lap's end costs a few spins. */
	gap = 2 * (c.most_bits + 4) * spin_cycles;
	if (ignored && field == 13 && c.least <= gap && c.least < threshold) {
		check_mark(t, VERDICT_KNOWN, "erratum %s: CycThresh 13 acts as 0", ignored->id);
		return;
	}
	REQUIRE_RANGE(t, c.least, threshold, threshold + gap,
		      "the smallest CYC, for a threshold of %llu cycles", threshold);
}

void expect_cycs(struct timed_trace *timed, u16 thresholds)
{
	struct check *t = timed->trace->check;
	struct cycles c = { 0 };
	u64 speed;

	check_case(t, "CycThresh 0");
	RETRY(t, try_steady(timed, RTIT_CTL_CYC_EN, 0, &c));
	speed = speed_by_aperf(timed);
	REQUIRE_EQ(t, c.bare_laps, 0, "the number of laps of the loop that have no CYC");
	/* Packets of one cycle share a CYC, which only the TNTs around a lap's TIP can do. */
	REQUIRE_RANGE(t, c.count, c.eligible - MIN(c.eligible, 2 * timed->laps), ~0ULL,
		      "the number of CYCs with %llu TNTs and TIPs", c.eligible);
	if (speed)
		REQUIRE_RANGE(t, c.sum * 1024 / c.ticks, speed - speed / 8, speed + speed / 8,
			      "the cycles that CYCs count in 1024 TSC ticks, against APERF");
	else
		check_left_out(t, "the sum of the CYCs: APERF and MPERF cannot be used");
	for (unsigned field = 1; field < 16; field++)
		if (thresholds >> field & 1)
			check_threshold(t, timed, field, c.sum / MAX(c.bits, 1) + 1);
}

static const char *try_long_cycs(struct timed_trace *timed)
{
	const u64 ctl = TRACE_BRANCHES | RTIT_CTL_CYC_EN | RTIT_CTL_ADDR_FILTER(0);
	const char *evidence = timed_try_unseen(timed, ctl, UNSEEN_LAPS);

	/* By erratum SKL168, the cycles ahead of a PSB can be lost. */
	return !evidence && trace_count(timed->trace, PKT_PSB) > 1 ? "a PSB came that was not due"
								   : evidence;
}

/* 35.3.6.1: the count goes on while nothing is traced, and a CYC is sent before it can wrap. */
void expect_long_cycs(struct timed_trace *timed)
{
	const struct timed_loop *loop = &timed->loop;
	struct check *t = timed->trace->check;
	u64 sum = 0, cycles;

	if (!rtit_ranges(caps_of(t)) || loop->msrs[0] != MSR_APERF)
		return;
	check_case(t, "a long time outside an address range");
	RETRY(t, try_long_cycs(timed));
	for (struct lap_reader r = lap_reader(timed); lap_reader_next(&r);)
		sum += r.p.kind == PKT_CYC ? r.p.value : 0;
	cycles = loop->last[0] - loop->first[0];
	REQUIRE_RANGE(t, sum, cycles - cycles / 8, ~0ULL,
		      "the sum of the CYCs, where APERF counts %llu cycles", cycles);
}

/*
 * 35.3.6: each of these has a CYC ahead of it, unless it shares a cycle with the one before. Of
 * each kind, a fifth or more come after a fence or with a far transfer, and so cannot.
 */
static void expect_own_cycs(struct trace *tr)
{
	const u32 eligible = PKTS_FLOW | PKT_SET(PKT_PIP) | PKT_SET(PKT_PTW) | PKT_SET(PKT_MTC);
	struct packet_reader r = trace_reader(tr);
	u32 timed[PKT_KINDS] = { 0 };
	bool after_cyc = false;
	struct packet p;

	while (reader_find(&r, eligible | PKT_SET(PKT_CYC), &p)) {
		timed[p.kind] += after_cyc;
		after_cyc = p.kind == PKT_CYC;
	}
	for (enum packet_kind kind = 0; kind < PKT_KINDS; kind++)
		if (eligible & PKT_SET(kind) && trace_count(tr, kind) >= KIND_ROUNDS)
			REQUIRE_RANGE(tr->check, timed[kind], trace_count(tr, kind) / 16, ~0ULL,
				      "how many of %llu %s packets have a CYC",
				      trace_count(tr, kind), packet_name(kind));
}

void expect_cycs_of_each_kind(struct trace *tr)
{
	struct check *t = tr->check;
	const u64 *cr3 = usermode_open(t)->cr3;
	const struct workload parts[] = {
		cr3_switches(cr3[1], cr3[0]),
		TABLE_WORKLOAD(crossings),
		TABLE_WORKLOAD(ptwrite_forms,
			       .arg = { (u64)check_alloc(t, PTWRITE_OPERAND_BYTES, 64) }),
	};
	const size_t kinds = COUNT(parts) - !has(t, CAP_PTWRITE), count = KIND_ROUNDS * kinds;
	struct workload *rounds = check_reserve(t, count * sizeof(*rounds), 8);
	u64 ctl = TRACE_BRANCHES | RTIT_CTL_CYC_EN | (has(t, CAP_PTWRITE) ? RTIT_CTL_PTW_EN : 0);

	for (size_t i = 0; i < count; i++)
		rounds[i] = parts[i % kinds];
	if (rtit_values(caps_of(t), RTIT_CTL_MTC_FREQ) & BIT(3))
		ctl |= RTIT_CTL_MTC_EN | FIELD_PUT(RTIT_CTL_MTC_FREQ, 3);
	tr->config.range[0] = (struct range){ (u64)crossings_first, (u64)crossings_last };
	for (unsigned filtered = 0; filtered <= MIN(rtit_ranges(caps_of(t)), 1); filtered++) {
		check_case(t, "each kind of packet, %s",
			   filtered ? "in an address range" : "unfiltered");
		trace_run(tr, ctl | filtered * RTIT_CTL_ADDR_FILTER(0),
			  workload_sequence(rounds, count));
		expect_own_cycs(tr);
	}
}

static u64 ratio_in(u32 msr)
{
	u64 value = 0;

	rdmsr_guarded(msr, &value);
	return FIELD_GET(RATIO_FIELD, value);
}

/* The core's ratio in one run, by each account, in 1024ths; 0 where there is none. */
struct ratios {
	u64 cbr, cyc, aperf, perf_status;
};

static const char *try_ratios(struct timed_trace *timed, u64 base, struct ratios *r)
{
	struct check *t = timed->trace->check;
	u64 ctl = has(t, CAP_PT_CYC) ? RTIT_CTL_CYC_EN : 0, before = ratio_in(MSR_PERF_STATUS);
	struct cycles c = { 0 };
	const char *evidence = try_steady(timed, ctl, CBR_LAP_TICKS, &c);
	bool stated = !caps_of(t)->hypervisor && ratio_in(MSR_PERF_STATUS) == before;

	if (!evidence)
		*r = (struct ratios){ c.ratio * 1024, c.sum * 1024 / c.ticks * base,
				      speed_by_aperf(timed) * base, stated ? before * 1024 : 0 };
	return evidence;
}

static bool within(u64 value, u64 reference, u64 margin)
{
	return reference && value + margin >= reference && value <= reference + margin;
}

/*
 * Which ratios CBR may hold, or nothing if that is not known. A core can be throttled with no CBR,
 * and its bus clock need not be nominal, so it takes two accounts that agree. The ratio is exact
 * where IA32_PERF_STATUS states it and APERF bears that out.
 */
static struct range true_ratio(const struct ratios *r)
{
	if (within(r->aperf, r->perf_status, 1024 / 4))
		return (struct range){ r->perf_status / 1024, r->perf_status / 1024 };
	if (within(r->cyc, r->aperf, r->aperf / 8))
		return (struct range){ r->aperf * 7 / 8 / 1024, r->aperf * 9 / 8 / 1024 + 1 };
	return (struct range){ 1, 0 };
}

void expect_cbr(struct timed_trace *timed)
{
	struct check *t = timed->trace->check;
	u64 base = ratio_in(MSR_PLATFORM_INFO);
	struct range known;
	struct ratios r = { 0 };

	/* A CBR may lag a change of frequency, so it is wrong only if it is so in every run. */
	for (int run = 0; run < CBR_RUNS; run++) {
		RETRY(t, try_ratios(timed, base, &r));
		REQUIRE_RANGE(t, r.cbr / 1024, 1, 255, "the core:bus ratio in CBR");
		if (!base || !(r.aperf | r.cyc))
			SKIP(t,
			     "no base ratio in MSR 0xce, or no count of cycles, to compare CBR with");
		check_measured(t, "ratio %llu, base ratio %llu", r.cbr / 1024, base);
		known = true_ratio(&r);
		if (known.last ? range_has(known, r.cbr / 1024) || r.cbr == r.perf_status
			       : within(r.cbr, r.cyc, r.cyc / 8) ||
					 within(r.cbr, r.aperf, r.aperf / 8))
			return;
	}
	if (!known.last && r.cbr > MAX(r.cyc, r.aperf))
		INCONCLUSIVE(
			t,
			"the core may be throttled: CBR gives a ratio of %llu, CYC %llu and APERF %llu",
			r.cbr / 1024, r.cyc / 1024, r.aperf / 1024);
	if (!known.last) /* throttling cannot make a core faster than its ratio */
		known = (struct range){ MAX(r.cyc, r.aperf) / 1024, 255 };
	EXPECT_RANGE(t, r.cbr / 1024, known.first, known.last,
		     "the core:bus ratio in CBR, against the cycles that passed");
}

/* The lowest and the highest ratio in the CBRs of the last trace. */
static struct range ratios_sent(struct trace *tr)
{
	struct packet_reader r = trace_reader(tr);
	struct range ratios = { ~0ULL, 0 };
	struct packet p;

	while (reader_find(&r, PKT_SET(PKT_CBR), &p)) {
		if (ratios.last && !range_has(ratios, p.value))
			tr->focus = p.offset;
		ratios = (struct range){ MIN(ratios.first, p.value), MAX(ratios.last, p.value) };
	}
	return ratios;
}

/* A core may change its frequency and change it back within a run, but not within every run. */
void expect_same_cbrs(struct trace *tr)
{
	struct check *t = tr->check;
	const struct workload loop = seeded_loop(t->seed, KIB(1) / LOOP_STEP_BYTES, false);
	const struct workload parts[] = { loop,
					  TABLE_WORKLOAD(off_and_on, .arg = { (u64)&tr->rtit_ctl }),
					  loop, loop };
	struct range ratios = { 0 };

	check_case(t, "a first PSB+, further enables and a PSB+ in mid-run");
	for (int run = 0; run < SAME_CBR_RUNS; run++) {
		const u64 before = ratio_in(MSR_PERF_STATUS);

		trace_run(tr, TRACE_BRANCHES, workload_sequence(parts, COUNT(parts)));
		ratios = ratios_sent(tr);
		if (ratios.first == ratios.last)
			return;
		if (caps_of(t)->hypervisor || !before || ratio_in(MSR_PERF_STATUS) != before) {
			check_left_out(t,
				       "CBRs against each other: the frequency may have changed");
			return;
		}
	}
	FAIL(t,
	     "the CBRs of one trace should agree while IA32_PERF_STATUS stays the same, but differ in %d runs out of %d: in the last, from %llu to %llu",
	     SAME_CBR_RUNS, SAME_CBR_RUNS, ratios.first, ratios.last);
}
