/* The trace that a run of the maze gives, as different kinds of part would write it. */
#ifndef TESTS_SUPPORT_MAZE_TRACE_H
#define TESTS_SUPPORT_MAZE_TRACE_H

#include "arch/x86/pt/match.h"
#include "arch/x86/workloads/maze.h"

struct maze_style {
	const char *name;
	u64 ctl;	 /* DisRETC, DisTNT, MTCEn, CYCEn and PSBFreq count */
	bool long_tnts;	 /* and deferred TIPs */
	bool pads;	 /* about as many as Skylake sends */
	unsigned untidy; /* one time in so many: a TNT cut short, a whole IP, a RET told in full */
};

struct maze_trace {
	u64 *script;
	u8 *bytes;
	size_t size;
	u64 branches; /* those that the trace reports */
	struct stream_facts facts;
};

/* The trace runs from a TIP.PGE at maze_run to a FUP and a TIP.PGD at maze_leaving. */
struct maze_trace maze_trace_new(const struct maze_style *style, size_t steps, u64 seed);
void maze_trace_free(struct maze_trace *trace);

/* Matches those bytes, a step at a time if `fast`, and otherwise branch by branch. */
bool maze_trace_verify(struct matcher *m, const struct maze_trace *trace, struct packet_reader r,
		       bool fast);

#endif
