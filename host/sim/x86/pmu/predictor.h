/* A branch predictor. It learns loops and short patterns, and misses half of all random choices. */
#ifndef SIM_X86_PMU_PREDICTOR_H
#define SIM_X86_PMU_PREDICTOR_H

#include "host/sim/x86/cpu.h"

struct prediction {
	uint64_t key, target;
};

struct predictor {
	struct prediction by_address[512]; /* where each branch went last */
	struct prediction by_path[4096];   /* and after a given path, where that was wrong */
	uint64_t path;
	uint64_t returns[32];
	unsigned int top, depth;
};

/* Returns the branch's enum pmu_event bits: its kind, and perhaps EV_MISPREDICT. */
uint32_t predictor_step(struct predictor *bp, struct sim_core *core, const struct x86_step *step);

#endif
