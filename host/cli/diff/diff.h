/* What changed between two sets of logs. */
#ifndef HOST_CLI_DIFF_DIFF_H
#define HOST_CLI_DIFF_DIFF_H

#include "host/cli/report/format.h"

/* In the order in which they are shown. */
enum finding_kind {
	FINDING_CHANGE,	   /* of the BIOS, microcode, capabilities, build or settings */
	FINDING_UNREACHED, /* the update passed this machine by */
	FINDING_REGRESSION,
	FINDING_FIX,
	FINDING_STILL_FAILING,
	FINDING_DAMAGE,
	FINDING_KINDS
};

struct finding {
	enum finding_kind kind;
	char *subject; /* a check's id, a unit, "bios", "cpus", "machine", ... */
	char *where;   /* " on the E-cores", or empty for the whole machine */
	char *text;
	const struct point *point; /* a new failure, for its details; else NULL */
	const struct pair *pair;
};

/* One machine. It is missing if it has no `after`, and new if it has no `before`. */
struct pair {
	const struct log *before, *after;
	char *name;
	const char *matched_by;
	const char *where; /* the core type now being compared, or NULL */
	GPtrArray *findings;
	size_t counts[FINDING_KINDS];
};

/* The logs of one operand, and the folder that their names are relative to. */
struct side {
	const char *path;
	GPtrArray *logs;
};

struct diff {
	struct side before, after;
	GPtrArray *pairs;
	size_t machines[FINDING_KINDS]; /* with a finding of that kind */
};

/* Fills in the rest from the two sides. */
void diff_run(struct diff *diff);
void diff_clear(struct diff *diff);

/* Its steps. Each adds to diff->pairs or to their findings. */
void diff_pair_machines(struct diff *diff);
void diff_compare(struct pair *pair);
void diff_compare_facts(struct pair *pair);
void diff_find_unreached(struct diff *diff);

/* The finding concerns the core type that pair->where names. */
struct finding *pair_add(struct pair *pair, enum finding_kind kind, const char *subject,
			 const char *format, ...) G_GNUC_PRINTF(4, 5);

/* Makes one finding of those that are alike on all of a machine's core types. */
void pair_merge_core_types(struct pair *pair, size_t types);

/* FAIL for a regression, else INCOMPLETE for damage, else PASS. */
enum outcome diff_outcome(const struct diff *diff);

void diff_write(FILE *out, enum format format, const struct diff *diff);

#endif
