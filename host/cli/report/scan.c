/* Splits the lines of a capture into boots, and verifies each. Nothing is allocated per line. */
#include "host/cli/report/scan.h"

#include <libdeflate.h>
#include <stdlib.h>

#include "host/cli/report/lines.h"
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
	add_text_line(text, line->text, line->size);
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
static bool repair(struct scan_progress *now, bool any_key)
{
	struct scan_progress clean = { .text = g_string_sized_new(now->text->len) };
	bool holds;

	for (const char *p = now->text->str, *end; (end = strchr(p, '\n')); p = end + 1) {
		struct tap_line line = tap_line_find(p, (size_t)(end - p));

		if (tap_line_is_familiar(&line, any_key) && !repeats_last(&clean, &line))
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
	boot->verified = closing && boot->opened && !now->too_large &&
			 (checksum_holds(now->text) || repair(now, false) || repair(now, true));
	if (now->too_large) {
		boot->damage = "the report is larger than 16 MiB";
	} else if (!closing) {
		boot->damage = "the report ends before its last line";
	} else if (!boot->opened) {
		boot->damage = "the beginning of the report is missing";
	} else if (!boot->verified) {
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

static void count_boot(struct scan *s, const struct boot *judged)
{
	struct boot boot = *judged;

	boot.number = ++s->boots;
	s->outcomes[boot.outcome]++;
	if (s->wanted == BOOT_WORST ? !s->kept.number || boot.outcome >= s->kept.outcome
				    : s->wanted == BOOT_LAST || s->wanted == boot.number) {
		GString *text = g_string_truncate(s->kept.text, 0);

		s->kept = boot;
		s->kept.text = g_string_append_len(text, boot.text->str, (gssize)boot.text->len);
	}
	if (s->on_boot)
		s->on_boot(s->context, &boot);
}

void scan_add_boot(struct scan *s, const struct boot *boot)
{
	if (!boot->damage)
		g_string_append_len(g_string_truncate(s->last_intact, 0), boot->text->str,
				    (gssize)boot->text->len);
	count_boot(s, boot);
}

/* Counts the boots that said they would start their CPUs, and then nothing. */
static void add_dead_boots(struct scan *s, size_t count)
{
	g_autoptr(GString) nothing = g_string_new(NULL);

	s->starts = 0;
	while (count--)
		scan_add_boot(
			s,
			&(struct boot){
				.text = nothing,
				.outcome = OUTCOME_INCOMPLETE,
				.damage = "the machine hung or reset while starting the other CPUs",
			});
}

/* Whether the boot so far only shows again some lines of the last intact report, and its end. */
static bool repeats_tail(const struct scan *s, const char *closing)
{
	const char *earlier = s->last_intact->str, *line = NULL;
	size_t size = 0;

	if (!closing || g_str_has_prefix(s->now.text->str, REPORT_FIRST_LINE "\n") ||
	    !strstr(closing, REPORT_CRC_KEY))
		return false;
	while (earlier && next_line(s->now.text, &line, &size)) {
		earlier = memmem(earlier,
				 (size_t)(s->last_intact->str + s->last_intact->len - earlier),
				 line, size + 1);
	}
	return earlier;
}

static void end_boot(struct scan *s, const char *closing)
{
	struct scan_progress *now = &s->now;

	if (repeats_tail(s, closing)) {
		s->repeated_tails++;
	} else if (now->lines && (now->ours || !now->foreign)) {
		struct boot boot = {
			.text = now->text,
			.opened = g_str_has_prefix(now->text->str, REPORT_FIRST_LINE "\n"),
			.closed = closing,
		};

		/* The last notice is this boot's own, unless it starts no other CPU. */
		if (s->starts)
			add_dead_boots(s, (s->starts - 1) / MAX(now->copies, 1) +
						  !!strstr(now->text->str, " cpus=boot"));
		judge(now, closing, &boot);
		count_boot(s, &boot);
		if (!boot.damage) { /* exchanged, to save a copy */
			now->text = s->last_intact;
			s->last_intact = boot.text;
		}
	}
	*now = (struct scan_progress){ .text = g_string_truncate(now->text, 0) };
}

void scan_forget_boot(struct scan *s)
{
	s->now = (struct scan_progress){ .text = g_string_truncate(s->now.text, 0) };
	s->starts = 0;
}

/* Whether the line was a boot's notice that it starts its CPUs, which precedes its report. */
static bool take_start(struct scan *s, const struct tap_line *line)
{
	bool repeated = s->after_start;

	s->after_start = tap_line_starts(line, TAP_STARTING_CPUS);
	if (s->after_start && !repeated) {
		end_boot(s, NULL);
		add_dead_boots(s, s->starts > 0);
	}
	s->starts += s->after_start;
	return s->after_start;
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

void scan_line(struct scan *s, const char *text, size_t size)
{
	struct scan_progress *now = &s->now;

	size = without_end_blanks(text, size);
	if (!size)
		return;

	struct tap_line line = tap_line_find(text, size);

	/* A line that a reset cut short runs into the next boot's first. A label may end so too. */
	if (text[size - 1] == '3' && line.kind != TAP_LINE_VERSION &&
	    !tap_line_starts(&line, TAP_LABEL)) {
		struct tap_line version = tap_line_find_version(text, size);

		if (version.kind != TAP_LINE_NOISE)
			line = version;
	}
	if (take_start(s, &line) || line.kind == TAP_LINE_NOISE ||
	    (line.kind == TAP_LINE_PLAN && now->lines != 1))
		return;
	if (repeats_last(now, &line)) {
		now->copies += line.kind == TAP_LINE_VERSION;
		return;
	}

	if (line.kind == TAP_LINE_VERSION) {
		end_boot(s, NULL);
		now->copies = 1;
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

	scan_line(s, text, size);
	return scan_in_boot(s);
}

void scan_lines(struct scan *s, const GString *lines)
{
	const char *line = NULL;
	size_t size = 0;

	while (next_line(lines, &line, &size))
		scan_line(s, line, size);
}

bool scan_in_boot(const struct scan *s)
{
	return s->now.ours || (s->now.lines && !s->now.foreign) || s->starts;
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
	s->last_intact = g_string_new(NULL);
	return s;
}

void scan_free(struct scan *s)
{
	g_string_free(s->kept.text, TRUE);
	g_string_free(s->now.text, TRUE);
	g_string_free(s->last_closing, TRUE);
	g_string_free(s->last_intact, TRUE);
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
	add_dead_boots(s, s->starts > 0);
}
