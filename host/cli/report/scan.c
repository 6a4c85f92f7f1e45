/* Splits the lines of a capture into boots, and verifies each. Nothing is allocated per line. */
#include "host/cli/report/scan.h"

#include <libdeflate.h>
#include <stdlib.h>

#include "host/cli/report/tapline.h"

enum exit_status outcome_status(enum outcome outcome)
{
	static const enum exit_status statuses[OUTCOME_COUNT] = {
		[OUTCOME_PASS] = STATUS_PASS,	[OUTCOME_SKIP] = STATUS_SKIP,
		[OUTCOME_ERROR] = STATUS_USAGE, [OUTCOME_INCOMPLETE] = STATUS_INCOMPLETE,
		[OUTCOME_FAIL] = STATUS_FAIL,
	};

	return statuses[outcome];
}

static inline bool repeats_last(const struct scan_progress *now, const struct tap_line *line)
{
	return now->text->len - now->last == line->size + 1 &&
	       !memcmp(now->text->str + now->last, line->text, line->size);
}

static inline void add_line(struct scan_progress *now, const struct tap_line *line)
{
	GString *text = now->text;
	size_t at = text->len, size = at + line->size + 1;

	now->lines++;
	now->results += line->kind == TAP_LINE_OK || line->kind == TAP_LINE_NOT_OK;
	now->failures += line->kind == TAP_LINE_NOT_OK;
	if (size > BOOT_SIZE_MAX) {
		now->too_large = true;
		return;
	}
	if (size >= text->allocated_len)
		g_string_set_size(text, size);
	memcpy(text->str + at, line->text, line->size);
	memcpy(text->str + size - 1, "\n", 2);
	text->len = size;
	now->last = at;
}

static bool checksum_holds(const GString *text)
{
	size_t tail = TAP_CHECKSUM_DIGITS + 1, covered = text->len - MIN(text->len, tail);
	char expected[TAP_CHECKSUM_DIGITS + 2];

	g_snprintf(expected, sizeof(expected), "%08x\n", libdeflate_crc32(0, text->str, covered));
	return !strcmp(text->str + covered, expected);
}

/*
 * A shell prompt or another program may have put something that looks like TAP among our lines.
 * Leaves out every line of an unfamiliar form, if the checksum then proves that this was all.
 */
static bool repair(struct scan_progress *now)
{
	struct scan_progress clean = { .text = g_string_sized_new(now->text->len) };
	bool holds;

	for (const char *p = now->text->str, *end; (end = strchr(p, '\n')); p = end + 1) {
		struct tap_line line = tap_line_find(p, (size_t)(end - p));

		if (tap_line_is_familiar(&line) && !repeats_last(&clean, &line))
			add_line(&clean, &line);
	}
	holds = checksum_holds(clean.text);
	if (holds) {
		g_string_assign(now->text, clean.text->str);
		now->results = clean.results;
		now->failures = clean.failures;
	}
	g_string_free(clean.text, TRUE);
	return holds;
}

static guint64 number_after(const char *text, const char *key)
{
	const char *at = strstr(text, key);

	return at ? g_ascii_strtoull(at + strlen(key), NULL, 10) : G_MAXUINT64;
}

/* The verdict that a closing line states. */
static enum outcome stated_outcome(const char *closing)
{
	enum outcome outcome = 0;

	while (outcome < OUTCOME_COUNT &&
	       !g_str_has_prefix(closing + strlen(REPORT_LAST_LINE), outcome_name(outcome)))
		outcome++;
	return outcome < OUTCOME_COUNT ? outcome : OUTCOME_INCOMPLETE;
}

static bool verdict_fits(const struct scan_progress *now, const char *closing)
{
	enum outcome stated = stated_outcome(closing);

	if (stated == OUTCOME_ERROR)
		return true;
	if (stated == OUTCOME_INCOMPLETE ||
	    number_after(now->text->str, REPORT_FIRST_LINE "\n1..") != now->results)
		return false;
	if (stated == OUTCOME_PASS && !number_after(closing, " exercised="))
		return false;
	return stated == OUTCOME_FAIL || !now->failures;
}

/* `closing` is the boot's last line, or NULL if it never got there. */
static void judge(struct scan_progress *now, const char *closing, struct boot *boot)
{
	if (now->too_large) {
		boot->damage = "the report is larger than 16 MiB";
	} else if (!closing) {
		boot->damage = "the report ends before its last line";
	} else if (!g_str_has_prefix(now->text->str, REPORT_FIRST_LINE "\n")) {
		boot->damage = "the beginning of the report is missing";
	} else if (!checksum_holds(now->text) && !repair(now)) {
		boot->damage = "the checksum does not match: characters were lost or changed";
	} else if (now->has_format && number_after(now->text->str, TAP_FORMAT) > REPORT_FORMAT) {
		boot->damage = "the report has a newer format; read it with a newer pmucheck";
		boot->outcome = OUTCOME_ERROR;
		return;
	} else if (!verdict_fits(now, closing)) {
		boot->damage = "the last line disagrees with the results above it";
	}

	if (!boot->damage)
		boot->outcome = stated_outcome(closing);
	else if (now->failures || (closing && stated_outcome(closing) == OUTCOME_FAIL))
		boot->outcome = OUTCOME_FAIL;
	else
		boot->outcome = OUTCOME_INCOMPLETE;
}

static void end_boot(struct scan *s, const char *closing)
{
	GString *spare = s->now.text;

	if (s->now.lines && (s->now.ours || !s->now.foreign)) {
		struct boot boot = { .text = spare, .number = ++s->boots, .closed = closing };

		judge(&s->now, closing, &boot);
		s->outcomes[boot.outcome]++;
		if (s->wanted ? boot.number == s->wanted
			      : !s->kept.number || boot.outcome >= s->kept.outcome) {
			spare = s->kept.text;
			s->kept = boot;
		}
		if (s->on_boot)
			s->on_boot(s->context, &boot);
	}
	s->now = (struct scan_progress){ .text = g_string_truncate(spare, 0) };
}

static void echo(struct scan *s)
{
	const char *text = s->now.text->str;

	while (s->now.echoed < s->now.text->len) {
		const char *line = text + s->now.echoed;
		size_t size = strcspn(line, "\n") + 1;

		s->on_line(s->context, line, size);
		s->now.echoed += size;
	}
}

static inline void accept_line(struct scan *s, const struct tap_line *line)
{
	add_line(&s->now, line);
	if (s->on_line && s->now.ours)
		echo(s);
}

static void close_boot(struct scan *s, struct tap_line *line)
{
	const char *key = memmem(line->text, line->size, REPORT_CRC_KEY, strlen(REPORT_CRC_KEY));
	GString *last = s->last_closing;

	if (key)
		line->size = MIN(line->size, (size_t)(key - line->text) + strlen(REPORT_CRC_KEY) +
						     TAP_CHECKSUM_DIGITS);
	if (!s->now.lines && last->len == line->size && !memcmp(last->str, line->text, last->len))
		return;
	g_string_append_len(g_string_truncate(last, 0), line->text, (gssize)line->size);
	s->now.ours = true;
	accept_line(s, line);
	end_boot(s, last->str);
}

/* Whether a line that comes before any proof of pmucheck belongs to the boot. */
static bool opens_boot(struct scan_progress *now, const struct tap_line *line)
{
	bool cut_format =
		line->size <= strlen(TAP_FORMAT) && !memcmp(line->text, TAP_FORMAT, line->size);

	now->ours = tap_line_is_ours(line);
	if (!now->ours && now->lines && !cut_format)
		now->foreign = true;
	return now->ours;
}

static void take_line(struct scan *s, const char *text, size_t size)
{
	struct scan_progress *now = &s->now;
	struct tap_line line = tap_line_find(text, size);

	/* A line that a reset cut short runs into the next boot's first. A label may end so too. */
	if (text[size - 1] == '3' && line.kind != TAP_LINE_VERSION &&
	    !tap_line_starts(&line, TAP_LABEL)) {
		struct tap_line version = tap_line_find_version(text, size);

		if (version.kind != TAP_LINE_NOISE)
			line = version;
	}
	if (line.kind == TAP_LINE_NOISE || (line.kind == TAP_LINE_PLAN && now->lines != 1))
		return;
	if (repeats_last(now, &line))
		return;

	if (line.kind == TAP_LINE_VERSION) {
		end_boot(s, NULL);
	} else if (tap_line_starts(&line, REPORT_LAST_LINE) && tap_line_is_ours(&line)) {
		close_boot(s, &line);
		return;
	} else if (tap_line_starts(&line, TAP_FORMAT)) {
		if (now->has_format)
			end_boot(s, NULL);
		now->has_format = now->ours = true;
	} else if (!now->ours && line.kind != TAP_LINE_PLAN && !opens_boot(now, &line)) {
		return;
	}
	accept_line(s, &line);
}

static bool take_console_line(void *context, const char *text, size_t size)
{
	struct scan *s = context;

	take_line(s, text, size);
	return s->now.ours || (s->now.lines && !s->now.foreign);
}

struct scan *scan_new(void)
{
	struct scan *s = g_new0(struct scan, 1);

	s->console.deliver = take_console_line;
	s->console.context = s;
	s->kept.text = g_string_new(NULL);
	s->kept.outcome = OUTCOME_INCOMPLETE;
	s->now.text = g_string_new(NULL);
	s->last_closing = g_string_new(NULL);
	return s;
}

void scan_free(struct scan *s)
{
	g_string_free(s->kept.text, TRUE);
	g_string_free(s->now.text, TRUE);
	g_string_free(s->last_closing, TRUE);
	g_free(s);
}

void scan_feed(struct scan *s, char *bytes, size_t size)
{
	console_feed(&s->console, bytes, size);
}

void scan_end(struct scan *s)
{
	console_end(&s->console);
	end_boot(s, NULL);
}
