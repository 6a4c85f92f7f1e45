/*
 * The sampled workloads. Each is one straight loop that comes with a list of its instructions, so
 * that every register, flag and address is known after any instruction of any iteration.
 */
#ifndef ARCH_X86_WORKLOADS_SAMPLE_LOOPS_H
#define ARCH_X86_WORKLOADS_SAMPLE_LOOPS_H

#include "lib/decode/pebs.h"

/* Registers with a task: RCX counts up to 0, RSP climbs a byte an iteration, RDI points at data. */
#define LOOP_RAX 0
#define LOOP_COUNT 1
#define LOOP_STACK 4
#define LOOP_POINTER 7

#define LOOP_BYTE 0x5a /* every byte that a loop loads must hold this, and it stores no other */
#define LOOP_MAX_STEPS 80
#define LOOP_MAX_BYTES 512
#define LOOP_FRAME 48	     /* bytes used above the last RSP */
#define LOOP_NEAR_REACH 2304 /* from RDI */

/* As in loops.asm. */
enum step_kind {
	STEP_ADD,     /* register += operand */
	STEP_XMM,     /* that XMM register += XMM15, by halves */
	STEP_LOAD,    /* CMP AL, [RDI + operand] */
	STEP_STORE,   /* MOV [RDI + operand], LOOP_BYTE */
	STEP_LOCKED,  /* LOCK ADD [RDI + operand], 0 */
	STEP_COMPARE, /* CMP AL, LOOP_BYTE */
	STEP_SAHF,    /* only just after STEP_LOAD or STEP_COMPARE */
	STEP_FENCE,
	STEP_JUMP,
	STEP_CLOSE,  /* CMP RCX, 0 */
	STEP_BRANCH, /* JNZ to the first step */
};

struct loop {
	s32 code; /* relative to this member */
	u16 count;
	u16 closing; /* from this offset on, the last iteration differs from the others */
	struct loop_step {
		u16 offset;
		u8 kind, reg;
		u32 operand;
	} steps[];
};

/* RDI moves a byte an iteration, so the data stays in L1. */
extern const struct loop loop_near, loop_locked;

/* Every access is to a new page and, within 1 MiB of aliased memory, to a new line. */
extern const struct loop loop_far_loads, loop_far_stores;
#define LOOP_FAR_STRIDE (197 * 64)
#define LOOP_FAR_ITERATIONS 1260 /* at most, before a line comes again */

static inline bool loop_is_far(const struct loop *loop)
{
	return loop == &loop_far_loads || loop == &loop_far_stores;
}

static inline u64 loop_code(const struct loop *loop)
{
	return (u64)loop + (u64)(s64)loop->code;
}

struct loop_job {
	u64 gprs[PEBS_GPRS]; /* at the start, by instruction encoding */
	u64 xmm[PEBS_XMM_WORDS];
	u64 code;
	u64 enable; /* IA32_PERF_GLOBAL_CTRL while the loop runs; 0 leaves the MSR alone */
	u64 flags;  /* out: RFLAGS before the loop */
};

void loop_run(struct loop_job *job);

/* Around loop_run and every loop. */
extern const u8 loops_start[], loops_end[];

#endif
