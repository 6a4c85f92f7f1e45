/* What the output formats share. */
#include "host/cli/report/format.h"

format_fn *format_find(const char *name)
{
	static const struct {
		const char *name;
		format_fn *write;
	} formats[] = {
		{ "text", format_text }, { "tap", format_tap },	  { "junit", format_junit },
		{ "json", format_json }, { "html", format_html },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
		if (!name || !g_ascii_strcasecmp(name, formats[i].name))
			return formats[i].write;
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

enum exit_status format_write(format_fn *format, struct log *const *logs, size_t count)
{
	format(stdout, logs, count);
	for (size_t i = 0; i < count && format != format_text; i++) {
		if (logs[i]->problem)
			cli_say("%s: %s", logs[i]->name, logs[i]->problem);
	}
	return outcome_status(worst_outcome(logs, count));
}
