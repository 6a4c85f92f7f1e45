/* One self-contained page without scripts: a card for each column, and a row that opens. */
#include <string.h>

#include "host/cli/report/format.h"
#include "host/cli/report/table.h"

/* Failures spelled out for one check and column. Each log's own page has the rest. */
#define FAILURES_SHOWN 8

static const char style[] =
	":root{color-scheme:light dark;--ink:#1c2128;--dim:#59636e;--line:#d5dae0;--page:#fff;"
	"--panel:#f5f7f9;--good:#16702f;--bad:#c3202c;--warn:#8a5c00;--badbg:#fde9ea}\n"
	"@media(prefers-color-scheme:dark){:root{--ink:#e4e9ee;--dim:#98a2ad;--line:#363d46;"
	"--page:#11151a;--panel:#1a2027;--good:#56c271;--bad:#ff7f84;--warn:#dfad3f;"
	"--badbg:#3c1c20}}\n"
	"body{font:15px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--page);"
	"margin:1.5rem 2rem}\n"
	"h1{font-size:1.5rem;margin:0 0 1rem}h2{font-size:1.05rem;margin:0}"
	"h3{font-size:.9rem;margin:0 0 .4rem}p{margin:.3rem 0}\n"
	".cards{display:grid;grid-template-columns:repeat(auto-fit,minmax(22rem,1fr));gap:.8rem}\n"
	".card,.open{background:var(--panel);border:1px solid var(--line);border-radius:6px;"
	"padding:.7rem .9rem;overflow-wrap:anywhere}\n"
	".card summary{color:var(--dim);font-size:.85rem}\n"
	"dl{display:grid;grid-template-columns:fit-content(9rem) 1fr;gap:0 .8rem;margin:.4rem 0;"
	"font-size:.85rem}dt{color:var(--dim)}dd{margin:0}\n"
	".row{display:grid;grid-template-columns:minmax(21rem,2fr) "
	"repeat(var(--columns),minmax(8rem,1fr));gap:.6rem;padding:.25rem .4rem;"
	"border-bottom:1px solid var(--line);min-width:min-content}\n"
	".head{margin-top:1.5rem;font-weight:600;position:sticky;top:0;background:var(--page);"
	"overflow-wrap:anywhere;align-items:end}\n"
	"summary{cursor:pointer}summary.row:hover{background:var(--panel)}\n"
	"code,pre,.open dd{font:.85rem/1.5 ui-monospace,monospace}\n"
	".row code::before{content:'';display:inline-block;width:1.1rem;color:var(--dim)}\n"
	"summary.row code::before{content:'\\25b8'}[open]>summary.row code::before{content:'\\25be'}\n"
	".open{margin:.5rem 0 .5rem 1.5rem}pre{margin:0;white-space:pre-wrap}\n"
	".versus{display:grid;grid-template-columns:1fr 1fr;gap:.6rem;margin:.4rem 0}\n"
	".versus div,.packets{background:var(--page);border:1px solid var(--line);border-radius:4px;"
	"padding:.3rem .6rem}.versus div+div{background:var(--badbg)}small{color:var(--dim)}\n"
	"mark{background:var(--badbg);color:inherit}\n"
	".pass,.PASS{color:var(--good)}.fail,.FAIL{color:var(--bad);font-weight:700}"
	".skip,.none{color:var(--dim)}\n"
	".known,.inconclusive,.unfinished,.SKIP,.ERROR,.INCOMPLETE{color:var(--warn)}\n";

static void print_remark(FILE *out, const struct remark *remark)
{
	markup_printf(out, "<dt>%s</dt><dd>%s</dd>", remark->key, remark->value);
}

static void print_facts(FILE *out, const struct log *log, bool identifying)
{
	fputs("<dl>", out);
	for (size_t i = 0; i < log->fact_count; i++) {
		if (remark_identifies(&log->facts[i]) == identifying)
			print_remark(out, &log->facts[i]);
	}
	fputs("</dl>", out);
}

static void print_card(FILE *out, const struct table *t, guint column)
{
	const struct log *log = t->logs[table_column_log(t, column, 0)];
	const char *verdict = outcome_name(log->outcome);
	g_autofree char *counts = log_describe_counts(log);
	g_autofree char *boots = log_describe_boots(log);
	size_t others = table_column_size(t, column) - 1;

	markup_printf(out, "<section class=card><h2><span class=%s>%s</span> %s</h2><p>%s%s%s</p>",
		      verdict, verdict, log->name, counts, boots ? "; " : "", boots ? boots : "");
	if (log->problem)
		markup_printf(out, "<p class=INCOMPLETE>%s</p>", log->problem);
	if (log->outcome == OUTCOME_SKIP)
		fputs("<p class=SKIP>Nothing was exercised.</p>", out);
	print_facts(out, log, true);
	fputs("<details><summary>More about this run</summary>", out);
	print_facts(out, log, false);
	fputs("</details>", out);
	if (others) {
		fprintf(out, "<details><summary>%zu more with the same verdicts</summary>", others);
		for (size_t n = 1; n <= others; n++) {
			log = t->logs[table_column_log(t, column, n)];
			markup_printf(out, "<h3>%s</h3>", log->name);
			print_facts(out, log, true);
		}
		fputs("</details>", out);
	}
	fputs("</section>\n", out);
}

static bool has_key(const struct point *point, size_t i, const char *key)
{
	return i < point->detail_count && !strcmp(point->details[i].key, key);
}

/* Prints the run of details from `i` on that have this key, and returns where it ends. */
static size_t print_block(FILE *out, const struct point *point, size_t i, const char *key)
{
	markup_printf(out, "<small>%s</small><pre>", key);
	for (; has_key(point, i, key); i++) {
		const char *line = point->details[i].value;

		markup_printf(out, *line == '>' ? "<mark>%s</mark>\n" : "%s\n", line);
	}
	fputs("</pre></div>", out);
	return i;
}

static void print_details(FILE *out, const struct log *log, const struct point *point)
{
	markup_printf(out, "<div class=open><h3>%s</h3>", log->name);
	if (*point->reason)
		markup_printf(out, "<p>%s</p>", point->reason);
	fputs("<dl>", out);
	for (size_t i = 0; i < point->detail_count;) {
		if (has_key(point, i, "expected")) {
			fputs("</dl><div class=versus><div>", out);
			i = print_block(out, point, i, "expected");
			fputs("<div>", out);
			i = print_block(out, point, i, "observed");
			fputs("</div><dl>", out);
		} else if (has_key(point, i, "context") || has_key(point, i, "hex")) {
			fputs("</dl><div class=packets>", out);
			i = print_block(out, point, i, point->details[i].key);
			fputs("<dl>", out);
		} else {
			print_remark(out, &point->details[i++]);
		}
	}
	fputs("</dl></div>", out);
}

static bool has_details(const struct point *point)
{
	return point && (*point->reason || point->detail_count);
}

static void print_row(FILE *out, const struct table *t, const struct row *row, bool open)
{
	bool opens = false;

	for (guint c = 0; c < t->columns->len; c++)
		opens |= has_details(row->points[table_column_log(t, c, 0)]);
	if (opens)
		fprintf(out, "<details%s><summary class=row>", open ? " open" : "");
	else
		fputs("<div class=row>", out);
	markup_printf(out, "<code>%s</code>", row->id);
	for (guint c = 0; c < t->columns->len; c++) {
		const struct point *point = row->points[table_column_log(t, c, 0)];
		const char *verdict = point ? point_verdict_name(point->verdict) : "none";

		fprintf(out, "<span class=%s>%s</span>", verdict, point ? verdict : "not run");
	}
	fputs(opens ? "</summary>" : "</div>\n", out);
	if (!opens)
		return;
	for (guint c = 0; c < t->columns->len; c++) {
		for (size_t n = 0; n < MIN(table_column_size(t, c), FAILURES_SHOWN); n++) {
			size_t l = table_column_log(t, c, n);

			if (has_details(row->points[l]) &&
			    (!n || row->points[l]->verdict == POINT_FAIL))
				print_details(out, t->logs[l], row->points[l]);
		}
	}
	fputs("</details>\n", out);
}

static void print_heading(FILE *out, const struct table *t, bool differences)
{
	const char *same = t->log_count > 1 ? "The same everywhere" : "Checks";

	fprintf(out, "<div class=\"row head\"><h2>%s</h2>", differences ? "Differences" : same);
	for (guint c = 0; c < t->columns->len; c++) {
		markup_printf(out, "<span>%s", t->logs[table_column_log(t, c, 0)]->name);
		if (table_column_size(t, c) > 1)
			fprintf(out, " and %zu more", table_column_size(t, c) - 1);
		fputs("</span>", out);
	}
	fputs("</div>\n", out);
}

void format_html(FILE *out, struct log *const *logs, size_t count)
{
	struct table *t = table_new(logs, count);
	const char *verdict = outcome_name(worst_outcome(logs, count));

	fprintf(out,
		"<!doctype html>\n<html lang=en><meta charset=utf-8>"
		"<meta name=viewport content=\"width=device-width\">"
		"<title>pmucheck: %s</title>\n<style>\n%s</style>\n"
		"<body style=\"--columns:%u\"><h1>pmucheck: <span class=%s>%s</span></h1>\n"
		"<div class=cards>\n",
		verdict, style, t->columns->len, verdict, verdict);
	for (guint c = 0; c < t->columns->len; c++)
		print_card(out, t, c);
	fputs("</div>\n", out);
	for (guint r = 0; r < t->rows->len; r++) {
		const struct row *row = t->rows->pdata[r];

		if (r == 0 || r == t->differing)
			print_heading(out, t, row->differs);
		print_row(out, t, row, r == 0 && row->worst == POINT_FAIL);
	}
	fputs("</body></html>\n", out);
	table_free(t);
}
