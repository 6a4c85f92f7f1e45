/*
 * Turns the bytes of a console capture into lines of printable ASCII, in constant memory.
 *
 * Escape sequences, control characters, bytes above 0x7e and conserver's "[-- ... ]" marks are
 * removed, and CR and LF both end a line. Dropping NULs is all that UTF-16 and UTF-32 need, since
 * a report is ASCII. Empty lines are not delivered, and long ones lose their beginning.
 */
#ifndef HOST_CLI_REPORT_CONSOLE_H
#define HOST_CLI_REPORT_CONSOLE_H

#include <stdbool.h>
#include <stddef.h>

#define CONSOLE_LINE_MAX 4096

/*
 * Receives a line, which is not NUL-terminated, and returns whether a
 * report is in progress. Outside one, text that cannot be part of a report is skipped.
 */
typedef bool console_line_fn(void *context, const char *text, size_t size);

enum escape_state {
	ESCAPE_NONE,
	ESCAPE_START,
	ESCAPE_CSI,    /* ESC [ up to a final byte */
	ESCAPE_STRING, /* ESC ] and its like, up to BEL or ESC \ */
};

/* Set the first two members and zero the rest. */
struct console {
	console_line_fn *deliver;
	void *context;

	enum escape_state escape;
	bool after_mark; /* within the line end of a mark */
	char last_control;
	bool in_report;
	size_t unskipped; /* bytes still to be read line by line */
	size_t size;
	size_t new_row; /* where in `line` the cursor was last moved */
	char line[CONSOLE_LINE_MAX + 1];
};

/* Takes the next bytes of the capture, which may be cut anywhere, and overwrites them. */
void console_feed(struct console *c, char *bytes, size_t size);

/* Delivers a last line that has no line end. */
void console_end(struct console *c);

#endif
