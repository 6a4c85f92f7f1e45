/* A simulated POWER thread: its performance monitor, and what the emulator tells it. */
#ifndef SIM_PPC_CPU_H
#define SIM_PPC_CPU_H

#include <glib.h>

#include "host/sim/machine.h"
#include "host/sim/ppc/model.h"

#define PPC_INSN_BYTES 4
#define PPC_MAX_PMCS 8
#define PPC_CACHE_LINES 256

enum ppc_class {
	PPC_INTEGER,
	PPC_LOAD,
	PPC_STORE,
	PPC_BRANCH,
	PPC_FLUSH,
	PPC_OTHER
};

struct ppc_insn {
	uint64_t pc;
	uint32_t word;
	enum ppc_class class;
	int16_t displacement;
	bool indexed;
	bool barrier;	   /* sync or isync */
	bool synchronises; /* context-synchronising */
	uint16_t spr;	   /* if it moves to or from one that the simulator keeps */
};

/* What a counter can be told to count. */
enum ppc_event {
	PPC_NOTHING,
	PPC_CYCLES,
	PPC_RUN_CYCLES,
	PPC_INSTRUCTIONS,
	PPC_RUN_INSTRUCTIONS,
	PPC_LOADS,
	PPC_LOAD_MISSES,
	PPC_STORES,
	PPC_BRANCHES,
	PPC_TAKEN_BRANCHES,
	PPC_MARKED_COMPLETED, /* this and all after it need a marked instruction */
	PPC_MARKED_STARTED,   /* decoded, dispatched, issued or finished: may be speculative */
	PPC_MARKED_CYCLES,
	PPC_MARKED_INTEGER,
	PPC_MARKED_MEMORY,
	PPC_MARKED_LOADS,
	PPC_MARKED_LOAD_MISSES,
	PPC_MARKED_STORES,
	PPC_MARKED_BRANCHES,
	PPC_MARKED_TAKEN_BRANCHES,
	PPC_THRESHOLD_MET,
	PPC_THRESHOLD_NOT_MET,
	PPC_EVENTS
};

struct ppc_controls {
	uint64_t mmcr0, mmcr1, mmcr2, mmcra;
};

/* An instruction in flight. */
struct ppc_step {
	const struct ppc_insn *insn;
	uint64_t msr, address;
	uint32_t cycles;
	uint8_t source; /* of a load's data, in SIER's code */
	bool taken, marked;
	bool after_problem_state; /* the instruction before it ran there */
};

struct ppc_cpu {
	struct sim_core core;
	const struct ppc_model *model;
	uint64_t *gpr;
	const uint64_t *msr;
	bool observed, alerting;
	struct ppc_step step;

	/* Software reads `written`. The hardware obeys `live`, which follows it in time. */
	struct ppc_controls written, live, initial;
	unsigned int steps_to_apply;
	uint64_t pmc[PPC_MAX_PMCS], loaded[PPC_MAX_PMCS];
	uint64_t siar, sdar, sier, spare[3];
	bool run_latch;

	/* Derived from `live`, for the state in `counting_msr`. */
	enum ppc_event event[PPC_MAX_PMCS];
	unsigned int counting, alerts_enabled; /* a bit for each PMC */
	uint64_t counting_msr;

	unsigned int already_negative; /* PMCs whose alert was missed */
	unsigned int skid;
	bool has_pmao, pending;
	uint64_t free_running_at, stalls;

	unsigned int mark_gap, to_next_mark;
	bool started, fenced, marking_wedged; /* the order of writes around sample enable */
	bool marking_needs_alerts;	      /* nothing is marked while MMCR0[PMAE] is clear */
	bool sampled;
	uint64_t lines[PPC_CACHE_LINES];

	uint64_t vpa;
	unsigned int to_hypervisor_tick;
	unsigned int complaints;
	uint64_t defect_state;
};

/* Makes `count` CPUs as the options ask. The error is one line for the user. */
bool ppc_configure(unsigned int count, GError **error);
struct ppc_cpu *ppc_cpu_at(unsigned int index);

/* Once core.host, gpr and msr are set. */
void ppc_power_on(struct ppc_cpu *cpu);
void ppc_finish(struct ppc_cpu *cpu);

/* Valid for ever. */
const struct ppc_insn *ppc_decode(uint32_t word, uint64_t pc);

/* The SPR that an instruction moves to or from, if the simulator keeps it; else 0. */
uint16_t ppc_monitor_spr(uint32_t word);

/*
 * An observed CPU is about to run `pc`: the last instruction retires, an interrupt may be taken,
 * and if not the next one issues. ppc_issue() returns the nanoseconds that it takes.
 */
void ppc_retire(struct ppc_cpu *cpu, uint64_t pc);
bool ppc_takes_interrupt(struct ppc_cpu *cpu);
unsigned int ppc_issue(struct ppc_cpu *cpu, const struct ppc_insn *insn);

/* Whether the simulator carries out this move to or from an SPR, and doing so. */
bool ppc_claims(const struct ppc_cpu *cpu, const struct ppc_insn *insn);
void ppc_execute(struct ppc_cpu *cpu, const struct ppc_insn *insn);

/* Any CPU takes an exception or interrupt at `pc`. */
void ppc_exception(struct ppc_cpu *cpu, uint64_t pc, bool system_call);

#endif
