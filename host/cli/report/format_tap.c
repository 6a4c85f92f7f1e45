/* Clean TAP. Parsers know nothing of the checksum, and take skips for passes, so damage and a run
 * that exercised nothing are spelled out in their terms. */
#include "host/cli/report/format.h"

char *tap_name(const char *name)
{
	return g_strdelimit(g_str_to_ascii(name, "C"), "#\\", '_');
}

static void print_point(FILE *out, size_t number, const char *name, const struct point *point)
{
	static const char *const directives[POINT_VERDICT_COUNT] = {
		[POINT_SKIP] = "SKIP ",
		[POINT_INCONCLUSIVE] = "SKIP inconclusive: ",
		[POINT_KNOWN] = "XFAIL ",
	};

	fprintf(out, "%s %zu - %s: %s", point->verdict >= POINT_UNFINISHED ? "not ok" : "ok",
		number, name, point->id);
	if (directives[point->verdict])
		fprintf(out, " # %s%s", directives[point->verdict], point->reason);
	fputc('\n', out);
	for (size_t i = 0; i < point->detail_count; i++) {
		g_autofree char *text = remark_text(&point->details[i]);

		fprintf(out, "#   %s\n", text);
	}
}

/* One flat plan, in which each log ends with a point that says whether it can be trusted. */
static void print_merged(FILE *out, struct log *const *logs, size_t count)
{
	size_t total = count, number = 0;

	for (size_t l = 0; l < count; l++)
		total += logs[l]->point_count;
	fprintf(out, "TAP version 13\n1..%zu\n", total);
	for (size_t l = 0; l < count; l++) {
		const struct log *log = logs[l];
		g_autofree char *name = tap_name(log->name);
		struct remark problem = { "", log_complaint(log) };

		for (size_t i = 0; i < log->point_count; i++)
			print_point(out, ++number, name, &log->points[i]);
		print_point(out, ++number, name,
			    &(struct point){ .id = "log",
					     .verdict = problem.value ? POINT_FAIL : POINT_PASS,
					     .details = &problem,
					     .detail_count = problem.value ? 1 : 0 });
	}
}

void format_tap(FILE *out, struct log *const *logs, size_t count)
{
	const struct log *log = logs[0];

	if (count > 1) {
		print_merged(out, logs, count);
		return;
	}
	fputs(log->text, out);
	if (!log->intact || log->outcome == OUTCOME_SKIP)
		fprintf(out, "Bail out! %s\n", log_complaint(log));
}
