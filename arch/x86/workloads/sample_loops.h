/*
 * Workloads for units that take samples. Each is one straight loop that comes with a list of its
 * instructions, so that every register, flag and address is known after any instruction of any
 * iteration (sample_loop_state.h).
 *
 *	struct loop_memory *memory = loop_memory_open(t);
 *	struct loop_job job;
 *
 *	loop_prepare(memory, &job, &loop_near, 100, false, &random);
 *	struct workload w = loop_workload(&job);
 */
#ifndef ARCH_X86_WORKLOADS_SAMPLE_LOOPS_H
#define ARCH_X86_WORKLOADS_SAMPLE_LOOPS_H

#include "arch/x86/workloads/workload.h"

#define LOOP_GPRS 16
#define LOOP_XMM_WORDS 32

/* Registers with a task: RCX counts up to 0, RSP climbs a byte an iteration, RDI points at data. */
#define LOOP_RAX 0
#define LOOP_COUNT 1
#define LOOP_STACK 4
#define LOOP_POINTER 7

#define LOOP_BYTE 0x5a /* every byte that a loop loads must hold this, and it stores no other */
#define LOOP_MAX_STEPS 80
#define LOOP_MAX_BYTES 512
#define LOOP_MAX_ITERATIONS KIB(64)
#define LOOP_FRAME 16	     /* bytes used above the last RSP */
#define LOOP_NEAR_REACH 2304 /* from RDI */

/* sample_loops.asm has the same order. */
enum step_kind {
	STEP_ADD,     /* register += operand */
	STEP_XMM,     /* that XMM register += XMM15, by halves */
	STEP_LOAD,    /* CMP AL, [RDI + operand] */
	STEP_STORE,   /* MOV [RDI + operand], LOOP_BYTE */
	STEP_LOCKED,  /* LOCK ADD [RDI + operand], 0 */
	STEP_COMPARE, /* CMP AL, LOOP_BYTE */
	STEP_SAHF,    /* only just after STEP_LOAD or STEP_COMPARE */
	STEP_PLAIN,   /* changes nothing that is modelled */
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

/* CPUID, which always exits to a hypervisor. Its registers and flags are not modelled. */
extern const struct loop loop_cpuid;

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

/* What a loop has a known number of. */
enum loop_event {
	LOOP_INSTRUCTIONS,
	LOOP_BRANCHES,
	LOOP_LOADS,
	LOOP_STORES,
	LOOP_EVENTS,
};

/* A bit for each enum loop_event. */
u8 loop_step_events(enum step_kind kind);

/* In one iteration. */
u32 loop_events(const struct loop *loop, enum loop_event event);

/* One run of a loop. sample_loops.asm has the same layout. */
struct loop_job {
	u64 gprs[LOOP_GPRS]; /* at the start, by instruction encoding */
	u64 xmm[LOOP_XMM_WORDS];
	u64 code;

	/* If `on` is set, it goes to that MSR just before the loop, and 0 just after it. */
	u64 msr, on;

	u64 flags;    /* out: RFLAGS before the loop */
	u64 saved[7]; /* the caller's registers */
	const struct loop *loop;
};

static inline u64 loop_iterations(const struct loop_job *job)
{
	return -job->gprs[LOOP_COUNT];
}

/* Gives random values to all registers but RCX, RSP and RDI. */
void loop_job_seed(struct loop_job *job, const struct loop *loop, u64 iterations, u64 stack,
		   u64 pointer, u64 *random);

void loop_run(struct loop_job *job);

/* The same run, with its history. job->on must be 0, and `job` must outlive the result. */
struct workload loop_workload(struct loop_job *job);

/* Around loop_run and every loop. */
extern const u8 loops_start[], loops_end[];

/* A stack and data for any number of runs. */
struct loop_memory *loop_memory_open(struct check *t);

/* How much memory a far loop goes round if it is not flushed: a power of two, at first one page. */
void loop_memory_spread(struct loop_memory *memory, size_t size);

/*
 * Seeds the job, and readies its data. A far loop gets page tables of its own, in which no TLB has
 * seen its addresses; with `flushed`, no cache holds its lines either.
 */
void loop_prepare(struct loop_memory *memory, struct loop_job *job, const struct loop *loop,
		  u64 iterations, bool flushed, u64 *random);

#endif
