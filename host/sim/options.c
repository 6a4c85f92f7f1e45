#include "host/sim/options.h"

#include <string.h>

#include "host/sim/core.h"

struct sim_options sim_options;

static bool parse_number(const char *text, uint64_t low, uint64_t high, uint64_t *number)
{
	bool hex = g_str_has_prefix(text, "0x");

	return g_ascii_string_to_unsigned(hex ? text + 2 : text, hex ? 16 : 10, low, high, number,
					  NULL);
}

static bool parse_switch(const char *text, bool *on)
{
	*on = !strcmp(text, "on");
	return *on || !strcmp(text, "off");
}

static bool *find_switch(struct sim_options *options, const char *key)
{
	const struct {
		const char *key;
		bool *value;
	} switches[] = {
		{ "pause", &options->pause }, { "stats", &options->stats },
		{ "audit", &options->audit }, { "shared-tsc", &options->shared_tsc },
		{ "reset", &options->reset }, { "harsh", &options->harsh },
	};

	for (size_t i = 0; i < SIM_COUNT(switches); i++)
		if (!strcmp(key, switches[i].key))
			return switches[i].value;
	return NULL;
}

static bool parse_bytes(struct sim_options *options, const char *text)
{
	size_t digits = strlen(text);

	if (!digits || digits % 2 || digits > 2 * SIM_MAX_START_BYTES ||
	    strspn(text, "0123456789abcdefABCDEF") != digits)
		return false;
	options->start_size = digits / 2;
	for (size_t i = 0; i < options->start_size; i++)
		options->start_at[i] = (uint8_t)(g_ascii_xdigit_value(text[2 * i]) << 4 |
						 g_ascii_xdigit_value(text[2 * i + 1]));
	return true;
}

/* Returns what the value should have been, or null if it was taken. */
static const char *add(struct sim_options *options, const char *key, const char *value)
{
	uint64_t number = 0;
	bool on;

	if (!strcmp(key, "cpu")) {
		if (options->cpu_count == SIM_MAX_CORE_TYPES)
			return "at most " G_STRINGIFY(SIM_MAX_CORE_TYPES) " core types";
		options->cpus[options->cpu_count++] = value;
	} else if (!strcmp(key, "census")) {
		options->census = value;
	} else if (!strcmp(key, "vary")) {
		options->vary = true;
		return parse_number(value, 0, UINT64_MAX, &options->vary_seed) ? NULL : "a number";
	} else if (!strcmp(key, "more-often")) {
		return parse_number(value, 1, 1000, &options->more_often) ? NULL : "1 to 1000";
	} else if (!strcmp(key, "start-at")) {
		return parse_bytes(options, value) ? NULL : "1 to 64 bytes in hex";
	} else if (!strcmp(key, "x2apic")) {
		if (!parse_switch(value, &on))
			return "on or off";
		options->x2apic = on ? SIM_ON : SIM_OFF;
	} else if (!strcmp(key, "threads")) {
		if (!parse_number(value, 1, 2, &number))
			return "1 or 2";
		options->threads = (unsigned int)number;
	} else if (!strcmp(key, "core-mhz")) {
		if (!parse_number(value, 400, 25500, &number) || number % 100)
			return "a multiple of 100, from 400 to 25500";
		options->core_mhz = (unsigned int)number;
	} else {
		bool *target = find_switch(options, key);

		if (target)
			return parse_switch(value, target) ? NULL : "on or off";
		return "cpu, defect, more-often, census, vary, harsh, start-at, pause, stats, audit, "
		       "shared-tsc, reset, x2apic, threads or core-mhz";
	}
	return NULL;
}

bool sim_options_add(struct sim_options *options, const char *argument, GError **error)
{
	const char *equals = strchr(argument, '=');
	g_autofree char *key = g_strndup(argument, strcspn(argument, "="));
	g_autofree char *shown = g_strescape(argument, NULL);
	const char *expected;

	if (equals && !strcmp(key, "defect")) {
		options->has_defect = true;
		return sim_defect_parse(equals + 1, &options->defect, error);
	}
	expected = equals ? add(options, key, equals + 1) : "KEY=VALUE";
	if (expected)
		g_set_error(error, SIM_ERROR, 0, "argument '%s': expected %s", shown, expected);
	return !expected;
}
