/* What a log says about its machine: its core types, and how each check and unit did on them. */
#ifndef HOST_CLI_REPORT_MACHINE_H
#define HOST_CLI_REPORT_MACHINE_H

#include "host/cli/report/log.h"

/* The CPUs that share a "# cpu" and a "# caps" line. */
struct cpu_group {
	const char *name, *caps;
	GString *list; /* "0-3,8" */
	unsigned int first, count;
	guint8 members[MAX_CPUS / 8];
};

/* A new array of struct cpu_group, which refers to the log. */
GArray *machine_groups(const struct log *log);

/* The group that has this CPU, or NULL. */
const struct cpu_group *machine_group_of(const GArray *groups, guint64 cpu);

/* What follows "KEY=" among words between blanks, up to the next blank. Empty if absent. */
struct span word_value(const char *words, const char *key);

/* The verdicts of a point on the group's CPUs, a bit each; `reason` is that of one not passed. */
unsigned int point_verdicts_on(const struct point *point, const struct cpu_group *group,
			       const char **reason);

/* New strings: "0x12" or "0x12, 0x2c"; and the processors' names without their numbers. */
char *machine_microcode(const struct log *log);
char *machine_processor(const struct log *log);

/* Whether a remark tells kinds of machine apart: the board, BIOS, hypervisor, CPU or build. */
bool remark_tells_kind(const struct remark *remark);

/* Whether it names one machine or run: the label, serial number, UUID or asset tag. */
bool remark_tells_identity(const struct remark *remark);

/* The remarks that tell the kind, a line each, as a new string. */
char *machine_kind(const struct log *log);

/* Checks fall into families by their ids: one for each unit, and a few others. */
#define CHECK_FAMILIES 13

unsigned int check_family(const char *id);
const char *check_family_name(unsigned int family);

/* Whether it passes also where its unit is absent. */
bool check_shows_absence(const char *id);

/* Whether a pass shows hardware at work, and not its absence or a property of the run. */
bool check_exercises(const char *id);

#endif
