/*
 * Reads a console capture in one pass and bounded memory. Reports that are intact as they stand
 * are counted at once; the text around any other is kept and handed to recover().
 */
#ifndef HOST_CLI_REPORT_CAPTURE_H
#define HOST_CLI_REPORT_CAPTURE_H

#include "host/cli/report/recover.h"
#include "host/cli/report/scan.h"

struct capture {
	struct scan *result; /* the boots so far. Its `wanted` and `on_boot` may be set */
	struct scan *live;   /* reads each line as it comes. Its `on_line` may be set */

	struct console console;
	GString *unsettled; /* the lines that `result` has not been given */
	size_t noise_start; /* after the last of them that may be a report's */
	struct cut_search format_line;
	unsigned int reports; /* format lines among those, whole or cut */
	bool damaged, closed; /* a boot among them is, and has reached its last line */
	unsigned int lines_after_close;
	bool intact; /* the latest line ended an intact boot */
};

struct capture *capture_new(void);
void capture_free(struct capture *c);

/* Takes the next bytes, and overwrites them. */
void capture_feed(struct capture *c, char *bytes, size_t size);

/*
 * For a live console: counts a report whose last line was cut, if it is now intact. With `quiet`,
 * nothing more is coming, so it counts a damaged one too.
 */
void capture_pause(struct capture *c, bool quiet);

/* Ends the capture. A boot in progress counts as cut short. */
void capture_end(struct capture *c);

#endif
