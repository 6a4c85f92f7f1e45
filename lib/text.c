#include "lib/text.h"

#define STB_SPRINTF_IMPLEMENTATION
#define STB_SPRINTF_STATIC
#define STB_SPRINTF_NOFLOAT
#define STB_SPRINTF_NOUNALIGNED
#define STB_SPRINTF_MIN 64
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"
#include <stb_sprintf.h>
#pragma GCC diagnostic pop

struct text text_in(char *data, size_t size)
{
	data[0] = '\0';
	return (struct text){ .data = data, .size = size };
}

void text_vadd(struct text *text, const char *format, va_list args)
{
	size_t room = text->size - text->length;
	int wanted = stbsp_vsnprintf(text->data + text->length, (int)room, format, args);

	text->length += MIN((size_t)wanted, room - 1);
}

void text_add(struct text *text, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	text_vadd(text, format, args);
	va_end(args);
}

static bool has_line(const struct text *text, struct span line)
{
	for (struct span rest = { text->data, text->length }; rest.length;)
		if (span_equal(span_cut(&rest, '\n'), line))
			return true;
	return false;
}

void text_add_new_lines(struct text *text, const char *lines)
{
	for (struct span rest = span_of(lines); rest.length;) {
		struct span line = span_cut(&rest, '\n');

		if (!has_line(text, line) && text->length + line.length + 1 < text->size)
			text_add(text, "%.*s\n", SPAN_ARGS(line));
	}
}

struct span span_of(const char *string)
{
	return (struct span){ string, strlen(string) };
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

struct span span_trim(struct span span)
{
	while (span.length && is_blank(span.at[0]))
		span.at++, span.length--;
	while (span.length && is_blank(span.at[span.length - 1]))
		span.length--;
	return span;
}

bool span_equal(struct span a, struct span b)
{
	return a.length == b.length && !strncmp(a.at, b.at, a.length);
}

bool span_is(struct span span, const char *string)
{
	return span_equal(span, span_of(string));
}

bool span_has(struct span span, char c)
{
	for (size_t i = 0; i < span.length; i++)
		if (span.at[i] == c)
			return true;
	return false;
}

struct span span_cut(struct span *rest, char separator)
{
	struct span head = { rest->at, 0 };

	while (head.length < rest->length && head.at[head.length] != separator)
		head.length++;

	size_t used = MIN(head.length + 1, rest->length);

	rest->at += used;
	rest->length -= used;
	return span_trim(head);
}

bool span_next(struct span *list, struct span *item)
{
	while (list->length) {
		*item = span_cut(list, ',');
		if (item->length)
			return true;
	}
	return false;
}

bool span_is_listed(struct span span, const char *list)
{
	struct span rest = span_of(list), item;

	while (span_next(&rest, &item))
		if (span_equal(item, span))
			return true;
	return false;
}

static unsigned digit_value(char c)
{
	if (c >= '0' && c <= '9')
		return (unsigned)(c - '0');
	c |= 'a' - 'A';
	return c >= 'a' && c <= 'f' ? (unsigned)(c - 'a' + 10) : 16;
}

static bool number_in(struct span span, unsigned base, u64 *value)
{
	if (span.length > 2 && span.at[0] == '0' && (span.at[1] == 'x' || span.at[1] == 'X')) {
		span.at += 2;
		span.length -= 2;
		base = 16;
	}
	*value = 0;
	for (size_t i = 0; i < span.length; i++) {
		unsigned digit = digit_value(span.at[i]);

		if (digit >= base || *value > (~0ULL - digit) / base)
			return false;
		*value = *value * base + digit;
	}
	return span.length > 0;
}

bool span_number(struct span span, u64 *value)
{
	return number_in(span, 10, value);
}

bool span_hex(struct span span, u64 *value)
{
	return number_in(span, 16, value);
}

bool span_range(struct span span, bool (*number)(struct span, u64 *), struct range *range)
{
	bool two = span_has(span, '-');

	if (!number(span_cut(&span, '-'), &range->first))
		return false;
	range->last = range->first;
	return !two || (number(span_trim(span), &range->last) && range->first <= range->last);
}
