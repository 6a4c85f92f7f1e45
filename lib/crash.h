/*
 * Remembers across a reset which checks were started and never finished, so that the next boot
 * fails them without running them. A run that reaches its end forgets them all.
 */
#ifndef LIB_CRASH_H
#define LIB_CRASH_H

#include "lib/base.h"

void crash_load(void);

/* How many earlier boots ended during it. */
unsigned crash_count(const char *id);

/* Call before anything that might take the machine down. Replaces the last; NULL is none. */
void crash_expect(const char *id);

void crash_forget(void);

#endif
