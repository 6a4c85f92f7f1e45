/* Machines by unit. Machines of one kind with the same results share a row, and the worst lead. */
#include "host/cli/report/grouping.h"
#include "host/cli/report/html.h"
#include "host/cli/report/machine.h"

#define UNGROUPED_MAX 8 /* machines that each keep a row of their own */

/* What a cell shows: the last of these that is true of one of the family's checks. */
enum mark {
	MARK_NONE,
	MARK_SKIP,
	MARK_INCONCLUSIVE,
	MARK_KNOWN,
	MARK_PASS,
	MARK_PARTIAL,
	MARK_UNFINISHED,
	MARK_FAIL,
	MARKS
};

static const struct {
	const char *class, *sign, *meaning;
} marks[MARKS] = {
	[MARK_NONE] = { "none", "&middot;", "not run" },
	[MARK_SKIP] = { "skip", "&ndash;", "skipped" },
	[MARK_INCONCLUSIVE] = { "inconclusive", "?", "inconclusive" },
	[MARK_KNOWN] = { "known", "!", "known failures only" },
	[MARK_PASS] = { "pass", "&#10003;", "passed" },
	[MARK_PARTIAL] = { "partial", "&#9680;", "passed; some checks on only some CPUs" },
	[MARK_UNFINISHED] = { "unfinished", "&hellip;", "the log ends here" },
	[MARK_FAIL] = { "fail", "&#10007;", "failed, and how many checks" },
};

struct machine_row {
	const struct log *log;
	enum mark marks[CHECK_FAMILIES];
	unsigned int failures[CHECK_FAMILIES];
};

static enum mark mark_of(const struct point *point)
{
	static const enum mark by_verdict[POINT_VERDICT_COUNT] = {
		[POINT_PASS] = MARK_PASS,
		[POINT_SKIP] = MARK_SKIP,
		[POINT_KNOWN] = MARK_KNOWN,
		[POINT_INCONCLUSIVE] = MARK_INCONCLUSIVE,
		[POINT_UNFINISHED] = MARK_UNFINISHED,
		[POINT_FAIL] = MARK_FAIL,
	};

	if (point->verdict == POINT_PASS && check_shows_absence(point->id))
		return MARK_SKIP;
	return point->partial && point->verdict == POINT_PASS ? MARK_PARTIAL
							      : by_verdict[point->verdict];
}

static struct machine_row row_of(const struct log *log)
{
	struct machine_row row = { .log = log };

	for (size_t i = 0; i < log->point_count; i++) {
		unsigned int family = check_family(log->points[i].id);

		row.marks[family] = MAX(row.marks[family], mark_of(&log->points[i]));
		row.failures[family] += log->points[i].verdict == POINT_FAIL;
	}
	return row;
}

static char *row_key(const struct machine_row *row)
{
	g_autofree char *kind = machine_kind(row->log), *counts = log_describe_counts(row->log);
	GString *key = g_string_new(kind);

	g_string_append_printf(key, "%s %d", counts, row->log->outcome);
	for (unsigned int f = 0; f < CHECK_FAMILIES; f++)
		g_string_append_printf(key, " %d.%u", row->marks[f], row->failures[f]);
	return g_string_free(key, FALSE);
}

static void list_facts(FILE *out, const struct log *log, bool (*wanted)(const struct remark *))
{
	for (size_t i = 0; i < log->fact_count; i++) {
		if (wanted ? wanted(&log->facts[i]) : !remark_is_raw(&log->facts[i]))
			markup_printf(out, "<dt>%s</dt><dd>%s</dd>", log->facts[i].key,
				      log->facts[i].value);
	}
}

static void print_member(FILE *out, const struct log *log)
{
	markup_printf(out, "<li>%s", log->name);
	for (size_t i = 0; i < log->fact_count; i++) {
		if (remark_tells_identity(&log->facts[i]))
			markup_printf(out, " <span class=dim>%s %s</span>", log->facts[i].key,
				      log->facts[i].value);
	}
}

static void print_machines(FILE *out, const GPtrArray *rows, bool open)
{
	const struct log *log = ((struct machine_row *)rows->pdata[0])->log;
	const char *cpus = log_fact(log, "cpus");
	const char *label = log_fact(log, "label"), *bios = log_fact(log, "bios");
	g_autofree char *processor = machine_processor(log), *microcode = machine_microcode(log);
	g_autofree char *counts = log_describe_counts(log), *boots = log_describe_boots(log);

	markup_printf(out, "<tr><td><details%s><summary><b class=%s>%s</b> %s", open ? " open" : "",
		      outcome_name(log->outcome), outcome_name(log->outcome), log->name);
	if (rows->len > 1)
		fprintf(out, " <b>and %u more</b>", rows->len - 1);
	else if (label)
		markup_printf(out, " (%s)", label);
	if (bios)
		markup_printf(out, "<small>%s%s%s; BIOS %s; %s CPUs, %zu checks passed</small>",
			      processor, *microcode ? ", microcode " : "", microcode, bios,
			      cpus ? cpus : "no", log->counts[POINT_PASS]);
	markup_printf(out, "</summary><dl><dt>checks</dt><dd>%s</dd>", counts);
	if (boots && rows->len == 1)
		markup_printf(out, "<dt>boots</dt><dd>%s</dd>", boots);
	list_facts(out, log, rows->len > 1 ? remark_tells_kind : NULL);
	fputs(rows->len > 1 ? "</dl><ul>" : "</dl>", out);
	for (guint i = 0; rows->len > 1 && i < rows->len; i++)
		print_member(out, ((struct machine_row *)rows->pdata[i])->log);
	fputs(rows->len > 1 ? "</ul></details></td>" : "</details></td>", out);
}

/* Returns the marks that it used, a bit each. */
static unsigned int print_table(FILE *out, const GPtrArray *rows, size_t machines)
{
	g_autoptr(grouping) alike = grouping_new();
	unsigned int families = 0, used = 0;

	for (guint i = 0; i < rows->len; i++) {
		const struct machine_row *row = rows->pdata[i];

		grouping_add(alike,
			     machines > UNGROUPED_MAX ? row_key(row) : g_strdup_printf("%u", i),
			     row);
		for (unsigned int f = 0; f < CHECK_FAMILIES; f++)
			families |= row->marks[f] ? 1U << f : 0;
	}
	fputs("<table><thead><tr><th></th>", out);
	for (unsigned int f = 0; f < CHECK_FAMILIES; f++) {
		if (families >> f & 1)
			fprintf(out, "<th><span>%s</span></th>", check_family_name(f));
	}
	fputs("</tr></thead>\n", out);
	for (guint i = 0; i < alike->groups->len; i++) {
		const GPtrArray *group = alike->groups->pdata[i];
		const struct machine_row *row = group->pdata[0];

		print_machines(out, group, machines == 1);
		for (unsigned int f = 0; f < CHECK_FAMILIES; f++) {
			if (!(families >> f & 1))
				continue;
			used |= 1U << row->marks[f];
			fprintf(out, "<td class=%s title=\"%s\">%s%.0u</td>",
				marks[row->marks[f]].class, marks[row->marks[f]].meaning,
				marks[row->marks[f]].sign, row->failures[f]);
		}
		fputs("</tr>\n", out);
	}
	fputs("</table>\n", out);
	return used;
}

void html_grid(FILE *out, struct log *const *logs, size_t count)
{
	g_autofree struct machine_row *rows = g_new(struct machine_row, count);
	g_autoptr(grouping) by_architecture = grouping_new();
	unsigned int used = 0;

	for (int outcome = OUTCOME_COUNT - 1; outcome >= 0; outcome--) {
		for (size_t l = 0; l < count; l++) {
			const char *build = log_fact(logs[l], "build");

			if ((int)logs[l]->outcome != outcome)
				continue;
			rows[l] = row_of(logs[l]);
			grouping_add(by_architecture,
				     g_strdup(build && strstr(build, "arch ppc") ? "ppc" : "x86"),
				     &rows[l]);
		}
	}
	fprintf(out, "<h2>%s by unit</h2>\n", count > 1 ? "Machines" : "The machine");
	for (guint i = 0; i < by_architecture->groups->len; i++)
		used |= print_table(out, by_architecture->groups->pdata[i], count);
	fputs("<p><small>", out);
	for (int mark = MARKS - 1; mark >= 0; mark--) {
		if (used >> mark & 1)
			fprintf(out, "<span class=%s>%s</span>&nbsp;%s &emsp;", marks[mark].class,
				marks[mark].sign, marks[mark].meaning);
	}
	fputs("</small></p>\n", out);
}
