#include "host/cli/report/failure.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/cli/files.h"
#include "host/cli/report/machine.h"

#define SNIFF_SIZE 512

static guint64 number_of(const char *words, const char *key, int base)
{
	return words ? g_ascii_strtoull(word_value(words, key).at, NULL, (guint)base) : 0;
}

static void add_failure(GArray *failures, struct point point, size_t first, size_t end)
{
	const char *cpus = point_detail(&point, "cpus"), *repeat;
	struct failure failure = { point, cpus ? g_ascii_strtoull(cpus, NULL, 10) : 0 };

	failure.point.details += first;
	failure.point.detail_count = end - first;
	repeat = point_detail(&failure.point, "repeat");
	if (repeat && word_value(repeat, "cpus").length)
		failure.cpu = number_of(repeat, "cpus", 10);
	g_array_append_val(failures, failure);
}

GArray *log_failures(const struct log *log)
{
	GArray *failures = g_array_new(FALSE, FALSE, sizeof(struct failure));

	for (const struct point *p = log->points; p < log->points + log->point_count; p++) {
		size_t first = 0, told = 0;

		if (p->verdict < POINT_UNFINISHED &&
		    !(p->verdict == POINT_KNOWN && point_detail(p, "what")))
			continue;
		for (size_t i = 0; i < p->detail_count; i++) {
			if (!strcmp(p->details[i].key, "at") && told++) {
				add_failure(failures, *p, first, i);
				first = i;
			}
		}
		add_failure(failures, *p, first, p->detail_count);
	}
	return failures;
}

static void add_hex(GByteArray *bytes, const char *p)
{
	for (; p[0] == ' ' && g_ascii_isxdigit(p[1]) && g_ascii_isxdigit(p[2]); p += 3) {
		guint8 byte =
			(guint8)(g_ascii_xdigit_value(p[1]) << 4 | g_ascii_xdigit_value(p[2]));

		g_byte_array_append(bytes, &byte, 1);
	}
}

/* The "data" or "hex" lines, as far as they run without a gap from offset 0. */
static GBytes *bytes_in_log(const struct point *point)
{
	GByteArray *bytes = g_byte_array_new();

	for (size_t i = 0; i < point->detail_count; i++) {
		const struct remark *line = &point->details[i];
		bool is_hex = !strcmp(line->key, "hex");
		g_autofree guchar *data = NULL;
		gsize size;
		char *rest;

		if ((!is_hex && strcmp(line->key, "data") != 0) ||
		    g_ascii_strtoull(line->value, &rest, 16) != bytes->len)
			continue;
		if (is_hex) {
			add_hex(bytes, rest);
		} else {
			data = g_base64_decode(rest, &size);
			g_byte_array_append(bytes, data, (guint)size);
		}
	}
	return g_byte_array_free_to_bytes(bytes);
}

/* A name from a log becomes part of a path, so it may not lead anywhere else. */
static bool is_plain_name(const char *name)
{
	return g_ascii_isalnum(*name) &&
	       !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._+-")];
}

static GBytes *bytes_in_folder(const struct log *log, const char *folder, const char *name)
{
	g_autofree char *home = log->path ? g_path_get_dirname(log->path) : NULL;
	g_autofree char *path = home ? g_build_filename(home, folder, name, NULL) : NULL;
	struct stat info;
	char *data;
	gsize size;

	if (!path || !is_plain_name(folder) || lstat(path, &info) || !S_ISREG(info.st_mode) ||
	    (size_t)info.st_size > BUFFER_SIZE_MAX ||
	    !g_file_get_contents(path, &data, &size, NULL))
		return NULL;
	return g_bytes_new_take(data, size);
}

/* Takes over `bytes`, and keeps them if they are what the "buffer" line describes. */
static void offer_bytes(struct buffer *b, const char *description, GBytes *bytes)
{
	gsize size = 0;
	const void *data = bytes ? g_bytes_get_data(bytes, &size) : NULL;

	if (size && !b->bytes &&
	    (!description ||
	     (size == number_of(description, "size", 10) &&
	      libdeflate_crc32(0, data, size) == number_of(description, "sum", 16))))
		b->bytes = g_bytes_ref(bytes);
	g_bytes_unref(bytes);
}

/* The first release gave no focus, but marked the packet. */
static size_t marked_offset(const struct point *point)
{
	for (size_t i = 0; i < point->detail_count; i++) {
		if (!strcmp(point->details[i].key, "context") && point->details[i].value[0] == '>')
			return g_ascii_strtoull(point->details[i].value + 1, NULL, 16);
	}
	return 0;
}

struct buffer *failure_buffer(const struct log *log, const struct failure *failure)
{
	const struct point *point = &failure->point;
	const char *description = point_detail(point, "buffer"),
		   *dump = point_detail(point, "dump");
	g_auto(GStrv) path = g_strsplit_set(dump ? dump : "", "/\\", 0);
	guint depth = g_strv_length(path);
	g_autofree char *name = description ? g_strndup(description, strcspn(description, " "))
					    : g_strdup(depth ? path[depth - 1] : "");
	struct buffer *b;

	if (!is_plain_name(name) || !g_pattern_match_simple("*-cpu*.*", name))
		return NULL;
	b = g_new0(struct buffer, 1);
	b->name = g_steal_pointer(&name);
	b->suffix = strrchr(b->name, '.') + 1;
	b->focus = description ? number_of(description, "focus", 16) : marked_offset(point);
	if (description)
		offer_bytes(b, description, bytes_in_log(point));
	if (depth >= 2)
		offer_bytes(b, description, bytes_in_folder(log, path[depth - 2], b->name));
	offer_bytes(b, description, bytes_in_folder(log, BUNDLE_BUFFERS, b->name));
	if (point_detail(point, "data"))
		b->absent = "it was damaged on the way: its checksum does not match";
	else if (dump)
		b->absent =
			"it was saved on the stick, and no intact copy is in its folder beside this log";
	else
		b->absent =
			"the log has only an excerpt; run again with dump=serial, or with a stick";
	return b;
}

void buffer_free(struct buffer *buffer)
{
	g_free(buffer->name);
	g_bytes_unref(buffer->bytes);
	g_free(buffer);
}

static bool starts_as_text(int fd)
{
	char head[SNIFF_SIZE];
	ssize_t size = pread(fd, head, sizeof(head), 0), text = 0, other = 0;

	for (ssize_t i = 0; i < size; i++) {
		text += g_ascii_isgraph(head[i]) || g_ascii_isspace(head[i]);
		other += head[i] != 0;
	}
	return text > other * 3 / 4;
}

static struct buffer *choose_buffer(const struct log *log, const char *kind, const char *wanted)
{
	g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func((GDestroyNotify)buffer_free);
	g_autoptr(GString) names = g_string_new(NULL);
	g_autoptr(GArray) failures = log_failures(log);

	for (guint i = 0; i < failures->len; i++) {
		struct buffer *b = failure_buffer(log, &g_array_index(failures, struct failure, i));

		if (b && g_str_has_prefix(b->suffix, kind) && g_str_has_prefix(b->name, wanted)) {
			g_string_append_printf(names, " %s", b->name);
			g_ptr_array_add(found, b);
		} else if (b) {
			buffer_free(b);
		}
	}
	if (!found->len)
		cli_die(STATUS_USAGE, "%s is a log, and names no %s buffer%s%s", log->name, kind,
			*wanted ? " like " : "", wanted);
	if (found->len > 1)
		cli_die(STATUS_USAGE, "%s has several buffers; give --buffer one of:%s", log->name,
			names->str);
	return g_ptr_array_steal_index(found, 0);
}

int buffer_open(const char *path, const char *kind, const char *wanted, char **name)
{
	bool is_stdin = !strcmp(path, "-");
	int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
	struct log *log = NULL;
	struct buffer *b;

	if (fd < 0)
		cli_die(STATUS_USAGE, "cannot open %s: %s", path, g_strerror(errno));
	if (wanted || (!is_stdin && starts_as_text(fd)))
		log = log_read(path, BOOT_WORST);
	if (!wanted && (!log || !log->boots)) {
		g_clear_pointer(&log, log_free);
		*name = cli_printable(is_stdin ? "standard input" : path);
		return fd;
	}
	close(fd);
	b = choose_buffer(log, kind, wanted ? wanted : "");
	if (!b->bytes)
		cli_die(STATUS_USAGE, "cannot decode %s: %s", b->name, b->absent);
	fd = files_scratch(g_bytes_get_data(b->bytes, NULL), g_bytes_get_size(b->bytes));
	*name = g_strdup(b->name);
	buffer_free(b);
	log_free(log);
	return fd;
}
