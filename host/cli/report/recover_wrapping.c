/*
 * Joins the rows into which a terminal cut long lines. A full row goes on in the next, unless that
 * reads like the start of one of the report's lines.
 */
#include "host/cli/report/console.h"
#include "host/cli/report/recover.h"
#include "host/cli/report/tapline.h"

#define LOOK_AHEAD 256
#define BLANKS_MAX 8 /* in a row, within a report's line */

enum wrapping {
	WRAP_AT_WIDTH,
	WRAP_AND_TRIM,	/* blanks at the end of a row were lost */
	WRAP_WITH_MARK, /* the last character of a full row says that it goes on */
	WRAP_ANYWHERE,	/* at blanks, or at a width that changes */
	WRAP_AT_LOST_BLANK,
	WRAPPINGS
};

struct terminal {
	size_t width;
	enum wrapping wrapping;
	/* A sample of what preceded each line before it was wrapped. NULL joins every full row. */
	const char *prefix;
};

static bool may_go_on(const struct terminal *t, size_t size)
{
	if (t->wrapping >= WRAP_ANYWHERE)
		return true;
	return size <= t->width &&
	       t->width - size <= (t->wrapping == WRAP_AND_TRIM ? BLANKS_MAX : 0);
}

/* Appends a row that goes on, as it was before wrapping. */
static void add_row(GString *out, const struct terminal *t, const char *row, size_t size)
{
	size_t blanks = t->wrapping == WRAP_AND_TRIM ? t->width - size : 0;

	if (t->wrapping == WRAP_AT_LOST_BLANK && size != t->width)
		blanks = 1;
	g_string_append_len(out, row, (gssize)(size - (t->wrapping == WRAP_WITH_MARK)));
	while (blanks--)
		g_string_append_c(out, ' ');
}

/* Whether a line starts after `row`. In a narrow terminal, it takes several rows to tell. */
static bool line_starts_after(const GString *rows, const struct terminal *t, const char *row,
			      size_t size, GString *ahead)
{
	size_t needed = MIN(strlen(t->prefix) + 2 * strlen(REPORT_FIRST_LINE), LOOK_AHEAD);
	gssize margin;

	g_string_truncate(ahead, 0);
	for (size_t n = 0; n < needed && ahead->len < needed && next_line(rows, &row, &size); n++) {
		if (!may_go_on(t, size)) {
			g_string_append_len(ahead, row, (gssize)size);
			break;
		}
		add_row(ahead, t, row, size);
	}
	margin = margin_length(t->prefix, ahead->str, ahead->len);
	/* A bracketed stamp marks the start of any line, also of one that is not the report's. */
	return !ahead->len ||
	       (margin >= 0 && (strchr(t->prefix, '[') || tap_line_begins(ahead->str + margin)));
}

static bool cuts_not_ok(const GString *before, const GString *after)
{
	return g_str_has_prefix(after->str, "ok ") &&
	       g_str_has_suffix(before->str + before->len - MIN(before->len, 4), "not ");
}

static GString *join_rows(const GString *rows, const struct terminal *t)
{
	g_autoptr(GString) ahead = g_string_new(NULL);
	GString *out = g_string_sized_new(rows->len);
	size_t size = 0, line_start = 0;
	const char *row = NULL;

	while (next_line(rows, &row, &size)) {
		size_t row_start = out->len;

		if (may_go_on(t, size) && row_start - line_start < CONSOLE_LINE_MAX) {
			add_row(out, t, row, size);
			if (!t->prefix || !line_starts_after(rows, t, row, size, ahead) ||
			    cuts_not_ok(out, ahead))
				continue;
		}
		add_text_line(g_string_truncate(out, row_start), row, size);
		line_start = out->len;
	}
	return g_string_append(out, out->len > line_start ? "\n" : "");
}

/*
 * The two likeliest widths: that of the longest row, and the commonest among rows that are followed
 * by no line of a report. Returns false if there are no such rows.
 */
static bool guess_widths(const GString *rows, size_t widths[2])
{
	guint counts[CONSOLE_LINE_MAX + 1] = { 0 };
	size_t size = 0, before = 0;
	const char *row = NULL;

	widths[0] = widths[1] = 0;
	for (; next_line(rows, &row, &size); before = MIN(size, CONSOLE_LINE_MAX)) {
		struct tap_line line = tap_line_find(row, size);

		widths[1] = MAX(widths[1], size);
		if (!before || (line.kind != TAP_LINE_NOISE && tap_line_begins(line.text)))
			continue;
		if (++counts[before] > counts[widths[0]])
			widths[0] = before;
	}
	return widths[0];
}

static void try_terminal(const GString *rows, struct terminal t, struct recovery *recovery)
{
	g_autoptr(GString) rough = NULL;
	g_autoptr(GPtrArray) prefixes = NULL;

	if (recovery_is_over(recovery))
		return;
	rough = join_rows(rows, &t);
	prefixes = margin_samples(rough);
	t.prefix = "";
	recovery_offer(recovery, join_rows(rows, &t));
	for (guint i = 0; i < prefixes->len; i++) {
		t.prefix = prefixes->pdata[i];
		if (*t.prefix && !recovery_is_over(recovery))
			recovery_offer(recovery, join_rows(rows, &t));
	}
}

void undo_wrapping(const GString *lines, struct recovery *recovery)
{
	size_t widths[2];

	if (!guess_widths(lines, widths))
		return;
	for (enum wrapping wrapping = 0; wrapping < WRAPPINGS; wrapping++) {
		for (size_t i = 0; i < (widths[0] == widths[1] ? 1 : 2); i++)
			try_terminal(lines, (struct terminal){ widths[i], wrapping, NULL },
				     recovery);
	}
	/* Every full row may have ended in a blank. */
	try_terminal(lines, (struct terminal){ widths[1] + 1, WRAP_AND_TRIM, NULL }, recovery);
}
