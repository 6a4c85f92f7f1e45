/* Reads a capture from a file, and says why when it holds nothing readable. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/report/log.h"

#define CHUNK_SIZE (128 << 10) /* stays in the second-level cache between passes */
#define HEAD_SIZE 4096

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

struct log *log_read(const char *path, guint64 boot)
{
	bool is_stdin = !strcmp(path, "-");
	int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	static char chunk[CHUNK_SIZE], head[HEAD_SIZE];
	struct scan *scan = scan_new();
	size_t head_size = 0;
	struct log *log;
	ssize_t got = -1;

	scan->wanted = boot;
	while (fd >= 0 && (got = read(fd, chunk, sizeof(chunk))) > 0) {
		size_t part = MIN((size_t)got, sizeof(head) - head_size);

		memcpy(head + head_size, chunk, part);
		head_size += part;
		scan_feed(scan, chunk, (size_t)got);
	}
	if (got < 0)
		cli_die(STATUS_USAGE, "cannot read %s: %s", path, g_strerror(errno));
	if (!is_stdin)
		close(fd);
	scan_end(scan);

	if (!scan->boots && encoding_problem(head, head_size))
		cli_die(STATUS_USAGE, "cannot read the encoding of %s: %s", path,
			encoding_problem(head, head_size));
	if (boot > scan->boots)
		cli_die(STATUS_USAGE,
			"%s has no boot %" G_GUINT64_FORMAT ", only %" G_GUINT64_FORMAT, path, boot,
			scan->boots);
	log = log_from_scan(is_stdin ? "stdin" : path, scan);
	scan_free(scan);
	return log;
}
