/* Runs the soak check round after round, until the time is up or a round fails. */
#ifndef LIB_SOAK_H
#define LIB_SOAK_H

#include "lib/cpu_set.h"

/* Prints heartbeats and the totals, and leaves each CPU the result to report. */
void soak_run(struct cpu_set *cpus, const struct check_desc *desc);

#endif
