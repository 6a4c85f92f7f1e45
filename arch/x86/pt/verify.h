/* Joins the tracker to the PT driver. */
#ifndef ARCH_X86_PT_VERIFY_H
#define ARCH_X86_PT_VERIFY_H

#include "arch/x86/pt/match.h"
#include "arch/x86/pt/trace.h"

/* Reports to the tracker what a workload did. Returns the address of its last RET. */
typedef u64 story_t(struct tracker *k, const void *arg);

struct flow {
	struct trace *trace;

	/* Settings. They start as zero and last from run to run. */
	const void *workload;
	story_t *story;
	const void *arg;     /* the story's */
	unsigned more_calls; /* each trace holds that many calls of the workload more than one */
	bool interrupts;     /* the workload is called with IF set */
	void (*before)(struct flow *f), (*after)(struct flow *f); /* right around the calls */

	struct interruption interruption; /* for `after` to fill in */
	u64 ticks;			  /* for `before` to set a timer by */
	struct tracker tracker;		  /* as the last verification left it */
};

struct flow *flow_open(struct trace *tr);

static inline void flow_expect(struct flow *f, const void *workload, story_t *story,
			       const void *arg)
{
	f->workload = workload;
	f->story = story;
	f->arg = arg;
}

/* Traces workload(arg), again if it was disturbed. */
void flow_take(struct flow *f, u64 ctl, const void *arg);

/* Ends the check unless the trace just taken tells the story, packet for packet. */
void flow_verify(struct flow *f);

/* Both of these. Under own_rules, the stream rules are applied in the same pass. */
void flow_run(struct flow *f, u64 ctl, const void *arg);

/* The control run: with branch tracing off, the workload must leave no trace of its flow. */
void flow_control(struct flow *f, const void *arg);

/* The story of maze_run; its argument is the script. */
story_t maze_story;

#endif
