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

enum line_role {
	LINE_OTHER,
	LINE_OF_REPORT,
	LINE_ENDS_REPORT,
};

/*
 * Receives a line without trailing blanks, which is not NUL-terminated. After a report's end or a
 * stretch of other lines, text that cannot be part of a report is skipped without a call.
 */
typedef enum line_role console_line_fn(void *context, const char *text, size_t size);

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
	bool in_report;
	unsigned int patience; /* lines still to be read one by one before skipping again */
	size_t size;
	char line[CONSOLE_LINE_MAX];
};

/* Takes the next bytes of the capture, which may be cut anywhere, and overwrites them. */
void console_feed(struct console *c, char *bytes, size_t size);

/* Delivers a last line that has no line end. */
void console_end(struct console *c);

#endif
