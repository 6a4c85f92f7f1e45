/* Undoes the ways in which loggers spell out control characters, and the doubling of lines. */
#include "host/cli/report/console.h"
#include "host/cli/report/recover.h"

#define SPELLINGS_MAX 32

/* Within a notation, every spelling starts with the same character. */
static const struct spelling {
	const char *text;
	char meaning; /* 0 for a character that is dropped */
} notations[][SPELLINGS_MAX] = {
	/* rsyslog */
	{ { "#015", '\r' },
	  { "#012", '\n' },
	  { "#033", '\033' },
	  { "#011", '\t' },
	  { "#007", '\a' },
	  { "#010", 0 },
	  { "#000", 0 } },
	/* cat -v, less and editors */
	{ { "^M", '\r' },
	  { "^J", '\n' },
	  { "^[", '\033' },
	  { "^I", '\t' },
	  { "^G", '\a' },
	  { "^H", 0 },
	  { "^@", 0 } },
	/* JSON, YAML, and the strings of C and Python */
	{ { "\\r", '\r' },     { "\\n", '\n' },	      { "\\t", '\t' },	   { "\\e", '\033' },
	  { "\\\\", '\\' },    { "\\\"", '"' },	      { "\\'", '\'' },	   { "\\/", '/' },
	  { "\\015", '\r' },   { "\\012", '\n' },     { "\\033", '\033' }, { "\\x0d", '\r' },
	  { "\\x0a", '\n' },   { "\\x1b", '\033' },   { "\\x00", 0 },	   { "\\u000d", '\r' },
	  { "\\u000a", '\n' }, { "\\u001b", '\033' }, { "\\u0000", 0 },	   { "\\u0026", '&' },
	  { "\\u0027", '\'' }, { "\\u003c", '<' },    { "\\u003e", '>' } },
	/* serial terminals */
	{ { "<CR>", '\r' },
	  { "<LF>", '\n' },
	  { "<ESC>", '\033' },
	  { "<NUL>", 0 },
	  { "<0d>", '\r' },
	  { "<0a>", '\n' },
	  { "<1b>", '\033' } },
	/* a web page, or XML */
	{ { "&amp;", '&' },
	  { "&lt;", '<' },
	  { "&gt;", '>' },
	  { "&quot;", '"' },
	  { "&apos;", '\'' },
	  { "&#39;", '\'' },
	  { "&#x27;", '\'' },
	  { "&#34;", '"' },
	  { "&#13;", '\r' },
	  { "&#xd;", '\r' },
	  { "&#10;", '\n' },
	  { "&nbsp;", ' ' } },
};

/* The text with the spellings replaced, or NULL if it has none. */
static GString *decode(const char *text, const struct spelling *notation)
{
	GString *out = NULL;

	for (const char *p = text; (p = strchr(p, notation->text[0]));) {
		const struct spelling *s = notation;

		while (s->text && g_ascii_strncasecmp(p, s->text, strlen(s->text)))
			s++;
		if (!s->text) {
			p++;
			continue;
		}
		out = g_string_append_len(out ? out : g_string_new(NULL), text, p - text);
		g_string_append_c(out, s->meaning);
		text = p += strlen(s->text);
	}
	return out ? g_string_append(out, text) : NULL;
}

static bool keep_line(void *lines, const char *text, size_t size)
{
	add_text_line(lines, text, size);
	return true;
}

void undo_escapes(const GString *lines, struct recovery *recovery)
{
	for (size_t i = 0; i < G_N_ELEMENTS(notations); i++) {
		g_autoptr(GString) raw = decode(lines->str, notations[i]);
		struct console console = { .deliver = keep_line, .in_report = true };

		if (!raw)
			continue;
		console.context = g_string_sized_new(raw->len);
		console_feed(&console, raw->str, raw->len);
		console_end(&console);
		recovery_offer(recovery, console.context);
	}
}

/* The scan drops a repeated line, but not the repeated parts of a wrapped one. */
void undo_doubling(const GString *lines, struct recovery *recovery)
{
	GString *out = g_string_sized_new(lines->len);
	const char *line = NULL, *kept = NULL;
	size_t size = 0, kept_size = 0;

	while (next_line(lines, &line, &size)) {
		if (kept && size == kept_size && !memcmp(line, kept, size)) {
			kept = NULL;
			continue;
		}
		add_text_line(out, line, size);
		kept = line;
		kept_size = size;
	}
	if (out->len < lines->len / 3 * 2)
		recovery_offer(recovery, out);
	else
		string_free(out);
}
