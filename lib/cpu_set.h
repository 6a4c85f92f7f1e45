/* The CPUs of a run, and how a check gets onto all of them. */
#ifndef LIB_CPU_SET_H
#define LIB_CPU_SET_H

#include "lib/plan.h"
#include "lib/series.h"

/* What the checks of one unit's output have shown on a CPU. */
struct unit_record {
	bool applies; /* one of them did not skip */
	bool passed;
	bool excused; /* an erratum forbade one of them, or showed in it */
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
	u64 last_round;
	struct check check;
	struct check_state state,
		spare; /* the spare is for work that must leave the result alone */
	struct check_link link;

	/* The run so far. */
	struct unit_record units[UNIT_COUNT];
	bool passed[CHECKS_MAX];

	struct series series;
};

struct cpu_set {
	const struct settings *settings;
	struct cpu_slot *slots[MAX_CPUS];
	u32 count;
	u32 timeout;	 /* seconds for one run of a check */
	u64 first_round; /* of the current dispatch */
	u32 rounds;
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
void cpu_set_run(struct cpu_set *cpus, const struct check_desc *desc, enum role role);

/*
 * The same for a soak. The other CPUs run rounds from `first` on, until any of them has run `count`
 * or failed. The boot CPU runs only the first.
 */
void cpu_set_run_rounds(struct cpu_set *cpus, const struct check_desc *desc, u64 first, u32 count);

/* Around the many runs of a soak or `repeat`. */
void cpu_set_begin_series(const struct cpu_set *cpus);
void cpu_set_end_series(const struct cpu_set *cpus);

/* "0-3,8" for the CPUs from *next on that `chosen` accepts, as far as `list` has room. */
typedef bool slot_test(const struct cpu_slot *slot, const void *arg);
void cpu_set_list(const struct cpu_set *cpus, u32 *next, slot_test *chosen, const void *arg,
		  struct text *list);

#endif
