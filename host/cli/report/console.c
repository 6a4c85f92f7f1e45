/* Console noise. Captures run to gigabytes, so text far from any sign of a report is skipped. */
#include "host/cli/report/console.h"

#include <glib.h>
#include <string.h>

#include "host/cli/report/tapline.h"

#define ESC '\033'
/* Bytes that are read line by line around a hint, since not every line of a report has one. */
#define BEFORE_HINT 1024
#define AFTER_HINT 8192
#define VERSION_HINT "version 13"

/* One call of console_feed. Each search runs again only once the position has passed its result. */
struct chunk {
	const char *end;
	const char *hash, *version; /* the next hints */
	const char *odd_byte, *cr;
};

static bool is_line_end(char c)
{
	return c == '\n' || c == '\r';
}

static const char *find(const char *p, const char *end, char c)
{
	const char *found = memchr(p, c, (size_t)(end - p));

	return found ? found : end;
}

static bool is_odd(char c)
{
	return ((unsigned char)(c - ' ') > '~' - ' ') & (c != '\n') & (c != '\r');
}

/* The next byte that is neither printable nor a line end. The compiler vectorizes a whole block. */
static const char *find_odd_byte(const char *p, const char *end)
{
	enum {
		BLOCK = 64
	};

	for (; end - p >= BLOCK; p += BLOCK) {
		unsigned char any = 0;

		for (int i = 0; i < BLOCK; i++)
			any |= is_odd(p[i]);
		if (any)
			break;
	}
	while (p < end && !is_odd(*p))
		p++;
	return p;
}

static const char *end_of_plain_text(struct chunk *chunk, const char *p)
{
	if (chunk->odd_byte <= p)
		chunk->odd_byte = find_odd_byte(p, p + MIN(chunk->end - p, AFTER_HINT));
	if (chunk->cr <= p)
		chunk->cr = find(p, chunk->end, '\r');
	return find(p, MIN(chunk->odd_byte, chunk->cr), '\n');
}

/* The next "# " or version line, however a terminal may have cut it, or else the chunk's end. */
static const char *find_hint(struct chunk *chunk, const char *p)
{
	const char *end = chunk->end;

	if (chunk->hash <= p) {
		chunk->hash = find(p, end, '#');
		while (end - chunk->hash > 1 && g_ascii_isalnum(chunk->hash[1]))
			chunk->hash = find(chunk->hash + 1, end, '#');
	}
	if (chunk->version <= p) {
		chunk->version =
			memmem(p, (size_t)(chunk->hash - p), VERSION_HINT, strlen(VERSION_HINT));
		chunk->version = chunk->version ? chunk->version : chunk->hash;
	}
	return chunk->version;
}

/* Passes over whole lines, from the start of one, to shortly before the next hint. */
static const char *skip_noise(struct console *c, struct chunk *chunk, const char *p)
{
	const char *hint = find_hint(chunk, p), *start = hint - MIN(hint - p, BEFORE_HINT);

	while (start > p && !is_line_end(start[-1]))
		start--;
	c->unskipped = (size_t)(hint - start) + (hint < chunk->end ? AFTER_HINT : 1);
	return start;
}

static size_t drop_nuls(char *bytes, size_t size)
{
	char *out = memchr(bytes, 0, size);

	if (!out)
		return size;
	for (const char *in = out; in < bytes + size; in++) {
		*out = *in;
		out += *out != 0;
	}
	return (size_t)(out - bytes);
}

static void append(struct console *c, const char *text, size_t size)
{
	const size_t keep = CONSOLE_LINE_MAX / 2;

	if (size > keep) {
		text += size - keep;
		size = keep;
		c->size = c->new_row = 0;
	} else if (c->size + size > CONSOLE_LINE_MAX) {
		memmove(c->line, c->line + c->size - keep, keep);
		c->size = keep;
		c->new_row = 0;
	}
	memcpy(c->line + c->size, text, size);
	c->size += size;
}

static void deliver(struct console *c, const char *text, size_t size)
{
	if (size)
		c->in_report = c->deliver(c->context, text, size);
}

/* Ends the line where the cursor was sent elsewhere, if a report's line begins there. */
static void split_at_new_row(struct console *c)
{
	size_t at = c->new_row;

	c->line[c->size] = '\0';
	if (at && at < c->size && tap_line_begins(c->line + at) &&
	    !(at >= 4 && !memcmp(c->line + at - 4, "not ", 4))) {
		deliver(c, c->line, at);
		memmove(c->line, c->line + at, c->size -= at);
	}
}

/*
 * conserver writes its marks, each with a line end of its own, wherever the console happens to be.
 * Removes one from the end of the line so far.
 */
static bool remove_mark(struct console *c)
{
	const char *mark;

	if (!c->size || c->line[c->size - 1] != ']')
		return false;
	mark = memmem(c->line, c->size, "[-- ", 4);
	if (!mark)
		return false;
	/* Of a mark on a line of its own, a time stamp is left, which precedes the next line. */
	c->size = (size_t)(mark - c->line);
	return true;
}

static enum escape_state escape_next(enum escape_state state, char byte)
{
	if (byte == ESC)
		return ESCAPE_START;
	if (is_line_end(byte))
		return ESCAPE_NONE;
	if (state == ESCAPE_STRING)
		return byte == '\a' ? ESCAPE_NONE : state;
	if (state == ESCAPE_CSI)
		return byte >= '@' ? ESCAPE_NONE : state;
	if (byte == '[')
		return ESCAPE_CSI;
	if (byte == ']' || byte == 'P')
		return ESCAPE_STRING;
	return byte >= ' ' && byte <= '/' ? state : ESCAPE_NONE;
}

/* Takes one byte that is not plain text. */
static void control(struct console *c, char byte)
{
	bool in_mark_end = c->after_mark;
	bool no_break_space = c->last_control == '\xc2' && byte == '\xa0'; /* from a web page */

	c->after_mark = false;
	c->last_control = byte;
	if (is_line_end(byte)) {
		c->escape = ESCAPE_NONE;
		if (in_mark_end || remove_mark(c))
			c->after_mark = byte == '\r';
		else
			console_end(c);
	} else if (c->escape || byte == ESC) {
		if (c->escape == ESCAPE_CSI && strchr("HfE", byte) && c->size > c->new_row + 1) {
			split_at_new_row(c);
			c->new_row = c->size;
		}
		c->escape = escape_next(c->escape, byte);
	} else if (byte == '\t' || no_break_space) {
		append(c, " ", 1);
	}
}

/* Takes a run of printable text, and returns where it ends. A whole line is not copied. */
static const char *take_text(struct console *c, struct chunk *chunk, const char *p)
{
	const char *stop = end_of_plain_text(chunk, p);

	c->after_mark = false;
	if (!c->size && stop < chunk->end && is_line_end(*stop) && stop[-1] != ']') {
		deliver(c, p, (size_t)(stop - p));
		return stop + 1 + (stop + 1 < chunk->end && stop[1] == '\n');
	}
	append(c, p, (size_t)(stop - p));
	return stop;
}

void console_feed(struct console *c, char *bytes, size_t size)
{
	struct chunk chunk = { bytes + drop_nuls(bytes, size), bytes, bytes, bytes, bytes };

	for (const char *p = bytes, *next; p < chunk.end; p = next) {
		if (c->escape || !g_ascii_isprint(*p)) {
			control(c, *p);
			next = p + 1;
		} else if (c->in_report || c->unskipped || c->size) {
			next = take_text(c, &chunk, p);
		} else {
			next = skip_noise(c, &chunk, p);
			continue;
		}
		c->unskipped -= MIN(c->unskipped, (size_t)(next - p));
	}
}

void console_end(struct console *c)
{
	size_t size;

	split_at_new_row(c);
	size = c->size;

	c->size = c->new_row = 0;
	deliver(c, c->line, size);
}
