/* Running a check, once or as often as `repeat` says. */
#ifndef LIB_REPEAT_H
#define LIB_REPEAT_H

#include "lib/results.h"

/* Says that the check is about to run, in the log, on the screen and to the next boot. */
void announce_check(const struct check_desc *desc, u32 done, u32 planned);

/* Runs a check `repeat=N` times, or once, and reports it with its first failure. */
void repeat_check(struct cpu_set *cpus, const struct check_desc *desc, struct counts *counts);

/*
 * `repeat=fail`: runs the planned checks round and round until one fails, then reports and returns
 * that one. NULL if none of them can fail here, because all skip.
 */
const struct check_desc *repeat_until_failure(struct cpu_set *cpus, struct counts *counts,
					      u32 planned);

#endif
