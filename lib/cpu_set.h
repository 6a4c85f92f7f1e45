/* The CPUs of a run, and how a check gets onto all of them. */
#ifndef LIB_CPU_SET_H
#define LIB_CPU_SET_H

#include "lib/lifecycle.h"

/* One CPU that the settings chose. */
struct member {
	struct cpu cpu;
	const struct member *type; /* the first member of its core type */
	bool lost;		   /* it never started, or stopped answering */

	/* The current check. */
	bool judged; /* it has a result, which is this one: */
	struct result *result;

	/* The current dispatch. */
	enum {
		MEMBER_IDLE,
		MEMBER_CALLED,
		MEMBER_WORKING
	} volatile status;
	enum role role;
	struct check check;
	struct check_state state,
		spare; /* the spare is for work that must leave the result alone */
	struct check_link link;

	/* The soak so far. */
	u64 rounds_passed;
	char known[160];
};

struct crew {
	const struct settings *settings;
	struct member *members[MAX_CPUS];
	u32 count;
	char trouble[160]; /* why some chosen CPUs are not working members; else empty */
};

/*
 * Allocates for the chosen CPUs and identifies each. With `boot_only`, the others are not started.
 * The crew lasts until the machine is left.
 */
void crew_start(struct crew *crew, const struct settings *settings, bool boot_only);

/* Whether any working CPU has all that the check needs. */
bool crew_can_run(const struct crew *crew, const struct check_desc *desc);

/* Gives every working member a result: the other CPUs together, then the boot CPU. */
void crew_run(struct crew *crew, const struct check_desc *desc, enum role role, u64 round);

/* "0-3,8" for the members from *next on that `chosen` accepts, as far as `list` has room. */
typedef bool member_test(const struct member *member, const void *arg);
void crew_list(const struct crew *crew, u32 *next, member_test *chosen, const void *arg,
	       struct text *list);

#endif
