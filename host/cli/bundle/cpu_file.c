/* Turns the "# cpuid" lines of a log into the form that `cpuid -r` prints. */
#include "host/cli/bundle/bundle.h"

/* "LEAF[.SUBLEAF]=EAX[,EBX[,ECX[,EDX]]]" or "msr.INDEX=VALUE". A damaged word is passed over. */
static void add_word(GString *out, struct span word)
{
	struct span place = span_cut(&word, '='), first = span_cut(&place, '.'), item;
	u64 leaf = 0, second = 0, values[4] = { 0 };
	bool is_msr = span_is(first, "msr");
	size_t count = 0;

	if ((!is_msr && !span_hex(first, &leaf)) || (place.length && !span_hex(place, &second)))
		return;
	while (span_next(&word, &item)) {
		if (count == COUNT(values) || !span_hex(item, &values[count++]))
			return;
	}
	if (count && is_msr)
		g_string_append_printf(out, "msr 0x%08llx 0x%016llx\n", second, values[0]);
	else if (count)
		g_string_append_printf(
			out,
			"   0x%08llx 0x%02llx: eax=0x%08llx ebx=0x%08llx ecx=0x%08llx edx=0x%08llx\n",
			leaf, second, values[0], values[1], values[2], values[3]);
}

GString *cpu_file(const struct log *log)
{
	GString *out = NULL;
	const char *heading = "";

	for (const struct remark *fact = log->facts; fact < log->facts + log->fact_count; fact++) {
		if (!g_str_has_prefix(fact->key, "cpuid "))
			continue;
		out = out ? out
			  : g_string_new(
				    "# One CPU of each core type, for `pmucheck run --cpu`.\n");
		if (strcmp(heading, fact->key) != 0)
			g_string_append_printf(out, "CPU %s:\n", fact->key + strlen("cpuid "));
		heading = fact->key;
		for (struct span words = span_of(fact->value); words.length;)
			add_word(out, span_cut(&words, ' '));
	}
	return out;
}
