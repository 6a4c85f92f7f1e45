/* pmucheck bundle: one archive with all that someone else needs to follow a failure. */
#include "host/cli/bundle/bundle.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/cli/explain/explain.h"

#define FOLDER "pmucheck-bundle/"
#define FIRST_FILE "README.txt"
#define REPORT_FILE "report.tap"
#define CPU_FILE "cpu.txt"
#define SYMBOLS_FILE "firmware.sym"

struct bundle {
	const char *path;
	struct archive *archive;
	int fd;
};

static bool is_bundle(const char *path)
{
	struct archive *archive = archive_read_new();
	struct archive_entry *entry;
	bool ours;

	archive_read_support_filter_all(archive);
	archive_read_support_format_all(archive);
	ours = archive_read_open_filename(archive, path, KIB(16)) == ARCHIVE_OK &&
	       archive_read_next_header(archive, &entry) == ARCHIVE_OK &&
	       !g_strcmp0(archive_entry_pathname(entry), FOLDER FIRST_FILE);
	archive_read_free(archive);
	return ours;
}

static _Noreturn void give_up(const struct bundle *b)
{
	int cause = archive_errno(b->archive);
	struct stat info;

	if (!fstat(b->fd, &info) && S_ISREG(info.st_mode) && b->fd != STDOUT_FILENO)
		unlink(b->path);
	cli_die(STATUS_INCOMPLETE, "cannot write %s: %s", b->path,
		cause > 0 ? g_strerror(cause) : archive_error_string(b->archive));
}

static void open_bundle(struct bundle *b, bool force)
{
	struct stat info;

	if (!force && !stat(b->path, &info) && S_ISREG(info.st_mode) && info.st_size &&
	    !is_bundle(b->path))
		cli_die(STATUS_USAGE, "%s exists and is no bundle; --force replaces it", b->path);
	if (!stat(b->path, &info) && S_ISBLK(info.st_mode))
		cli_die(STATUS_USAGE, "%s is a disk, not a file", b->path);
	b->fd = strcmp(b->path, "-") ? open(b->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)
				     : STDOUT_FILENO;
	if (b->fd < 0)
		cli_die(STATUS_USAGE, "cannot write %s: %s", b->path, g_strerror(errno));
	b->archive = archive_write_new();
	if (archive_write_set_format_filter_by_ext_def(b->archive, b->path, ".tar.gz") !=
		    ARCHIVE_OK ||
	    archive_write_set_bytes_in_last_block(b->archive, 1) != ARCHIVE_OK ||
	    archive_write_open_fd(b->archive, b->fd) != ARCHIVE_OK)
		give_up(b);
}

static void add_file(struct bundle *b, const char *name, const void *data, size_t size)
{
	g_autofree char *path = g_strconcat(FOLDER, name, NULL);
	struct archive_entry *entry = archive_entry_new();

	archive_entry_set_pathname(entry, path);
	archive_entry_set_mode(entry, S_IFREG | 0644);
	archive_entry_set_size(entry, (la_int64_t)size);
	archive_entry_set_mtime(entry, time(NULL), 0);
	if (archive_write_header(b->archive, entry) != ARCHIVE_OK ||
	    archive_write_data(b->archive, data, size) != (la_ssize_t)size)
		give_up(b);
	archive_entry_free(entry);
}

static void close_bundle(struct bundle *b)
{
	if (archive_write_close(b->archive) != ARCHIVE_OK)
		give_up(b);
	if (b->fd != STDOUT_FILENO && close(b->fd))
		cli_die(STATUS_INCOMPLETE, "cannot write %s: %s", b->path, g_strerror(errno));
	archive_write_free(b->archive);
}

static void add_readme(struct bundle *b, const struct log *log, bool has_cpu,
		       const char *no_symbols)
{
	g_autoptr(GString) text = g_string_new(NULL);
	g_autofree char *counts = log_describe_counts(log), *processor = machine_processor(log);

	g_string_printf(
		text,
		"A run of pmucheck on %s\n%s: %s\n\n" REPORT_FILE
		"       The report. `pmucheck report " REPORT_FILE "` verifies it.\n"
		"explanation.txt  Each failure, with its instructions and its buffer.\n" BUNDLE_BUFFERS
		"/         What the hardware wrote, if it was kept, for `pmucheck decode`.\n",
		processor, outcome_name(log->outcome), counts);
	if (has_cpu)
		g_string_append(text,
				CPU_FILE "          CPUID and MSRs. `pmucheck run --cpu " CPU_FILE
					 "` simulates that processor.\n");
	if (no_symbols)
		g_string_append_printf(text, "\nAddresses are left as numbers: %s.\n", no_symbols);
	else
		g_string_append(text,
				SYMBOLS_FILE "     For `pmucheck explain --symbols " SYMBOLS_FILE
					     " " REPORT_FILE "`.\n");
	add_file(b, FIRST_FILE, text->str, text->len);
}

static void add_explanation(struct bundle *b, const struct log *log, const struct symbols *symbols)
{
	g_autofree char *text = NULL;
	struct log renamed = *log; /* a log is often named after its host */
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	renamed.name = REPORT_FILE;
	explain_log(out, &renamed, symbols, NULL);
	fclose(out);
	add_file(b, "explanation.txt", text, size);
}

static void add_buffers(struct bundle *b, const struct log *log)
{
	g_autoptr(GArray) failures = log_failures(log);

	for (guint i = 0; i < failures->len; i++) {
		struct buffer *buffer =
			failure_buffer(log, &g_array_index(failures, struct failure, i));
		g_autofree char *name =
			buffer ? g_build_filename(BUNDLE_BUFFERS, buffer->name, NULL) : NULL;

		if (buffer && buffer->bytes)
			add_file(b, name, g_bytes_get_data(buffer->bytes, NULL),
				 g_bytes_get_size(buffer->bytes));
		else if (buffer)
			cli_say("%s is left out: %s", buffer->name, buffer->absent);
		g_clear_pointer(&buffer, buffer_free);
	}
}

/* Takes over `log`. Everything else is made from the result, so nothing of the identity is left. */
static struct log *without_identity(struct log *log)
{
	g_autoptr(GString) text = anonymous_report(log);
	struct scan *scan = scan_new();
	struct log *anonymous;

	scan_lines(scan, text);
	scan_end(scan);
	anonymous = log_from_scan(log->name, scan);
	anonymous->path = g_steal_pointer(&log->path);
	scan_free(scan);
	log_free(log);
	return anonymous;
}

static void write_bundle(struct bundle *b, const struct log *log, const struct symbols *symbols,
			 const char *no_symbols)
{
	g_autoptr(GString) cpu = cpu_file(log);

	add_readme(b, log, cpu, no_symbols);
	add_file(b, REPORT_FILE, log->text, strlen(log->text));
	add_explanation(b, log, symbols);
	add_buffers(b, log);
	if (cpu)
		add_file(b, CPU_FILE, cpu->str, cpu->len);
	else if (!symbols || !symbols->is_power)
		cli_say("there is no " CPU_FILE ": the log has no CPUID leaves");
	if (symbols)
		add_file(b, SYMBOLS_FILE, g_bytes_get_data(symbols->file, NULL),
			 g_bytes_get_size(symbols->file));
	else
		cli_say("addresses are left as numbers: %s", no_symbols);
	close_bundle(b);
}

int bundle_main(int argc, char **argv)
{
	g_autofree char *output = NULL, *boot = NULL, *symbols_path = NULL, *why = NULL;
	gboolean identity = FALSE, force = FALSE;
	const GOptionEntry options[] = {
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
		  "The archive: .tar.gz, .tar.xz or .zip", "FILE" },
		{ "identity", 0, 0, G_OPTION_ARG_NONE, &identity,
		  "Keep the serial number, UUID and asset tag", NULL },
		{ "force", 0, 0, G_OPTION_ARG_NONE, &force, "Replace a file that is no bundle",
		  NULL },
		LOG_BOOT_OPTION(&boot),
		SYMBOLS_OPTION(&symbols_path),
		{ 0 },
	};
	struct bundle b = { 0 };
	struct symbols *symbols;
	struct log *log;

	cli_options(
		&argc, &argv, options, "LOG -o FILE",
		"Writes one archive to send with a report of a failure: the log, its buffers, the\n"
		"explanation, and the machine's CPUID and MSRs as a file for `run --cpu`.");
	if (argc != 2 || !output)
		cli_die(STATUS_USAGE, "bundle takes one log, and -o FILE");
	log = log_read(argv[1], log_parse_boot(boot));
	if (!*log->text)
		cli_die(STATUS_INCOMPLETE, "%s: %s", log->name, log->problem);
	if (!identity)
		log = without_identity(log);
	symbols = symbols_load(log, symbols_path, &why);
	if (why && symbols_path)
		cli_die(STATUS_USAGE, "%s", why);
	b.path = output;
	open_bundle(&b, force);
	write_bundle(&b, log, symbols, why);
	g_clear_pointer(&symbols, symbols_free);
	log_free(log);
	return STATUS_PASS;
}
