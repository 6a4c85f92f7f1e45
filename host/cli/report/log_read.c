/* Reads captures from files and folders, and says why when one holds nothing readable. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/cli/report/capture.h"
#include "host/cli/report/log.h"

#define CHUNK_SIZE (128 << 10) /* stays in the second-level cache between passes */
#define HEAD_SIZE 4096
#define FOLDER_DEPTH_MAX 16

/* Why a file that starts with `head` gave no report, if its encoding is to blame. */
static const char *encoding_problem(const char *head, size_t size)
{
	static const struct {
		const char *magic, *problem;
	} packed[] = {
		{ "\x1f\x8b", "it is compressed with gzip; pipe it through zcat" },
		{ "\xfd"
		  "7zXZ",
		  "it is compressed with xz; pipe it through xzcat" },
		{ "\x28\xb5\x2f\xfd", "it is compressed with zstd; pipe it through zstdcat" },
		{ "BZh", "it is compressed with bzip2; pipe it through bzcat" },
		{ "PK\3\4", "it is a ZIP archive; unpack it" },
	};
	size_t high = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(packed); i++) {
		if (size >= strlen(packed[i].magic) &&
		    !memcmp(head, packed[i].magic, strlen(packed[i].magic)))
			return packed[i].problem;
	}
	for (size_t i = 0; i < size; i++)
		high += (unsigned char)head[i] > 0x7f;
	if (size >= 16 && high > size / 4)
		return "it is not ASCII, UTF-8, UTF-16 or UTF-32 (EBCDIC, or a wrong baud rate?)";
	return NULL;
}

/* With `optional`, a file that holds no report gives NULL. */
static struct log *read_file(const char *path, guint64 boot, bool optional)
{
	bool is_stdin = !strcmp(path, "-");
	int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	static char chunk[CHUNK_SIZE], head[HEAD_SIZE];
	struct capture *capture = capture_new();
	struct scan *scan = capture->result;
	struct log *log = NULL;
	size_t head_size = 0;
	ssize_t got = -1;

	scan->wanted = boot;
	while (fd >= 0 && (got = read(fd, chunk, sizeof(chunk))) > 0) {
		size_t part = MIN((size_t)got, sizeof(head) - head_size);

		memcpy(head + head_size, chunk, part);
		head_size += part;
		capture_feed(capture, chunk, (size_t)got);
	}
	if (got < 0)
		cli_die(STATUS_USAGE, "cannot read %s: %s", path, g_strerror(errno));
	if (!is_stdin)
		close(fd);
	capture_end(capture);

	if (scan->boots || !optional) {
		if (!scan->boots && encoding_problem(head, head_size))
			cli_die(STATUS_USAGE, "cannot read the encoding of %s: %s", path,
				encoding_problem(head, head_size));
		if (boot != BOOT_LAST && boot > scan->boots)
			cli_die(STATUS_USAGE,
				"%s has no boot %" G_GUINT64_FORMAT ", only %" G_GUINT64_FORMAT,
				path, boot, scan->boots);
		log = log_from_scan(is_stdin ? "stdin" : path, scan);
		log->path = is_stdin ? NULL : g_strdup(path);
	}
	capture_free(capture);
	return log;
}

struct log *log_read(const char *path, guint64 boot)
{
	return read_file(path, boot, false);
}

static void add_log(GPtrArray *logs, struct log *log)
{
	if (logs->len == LOGS_MAX)
		cli_die(STATUS_USAGE, "there are more than %d logs", LOGS_MAX);
	g_ptr_array_add(logs, log);
}

static bool name_matches(const char *name, const char *const *patterns)
{
	g_autofree char *lower = g_ascii_strdown(name, -1);

	while (*patterns && !g_pattern_match_simple(*patterns, lower))
		patterns++;
	return *patterns;
}

/* A machine that printed nothing must not vanish, so a file named like a log always counts. */
static void read_entry(const char *path, const char *name, guint64 boot, GPtrArray *logs)
{
	static const char *const log_names[] = { "*.log", "*.tap", "*.log.*", "*.tap.*", NULL };
	static const char *const our_files[] = { "*-cpu*.pt",  "*-cpu*.pebs*", "*-cpu*.bts",
						 "*-cpu*.lbr", "*-cpu*.ibs",   "pmucheck.cfg",
						 "*.efi",      "*.elf",	       NULL };
	struct log *log;

	if (name_matches(name, our_files))
		return;
	log = read_file(path, boot, !name_matches(name, log_names));
	if (log)
		add_log(logs, log);
	else
		cli_say("%s holds no report, and is passed over", path);
}

/* node2 comes before node10. */
static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static void read_folder(const char *folder, guint64 boot, GPtrArray *logs, int depth)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GError) error = NULL;
	g_autoptr(GDir) dir = g_dir_open(folder, 0, &error);

	if (!dir)
		cli_die(STATUS_USAGE, "%s", error->message);
	if (depth > FOLDER_DEPTH_MAX)
		cli_die(STATUS_USAGE, "%s is more than %d folders deep; do links form a loop?",
			folder, FOLDER_DEPTH_MAX);
	for (const char *name; (name = g_dir_read_name(dir));) {
		if (*name != '.')
			g_ptr_array_add(names, g_strdup(name));
	}
	g_ptr_array_sort(names, compare_names);
	for (guint i = 0; i < names->len; i++) {
		g_autofree char *path = g_build_filename(folder, names->pdata[i], NULL);
		struct stat info;

		if (stat(path, &info))
			cli_die(STATUS_USAGE, "cannot read %s: %s", path, g_strerror(errno));
		if (S_ISDIR(info.st_mode))
			read_folder(path, boot, logs, depth + 1);
		else if (S_ISREG(info.st_mode))
			read_entry(path, names->pdata[i], boot, logs);
	}
}

void log_read_all(const char *path, guint64 boot, GPtrArray *logs)
{
	guint before = logs->len;

	if (strcmp(path, "-") != 0 && g_file_test(path, G_FILE_TEST_IS_DIR))
		read_folder(path, boot, logs, 0);
	else
		add_log(logs, log_read(path, boot));
	if (logs->len == before)
		cli_die(STATUS_USAGE, "the folder %s holds no logs", path);
}

guint64 log_parse_boot(const char *text)
{
	guint64 number = BOOT_WORST;

	if (text && !g_ascii_strcasecmp(text, "last"))
		return BOOT_LAST;
	if (text && !g_ascii_string_to_unsigned(text, 10, 1, G_MAXUINT32, &number, NULL))
		cli_die(STATUS_USAGE, "--boot takes a number from 1, or last, not '%s'", text);
	return number;
}
