/* The CPUs of a run, and how a check gets onto all of them. */
#ifndef LIB_CPU_SET_H
#define LIB_CPU_SET_H

#include "lib/lifecycle.h"
#include "lib/plan.h"

/* What the checks of one unit's output have shown on a CPU. */
struct unit_record {
	bool applies; /* one of them did not skip */
	bool passed;
	bool unsafe;
};

/* One CPU that the settings chose. */
struct cpu_slot {
	struct cpu cpu;
	const struct cpu_slot *type; /* the first CPU of its core type */
	bool lost;		     /* it never started, or stopped answering */

	/* The current check. */
	bool judged; /* it has a result, which is this one: */
	struct result *result;

	/* The current dispatch. */
	enum {
		SLOT_IDLE,
		SLOT_CALLED,
		SLOT_WORKING
	} volatile status;
	enum role role;
	struct check check;
	struct check_state state,
		spare; /* the spare is for work that must leave the result alone */
	struct check_link link;

	/* The run so far. */
	struct unit_record units[UNIT_COUNT];
	bool passed[CHECKS_MAX];

	/* The current series of runs of one check. */
	bool passed_once;
	char known[160];
};

struct cpu_set {
	const struct settings *settings;
	struct cpu_slot *slots[MAX_CPUS];
	u32 count;
	bool others_left_alone; /* starting them hung an earlier boot */
};

/*
 * Allocates for the chosen CPUs and identifies each. With `boot_only`, the others are not started.
 * The set lasts until the machine is left. With too little memory it refuses the settings.
 */
void cpu_set_start(struct cpu_set *cpus, struct settings *settings, bool boot_only);

/* Whether any working CPU has all that the check needs. */
bool cpu_set_can_run(const struct cpu_set *cpus, const struct check_desc *desc);

/* Gives every working CPU a result: the other CPUs together, then the boot CPU. */
void cpu_set_run(struct cpu_set *cpus, const struct check_desc *desc, enum role role, u64 round);

/*
 * A soak or `repeat` runs a check many times. Add each run. Unless the last one failed, the end
 * gives each CPU the verdict of them all: known if any was, or else a pass if any was.
 */
void cpu_set_begin_series(const struct cpu_set *cpus);
void cpu_set_add_to_series(const struct cpu_set *cpus);
void cpu_set_end_series(const struct cpu_set *cpus);

/* "0-3,8" for the CPUs from *next on that `chosen` accepts, as far as `list` has room. */
typedef bool slot_test(const struct cpu_slot *CPU, const void *arg);
void cpu_set_list(const struct cpu_set *cpus, u32 *next, slot_test *chosen, const void *arg,
		  struct text *list);

#endif
