/* Replays the workloads that have no table, since what they do depends on their arguments. */
#include "arch/x86/workloads/branches.h"
#include "arch/x86/workloads/ptwrite.h"
#include "arch/x86/workloads/sleep.h"
#include "arch/x86/workloads/timed_loop.h"

extern const u8 recursion_run[], recursion_test[], recursion_call[], recursion_return[];

static u64 replay_recursion(const struct workload *w, struct history *h)
{
	for (u64 left = w->arg[0] + 1; left--;) {
		history_plain(h, 1);
		history_conditional(h, recursion_test, !left, recursion_return, recursion_call);
		if (left)
			HISTORY_ADD(h, OP_CALL, recursion_call, recursion_run);
	}
	for (u64 left = w->arg[0]; left--;)
		HISTORY_ADD(h, OP_RETURN, recursion_return, recursion_return,
			    .detail = RETURN_REPEATED);
	return (u64)recursion_return;
}

struct workload recursion(u64 depth)
{
	return (struct workload){ recursion_run, { depth }, replay_recursion, .exact = true };
}

#define SEEDED_MULTIPLIER 0x5851f42d4c957f2d
extern const u8 seeded_loop_run[], seeded_step[], seeded_may_write[], seeded_ptwrite[],
	seeded_written[], seeded_sign[], seeded_positive[], seeded_negative[], seeded_jump[],
	seeded_pads[], seeded_landed[], seeded_again[], seeded_ret[];

static u64 replay_seeded_loop(const struct workload *w, struct history *h)
{
	u64 seed = w->arg[0], ptwrite = w->arg[2];

	history_plain(h, 2);
	for (u64 left = w->arg[1]; left-- && !h->done;) {
		seed = seed * SEEDED_MULTIPLIER + 1;

		u64 negative = seed >> 63, pad = (u64)seeded_pads + (seed >> 56 & 0x78);

		history_plain(h, 4);
		history_conditional(h, seeded_may_write, !ptwrite, seeded_written, seeded_ptwrite);
		if (ptwrite)
			HISTORY_ADD(h, OP_PTWRITE, seeded_ptwrite, seeded_written, .detail = 8,
				    .value = seed);
		history_plain(h, 1);
		history_conditional(h, seeded_sign, negative, seeded_negative, seeded_positive);
		history_plain(h, negative ? 4 : 5);
		HISTORY_ADD(h, OP_INDIRECT_JUMP, seeded_jump, pad);
		HISTORY_ADD(h, OP_JUMP, pad, seeded_landed);
		history_plain(h, 1);
		history_conditional(h, seeded_again, left, seeded_step, seeded_ret);
	}
	return (u64)seeded_ret;
}

struct workload seeded_loop(u64 seed, u64 steps, bool ptwrite)
{
	return (struct workload){
		seeded_loop_run, { seed, steps, ptwrite }, replay_seeded_loop, .exact = true
	};
}

extern const u8 ptwrite_loop_run[], ptwrite_loop_wide[], ptwrite_loop_narrow[],
	ptwrite_loop_written[], ptwrite_loop_test[], ptwrite_loop_return[];

static u64 replay_ptwrite_loop(const struct workload *w, struct history *h)
{
	const u64 *value = (const u64 *)w->arg[0];

	for (u64 left = w->arg[1]; left-- && !h->done; value++) {
		history_plain(h, 1);
		HISTORY_ADD(h, OP_PTWRITE, ptwrite_loop_wide, ptwrite_loop_narrow, .detail = 8,
			    .value = *value);
		HISTORY_ADD(h, OP_PTWRITE, ptwrite_loop_narrow, ptwrite_loop_written, .detail = 4,
			    .value = (u32)*value);
		history_plain(h, 14);
		history_conditional(h, ptwrite_loop_test, left, ptwrite_loop_run,
				    ptwrite_loop_return);
	}
	return (u64)ptwrite_loop_return;
}

struct workload ptwrite_loop(const u64 *values, u64 count)
{
	return (struct workload){
		ptwrite_loop_run, { (u64)values, count }, replay_ptwrite_loop, .exact = true
	};
}

extern const u8 timed_loop_run[], timed_loop_call[], timed_loop_repeat[], timed_loop_done[],
	timed_loop_leaving[], timed_loop_lap[], timed_loop_spin[], timed_loop_test[],
	timed_loop_spun[], timed_loop_mark[];

static u64 replay_timed_loop(const struct workload *w, struct history *h)
{
	const struct lap *lap = (const struct lap *)w->arg[1];

	for (u64 laps = ((const struct timed_loop *)w->arg[0])->laps; laps--; lap++) {
		HISTORY_ADD(h, OP_CALL, timed_loop_call, timed_loop_lap);
		for (u64 left = lap->spins; left--;)
			history_conditional(h, timed_loop_test, left, timed_loop_spin,
					    timed_loop_spun);
		HISTORY_ADD(h, OP_RETURN, timed_loop_mark, timed_loop_lapped,
			    .detail = RETURN_REPEATED);
		history_conditional(h, timed_loop_repeat, laps, timed_loop_call, timed_loop_done);
	}
	return (u64)timed_loop_leaving;
}

struct workload timed_loop(struct timed_loop *loop, struct lap *laps)
{
	return (struct workload){ timed_loop_run,
				  { (u64)loop, (u64)laps },
				  .replay = replay_timed_loop };
}

extern const u8 sleep_handler_iret[];

/* An STI lies just ahead of a sleep that sets IF, and a CLI just behind. Each has one byte. */
static u64 replay_sleep(const struct workload *w, struct history *h)
{
	const struct sleep_request *request = (const struct sleep_request *)w->arg[0];
	const struct sleeper *by = (const struct sleeper *)w->arg[1];

	if (by->sets_if) {
		h->after.interrupts = true;
		HISTORY_ADD(h, OP_SET_IF, by->at - 1, by->at);
	}
	if (request->interrupted_at != (u64)by->at)
		HISTORY_ADD(h, OP_SLEEP, by->at, by->next);
	if (request->interrupted_at) {
		h->after.interrupts = false;
		HISTORY_ADD(h, OP_INTERRUPT, request->interrupted_at, sleep_handler,
			    .detail = (u32)w->arg[2]);
		h->after.interrupts = true;
		HISTORY_ADD(h, OP_IRET, sleep_handler_iret, by->next);
	}
	if (by->sets_if) {
		h->after.interrupts = false;
		HISTORY_ADD(h, OP_SET_IF, by->next, by->next + 1);
	}
	return (u64)by->ret;
}

struct workload sleep_workload(const struct sleeper *by, struct sleep_request *request, u8 vector)
{
	request->resume = (u64)by->next;
	request->interrupted_at = 0;
	return (struct workload){ by->routine,
				  { (u64)request, (u64)by, vector },
				  .replay = replay_sleep };
}
