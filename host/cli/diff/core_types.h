/* The core types of one machine, before and after. */
#ifndef HOST_CLI_DIFF_CORE_TYPES_H
#define HOST_CLI_DIFF_CORE_TYPES_H

#include "host/cli/report/machine.h"

struct core_match {
	const struct cpu_group *before, *after;
	char *where; /* " on the E-cores" or " on CPUs 4-7"; empty if the machine has one type */
};

struct core_types {
	GArray *before, *after; /* struct cpu_group */
	GArray *matches;	/* struct core_match, one for each of `after` */
};

/* A log that names no CPU counts as having one type. */
struct core_types core_types_match(const struct log *before, const struct log *after);
void core_types_clear(struct core_types *types);

/* Whether the processor has the same kinds of core, but no CPU of this one is checked any more. */
bool core_type_is_gone(const struct core_types *types, const struct cpu_group *before);

#endif
