/*
 * Where the blind defect strikes.
 *
 * A span is the sites that one CPU offers between turning tracing or counting on and off. The
 * defect picks a span, then a site in it, so that a short trace is as likely to be hit as a long
 * one. To know the spans it needs a census: an earlier, harmless run of the same guest.
 */
#include <stdarg.h>
#include <stdio.h>

#include "host/sim/catalogue.h"
#include "host/sim/vary.h"

/* Without a census, the site is one of the first 2^n, with n drawn below this. */
#define UNCOUNTED_BITS 16

struct span {
	unsigned int cpu;
	uint64_t first, count;
};

static struct {
	uint64_t random;
	const char *census_to_write;
	GString *census;
	bool aimed, any_cpu, struck;
	unsigned int cpu;
	uint64_t site;
	uint64_t sites[SIM_MAX_CPUS], span_start[SIM_MAX_CPUS];
} blind;

uint64_t blind_below(uint64_t limit)
{
	return sim_next(&blind.random) % limit;
}

static bool parse_span(const char *line, struct span *span)
{
	g_auto(GStrv) words = g_strsplit(line, " ", 0);
	uint64_t numbers[3];

	if (g_strv_length(words) != SIM_COUNT(numbers))
		return false;
	for (size_t i = 0; i < SIM_COUNT(numbers); i++)
		if (!g_ascii_string_to_unsigned(words[i], 10, 0, INT64_MAX, &numbers[i], NULL))
			return false;
	*span = (struct span){ (unsigned int)numbers[0], numbers[1], numbers[2] };
	return span->count > 0;
}

static void aim(const char *census)
{
	g_auto(GStrv) lines = g_strsplit(census, "\n", 0);
	g_autoptr(GArray) spans = g_array_new(false, false, sizeof(struct span));
	struct span span;

	for (char **line = lines; *line; line++)
		if (parse_span(*line, &span))
			g_array_append_val(spans, span);
	if (!spans->len)
		return;
	span = g_array_index(spans, struct span, blind_below(spans->len));
	blind.aimed = true;
	blind.cpu = span.cpu;
	blind.site = span.first + blind_below(span.count);
}

void blind_start(uint64_t seed, const char *census)
{
	g_autofree char *text = NULL;

	memset(&blind, 0, sizeof(blind));
	blind.random = sim_mix(seed + 1);
	if (!census) {
		blind.aimed = blind.any_cpu = true;
		blind.site = blind_below(SIM_BIT(1 + blind_below(UNCOUNTED_BITS)));
	} else if (g_file_get_contents(census, &text, NULL, NULL)) {
		aim(text);
	} else {
		blind.census_to_write = census;
		blind.census = g_string_new("# cpu, first site, sites\n");
	}
}

bool blind_strikes(struct sim_core *core)
{
	if (blind.sites[core->index]++ != blind.site || !blind.aimed || blind.struck ||
	    (!blind.any_cpu && core->index != blind.cpu))
		return false;
	blind.struck = true;
	return true;
}

void blind_report(const struct sim_core *core, bool knowable, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list args;

	va_start(args, format);
	text = g_strdup_vprintf(format, args);
	va_end(args);
	sim_say(core, "random defect: %s (%s)", text, knowable ? "knowable" : "not knowable");
}

static void end_span(unsigned int cpu)
{
	uint64_t first = blind.span_start[cpu];

	if (blind.census && blind.sites[cpu] > first)
		g_string_append_printf(blind.census,
				       "%u %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT "\n", cpu,
				       first, blind.sites[cpu] - first);
	blind.span_start[cpu] = blind.sites[cpu];
}

void blind_span_ends(struct sim_core *core)
{
	end_span(core->index);
}

void blind_finish(void)
{
	g_autoptr(GError) error = NULL;

	if (!blind.census) {
		if (!blind.struck)
			sim_say(NULL, "random defect never struck");
		return;
	}
	for (unsigned int cpu = 0; cpu < SIM_MAX_CPUS; cpu++)
		end_span(cpu);
	if (!g_file_set_contents(blind.census_to_write, blind.census->str, -1, &error))
		sim_say(NULL, "error: %s", error->message);
	g_string_free(g_steal_pointer(&blind.census), true);
}
