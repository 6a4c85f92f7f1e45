/* What the output formats share. */
#include "host/cli/report/format.h"

enum format format_find(const char *name)
{
	g_auto(GStrv) names = g_strsplit(FORMAT_NAMES, "|", 0);

	for (enum format format = 0; format < FORMAT_COUNT; format++) {
		if (!name || !g_ascii_strcasecmp(name, names[format]))
			return format;
	}
	cli_die(STATUS_USAGE, "unknown format '%s'; the formats are " FORMAT_NAMES, name);
}

enum outcome worst_outcome(struct log *const *logs, size_t count)
{
	enum outcome worst = OUTCOME_PASS;

	for (size_t i = 0; i < count; i++)
		worst = MAX(worst, logs[i]->outcome);
	return worst;
}

static const char *const outcome_words[OUTCOME_COUNT] = {
	[OUTCOME_PASS] = "passed",
	[OUTCOME_SKIP] = "exercised nothing",
	[OUTCOME_ERROR] = "could not be checked",
	[OUTCOME_INCOMPLETE] = "gave no whole report",
	[OUTCOME_FAIL] = "failed",
};

static size_t count_outcome(struct log *const *logs, size_t count, enum outcome outcome)
{
	size_t found = 0;

	for (size_t i = 0; i < count; i++)
		found += logs[i]->outcome == outcome;
	return found;
}

char *describe_answer(struct log *const *logs, size_t count)
{
	enum outcome worst = worst_outcome(logs, count);

	if (count == 1)
		return g_strdup_printf("%s %s", logs[0]->name, outcome_words[worst]);
	return g_strdup_printf("%zu of %zu machines %s", count_outcome(logs, count, worst), count,
			       outcome_words[worst]);
}

char *describe_outcomes(struct log *const *logs, size_t count)
{
	GString *out = g_string_new(NULL);
	size_t partial = 0, left_out = 0;

	for (int outcome = OUTCOME_COUNT - 1; outcome >= 0; outcome--) {
		size_t found = count_outcome(logs, count, outcome);

		if (found)
			g_string_append_printf(out, "%s%zu %s", out->len ? ", " : "", found,
					       outcome_words[outcome]);
	}
	for (size_t i = 0; i < count; i++) {
		partial += logs[i]->partial > 0;
		left_out += logs[i]->left_out > 0;
	}
	if (partial)
		g_string_append_printf(out, "; %zu with checks that ran on only some CPUs",
				       partial);
	if (left_out)
		g_string_append_printf(out, "; %zu with cases left out", left_out);
	return g_string_free(out, FALSE);
}

char *remark_text(const struct remark *remark)
{
	return g_strconcat(remark->key, *remark->key ? ": " : "", remark->value, NULL);
}

void markup_printf(FILE *out, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list args;

	va_start(args, format);
	text = g_markup_vprintf_escaped(format, args);
	va_end(args);
	fputs(text, out);
}

enum exit_status format_write(enum format format, struct log *const *logs, size_t count)
{
	static format_fn *const writers[FORMAT_COUNT] = { format_text, format_tap, format_junit,
							  format_json, format_html };

	writers[format](stdout, logs, count);
	for (size_t i = 0; i < count && format != FORMAT_TEXT; i++) {
		if (logs[i]->problem)
			cli_say("%s: %s", logs[i]->name, logs[i]->problem);
	}
	return outcome_status(worst_outcome(logs, count));
}
