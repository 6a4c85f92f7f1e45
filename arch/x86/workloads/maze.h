/*
 * A workload whose every branch follows from a script of seeded words (maze.asm).
 *
 * A step enters one of the corridors by one of its doors, through an indirect branch. It passes the
 * gates that are left, each a conditional branch on the next bit of the word, and two forks. These
 * choose the move that leads to the next step. So a word is itself the outcomes of its branches.
 */
#ifndef ARCH_X86_WORKLOADS_MAZE_H
#define ARCH_X86_WORKLOADS_MAZE_H

#include "arch/x86/workloads/workload.h"

/* maze.asm has the same four values. */
#define MAZE_CORRIDORS 8
#define MAZE_GATES 48
#define MAZE_DOORS 32 /* of a corridor; the nth is at its nth gate */
#define MAZE_DOOR_SHIFT 55

#define MAZE_EXIT ((u64)(MAZE_CORRIDORS * MAZE_DOORS) << MAZE_DOOR_SHIFT)
#define MAZE_MAX_DEPTH 160

/* The low two bits of a word. */
enum maze_move {
	MOVE_JUMP,
	MOVE_CALL,   /* indirect */
	MOVE_NEST,   /* a direct CALL, then a jump */
	MOVE_RETURN, /* then a jump */
	MOVES,
};

/* Addresses are offsets from maze_run. */
struct maze_gate {
	u16 at, next[2]; /* not taken, taken */
	u16 plain;	 /* instructions that lead up to the branch */
};

struct maze_corridor {
	struct maze_gate gates[MAZE_GATES + 1]; /* the last is the first fork */
	struct maze_gate forks[2];
	u16 move[MOVES];
	u16 back[2]; /* the jumps that MOVE_CALL and MOVE_NEST return to */
	u16 nest;    /* the jump that MOVE_NEST calls */
};

extern const struct maze_corridor maze_corridors[MAZE_CORRIDORS];
extern const u16 maze_doors[MAZE_CORRIDORS * MAZE_DOORS + 1];

/* It jumps to the first door at maze_entering, and ends with the RET at maze_leaving. */
void maze_run(const u64 *script);
extern const u8 maze_entering[], maze_leaving[], maze_end[];

/* Writes steps + 1 words. Calls nest beyond 64 and unwind again, in waves of 256 steps. */
void maze_plan(u64 *script, size_t steps, u64 seed);

/* Counts every instruction. The script must outlive the workload. */
struct workload maze_workload(const u64 *script);

/* How far a replay has come, for take_maze_steps of struct history. */
struct maze_cursor {
	const u64 *word; /* of the step that is about to pass its gates */
	u16 *top;	 /* of the stack of return addresses */
	u16 stack[MAZE_MAX_DEPTH + 2];
};

/* How each move changes the depth of the calls. */
static const s64 maze_depth_change[MOVES] = { 0, 1, 1, -1 };

static inline size_t maze_door(u64 word)
{
	return word >> MAZE_DOOR_SHIFT;
}

/* How many conditional branches a step has. */
static inline size_t maze_bits(u64 word)
{
	return MAZE_GATES + 2 - maze_door(word) % MAZE_DOORS;
}

static inline u64 maze_address(u16 offset)
{
	return (uintptr_t)maze_run + offset;
}

#endif
