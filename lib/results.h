/* Turns the results of all CPUs into one test point. */
#ifndef LIB_RESULTS_H
#define LIB_RESULTS_H

#include "lib/cpu_set.h"
#include "lib/selector.h"

/* Of the points so far. */
struct counts {
	u32 points;
	u32 verdicts[VERDICT_FAIL + 1];
	u32 exercised;
	u32 partial; /* passed or known on some CPUs, and skipped or inconclusive on others */
};

/*
 * Applies the waivers, prints the point with its comments, saves the dumps and counts it. A point
 * that is no check has a descriptor with an id alone.
 */
void results_report(const struct cpu_set *cpus, const struct check_desc *desc,
		    struct counts *counts);
void results_report_unwaived(const struct cpu_set *cpus, const struct check_desc *desc,
			     struct counts *counts);

bool results_any(const struct cpu_set *cpus, enum verdict verdict);
bool results_all_skipped(const struct cpu_set *cpus);

/* Whether the check failed on some CPU that no waiver covers. */
bool results_failed(const struct cpu_set *cpus, const char *id);

/* Prints and counts a point that no CPU has a result for. A failure's reason is not printed. */
void results_point(struct counts *counts, enum verdict verdict, const char *name,
		   const char *reason);

void results_describe_waiver(const struct selector *waiver, struct text *reason);

/* The header's lines for each core type. */
void results_describe_types(const struct cpu_set *cpus);

#endif
