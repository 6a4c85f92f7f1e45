/* Bounded text. What does not fit is cut off; the result always ends in a NUL. */
#ifndef LIB_TEXT_H
#define LIB_TEXT_H

#include <stdarg.h>

#include "lib/base.h"

struct text {
	char *data;
	size_t size;
	size_t length;
};

struct text text_in(char *data, size_t size);
#define TEXT(array) text_in(array, sizeof(array))

/* Appends as printf would, without floating point. */
void text_add(struct text *text, const char *format, ...) PRINTF(2, 3);
void text_vadd(struct text *text, const char *format, va_list args) PRINTF(2, 0);

/* Appends those of the lines that the text lacks, each whole or not at all. */
void text_add_new_lines(struct text *text, const char *lines);

/* A stretch of a string, not terminated. Print it with "%.*s" and SPAN_ARGS. */
struct span {
	const char *at;
	size_t length;
};
#define SPAN_ARGS(span) (int)(span).length, (span).at

struct span span_of(const char *string);
struct span span_trim(struct span span);
bool span_equal(struct span a, struct span b);
bool span_is(struct span span, const char *string);
bool span_has(struct span span, char c);

/* Returns what precedes the first `separator`, trimmed, and leaves in *rest what follows it. */
struct span span_cut(struct span *rest, char separator);

/* The next item of a comma-separated list, trimmed; false at the end. Skips empty items. */
bool span_next(struct span *list, struct span *item);

bool span_is_listed(struct span span, const char *list);

/* Decimal, or hexadecimal after 0x. False for anything else, and on overflow. */
bool span_number(struct span span, u64 *value);
bool span_hex(struct span span, u64 *value); /* the 0x is optional */

/* "N" or "FIRST-LAST", each read by span_number or span_hex. */
struct range {
	u64 first, last;
};
bool span_range(struct span span, bool (*number)(struct span, u64 *), struct range *range);

static inline bool range_has(struct range range, u64 value)
{
	return value >= range.first && value <= range.last;
}

#endif
