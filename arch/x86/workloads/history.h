/*
 * What really ran: the one stream that the output of every unit is judged against.
 *
 * A workload replays its run as a series of operations, in the order of execution. Between two of
 * them, code runs straight on. A judge embeds a struct history as its first member and is handed
 * each operation in turn; nothing is stored, so a run may be of any length.
 */
#ifndef ARCH_X86_WORKLOADS_HISTORY_H
#define ARCH_X86_WORKLOADS_HISTORY_H

#include "lib/base.h"

/* table.inc has the same order. */
enum op_kind {
	OP_NOT_TAKEN, /* Jcc, JrCXZ or LOOP */
	OP_TAKEN,
	OP_JUMP,
	OP_CALL,
	OP_INDIRECT_JUMP,
	OP_INDIRECT_CALL,
	OP_RETURN, /* detail: enum return_kind */
	OP_FAR,	   /* far JMP, CALL or RET, SYSCALL or SYSRET */
	OP_IRET,

	/* Through an interrupt gate; detail: the vector. Only the first is an instruction. */
	OP_INT,	      /* INT n or INT3 */
	OP_EXCEPTION, /* at: the saved RIP; value: the address, for a page fault */
	OP_INTERRUPT, /* at: the saved RIP */

	/* These are no branches: `to` is the next instruction. */
	OP_SET_IF,  /* CLI, STI or POPF, whether or not IF changes */
	OP_MOV_CR3, /* value: the new CR3 */
	OP_WRMSR,   /* detail: the MSR; value: what is written */
	OP_RDMSR,   /* detail: the MSR; value: what was read */
	OP_PTWRITE, /* detail: 4 or 8 bytes; value: the operand */
	OP_SLEEP,   /* HLT, MWAIT, TPAUSE or UMWAIT */
	OP_XSAVES,  /* value: the state components asked for */
	OP_XRSTORS,

	/*
	 * A memory access of the instruction at `at`, which has not retired yet: it is counted by a
	 * later operation, and `to` is `at`. detail: the size in bytes; value: the address.
	 */
	OP_LOAD,
	OP_STORE,
	OP_KINDS,
};

enum return_kind {
	RETURN_PLAIN,
	RETURN_REPEATED, /* a later RET may go to the same place, with no indirect branch between */
	RETURN_FORGED,	 /* not to the address after its CALL */
};

struct op {
	enum op_kind kind;
	u64 at, to; /* the instruction, and where execution went on */
	u32 detail;
	u64 value;
};

struct cpu_mode {
	_Alignas(4) u8 ring;
	bool interrupts; /* RFLAGS.IF */
	bool code32;	 /* compatibility mode */
};

struct maze_cursor;

struct history {
	void (*take)(struct history *h, const struct op *op);

	/* Optional: takes as many whole steps of a maze as it can at once. See maze.h. */
	void (*take_maze_steps)(struct history *h, struct maze_cursor *cursor);

	/*
	 * Optional: the low `count` bits of `bits` are the outcomes of the next conditional
	 * branches, the first highest. Takes some at once, but never the last, and returns how
	 * many.
	 */
	size_t (*take_outcomes)(struct history *h, u64 bits, size_t count);

	/* The mode on either side of the operation. A workload sets `after` before it adds one. */
	struct cpu_mode before, after;

	/* Retired so far, the operation's own included. Right only for an `exact` workload. */
	u64 instructions;
	bool uncounted; /* the code now being replayed leaves its plain instructions out */

	bool done; /* the judge needs no more, so a long replay may stop early */
};

static inline bool op_is_branch(enum op_kind kind)
{
	return kind <= OP_INTERRUPT;
}

static inline bool op_is_instruction(enum op_kind kind)
{
	return kind != OP_EXCEPTION && kind != OP_INTERRUPT && kind < OP_LOAD;
}

/* A direct CALL to the very next instruction, which return stacks leave out. */
static inline bool op_is_zero_length_call(const struct op *op)
{
	return op->kind == OP_CALL && op->to == op->at + 5;
}

/* For workloads. */

static inline void history_add(struct history *h, struct op op)
{
	h->instructions += op_is_instruction(op.kind);
	if (!h->done)
		h->take(h, &op);
	h->before = h->after;
}

/* That many instructions ran that are no operation of their own. */
static inline void history_plain(struct history *h, u64 instructions)
{
	h->instructions += instructions;
}

#define HISTORY_ADD(h, op_kind, from, target, ...)                                                 \
	history_add(h, (struct op){ .kind = (op_kind),                                             \
				    .at = (u64)(from),                                             \
				    .to = (u64)(target),                                           \
				    __VA_ARGS__ })

static inline void history_conditional(struct history *h, const void *at, bool taken,
				       const void *target, const void *next)
{
	HISTORY_ADD(h, taken ? OP_TAKEN : OP_NOT_TAKEN, at, taken ? target : next);
}

#endif
