/* pmucheck report: the verdict of captured logs. */
#include "host/cli/report/format.h"
#include "host/cli/report/table.h"

int report_main(int argc, char **argv)
{
	g_autofree char *format_name = NULL, *boot_text = NULL;
	const GOptionEntry options[] = {
		{ "format", 'f', 0, G_OPTION_ARG_STRING, &format_name, "What to write (text)",
		  FORMAT_NAMES },
		{ "boot", 0, 0, G_OPTION_ARG_STRING, &boot_text,
		  "Judge the Nth boot of each log, not the worst", "N" },
		{ 0 },
	};
	g_autoptr(GPtrArray) logs = g_ptr_array_new_with_free_func((GDestroyNotify)log_free);
	format_fn *format;
	guint64 boot;

	cli_options(
		&argc, &argv, options, "LOG...",
		"Finds the reports in console captures or in logs from the stick, verifies them\n"
		"and gives the worst verdict. Several logs are shown side by side. - is stdin.");
	format = format_find(format_name);
	boot = boot_text ? cli_number("--boot", boot_text, 1, G_MAXUINT32) : 0;
	if (argc < 2)
		cli_die(STATUS_USAGE, "report needs a log, or - for standard input");
	if (argc - 1 > TABLE_LOGS_MAX)
		cli_die(STATUS_USAGE, "report takes at most %d logs", TABLE_LOGS_MAX);

	for (int i = 1; i < argc; i++)
		g_ptr_array_add(logs, log_read(argv[i], boot));
	return (int)format_write(format, (struct log **)logs->pdata, logs->len);
}
