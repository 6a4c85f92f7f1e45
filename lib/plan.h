/* The checks of this firmware, and which of them the settings choose. */
#ifndef LIB_PLAN_H
#define LIB_PLAN_H

#include "lib/catalogue.h"
#include "lib/check.h"

#define CHECKS_MAX 512

extern const struct check_desc checks_start[], checks_end[];

#define for_each_check(desc)                                                                       \
	for (const struct check_desc *(desc) = checks_start; (desc) < checks_end; (desc)++)

static inline bool is_planned(const struct settings *s, const struct check_desc *desc)
{
	if (globs_match(s->value[KEY_SKIP], desc->id))
		return false;
	if (desc->setting == KEY_SOAK)
		return s->soak || s->soak_round;
	if (desc->setting != KEY_NONE)
		return s->value[desc->setting][0];
	return !s->value[KEY_RUN][0] || globs_match(s->value[KEY_RUN], desc->id);
}

#endif
