/* The PMU driver: one run of a workload under a schedule, and the 0xf00 interrupt. */
#ifndef ARCH_PPC_PMU_H
#define ARCH_PPC_PMU_H

#include "arch/ppc/events/events.h"
#include "arch/ppc/loops.h"
#include "arch/ppc/registers.h"
#include "arch/ppc/trap.h"
#include "lib/check.h"

#define MMCR0_CONDITIONS (MMCR0_PMC1CE | MMCR0_PMCJCE)
#define PROBLEM_STATE (MSR_PR | MSR_EE | MSR_IR | MSR_DR) /* the first brings the others */

struct pmu_state {
	u64 mmcr0, mmcr1, mmcr2, mmcr3, sier2, sier3;
	struct power_registers sample; /* with MMCRA */
	u64 pmc[PMC_MAX + 1];
};

/* The PMU as an interrupt found it. */
struct alert {
	struct pmu_state pmu;
	u64 srr0, srr1;
	u64 base; /* of the memory loop, since the alert before */
};

struct pmu_run {
	/* pmu_plan fills in these; a check then changes what it is about. */
	struct schedule schedule; /* with no overflow enabled */
	unsigned int instruction_pmcs, cycle_pmcs;
	u32 preset[PMC_MAX + 1];
	enum loop loop;
	u64 iterations;
	u64 msr;       /* bits that the loop has on top of ours */
	u64 base;      /* of the memory loop */
	u64 alias;     /* in problem state, MMU_HIGH_ALIAS to run at high addresses */
	bool may_trap; /* an instruction that the processor refuses is counted and skipped */
	bool idle;     /* the run latch is clear */
	bool old_stop; /* clears sample enable before it freezes, as Linux did in 2009 */

	/*
	 * Interrupts are logged while there is room. After each of the first `reloads`, the
	 * counters go on from their presets and the memory loop gets another base; after the next,
	 * from zero.
	 */
	struct alert *alerts;
	u32 alerts_max, reloads;
	u32 unanswered; /* so many of the first interrupts leave the PMU as it is */

	/* Results. */
	struct pmu_state end;	/* MMCR0 and MMCRA as they were before the stop */
	u32 count[PMC_MAX + 1]; /* by how much each counter moved */
	u32 interrupts, traps;
	u64 microseconds;
	bool interrupted; /* by the decrementer, whose handler was then counted and sampled too */
	bool preempted;	  /* by the hypervisor, which only free-running counters notice */
};

/* A run of these events on the arithmetic loop. It lasts as long as the check. */
struct pmu_run *pmu_plan(struct check *t, const u64 *codes, size_t count);

/* The same with every counter in use: for instructions or cycles as preferred, else the other. */
enum pmu_preference {
	PREFER_INSTRUCTIONS,
	PREFER_CYCLES
};
struct pmu_run *pmu_plan_all(struct check *t, enum pmu_preference preference);

/* Those of the counters that can be written, frozen and made to overflow. */
unsigned int pmu_controllable(const struct check *t, unsigned int pmcs);

/* The loops below this one have a count of instructions that the processor must get right. */
enum loop pmu_counted_loops(const struct check *t);

/* The bit of MMCR0 that freezes our own state: one on the bare machine, another in a guest. */
u64 pmu_own_freeze(void);

/* Programs the PMU, then starts it, runs the loop and stops it; again if it was interrupted. */
void pmu_run(struct check *t, struct pmu_run *run);

/*
 * The same in parts. pmu_program writes the control registers, frozen and with sample enable clear,
 * and pmu_preset the counters. `steps` are STEP_START, STEP_STOP and STEP_SAMPLE.
 */
void pmu_program(struct check *t, const struct pmu_run *run);
void pmu_preset(struct check *t, const struct pmu_run *run);
void pmu_execute(struct check *t, struct pmu_run *run, unsigned int steps);

/* Programs and presets the PMU, starts it and runs the loop, and leaves it running. */
void pmu_start(struct check *t, struct pmu_run *run);

/* If the 970 has no PMAO, an alert that was only polled stays pending until it is taken. */
void pmu_take_stale_alert(struct check *t);

/* A base for the memory loop: one for each number, or one that differs from the last. */
u64 pmu_base(struct check *t, u64 place);
u64 pmu_next_base(struct check *t, u64 last);

/* Adds the registers to a failure. */
void pmu_explain(struct check *t, const struct pmu_state *state);
void pmu_explain_run(struct check *t, void *run);

/* MMCRA with sample enable clear. From POWER9 on, SDAR then needs a mode of its own. */
u64 pmu_not_sampling(const struct model *model, u64 mmcra);

void pmu_read(const struct model *model, struct pmu_state *state);
void pmu_write_counter(unsigned int pmc, u64 value);

/* For the platform. pmu_save also stops the PMU. */
void pmu_save(const struct model *model, struct pmu_state *state);
void pmu_stop(const struct model *model);
void pmu_restore(const struct model *model, const struct pmu_state *state);
void pmu_interrupt(struct check *t, struct pmu_run *run, struct trap_frame *frame);

#endif
