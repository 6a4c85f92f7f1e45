/* The output formats of `report` and `watch` (docs/reports.md). */
#ifndef HOST_CLI_REPORT_FORMAT_H
#define HOST_CLI_REPORT_FORMAT_H

#include <stdio.h>

#include "host/cli/report/log.h"

/* Writes one or more logs. */
typedef void format_fn(FILE *out, struct log *const *logs, size_t count);

format_fn format_text, format_tap, format_junit, format_json, format_html;

#define FORMAT_NAMES "text|tap|junit|json|html"

enum format {
	FORMAT_TEXT,
	FORMAT_TAP,
	FORMAT_JUNIT,
	FORMAT_JSON,
	FORMAT_HTML,
	FORMAT_COUNT
};

#define FORMAT_OPTION(text)                                                                        \
	{                                                                                          \
		"format", 'f', 0, G_OPTION_ARG_STRING, text, "What to write (text)", FORMAT_NAMES  \
	}

/* NULL means text. An unknown name ends the program with STATUS_USAGE. */
enum format format_find(const char *name);

/* Writes to standard output, names any damage on standard error, and returns the verdict. */
enum exit_status format_write(enum format format, struct log *const *logs, size_t count);

enum outcome worst_outcome(struct log *const *logs, size_t count);

/* New strings: "3 of 30 machines failed", and "26 passed, 3 failed, 1 incomplete". */
char *describe_answer(struct log *const *logs, size_t count);
char *describe_outcomes(struct log *const *logs, size_t count);

static inline const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

/* For a terminal: a log's verdict line, some of its facts, and a point's details. */
void print_verdict(FILE *out, const struct log *log);
void print_facts(FILE *out, int indent, const struct log *log,
		 bool (*wanted)(const struct remark *));
void print_details(FILE *out, int indent, const struct point *point);

/* "key: value" or the bare value, as a new string. */
char *remark_text(const struct remark *remark);

/* A new copy of a printable name, in which a TAP parser will find no directive. */
char *tap_name(const char *name);

/* fprintf, with every argument escaped for XML and HTML. */
void markup_printf(FILE *out, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
