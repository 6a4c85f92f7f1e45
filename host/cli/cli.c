/* Messages and option parsing for every command. */
#include "host/cli/cli.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *cli_printable(const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	GString *out = g_string_new(NULL);

	for (const char *p = valid; *p; p = g_utf8_next_char(p)) {
		gunichar c = g_utf8_get_char(p);

		g_string_append_unichar(out, g_unichar_isprint(c) ? c : '?');
	}
	return g_string_free(out, FALSE);
}

G_GNUC_PRINTF(1, 0) static void say(const char *format, va_list args)
{
	g_autofree char *raw = g_strdup_vprintf(format, args);
	g_autofree char *line = cli_printable(raw);

	fflush(stdout);
	fprintf(stderr, "pmucheck: %s\n", line);
}

void cli_say(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(format, args);
	va_end(args);
}

void cli_die(enum exit_status status, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(format, args);
	va_end(args);
	exit((int)status);
}

void cli_exit(int status)
{
	if (fflush(stdout) || ferror(stdout))
		cli_die(status == STATUS_FAIL ? STATUS_FAIL : STATUS_INCOMPLETE,
			"cannot write the output: %s", g_strerror(errno));
	exit(status);
}

void cli_options(int *argc, char ***argv, const GOptionEntry *entries, const char *operands,
		 const char *summary)
{
	g_autoptr(GOptionContext) context = g_option_context_new(operands);
	g_autoptr(GError) error = NULL;
	gboolean help = FALSE;
	const GOptionEntry help_entry[] = {
		{ "help", 'h', 0, G_OPTION_ARG_NONE, &help, "Show this", NULL },
		{ 0 },
	};

	g_option_context_set_summary(context, summary);
	if (entries)
		g_option_context_add_main_entries(context, entries, NULL);
	/* GLib's own --help would exit with 0 even if it could not be written. */
	g_option_context_set_help_enabled(context, FALSE);
	g_option_context_add_main_entries(context, help_entry, NULL);
	if (!g_option_context_parse(context, argc, argv, &error))
		cli_die(STATUS_USAGE, "%s (see --help)", error->message);
	if (help) {
		g_autofree char *text = g_option_context_get_help(context, TRUE, NULL);

		fputs(text, stdout);
		cli_exit(STATUS_PASS);
	}

	/* GLib leaves the "--" in place when an operand starts with a dash. */
	for (int i = 1; i < *argc; i++) {
		if (!strcmp((*argv)[i], "--")) {
			memmove(*argv + i, *argv + i + 1, (size_t)(*argc - i) * sizeof(**argv));
			--*argc;
			break;
		}
	}
}

guint64 cli_number(const char *option, const char *text, guint64 min, guint64 max)
{
	bool hex = !g_ascii_strncasecmp(text, "0x", 2);
	guint64 value = 0;

	if (!g_ascii_string_to_unsigned(text + (hex ? 2 : 0), hex ? 16 : 10, min, max, &value,
					NULL))
		cli_die(STATUS_USAGE,
			"%s takes a number from %" G_GUINT64_FORMAT " to %" G_GUINT64_FORMAT
			", not '%s'",
			option, min, max, text);
	return value;
}
