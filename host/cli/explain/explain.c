/* pmucheck explain: from each failure in a log to its instruction. */
#include "host/cli/explain/explain.h"

#include "host/cli/report/format.h"
#include "lib/catalogue.h"

#define ADDRESSES_MAX 3 /* that are disassembled for one failure */

struct addresses {
	u64 list[ADDRESSES_MAX];
	size_t count;
};

static bool is(const struct remark *detail, const char *key)
{
	return !strcmp(detail->key, key);
}

static void add_addresses(struct addresses *found, const struct symbols *symbols, const char *text,
			  size_t most)
{
	u64 address;

	while (most && found->count < ADDRESSES_MAX && next_address(&text, &address)) {
		bool wanted = symbols_in_code(symbols, address);

		for (size_t i = 0; i < found->count; i++)
			wanted &= found->list[i] != address;
		if (wanted) {
			found->list[found->count++] = address;
			most--;
		}
	}
}

/* The sampled instruction in a line of context, or NULL. */
static const char *sampled_instruction(const char *line)
{
	const char *field = strstr(line, " ip 0x");

	return field ? field : g_str_has_prefix(line, "siar 0x") ? line : NULL;
}

/*
 * The code addresses that the message names, or else those of the marked packet or the sampled
 * instruction, or else the last before the mark, which may be the workload's.
 */
static struct addresses addresses_of(const struct point *point, const struct symbols *symbols)
{
	const struct remark *end = point->details + point->detail_count;
	struct addresses named = { 0 }, marked = { 0 }, last = { 0 };
	bool after_mark = false;

	for (const struct remark *d = point->details; d < end; d++) {
		struct addresses in_line = { 0 };

		if (is(d, "what") || is(d, "expected") || is(d, "observed"))
			add_addresses(&named, symbols, d->value, ADDRESSES_MAX);
		if (!is(d, "context"))
			continue;
		if (d->value[0] == '>')
			add_addresses(&marked, symbols, d->value, ADDRESSES_MAX);
		else if (sampled_instruction(d->value) && !marked.count)
			add_addresses(&marked, symbols, sampled_instruction(d->value), 1);
		add_addresses(&in_line, symbols, d->value, 1);
		if (in_line.count && (!after_mark || !last.count))
			last = in_line;
		after_mark |= d->value[0] == '>';
	}
	return named.count ? named : marked.count ? marked : last;
}

static const char *check_summary(const char *id)
{
	for (size_t i = 0; catalogue_ids[i]; i++) {
		if (!strcmp(catalogue_ids[i], id))
			return catalogue_summaries[i];
	}
	return NULL;
}

/* "> 000028 ptw 0x1": a packet, which the decoded buffer shows again with more around it. */
static bool is_packet(const struct remark *detail)
{
	const char *line = detail->value;

	return is(detail, "context") && (line[0] == ' ' || line[0] == '>') && line[1] == ' ' &&
	       strspn(line + 2, "0123456789abcdef") == 6;
}

static void print_message(FILE *out, const struct point *point, const struct symbols *symbols,
			  const struct buffer *buffer)
{
	bool whole = buffer && buffer->bytes, is_trace = whole && !strcmp(buffer->suffix, "pt");

	for (const struct remark *d = point->details; d < point->details + point->detail_count;
	     d++) {
		if (remark_is_raw(d) || is(d, "buffer") || (whole && is(d, "hex")) ||
		    (is_trace && is_packet(d)))
			continue;
		fprintf(out, "  %s%s", d->key, *d->key ? ": " : "");
		symbols_print(out, symbols, d->value);
		fputc('\n', out);
	}
}

static void explain_failure(FILE *out, const struct log *log, const struct failure *failure,
			    const struct symbols *symbols, const GArray *groups)
{
	const struct point *point = &failure->point;
	const struct cpu_group *cpu = machine_group_of(groups, failure->cpu);
	struct addresses addresses = addresses_of(point, symbols);
	struct buffer *buffer = failure_buffer(log, failure);
	const char *summary = check_summary(point->id);

	fprintf(out, "\n%s %s%s%s\n",
		point->verdict == POINT_FAIL ? "FAIL" : point_verdict_name(point->verdict),
		point->id, *point->reason ? ": " : "", point->reason);
	if (summary)
		fprintf(out, "  checks: %s\n", summary);
	if (cpu && groups->len > 1 && point_detail(point, "at"))
		fprintf(out, "  on: cpu %" G_GUINT64_FORMAT ", %s\n", failure->cpu, cpu->name);
	print_message(out, point, symbols, buffer);
	print_instructions(out, symbols, addresses.list, addresses.count);
	if (buffer && buffer->bytes)
		explain_buffer(out, buffer, symbols);
	else if (buffer)
		fprintf(out, "\n  Buffer %s is not decoded: %s\n", buffer->name, buffer->absent);
	explain_errata(out, log, point->id, cpu);
	g_clear_pointer(&buffer, buffer_free);
}

void explain_log(FILE *out, const struct log *log, const struct symbols *symbols, const char *globs)
{
	g_autoptr(GArray) failures = log_failures(log), groups = machine_groups(log);
	size_t told = 0;

	print_facts(out, 0, log, remark_tells_kind);
	for (guint i = 0; i < failures->len; i++) {
		const struct failure *failure = &g_array_index(failures, struct failure, i);

		if (globs && !globs_match(globs, failure->point.id))
			continue;
		explain_failure(out, log, failure, symbols, groups);
		told++;
	}
	fputs(told ? "\n" : "\nThere is no failure to explain.\n", out);
	print_verdict(out, log);
}

/* Whether any failure has a place in the code, for which symbols are needed. */
static bool needs_symbols(const struct log *log)
{
	for (size_t i = 0; i < log->point_count; i++) {
		if (point_detail(&log->points[i], "at"))
			return true;
	}
	return false;
}

int explain_main(int argc, char **argv)
{
	g_autofree char *boot = NULL, *symbols_path = NULL, *globs = NULL, *why = NULL;
	const GOptionEntry options[] = {
		{ "check", 0, 0, G_OPTION_ARG_STRING, &globs, "Only the checks that match",
		  "GLOBS" },
		LOG_BOOT_OPTION(&boot),
		SYMBOLS_OPTION(&symbols_path),
		{ 0 },
	};
	struct symbols *symbols = NULL;
	enum exit_status status;
	struct log *log;

	cli_options(
		&argc, &argv, options, "LOG",
		"Gives each failure in a log with its addresses as symbols, the instructions there,\n"
		"the buffer around the fault, and the errata that resemble it. - is stdin.");
	if (argc != 2)
		cli_die(STATUS_USAGE, "explain takes one log, or - for standard input");
	log = log_read(argv[1], log_parse_boot(boot));
	if (symbols_path || needs_symbols(log))
		symbols = symbols_load(log, symbols_path, &why);
	if (why && symbols_path)
		cli_die(STATUS_USAGE, "%s", why);
	explain_log(stdout, log, symbols, globs);
	if (why)
		cli_say("addresses are left as numbers: %s", why);
	status = why ? STATUS_USAGE : outcome_status(log->outcome);
	g_clear_pointer(&symbols, symbols_free);
	log_free(log);
	return (int)status;
}
