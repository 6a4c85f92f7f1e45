/* The checks of both architectures, in the order of their ids, and the globs that select them. */
#ifndef LIB_CATALOGUE_H
#define LIB_CATALOGUE_H

#include "lib/text.h"

/* The points that every report has beside its checks. Only `waive` can name them. */
#define POINT_CPUS "machine.cpus"
#define POINT_UNITS "machine.units"

extern const char *const catalogue_ids[]; /* ends with NULL */
#if __STDC_HOSTED__
extern const char *const catalogue_summaries[];
#endif

/* `*` is any run of characters and `?` any one. A glob also matches every id below it. */
bool glob_matches(struct span glob, const char *id);

/* The same for any glob of a comma-separated list. */
bool globs_match(const char *globs, const char *id);

bool catalogue_has(struct span glob);

#endif
