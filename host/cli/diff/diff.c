/* pmucheck diff: the regressions between two logs, or two folders of logs. */
#include "host/cli/diff/diff.h"

#include "host/cli/report/grouping.h"

static void finding_free(void *data)
{
	struct finding *finding = data;

	g_free(finding->subject);
	g_free(finding->where);
	g_free(finding->text);
	g_free(finding);
}

static void pair_free(void *data)
{
	struct pair *pair = data;

	g_free(pair->name);
	g_ptr_array_unref(pair->findings);
	g_free(pair);
}

struct finding *pair_add(struct pair *pair, enum finding_kind kind, const char *subject,
			 const char *format, ...)
{
	struct finding *finding = g_new(struct finding, 1);
	va_list args;

	va_start(args, format);
	*finding = (struct finding){ kind,
				     g_strdup(subject),
				     g_strdup(pair->where ? pair->where : ""),
				     g_strdup_vprintf(format, args),
				     NULL,
				     pair };
	va_end(args);
	g_ptr_array_add(pair->findings, finding);
	pair->counts[kind]++;
	return finding;
}

void pair_merge_core_types(struct pair *pair, size_t types)
{
	g_autoptr(grouping) alike = grouping_new();

	for (guint i = 0; types > 1 && i < pair->findings->len; i++) {
		struct finding *f = pair->findings->pdata[i];

		if (*f->where)
			grouping_add(alike,
				     g_strdup_printf("%d %s %s", f->kind, f->subject, f->text), f);
	}
	for (guint i = 0; i < alike->groups->len; i++) {
		const GPtrArray *group = alike->groups->pdata[i];
		struct finding *first = group->pdata[0];

		if (group->len != types)
			continue;
		first->where[0] = '\0';
		pair->counts[first->kind] -= types - 1;
		for (guint n = 1; n < group->len; n++)
			g_ptr_array_remove(pair->findings, group->pdata[n]);
	}
}

enum outcome diff_outcome(const struct diff *diff)
{
	if (diff->machines[FINDING_REGRESSION])
		return OUTCOME_FAIL;
	return diff->machines[FINDING_DAMAGE] ? OUTCOME_INCOMPLETE : OUTCOME_PASS;
}

static struct side read_side(const char *path, guint64 boot)
{
	struct side side = { path, g_ptr_array_new_with_free_func((GDestroyNotify)log_free) };

	log_read_all(path, boot, side.logs);
	return side;
}

void diff_run(struct diff *diff)
{
	diff->pairs = g_ptr_array_new_with_free_func(pair_free);
	diff_pair_machines(diff);
	for (guint i = 0; i < diff->pairs->len; i++) {
		struct pair *pair = diff->pairs->pdata[i];

		pair->findings = g_ptr_array_new_with_free_func(finding_free);
		diff_compare(pair);
	}
	diff_find_unreached(diff);
	for (guint i = 0; i < diff->pairs->len; i++) {
		for (int kind = 0; kind < FINDING_KINDS; kind++)
			diff->machines[kind] +=
				((struct pair *)diff->pairs->pdata[i])->counts[kind] > 0;
	}
}

void diff_clear(struct diff *diff)
{
	g_ptr_array_unref(diff->pairs);
	g_ptr_array_unref(diff->before.logs);
	g_ptr_array_unref(diff->after.logs);
}

int diff_main(int argc, char **argv)
{
	g_autofree char *format_name = NULL, *boot = NULL;
	const GOptionEntry options[] = {
		FORMAT_OPTION(&format_name),
		LOG_BOOT_OPTION(&boot),
		{ 0 },
	};
	struct diff diff = { 0 };
	enum format format;

	cli_options(
		&argc, &argv, options, "BEFORE AFTER",
		"Pairs the machines of two logs or two folders, and shows changes of BIOS, microcode\n"
		"and capabilities, then regressions, then fixes. Exits 1 for a regression, else 3 if\n"
		"a log is damaged, else 0.");
	format = format_find(format_name);
	if (argc != 3)
		cli_die(STATUS_USAGE, "diff takes two logs or two folders: BEFORE and AFTER");
	if (!strcmp(argv[1], "-") && !strcmp(argv[2], "-"))
		cli_die(STATUS_USAGE, "only one of the two logs can be standard input");
	diff.before = read_side(argv[1], log_parse_boot(boot));
	diff.after = read_side(argv[2], log_parse_boot(boot));
	diff_run(&diff);
	diff_write(stdout, format, &diff);
	diff_clear(&diff);
	return (int)outcome_status(diff_outcome(&diff));
}
