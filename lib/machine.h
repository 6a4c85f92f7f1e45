/*
 * The points that close a report. The checks say whether anything failed; these say whether every
 * unit of every CPU was seen to work, and whether what the user requires was.
 */
#ifndef LIB_MACHINE_H
#define LIB_MACHINE_H

#include "lib/results.h"

/* How many there will be. */
u32 machine_count_points(const struct settings *settings);

/* Takes note of each CPU's result of a check, once waivers have been applied. */
void machine_record(const struct cpu_set *cpus, const struct check_desc *desc);

/* Prints machine.cpus, machine.units and a point for each item of `require`. */
void machine_report(struct cpu_set *cpus, struct counts *counts);

#endif
