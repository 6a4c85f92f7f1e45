/* One round of a soak: mazes, a PTWRITE burst and store loops, under a random legal set-up. */
#include "arch/x86/pebs/soak.h"
#include "arch/x86/pt/trace.h"
#include "arch/x86/workloads/maze.h"
#include "arch/x86/workloads/ptwrite.h"

#define BUFFER_SIZE KIB(256)
#define MOST_STEPS (BUFFER_SIZE / MAZE_STEP_BYTES)
#define MAZES 8
#define BURST_SHARE 8 /* a burst has that many times fewer values than a maze has steps */

/* Room for a step's MTCs at MTCFreq 0, on a core ten times slower than any that has PT. */
#define STEP_MTC_BYTES 1024

static bool one_in(u64 *rng, u64 n)
{
	return random_next(rng) % n == 0;
}

/* One of the values that CPUID lists for the field. */
static u64 random_field(struct check *t, u64 *rng, u64 field)
{
	u16 values = rtit_values(caps_of(t), field);
	u64 value = 0;

	while (values && !(values >> (value = random_next(rng) % 16) & 1))
		;
	return FIELD_PUT(field, value);
}

static u64 random_ctl(struct check *t, u64 *rng)
{
	static const struct {
		u64 bits, field;
		u8 one_in;
	} options[] = {
		{ RTIT_CTL_USER, 0, 2 },
		{ RTIT_CTL_DIS_RETC, 0, 2 },
		{ RTIT_CTL_TSC_EN, 0, 2 },
		{ RTIT_CTL_MTC_EN, RTIT_CTL_MTC_FREQ, 2 },
		{ RTIT_CTL_CYC_EN, RTIT_CTL_CYC_THRESH, 4 },
		{ 0, RTIT_CTL_PSB_FREQ, 1 },
		{ RTIT_CTL_PTW_EN, 0, 1 },
		{ RTIT_CTL_FUP_ON_PTW, 0, 2 },
		{ RTIT_CTL_PWR_EVT_EN, 0, 4 },
		{ RTIT_CTL_EVENT_EN, 0, 2 },
		{ RTIT_CTL_DIS_TNT, 0, 8 },
	};
	u64 ctl = RTIT_CTL_OS | RTIT_CTL_BRANCH_EN;

	for (size_t i = 0; i < COUNT(options); i++) {
		u64 wanted = ctl | options[i].bits;

		if (options[i].field)
			wanted |= random_field(t, rng, options[i].field);
		if (one_in(rng, options[i].one_in) &&
		    !rtit_refusal(caps_of(t), wanted | RTIT_CTL_TRACE_EN | RTIT_CTL_TOPA))
			ctl = wanted;
	}
	return ctl;
}

static struct trace *random_output(struct check *t, u64 *rng)
{
	static const u64 pieces[] = {
		TOPA_BYTES(KIB(128)), TOPA_BYTES(KIB(4)),  TOPA_END,
		TOPA_BYTES(KIB(64)),  TOPA_BYTES(KIB(32)), TOPA_BYTES(KIB(32))
	};

	if (one_in(rng, 2) && has(t, CAP_PT_TOPA_MULTI))
		return trace_open_topa(t, pieces, COUNT(pieces));
	return trace_open(t, BUFFER_SIZE);
}

static void run_and_count(struct trace *tr, u64 *rng, u64 ctl, struct workload w)
{
	struct check *t = tr->check;

	tr->start = one_in(rng, 4) ? random_next(rng) % (BUFFER_SIZE / 16) * 16 : 0;
	trace_run(tr, ctl, w);
	t->verified[VERIFIED_BRANCHES] += tr->matcher.branches;
	for (enum packet_kind kind = PKT_PSB; kind < PKT_KINDS; kind++)
		t->verified[VERIFIED_PACKETS] += trace_count(tr, kind);
}

static void soak_trace(struct check *t, u64 *rng)
{
	struct trace *tr = random_output(t, rng);
	u64 *script = check_reserve(t, (MOST_STEPS + 1) * sizeof(*script), 64);
	u64 ctl = random_ctl(t, rng);
	size_t mtc_bytes =
		ctl & RTIT_CTL_MTC_EN ? STEP_MTC_BYTES >> FIELD_GET(RTIT_CTL_MTC_FREQ, ctl) : 0;
	size_t steps = BUFFER_SIZE / (MAZE_STEP_BYTES + mtc_bytes);

	for (unsigned i = 0; i < MAZES; i++) {
		check_case(t, "maze %u", i);
		maze_plan(script, steps, random_next(rng));
		run_and_count(tr, rng, ctl, maze_workload(script));
	}
	if (!(ctl & RTIT_CTL_PTW_EN))
		return;
	check_case(t, "PTWRITE burst");
	for (size_t i = 0; i < steps / BURST_SHARE; i++)
		script[i] = random_next(rng);
	run_and_count(tr, rng,
		      one_in(rng, 4) && has(t, CAP_PT_MTC) ? ctl & ~RTIT_CTL_BRANCH_EN : ctl,
		      ptwrite_loop(script, steps / BURST_SHARE));
}

static void soak(struct check *t)
{
	u64 rng = t->seed;

	if (!has(t, CAP_PT | CAP_PT_TOPA) && !pebs_soak_usable(t))
		SKIP(t, "neither PT with ToPA nor PEBS can be used");
	if (has(t, CAP_PT | CAP_PT_TOPA))
		soak_trace(t, &rng);
	check_explain(t, NULL, NULL);
	pebs_soak_round(t, &rng);
}

CHECK(soak, "soak", "Random mazes, PTWRITE bursts and store loops, for as long as soak= says",
      .needs = CAP_INTEL, .setting = KEY_SOAK, .core_alone = pebs_core_alone,
      .spec = SDM "vol. 3, chapters 21 and 35");
