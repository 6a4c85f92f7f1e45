/*
 * What an instruction does inside a core of any vendor: the events that it raises, and the cycles
 * that it takes. For each step a unit calls pipeline_execute(), counts the events that it returns,
 * and calls pipeline_retire().
 */
#ifndef SIM_X86_PMU_PIPELINE_H
#define SIM_X86_PMU_PIPELINE_H

#include "host/sim/x86/pmu/events.h"
#include "host/sim/x86/pmu/memory.h"
#include "host/sim/x86/pmu/predictor.h"

/* What became of a slot: a chance to retire one instruction in one cycle. */
enum slot_use {
	SLOT_RETIRING,
	SLOT_MISPREDICT,
	SLOT_FETCH_LATENCY,
	SLOT_FETCH_BANDWIDTH,
	SLOT_MEMORY_BOUND,
	SLOT_CORE_BOUND,
	SLOT_USES
};

/* One cycle in which instructions retired, or a number in which none did. */
struct span {
	uint64_t cycles;
	uint64_t reference_cycles, bus_cycles;
	uint64_t slots[SLOT_USES];
	bool user;
};

struct pipeline {
	struct x86_cpu *cpu;
	void (*pass)(struct x86_cpu *cpu, const struct span *span); /* time has passed */
	unsigned int width;					    /* slots in a cycle */
	unsigned int watch;

	struct span open;	/* the cycle in which the last instruction retired */
	unsigned int used;	/* of its slots */
	uint64_t cycles, ticks; /* core and reference cycles that have been passed on */
	uint64_t ticks_to_a_bus_cycle;

	struct predictor predictor;
	struct memory memory;
};

void pipeline_init(struct pipeline *pl, struct x86_cpu *cpu, unsigned int width,
		   void (*pass)(struct x86_cpu *cpu, const struct span *span));
void pipeline_free(struct pipeline *pl);

/*
 * Sets the unit's enum x86_watch flags. Accesses are played with X86_WATCH_MEMORY, and cycles are
 * told apart with X86_WATCH_TIME; without it they all pass as idle, at pipeline_drain().
 */
void pipeline_watch(struct pipeline *pl, unsigned int watch);

/* Passes the cycles for which the instruction waits. Returns its enum pmu_event bits. */
uint32_t pipeline_execute(struct pipeline *pl, const struct x86_step *step);
void pipeline_retire(struct pipeline *pl, const struct x86_step *step, uint32_t raised);

/* Passes all time up to now. Needed before counters are read or changed, and at an event. */
void pipeline_drain(struct pipeline *pl);

/* Forgets the time since it last drained. */
void pipeline_skip(struct pipeline *pl);

/* Time passes in a halt only on a faulty part. */
void pipeline_wake(struct pipeline *pl, const struct x86_sleep *sleep);

#endif
