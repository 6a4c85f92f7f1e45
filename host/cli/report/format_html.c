/* One page: the answer, the failures by cause, machines by unit, and then every check. */
#include "host/cli/report/causes.h"
#include "host/cli/report/grouping.h"
#include "host/cli/report/html.h"
#include "host/cli/report/machine.h"
#include "host/cli/report/table.h"

#define CHECKS_SHOWN 5	/* of one cause; the rest are folded away */
#define CAUSES_OPENED 3 /* causes whose first failure is shown in full at once */
#define DETAILED_MAX 8	/* logs up to which each check shows its measurements */

static void print_cause(FILE *out, const struct cause *cause, size_t count, bool open)
{
	const struct log *first = cause->logs->pdata[0];
	guint machines = cause->logs->len, checks = cause->points->len;

	fputs("<section><h3>", out);
	if (checks == 1)
		markup_printf(out, "%s fails", ((struct point *)cause->points->pdata[0])->id);
	else
		fprintf(out, "%u checks fail", checks);
	if (count > 1) {
		fprintf(out, " on %u machine%s", machines, plural(machines));
		fputs("</h3>", out);
		html_names(out, cause->logs);
	} else {
		fputs("</h3>", out);
	}
	if (cause->common)
		markup_printf(out, "<p class=dim>No other machine has %s.</p>", cause->common);
	for (guint i = 0; i < checks; i++) {
		const struct point *point = cause->points->pdata[i];
		const char *what = point_detail(point, "what");

		if (i == CHECKS_SHOWN)
			fprintf(out, "<details class=item><summary>%u more</summary>", checks - i);
		markup_printf(out, "<details class=item%s><summary><code>%s</code> %s</summary>",
			      open && !i ? " open" : "", point->id, what ? what : "");
		if (machines > 1)
			markup_printf(out, "<small>As on %s</small>", first->name);
		html_details(out, point);
		fputs("</details>\n", out);
	}
	fputs(checks > CHECKS_SHOWN ? "</details></section>\n" : "</section>\n", out);
}

static void print_failures(FILE *out, struct log *const *logs, size_t count)
{
	g_autoptr(GPtrArray) causes = causes_find(logs, count);

	if (causes->len)
		fputs(count > 1 ? "<h2>Failures by cause</h2>\n" : "<h2>Failures</h2>\n", out);
	for (guint i = 0; i < causes->len; i++)
		print_cause(out, causes->pdata[i], count, !i && causes->len <= CAUSES_OPENED);
}

static void print_complaints(FILE *out, struct log *const *logs, size_t count)
{
	g_autoptr(grouping) alike = grouping_new();

	for (size_t l = 0; l < count; l++) {
		if (log_complaint(logs[l]))
			grouping_add(alike, g_strdup(log_complaint(logs[l])), logs[l]);
	}
	if (alike->groups->len)
		fputs("<h2>Not fully checked</h2>\n", out);
	for (guint i = 0; i < alike->groups->len; i++) {
		const GPtrArray *group = alike->groups->pdata[i];
		const char *text = log_complaint(group->pdata[0]);

		markup_printf(out, "<section><h3>%c%s</h3>", g_ascii_toupper(*text),
			      text + !!*text);
		html_names(out, group);
		fputs("</section>\n", out);
	}
}

static void print_known(FILE *out, const struct table *t)
{
	g_autoptr(grouping) known = table_known(t);

	for (guint i = 0; i < known->groups->len; i++) {
		const GPtrArray *points = known->groups->pdata[i];
		const struct point *point = points->pdata[0];

		fputs(i ? "" : "<h2>Known failures</h2>\n", out);
		markup_printf(out, "<div class=item><code>%s</code> %s", point->id, point->reason);
		if (t->log_count > 1)
			fprintf(out, " <span class=dim>(%u machine%s)</span>", points->len,
				plural(points->len));
		fputs("</div>\n", out);
	}
}

/* Why a check did not simply pass, as a new string; empty if it did. */
static char *point_notes(const struct point *point)
{
	GString *text = g_string_new(NULL);

	if (*point->reason)
		g_string_append_printf(text, "%s: %s\n", point_verdict_name(point->verdict),
				       point->reason);
	for (size_t i = 0; i < point->detail_count; i++) {
		const struct remark *detail = &point->details[i];
		struct exception other;

		if (!strcmp(detail->key, "left out"))
			g_string_append_printf(text, "left out: %s\n", detail->value);
		else if (remark_exception(detail, &other) && other.verdict != POINT_PASS)
			g_string_append_printf(text, "%s\n", detail->value);
	}
	return g_string_free(text, FALSE);
}

static void print_notes(FILE *out, const struct table *t, const struct row *row)
{
	g_autoptr(grouping) alike = grouping_new();

	for (size_t l = 0; l < t->log_count; l++) {
		const struct point *point = row->points[l];

		if (!point || (!*point->reason && !point->detail_count))
			continue;
		if (t->log_count <= DETAILED_MAX && point->verdict != POINT_FAIL) {
			markup_printf(out, "<p class=dim>%s%s%s</p>", t->logs[l]->name,
				      *point->reason ? ": " : "", point->reason);
			if (point_detail(point, "what"))
				markup_printf(out, "<p>%s</p>", point_detail(point, "what"));
			html_details(out, point);
		} else if (*point->reason || point->partial || point->left_out) {
			grouping_add(alike, point_notes(point), &row->points[l]);
		}
	}
	for (guint i = 0; i < alike->groups->len; i++) {
		const GPtrArray *group = alike->groups->pdata[i];
		const struct point *const *first = group->pdata[0];
		g_autofree char *text = point_notes(*first);

		markup_printf(out, "<p class=dim>%s", t->logs[first - row->points]->name);
		if (group->len > 1)
			fprintf(out, " and %u more", group->len - 1);
		markup_printf(out, "</p><pre>%s</pre>", text);
	}
}

static void print_count(FILE *out, const struct table *t, const char *class, const char *words,
			size_t count)
{
	if (count)
		fprintf(out, " <span class=%s>%.0zu%s%s</span> &ensp;", class,
			t->log_count > 1 ? count : 0, t->log_count > 1 ? "&nbsp;" : "", words);
}

static void print_check(FILE *out, const struct table *t, const struct row *row)
{
	size_t counts[POINT_VERDICT_COUNT] = { 0 }, partial = 0, left_out = 0, absent = 0;
	bool opens = false;

	for (size_t l = 0; l < t->log_count; l++) {
		const struct point *point = row->points[l];

		absent += !point;
		if (!point)
			continue;
		counts[point->verdict]++;
		partial += point->partial;
		left_out += point->left_out;
		opens |= *point->reason || point->partial || point->left_out ||
			 (point->detail_count && t->log_count <= DETAILED_MAX &&
			  point->verdict != POINT_FAIL);
	}
	fputs(opens ? "<details class=item><summary>" : "<div class=\"item plain\">", out);
	markup_printf(out, "<code>%s</code>", row->id);
	for (int v = POINT_VERDICT_COUNT - 1; v >= 0; v--)
		print_count(out, t, point_verdict_name(v), point_verdict_name(v), counts[v]);
	print_count(out, t, "partial", "on only some CPUs", partial);
	print_count(out, t, "partial", "with cases left out", left_out);
	print_count(out, t, "none", "not run", absent);
	if (opens) {
		fputs("</summary>", out);
		print_notes(out, t, row);
	}
	fputs(opens ? "</details>\n" : "</div>\n", out);
}

void format_html(FILE *out, struct log *const *logs, size_t count)
{
	struct table *t = table_new(logs, count);
	g_autofree char *answer = describe_answer(logs, count);
	g_autofree char *counts =
		count > 1 ? describe_outcomes(logs, count) : log_describe_counts(logs[0]);

	html_open(out, worst_outcome(logs, count), answer);
	markup_printf(out, "<p><b class=%s>%s</b>: %s.</p>\n",
		      outcome_name(worst_outcome(logs, count)),
		      outcome_name(worst_outcome(logs, count)), counts);
	html_simulated(out, logs, count);
	print_failures(out, logs, count);
	print_complaints(out, logs, count);
	html_grid(out, logs, count);
	print_known(out, t);
	fprintf(out, "<details%s><summary><h2>All %u checks</h2></summary>\n",
		count == 1 ? " open" : "", t->rows->len);
	for (guint r = 0; r < t->rows->len; r++)
		print_check(out, t, t->rows->pdata[r]);
	fputs("</details>\n", out);
	html_close(out);
	table_free(t);
}
