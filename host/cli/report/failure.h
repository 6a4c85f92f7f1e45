/* One failure as a log tells it, with the raw buffer that belongs to it. */
#ifndef HOST_CLI_REPORT_FAILURE_H
#define HOST_CLI_REPORT_FAILURE_H

#include "host/cli/report/log.h"

#define BUFFER_SIZE_MAX ((size_t)64 << 20)
#define BUNDLE_BUFFERS "buffers" /* the folder beside a bundle's log */

/* A point tells one failure for each core type. `point` has the details of this one only. */
struct failure {
	struct point point;
	guint64 cpu;
};

/* A new array of struct failure: the points that failed, and the known ones that tell how. */
GArray *log_failures(const struct log *log);

struct buffer {
	char *name;	    /* ID-cpuN.SUFFIX */
	const char *suffix; /* "pt", "pebs4", "bts" */
	size_t focus;	    /* the offset of the fault */
	GBytes *bytes;	    /* the whole buffer, or NULL */
	const char *absent; /* why not */
};

/*
 * Takes the buffer from the log itself, or from its folder on the stick, and verifies it. NULL if
 * the failure names none.
 */
struct buffer *failure_buffer(const struct log *log, const struct failure *failure);
void buffer_free(struct buffer *buffer);

/*
 * For `decode`: opens `path` (- is standard input), and gives a new printable name for it. If it
 * is a log, the descriptor reads the one buffer in it whose suffix starts with `kind` and whose
 * name starts with `wanted`, which may be NULL. Trouble ends the program with STATUS_USAGE.
 */
int buffer_open(const char *path, const char *kind, const char *wanted, char **name);

#define BUFFER_OPTION(text)                                                                        \
	{                                                                                          \
		"buffer", 0, 0, G_OPTION_ARG_STRING, text,                                         \
			"FILE is a log; take this check's buffer from it", "NAME"                  \
	}

#endif
