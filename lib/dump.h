/* Raw buffers, as the `dump` setting asks. Each is saved once, as ID-cpuN.SUFFIX. */
#ifndef LIB_DUMP_H
#define LIB_DUMP_H

#include "lib/cpu_set.h"

/* Saves the buffer of a failure and says where, or else prints an excerpt of it. */
void dump_failure(const struct cpu_slot *m, const char *id);

/* Saves the buffers that dump_failure was not called for. */
void dump_rest(const struct cpu_set *cpus, const char *id);

#endif
