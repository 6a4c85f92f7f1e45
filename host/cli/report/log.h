/* The results in a log, as the output formats need them. */
#ifndef HOST_CLI_REPORT_LOG_H
#define HOST_CLI_REPORT_LOG_H

#include "host/cli/report/scan.h"
#include "lib/text.h"

#define LOGS_MAX 10000

/* From best to worst. */
enum point_verdict {
	POINT_PASS,
	POINT_SKIP,
	POINT_KNOWN,
	POINT_INCONCLUSIVE,
	POINT_UNFINISHED, /* it started, and the report ends there */
	POINT_FAIL,
	POINT_VERDICT_COUNT
};

const char *point_verdict_name(enum point_verdict verdict);

/* A comment. `key` is what precedes its ": ", or empty. */
struct remark {
	const char *key, *value;
};

struct point {
	const char *id;
	const char *reason; /* after SKIP or XFAIL, or empty */
	enum point_verdict verdict;
	const struct remark *details;
	size_t detail_count;
	bool partial;  /* it passed or is known, but was skipped or inconclusive on some CPUs */
	bool left_out; /* some of its cases were not run */
};

/* "also: skip on 4-7: reason": some CPUs gave another verdict than their point. */
struct exception {
	enum point_verdict verdict;
	struct span cpus;
	const char *reason;
};

/* One boot of a capture: the worst, unless another was asked for. */
struct log {
	char *name; /* printable */
	char *path; /* of its file, or NULL */
	enum outcome outcome;
	char *problem; /* why the boot is incomplete, damaged or refused, or NULL */
	bool intact;   /* the checksum holds */
	guint64 boot, boots, outcomes[OUTCOME_COUNT];
	char *text; /* the report without noise */

	struct point *points;
	size_t point_count, counts[POINT_VERDICT_COUNT], partial, left_out;
	struct remark *facts; /* about the machine and the run */
	size_t fact_count;

	char *strings;
	struct remark *details;
};

/* The boot that an ended scan kept. Without one, the log is incomplete and has no points. */
struct log *log_from_scan(const char *name, const struct scan *scan);

/*
 * Reads a file, or standard input for "-". `boot` is a number, BOOT_WORST or BOOT_LAST. Ends the
 * program with STATUS_USAGE if the file or its encoding cannot be read.
 */
struct log *log_read(const char *path, guint64 boot);

/* Adds to `logs` that file, or the logs in a folder and below it, in the order of their names. */
void log_read_all(const char *path, guint64 boot, GPtrArray *logs);

/* The value of --boot, which may be NULL. */
guint64 log_parse_boot(const char *text);

#define LOG_BOOT_OPTION(text)                                                                      \
	{                                                                                          \
		"boot", 0, 0, G_OPTION_ARG_STRING, text,                                           \
			"Take the Nth or last boot of a log, not the worst", "N|last"              \
	}

void log_free(struct log *log);

/* The value of the first remark whose key is `key`, or NULL. */
const char *remark_find(const struct remark *remarks, size_t count, const char *key);
const char *log_fact(const struct log *log, const char *key);
const char *point_detail(const struct point *point, const char *key);

bool remark_exception(const struct remark *remark, struct exception *out);

/* Whether it holds a buffer's bytes or a CPU's registers, which are for programs to read. */
bool remark_is_raw(const struct remark *remark);

/* Why a log must not look green whatever its points say, or NULL. */
const char *log_complaint(const struct log *log);

/* New strings: "3 passed, 1 failed", and "boot 2 of 3 (2 PASS, 1 FAIL)" or NULL for a lone boot. */
char *log_describe_counts(const struct log *log);
char *log_describe_boots(const struct log *log);

#endif
