/* A workload that runs laps of a given time, and reads the TSC at both ends of each. */
#ifndef ARCH_X86_WORKLOADS_TIMED_LOOP_H
#define ARCH_X86_WORKLOADS_TIMED_LOOP_H

#include "arch/x86/workloads/workload.h"

/* timed_loop.asm has the same two layouts. */
struct lap {
	u64 start, end; /* RDTSC */
	u64 spins;
};

struct timed_loop {
	u64 laps, ticks;
	u32 msrs[2];
	u64 first[2], last[2]; /* their values before the laps and after them */
};

/* A run fills in loop->laps laps. */
struct workload timed_loop(struct timed_loop *loop, struct lap *laps);

/* Where the RET that ends each lap goes. */
extern const u8 timed_loop_lapped[];

#endif
