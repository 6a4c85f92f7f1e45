/* Where the trace goes. The same walk must come out whole in every scheme, across every edge. */
#include "arch/x86/errata.h"
#include "arch/x86/pt/workloads.h"

#define STRADDLE 7 /* bytes before an edge, so that the first PSB lies across it */
#define SHORT_WALK 12
#define SMALLEST_RANGE 128

static void cross_edge(struct trace *tr, const struct region *r)
{
	check_case(tr->check, "across the end of a region of %zu bytes", r->size);
	tr->start = r->position + r->size - STRADDLE;
	trace_walk(tr, TRACE_BRANCHES, SHORT_WALK);
}

/* From `start` round the whole ring, as far as can be done without overwriting anything. */
static void go_round(struct trace *tr, size_t start)
{
	check_case(tr->check, "round a buffer of %zu bytes", tr->buffer.size);
	tr->start = start;
	trace_walk_until(tr, TRACE_BRANCHES, tr->buffer.size - WALK_OVERSHOOT);
}

static void wrap(struct trace *tr)
{
	check_case(tr->check, "control, with no wrap");
	trace_walk(tr, TRACE_BRANCHES, SHORT_WALK);
	cross_edge(tr, tr->buffer.region);
	go_round(tr, tr->buffer.size - KIB(1) - 1);
}

/* Only PSB+ fits, and not even that if the part pads it generously. */
static void wrap_smallest(struct check *t)
{
	struct trace *tr = trace_open_range(t, SMALLEST_RANGE);
	const char *evidence;

	check_case(t, "a range of %d bytes", SMALLEST_RANGE);
	tr->start = SMALLEST_RANGE - STRADDLE;
	for (unsigned tries = 0;; check_retry(t, &tries, evidence)) {
		trace_arm(tr, RTIT_CTL_USER | RTIT_CTL_BRANCH_EN);
		trace_call(tr, walk, t->seed, 1, false);
		buffer_check_guards(t, &tr->buffer);
		evidence = buffer_lapped(&tr->buffer, 0) ? "padding filled the smallest range"
							 : trace_collect(tr);
		if (!evidence)
			break;
	}
	follow_nothing(tr);
}

static void range(struct check *t)
{
	struct trace *tr = trace_open_range(t, KIB(2));

	cross_edge(tr, tr->buffer.region);
	wrap(trace_open_range(t, KIB(4)));
	wrap_smallest(t);
}

CHECK(range, "pt.output.range", "A single range of up to 4 KiB holds the exact flow, and wraps",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_SINGLE_RANGE, .spec = SDM "vol. 3, 35.2.7.1");

/* Skylake to Comet Lake: their specification updates list 22 or more PT errata, none like this. */
static bool large_range_is_sound(const struct x86_caps *caps)
{
	static const u8 models[] = { 0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6 };

	for (size_t i = 0; i < COUNT(models); i++)
		if (caps->family == 6 && caps->model == models[i])
			return true;
	return false;
}

#define LARGE_RANGE KIB(64)
#define LARGE_STEPS 1500

/* The erratum needs tracing to be disabled and enabled again. */
static void walk_twice(struct trace *tr)
{
	u64 seed = tr->check->seed;
	unsigned tries = 0;
	struct follower f;

	tr->start = LARGE_RANGE - KIB(6);
	do {
		trace_arm(tr, TRACE_BRANCHES);
		trace_call(tr, walk, seed, LARGE_STEPS, false);
		trace_call(tr, walk, ~seed, LARGE_STEPS, false);
	} while (trace_again(tr, &tries));
	follow_start(&f, tr);
	follow_walk_call(&f, seed, LARGE_STEPS, false);
	follow_walk_call(&f, ~seed, LARGE_STEPS, false);
	follow_end(&f);
}

static void large_range(struct check *t)
{
	const struct erratum *e = erratum_of(caps_of(t), ERRATUM_PT_LARGE_RANGE);
	struct trace *tr = trace_open_range(t, LARGE_RANGE);
	char line[80];
	struct text excuse = TEXT(line);

	check_case(t, "control, with ToPA");
	if (has(t, CAP_PT_TOPA))
		walk_twice(trace_open(t, LARGE_RANGE));
	check_case(t, "single range");
	text_add(&excuse, "%s%s: wrong data in a single range above 4 KiB",
		 e ? "erratum " : "like erratum TGL052", e ? e->id : "");
	tr->excuse = large_range_is_sound(caps_of(t)) ? NULL : line;
	tr->excused_as = e ? VERDICT_KNOWN : VERDICT_INCONCLUSIVE;
	walk_twice(tr);
}

CHECK(large_range, "pt.output.large",
      "A single range of 64 KiB holds the same flow as ToPA does, across a wrap and a new enable",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_SINGLE_RANGE, .spec = SDM "vol. 3, 35.2.7.1");

static void topa(struct check *t)
{
	wrap(trace_open(t, KIB(4)));
}

CHECK(topa, "pt.output.topa", "A ToPA table of one region holds the exact flow, and wraps by END",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_TOPA, .spec = SDM "vol. 3, 35.2.7.2");

static void chain(struct check *t)
{
	/* The size field of an END is ignored. */
	static const u64 small[] = { TOPA_BYTES(KIB(4)), TOPA_BYTES(KIB(8)), TOPA_END | TOPA_SIZE,
				     TOPA_BYTES(KIB(4)) };
	static const u64 mixed[] = {
		TOPA_BYTES(KIB(16)), TOPA_BYTES(KIB(4)), TOPA_BYTES(KIB(128)), TOPA_END,
		TOPA_BYTES(KIB(32)), TOPA_END,		 TOPA_BYTES(KIB(256)), TOPA_BYTES(KIB(64)),
	};
	struct trace *tr = trace_open_topa(t, mixed, COUNT(mixed));

	for (size_t i = 0; i < tr->buffer.regions; i++)
		cross_edge(tr, &tr->buffer.region[i]);
	go_round(trace_open_topa(t, small, COUNT(small)), KIB(3) + 1);
}

CHECK(chain, "pt.output.chain",
      "Chained ToPA tables with regions of mixed sizes act as one buffer, even within a packet",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_TOPA | CAP_PT_TOPA_MULTI,
      .spec = SDM "vol. 3, 35.2.7.2");

#define PSB_VALUES 3 /* 2, 4 and 8 KiB */
#define PSB_RUNS 4

/* The most bytes that pass without a PSB. */
static size_t longest_gap(struct trace *tr)
{
	struct packet_reader r = trace_reader(tr);
	u64 last = 0, longest = 0;
	struct packet p;
	bool more;

	do {
		more = reader_find(&r, PKT_SET(PKT_PSB), &p);
		p.offset = more ? p.offset : tr->size;
		if (p.offset - last > longest) {
			longest = p.offset - last;
			tr->focus = p.offset;
		}
		last = p.offset;
	} while (more);
	return longest;
}

/*
 * Extra PSBs are legal, so the period is too short only if no gap of several runs comes near it.
 * The manual sets no bound on how late one may be, so only a gap of many periods is a failure.
 */
static void measure_period(struct trace *tr, u64 value, size_t periods)
{
	size_t period = KIB(2) << value, least = period * 5 / 8, gap = 0;
	struct check *t = tr->check;

	check_case(t, "PSBFreq %llu", value);
	for (int run = 0; run < PSB_RUNS && gap < least; run++) {
		trace_walk(tr, TRACE_BRANCHES | FIELD_PUT(RTIT_CTL_PSB_FREQ, value),
			   periods * period / WALK_STEP_BYTES);
		gap = longest_gap(tr);
	}
	REQUIRE_HELD(t,
		     EXPECT_RANGE(t, gap, least, period * 9 / 2, "the most bytes without a PSB"));
	if (gap > period * 7 / 4)
		check_mark(t, VERDICT_INCONCLUSIVE, "PSBs come late for a period of %zu bytes",
			   period);
}

static void psb_period(struct check *t)
{
	u16 listed = rtit_values(caps_of(t), RTIT_CTL_PSB_FREQ) | 1;
	struct trace *tr = trace_open(t, KIB(128));
	bool counted = false;

	for (u64 value = 0; value < PSB_VALUES; value++)
		if (listed & BIT(value))
			measure_period(tr, value, value ? 2 : 5);
	check_case(t, "PacketByteCnt"); /* the processor may clear it at any time, but not always */
	for (int run = 0; run < PSB_RUNS && !counted; run++) {
		trace_walk(tr, TRACE_BRANCHES, SHORT_WALK);
		counted = tr->status & RTIT_STATUS_BYTE_COUNT;
	}
	EXPECT(t, counted, "it is still 0 after tracing");
	check_case(t, "PacketByteCnt above 0, so that no PSB is due");
	tr->first_status = FIELD_PUT(RTIT_STATUS_BYTE_COUNT, 1);
	trace_walk(tr, TRACE_BRANCHES, SHORT_WALK);
}

CHECK(psb_period, "pt.output.psb",
      "PSB+ comes as often as PSBFreq says, with the address then running; a trace resumes without",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_CYC, .spec = SDM "vol. 3, 35.3.7 and table 35-36");
