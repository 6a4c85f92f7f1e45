/*
 * A matcher's view of a trace: a list of TNT bits, a list of TIPs, and the packet after them,
 * m->next. Once a matcher has failed, or reached the end of a cut trace, all of this does nothing.
 */
#ifndef ARCH_X86_PT_MATCH_INPUT_H
#define ARCH_X86_PT_MATCH_INPUT_H

#include "arch/x86/pt/match.h"

/* match_input.c */

void match_fail(struct matcher *m, u64 offset, const char *format, ...) PRINTF(3, 4);

/* Fails because `expected` should have come for m->op. A cut trace may end there instead. */
void match_missing(struct matcher *m, const char *expected);

/* Fails if a stream rule has been broken. */
void match_report_rules(struct matcher *m);

/* Adds to the lists. False if it could add nothing. */
bool match_refill(struct matcher *m);

/* Where the first packet is that has not been used up. Slow. */
u64 match_offset(const struct matcher *m);

/* Each takes the next of its list, which must be as given. */
void match_bit(struct matcher *m, bool taken);
void match_target(struct matcher *m, u64 to);

/* Its IP is 0 if another packet comes first. */
const struct target *match_peek_target(struct matcher *m);

/* m->next.first if both lists are used up and it is one of those kinds; otherwise NULL. */
static inline const struct packet *match_peek(struct matcher *m, u32 kinds)
{
	while (m->bit >= m->lists.bit_count && m->target >= m->lists.target_count) {
		if (m->end == GATHER_STOPPED && kinds & PKT_SET(m->next.first.kind) &&
		    !m->history.done)
			return &m->next.first;
		if (m->end != GATHER_FULL || !match_refill(m))
			break;
	}
	return NULL;
}

/* Goes past m->next. */
void match_pass(struct matcher *m);

/* Takes the next packet, which must equal `expected` in all but its encoding. */
void match_expect(struct matcher *m, struct packet expected);

/* The same for a packet that may have a FUP of its own, which must then hold `at`. */
void match_expect_at(struct matcher *m, struct packet expected, u64 at);

/* The same for a packet that is only an address, where 0 is a suppressed one. */
void match_expect_ip(struct matcher *m, enum packet_kind kind, u64 address);

/* The trace must be used up, and complete. */
void match_finish(struct matcher *m);

/* match_status.c */

/* Passes over what may come unasked between m->ip and `last`, or over PSB+ alone. */
void match_pass_unasked(struct matcher *m, u64 last);
void match_pass_psbs(struct matcher *m, u64 last);

/* Takes a MODE.Exec that gives the present mode. It must be there if that is news, and `due`. */
void match_mode(struct matcher *m, bool due);

/* Takes the PIP for a new CR3. It must be there if `due`. */
void match_pip(struct matcher *m, bool due);

/* Records that an erratum's symptom showed. */
void match_erratum(struct matcher *m, const char *id, const char *symptom);

/* What a MODE.Exec would hold now. */
static inline u64 match_mode_now(const struct matcher *m)
{
	return (m->mode.code32 ? MODE_EXEC_32 : MODE_EXEC_64) |
	       (m->mode.interrupts && m->ctl & RTIT_CTL_EVENT_EN ? MODE_EXEC_IF : 0);
}

/* match_maze.c */

void match_maze_steps(struct history *h, struct maze_cursor *cursor);
size_t match_outcomes(struct history *h, u64 bits, size_t count);

#endif
