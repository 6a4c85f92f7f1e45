/* Console noise. Captures run to gigabytes, so the common cases are handled 16 bytes at a time. */
#include "host/cli/report/console.h"

#include <glib.h>
#include <string.h>

#include "host/cli/report/bytes16.h"

#define ESC '\033'
/* Lines that are read before a hint and after a report's line, since not every line has a hint. */
#define LINES_BEFORE 3
#define LINES_AFTER 256

static inline bool is_line_end(char c)
{
	return c == '\n' || c == '\r';
}

static inline const char *skip_printable(const char *p, const char *end)
{
	for (; end - p >= 16; p += 16) {
		bytes16 v = bytes16_load(p);
		unsigned int bits = bytes16_mask((v < ' ') | (v == 0x7f));

		if (bits)
			return p + __builtin_ctz(bits);
	}
	while (p < end && g_ascii_isprint(*p))
		p++;
	return p;
}

/*
 * The first "# ", "ok DIGIT", or "P v" or "n 13" of "TAP version 13", or else the last byte. The
 * version has two, since an escape code may split one. Between reports, the only comments that
 * matter are "# pmucheck" and "# start".
 */
static const char *find_hint(const char *p, const char *end, bool in_report)
{
	for (; end - p >= 20; p += 16) {
		bytes16 a = bytes16_load(p), b = bytes16_load(p + 1), c = bytes16_load(p + 2);
		bytes16 before_digit = ((a == 'k') | (a == 'n')) & (c <= '9');
		unsigned int bits =
			bytes16_mask((b == ' ') & ((a == '#') | (a == 'P') | before_digit));

		for (; bits; bits &= bits - 1) {
			const char *hit = p + __builtin_ctz(bits);

			if ((*hit == '#' &&
			     (in_report || !memcmp(hit, "# pm", 4) || !memcmp(hit, "# st", 4))) ||
			    !memcmp(hit, "P v", 3) || !memcmp(hit, "n 13", 4) ||
			    (!memcmp(hit - 1, "ok", 2) && g_ascii_isdigit(hit[2])))
				return hit;
		}
	}
	return end - 1;
}

/* Passes over whole lines that hold no report. `p` starts a line, and p[-1] is readable. */
static const char *skip_noise(const char *p, const char *end, bool in_report, const char **hint)
{
	const char *start;
	int lines = 0;

	*hint = find_hint(p, end, in_report);
	for (start = *hint; start > p; start--) {
		if (is_line_end(start[-1]) && !is_line_end(start[0]) && lines++ == LINES_BEFORE)
			break;
	}
	return start;
}

/* Eight characters of UTF-16 in either byte order, each of which has one NUL. */
static inline void narrow(char *out, bytes16 in)
{
	typedef unsigned short units8 __attribute__((vector_size(16)));
	typedef unsigned char bytes8 __attribute__((vector_size(8)));
	bytes8 text = __builtin_convertvector((units8)in | (units8)in >> 8, bytes8);

	memcpy(out, &text, sizeof(text));
}

static size_t drop_nuls(char *bytes, size_t size)
{
	char *out = memchr(bytes, 0, size);
	const char *in = out, *end = bytes + size;

	if (!out)
		return size;
	while (in < end) {
		const char *stop = in + MIN(end - in, 16);
		unsigned int nuls = stop - in == 16 ? bytes16_mask(bytes16_load(in) == 0) : 0;

		if (nuls == 0x5555 || nuls == 0xaaaa) {
			narrow(out, bytes16_load(in));
			out += 8;
			in = stop;
		}
		for (; in < stop; in++) {
			*out = *in;
			out += *in != 0;
		}
	}
	return (size_t)(out - bytes);
}

static void append(struct console *c, const char *text, size_t size)
{
	const size_t keep = CONSOLE_LINE_MAX / 2;

	if (size > keep) {
		text += size - keep;
		size = keep;
		c->size = 0;
	} else if (c->size + size > CONSOLE_LINE_MAX) {
		memmove(c->line, c->line + c->size - keep, keep);
		c->size = keep;
	}
	memcpy(c->line + c->size, text, size);
	c->size += size;
}

static inline void deliver(struct console *c, const char *text, size_t size)
{
	while (size && text[size - 1] == ' ')
		size--;
	if (!size)
		return;

	enum line_role role = c->deliver(c->context, text, size);

	if (role != LINE_OTHER) {
		c->in_report = role == LINE_OF_REPORT;
		c->patience = c->in_report ? LINES_AFTER : 0;
	} else if (c->patience) {
		c->patience--;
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

	c->after_mark = false;
	if (is_line_end(byte)) {
		c->escape = ESCAPE_NONE;
		if (in_mark_end || remove_mark(c))
			c->after_mark = byte == '\r';
		else
			console_end(c);
	} else if (c->escape || byte == ESC) {
		c->escape = escape_next(c->escape, byte);
	} else if (byte == '\t') {
		append(c, " ", 1);
	}
}

void console_feed(struct console *c, char *bytes, size_t size)
{
	const char *p = bytes, *hint = bytes, *end = bytes + drop_nuls(bytes, size);

	while (p < end) {
		const char *stop;

		if (c->escape || !g_ascii_isprint(*p)) {
			control(c, *p++);
			continue;
		}
		c->after_mark = false;
		if (!c->patience && !c->size && p > hint) {
			p = skip_noise(p, end, c->in_report, &hint);
			continue;
		}
		stop = skip_printable(p, end);
		if (!c->size && stop < end && is_line_end(*stop) && stop[-1] != ']') {
			deliver(c, p, (size_t)(stop - p));
			stop += 1 + (stop + 1 < end && stop[1] == '\n');
		} else {
			append(c, p, (size_t)(stop - p));
		}
		p = stop;
	}
}

void console_end(struct console *c)
{
	size_t size = c->size;

	c->size = 0;
	deliver(c, c->line, size);
}
