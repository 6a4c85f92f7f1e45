#include "host/cli/report/capture.h"

#include "host/cli/report/tapline.h"

#define UNSETTLED_MAX ((size_t)8 << 20)
#define NOISE_KEPT ((size_t)8 << 10) /* at each end of a long stretch of other output */

static void forget_lines(struct capture *c)
{
	g_string_truncate(c->unsettled, 0);
	c->noise_start = c->reports = 0;
	c->damaged = c->closed = c->intact = false;
}

static GString *best_reading(const struct capture *c)
{
	if (!c->reports && !c->damaged)
		return g_string_new(c->unsettled->str);
	return recover(c->unsettled, c->result->last_intact);
}

static void settle(struct capture *c)
{
	g_autoptr(GString) lines = best_reading(c);

	scan_lines(c->result, lines);
	forget_lines(c);
}

static void note_last(void *closed, const struct boot *boot)
{
	*(bool *)closed = boot->closed;
}

/* Settles if the lines so far, read at their best, end with a whole last line. */
static void settle_if_closed(struct capture *c, bool even_if_damaged)
{
	g_autoptr(GString) lines = best_reading(c);
	struct scan *trial = scan_new();
	bool closed = false;

	trial->on_boot = note_last;
	trial->context = &closed;
	trial->wanted = BOOT_LAST;
	scan_lines(trial, lines);
	scan_end(trial);
	if (closed && (even_if_damaged || !trial->kept.damage)) {
		scan_lines(c->result, lines);
		forget_lines(c);
		scan_forget_boot(c->live);
	}
	scan_free(trial);
}

static void note_boot(void *context, const struct boot *boot)
{
	struct capture *c = context;

	if (boot->damage) {
		c->damaged = true;
		c->closed |= boot->closed;
	} else if (c->damaged || c->reports > 1 || scan_in_boot(c->result)) {
		c->intact = true;
	} else {
		scan_add_boot(c->result, boot);
		forget_lines(c);
	}
}

/* Whether the latest line, of this size, has a whole checksum. */
static bool has_checksum(const struct capture *c, size_t size)
{
	const char *key = strstr(c->unsettled->str + c->unsettled->len - size - 1, REPORT_CRC_KEY);

	return key &&
	       strspn(key + strlen(REPORT_CRC_KEY), "0123456789abcdef") >= TAP_CHECKSUM_DIGITS;
}

static bool holds_report(const struct capture *c)
{
	return c->reports || c->damaged || scan_in_boot(c->live);
}

static bool may_be_of_report(const char *text, size_t size)
{
	return (*text == '#' || text[size - 1] == '#') || memmem(text, size, "# ", 2) ||
	       tap_line_find(text, size).kind != TAP_LINE_NOISE;
}

static void shorten_noise(struct capture *c)
{
	const char *text = c->unsettled->str;
	const char *from = strchr(text + c->noise_start + NOISE_KEPT, '\n');
	const char *to = strchr(text + c->unsettled->len - NOISE_KEPT, '\n');

	g_string_erase(c->unsettled, from - text, to - from);
}

static bool take_line(void *context, const char *text, size_t size)
{
	struct capture *c = context;
	bool in_header = !c->live->now.has_format;
	size_t accepted = c->live->now.lines;

	/* A last line that was cut is complete once the next report begins, or long after. */
	if (c->closed && (tap_line_find_version(text, without_end_blanks(text, size)).kind ||
			  ++c->lines_after_close > TAP_LAST_LINE_ROWS))
		settle(c);
	c->lines_after_close *= c->closed;
	add_text_line(c->unsettled, text, size);
	if (in_header)
		c->reports += cut_search_next(&c->format_line, text, size);
	scan_line(c->live, text, size);

	if (c->intact || c->unsettled->len > UNSETTLED_MAX) {
		settle(c);
	} else if (!c->live->now.has_format && holds_report(c) && has_checksum(c, size)) {
		settle_if_closed(c, true);
	} else if (c->live->now.lines > accepted ||
		   (holds_report(c) && may_be_of_report(text, size))) {
		c->noise_start = c->unsettled->len;
	} else if (c->unsettled->len - c->noise_start > 4 * NOISE_KEPT) {
		shorten_noise(c);
	}
	return scan_in_boot(c->live);
}

struct capture *capture_new(void)
{
	struct capture *c = g_new0(struct capture, 1);

	c->result = scan_new();
	c->live = scan_new();
	c->live->on_boot = note_boot;
	c->live->context = c;
	c->live->wanted = BOOT_NONE;
	c->console.deliver = take_line;
	c->console.context = c;
	c->unsettled = g_string_new(NULL);
	c->format_line.wanted = "# pmucheck format";
	return c;
}

void capture_free(struct capture *c)
{
	scan_free(c->result);
	scan_free(c->live);
	g_string_free(c->unsettled, TRUE);
	g_free(c);
}

void capture_feed(struct capture *c, char *bytes, size_t size)
{
	console_feed(&c->console, bytes, size);
}

void capture_pause(struct capture *c, bool quiet)
{
	if (holds_report(c))
		settle_if_closed(c, quiet);
}

void capture_end(struct capture *c)
{
	console_end(&c->console);
	c->damaged |= scan_in_boot(c->live);
	settle(c);
	scan_end(c->result);
}
