#include "host/cli/run/transcript.h"

#include <errno.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <unistd.h>

#include "host/cli/image/stick.h"
#include "host/cli/report/tapline.h"

#define STICK_DUMPS "logs/run0001" /* the stick is new for each run */
#define TAP_LOG "# log: "
#define TAP_DUMP TAP_DETAIL "dump: "
#define ERASE_LINE "\r\033[K"

void transcript_open(struct transcript *t, const struct plan *plan)
{
	*t = (struct transcript){ .plan = plan };
	if (plan->out && g_mkdir_with_parents(plan->out, 0777))
		cli_die(STATUS_USAGE, "cannot make %s: %s", plan->out, g_strerror(errno));
	for (unsigned int number = 1; plan->out && !t->file; number++) {
		g_autofree char *path = g_strdup_printf("%s/run%04u.tap", plan->out, number);

		t->file = fopen(path, "wxe");
		if (t->file)
			t->stem = g_strdup_printf("run%04u", number);
		else if (errno != EEXIST)
			cli_die(STATUS_USAGE, "cannot write %s: %s", path, g_strerror(errno));
	}
}

G_GNUC_PRINTF(2, 3) static void put(struct transcript *t, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list args;

	va_start(args, format);
	text = g_strdup_vprintf(format, args);
	va_end(args);
	t->crc = libdeflate_crc32(t->crc, text, strlen(text));
	fputs(text, stdout);
	fflush(stdout);
	if (t->file && !t->error && (fputs(text, t->file) < 0 || fflush(t->file)))
		t->error = errno;
}

/* Text of ours or QEMU's as one line of a report, which has no blank at its end. */
static char *report_text(const char *text)
{
	char *line = g_strndup(text, REPORT_LINE_MAX * 2);

	for (char *c = line; *c; c++) {
		if (!g_ascii_isprint(*c))
			*c = '?';
	}
	return g_strchomp(line);
}

static void put_simulated(struct transcript *t)
{
	const struct plan *plan = t->plan;
	g_autofree char *text = g_strdup_printf(
		"%s QEMU %s%s%s",
		plan->engine == ENGINE_PLAIN_QEMU ? "plain" : "pmucheck's simulator in",
		plan->qemu_version, plan->description->len ? "," : "", plan->description->str);
	g_autofree char *line = report_text(text);

	put(t, TAP_SIMULATED "%s (not real hardware)\n", line);
}

/* On a terminal that does not show the report itself. */
static bool shows_progress(void)
{
	return isatty(STDERR_FILENO) && !isatty(STDOUT_FILENO);
}

void transcript_line(void *transcript, const char *text, size_t size)
{
	struct transcript *t = transcript;
	g_autofree char *line = g_strndup(text, size - 1);

	if (g_str_has_prefix(line, REPORT_LAST_LINE)) {
		g_free(t->closing);
		t->closing = g_steal_pointer(&line);
		return;
	}
	if (t->stem && g_str_has_prefix(line, TAP_LOG "/")) {
		put(t, TAP_LOG "%s.tap\n", t->stem);
		return;
	}
	if (t->stem && g_str_has_prefix(line, TAP_DUMP)) {
		const char *name = line + strlen(line);

		while (name > line && !strchr(" /\\", name[-1]))
			name--;
		put(t, TAP_DUMP "%s/%s\n", t->stem, name);
		t->has_dumps = true;
		return;
	}
	put(t, "%s\n", line);
	if (g_str_has_prefix(line, TAP_FORMAT) && t->plan->engine != ENGINE_KVM)
		put_simulated(t);
	else if (g_str_has_prefix(line, "1.."))
		t->planned = (unsigned int)strtoul(line + strlen("1.."), NULL, 10);
	else if (*line == 'o' || *line == 'n')
		t->done++;
	else if (g_str_has_prefix(line, TAP_START) && shows_progress())
		fprintf(stderr, ERASE_LINE "[%u/%u] %s\r", t->done + 1, t->planned,
			line + strlen(TAP_START));
}

/* Each file is whole or absent. */
static bool keep_dumps(const struct transcript *t, int stick)
{
	g_autofree char *folder = g_build_filename(t->plan->out, t->stem, NULL);
	g_auto(GStrv) names = stick_list(stick, STICK_DUMPS);
	g_autoptr(GError) error = NULL;
	unsigned int lost = 0;

	g_mkdir_with_parents(folder, 0777);
	for (char **name = names; *name; name++) {
		g_autofree char *path = g_build_filename(folder, strrchr(*name, '/'), NULL);
		g_autoptr(GBytes) bytes = stick_read(stick, *name);

		lost += !g_file_set_contents_full(
			path, g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes),
			G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0666,
			error ? NULL : &error);
	}
	if (lost)
		cli_say("%u of %u raw buffers are not kept: %s", lost, g_strv_length(names),
			error->message);
	return !lost;
}

/* A log that was cut short is removed, since it would blame the check at which it ends. */
static bool keep_log(struct transcript *t)
{
	g_autofree char *path = g_strdup_printf("%s/%s.tap", t->plan->out, t->stem);

	if (fclose(t->file) && !t->error)
		t->error = errno;
	if (!t->error)
		return true;
	unlink(path);
	cli_say("the log is not kept: cannot write %s: %s", path, g_strerror(t->error));
	return false;
}

bool transcript_close(struct transcript *t, const char *trouble, int stick)
{
	bool kept;

	if (shows_progress())
		fputs(ERASE_LINE, stderr);
	if (trouble) {
		g_autofree char *reason = report_text(trouble);

		if (t->closing)
			put(t, "%s\n", t->closing);
		put(t, TAP_BAIL " %s\n", reason);
	} else {
		put(t, "%.*s", (int)(strlen(t->closing) - TAP_CHECKSUM_DIGITS), t->closing);
		put(t, "%08x\n", t->crc);
	}
	kept = !t->file || keep_log(t);
	if (t->has_dumps)
		kept &= keep_dumps(t, stick);
	g_free(t->stem);
	g_free(t->closing);
	return kept;
}
