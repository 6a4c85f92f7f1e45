#include "arch/x86/pt/verify.h"
#include "arch/x86/apic.h"
#include "arch/x86/errata.h"
#include "arch/x86/workloads/maze.h"

#define LONGEST_INDIRECT_BRANCH 4 /* bytes, in our workloads */
#define CUT_CYC_REACH 256	  /* bytes from a CYC that lost its tail to the difference */
#define CUT_CYCS 8		  /* in one trace, at most */

struct flow *flow_open(struct trace *tr)
{
	struct flow *f = check_reserve(tr->check, sizeof(*f), 64);

	memset(f, 0, offsetof(struct flow, tracker));
	f->trace = tr;
	return f;
}

static bool tells_story(struct flow *f)
{
	const struct envelope envelope = { (u64)trace_enabling, (u64)trace_enabled,
					   (u64)trace_calling, (u64)trace_returned,
					   (u64)trace_disabling };
	struct tracker *k = &f->tracker;

	track_begin(k, &f->trace->facts, trace_reader(f->trace));
	k->interrupts = f->interrupts;
	k->interruption = f->interruption;
	if (erratum_of(caps_of(f->trace->check), ERRATUM_PT_FUP_AT_NEXT_IP))
		k->fup_reach = LONGEST_INDIRECT_BRANCH;
	for (unsigned call = 0; call <= f->more_calls; call++) {
		track_enter(k, &envelope, (u64)f->workload);
		track_leave(k, &envelope, f->story(k, f->arg));
	}
	return track_end(k);
}

/* Takes one CYC ahead of *wrong to have a single byte, if that moves the difference far on. */
static u8 *mend_cyc(struct flow *f, u64 *wrong)
{
	struct packet_reader r = trace_reader(f->trace);
	struct packet p;

	while (reader_find(&r, PKT_SET(PKT_CYC), &p) && p.offset <= *wrong) {
		u8 *header = f->trace->bytes + p.offset;

		if (p.size == 1 || p.offset + CUT_CYC_REACH < *wrong)
			continue;
		*header ^= HEADER_CYC_MORE;
		if (tells_story(f) || f->tracker.offset > *wrong + CUT_CYC_REACH) {
			*wrong = f->tracker.offset;
			return header;
		}
		*header ^= HEADER_CYC_MORE;
	}
	f->tracker.failed = true;
	return NULL;
}

/* The symptom is that the trace is exact once some CYCs are taken to have lost a byte. */
static bool has_cut_cycs(struct flow *f)
{
	u64 wrong = f->tracker.offset;
	u8 *mended[CUT_CYCS];
	size_t count = 0;
	bool exact;

	while (f->tracker.failed && count < CUT_CYCS && (mended[count] = mend_cyc(f, &wrong)))
		count++;
	exact = !f->tracker.failed;
	while (count)
		*mended[--count] ^= HEADER_CYC_MORE;
	tells_story(f);
	return exact;
}

static _Noreturn void report_difference(struct flow *f)
{
	struct trace *tr = f->trace;
	const struct erratum *cut = erratum_of(caps_of(tr->check), ERRATUM_PT_CUT_CYC);

	if (cut && has_cut_cycs(f))
		KNOWN(tr->check, "erratum %s: a CYC lost its second byte", cut->id);
	tr->focus = f->tracker.offset;
	TRACE_ABORT(tr, "%s", f->tracker.error);
}

void flow_verify(struct flow *f)
{
	f->trace->check->assertions++;
	if (!tells_story(f))
		report_difference(f);
}

static void take(struct flow *f, u64 ctl, const void *arg, unsigned *tries)
{
	do {
		trace_arm(f->trace, ctl);
		if (f->before)
			f->before(f);
		if (f->interrupts)
			interrupts_on();
		for (unsigned call = 0; call <= f->more_calls; call++)
			trace_call(f->trace, f->workload, (u64)arg, 0, 0);
		interrupts_off();
		if (f->after)
			f->after(f);
	} while (trace_again(f->trace, tries));
}

void flow_take(struct flow *f, u64 ctl, const void *arg)
{
	take(f, ctl, arg, &(unsigned){ 0 });
}

void flow_run(struct flow *f, u64 ctl, const void *arg)
{
	struct trace *tr = f->trace;
	unsigned tries = 0;

	tr->check->assertions++;
	for (take(f, ctl, arg, &tries); !tells_story(f); take(f, ctl, arg, &tries)) {
		const char *evidence = tr->own_rules ? trace_judge(tr) : NULL;

		if (!evidence)
			report_difference(f);
		check_retry(tr->check, &tries, evidence);
	}
}

void flow_control(struct flow *f, const void *arg)
{
	struct trace *tr = f->trace;
	/* Where BranchEn must be set, no ring is traced instead. */
	u64 ctl = has(tr->check, CAP_PT_MTC) ? TRACE_ALL_RINGS : RTIT_CTL_BRANCH_EN;

	check_case(tr->check, "control run");
	if (ctl & RTIT_CTL_OS)
		flow_run(f, ctl, arg);
	else
		flow_take(f, ctl, arg);
	EXPECT_EQ(tr->check, trace_count(tr, PKT_TIP_PGE), 0);
}

u64 maze_story(struct tracker *k, const void *arg)
{
	maze_track(k, arg);
	return (u64)maze_leaving;
}
