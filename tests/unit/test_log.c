/* The log reader against a console's noise and damage, with the capture cut into random pieces. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "host/cli/report/capture.h"
#include "host/cli/report/log.h"
#include "lib/report.h"

#define HEADER                                                                                     \
	"TAP version 13\n1..3\n# pmucheck format 1 build 0.1.0+test arch x86\n"                    \
	"# label: not ok 1 TAP version 13\n# board: Lab\n# cpus: 2 of 2\n"
#define SKIPPED "ok 3 pebs.regs # SKIP CPUID.1:EDX[21] (DS) is 0\n"

static const char passing[] =
	HEADER "# start pt.flow.maze\nok 1 pt.flow.maze\n#   branches: 4096\n"
	       "# start pt.msr.ctl\nok 2 pt.msr.ctl # XFAIL BDM106 [RET]\n" SKIPPED
	       "# pmucheck: PASS pass=1 fail=0 skip=1 inconclusive=0 known=1 exercised=1 crc32=";
static const char failing[] =
	HEADER "# start pt.flow.maze\nnot ok 1 pt.flow.maze\n#   expected: 1\n#   observed: 0\n"
	       "#   context:   000025 tip 0x6a9a640, \"quoted\" <&> \\EFI\\root, ok 2 or not ok 3\n"
	       "# start pt.msr.ctl\nok 2 pt.msr.ctl\n" SKIPPED
	       "# pmucheck: FAIL pass=1 fail=1 skip=1 inconclusive=0 known=0 exercised=1 crc32=";

static GRand *dice;

static int roll(size_t sides)
{
	return g_rand_int_range(dice, 0, (gint32)sides);
}

static char *sealed(const char *text)
{
	return g_strdup_printf("%s%08x\n", text, report_crc(0, text, strlen(text)));
}

static struct log *read_bytes(const char *bytes, size_t size)
{
	size_t most = roll(2) && size < MIB(1) ? 8 : 8192;
	struct capture *capture = capture_new();
	struct log *log;

	for (size_t at = 0, piece; at < size; at += piece) {
		g_autofree char *copy = NULL;

		piece = 1 + (size_t)roll(MIN(most, size - at));
		copy = g_memdup2(bytes + at, piece);
		capture_feed(capture, copy, piece);
	}
	capture_end(capture);
	log = log_from_scan("test", capture->result);
	capture_free(capture);
	return log;
}

static enum outcome outcome_of(const char *text)
{
	struct log *log = read_bytes(text, strlen(text));
	enum outcome outcome = log->outcome;

	log_free(log);
	return outcome;
}

#define PICK(...)                                                                                  \
	(((const char *[]){ __VA_ARGS__ })[roll(COUNT(((const char *[]){ __VA_ARGS__ })))])

static const char *other_line(void)
{
	return PICK("", "BdsDxe: loading Boot0001 \"UEFI USB\"", "[-- MARK -- Mon Jan  4 10:00:00]",
		    "[SOL Session operational.  Use ~? for help]",
		    "root@lab:~# ipmitool sol activate", "DIMM check ok 4 slots",
		    "[    1.250000] usb 1-1: new device", "\xff\xfe\x80");
}

/* Lines that hide the report among other output, and every decoration of its own lines. */
static GString *with_noise(const char *report)
{
	const char *stamp =
		PICK("", "", "Jan 04 10:00:01 ", "[2027-01-04 10:00:01.123] ", "12.345 ");
	const char *end = PICK("\n", "\r\n", "\r\r\n", "\r", "\n\r", " \r\n");
	g_auto(GStrv) lines = g_strsplit(report, "\n", 0);
	GString *out = g_string_new(NULL);
	int copies = 1 + roll(2);

	for (int i = roll(300); i > 0; i--)
		g_string_append_printf(out, "%s%s%s", stamp, other_line(), end);
	for (char **line = lines; **line; line++) {
		for (int copy = 0; copy < copies; copy++) {
			int cut = roll(strlen(*line) + 1);

			g_string_append_printf(
				out, "%s%s%.*s%s%s%s", stamp,
				PICK("", "", "\033[2J\033[01;01H\033[=3h", "\033]0;title\a"), cut,
				*line,
				PICK("", "", "", "\033[0m", "[-- MARK -- Mon Jan  4 10:00:00]\r\n"),
				*line + cut, end);
		}
		for (int i = roll(8) ? 0 : roll(100); i > 0; i--)
			g_string_append_printf(out, "%s%s%s", stamp, other_line(), end);
	}
	return out;
}

static void noise_changes_nothing(void **state)
{
	(void)state;
	for (int round = 0; round < 400; round++) {
		g_autofree char *report = sealed(round % 2 ? failing : passing);
		g_autoptr(GString) capture = with_noise(report);
		struct log *log = read_bytes(capture->str, capture->len);

		assert_string_equal(log->text, report);
		assert_int_equal(log->outcome, round % 2 ? OUTCOME_FAIL : OUTCOME_PASS);
		assert_int_equal(log->boots, 1);
		assert_true(log->intact);
		log_free(log);
	}
}

static void assert_reads_as(const char *capture, const char *report, guint64 boots)
{
	struct log *log = read_bytes(capture, strlen(capture));

	if (!log->intact || log->boots != boots)
		fail_msg("%u boots, %s, in:\n%s", (unsigned)log->boots, log->problem,
			 g_strescape(g_strndup(capture, 4096), NULL));
	assert_string_equal(log->text, report);
	log_free(log);
}

/* Takes `text`. Each line goes between two strings; %d in the first is a growing number. */
static char *with_margins(char *text, const char *before, const char *after)
{
	const char *number = strstr(before, "%d");
	GString *out = g_string_new(NULL);
	int count = 95;

	for (const char *line = text, *end; *line; line = end + 1) {
		end = rawmemchr(line, '\n');
		if (number)
			g_string_append_printf(out, "%.*s%d", (int)(number - before), before,
					       count++);
		g_string_append(out, number ? number + 2 : before);
		g_string_append_len(out, line, end - line);
		add_text_line(out, after, strlen(after));
	}
	g_free(text);
	return g_string_free(out, FALSE);
}

/* Takes `text`, and cuts its lines as a terminal would. */
static char *wrapped(char *text, size_t width, bool trim, const char *mark)
{
	GString *out = g_string_new(NULL);
	size_t column = 0;

	for (const char *p = text; *p; p++) {
		if (*p != '\n' && column == width) {
			if (trim)
				g_string_truncate(out, without_end_blanks(out->str, out->len));
			g_string_append_printf(out, "%s\n", mark);
			column = 0;
		}
		column = *p == '\n' ? 0 : column + 1;
		g_string_append_c(out, *p);
	}
	g_free(text);
	return g_string_free(out, FALSE);
}

/* A label that holds a report's first line cannot be told from one where a row starts with it. */
static char *with_plain_label(const char *text)
{
	g_autoptr(GString) plain = g_string_new(text);

	g_string_replace(plain, "1 TAP version 13", "1 of rack #4", 1);
	return sealed(plain->str);
}

static void any_width_is_read(void **state)
{
	static const char stamp[] = "[Jan  4 10:00:%d] ";

	(void)state;
	for (size_t width = 1; width <= 110; width += width < 45 ? 1 : 3) {
		g_autofree char *report = with_plain_label(width % 2 ? failing : passing);
		g_autofree char *twice =
			g_strconcat("Booting\n", report, "Booting\n", report, NULL);
		char *captures[] = {
			wrapped(g_strdup(twice), width, false, ""),
			wrapped(g_strdup(twice), width, width > 4, ""),
			wrapped(g_strdup(twice), MAX(width, 20), false, "\\"),
			wrapped(with_margins(g_strdup(twice), stamp, ""), width, false, ""),
			with_margins(wrapped(g_strdup(twice), width, false, ""), stamp, "\r"),
			with_margins(wrapped(g_strdup(twice), MAX(width, 20), false, ""), "bmc # ",
				     "#015"),
			wrapped(with_margins(g_strdup(twice), "", "^M"), width, false, ""),
		};

		for (size_t i = 0; i < COUNT(captures); i++) {
			assert_reads_as(captures[i], report, 2);
			g_free(captures[i]);
		}
	}
}

static void a_large_wrapped_report_is_read(void **state)
{
	g_autoptr(GString) text = g_string_new(failing), rows = g_string_new(NULL);
	g_autofree char *report = NULL, *capture = NULL;

	(void)state;
	for (unsigned int at = 0; at < MIB(3); at += 96)
		g_string_append_printf(rows, "#   data: %06x %0128d\n", at, roll(1000));
	g_string_insert(text, strstr(text->str, "# start pt.msr") - text->str, rows->str);
	report = sealed(text->str);
	capture = with_margins(wrapped(g_strdup(report), 80, false, ""), "[10:00:00] ", "");
	assert_reads_as(capture, report, 1);
}

static void margins_are_removed(void **state)
{
	static const char *const margins[][2] = {
		{ "[pmucheck # %d] ", "" },
		{ "Jan 04 13:40:00 bmc console[%d]: ", "#015" },
		{ "", "^M" },
		{ "^[[0m", "^M^M" },
		{ "", "^M$" },
		{ "", "<CR><LF>" },
		{ "# ", "" },
		{ "ok %d node: ", "" },
		{ "    %d\t", "" },
		{ "| ", " |" },
		{ "%d;\"", "\";serial0" },
	};

	(void)state;
	for (size_t i = 0; i < 2 * COUNT(margins); i++) {
		g_autofree char *report = sealed(i % 2 ? failing : passing);
		g_autofree char *capture =
			with_margins(g_strconcat("Booting\n", report, report, NULL),
				     margins[i / 2][0], margins[i / 2][1]);

		assert_reads_as(capture, report, 2);
	}
}

static void quoted_strings_are_read(void **state)
{
	g_autofree char *report = sealed(failing);
	g_autofree char *json = with_margins(g_strescape(report, "\n"), "{\"log\":\"",
					     "\\r\\n\",\"stream\":\"stdout\"}");
	g_autofree char *yaml =
		with_margins(g_strescape(report, "\n"), "- {\"dt\": %d, \"msg\": \"", "\"}");
	g_autofree char *page = g_markup_escape_text(report, -1);
	g_autoptr(GString) screen = g_string_new(report), copied = g_string_new(report);

	(void)state;
	g_string_replace(screen, "\n", "\033[24;01H", 0);
	g_string_replace(copied, " ", "\xc2\xa0", 0);
	assert_reads_as(copied->str, report, 1);
	assert_reads_as(json, report, 1);
	assert_reads_as(yaml, report, 1);
	assert_reads_as(page, report, 1);
	assert_reads_as(screen->str, report, 1);
}

static void no_loss_passes_when_wrapped(void **state)
{
	g_autofree char *good = with_margins(wrapped(sealed(passing), 40, false, ""), "a # ", "^M");
	g_autofree char *bad = with_margins(wrapped(sealed(failing), 40, false, ""), "a # ", "^M");
	char *lost = strstr(bad, "Lab"), *changed = strstr(good, "4096");

	(void)state;
	*lost = *changed = '_';
	assert_int_equal(outcome_of(good), OUTCOME_INCOMPLETE);
	assert_int_equal(outcome_of(bad), OUTCOME_FAIL);
}

static void a_repeated_tail_is_no_boot(void **state)
{
	g_autofree char *good = sealed(passing), *bad = sealed(failing);
	g_autofree char *again =
		g_strconcat(good, "$ tail\n", strstr(good, "# start pt.msr"), NULL);
	g_autofree char *narrow = wrapped(g_strdup(again), 40, false, "");
	g_autofree char *other = g_strconcat(good, strstr(bad, "# start pt.msr"), NULL);

	(void)state;
	assert_reads_as(again, good, 1);
	assert_reads_as(narrow, good, 1);
	assert_int_equal(outcome_of(other), OUTCOME_FAIL);
}

static void a_cut_line_invents_no_check(void **state)
{
	g_autofree char *bad = sealed(failing);

	(void)state;
	for (size_t size = strlen(HEADER); size < strlen(bad); size++) {
		struct log *log = read_bytes(bad, size);

		for (size_t i = 0; i < log->point_count; i++)
			assert_true(g_strv_contains(
				(const char *[]){ "pt.flow.maze", "pt.msr.ctl", "pebs.regs", NULL },
				log->points[i].id));
		log_free(log);
	}
}

#define STARTING "# starting the other CPUs; if this hangs, set cpus=boot\n"

static void a_boot_that_dies_starting_its_cpus_counts(void **state)
{
	g_autofree char *good = sealed(passing);
	g_autofree char *doubled = g_strconcat("TAP version 13\n", good, NULL);
	const struct {
		const char *before, *report, *after;
		guint64 boots, dead;
	} cases[] = {
		{ STARTING, good, "", 1, 0 },
		{ STARTING STARTING, doubled, "", 1, 0 },
		{ STARTING STARTING, good, "", 2, 1 },
		{ STARTING "BdsDxe: starting Boot0001\n" STARTING, good, "", 2, 1 },
		{ STARTING STARTING "BdsDxe\n" STARTING STARTING, doubled, "", 2, 1 },
		{ STARTING, good, STARTING, 2, 1 },
		{ STARTING, "", "", 1, 1 },
	};

	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		g_autofree char *text =
			g_strconcat(cases[i].before, cases[i].report, cases[i].after, NULL);
		struct log *log = read_bytes(text, strlen(text));

		assert_int_equal(log->boots, cases[i].boots);
		assert_int_equal(log->outcomes[OUTCOME_INCOMPLETE], cases[i].dead);
		assert_int_equal(log->outcome, cases[i].dead ? OUTCOME_INCOMPLETE : OUTCOME_PASS);
		log_free(log);
	}
}

static void wide_encodings_are_read(void **state)
{
	static const char *const encodings[] = { "UTF-16", "UTF-16BE", "UTF-32" };
	g_autofree char *report = sealed(passing);

	(void)state;
	for (size_t i = 0; i < COUNT(encodings); i++) {
		gsize size;
		g_autofree char *wide =
			g_convert(report, -1, encodings[i], "ASCII", NULL, &size, NULL);

		for (int round = 0; round < 20; round++) {
			struct log *log = read_bytes(wide, size);

			assert_int_equal(log->outcome, OUTCOME_PASS);
			log_free(log);
		}
	}
}

static void no_loss_passes(void **state)
{
	g_autofree char *good = sealed(passing), *bad = sealed(failing);

	(void)state;
	for (size_t length = 1; length <= 64; length *= 2) {
		for (size_t at = 0; at + length < strlen(good); at++) {
			g_autofree char *text =
				g_strdup_printf("%.*s%s", (int)at, good, good + at + length);

			assert_int_not_equal(outcome_of(text), OUTCOME_PASS);
		}
		for (size_t at = 0; at + length < strlen(bad); at++) {
			g_autofree char *text =
				g_strdup_printf("%.*s%s", (int)at, bad, bad + at + length);

			assert_int_equal(outcome_of(text), OUTCOME_FAIL);
		}
	}
}

static void a_cut_report_is_incomplete(void **state)
{
	g_autofree char *good = sealed(passing);

	(void)state;
	for (size_t size = 0; size + 1 < strlen(good); size++) {
		g_autofree char *cut = g_strndup(good, size);
		g_autofree char *then_whole = g_strconcat(cut, "\n", good, NULL);

		assert_int_equal(outcome_of(cut), OUTCOME_INCOMPLETE);
		if (size > strlen("TAP version 13\n1..3\n"))
			assert_int_equal(outcome_of(then_whole), OUTCOME_INCOMPLETE);
	}
}

static void the_worst_boot_counts(void **state)
{
	g_autofree char *good = sealed(passing), *bad = sealed(failing);
	g_autofree char *capture = g_strconcat(good, good, bad, good, HEADER, NULL);
	struct log *log = read_bytes(capture, strlen(capture));

	(void)state;
	assert_int_equal(log->boots, 5);
	assert_int_equal(log->boot, 3);
	assert_int_equal(log->outcomes[OUTCOME_PASS], 3);
	assert_string_equal(log->text, bad);
	log_free(log);
}

static void other_programs_tap_is_ignored(void **state)
{
	static const char other[] =
		"TAP version 13\n1..2\n# selftests: x86\nnot ok 1 mov_ss\nok 2 fs\n"
		"KTAP version 1\n1..1\nnot ok 1 kunit\n";
	g_autofree char *good = sealed(passing);
	g_autofree char *capture = g_strconcat(other, good, other, NULL);

	(void)state;
	assert_int_equal(outcome_of(capture), OUTCOME_PASS);
}

/* Each of these has a correct checksum. */
static void a_verdict_must_fit_its_results(void **state)
{
	static const struct {
		const char *from, *to;
		enum outcome outcome;
	} edits[] = {
		{ "\nok 1", "\nnot ok 1", OUTCOME_FAIL },
		{ "1..3", "1..4", OUTCOME_INCOMPLETE },
		{ "exercised=1", "exercised=0", OUTCOME_INCOMPLETE },
		{ "format 1", "format 2", OUTCOME_ERROR },
		{ "# board: Lab", "# a later release may add lines", OUTCOME_PASS },
	};

	(void)state;
	for (size_t i = 0; i < COUNT(edits); i++) {
		g_autoptr(GString) text = g_string_new(passing);
		g_autofree char *report = NULL;

		assert_int_equal(g_string_replace(text, edits[i].from, edits[i].to, 0), 1);
		report = sealed(text->str);
		assert_int_equal(outcome_of(report), edits[i].outcome);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(noise_changes_nothing),
		cmocka_unit_test(any_width_is_read),
		cmocka_unit_test(a_large_wrapped_report_is_read),
		cmocka_unit_test(margins_are_removed),
		cmocka_unit_test(quoted_strings_are_read),
		cmocka_unit_test(no_loss_passes_when_wrapped),
		cmocka_unit_test(a_repeated_tail_is_no_boot),
		cmocka_unit_test(a_cut_line_invents_no_check),
		cmocka_unit_test(a_boot_that_dies_starting_its_cpus_counts),
		cmocka_unit_test(wide_encodings_are_read),
		cmocka_unit_test(no_loss_passes),
		cmocka_unit_test(a_cut_report_is_incomplete),
		cmocka_unit_test(the_worst_boot_counts),
		cmocka_unit_test(other_programs_tap_is_ignored),
		cmocka_unit_test(a_verdict_must_fit_its_results),
	};

	dice = g_rand_new_with_seed(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
