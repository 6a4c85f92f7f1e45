/*
 * Removes what a logger put before and after every line. Its shape is learnt from the first lines
 * of a report, whose text is known.
 */
#include "host/cli/report/recover.h"
#include "host/cli/report/tapline.h"

#define SAMPLES_MAX 3

/* How many characters of `wanted` the line ends with. Blanks at the cut may have been lost. */
static size_t ends_with_part(const char *line, size_t size, const char *wanted)
{
	size_t part = MIN(size, strlen(wanted));

	while (part && memcmp(line + size - part, wanted, part) != 0)
		part--;
	return part;
}

bool cut_search_next(struct cut_search *search, const char *line, size_t size)
{
	const char *rest = search->wanted + search->found;
	size_t part;

	rest += strspn(rest, " ");
	size = without_end_blanks(line, size);
	if (memmem(line, size, rest, strlen(rest)) ||
	    (search->found && memmem(line, size, search->wanted, strlen(search->wanted)))) {
		search->found = 0;
		return true;
	}
	part = ends_with_part(line, size, rest);
	if (part)
		search->found = (size_t)(rest - search->wanted) + part;
	else if (search->found && search->wanted[search->found] == ' ')
		search->found++; /* the line may hold that blank alone */
	else if (search->found)
		search->found = ends_with_part(line, size, search->wanted);
	return false;
}

static size_t word_length(const char *p, const char *end)
{
	const char *start = p;

	while (p < end && g_ascii_isalnum(*p))
		p++;
	return (size_t)(p - start);
}

gssize margin_length(const char *sample, const char *line, size_t size)
{
	const char *blanks = sample + without_end_blanks(sample, strlen(sample));
	const char *p = line, *end = line + size;

	/* Blanks pad numbers, so only those next to the report's text are counted. */
	while (sample < blanks) {
		size_t wanted, had;

		sample += strspn(sample, " ");
		while (p < end && *p == ' ')
			p++;
		wanted = word_length(sample, blanks);
		had = wanted ? word_length(p, end) : p < end && *p == *sample;
		if (!had)
			return -1;
		sample += MAX(wanted, 1);
		p += *sample ? had : MIN(had, MAX(wanted, 1));
	}
	for (; *sample && p < end; sample++) {
		if (*p++ != ' ')
			return -1;
	}
	return p - line;
}

static void add_sample(GPtrArray *samples, const char *text, size_t size)
{
	for (guint i = 0; i < samples->len; i++) {
		if (margin_length(samples->pdata[i], text, size) == (gssize)size)
			return;
	}
	if (samples->len < SAMPLES_MAX)
		g_ptr_array_add(samples, g_strndup(text, size));
}

GPtrArray *margin_samples(const GString *lines)
{
	GPtrArray *samples = g_ptr_array_new_with_free_func(g_free);
	struct cut_search version = { .wanted = REPORT_FIRST_LINE };
	const char *line = NULL, *first = NULL;
	size_t size = 0, first_size = 0;
	bool after_version = false;

	while (next_line(lines, &line, &size)) {
		const char *known = memmem(line, size, TAP_FORMAT, strlen(TAP_FORMAT) - 1);
		size_t text_size = without_end_blanks(line, size);

		if (!known && after_version)
			known = g_strrstr_len(line, (gssize)size, "1..");
		if (!known)
			known = memmem(line, size, REPORT_FIRST_LINE, strlen(REPORT_FIRST_LINE));
		if (known)
			add_sample(samples, line, (size_t)(known - line));
		if (ends_with_part(line, text_size, REPORT_FIRST_LINE)) {
			first = line;
			first_size = text_size - ends_with_part(line, text_size, REPORT_FIRST_LINE);
		}
		after_version = cut_search_next(&version, line, size);
		if (after_version && !known && first)
			add_sample(samples, first, first_size);
	}
	return samples;
}

/* What follows the version on its line, backwards, as a new string. */
static char *suffix_sample(const GString *lines)
{
	const char *version = strstr(lines->str, REPORT_FIRST_LINE);
	const char *after = version ? version + strlen(REPORT_FIRST_LINE) : "";

	return g_strreverse(g_strndup(after, without_end_blanks(after, strcspn(after, "\n"))));
}

static GString *remove_margins(const GString *lines, const char *prefix, const char *suffix)
{
	GString *out = g_string_sized_new(lines->len);
	const char *line = NULL;
	size_t size = 0;

	while (next_line(lines, &line, &size)) {
		gssize left = MAX(margin_length(prefix, line, size), 0), right = 0;
		size_t kept = size - (size_t)left;

		if (*suffix) {
			g_autofree char *backwards = NULL;

			kept = without_end_blanks(line + left, kept);
			backwards = g_strreverse(g_strndup(line + left, kept));
			right = margin_length(suffix, backwards, kept);
		}
		add_text_line(out, line + left, kept - (size_t)MAX(right, 0));
	}
	return out;
}

void undo_margins(const GString *lines, struct recovery *recovery)
{
	g_autoptr(GPtrArray) prefixes = margin_samples(lines);
	g_autofree char *suffix = suffix_sample(lines);

	for (guint i = 0; i < prefixes->len; i++) {
		const char *prefix = prefixes->pdata[i];

		if (*prefix || *suffix)
			recovery_offer(recovery, remove_margins(lines, prefix, suffix));
	}
}
