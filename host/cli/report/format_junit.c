/*
 * JUnit XML: a suite for each log and a case for each check. What a check did not cover is a
 * skipped case of its own, and a log that is damaged or exercised nothing is an error.
 */
#include <string.h>

#include "host/cli/report/format.h"

struct totals {
	size_t tests, failures, errors, skipped;
};

/* The name of the skipped case that a detail stands for, as a new string, or NULL. */
static char *gap_name(const struct point *point, const struct remark *detail)
{
	struct exception other;

	if (!strcmp(detail->key, "left out"))
		return g_strdup_printf("%s, left out: %s", point->id, detail->value);
	if (point->partial && remark_exception(detail, &other) &&
	    (other.verdict == POINT_SKIP || other.verdict == POINT_INCONCLUSIVE))
		return g_strdup_printf("%s on CPUs %.*s", point->id, SPAN_ARGS(other.cpus));
	return NULL;
}

static void count_log(struct totals *sum, const struct log *log)
{
	size_t problems = log_complaint(log) ? 1 : 0, gaps = 0;

	for (size_t i = 0; i < log->point_count; i++) {
		for (size_t d = 0; d < log->points[i].detail_count; d++) {
			g_autofree char *gap =
				gap_name(&log->points[i], &log->points[i].details[d]);

			gaps += gap != NULL;
		}
	}
	sum->tests += log->point_count + gaps + problems;
	sum->failures += log->counts[POINT_FAIL];
	sum->errors += log->counts[POINT_UNFINISHED] + problems;
	sum->skipped += log->counts[POINT_SKIP] + log->counts[POINT_KNOWN] +
			log->counts[POINT_INCONCLUSIVE] + gaps;
}

static void open_suite(FILE *out, const char *element, const char *name, const struct totals *sum)
{
	markup_printf(
		out,
		"<%s name=\"%s\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\">\n",
		element, name, sum->tests, sum->failures, sum->errors, sum->skipped);
}

static char *details_text(const struct point *point)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < point->detail_count; i++) {
		g_autofree char *line = remark_text(&point->details[i]);

		if (!remark_is_raw(&point->details[i]))
			g_string_append_c(g_string_append(text, line), '\n');
	}
	return g_string_free(text, FALSE);
}

/* `suite` is already escaped. */
static void print_case(FILE *out, const char *suite, const struct point *point)
{
	const char *what = remark_find(point->details, point->detail_count, "what");
	g_autofree char *details = details_text(point);
	g_autofree char *id = g_markup_escape_text(point->id, -1);

	fprintf(out, "  <testcase classname=\"%s\" name=\"%s\">", suite, id);
	if (point->verdict == POINT_FAIL)
		markup_printf(out, "<failure message=\"%s\">%s</failure>", what ? what : "failed",
			      details);
	else if (point->verdict == POINT_UNFINISHED)
		markup_printf(out, "<error message=\"%s\"/>", point->reason);
	else if (point->verdict == POINT_SKIP)
		markup_printf(out, "<skipped message=\"%s\"/>", point->reason);
	else if (point->verdict != POINT_PASS)
		markup_printf(out, "<skipped message=\"%s: %s\"/>",
			      point_verdict_name(point->verdict), point->reason);
	if (point->verdict != POINT_FAIL && *details)
		markup_printf(out, "<system-out>%s</system-out>", details);
	fputs("</testcase>\n", out);
	for (size_t i = 0; i < point->detail_count; i++) {
		g_autofree char *gap = gap_name(point, &point->details[i]);

		if (!gap)
			continue;
		fprintf(out, "  <testcase classname=\"%s\" ", suite);
		markup_printf(out, "name=\"%s\"><skipped message=\"%s\"/></testcase>\n", gap,
			      point->details[i].value);
	}
}

static void print_suite(FILE *out, const struct log *log)
{
	g_autofree char *suite = g_markup_escape_text(log->name, -1);
	struct totals sum = { 0 };

	count_log(&sum, log);
	open_suite(out, "testsuite", log->name, &sum);
	fprintf(out, "  <properties>\n    <property name=\"verdict\" value=\"%s\"/>\n",
		outcome_name(log->outcome));
	for (size_t i = 0; i < log->fact_count; i++)
		markup_printf(out, "    <property name=\"%s\" value=\"%s\"/>\n",
			      *log->facts[i].key ? log->facts[i].key : "comment",
			      log->facts[i].value);
	fputs("  </properties>\n", out);
	for (size_t i = 0; i < log->point_count; i++)
		print_case(out, suite, &log->points[i]);
	if (log_complaint(log))
		print_case(out, suite,
			   &(struct point){ .id = "log",
					    .reason = log_complaint(log),
					    .verdict = POINT_UNFINISHED });
	fputs("</testsuite>\n", out);
}

void format_junit(FILE *out, struct log *const *logs, size_t count)
{
	struct totals sum = { 0 };

	for (size_t l = 0; l < count; l++)
		count_log(&sum, logs[l]);
	fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", out);
	open_suite(out, "testsuites", "pmucheck", &sum);
	for (size_t l = 0; l < count; l++)
		print_suite(out, logs[l]);
	fputs("</testsuites>\n", out);
}
