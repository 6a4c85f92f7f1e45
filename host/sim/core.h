/* What every simulated logical processor has, whatever its architecture. */
#ifndef SIM_CORE_H
#define SIM_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "host/sim/defect.h"

#define SIM_MAX_CPUS 1024
#define SIM_BIT(n) (UINT64_C(1) << (n))
#define SIM_MASK(width) ((width) >= 64 ? UINT64_MAX : SIM_BIT((width)&63) - 1)
#define SIM_FIELD(value, high, low) (((uint64_t)(value) >> (low)) & SIM_MASK((high) - (low) + 1))
#define SIM_COUNT(array) (sizeof(array) / sizeof((array)[0]))

struct machine_cpu;

/* The simulator runs on one thread, so nothing in it takes a lock. */
struct sim_core {
	unsigned int index;
	enum defect defect;    /* DEFECT_NONE unless the chosen defect is on this CPU */
	uint64_t defect_sites; /* calls of defect_once() and defect_every() so far */
	bool blind;	       /* the blind defect is in play: offer it sites */
	bool vary;	       /* --vary is on */
	bool harsh;	       /* and disturbances leave no quiet spells */
	uint64_t vary_seed;    /* the same on every CPU */
	uint64_t random;       /* this CPU's generator */
	struct machine_cpu *host;
};

/* One line on stderr, after "pmucheck-sim: cpu N: " ("pmucheck-sim: " for a null core). */
void sim_say(const struct sim_core *core, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Prepares a core for the options in force; `count` is the number of CPUs in the machine. */
void sim_core_init(struct sim_core *core, unsigned int index, unsigned int count);

#endif
