/*
 * A diff in the formats of `report`. For people, like findings are told once with their machines;
 * for programs, each machine has its own.
 */
#include <jansson.h>

#include "host/cli/diff/diff.h"
#include "host/cli/report/grouping.h"
#include "host/cli/report/html.h"

#define NAMES_SHOWN 8 /* in HTML, before the rest are folded away */

static const struct {
	const char *name, *heading, *class;
} kinds[FINDING_KINDS] = {
	[FINDING_CHANGE] = { "change", "Changes", "dim" },
	[FINDING_UNREACHED] = { "not-updated", "Not reached by the update", "known" },
	[FINDING_REGRESSION] = { "regression", "Regressions", "fail" },
	[FINDING_FIX] = { "fix", "Fixes", "pass" },
	[FINDING_STILL_FAILING] = { "still-failing", "Still failing", "known" },
	[FINDING_DAMAGE] = { "damage", "Damaged logs", "known" },
};

static char *describe_diff(const struct diff *diff)
{
	size_t count = diff->pairs->len, regressed = diff->machines[FINDING_REGRESSION];
	GString *out = g_string_new(NULL);

	if (regressed)
		g_string_printf(out, "%zu of %zu machine%s regressed", regressed, count,
				plural(count));
	else if (diff->machines[FINDING_DAMAGE])
		g_string_printf(out, "%zu of %zu machine%s could not be compared",
				diff->machines[FINDING_DAMAGE], count, plural(count));
	else
		g_string_printf(out, "No regression on %zu machine%s", count, plural(count));
	return g_string_free(out, FALSE);
}

/* "; 2 with fixes, 1 not updated", or nothing. */
static char *describe_rest(const struct diff *diff)
{
	static const char *const words[FINDING_KINDS] = {
		[FINDING_UNREACHED] = "not updated",
		[FINDING_FIX] = "with fixes",
		[FINDING_STILL_FAILING] = "still failing",
		[FINDING_DAMAGE] = "with a damaged log",
	};
	GString *out = g_string_new(NULL);

	for (int kind = 0; kind < FINDING_KINDS; kind++) {
		if (words[kind] && diff->machines[kind])
			g_string_append_printf(out, "%s%zu %s", out->len ? ", " : "; ",
					       diff->machines[kind], words[kind]);
	}
	return g_string_free(out, FALSE);
}

static char *machine_names(const GPtrArray *findings, guint most)
{
	GString *out = g_string_new(NULL);

	for (guint i = 0; i < MIN(findings->len, most); i++)
		g_string_append_printf(out, "%s%s", i ? ", " : "",
				       ((struct finding *)findings->pdata[i])->pair->name);
	if (findings->len > most)
		g_string_append_printf(out, " and %u more", findings->len - most);
	return g_string_free(out, FALSE);
}

/* Findings of one kind: `alike` by their text, and those groups `by_machines` that they concern. */
struct section {
	struct grouping *alike, *by_machines;
};

static struct section section_of(const struct diff *diff, enum finding_kind kind)
{
	struct section s = { grouping_new(), grouping_new() };

	for (guint p = 0; p < diff->pairs->len; p++) {
		const GPtrArray *findings = ((struct pair *)diff->pairs->pdata[p])->findings;

		for (guint i = 0; i < findings->len; i++) {
			const struct finding *f = findings->pdata[i];

			if (f->kind == kind)
				grouping_add(s.alike,
					     g_strconcat(f->subject, f->where, "\n", f->text, NULL),
					     f);
		}
	}
	for (guint i = 0; i < s.alike->groups->len; i++)
		grouping_add(s.by_machines, machine_names(s.alike->groups->pdata[i], G_MAXUINT),
			     s.alike->groups->pdata[i]);
	return s;
}

/* `groups` holds arrays of like findings, which all concern the same machines. */
typedef void write_group_fn(FILE *out, const struct diff *diff, const GPtrArray *groups);

static void write_sections(FILE *out, const struct diff *diff, const char *before,
			   const char *after, write_group_fn *write_group)
{
	for (enum finding_kind kind = 0; kind < FINDING_KINDS; kind++) {
		struct section s = section_of(diff, kind);

		if (s.alike->groups->len)
			fprintf(out, "%s%s%s", before, kinds[kind].heading, after);
		for (guint i = 0; i < s.by_machines->groups->len; i++)
			write_group(out, diff, s.by_machines->groups->pdata[i]);
		grouping_free(s.by_machines);
		grouping_free(s.alike);
	}
}

static void write_text_group(FILE *out, const struct diff *diff, const GPtrArray *groups)
{
	const GPtrArray *first = groups->pdata[0];
	bool brief = ((struct finding *)first->pdata[0])->kind == FINDING_CHANGE &&
		     first->len > diff->pairs->len / 2;
	g_autofree char *names = machine_names(first, brief ? 3 : G_MAXUINT);

	if (first->len > 1)
		fprintf(out, "  %u machines: %s\n", first->len, names);
	else
		fprintf(out, "  %s\n", names);
	for (guint i = 0; i < groups->len; i++) {
		const struct finding *f = ((GPtrArray *)groups->pdata[i])->pdata[0];
		static const char *const keys[] = { "what", "expected", "observed" };

		fprintf(out, "    %s%s: %s\n", f->subject, f->where, f->text);
		for (size_t k = 0; f->point && k < COUNT(keys); k++) {
			if (point_detail(f->point, keys[k]))
				fprintf(out, "      %s: %s\n", keys[k],
					point_detail(f->point, keys[k]));
		}
	}
}

static void write_text(FILE *out, const struct diff *diff)
{
	g_autofree char *answer = describe_diff(diff), *rest = describe_rest(diff);
	g_autofree char *before = cli_printable(diff->before.path),
			*after = cli_printable(diff->after.path);

	fprintf(out, "%s -> %s\n", before, after);
	write_sections(out, diff, "\n", "\n", write_text_group);
	answer[0] = g_ascii_tolower(answer[0]);
	fprintf(out, "\n%s: %s%s\n", outcome_name(diff_outcome(diff)), answer, rest);
}

static void write_html_group(FILE *out, const struct diff *diff, const GPtrArray *groups)
{
	const GPtrArray *first = groups->pdata[0];
	g_autofree char *few = machine_names(first, NAMES_SHOWN),
			*all = machine_names(first, G_MAXUINT);

	(void)diff;
	if (first->len > NAMES_SHOWN)
		markup_printf(
			out,
			"<section><details><summary><b>%u machines</b>: %s</summary><p>%s</p></details>",
			first->len, few, all);
	else
		markup_printf(out, "<section><h3>%s</h3>", all);
	for (guint i = 0; i < groups->len; i++) {
		const struct finding *f = ((GPtrArray *)groups->pdata[i])->pdata[0];

		fputs(f->point ? "<details class=item><summary>" : "<div class=\"item plain\">",
		      out);
		markup_printf(out, "<code class=%s>%s</code>%s%s %s", kinds[f->kind].class,
			      f->subject, f->where, *f->where ? ":" : "", f->text);
		if (f->point) {
			const char *what = point_detail(f->point, "what");

			markup_printf(out, "%s%s</summary>", what ? ": " : "", what ? what : "");
			html_details(out, f->point);
		}
		fputs(f->point ? "</details>\n" : "</div>\n", out);
	}
	fputs("</section>\n", out);
}

static void write_html(FILE *out, const struct diff *diff)
{
	g_autofree char *answer = describe_diff(diff), *rest = describe_rest(diff);
	g_autofree char *before = cli_printable(diff->before.path),
			*after = cli_printable(diff->after.path);
	struct log *const *logs = (struct log *const *)diff->after.logs->pdata;

	html_open(out, diff_outcome(diff), answer);
	markup_printf(out, "<p>From %s to %s%s.</p>\n", before, after, rest);
	html_simulated(out, logs, diff->after.logs->len);
	write_sections(out, diff, "<h2>", "</h2>\n", write_html_group);
	html_grid(out, logs, diff->after.logs->len);
	html_close(out);
}

static bool is_bad(const struct finding *f)
{
	return f->kind == FINDING_REGRESSION || f->kind == FINDING_DAMAGE;
}

/* A point for each machine, with its findings as comments. */
static void write_tap(FILE *out, const struct diff *diff)
{
	fprintf(out, "TAP version 13\n1..%u\n", diff->pairs->len);
	for (guint p = 0; p < diff->pairs->len; p++) {
		const struct pair *pair = diff->pairs->pdata[p];
		g_autofree char *name = tap_name(pair->name);

		fprintf(out, "%sok %u - %s\n",
			pair->counts[FINDING_REGRESSION] || pair->counts[FINDING_DAMAGE] ? "not "
											 : "",
			p + 1, name);
		for (guint i = 0; i < pair->findings->len; i++) {
			const struct finding *f = pair->findings->pdata[i];

			fprintf(out, "#   %s: %s%s: %s\n", kinds[f->kind].name, f->subject,
				f->where, f->text);
		}
	}
}

/* A case for each regression or damaged log, and one that holds the other findings. */
static void write_suite(FILE *out, const struct pair *pair)
{
	size_t failures = pair->counts[FINDING_REGRESSION], errors = pair->counts[FINDING_DAMAGE];
	g_autoptr(GString) others = g_string_new(NULL);

	markup_printf(
		out,
		"<testsuite name=\"%s\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"0\">\n",
		pair->name, failures + errors + 1, failures, errors);
	for (guint i = 0; i < pair->findings->len; i++) {
		const struct finding *f = pair->findings->pdata[i];
		const char *element = f->kind == FINDING_DAMAGE ? "error" : "failure";
		const char *what = f->point ? point_detail(f->point, "what") : NULL;

		if (is_bad(f))
			markup_printf(
				out,
				"  <testcase classname=\"%s\" name=\"%s%s\"><%s message=\"%s\">%s</%s></testcase>\n",
				pair->name, f->subject, f->where, element, f->text,
				what ? what : "", element);
		else
			g_string_append_printf(others, "%s: %s%s: %s\n", kinds[f->kind].name,
					       f->subject, f->where, f->text);
	}
	markup_printf(
		out,
		"  <testcase classname=\"%s\" name=\"changes\"><system-out>%s</system-out></testcase>\n</testsuite>\n",
		pair->name, others->str);
}

static void write_junit(FILE *out, const struct diff *diff)
{
	size_t failures = 0, errors = 0;

	for (guint p = 0; p < diff->pairs->len; p++) {
		failures += ((struct pair *)diff->pairs->pdata[p])->counts[FINDING_REGRESSION];
		errors += ((struct pair *)diff->pairs->pdata[p])->counts[FINDING_DAMAGE];
	}
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<testsuites name=\"pmucheck diff\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"0\">\n",
		failures + errors + diff->pairs->len, failures, errors);
	for (guint p = 0; p < diff->pairs->len; p++)
		write_suite(out, diff->pairs->pdata[p]);
	fputs("</testsuites>\n", out);
}

static json_t *pair_json(const struct pair *pair)
{
	json_t *findings = json_array();

	for (guint i = 0; i < pair->findings->len; i++) {
		const struct finding *f = pair->findings->pdata[i];

		json_array_append_new(findings,
				      json_pack("{ss ss ss* ss ss*}", "kind", kinds[f->kind].name,
						"subject", f->subject, "where",
						*f->where ? f->where + strlen(" on ") : NULL,
						"text", f->text, "what",
						f->point ? point_detail(f->point, "what") : NULL));
	}
	return json_pack("{ss ss? ss? ss? sb so}", "name", pair->name, "before",
			 pair->before ? pair->before->name : NULL, "after",
			 pair->after ? pair->after->name : NULL, "matched_by", pair->matched_by,
			 "regressed", pair->counts[FINDING_REGRESSION] > 0, "findings", findings);
}

static void write_json(FILE *out, const struct diff *diff)
{
	fprintf(out, "{\"format\": 1, \"verdict\": \"%s\", \"status\": %d, \"machines\": [\n",
		outcome_name(diff_outcome(diff)), outcome_status(diff_outcome(diff)));
	for (guint p = 0; p < diff->pairs->len; p++) {
		json_t *json = pair_json(diff->pairs->pdata[p]);

		json_dumpf(json, out, 0);
		fputs(p + 1 < diff->pairs->len ? ",\n" : "\n", out);
		json_decref(json);
	}
	fputs("]}\n", out);
}

void diff_write(FILE *out, enum format format, const struct diff *diff)
{
	static void (*const writers[FORMAT_COUNT])(FILE *, const struct diff *) = {
		[FORMAT_TEXT] = write_text,   [FORMAT_TAP] = write_tap,
		[FORMAT_JUNIT] = write_junit, [FORMAT_JSON] = write_json,
		[FORMAT_HTML] = write_html,
	};

	writers[format](out, diff);
}
