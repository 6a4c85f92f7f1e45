/*
 * PEBS records from the host's own processor. It runs a firmware loop with the trap flag set, and
 * the signal handler writes what PEBS would, from the real registers.
 */
#ifndef TESTS_SUPPORT_PEBS_NATIVE_H
#define TESTS_SUPPORT_PEBS_NATIVE_H

#include "arch/x86/pebs/verify.h"

#define NATIVE_COUNTER BIT(1)
#define NATIVE_LBR_ENTRIES 16

struct native_plan {
	const struct loop *loop;
	bool far, locked; /* what kind of loop it is */
	unsigned format;  /* 0 to 4, or architectural */
	u32 groups;
	enum loop_event kind;
	u32 period, iterations;
	u32 skid; /* each record comes up to this many events late */
	u64 seed;
};

struct native {
	struct loop_model model;
	struct loop_job job;
	struct pebs_expected expected; /* that the records must satisfy */
	struct pebs_fast_tables tables;
	u64 totals[LOOP_EVENTS]; /* of all of loop_run but its RET */
	u8 *bytes;
	size_t size, record_size;
};

typedef void loop_runner(struct loop_job *job);

struct native *native_sample(loop_runner *run, const struct native_plan *plan);
void native_free(struct native *n);

#endif
