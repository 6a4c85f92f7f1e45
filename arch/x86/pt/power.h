/* One traced sleep, with every power packet accounted for (SDM vol. 3, 35.4.2.22 to 35.4.2.25). */
#ifndef ARCH_X86_PT_POWER_H
#define ARCH_X86_PT_POWER_H

#include "arch/x86/pt/trace.h"
#include "arch/x86/workloads/sleep.h"

#define C_STATE_C0 0xf /* C-states are coded as in MWAIT's hint: 0 is C1 */
#define MWAIT_BREAK 1  /* extension: a masked interrupt ends the sleep too */
#define WAIT_C0_1 1    /* operand of TPAUSE and UMWAIT; 0 asks for C0.2 */

/* The words of struct check_link. The partner copies a new ticket to the line, after a delay. */
#define LINK_TICKET 0
#define LINK_READY 1

struct sleep {
	const struct sleeper *by;
	u32 hint, extensions;
	bool by_store; /* the check's partner ends it */
	bool disarmed; /* the monitor is triggered beforehand, so that there is no sleep */

	/* What PWRE and PWRX said, if `reported`. */
	bool reported;
	u8 thread_state, core_state;
};

/*
 * Sleeps for a moment under `ctl` and verifies the trace. Tries again until the core really sleeps,
 * unless s->disarmed or C0.1 says that it must not.
 */
void sleep_traced(struct trace *tr, u64 ctl, struct sleep *s);

/* The partner of a check that uses by_store. */
void sleep_waker(struct check *t);

#endif
