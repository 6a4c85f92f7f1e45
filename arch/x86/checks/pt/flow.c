/* Every TNT bit, TIP and FUP against what was executed. */
#include "arch/x86/apic.h"
#include "arch/x86/clock.h"
#include "arch/x86/errata.h"
#include "arch/x86/workloads/branches.h"
#include "arch/x86/workloads/maze.h"

#define MAZE_STEPS 2048 /* about 70,000 branches */
#define SHORT_MAZE_STEPS 256
#define CONTROL_STEPS 16
#define DEEP_CALLS 100
#define INTERRUPTS 4
#define INTERRUPT_TRIES 16

static struct flow *open_maze(struct check *t, size_t steps, u64 **script)
{
	struct flow *f = flow_open(trace_open(t, steps * MAZE_STEP_BYTES));

	*script = check_reserve(t, (steps + 1) * sizeof(**script), 64);
	flow_expect(f, maze_run, maze_story, *script);
	maze_plan(*script, CONTROL_STEPS, t->seed);
	flow_control(f, *script);
	return f;
}

static void run_maze(struct flow *f, u64 *script, size_t steps, u64 ctl)
{
	struct check *t = f->trace->check;

	check_case(t, "RTIT_CTL 0x%llx", ctl);
	maze_plan(script, steps, t->seed ^ ctl);
	flow_run(f, ctl, script);
}

static void maze(struct check *t)
{
	u64 *script;
	struct flow *f = open_maze(t, MAZE_STEPS, &script);
	u16 periods = rtit_values(caps_of(t), RTIT_CTL_PSB_FREQ);
	/* A PSB ends compression, so a long period lets it reach the depth of 64. */
	u64 rare_psb = FIELD_PUT(RTIT_CTL_PSB_FREQ, 31 - __builtin_clz(periods | 1U));

	run_maze(f, script, MAZE_STEPS, TRACE_BRANCHES);
	run_maze(f, script, MAZE_STEPS / 2, TRACE_BRANCHES | rare_psb);
	check_measured(t, "%llu branches, %llu RETs compressed", f->tracker.branches,
		       f->tracker.compressed_returns);
}

CHECK(maze, "pt.flow.maze", "Every TNT bit and TIP of a seeded maze, with RET compression",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.4.2.1 to 35.4.2.3");

static void dis_retc(struct check *t)
{
	u64 *script;
	struct flow *f = open_maze(t, MAZE_STEPS / 2, &script);

	run_maze(f, script, MAZE_STEPS / 2, TRACE_BRANCHES | RTIT_CTL_DIS_RETC);
}

CHECK(dis_retc, "pt.flow.disretc", "With DisRETC, every RET of the maze is a TIP", .unit = UNIT_PT,
      .needs = CAP_PT, .spec = SDM "vol. 3, 35.4.2.2");

static void dis_tnt(struct check *t)
{
	u64 *script;
	struct flow *f = open_maze(t, MAZE_STEPS / 2, &script);

	run_maze(f, script, CONTROL_STEPS, TRACE_BRANCHES);
	run_maze(f, script, SHORT_MAZE_STEPS, TRACE_BRANCHES | RTIT_CTL_DIS_TNT);
	run_maze(f, script, MAZE_STEPS / 2, TRACE_BRANCHES | RTIT_CTL_DIS_TNT | RTIT_CTL_DIS_RETC);
}

CHECK(dis_tnt, "pt.flow.distnt", "With DisTNT, the maze gives no TNT and still every TIP",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_DIS_TNT, .spec = SDM "vol. 3, 35.3.9");

/* Runs the workload of f with no branch tracing, without RET compression, and with it. */
static void run_thrice(struct flow *f)
{
	flow_control(f, f->arg);
	check_case(f->trace->check, "DisRETC");
	flow_run(f, TRACE_BRANCHES | RTIT_CTL_DIS_RETC, f->arg);
	check_case(f->trace->check, "RET compression");
	flow_run(f, TRACE_BRANCHES, f->arg);
}

static void near(struct check *t)
{
	run_thrice(route_open(t, route_near, route_near_turns));
}

CHECK(near, "pt.flow.near", "Each condition code, LOOP and JrCXZ both ways; odd CALLs and RETs",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.2.1 and 35.4.2.2");

static void deep(struct check *t)
{
	static const u64 depth = DEEP_CALLS;
	struct flow *f = flow_open(trace_open(t, PAGE_SIZE));

	flow_expect(f, route_recursion, recursion_story, &depth);
	run_thrice(f);
}

CHECK(deep, "pt.flow.deep", "Of 100 RETs in a row, only the first 64 may be compressed",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.4.2.2");

static void far(struct check *t)
{
	run_thrice(route_open_far(t));
}

CHECK(far, "pt.flow.far", "Far JMP, CALL and RET, IRET, SYSCALL and SYSRET: a TIP and no FUP",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.2.1.3 and Table 35-55");

static void mode(struct check *t)
{
	const struct erratum *late = erratum_of(caps_of(t), ERRATUM_PT_LATE_STATE);
	struct flow *f = route_open_32bit(t);
	const struct trace *tr = f->trace;

	flow_control(f, f->arg);
	check_case(t, "to 32-bit code and back");
	flow_take(f, TRACE_BRANCHES, f->arg);
	if (late && trace_count(tr, PKT_MODE_EXEC) <= trace_count(tr, PKT_PSB) + 1)
		KNOWN(t, "erratum %s: MODE.Exec waits for the next PSB+", late->id);
	flow_verify(f);
}

CHECK(mode, "pt.flow.mode", "A change to 32-bit code and back puts MODE.Exec ahead of each TIP",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.4.2.8");

static void exceptions(struct check *t)
{
	run_thrice(route_open_exceptions(t));
}

CHECK(exceptions, "pt.flow.exceptions", "Faults, traps and INT n give the right FUP and TIP",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.4.2.6 and Table 35-23");

static void start_timer(struct flow *f)
{
	route_await(f, VECTOR_TIMER);
	apic_timer_start(f->trace->check, (u32)(tsc_to_nanoseconds(f->ticks) / 1000));
}

static void stop_timer(struct flow *f)
{
	const struct range maze = { (u64)maze_run, (u64)maze_end - 1 };
	const struct range envelope = { (u64)trace_enabled, (u64)trace_disabling };

	route_note_interrupt(f);
	apic_timer_stop(f->trace->check);
	if (!range_has(maze, f->interruption.at) && !range_has(envelope, f->interruption.at))
		f->interruption.at = 0;
}

static void interrupts(struct check *t)
{
	u64 *script, seed = t->seed, ticks;
	struct flow *f = open_maze(t, SHORT_MAZE_STEPS, &script);
	unsigned landed = 0;

	run_maze(f, script, SHORT_MAZE_STEPS, TRACE_BRANCHES);
	ticks = f->trace->facts.tsc_last - f->trace->facts.tsc_first;
	f->interrupts = true;
	f->before = start_timer;
	f->after = stop_timer;
	for (unsigned i = 0; i < INTERRUPT_TRIES && landed < INTERRUPTS; i++) {
		check_case(t, "timer interrupt %u", i);
		maze_plan(script, SHORT_MAZE_STEPS, random_next(&seed));
		/* The first run had cold caches, so aim ever earlier after a miss. */
		f->ticks = random_next(&seed) % ticks / (1 + i - landed);
		flow_run(f, TRACE_BRANCHES, script);
		landed += f->interruption.at != 0;
	}
	if (!landed)
		INCONCLUSIVE(t, "no timer interrupt came while the maze ran");
}

CHECK(interrupts, "pt.flow.interrupts",
      "A timer interrupt in the maze: its FUP, to the instruction", .unit = UNIT_PT,
      .needs = CAP_PT | CAP_APIC, .spec = SDM "vol. 3, 35.4.2.6 and Table 35-23");

static void enable(struct check *t)
{
	struct flow *f = route_open(t, route_toggle, route_toggle_turns);

	f->more_calls = 1;
	run_thrice(f);
}

CHECK(enable, "pt.flow.enable", "Each enable gives CBR and TIP.PGE, each disable FUP and TIP.PGD",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.2.8.3 and Table 35-56");
