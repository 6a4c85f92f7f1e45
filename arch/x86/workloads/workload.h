/* A workload: assembly code, its arguments, and a function that says what a run of it does. */
#ifndef ARCH_X86_WORKLOADS_WORKLOAD_H
#define ARCH_X86_WORKLOADS_WORKLOAD_H

#include "arch/x86/workloads/history.h"

struct check;

/* One row of a workload's table (table.inc). Each address is relative to its own member. */
struct op_row {
	s32 at, to; /* 0 stands for the address in arg[0] */
	u8 kind;    /* OP_KINDS ends the table, at the last RET */
	u8 detail;
	u8 operand; /* where the value comes from; see table.inc */
	u8 change;  /* of the mode */
};

/* Has the layout of struct user_call at its start. */
struct workload {
	const void *code; /* a System V function */
	u64 arg[4];

	/*
	 * Adds to `h` all that the code does before its last RET, and returns the address of that
	 * RET. NULL for code that is not known, such as a C function.
	 */
	u64 (*replay)(const struct workload *w, struct history *h);

	const struct op_row *table;   /* for table_replay */
	const struct workload *parts; /* those that it calls */
	size_t part_count;
	bool exact;	     /* the replay counts every instruction, not only operations */
	bool lists_accesses; /* it also gives every load and store */
	bool loads_cr3, runs_32bit_code;
};

/* An MSR that turns a unit on and off: IA32_RTIT_CTL, IA32_DEBUGCTL, IA32_PERF_GLOBAL_CTRL. */
struct msr_switch {
	u64 msr, on, off;
};

/*
 * Writes `on`, calls the workload, writes `off`, and returns the workload's RAX. The gates that
 * its tables name are in place meanwhile.
 */
u64 workload_run(struct check *t, const struct workload *w, const struct msr_switch *s);

/* What that did, from the first OP_WRMSR to the second. */
void workload_replay(const struct workload *w, const struct msr_switch *s, struct history *h);

/* The first WRMSR and the second. */
extern const u8 workload_switch_on[], workload_switch_off[];

/* Workloads around others, which must outlive them. Ring 3 needs usermode_open. */
struct workload workload_in_ring3(const struct workload *inner);
struct workload workload_repeated(const struct workload *inner, u64 count);
struct workload workload_sequence(const struct workload *parts, size_t count);

/* One WRMSR, or one RDMSR into *value. Neither may fault. */
struct workload workload_wrmsr(u32 msr, u64 value);
struct workload workload_rdmsr(u32 msr, u64 *value);

/*
 * One interrupt that comes at a place of its own choosing. Its handler runs straight to its IRET.
 * In a loop only a unit's output can say in which pass it came, so it is no part of the history.
 */
struct interruption {
	u64 at; /* the saved RIP; 0 if it did not come */
	u64 handler, iret;
	u8 vector;
};

/* Call them before and after the run. The workload must cause no page fault. */
void interruption_await(struct check *t, u8 vector);
struct interruption interruption_taken(struct check *t, u8 vector);

/* For the authors of workloads. */

/* `code` gets `inner` as its first argument. */
struct workload workload_around(const struct workload *inner, const void *code,
				u64 (*replay)(const struct workload *w, struct history *h));

/* Replays an indirect CALL of `w` at `at`, up to its return to `back`. */
void workload_replay_call(const struct workload *w, struct history *h, const void *at,
			  const void *back);

/* The replay of any workload that has a table. */
u64 table_replay(const struct workload *w, struct history *h);

/* What WORKLOAD name makes in assembly, with any more members of struct workload. */
#define DECLARE_TABLE(name)                                                                        \
	extern const u8 name[];                                                                    \
	extern const struct op_row name##_table[]
#define TABLE_WORKLOAD(name, ...)                                                                  \
	((struct workload){ name, .replay = table_replay, .table = name##_table, __VA_ARGS__ })

static inline u64 row_address(const s32 *member)
{
	return (u64)member + (u64)*member;
}

#endif
