/* Recognises a line of a report behind whatever a console has put before it. */
#ifndef HOST_CLI_REPORT_TAPLINE_H
#define HOST_CLI_REPORT_TAPLINE_H

#include <stdbool.h>
#include <string.h>

#include "lib/report.h"

#define TAP_FORMAT "# pmucheck format "
#define TAP_LABEL "# label:"
#define TAP_START "# start "
#define TAP_STARTING_CPUS "# starting the other CPUs" /* before the report */
#define TAP_DETAIL "#   "
#define TAP_SIMULATED "# simulated: "
#define TAP_BAIL "Bail out!"
#define TAP_CHECKSUM_DIGITS 8
#define TAP_LAST_LINE_ROWS 200 /* the most that a terminal can make of the last line */

enum tap_kind {
	TAP_LINE_NOISE,
	TAP_LINE_VERSION,
	TAP_LINE_PLAN,
	TAP_LINE_OK,
	TAP_LINE_NOT_OK,
	TAP_LINE_COMMENT,
	TAP_LINE_BAIL,
};

struct tap_line {
	enum tap_kind kind;
	const char *text; /* not NUL-terminated */
	size_t size;
};

struct tap_line tap_line_find(const char *text, size_t size);

/* The version line, if the text ends with it whatever comes before; otherwise noise. */
struct tap_line tap_line_find_version(const char *text, size_t size);

static inline bool tap_line_starts(const struct tap_line *line, const char *prefix)
{
	return line->size >= strlen(prefix) && !memcmp(line->text, prefix, strlen(prefix));
}

/* Whether no program but pmucheck would write this line. */
bool tap_line_is_ours(const struct tap_line *line);

/* Whether pmucheck is known to write lines of this form. With `any_key`, any "# key: " will do. */
bool tap_line_is_familiar(const struct tap_line *line, bool any_key);

/* Whether a string begins as a report's lines do, and not as a later part of one would. */
bool tap_line_begins(const char *text);

#endif
