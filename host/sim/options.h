/* The plugin's arguments. */
#ifndef SIM_OPTIONS_H
#define SIM_OPTIONS_H

#include "host/sim/catalogue.h"

#define SIM_MAX_CORE_TYPES 8
#define SIM_MAX_START_BYTES 64

enum sim_switch {
	SIM_AUTO,
	SIM_OFF,
	SIM_ON
};

struct sim_options {
	const char *cpus[SIM_MAX_CORE_TYPES];
	size_t cpu_count;
	bool has_defect;
	struct sim_defect_choice defect;
	uint64_t more_often; /* 0 if not given */
	const char *census;
	bool vary, harsh;
	uint64_t vary_seed;
	uint8_t start_at[SIM_MAX_START_BYTES];
	size_t start_size;
	bool pause, stats, audit, shared_tsc, reset;
	enum sim_switch x2apic;
	unsigned int core_mhz; /* 0 if not given */
	unsigned int threads;  /* per core; 0 if not given */
};

/* The options in force. */
extern struct sim_options sim_options;

/* Adds one KEY=VALUE, which must outlive the options. The error is one line for the user. */
bool sim_options_add(struct sim_options *options, const char *argument, GError **error);

#endif
