/* What the counters can count. */
#ifndef SIM_X86_PMU_EVENTS_H
#define SIM_X86_PMU_EVENTS_H

#include "host/sim/x86/identity.h"

/* Bits of a uint32_t. */
enum pmu_event {
	EV_INSTRUCTION = 1 << 0,
	EV_LBR_INSERT = 1 << 1,

	EV_NOT_TAKEN = 1 << 2,
	EV_TAKEN = 1 << 3,
	EV_JUMP_INDIRECT = 1 << 4,
	EV_JUMP = 1 << 5,
	EV_CALL_INDIRECT = 1 << 6,
	EV_CALL = 1 << 7,
	EV_RETURN = 1 << 8,
	EV_FAR = 1 << 9,
	EV_MISPREDICT = 1 << 10,

	EV_STORE = 1 << 11,
	EV_SPLIT_STORE = 1 << 12,
	EV_TLB_STORE = 1 << 13,

	EV_LOAD = 1 << 14,
	EV_SPLIT_LOAD = 1 << 15,
	EV_TLB_LOAD = 1 << 16,
	EV_LOCKED_LOAD = 1 << 17,
	EV_SLOW_LOAD = 1 << 18, /* tagged, and over the latency threshold */
	EV_FROM_L1 = 1 << 19,	/* this and the next four are in the order of enum level */
	EV_FROM_FILL = 1 << 20,
	EV_FROM_L2 = 1 << 21,
	EV_FROM_L3 = 1 << 22,
	EV_FROM_DRAM = 1 << 23,

	EV_INTERRUPT = 1 << 24,

	/* No instruction raises these: they are measures of a span of time. */
	EV_CYCLE = 1 << 25,
	EV_REFERENCE_CYCLE = 1 << 26, /* at the TSC's rate */
	EV_BUS_CYCLE = 1 << 27,	      /* at the rate of the bus or the crystal */
	EV_BAD_SPECULATION = 1 << 28,
	EV_FRONTEND_BOUND = 1 << 29,
	EV_BACKEND_BOUND = 1 << 30,
};

#define EV_TIMED (2u * EV_BACKEND_BOUND - EV_CYCLE)
#define EV_SLOT (EV_BAD_SPECULATION | EV_FRONTEND_BOUND | EV_BACKEND_BOUND) /* and all others */
#define EV_RETIRING (EV_INSTRUCTION | 1u << 31) /* as a slot: one for each instruction */
#define EV_CALLS (EV_CALL | EV_CALL_INDIRECT)
#define EV_NEAR_TAKEN (EV_TAKEN | EV_JUMP | EV_JUMP_INDIRECT | EV_CALLS | EV_RETURN)
#define EV_BRANCHES (EV_NOT_TAKEN | EV_NEAR_TAKEN | EV_FAR)
#define EV_STORES (EV_STORE | EV_SPLIT_STORE | EV_TLB_STORE)
#define EV_L2_MISS (EV_FROM_L3 | EV_FROM_DRAM)
#define EV_L1_MISS (EV_FROM_L2 | EV_L2_MISS)
#define EV_MEMORY (2 * EV_FROM_DRAM - EV_STORE)

/* What an event puts in a record's memory fields. */
enum event_data {
	DATA_NONE,
	DATA_ADDRESS,
	DATA_HIT,	    /* also the store's L1 hit bit (SDM Table 21-27) */
	DATA_PRECISE_STORE, /* Table 21-15 */
	DATA_LATENCY,	    /* source, TLB and lock bits, and latency */
};

struct event_row {
	uint32_t lists; /* the cores that have it */
	uint8_t code, umask;
	uint32_t raised_by;
	uint16_t counters;	/* the general counters that count it */
	uint16_t pebs_counters; /* none if it is not precise */
	enum event_data data;
};

struct pmu_model;

/* Never null: an event that is not simulated never happens. */
const struct event_row *pmu_find_event(const struct pmu_model *m, uint64_t select);
const struct event_row *pmu_fixed_event(unsigned int number);

#endif
