/* The tracker's view of a trace: a list of TNT bits, a list of TIPs, and the packet after them. */
#ifndef ARCH_X86_PT_MATCH_INPUT_H
#define ARCH_X86_PT_MATCH_INPUT_H

#include "arch/x86/pt/match.h"

void intake_fail(struct tracker *k, u64 offset, const char *format, ...) PRINTF(3, 4);

/* Where the first packet is that has not been used up. Slow. */
u64 intake_offset(const struct tracker *k);

/* Each takes the next of its list, which must be as given for the branch at `at`. */
void intake_bit(struct tracker *k, u64 at, bool taken);
void intake_target(struct tracker *k, u64 at, u64 to);

/* Its IP is 0 if another packet comes first. */
const struct target *intake_peek_target(struct tracker *k);

/* Whether both lists are used up, and k->stop is next. */
bool intake_stopped(struct tracker *k);
bool intake_next_is(struct tracker *k, enum packet_kind kind);

/* intake_next_is, where anything else is a failure. */
bool intake_expect(struct tracker *k, enum packet_kind kind, u64 at);

/* Goes past k->stop. */
void intake_pass(struct tracker *k);

/* The trace must be used up, and complete. */
void intake_finish(struct tracker *k);

#endif
