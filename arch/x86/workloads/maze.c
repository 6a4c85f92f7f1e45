/* Scripts for the maze, and what each makes it do. */
#include "arch/x86/workloads/maze.h"

#define WAVE_STEPS 128
#define NEXT_STEP_INSTRUCTIONS 10

/* Sixteen moves to draw from: 6 calls, 6 nests, 3 jumps, 1 return; and 1, 0, 2, 13. */
#define RISING 0xc0aaa555U
#define FALLING 0xffffffc1U

/* Knuth's 64-bit generator, its weak low bits mixed with the high. Planning is much of the cost. */
static inline u64 next_word(u64 *state)
{
	*state = *state * 0x5851f42d4c957f2d + 0x14057b7ef767814f;
	return *state ^ *state >> 32;
}

/* Returns the depth after them, which `room` bounds at every step. */
static inline s64 plan_steps(u64 *script, size_t steps, u64 *seed, u32 moves, s64 depth, s64 room)
{
	for (size_t i = 0; i < steps; i++) {
		u64 word = next_word(seed) >> 1, move = moves >> (word >> 50 & 0x1e) & 3;

		if (__builtin_expect(depth + maze_depth_change[move] > room, 0))
			move = depth > room ? MOVE_RETURN : MOVE_JUMP;
		depth += maze_depth_change[move];
		/* A return with no call to go back to becomes a jump. */
		script[i] = (word & ~3ULL) | (move & ~(u64)(depth >> 63));
		depth = MAX(depth, 0);
	}
	return depth;
}

void maze_plan(u64 *script, size_t steps, u64 seed)
{
	s64 depth = 0;

	seed = random_next(&seed);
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

static inline void replay_gate(struct history *h, const struct maze_gate *gate, u64 taken)
{
	history_plain(h, gate->plain);
	HISTORY_ADD(h, (enum op_kind)(OP_NOT_TAKEN + (taken & 1)), maze_address(gate->at),
		    maze_address(gate->next[taken]));
}

static void replay_step(struct history *h, struct maze_cursor *cursor)
{
	u64 word = *cursor->word++, move = word % MOVES;
	const struct maze_corridor *c = &maze_corridors[maze_door(word) / MAZE_DOORS];
	u64 at = maze_address(c->move[move]);
	u64 door = maze_address(maze_doors[maze_door(*cursor->word)]);

	for (size_t bit = maze_bits(word); --bit;) {
		if (h->take_outcomes)
			bit -= h->take_outcomes(h, word >> 1, bit);
		replay_gate(h, &c->gates[MAZE_GATES + 1 - bit], word >> bit & 1);
		history_plain(h, (bit > 1) & ~(word >> bit)); /* the NOP that a gate jumps over */
	}
	replay_gate(h, &c->forks[move >> 1], move & 1);
	history_plain(h, NEXT_STEP_INSTRUCTIONS);
	if (move == MOVE_CALL) {
		*++cursor->top = c->back[0];
	} else if (move == MOVE_NEST) {
		*++cursor->top = c->back[1];
		HISTORY_ADD(h, OP_CALL, at, maze_address(c->nest));
		at = maze_address(c->nest);
	} else if (move == MOVE_RETURN) {
		HISTORY_ADD(h, OP_RETURN, at, maze_address(*cursor->top));
		at = maze_address(*cursor->top--);
	}
	HISTORY_ADD(h, move == MOVE_CALL ? OP_INDIRECT_CALL : OP_INDIRECT_JUMP, at, door);
}

static u64 replay(const struct workload *w, struct history *h)
{
	struct maze_cursor cursor = { .word = (const u64 *)w->arg[0], .top = cursor.stack };

	history_plain(h, 4 + NEXT_STEP_INSTRUCTIONS);
	HISTORY_ADD(h, OP_INDIRECT_JUMP, maze_entering,
		    maze_address(maze_doors[maze_door(*cursor.word)]));
	while (*cursor.word < MAZE_EXIT && !h->done) {
		if (h->take_maze_steps)
			h->take_maze_steps(h, &cursor);
		if (*cursor.word < MAZE_EXIT)
			replay_step(h, &cursor);
	}
	history_plain(h, 1);
	return (u64)maze_leaving;
}

struct workload maze_workload(const u64 *script)
{
	return (struct workload){ maze_run, { (u64)script }, replay, .exact = true };
}
