/*
 * The failures of several logs, by cause. Failures of one check are alike if their messages differ
 * only in numbers, and those that strike exactly the same machines are taken to have one cause.
 */
#ifndef HOST_CLI_REPORT_CAUSES_H
#define HOST_CLI_REPORT_CAUSES_H

#include "host/cli/report/log.h"

struct cause {
	GPtrArray *logs;
	GPtrArray *points; /* of the first log; the others have their like */
	char *common;	   /* a BIOS, microcode or board that they have and others lack, or NULL */
};

/* A new array of struct cause *, the most widespread first. It refers to the logs. */
GPtrArray *causes_find(struct log *const *logs, size_t count);

/* "a.log, b.log and 7 more", as a new string with at most `most` names. */
char *log_names(const GPtrArray *logs, guint most);

#endif
