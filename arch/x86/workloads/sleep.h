/* Workloads that put the CPU to sleep once. */
#ifndef ARCH_X86_WORKLOADS_SLEEP_H
#define ARCH_X86_WORKLOADS_SLEEP_H

#include "arch/x86/workloads/workload.h"

/* sleep.asm has the same layout. */
struct sleep_request {
	volatile u64 *line;   /* to monitor */
	volatile u64 *signal; /* gets the ticket once the monitor is armed */
	u64 ticket;
	u64 deadline;	       /* TPAUSE and UMWAIT */
	u32 hint;	       /* MWAIT's EAX */
	u32 extensions;	       /* MWAIT's ECX, or the operand of TPAUSE and UMWAIT */
	u64 resume;	       /* where sleep_handler returns to */
	u64 interrupted_at;    /* the saved RIP that sleep_handler found, or 0 */
	u64 began_at, woke_at; /* the TSC on either side of the sleep */
	u64 line_at_wake;
};

extern const struct sleeper {
	const void *routine;
	const u8 *at, *next; /* the instruction that sleeps, and the one after it */
	const u8 *ret;
	bool sets_if; /* for the sleep alone */
} sleep_mwait_masked, sleep_mwait, sleep_hlt, sleep_tpause, sleep_umwait;

/* The gate for the interrupt that ends a sleep with IF set. It sends no EOI. */
extern const u8 sleep_handler[];

/* Prepares the request for one run. `vector` is that of the interrupt. */
struct workload sleep_workload(const struct sleeper *by, struct sleep_request *request, u8 vector);

#endif
