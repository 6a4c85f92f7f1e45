/* The measured code, with the writes that start and stop the PMU around it (workload.S). */
#ifndef ARCH_PPC_WORKLOAD_H
#define ARCH_PPC_WORKLOAD_H

/* Every loop runs this many instructions an iteration, the branch included. */
#define LOOP_INSTRUCTIONS 32

/*
 * The memory loop starts with groups of a load, a store and an addition, so that neighbours always
 * differ in kind. Every load and store has an address of its own, from the base in r4.
 */
#define LOOP_GROUPS 10
#define LOOP_BASE_REGISTER 4
#define LOAD_OFFSET(group) (24 * (group))
#define STORE_OFFSET(group) (512 + 24 * (group))
#define LOOP_DATA_SIZE 1024

/* The branch loop has this many jumps, each behind two branches that are never taken. */
#define LOOP_JUMPS 4

/* Bits of `steps`. They go to the last three condition register fields. */
#define STEP_START 0x001
#define STEP_STOP 0x002
#define STEP_SAMPLE 0x010	      /* sample enable is set after the start, and cleared again */
#define STEP_SAMPLING_OFF_FIRST 0x100 /* before the counters are frozen, and not after */

#ifndef __ASSEMBLER__
#include "lib/base.h"

/* workload.S takes these in order. */
struct workload {
	const u32 *loop;
	u64 msr, iterations, base, steps;
	u64 mmcr0_running, mmcr0_stopped, mmcra_sampling, mmcra_idle;
	u64 mmcr0_at_end, mmcra_at_end; /* results: read before the PMU is stopped */
};

void workload_run(struct workload *workload);

/* All that runs between the start and the stop lies in here, except for one branch at 0xc00. */
extern const u32 workload_begin[], workload_end[];

/* They run in the workload's own state up to their `_end`. None touches the stack. */
extern const u32 arithmetic_loop[], arithmetic_loop_end[], memory_loop[], memory_loop_end[];
extern const u32 branch_loop[], branch_loop_end[];
#endif

#endif
