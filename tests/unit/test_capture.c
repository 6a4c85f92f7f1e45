/* Captures that a terminal or a logger has reshaped, repeated or cut. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "host/cli/report/lines.h"
#include "tests/support/captures.h"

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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_width_is_read),
		cmocka_unit_test(a_large_wrapped_report_is_read),
		cmocka_unit_test(margins_are_removed),
		cmocka_unit_test(quoted_strings_are_read),
		cmocka_unit_test(no_loss_passes_when_wrapped),
		cmocka_unit_test(a_repeated_tail_is_no_boot),
		cmocka_unit_test(a_cut_line_invents_no_check),
		cmocka_unit_test(a_boot_that_dies_starting_its_cpus_counts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
