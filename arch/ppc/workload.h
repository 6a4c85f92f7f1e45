/* The measured code, with the writes that start and stop the PMU around it (workload.S). */
#ifndef ARCH_PPC_WORKLOAD_H
#define ARCH_PPC_WORKLOAD_H

/* Instructions an iteration, the branch included, in all but the access loop. */
#define LOOP_INSTRUCTIONS 32

/*
 * The memory loop starts with groups of a load, a store and an addition, so that neighbours always
 * differ in kind. Every load and store has an address of its own, from the base in r4.
 */
#define LOOP_GROUPS 10
#define LOOP_BASE_REGISTER 4
#define LOOP_DATA_SIZE 1024

/* The branch loop has this many jumps, each behind two branches that are never taken. */
#define LOOP_JUMPS 4

/* Kinds of instruction. */
#define KIND_LOAD 0
#define KIND_STORE 1
#define KIND_OTHER 2
#define KIND_BRANCH 3  /* taken, but for the last of a loop */
#define KIND_UNTAKEN 4 /* a branch that is never taken */
#define KIND_CACHE 5   /* a flush or barrier, which a core may treat as a load or store */
#define KIND_FRAME 6   /* not in the loop: one of the few that start and stop the PMU */
#define KIND_COUNT 7
#define KIND(kind) (1U << (kind))
#define ANY_KIND (KIND(KIND_COUNT) - 1)

/* Bits of `steps`. They go to the last three condition register fields. */
#define STEP_START 0x001
#define STEP_STOP 0x002
#define STEP_SAMPLE 0x010	      /* sample enable is set after the start, and cleared again */
#define STEP_SAMPLING_OFF_FIRST 0x100 /* before the counters are frozen, and not after */

#ifndef __ASSEMBLER__
#include "lib/base.h"

/* workload.S takes these in order. */
struct workload {
	u64 loop, msr, iterations, base, steps;
	u64 mmcr0_running, mmcr0_stopped, mmcra_sampling, mmcra_idle;
	u64 mmcr0_at_end, mmcra_at_end; /* results: read before the PMU is stopped */
};

void workload_run(struct workload *workload);

/*
 * All that runs between the start and the stop lies in here, except for one branch at 0xc00: first
 * the frame, then the loops. They run in the workload's own state, and none touches the stack.
 */
extern const u32 workload_begin[], workload_loops[], workload_end[];

struct loop_instruction {
	u16 kind;
	u16 offset; /* of a load's or store's data, from the base */
};
#endif

#endif
