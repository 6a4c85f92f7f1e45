/* The output formats of `report` and `watch` (docs/reports.md). */
#ifndef HOST_CLI_REPORT_FORMAT_H
#define HOST_CLI_REPORT_FORMAT_H

#include <stdio.h>

#include "host/cli/report/log.h"

/* Writes one or more logs. */
typedef void format_fn(FILE *out, struct log *const *logs, size_t count);

format_fn format_text, format_tap, format_junit, format_json, format_html;

#define FORMAT_NAMES "text|tap|junit|json|html"

/* NULL means text. An unknown name ends the program with STATUS_USAGE. */
format_fn *format_find(const char *name);

/* Writes to standard output, names any damage on standard error, and returns the verdict. */
enum exit_status format_write(format_fn *format, struct log *const *logs, size_t count);

enum outcome worst_outcome(struct log *const *logs, size_t count);

/* "key: value" or the bare value, as a new string. */
char *remark_text(const struct remark *remark);

/* fprintf, with every argument escaped for XML and HTML. */
void markup_printf(FILE *out, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
