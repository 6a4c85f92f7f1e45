/* Filtering by ring, by CR3 and by address. The matcher works out what each lets through. */
#include "arch/x86/errata.h"
#include "arch/x86/pt/trace.h"
#include "arch/x86/usermode.h"
#include "arch/x86/workloads/branches.h"
#include "arch/x86/workloads/maze.h"

#define USER_STEPS 8
#define MAZE_STEPS 256

/* Without PCIDE these are ignored, but for bit 3, which makes the root table write-through. */
#define CR3_LOW_BITS (BIT(3) | BIT(5) | BIT(8) | BIT(11))

static void trace_ring3(struct trace *tr, u64 ctl)
{
	const struct workload loop = seeded_loop(tr->check->seed, USER_STEPS, false);

	trace_run(tr, ctl | RTIT_CTL_BRANCH_EN, workload_in_ring3(&loop));
}

static void rings(struct check *t)
{
	static const u64 choices[] = { 0, TRACE_ALL_RINGS, RTIT_CTL_OS, RTIT_CTL_USER };
	struct trace *tr = trace_open(t, PAGE_SIZE);

	usermode_open(t);
	for (size_t i = 0; i < COUNT(choices); i++) {
		check_case(t, "OS %d, User %d", !!(choices[i] & RTIT_CTL_OS),
			   !!(choices[i] & RTIT_CTL_USER));
		trace_ring3(tr, choices[i]);
	}
}

CHECK(rings, "pt.filter.cpl",
      "OS and User each admit their own ring exactly, and show no address of the other",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.2.5.1 and 35.2.6.3");

static struct range between(const u8 *first, const u8 *last)
{
	return (struct range){ (u64)first, (u64)last };
}

/* A root table with the same mappings, in the highest memory. */
static u64 high_root(struct check *t)
{
	return (u64)memcpy(check_reserve_high(t, PAGE_SIZE, PAGE_SIZE),
			   (const void *)usermode_open(t)->cr3[0], PAGE_SIZE);
}

static void pip(struct check *t)
{
	struct trace *tr = trace_open(t, PAGE_SIZE);
	const u64 *cr3 = usermode_open(t)->cr3;
	const struct workload away_and_back = cr3_switches(cr3[1], cr3[0]);
	const u64 high = high_root(t);

	check_case(t, "control, OS clear");
	trace_run(tr, TRACE_BRANCHES & ~RTIT_CTL_OS, away_and_back);
	check_case(t, "BranchEn clear");
	if (!rtit_refusal(caps_of(t), TRACE_ALL_RINGS))
		trace_run(tr, TRACE_ALL_RINGS, away_and_back);
	check_case(t, "outside an address range");
	tr->config.range[0] = between(crossings_first, crossings_last);
	if (rtit_ranges(caps_of(t)))
		trace_run(tr, TRACE_BRANCHES | RTIT_CTL_ADDR_FILTER(0), away_and_back);
	check_case(t, "CR3 in the highest memory, and then the same again");
	trace_run(tr, TRACE_BRANCHES, cr3_switches(high, high));
	check_case(t, "CR3 with low bits set");
	trace_run(tr, TRACE_BRANCHES, cr3_switches(cr3[1] | CR3_LOW_BITS, cr3[0]));
}

CHECK(pip, "pt.filter.pip",
      "Each MOV to CR3 gives one PIP with its address bits, whatever BranchEn and FilterEn are",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.4.2.7");

static void cr3_filter(struct check *t)
{
	struct trace *tr = trace_open(t, PAGE_SIZE);
	const u64 *cr3 = usermode_open(t)->cr3;
	const u64 high = high_root(t), matches[] = { cr3[0], cr3[1] };
	const unsigned width = erratum_of(caps_of(t), ERRATUM_PT_CR3_MATCH_HIGH) ? 48 : 64;

	check_case(t, "control, CR3Filter clear");
	tr->config.cr3_match = cr3[1];
	trace_ring3(tr, RTIT_CTL_USER);
	for (size_t i = 0; i < 2; i++) {
		check_case(t, "ring 3 alone, CR3 %s", i ? "differs" : "matches");
		tr->config.cr3_match = cr3[i];
		trace_ring3(tr, RTIT_CTL_USER | RTIT_CTL_CR3_FILTER);
	}
	for (unsigned bit = 12; bit < width; bit++) {
		check_case(t, "CR3_MATCH differs from CR3 in bit %u", bit);
		tr->config.cr3_match = cr3[0] ^ BIT(bit);
		trace_run(tr, TRACE_BRANCHES | RTIT_CTL_CR3_FILTER, recursion(0));
	}
	check_case(t, "CR3_MATCH in the highest memory");
	tr->config.cr3_match = high;
	trace_run(tr, TRACE_BRANCHES | RTIT_CTL_CR3_FILTER, cr3_switches(high, cr3[0]));
	for (size_t i = 0; i < COUNT(matches); i++) {
		check_case(t, "CR3 0x%llx and 0x%llx, CR3_MATCH 0x%llx", cr3[0], cr3[1],
			   matches[i]);
		tr->config.cr3_match = matches[i];
		trace_run(tr, TRACE_BRANCHES | RTIT_CTL_CR3_FILTER,
			  cr3_switches(cr3[1] | CR3_LOW_BITS, cr3[0]));
	}
}

CHECK(cr3_filter, "pt.filter.cr3",
      "CR3Filter admits exactly the address space that matches, entered and left by MOV to CR3",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_CR3, .spec = SDM "vol. 3, 35.2.5.2");

static struct trace *open_for_ranges(struct check *t)
{
	if (!rtit_ranges(caps_of(t)))
		SKIP(t, "CPUID.14H.1:EAX[2:0] (address ranges) is 0");
	return trace_open(t, PAGE_SIZE);
}

static void filter_by_each_range(struct trace *tr, struct workload w)
{
	struct check *t = tr->check;

	check_case(t, "control, ADDRn_CFG clear");
	for (u32 n = 0; n < rtit_ranges(caps_of(t)); n++) {
		msr_write(t, MSR_RTIT_ADDR_A(n), (u64)crossings_first);
		msr_write(t, MSR_RTIT_ADDR_B(n), (u64)crossings_middle);
	}
	trace_run(tr, TRACE_BRANCHES, w);
	for (u32 n = 0; n < rtit_ranges(caps_of(t)); n++) {
		check_case(t, "range %u", n);
		/* The ranges before it still hold the same addresses, so move them. */
		if (n)
			msr_write(t, MSR_RTIT_ADDR_B(n - 1), (u64)crossings_first);
		tr->config.range[n] = between(crossings_first, crossings_last);
		trace_run(tr, TRACE_BRANCHES | RTIT_CTL_ADDR_FILTER(n), w);
	}
}

/* The range holds half of the corridors, so calls and returns cross its edges at random. */
static void filter_maze(struct check *t)
{
	const u64 ctl = TRACE_BRANCHES | RTIT_CTL_ADDR_FILTER(0);
	u64 *script = check_reserve(t, (MAZE_STEPS + 1) * sizeof(*script), 64);
	const struct workload w = maze_workload(script);
	struct trace *tr = trace_open(t, MAZE_STEPS * MAZE_STEP_BYTES);

	usermode_open(t);
	maze_plan(script, MAZE_STEPS, t->seed);
	tr->config.range[0] =
		(struct range){ maze_address(maze_doors[0]),
				maze_address(maze_doors[MAZE_CORRIDORS / 2 * MAZE_DOORS]) - 1 };
	check_case(t, "a maze, out of context");
	trace_run(tr, ctl & ~RTIT_CTL_USER, workload_in_ring3(&w));
	check_case(t, "half of a maze");
	trace_run(tr, ctl, w);
	check_case(t, "half of a maze, ring 3 alone");
	trace_run(tr, ctl & ~RTIT_CTL_OS, workload_in_ring3(&w));
}

static void ranges(struct check *t)
{
	const u64 filter = TRACE_BRANCHES | RTIT_CTL_ADDR_FILTER(0);
	const struct workload w = TABLE_WORKLOAD(crossings);
	struct trace *tr = open_for_ranges(t);
	struct range *range = tr->config.range;

	filter_by_each_range(tr, w);
	check_case(t, "out of context");
	trace_run(tr, filter & ~RTIT_CTL_OS, w);
	check_case(t, "enabled inside a range");
	range[0] = between(workload_switch_on, workload_switch_off + 1);
	trace_run(tr, filter, w);
	check_case(t, "half of the code, with DisRETC");
	range[0] = between(crossings_middle, crossings_last);
	trace_run(tr, filter | RTIT_CTL_DIS_RETC, w);
	filter_maze(t);
	if (rtit_ranges(caps_of(t)) < 2)
		return;
	check_case(t, "two ranges that adjoin");
	range[1] = (struct range){ (u64)crossings_first, (u64)crossings_middle - 1 };
	trace_run(tr, filter | RTIT_CTL_ADDR_FILTER(1), w);
}

CHECK(ranges, "pt.filter.range",
      "Each address range, to the byte, is entered by every kind of branch and left by most",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_IP_FILTER,
      .spec = SDM "vol. 3, 35.2.5.3 and table 35-21");

static void direct(struct check *t)
{
	filter_by_each_range(open_for_ranges(t), TABLE_WORKLOAD(direct_crossings));
}

CHECK(direct, "pt.filter.direct",
      "A direct JMP or CALL out of an address range gives a TIP.PGD with its target",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_IP_FILTER, .spec = SDM "vol. 3, 35.2.6.5");

static void expect_stop(struct trace *tr, u64 ctl, struct workload w)
{
	tr->stops = true;
	trace_run(tr, TRACE_BRANCHES | ctl, w);
	EXPECT_EQ(tr->check, !!(tr->status & RTIT_STATUS_FILTER_EN), 0,
		  "RTIT_STATUS.FilterEn after a TraceStop");
	tr->stops = false;
}

/* The manual does not say which packets of an enable come ahead of this TraceStop. */
static void stop_at_enable(struct trace *tr)
{
	struct check *t = tr->check;

	check_case(t, "enabled inside the range");
	tr->config.range[0] = between(workload_switch_on, workload_switch_on + 2);
	tr->stops = true;
	trace_take(tr, TRACE_BRANCHES | RTIT_CTL_ADDR_STOP(0), seeded_loop(t->seed, 8, false));
	EXPECT_EQ(t, trace_count(tr, PKT_TRACESTOP), 1, "the number of TraceStop packets");
	EXPECT_EQ(t, trace_count(tr, PKT_TIP) + trace_count(tr, PKT_TNT), 0,
		  "the number of TIPs and TNTs, in a trace that stops as it begins");
	tr->stops = false;
}

/* The range is entered out of context, so it is the MOV to CR3 in it that stops the trace. */
static void stop_by_cr3(struct trace *tr)
{
	const u64 *cr3 = usermode_open(tr->check)->cr3;
	const struct op_row *last = cr3_switch_table;

	while (last->kind != OP_KINDS)
		last++;
	check_case(tr->check, "MOV to the matching CR3, inside the range");
	tr->config.cr3_match = cr3[1];
	tr->config.range[0] = (struct range){ (u64)cr3_switch, row_address(&last->at) };
	expect_stop(tr, RTIT_CTL_CR3_FILTER | RTIT_CTL_ADDR_STOP(0), cr3_switches(cr3[1], cr3[0]));
}

static void stop_by_each_branch(struct trace *tr)
{
	u32 count = rtit_ranges(caps_of(tr->check)), n = 0;
	u64 tried = BIT(OP_NOT_TAKEN);

	for (const struct op_row *row = crossings_table; row->kind != OP_KINDS; row++) {
		bool plain_return = row->kind == OP_RETURN && row->detail == RETURN_PLAIN;
		u64 to = row_address(&row->to), kind = BIT(plain_return ? OP_KINDS : row->kind);

		if (tried & kind ||
		    !(plain_return || range_has(between(crossings_first, crossings_last), to)))
			continue;
		tried |= kind;
		check_case(tr->check, "range %u holds only 0x%llx", n, to);
		tr->config.range[n] = (struct range){ to, to };
		expect_stop(tr, RTIT_CTL_ADDR_STOP(n), TABLE_WORKLOAD(crossings));
		n = (n + 1) % count;
	}
}

static void trace_stop(struct check *t)
{
	const u64 stop = TRACE_BRANCHES | RTIT_CTL_ADDR_STOP(0);
	struct trace *tr = open_for_ranges(t);

	check_case(t, "control, a range that is not entered");
	tr->config.range[0] = between(near_branches, near_branches);
	trace_run(tr, stop, TABLE_WORKLOAD(crossings));
	check_case(t, "out of context");
	tr->config.range[0] = between(crossings_middle, crossings_last);
	trace_run(tr, stop & ~RTIT_CTL_OS, TABLE_WORKLOAD(crossings));
	check_case(t, "within a filter range");
	tr->config.range[1] = between(crossings_first, crossings_last);
	if (rtit_ranges(caps_of(t)) > 1)
		expect_stop(tr, RTIT_CTL_ADDR_STOP(0) | RTIT_CTL_ADDR_FILTER(1),
			    TABLE_WORKLOAD(crossings));
	stop_at_enable(tr);
	if (has(t, CAP_PT_CR3))
		stop_by_cr3(tr);
	stop_by_each_branch(tr);
}

CHECK(trace_stop, "pt.filter.stop",
      "Every kind of branch into a TraceStop range sets Stopped and ends the trace with TraceStop",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_IP_FILTER,
      .spec = SDM "vol. 3, 35.2.5.3 and table 35-28");
