/* The firmware's main job: plan the checks, run them on every CPU, and report. */
#ifndef LIB_RUNNER_H
#define LIB_RUNNER_H

#include "lib/settings.h"

/* From best to worst. */
enum outcome {
	OUTCOME_PASS,
	OUTCOME_SKIP,	    /* nothing was exercised */
	OUTCOME_ERROR,	    /* the settings or the set-up were refused */
	OUTCOME_INCOMPLETE, /* only a reader of a log finds this */
	OUTCOME_FAIL,
	OUTCOME_COUNT,
};

static inline const char *outcome_name(enum outcome outcome)
{
	static const char *const names[] = { "PASS", "SKIP", "ERROR", "INCOMPLETE", "FAIL" };

	return names[outcome];
}

/* Prints the whole report. The platform then shows the outcome, pauses and leaves. */
enum outcome runner_main(struct settings *settings);

#endif
