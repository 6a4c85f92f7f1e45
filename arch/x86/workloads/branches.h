/* Short workloads, each with a table of its branches and events (route.asm). */
#ifndef ARCH_X86_WORKLOADS_BRANCHES_H
#define ARCH_X86_WORKLOADS_BRANCHES_H

#include "arch/x86/pt/verify.h"

/* Each address is relative to the member that holds it. */
struct turn {
	s32 at, to;
	u16 kind, detail;
};

/* Each of these is ready for flow_run(f, ctl, f->arg). */
struct flow *route_open(struct check *t, const void *workload, const struct turn *turns);

/* Far JMP, CALL and RET, IRET, SYSRET and SYSCALL. */
struct flow *route_open_far(struct check *t);

/* To 32-bit code and back. */
struct flow *route_open_32bit(struct check *t);

/* Faults, traps and INT n. */
struct flow *route_open_exceptions(struct check *t);

/* Workloads for route_open. */

/* Every kind of near branch. */
void route_near(void);

/* STI, CLI, POPF and IRET, which change IF or leave it. Starts and ends with IF clear. */
void route_flags(void);

/* Turns tracing off and on in the midst of calls. */
void route_toggle(void);

extern const struct turn route_near_turns[], route_flags_turns[], route_toggle_turns[];

/* Calls itself *depth times, and returns with nothing between the RETs. */
void route_recursion(const u64 *depth);
story_t recursion_story;

/* For a flow's `before` and `after`: one interrupt with this vector may come anywhere. */
void route_await(struct flow *f, u8 vector);
void route_note_interrupt(struct flow *f);

/* Sends each of count values by PTWRITE, whole and then its low half. */
struct burst {
	const u64 *values;
	u64 count;
};
void route_burst(const struct burst *burst);
story_t burst_story;

#endif
