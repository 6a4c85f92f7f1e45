/* Raw data for the host to read: buffers, as the `dump` setting asks, and a CPU's registers. */
#ifndef LIB_DUMP_H
#define LIB_DUMP_H

#include "lib/cpu_set.h"

/*
 * Names the buffer of a failure, ID-cpuN.SUFFIX, and saves it on the stick. With dump=serial it
 * also goes into the report. If it goes to neither, an excerpt is printed.
 */
void dump_failure(const struct cpu_slot *slot, const char *id);

/* Saves the buffers that dump_failure was not called for. */
void dump_rest(const struct cpu_set *cpus, const char *id);

/* Prints cpu->registers as "# cpuid N:" lines. */
void dump_registers(const struct cpu *cpu);

#endif
