/* Turns the results of all CPUs into one test point, whose length does not grow with their number.
 */
#ifndef LIB_RESULTS_H
#define LIB_RESULTS_H

#include "lib/cpu_set.h"

/* Applies the waivers, prints the point with its comments, saves the dumps. Returns its verdict. */
enum verdict results_report(const struct cpu_set *cpus, const struct check_desc *desc, u32 number);

/* The line of a test point alone. */
void results_print_point(enum verdict verdict, u32 number, const char *name, const char *reason);

/* The header's lines for each core type. */
void results_describe_types(const struct cpu_set *cpus);

#endif
