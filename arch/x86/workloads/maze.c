/* Scripts for the maze, and the trace that each must give. */
#include "arch/x86/workloads/maze.h"

#define WAVE_STEPS 128

/* Sixteen moves to draw from: 6 calls, 6 nests, 3 jumps, 1 return; and 1, 0, 2, 13. */
#define RISING 0xc0aaa555U
#define FALLING 0xffffffc1U

/* How each move changes the depth of the calls. */
static const s64 depth_change[MOVES] = { 0, 1, 1, -1 };

/* Returns the depth after them, which `room` bounds at every step. */
static inline s64 plan_steps(u64 *script, size_t steps, u64 *seed, u32 moves, s64 depth, s64 room)
{
	for (size_t i = 0; i < steps; i++) {
		u64 word = random_next(seed) >> 1, move = moves >> (word >> 50 & 0x1e) & 3;

		if (__builtin_expect(depth + depth_change[move] > room, 0))
			move = depth > room ? MOVE_RETURN : MOVE_JUMP;
		depth += depth_change[move];
		/* A return with no call to go back to becomes a jump. */
		script[i] = (word & ~3ULL) | (move & ~(u64)(depth >> 63));
		depth = MAX(depth, 0);
	}
	return depth;
}

void maze_plan(u64 *script, size_t steps, u64 seed)
{
	s64 depth = 0;

	for (size_t done = 0, now; done < steps; done += now) {
		size_t left = steps - done;

		/* Near the end, each step must leave enough others to unwind in. */
		now = left > WAVE_STEPS + MAZE_MAX_DEPTH ? WAVE_STEPS : 1;
		depth = plan_steps(script + done, now, &seed,
				   done / WAVE_STEPS % 2 ? FALLING : RISING, depth,
				   (s64)MIN(left - 1, MAZE_MAX_DEPTH));
	}
	script[steps] = MAZE_EXIT;
}

struct walk {
	const u64 *word; /* of the step that is about to pass its gates */
	u16 *top;	 /* of the stack of return addresses */
	u16 stack[MAZE_MAX_DEPTH + 2];
};

static void pass_gate(struct tracker *k, const struct maze_gate *gate, u64 taken)
{
	track_conditional(k, maze_address(gate->at), taken, maze_address(gate->next[taken]));
}

static void step_slowly(struct tracker *k, struct walk *w)
{
	u64 word = *w->word++, move = word % MOVES;
	const struct maze_corridor *c = &maze_corridors[maze_door(word) / MAZE_DOORS];
	u64 at = maze_address(c->move[move]), door = maze_address(maze_doors[maze_door(*w->word)]);

	for (size_t bit = maze_bits(word); --bit;)
		pass_gate(k, &c->gates[MAZE_GATES + 1 - bit], word >> bit & 1);
	pass_gate(k, &c->forks[move >> 1], move & 1);
	if (move == MOVE_CALL) {
		*++w->top = c->back[0];
		track_indirect_call(k, at, door);
		return;
	}
	if (move == MOVE_NEST) {
		*++w->top = c->back[1];
		track_call(k, at, maze_address(c->nest));
		at = maze_address(c->nest);
	} else if (move == MOVE_RETURN) {
		track_return(k, at, maze_address(*w->top), RETURN_PLAIN);
		at = maze_address(*w->top--);
	}
	track_indirect_jump(k, at, door);
}

/*
 * Takes whole steps for as long as the lists hold exactly what they should, and leaves anything
 * else to step_slowly. The moves are random, so nothing here branches on them. No door is a return
 * address, so the next TIP tells whether a RET was compressed.
 */
static inline __attribute__((always_inline)) void step_fast(struct tracker *k, struct walk *w,
							    bool with_bits)
{
	const size_t most_calls = k->ctl & RTIT_CTL_DIS_RETC ? 0 : RETURN_STACK_DEPTH;
	const struct target *first = k->lists.targets + k->target, *target = first;
	size_t bit = k->bit, calls = MIN(k->calls, most_calls), compressed = 0;
	const u64 *script = w->word;
	u16 *top = w->top;

	for (u64 word = *script; word < MAZE_EXIT; word = *++script) {
		size_t move = word % MOVES, returns = (move + 1) / MOVES;
		size_t told = returns & (target->ip == maze_address(*top)), silent = returns - told;
		size_t forked = with_bits ? bit + maze_bits(word) : bit;
		size_t end = with_bits ? forked + silent : bit;
		const struct target *door = target + told;
		s64 calls_left = (s64)calls + depth_change[move];

		if (door->ip != maze_address(maze_doors[maze_door(script[1])]) ||
		    door->bits_before - end > TNT_MAX_COUNT || target->bits_before < forked ||
		    silent > calls)
			break;
		/* The word's bits and, for a compressed RET, a 1 after them. */
		if (with_bits &&
		    (gathered_bits(&k->lists, bit) ^ (2 * word + 1) << (63 - maze_bits(word))) >>
			    (64 - (end - bit)))
			break;
		top[1] = maze_corridors[maze_door(word) / MAZE_DOORS].back[move >> 1];
		top += depth_change[move];
		calls = MIN((size_t)MAX(calls_left, 0), most_calls);
		compressed += silent;
		target = door + 1;
		bit = end;
	}
	k->branches += bit - k->bit + (size_t)(target - first);
	k->compressed_returns += with_bits ? compressed : 0;
	k->ip = maze_address(maze_doors[maze_door(*script)]);
	k->target = (size_t)(target - k->lists.targets);
	k->bit = bit;
	k->calls = calls;
	w->word = script;
	w->top = top;
}

static void track_steps(struct tracker *k, const u64 *script, bool fast)
{
	struct walk w = { .word = script, .top = w.stack };

	track_indirect_jump(k, (uintptr_t)maze_entering,
			    maze_address(maze_doors[maze_door(*script)]));
	while (*w.word < MAZE_EXIT && !k->failed) {
		if (fast && k->ctl & RTIT_CTL_DIS_TNT)
			step_fast(k, &w, false);
		else if (fast)
			step_fast(k, &w, true);
		if (*w.word < MAZE_EXIT && !(fast && track_refill(k)))
			step_slowly(k, &w);
	}
}

void maze_track(struct tracker *k, const u64 *script)
{
	track_steps(k, script, k->ctl & RTIT_CTL_BRANCH_EN);
}

void maze_track_slowly(struct tracker *k, const u64 *script)
{
	track_steps(k, script, false);
}
