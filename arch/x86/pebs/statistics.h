/* Rules that hold only for most records: where the data came from, and how long it took. */
#ifndef ARCH_X86_PEBS_STATISTICS_H
#define ARCH_X86_PEBS_STATISTICS_H

#include "arch/x86/pebs/sampler.h"

/*
 * A rule fails if fewer than a quarter of this many records, or more, obey it. If each does with a
 * chance of 80%, independently, that happens less than once in 10^11.
 */
#define STATISTICS_RECORDS 32

/* Repeats a run until that many records have come, and adds them up. */
struct pebs_summary statistics_gather(struct sampler *s, const struct pebs_run *run);

void statistics_expect(struct check *t, const struct pebs_summary *sum, u64 obeying,
		       const char *rule);

/*
 * Drives each field that the run's status word has both ways, with a loop for each: data in L1,
 * flushed lines, unseen pages, and locked accesses.
 */
void statistics_status(struct sampler *s, struct pebs_run run, const struct loop *far);

#endif
