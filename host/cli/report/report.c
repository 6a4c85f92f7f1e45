/* pmucheck report: the verdict of captured logs. */
#include "host/cli/report/format.h"

int report_main(int argc, char **argv)
{
	g_autofree char *format_name = NULL, *boot_text = NULL;
	const GOptionEntry options[] = {
		FORMAT_OPTION(&format_name),
		LOG_BOOT_OPTION(&boot_text),
		{ 0 },
	};
	g_autoptr(GPtrArray) logs = g_ptr_array_new_with_free_func((GDestroyNotify)log_free);
	enum format format;
	guint64 boot;

	cli_options(
		&argc, &argv, options, "LOG|FOLDER...",
		"Finds the reports in console captures or in logs from the stick, verifies them\n"
		"and gives the worst verdict. Several logs are shown side by side. - is stdin.");
	format = format_find(format_name);
	boot = log_parse_boot(boot_text);
	if (argc < 2)
		cli_die(STATUS_USAGE, "report needs a log, a folder, or - for standard input");

	for (int i = 1; i < argc; i++)
		log_read_all(argv[i], boot, logs);
	return (int)format_write(format, (struct log **)logs->pdata, logs->len);
}
