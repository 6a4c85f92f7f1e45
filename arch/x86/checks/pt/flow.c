/* Every TNT bit, TIP and FUP against what was executed. */
#include "arch/x86/apic.h"
#include "arch/x86/clock.h"
#include "arch/x86/pt/trace.h"
#include "arch/x86/workloads/aliases.h"
#include "arch/x86/workloads/branches.h"
#include "arch/x86/workloads/maze.h"

#define MAZE_STEPS 2048 /* about 70,000 branches */
#define SHORT_MAZE_STEPS 256
#define CONTROL_STEPS 16
#define DEEP_CALLS 100
#define DEEP_RUNS 4 /* a PSB may come between the CALLs and the RETs */
#define INTERRUPTS 4
#define INTERRUPT_TRIES 24
#define SHORTEST_PERIOD 5	/* microseconds */
#define CPUID_LINEAR_IP BIT(31) /* CPUID.14H.0:ECX */

static struct trace *open_maze(struct check *t, size_t steps, u64 **script)
{
	struct trace *tr = trace_open(t, steps * MAZE_STEP_BYTES);

	*script = check_reserve(t, (steps + 1) * sizeof(**script), 64);
	maze_plan(*script, CONTROL_STEPS, t->seed);
	trace_control(tr, maze_workload(*script));
	return tr;
}

static void run_maze(struct trace *tr, const char *name, u64 *script, size_t steps, u64 ctl)
{
	check_case(tr->check, "%s", name);
	maze_plan(script, steps, tr->check->seed ^ ctl);
	trace_run(tr, TRACE_BRANCHES | ctl, maze_workload(script));
}

/* Chance gives no full TNT of nothing but zeros, or nothing but ones. Each step here is a jump. */
static void run_uniform(struct trace *tr, u64 *script, bool taken)
{
	const u64 outcomes = BITS(MAZE_DOOR_SHIFT - 1, 0);

	check_case(tr->check, "long runs of branches %s", taken ? "taken" : "not taken");
	maze_plan(script, CONTROL_STEPS, tr->check->seed);
	for (size_t i = 0; i < CONTROL_STEPS; i++)
		script[i] = (script[i] & ~outcomes) | (taken ? outcomes - (MOVES - 1) : 0);
	trace_run(tr, TRACE_BRANCHES, maze_workload(script));
}

static void maze(struct check *t)
{
	u64 *script;
	struct trace *tr = open_maze(t, MAZE_STEPS, &script);
	u16 periods = rtit_values(caps_of(t), RTIT_CTL_PSB_FREQ);
	/* A PSB ends compression, so a long period lets it reach the depth of 64. */
	u64 rare_psb = FIELD_PUT(RTIT_CTL_PSB_FREQ, 31 - __builtin_clz(periods | 1U));

	run_uniform(tr, script, false);
	run_uniform(tr, script, true);
	run_maze(tr, "the shortest PSB period", script, MAZE_STEPS, 0);
	run_maze(tr, "the longest PSB period", script, MAZE_STEPS / 2, rare_psb);
	check_measured(t, "%llu branches, %llu RETs compressed", tr->matcher.branches,
		       tr->matcher.compressed_returns);
}

CHECK(maze, "pt.flow.maze", "Every TNT bit and TIP of a seeded maze, with RET compression",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.4.2.1 to 35.4.2.3");

static void dis_retc(struct check *t)
{
	u64 *script;
	struct trace *tr = open_maze(t, MAZE_STEPS / 2, &script);

	run_maze(tr, "DisRETC", script, MAZE_STEPS / 2, RTIT_CTL_DIS_RETC);
}

CHECK(dis_retc, "pt.flow.disretc", "With DisRETC, every RET of the maze is a TIP", .unit = UNIT_PT,
      .needs = CAP_PT, .spec = SDM "vol. 3, 35.4.2.2");

static void dis_tnt(struct check *t)
{
	u64 *script;
	struct trace *tr = open_maze(t, MAZE_STEPS / 2, &script);

	run_maze(tr, "DisTNT clear", script, CONTROL_STEPS, 0);
	run_maze(tr, "DisTNT", script, SHORT_MAZE_STEPS, RTIT_CTL_DIS_TNT);
	run_maze(tr, "DisTNT and DisRETC", script, MAZE_STEPS / 2,
		 RTIT_CTL_DIS_TNT | RTIT_CTL_DIS_RETC);
}

CHECK(dis_tnt, "pt.flow.distnt", "With DisTNT, the maze gives no TNT and still every TIP",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_DIS_TNT, .spec = SDM "vol. 3, 35.3.9");

/* With no branch tracing, without RET compression, and with it. */
static void run_thrice(struct trace *tr, struct workload w)
{
	trace_control(tr, w);
	check_case(tr->check, "DisRETC");
	trace_run(tr, TRACE_BRANCHES | RTIT_CTL_DIS_RETC, w);
	check_case(tr->check, "RET compression");
	trace_run(tr, TRACE_BRANCHES, w);
}

static void near(struct check *t)
{
	struct trace *tr = trace_open(t, PAGE_SIZE);

	run_thrice(tr, TABLE_WORKLOAD(zero_length_call));
	run_thrice(tr, TABLE_WORKLOAD(near_branches));
}

CHECK(near, "pt.flow.near", "Each condition code, LOOP and JrCXZ both ways; odd CALLs and RETs",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.2.1 and 35.4.2.2");

static void deep(struct check *t)
{
	struct trace *tr = trace_open(t, PAGE_SIZE);

	run_thrice(tr, recursion(DEEP_CALLS));
	for (int run = 0; run < DEEP_RUNS && !tr->matcher.compressed_returns; run++)
		trace_run(tr, TRACE_BRANCHES, recursion(DEEP_CALLS));
	if (!tr->matcher.compressed_returns)
		INCONCLUSIVE(
			t,
			"no RET was compressed, although DisRETC is clear; the manual allows that");
}

CHECK(deep, "pt.flow.deep", "Of 100 RETs in a row, only the first 64 may be compressed",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.4.2.2");

static void far(struct check *t)
{
	run_thrice(trace_open(t, PAGE_SIZE), far_branches(t));
}

CHECK(far, "pt.flow.far", "Far JMP, CALL and RET, IRET, SYSCALL and SYSRET: a TIP and no FUP",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.2.1.3 and Table 35-55");

static void mode(struct check *t)
{
	struct trace *tr = trace_open(t, PAGE_SIZE);
	bool linear = caps_of(t)->pt[0].ecx & CPUID_LINEAR_IP;

	run_thrice(tr, code32_and_back(t));
	check_case(t, "a code segment with a base, where CPUID promises %s",
		   linear ? "linear addresses" : "offsets");
	trace_run(tr, TRACE_BRANCHES, code32_with_base(t, !linear));
}

CHECK(mode, "pt.flow.mode", "A change to 32-bit code and back puts MODE.Exec ahead of each TIP",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.3.1.1 and 35.4.2.8");

/* A range of one page is left and entered again for each bit in which addresses can differ. */
static void filter_aliases(struct trace *tr, const struct aliases *aliases)
{
	struct check *t = tr->check;

	for (u32 n = 0; n < rtit_ranges(caps_of(t)); n++) {
		check_case(t, "range %u holds the page at 0x%llx", n, aliases->home);
		tr->config.range[n] =
			(struct range){ aliases->home, aliases->home + PAGE_SIZE - 1 };
		trace_run(tr, TRACE_BRANCHES | RTIT_CTL_ADDR_FILTER(n), aliases->walk);
		check_case(t, "range %u holds the upper half of the address space", n);
		tr->config.range[n] = (struct range){ aliases->unmapped, ~0ULL };
		trace_run(tr, TRACE_BRANCHES | RTIT_CTL_ADDR_FILTER(n), aliases->walk);
	}
}

static void addresses(struct check *t)
{
	struct workload faults = each_exception(t);
	const struct aliases aliases = aliases_open(t);
	struct trace *tr = trace_open(t, PAGE_SIZE);

	trace_control(tr, aliases.walk);
	check_case(t, "page faults in the upper half");
	faults.arg[0] = aliases.unmapped + faults.arg[0] % PAGE_SIZE;
	trace_run(tr, TRACE_BRANCHES | (has(t, CAP_PT_EVENT) ? RTIT_CTL_EVENT_EN : 0), faults);
	filter_aliases(tr, &aliases);
	check_case(t, "no filter");
	trace_run(tr, TRACE_BRANCHES, aliases.walk);
}

CHECK(addresses, "pt.flow.addresses",
      "Every bit of a linear address counts in packets, in IP and RET compression and in filters",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.2.5.3 and 35.4.2.2");

static void exceptions(struct check *t)
{
	run_thrice(trace_open(t, PAGE_SIZE), each_exception(t));
}

CHECK(exceptions, "pt.flow.exceptions", "Faults, traps and INT n give the right FUP and TIP",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.4.2.6 and Table 35-23");

/* Its handler sends no EOI, so one interrupt comes. That counts if tracing was on by then. */
static const char *try_timer(struct trace *tr, const u64 *script, u64 ticks)
{
	const struct range maze = { (u64)maze_run, (u64)maze_end - 1 };
	const struct range around = { (u64)workload_switch_on + 1, (u64)workload_switch_off };
	struct interruption *i = &tr->config.interruption;
	struct check *t = tr->check;

	trace_arm(tr, TRACE_BRANCHES);
	/* Under a hypervisor, starting the timer can take longer than its period. */
	apic_timer_repeat(t, (u32)(tsc_to_nanoseconds(ticks) / 1000) + SHORTEST_PERIOD);
	apic_drain(t);
	interruption_await(t, VECTOR_TIMER);
	trace_call(tr, maze_workload(script));
	*i = interruption_taken(t, VECTOR_TIMER);
	apic_timer_stop(t);
	if (!range_has(maze, i->at) && !range_has(around, i->at))
		i->at = 0;
	return trace_verify(tr);
}

static void interrupts(struct check *t)
{
	u64 *script, seed = t->seed, ticks;
	struct trace *tr = open_maze(t, MAZE_STEPS, &script);
	unsigned landed = 0;

	run_maze(tr, "no interrupt", script, SHORT_MAZE_STEPS, 0);
	ticks = tr->config.facts.tsc_last - tr->config.facts.tsc_first;
	tr->config.interrupts = true;
	for (unsigned i = 0; i < INTERRUPT_TRIES && landed < INTERRUPTS; i++) {
		/* After misses the maze grows, and the period with it, but only half as fast. */
		unsigned growth = MIN(i - landed, 3);
		u64 period = (ticks / 4 + random_next(&seed) % (ticks / 2)) << growth / 2;

		check_case(t, "timer interrupt %u", i);
		maze_plan(script, (size_t)SHORT_MAZE_STEPS << growth, random_next(&seed));
		RETRY(t, try_timer(tr, script, period));
		landed += tr->config.interruption.at != 0;
	}
	if (!landed)
		INCONCLUSIVE(t, "no timer interrupt came while the maze ran");
}

CHECK(interrupts, "pt.flow.interrupts",
      "A timer interrupt in the maze: its FUP, to the instruction", .unit = UNIT_PT,
      .needs = CAP_PT | CAP_APIC, .spec = SDM "vol. 3, 35.4.2.6 and Table 35-23");

static void enable(struct check *t)
{
	struct trace *tr = trace_open(t, PAGE_SIZE);
	const struct workload once = TABLE_WORKLOAD(off_and_on, .arg = { (u64)&tr->rtit_ctl });

	run_thrice(tr, workload_repeated(&once, 2));
}

CHECK(enable, "pt.flow.enable", "Each enable gives CBR and TIP.PGE, each disable FUP and TIP.PGD",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.2.8.3 and Table 35-56");
