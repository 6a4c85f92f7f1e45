#include "arch/x86/pt/filling.h"
#include "arch/x86/workloads/branches.h"

#define PSB_RUNS 4
#define MANY_PERIODS 8
#define PSB_SLACK 128	   /* bytes */
#define MOST_STEP_BYTES 12 /* with generous padding and no compression */

void trace_loop(struct trace *tr, u64 ctl, u64 steps)
{
	u64 seed = tr->check->seed + ctl + tr->start;

	trace_run(tr, ctl, seeded_loop(seed, steps, ctl & RTIT_CTL_PTW_EN));
}

void trace_fill(struct trace *tr, size_t bytes)
{
	size_t written = 0;

	for (size_t least = 0; written < bytes && least < bytes;) {
		u64 steps = MAX((bytes - written) / MOST_STEP_BYTES, FILL_STEPS);

		trace_call(tr, seeded_loop(tr->check->seed + tr->calls, steps, false));
		written = buffer_written(tr->check, &tr->buffer);
		least += steps * LOOP_STEP_BYTES;
	}
}

/* The most bytes that pass without a PSB, in a trace of about that many. */
static size_t longest_psb_gap(struct trace *tr, u64 value, size_t bytes)
{
	struct packet_reader r;
	u64 last = 0, longest = 1;
	struct packet p;
	bool more;

	trace_loop(tr, TRACE_BRANCHES | FIELD_PUT(RTIT_CTL_PSB_FREQ, value),
		   MIN(bytes / LOOP_STEP_BYTES, tr->buffer.size / MOST_STEP_BYTES));
	r = trace_reader(tr);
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

/* Whether the PSBs of the last trace keep a period of `gap`, as extra ones at random would not. */
static bool is_periodic(const struct trace *tr, size_t gap)
{
	size_t periods = tr->size / gap, power = (size_t)BIT(63 - __builtin_clzll(gap + gap / 16));

	return trace_count(tr, PKT_PSB) <= periods + periods / 8 + 2 &&
	       (periods >= MANY_PERIODS || gap <= power + power / 16 + PSB_SLACK);
}

/*
 * Extra PSBs are legal, so the period is too short only if several runs all keep a shorter one.
 * The manual sets no bound on how late a PSB may be, so only a gap of many periods is a failure.
 */
void expect_psb_period(struct trace *tr, u64 value, size_t bytes)
{
	const size_t period = KIB(2) << value, least = period * 5 / 8, late = period * 7 / 4;
	struct check *t = tr->check;
	bool periodic = true;
	size_t gap = 0;

	check_case(t, "PSBFreq %llu", value);
	for (int run = 0; run < PSB_RUNS && gap < least; run++) {
		gap = longest_psb_gap(tr, value, bytes);
		periodic &= is_periodic(tr, gap);
	}
	if (gap < least && !periodic) {
		check_left_out(t, "PSBFreq %llu: extra PSBs hide the period", value);
		return;
	}
	if (gap > late && bytes < 5 * period)
		gap = longest_psb_gap(tr, value, 5 * period);
	REQUIRE_RANGE(t, gap, least, period * 9 / 2,
		      "the most bytes without a PSB, for a period of %zu", period);
	if (gap > late)
		check_mark(t, VERDICT_INCONCLUSIVE,
			   "%zu bytes without a PSB for a period of %zu; the manual sets no limit",
			   gap, period);
}
