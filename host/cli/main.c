/* The host tool's entry: finds the command. */
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "host/cli/cli.h"
#include "version.h"

static const struct command {
	const char *word, *second_word;
	int (*main)(int argc, char **argv);
	const char *operands, *summary;
} commands[] = {
	{ "run", NULL, run_main, "[KEY=VALUE...]",
	  "Boot the firmware in QEMU, simulated or under KVM" },
	{ "image", NULL, image_main, "-o FILE [KEY=VALUE...]", "Write an image for a USB stick" },
	{ "report", NULL, report_main, "LOG|FOLDER...", "Give the verdict of captured logs" },
	{ "watch", NULL, watch_main, "DEVICE", "The same, live from a serial port" },
	{ "diff", NULL, diff_main, "BEFORE AFTER",
	  "Show what regressed between two logs or folders" },
	{ "explain", NULL, explain_main, "LOG", "Follow each failure to its instruction" },
	{ "bundle", NULL, bundle_main, "LOG -o FILE", "Pack a failure into one archive to send" },
	{ "list", NULL, list_main, "checks|cpus|defects", "List them, one a line" },
	{ "decode", "pt", decode_pt_main, "[--stats] FILE", "List and check an Intel PT buffer" },
	{ "decode", "pebs", decode_pebs_main, "--format N FILE",
	  "List the records of a PEBS buffer" },
	{ "decode", "ibs", decode_ibs_main, "FILE", "List kept IBS samples" },
};

static char *command_name(const struct command *c)
{
	return g_strjoin(" ", c->word, c->second_word, NULL);
}

static int print_help(FILE *out)
{
	fputs("Usage: pmucheck COMMAND [OPTION...]\n\n"
	      "Shows whether a processor's performance-monitoring hardware tells the truth.\n\n",
	      out);
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		g_autofree char *name = command_name(&commands[i]);
		g_autofree char *usage = g_strjoin(" ", name, commands[i].operands, NULL);

		fprintf(out, "  %-30s%s\n", usage, commands[i].summary);
	}
	fputs("\nEach command has its own --help. --version names the build.\n\n"
	      "Exit status: 0 passed, 1 a check failed, 2 bad usage or input,\n"
	      "3 incomplete or damaged, 77 nothing was exercised.\n",
	      out);
	return out == stdout ? STATUS_PASS : STATUS_USAGE;
}

static bool is_help(const char *word)
{
	return word && (!strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help"));
}

static int dispatch(int argc, char **argv)
{
	if (argc < 2)
		return print_help(stderr);
	if (!strcmp(argv[1], "--version")) {
		puts("pmucheck " PMUCHECK_BUILD);
		return STATUS_PASS;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		const struct command *c = &commands[i];
		int words = c->second_word ? 2 : 1;

		if (!strcmp(argv[1], c->word) &&
		    (words == 1 || !g_strcmp0(argv[2], c->second_word))) {
			g_autofree char *name = command_name(c);
			g_autofree char *program = g_strconcat("pmucheck ", name, NULL);

			g_set_prgname(program);
			return c->main(argc - words, argv + words);
		}
	}
	if (is_help(argv[1]) || is_help(argv[2]))
		return print_help(stdout);
	if (!strcmp(argv[1], "decode"))
		cli_die(STATUS_USAGE, "decode takes the kind of buffer, then a file (see --help)");
	cli_die(STATUS_USAGE, "unknown command '%s' (see --help)", argv[1]);
}

int main(int argc, char **argv)
{
	setlocale(LC_CTYPE, "");
	cli_exit(dispatch(argc, argv));
}
