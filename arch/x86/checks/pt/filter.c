/* Filtering by ring, by CR3 and by address. The follower works out what each filter lets through.
 */
#include "arch/x86/pt/workloads.h"
#include "arch/x86/usermode.h"

#define USER_STEPS 8
#define CR3_WRITE_THROUGH BIT(3)

static void trace_user_walk(struct trace *tr, u64 ctl)
{
	const struct user_call call = { walk, { tr->check->seed, USER_STEPS } };
	struct follower f;

	trace_run(tr, ctl | RTIT_CTL_BRANCH_EN, usermode_call, (u64)&call, 0, 0);
	follow_start(&f, tr);
	follow_user_walk_call(&f, call.arg[0], call.arg[1], false);
	follow_end(&f);
}

static void rings(struct check *t)
{
	static const u64 choices[] = { TRACE_ALL_RINGS, RTIT_CTL_OS, RTIT_CTL_USER, 0 };
	struct trace *tr = trace_open(t, PAGE_SIZE);

	usermode_open(t);
	for (size_t i = 0; i < COUNT(choices); i++) {
		check_case(t, "OS %d, User %d", !!(choices[i] & RTIT_CTL_OS),
			   !!(choices[i] & RTIT_CTL_USER));
		trace_user_walk(tr, choices[i]);
	}
}

CHECK(rings, "pt.filter.cpl",
      "OS and User each admit their own ring exactly, and show no address of the other",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.2.5.1 and 35.2.6.3");

static void trace_switch(struct trace *tr, u64 ctl, u64 away, u64 back)
{
	struct follower f;

	tr->loads_cr3 = true;
	trace_run(tr, ctl, switch_cr3, away, back, 0);
	follow_start(&f, tr);
	follow_call(&f, switch_cr3);
	follow_switch_cr3(&f, away, back);
	follow_return(&f);
	follow_end(&f);
}

static void pip(struct check *t)
{
	struct trace *tr = trace_open(t, PAGE_SIZE);
	const u64 *cr3 = usermode_open(t)->cr3;

	trace_switch(tr, TRACE_BRANCHES, cr3[1] | CR3_WRITE_THROUGH, cr3[0]);
	check_case(t, "control, OS clear");
	trace_switch(tr, TRACE_BRANCHES & ~RTIT_CTL_OS, cr3[1], cr3[0]);
	check_case(t, "BranchEn clear");
	if (!rtit_refusal(caps_of(t), TRACE_ALL_RINGS))
		trace_switch(tr, TRACE_ALL_RINGS, cr3[1], cr3[0]);
	check_case(t, "outside an address range");
	tr->range[0] = (struct range){ (u64)tour_first, (u64)tour_last };
	if (rtit_ranges(caps_of(t)))
		trace_switch(tr, TRACE_BRANCHES | RTIT_CTL_ADDR_FILTER(0), cr3[1], cr3[0]);
}

CHECK(pip, "pt.filter.pip",
      "Each MOV to CR3 gives one PIP with its address bits, whatever BranchEn and FilterEn are",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.4.2.7");

static void cr3_filter(struct check *t)
{
	struct trace *tr = trace_open(t, PAGE_SIZE);
	const u64 *cr3 = usermode_open(t)->cr3;
	const u64 matches[] = { cr3[0], cr3[1], cr3[0] ^ BIT(12), cr3[0] ^ BIT(35) };

	for (size_t i = 0; i < COUNT(matches); i++) {
		check_case(t, "CR3 0x%llx and 0x%llx, CR3_MATCH 0x%llx", cr3[0], cr3[1],
			   matches[i]);
		tr->cr3_match = matches[i];
		trace_switch(tr, TRACE_BRANCHES | RTIT_CTL_CR3_FILTER, cr3[1] | CR3_WRITE_THROUGH,
			     cr3[0]);
	}
	tr->loads_cr3 = false;
	for (size_t i = 0; i < 2; i++) {
		check_case(t, "ring 3 alone, CR3 %s", i ? "differs" : "matches");
		tr->cr3_match = cr3[i];
		trace_user_walk(tr, RTIT_CTL_USER | RTIT_CTL_CR3_FILTER);
	}
	check_case(t, "control, CR3Filter clear");
	trace_user_walk(tr, RTIT_CTL_USER);
}

CHECK(cr3_filter, "pt.filter.cr3",
      "CR3Filter admits exactly the address space that matches, entered and left by MOV to CR3",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_CR3, .spec = SDM "vol. 3, 35.2.5.2");

struct route {
	void (*workload)(void);
	const struct hop *hops;
};
static const struct route full_tour = { tour, tour_hops };
static const struct route direct_tour = { tour_direct, tour_direct_hops };

static struct trace *open_tour(struct check *t, const struct route *route)
{
	if (!rtit_ranges(caps_of(t)))
		SKIP(t, "CPUID.14H.1:EAX[2:0] (address ranges) is 0");
	tour_open(t, route->hops);
	return trace_open(t, PAGE_SIZE);
}

static void trace_tour(struct trace *tr, const struct route *route, u64 ctl)
{
	struct follower f;

	trace_run(tr, ctl | RTIT_CTL_BRANCH_EN, route->workload, 0, 0, 0);
	follow_start(&f, tr);
	follow_call(&f, route->workload);
	follow_tour(&f, route->hops);
	follow_return(&f);
	follow_end(&f);
}

static struct range between(const u8 *first, const u8 *last)
{
	return (struct range){ (u64)first, (u64)last };
}

static struct trace *filter_by_each_range(struct check *t, const struct route *route)
{
	struct trace *tr = open_tour(t, route);

	for (u32 n = 0; n < rtit_ranges(caps_of(t)); n++) {
		check_case(t, "range %u", n);
		/* The ranges before it still hold the same addresses, so move them. */
		if (n)
			msr_write(t, MSR_RTIT_ADDR_B(n - 1), (u64)tour_first);
		tr->range[n] = between(tour_first, tour_last);
		trace_tour(tr, route, TRACE_ALL_RINGS | RTIT_CTL_ADDR_FILTER(n));
	}
	check_case(t, "control, ADDRn_CFG clear");
	trace_tour(tr, route, TRACE_ALL_RINGS);
	return tr;
}

static void ranges(struct check *t)
{
	const u64 both = TRACE_ALL_RINGS | RTIT_CTL_ADDR_FILTER(0) | RTIT_CTL_ADDR_FILTER(1);
	struct trace *tr = filter_by_each_range(t, &full_tour);

	check_case(t, "half of the code, with DisRETC");
	tr->range[0] = between(tour_middle, tour_last);
	trace_tour(tr, &full_tour, TRACE_ALL_RINGS | RTIT_CTL_DIS_RETC | RTIT_CTL_ADDR_FILTER(0));
	check_case(t, "out of context");
	trace_tour(tr, &full_tour, RTIT_CTL_USER | RTIT_CTL_ADDR_FILTER(0));
	check_case(t, "enabled inside a range");
	tr->range[0] = between(trace_enabling, trace_disabling + 1);
	trace_tour(tr, &full_tour, TRACE_ALL_RINGS | RTIT_CTL_ADDR_FILTER(0));
	if (rtit_ranges(caps_of(t)) < 2)
		return;
	check_case(t, "two ranges that adjoin");
	tr->range[0] = between(tour_middle, tour_last);
	tr->range[1] = (struct range){ (u64)tour_first, (u64)tour_middle - 1 };
	trace_tour(tr, &full_tour, both);
}

CHECK(ranges, "pt.filter.range",
      "Each address range, to the byte, is entered by every kind of branch and left by most",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_IP_FILTER,
      .spec = SDM "vol. 3, 35.2.5.3 and table 35-21");

static void direct(struct check *t)
{
	filter_by_each_range(t, &direct_tour);
}

CHECK(direct, "pt.filter.direct",
      "A direct JMP or CALL out of an address range gives a TIP.PGD with its target",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_IP_FILTER, .spec = SDM "vol. 3, 35.2.6.5");

static void expect_stop(struct trace *tr, u64 ctl)
{
	tr->stops = true;
	trace_tour(tr, &full_tour, TRACE_ALL_RINGS | ctl);
	EXPECT_HEX(tr->check, tr->status & RTIT_STATUS_FILTER_EN, 0);
	tr->stops = false;
}

/* The manual does not say which packets of an enable come ahead of this TraceStop. */
static void stop_at_enable(struct trace *tr)
{
	struct check *t = tr->check;

	check_case(t, "enabled inside the range");
	tr->range[0] = between(trace_enabling, trace_enabled);
	tr->stops = true;
	trace_run(tr, TRACE_BRANCHES | RTIT_CTL_ADDR_STOP(0), walk, t->seed, 8, false);
	EXPECT_EQ(t, trace_count(tr, PKT_TRACESTOP), 1);
	EXPECT_EQ(t, trace_count(tr, PKT_TIP) + trace_count(tr, PKT_TNT), 0);
	tr->stops = false;
}

static void trace_stop(struct check *t)
{
	struct trace *tr = open_tour(t, &full_tour);
	u32 count = rtit_ranges(caps_of(t)), n = 0;
	u64 kinds = BIT(HOP_NOT_TAKEN);

	for (const struct hop *hop = tour_hops; hop->kind != HOP_END; hop++) {
		u64 to = hop_address(&hop->to);

		if (kinds & BIT(hop->kind) ||
		    (hop->kind != HOP_RETURN && !range_has(between(tour_first, tour_last), to)))
			continue;
		kinds |= BIT(hop->kind);
		check_case(t, "range %u holds only the target of branch %d", n,
			   (int)(hop - tour_hops));
		tr->range[n] = (struct range){ to, to };
		expect_stop(tr, RTIT_CTL_ADDR_STOP(n));
		n = (n + 1) % count;
	}
	stop_at_enable(tr);
	tr->range[0] = between(tour_middle, tour_last);
	tr->range[1] = between(tour_first, tour_last);
	check_case(t, "within a filter range");
	if (count > 1)
		expect_stop(tr, RTIT_CTL_ADDR_STOP(0) | RTIT_CTL_ADDR_FILTER(1));
	check_case(t, "out of context");
	trace_tour(tr, &full_tour, RTIT_CTL_USER | RTIT_CTL_ADDR_STOP(0));
	check_case(t, "control, a range that is not entered");
	tr->range[0] = (struct range){ (u64)walk, (u64)walk };
	trace_tour(tr, &full_tour, TRACE_ALL_RINGS | RTIT_CTL_ADDR_STOP(0));
}

CHECK(trace_stop, "pt.filter.stop",
      "Every kind of branch into a TraceStop range sets Stopped and ends the trace with TraceStop",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_IP_FILTER,
      .spec = SDM "vol. 3, 35.2.5.3 and table 35-28");
