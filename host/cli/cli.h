/* The commands of the host tool, and what they all share. */
#ifndef HOST_CLI_CLI_H
#define HOST_CLI_CLI_H

#include <glib.h>
#include <stdbool.h>

enum exit_status {
	STATUS_PASS = 0,       /* something was exercised and nothing failed */
	STATUS_FAIL = 1,       /* a check failed, or a buffer breaks a rule */
	STATUS_USAGE = 2,      /* bad usage or input */
	STATUS_INCOMPLETE = 3, /* the run or its log is incomplete or damaged */
	STATUS_SKIP = 77,      /* nothing was exercised */
};

/*
 * Each command takes the arguments from its last word on (argv[0] is "pt" for `decode pt`) and
 * returns an exit status.
 */
int run_main(int argc, char **argv);
int list_main(int argc, char **argv);
int report_main(int argc, char **argv);
int diff_main(int argc, char **argv);
int explain_main(int argc, char **argv);
int bundle_main(int argc, char **argv);
int watch_main(int argc, char **argv);
int image_main(int argc, char **argv);
int decode_pt_main(int argc, char **argv);
int decode_pebs_main(int argc, char **argv);
int decode_ibs_main(int argc, char **argv);

/* Prints "pmucheck: " and one line on standard error, with control characters made harmless. */
void cli_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The same, then exits with `status`. */
_Noreturn void cli_die(enum exit_status status, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Flushes standard output and exits. A failure to write it gives STATUS_INCOMPLETE, unless a check
 * failed. */
_Noreturn void cli_exit(int status);

/*
 * Removes the options in `entries` from the arguments, and leaves argv[0] and the operands.
 * Answers --help from `operands` and `summary`; a bad option ends the program with STATUS_USAGE.
 */
void cli_options(int *argc, char ***argv, const GOptionEntry *entries, const char *operands,
		 const char *summary);

/* The decimal or 0x value of `option`. One outside min..max ends the program with STATUS_USAGE. */
guint64 cli_number(const char *option, const char *text, guint64 min, guint64 max);

/* A new copy of `text` that is valid UTF-8 and has '?' for each control character. */
char *cli_printable(const char *text);

#endif
