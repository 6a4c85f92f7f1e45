/* The log reader against a console's noise and damage, with the capture cut into random pieces. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "tests/support/captures.h"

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
		cmocka_unit_test(wide_encodings_are_read),
		cmocka_unit_test(no_loss_passes),
		cmocka_unit_test(a_cut_report_is_incomplete),
		cmocka_unit_test(the_worst_boot_counts),
		cmocka_unit_test(other_programs_tap_is_ignored),
		cmocka_unit_test(a_verdict_must_fit_its_results),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
