/* Results for a terminal. What matters most comes last for one log, and first in a table. */
#include <string.h>

#include "host/cli/report/causes.h"
#include "host/cli/report/format.h"
#include "host/cli/report/grouping.h"
#include "host/cli/report/machine.h"
#include "host/cli/report/table.h"

#define VERDICT_WIDTH 12
#define NAMES_SHOWN 12

static void print_remark(FILE *out, int indent, const struct remark *remark)
{
	if (!remark_is_raw(remark))
		fprintf(out, "%*s%s%s%s\n", indent, "", remark->key, *remark->key ? ": " : "",
			remark->value);
}

static const char *cell_text(const struct point *point)
{
	if (!point)
		return "-";
	if (point->partial && point->verdict == POINT_PASS)
		return "partial";
	return point->verdict == POINT_FAIL ? "FAIL" : point_verdict_name(point->verdict);
}

void print_details(FILE *out, int indent, const struct point *point)
{
	for (size_t i = 0; i < point->detail_count; i++)
		print_remark(out, indent, &point->details[i]);
}

static void print_point(FILE *out, const struct point *point)
{
	fprintf(out, "%-*s %s%s%s\n", VERDICT_WIDTH, cell_text(point), point->id,
		*point->reason ? ": " : "", point->reason);
	print_details(out, VERDICT_WIDTH + 3, point);
}

void print_verdict(FILE *out, const struct log *log)
{
	g_autofree char *counts = log_describe_counts(log);
	g_autofree char *boots = log_describe_boots(log);

	fprintf(out, "%s: %s: %s", outcome_name(log->outcome), log->name, counts);
	if (log->outcome == OUTCOME_SKIP)
		fputs("; nothing was exercised", out);
	if (log->problem)
		fprintf(out, "; %s", log->problem);
	if (boots)
		fprintf(out, "; %s", boots);
	fputc('\n', out);
}

static void print_log(FILE *out, const struct log *log)
{
	for (size_t i = 0; i < log->fact_count; i++)
		print_remark(out, 0, &log->facts[i]);
	if (log->fact_count)
		fputc('\n', out);
	for (enum point_verdict v = 0; v < POINT_VERDICT_COUNT; v++) {
		for (size_t i = 0; i < log->point_count; i++) {
			if (log->points[i].verdict == v)
				print_point(out, &log->points[i]);
		}
	}
	if (log->point_count)
		fputc('\n', out);
	print_verdict(out, log);
}

void print_facts(FILE *out, int indent, const struct log *log,
		 bool (*wanted)(const struct remark *))
{
	for (size_t i = 0; i < log->fact_count; i++) {
		if (wanted(&log->facts[i]))
			print_remark(out, indent, &log->facts[i]);
	}
}

/* Machines of one kind are listed together, and their BIOS and CPUs after the last. */
static void print_legend(FILE *out, const struct table *t, guint column)
{
	g_autoptr(grouping) kinds = grouping_new();

	for (size_t n = 0; n < table_column_size(t, column); n++) {
		const struct log *log = t->logs[table_column_log(t, column, n)];

		grouping_add(kinds, machine_kind(log), log);
	}
	for (guint k = 0; k < kinds->groups->len; k++) {
		const GPtrArray *logs = kinds->groups->pdata[k];

		for (guint i = 0; i < logs->len; i++) {
			fprintf(out, "[%u] ", column + 1);
			print_verdict(out, logs->pdata[i]);
		}
		if (logs->len == 1)
			print_facts(out, 4, logs->pdata[0], remark_tells_identity);
		print_facts(out, 4, logs->pdata[0], remark_tells_kind);
	}
}

static void print_failures(FILE *out, const struct table *t)
{
	g_autoptr(GPtrArray) causes = causes_find(t->logs, t->log_count);

	for (guint c = 0; c < causes->len; c++) {
		const struct cause *cause = causes->pdata[c];
		g_autofree char *names = log_names(cause->logs, NAMES_SHOWN);

		fprintf(out, "\nFailures on %s%s\n", names,
			cause->logs->len > 1 ? " (the details are those of the first)" : "");
		if (cause->common)
			fprintf(out, "No other machine has %s.\n", cause->common);
		for (guint i = 0; i < cause->points->len; i++)
			print_point(out, cause->points->pdata[i]);
	}
}

static void print_known(FILE *out, const struct table *t)
{
	g_autoptr(grouping) known = table_known(t);

	for (guint i = 0; i < known->groups->len; i++) {
		const GPtrArray *points = known->groups->pdata[i];
		const struct point *point = points->pdata[0];

		fprintf(out, "%s%s, on %u machine%s: %s\n", i ? "" : "\nKnown failures\n",
			point->id, points->len, plural(points->len), point->reason);
	}
}

/* Pads a cell, except the last of its line. */
static void print_cell(FILE *out, const struct table *t, guint column, const char *text)
{
	if (column + 1 < t->columns->len)
		fprintf(out, " %-*s", VERDICT_WIDTH, text);
	else
		fprintf(out, " %s\n", text);
}

static void print_heading(FILE *out, const struct table *t, int width, const char *title)
{
	fprintf(out, "\n%-*s ", width, title);
	for (guint c = 0; c < t->columns->len; c++) {
		size_t size = table_column_size(t, c);
		g_autofree char *text = size > 1 ? g_strdup_printf("[%u] x%zu", c + 1, size)
						 : g_strdup_printf("[%u]", c + 1);

		print_cell(out, t, c, text);
	}
}

static void print_table(FILE *out, const struct table *t)
{
	static const char same[] = "The same everywhere";
	g_autofree char *outcomes = describe_outcomes(t->logs, t->log_count);
	int width = sizeof(same);

	for (guint r = 0; r < t->rows->len; r++)
		width = MAX(width, (int)strlen(((struct row *)t->rows->pdata[r])->id));
	for (guint c = 0; c < t->columns->len; c++)
		print_legend(out, t, c);
	for (guint r = 0; r < t->rows->len; r++) {
		const struct row *row = t->rows->pdata[r];

		if (r == 0 || r == t->differing)
			print_heading(out, t, width, row->differs ? "Differences" : same);
		fprintf(out, "%-*s ", width, row->id);
		for (guint c = 0; c < t->columns->len; c++)
			print_cell(out, t, c, cell_text(row->points[table_column_log(t, c, 0)]));
	}
	print_known(out, t);
	print_failures(out, t);
	fprintf(out, "\n%s: %zu logs, which differ in %zu of %u checks: %s\n",
		outcome_name(worst_outcome(t->logs, t->log_count)), t->log_count, t->differing,
		t->rows->len, outcomes);
}

void format_text(FILE *out, struct log *const *logs, size_t count)
{
	struct table *t;

	if (count == 1) {
		print_log(out, logs[0]);
		return;
	}
	t = table_new(logs, count);
	print_table(out, t);
	table_free(t);
}
