/* The forms of a report's lines. Time stamps have too many forms to list, so none is parsed. */
#include "host/cli/report/tapline.h"

#include <glib.h>

static inline bool starts(const char *p, const char *end, const char *prefix)
{
	return (size_t)(end - p) >= strlen(prefix) && !memcmp(p, prefix, strlen(prefix));
}

static bool starts_any(const char *p, const char *end, const char *const *prefixes)
{
	while (*prefixes && !starts(p, end, *prefixes))
		prefixes++;
	return *prefixes;
}

static bool is_check_id(const char *p, const char *end)
{
	static const char *const groups[] = {
		"pt.",	"pebs.", "count.",   "lbr.",	 "bts.", "ibs.", "ppc.",
		"mix.", "soak",	 "machine.", "require:", "cpus", NULL,
	};

	return starts_any(p, end, groups);
}

/* What follows "ok NUMBER ", or NULL. */
static inline const char *result_name(const char *p, const char *end)
{
	const char *digits = p + 3;

	if (!starts(p, end, "ok "))
		return NULL;
	for (p = digits; p < end && g_ascii_isdigit(*p);)
		p++;
	return p > digits && p < end && *p == ' ' ? p + 1 : NULL;
}

static inline struct tap_line rest(enum tap_kind kind, const char *p, const char *end)
{
	return (struct tap_line){ kind, p, (size_t)(end - p) };
}

struct tap_line tap_line_find_version(const char *text, size_t size)
{
	const char *end = text + size, *p = end - MIN(size, strlen(REPORT_FIRST_LINE));

	/* The kernel's tests have a KTAP, and nest whole reports in comments. */
	if (!starts(p, end, REPORT_FIRST_LINE) || (p - text >= 2 && !memcmp(p - 2, " K", 2)) ||
	    (p - text == 1 && *text == 'K') || (p - text >= 2 && !memcmp(p - 2, "# ", 2)))
		return rest(TAP_LINE_NOISE, text, end);
	return rest(TAP_LINE_VERSION, p, end);
}

static struct tap_line find_plan_or_version(const char *text, const char *end)
{
	const char *p = end;

	while (p > text && g_ascii_isdigit(p[-1]))
		p--;
	if (p == end)
		return rest(TAP_LINE_NOISE, text, end);
	if (p - text >= 3 && !memcmp(p - 3, "1..", 3))
		return rest(TAP_LINE_PLAN, p - 3, end);
	return tap_line_find_version(text, (size_t)(end - text));
}

/* The next byte that may start a comment, a result or "Bail out!", or else `end`. */
static inline const char *find_start(const char *p, const char *end)
{
	while (p < end && *p != '#' && *p != 'o' && *p != 'B')
		p++;
	return p;
}

struct tap_line tap_line_find(const char *text, size_t size)
{
	const char *end = text + size;

	for (const char *p = text; (p = find_start(p, end)) < end; p++) {
		const char *name;

		if (starts(p, end, "# "))
			return rest(TAP_LINE_COMMENT, p, end);
		if (starts(p, end, TAP_BAIL))
			return rest(TAP_LINE_BAIL, p, end);
		name = result_name(p, end);
		if (!name || (p > text && g_ascii_isalpha(p[-1]) && !is_check_id(name, end)))
			continue;
		if (p - text >= 4 && !memcmp(p - 4, "not ", 4))
			return rest(TAP_LINE_NOT_OK, p - 4, end);
		return rest(TAP_LINE_OK, p, end);
	}
	return find_plan_or_version(text, end);
}

bool tap_line_is_ours(const struct tap_line *line)
{
	const char *p = line->text, *end = p + line->size;

	if (line->kind == TAP_LINE_OK || line->kind == TAP_LINE_NOT_OK)
		return is_check_id(result_name(*p == 'n' ? p + 4 : p, end), end);
	if (starts(p, end, TAP_START))
		return is_check_id(p + strlen(TAP_START), end);
	if (starts(p, end, REPORT_LAST_LINE))
		return memchr(p, '=', line->size);
	return starts(p, end, TAP_FORMAT);
}

static bool has_key(const char *p, const char *end)
{
	const char *key = p += strlen("# ");

	while (p < end && (g_ascii_islower(*p) || *p == '.' || *p == '-'))
		p++;
	return p > key && starts(p, end, ": ");
}

bool tap_line_is_familiar(const struct tap_line *line, bool any_key)
{
	static const char *const comments[] = {
		TAP_DETAIL, TAP_LABEL,	 TAP_SIMULATED, "# board:",  "# bios:",	   "# hypervisor:",
		"# date:",  "# serial:", "# uuid:",	"# asset:",  "# console:", "# image:",
		"# log:",   "# config:", "# settings:", "# cpus:",   "# note:",	   "# cpu ",
		"# caps ",  "# cpuid ",	 "# soak",	"# repeat:", NULL,
	};
	const char *end = line->text + line->size;

	if (line->kind != TAP_LINE_COMMENT && line->kind != TAP_LINE_OK &&
	    line->kind != TAP_LINE_NOT_OK)
		return line->kind != TAP_LINE_NOISE;
	return tap_line_is_ours(line) || starts_any(line->text, end, comments) ||
	       (any_key && line->kind == TAP_LINE_COMMENT && has_key(line->text, end));
}

bool tap_line_begins(const char *text)
{
	const char *end = text + strnlen(text, REPORT_LINE_MAX);
	const char *name = result_name(starts(text, end, "not ") ? text + 4 : text, end);

	if (name)
		return is_check_id(name, end);
	if (starts(text, end, "# "))
		return text[2] == ' ' || g_ascii_islower(text[2]);
	if (starts(text, end, "1.."))
		return g_ascii_isdigit(text[3]) &&
		       !g_ascii_isalnum(text[3 + strspn(text + 3, "0123456789")]);
	return starts(text, end, REPORT_FIRST_LINE) || starts(text, end, TAP_BAIL);
}
