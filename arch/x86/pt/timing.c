#include "arch/x86/pt/timing.h"

#define MSR_TSC 0x10
#define FASTEST_CORE 16 /* cycles in a TSC tick */

void timeline_run(struct stretch *stretch);
extern const u8 timeline_call[], timeline_lapped[], timeline_repeat[], timeline_done[],
	timeline_leaving[], timeline_lap[], timeline_spin[], timeline_test[], timeline_spun[],
	timeline_mark[];

static void track_lap(struct tracker *k, const struct lap *lap, bool more)
{
	track_call(k, (u64)timeline_call, (u64)timeline_lap);
	for (u64 left = lap->spins; left--;)
		track_conditional(k, (u64)timeline_test, left,
				  (u64)(left ? timeline_spin : timeline_spun));
	track_return(k, (u64)timeline_mark, (u64)timeline_lapped, RETURN_PLAIN);
	track_conditional(k, (u64)timeline_repeat, more,
			  (u64)(more ? timeline_call : timeline_done));
}

static u64 story(struct tracker *k, const void *arg)
{
	const struct timeline *line = arg;
	const struct lap *lap = line->lap + (k->enables - 1) * line->stretch.laps;

	for (u64 left = line->stretch.laps; left--;)
		track_lap(k, lap++, left);
	return (u64)timeline_leaving;
}

static void rewind_laps(struct flow *f)
{
	struct timeline *line = (struct timeline *)f->arg;

	line->stretch.next = line->lap;
}

struct timeline *timeline_open(struct check *t)
{
	struct timeline *line = check_reserve(t, sizeof(*line), 64);
	/* In a guest they count what the hypervisor likes, and reading them can leave the guest. */
	bool counts = has(t, CAP_MPERF) && !caps_of(t)->hypervisor;

	line->flow = flow_open(trace_open(t, KIB(256)));
	flow_expect(line->flow, timeline_run, story, line);
	line->flow->before = rewind_laps;
	line->stretch.msrs[0] = counts ? MSR_APERF : MSR_TSC;
	line->stretch.msrs[1] = counts ? MSR_MPERF : MSR_TSC;
	return line;
}

/* The first CYC is left out, since nothing says since when it counts. */
static void bound_cycles(const struct timeline *line)
{
	struct trace *tr = line->flow->trace;
	u64 most = FASTEST_CORE * (tr->facts.tsc_last - tr->facts.tsc_first), cycles = 0, cycs = 0;

	for (struct timeline_reader r = timeline_read(line); cycles <= most && timeline_next(&r);)
		if (r.p.kind == PKT_CYC && cycs++)
			cycles += r.p.value;
	REQUIRE_RANGE(tr->check, cycles, 0, most);
}

void timeline_trace(struct timeline *line, u64 ctl, unsigned stretches, size_t laps, u64 ticks)
{
	line->laps = stretches * laps;
	line->stretch.laps = laps;
	line->stretch.ticks = MIN(MAX(ticks, TIMELINE_LAP_TICKS), TIMELINE_LONGEST_LAP);
	line->flow->more_calls = stretches - 1;
	flow_run(line->flow, TRACE_BRANCHES | RTIT_CTL_DIS_RETC | ctl, &line->stretch);
	if (ctl & RTIT_CTL_CYC_EN)
		bound_cycles(line);
}

u64 timeline_pace(const struct timeline *line)
{
	const struct stretch *s = &line->stretch;
	u64 actual = s->last[0] - s->first[0], nominal = s->last[1] - s->first[1];

	return s->msrs[0] == MSR_APERF && nominal >= 1024 ? actual * 1024 / nominal : 0;
}

struct timeline_reader timeline_read(const struct timeline *line)
{
	return (struct timeline_reader){ line, trace_reader(line->flow->trace), .lap = 0 };
}

bool timeline_next(struct timeline_reader *r)
{
	if (!reader_find(&r->packets, ~PKTS_FILLER, &r->p))
		return false;
	r->line->flow->trace->focus = r->p.offset;
	r->marker = r->p.kind == PKT_TIP && r->p.value == (u64)timeline_lapped;
	r->lap += r->marker;
	return true;
}

struct range timeline_window(const struct timeline_reader *r)
{
	const struct timeline *line = r->line;
	const struct stream_facts *facts = &line->flow->trace->facts;

	return (struct range){ r->lap ? line->lap[r->lap - 1].start : facts->tsc_first,
			       r->lap + 1 < line->laps ? line->lap[r->lap + 1].end
						       : facts->tsc_last };
}

u64 timeline_tsc(const struct timeline *line, u64 payload)
{
	u64 near = line->lap[0].start;

	return near + (u64)((s64)((payload - near) << 8) >> 8);
}
