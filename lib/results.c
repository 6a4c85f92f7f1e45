#include "lib/results.h"
#include "lib/dump.h"
#include "lib/report.h"
#include "lib/waiver.h"

#define TYPES_TOLD 3 /* core types whose failures or measurements are shown */
#define LIST_SIZE 48 /* of a CPU list that shares its line */

/* One pass outweighs other CPUs that could not tell, but not one that went wrong. */
static const enum verdict precedence[] = {
	VERDICT_FAIL, VERDICT_KNOWN, VERDICT_PASS, VERDICT_INCONCLUSIVE, VERDICT_SKIP,
};

static bool has_verdict(const struct cpu_slot *m, const void *verdict)
{
	return m->judged && m->result->verdict == *(const enum verdict *)verdict;
}

static bool has_type(const struct cpu_slot *m, const void *type)
{
	return m->type == type;
}

static const struct cpu_slot *first_with(const struct cpu_set *cpus, enum verdict verdict)
{
	for (u32 i = 0; i < cpus->count; i++)
		if (has_verdict(cpus->slots[i], &verdict))
			return cpus->slots[i];
	return NULL;
}

static const char *short_list(const struct cpu_set *cpus, slot_test *chosen, const void *arg,
			      char list[LIST_SIZE])
{
	struct text text = text_in(list, LIST_SIZE - 4);
	u32 next = 0;

	cpu_set_list(cpus, &next, chosen, arg, &text);
	text.size = LIST_SIZE;
	if (next < cpus->count)
		text_add(&text, ",...");
	return list;
}

void results_describe_types(const struct cpu_set *cpus)
{
	char list[LIST_SIZE];

	for (u32 i = 0; i < cpus->count; i++) {
		const struct cpu_slot *m = cpus->slots[i];

		if (m->type != m)
			continue;
		short_list(cpus, has_type, m, list);
		report_line("# cpu %s: %s", list, m->cpu.name);
		report_line("# caps %s: %s", list, m->cpu.features);
	}
}

void results_print_point(enum verdict verdict, u32 number, const char *name, const char *reason)
{
	static const char *const directives[] = {
		[VERDICT_SKIP] = " # SKIP ",
		[VERDICT_INCONCLUSIVE] = " # SKIP inconclusive: ",
		[VERDICT_KNOWN] = " # XFAIL ",
	};

	if (verdict == VERDICT_PASS || verdict == VERDICT_FAIL)
		report_line("%sok %u %s", verdict == VERDICT_FAIL ? "not " : "", number, name);
	else
		report_line("ok %u %s%s%s", number, name, directives[verdict], reason);
}

/* Returns a waiver that covers a CPU on which the check passed, or an empty span. */
static struct span apply_waivers(const struct cpu_set *cpus, const char *id)
{
	struct span unexpected = span_of("");

	for (u32 i = 0; i < cpus->count; i++) {
		const struct cpu_slot *m = cpus->slots[i];
		struct span waiver = waiver_find(cpus->settings->value[KEY_WAIVE], id, &m->cpu);

		if (!m->judged || !waiver.length)
			continue;
		if (m->result->verdict == VERDICT_PASS)
			unexpected = waiver;
		if (m->result->verdict == VERDICT_FAIL) {
			struct text reason = TEXT(m->result->reason);

			text_add(&reason, "waived by %.*s", SPAN_ARGS(waiver));
			m->result->verdict = VERDICT_KNOWN;
		}
	}
	return unexpected;
}

static void print_lines(const struct text *lines, const char *suffix)
{
	struct span rest = { lines->data, lines->length };

	while (rest.length) {
		struct span line = span_cut(&rest, '\n');

		report_line("#   %.*s%s", SPAN_ARGS(line), suffix);
	}
}

static void print_repeat(const struct cpu_slot *m, const struct check_desc *desc)
{
	const struct settings *s = m->check.settings;
	char line[REPORT_LINE_MAX];
	struct text repeat = TEXT(line);

	text_add(&repeat, "run=%s", desc->id);
	if (desc->setting == KEY_SOAK)
		text_add(&repeat, " soak.round=%llu", m->check.round);
	if (!desc->partner)
		text_add(&repeat, " cpus=%u", m->cpu.index);
	text_add(&repeat, " seed=%llu", s->seed);
	if (desc->setting != KEY_NONE && desc->setting != KEY_SOAK)
		text_add(&repeat,
			 span_has(span_of(s->value[desc->setting]), ' ') ? " %s=\"%s\"" : " %s=%s",
			 settings_key_name(desc->setting), s->value[desc->setting]);
	report_line("#   repeat: %s", line);
}

static void print_cpus(const struct cpu_set *cpus, enum verdict verdict)
{
	for (u32 next = 0; next < cpus->count;) {
		char line[REPORT_LINE_MAX - 16];
		struct text list = TEXT(line);

		cpu_set_list(cpus, &next, has_verdict, &verdict, &list);
		if (list.length)
			report_line("#   cpus: %s", line);
	}
}

/* The first CPU of each core type that has the verdict. Returns how many. */
static unsigned first_of_each_type(const struct cpu_set *cpus, enum verdict verdict,
				   const struct cpu_slot *found[TYPES_TOLD])
{
	unsigned count = 0;

	for (u32 i = 0; i < cpus->count && count < TYPES_TOLD; i++) {
		const struct cpu_slot *m = cpus->slots[i];
		bool wanted = has_verdict(m, &verdict);

		for (unsigned j = 0; j < count; j++)
			wanted &= found[j]->type != m->type;
		if (wanted)
			found[count++] = m;
	}
	return count;
}

static void print_details(const struct cpu_set *cpus, const struct check_desc *desc,
			  enum verdict verdict)
{
	const struct cpu_slot *told[TYPES_TOLD];
	unsigned count = first_of_each_type(cpus, verdict, told);

	if (verdict == VERDICT_FAIL || (verdict == VERDICT_KNOWN && cpus->count > 1))
		print_cpus(cpus, verdict);
	for (unsigned i = 0; i < count; i++) {
		const struct result *result = told[i]->result;
		char suffix[24];
		struct text whose = TEXT(suffix);

		if (count > 1)
			text_add(&whose, " (cpu %u)", told[i]->cpu.index);
		if (!i || strcmp(result->measured.data, told[i - 1]->result->measured.data) != 0)
			print_lines(&result->measured, suffix);
		if (verdict != VERDICT_FAIL && (verdict != VERDICT_KNOWN || !result->failures))
			continue;
		print_lines(&result->details, "");
		if (result->failures > 1)
			report_line("#   also: %llu failed assertions in all", result->failures);
		if (desc->spec && !i)
			report_line("#   spec: %s", desc->spec);
		print_repeat(told[i], desc);
		dump_failure(told[i], desc->id);
	}
}

/* What the other CPUs said, and the retries. */
static void print_remarks(const struct cpu_set *cpus, enum verdict verdict)
{
	static const char *const names[] = { "pass", "skip", "inconclusive", "known" };
	const char *evidence = NULL;
	char list[LIST_SIZE];
	u64 retries = 0;

	for (enum verdict other = VERDICT_PASS; other < VERDICT_FAIL; other++) {
		const struct cpu_slot *m = first_with(cpus, other);

		if (m && other != verdict)
			report_line("#   also: %s on %s%s%s", names[other],
				    short_list(cpus, has_verdict, &other, list),
				    other == VERDICT_PASS ? "" : ": ",
				    other == VERDICT_PASS ? "" : m->result->reason);
	}
	for (u32 i = 0; i < cpus->count; i++) {
		const struct cpu_slot *m = cpus->slots[i];

		if (m->judged && m->result->retries) {
			retries += m->result->retries;
			evidence = m->result->evidence;
		}
	}
	if (evidence)
		report_line("#   retried: %llu, last for %s", retries, evidence);
}

enum verdict results_report(const struct cpu_set *cpus, const struct check_desc *desc, u32 number)
{
	struct span unexpected = apply_waivers(cpus, desc->id);
	const struct cpu_slot *first = NULL;

	for (size_t i = 0; i < COUNT(precedence) && !first; i++)
		first = first_with(cpus, precedence[i]);
	if (!first) {
		results_print_point(VERDICT_SKIP, number, desc->id, "no chosen CPU answers");
		return VERDICT_SKIP;
	}

	enum verdict verdict = first->result->verdict;

	results_print_point(verdict, number, desc->id, first->result->reason);
	print_details(cpus, desc, verdict);
	print_remarks(cpus, verdict);
	if (unexpected.length && verdict == VERDICT_PASS)
		report_line("#   waiver: unexpected pass of %.*s", SPAN_ARGS(unexpected));
	dump_rest(cpus, desc->id);
	return verdict;
}
