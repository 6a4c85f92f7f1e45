/* Any capture is read, compared, explained and written in every format, and only an intact report
 * passes. */
#include <stdlib.h>

#include "host/cli/bundle/bundle.h"
#include "host/cli/diff/diff.h"
#include "host/cli/explain/explain.h"
#include "host/cli/report/capture.h"
#include "host/cli/report/format.h"
#include "lib/report.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct log *read_in_pieces(const uint8_t *data, size_t size, size_t piece)
{
	struct capture *capture = capture_new();
	struct log *log;

	for (size_t at = 0; at < size; at += piece) {
		g_autofree char *copy = g_memdup2(data + at, MIN(piece, size - at));

		capture_feed(capture, copy, MIN(piece, size - at));
	}
	capture_end(capture);
	log = log_from_scan("<\"fuzz\">", capture->result);
	capture_free(capture);
	return log;
}

static void check(const struct log *log)
{
	size_t covered = strlen(log->text) - MIN(strlen(log->text), sizeof("00000000"));

	for (const char *c = log->text; *c; c++)
		g_assert(g_ascii_isprint(*c) || *c == '\n');
	if (log->outcome != OUTCOME_PASS)
		return;
	g_assert(log->intact && !log->counts[POINT_FAIL]);
	g_assert(strtoul(log->text + covered, NULL, 16) == report_crc(0, log->text, covered));
}

static void compare(FILE *sink, enum format format, struct log *before, struct log *after)
{
	struct diff diff = { .before = { "a", g_ptr_array_new() },
			     .after = { "b", g_ptr_array_new() } };

	g_ptr_array_add(diff.before.logs, before);
	g_ptr_array_add(diff.after.logs, after);
	diff_run(&diff);
	g_assert(before != after || !diff.machines[FINDING_REGRESSION]);
	diff_write(sink, format, &diff);
	diff_clear(&diff);
}

static void explain(FILE *sink, const struct log *log)
{
	g_autoptr(GString) anonymous = anonymous_report(log), cpu = cpu_file(log);

	g_assert(!strstr(anonymous->str, "\n# serial:"));
	g_assert(!cpu || strstr(cpu->str, "\nCPU "));
	explain_log(sink, log, NULL, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static format_fn *const formats[] = { format_text, format_tap, format_junit, format_json,
					      format_html };
	static FILE *sink;
	struct log *logs[] = { read_in_pieces(data, size, size),
			       read_in_pieces(data, size / 2, 61) };

	if (!sink)
		sink = fopen("/dev/null", "w");
	formats[size % COUNT(formats)](sink, logs, 1 + size % 2);
	compare(sink, size % FORMAT_COUNT, logs[size / 2 % 2], logs[0]);
	explain(sink, logs[0]);
	for (size_t i = 0; i < COUNT(logs); i++) {
		check(logs[i]);
		log_free(logs[i]);
	}
	return 0;
}
