/* JUnit XML: a suite for each log and a case for each check. A log's own problem is an error. */
#include <string.h>

#include "host/cli/report/format.h"

struct totals {
	size_t tests, failures, errors, skipped;
};

static void count_log(struct totals *sum, const struct log *log)
{
	size_t problems = log->problem ? 1 : 0;

	sum->tests += log->point_count + problems;
	sum->failures += log->counts[POINT_FAIL];
	sum->errors += log->counts[POINT_UNFINISHED] + problems;
	sum->skipped += log->counts[POINT_SKIP] + log->counts[POINT_KNOWN] +
			log->counts[POINT_INCONCLUSIVE];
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
	if (log->problem)
		print_case(out, suite,
			   &(struct point){ "log", log->problem, POINT_UNFINISHED, NULL, 0 });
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
