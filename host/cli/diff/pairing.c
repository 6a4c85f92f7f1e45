/* Decides which log of AFTER belongs to which of BEFORE, by the best evidence first. */
#include "host/cli/diff/diff.h"
#include "host/cli/report/grouping.h"
#include "host/cli/report/machine.h"

enum clue {
	CLUE_SERIAL = 1,
	CLUE_UUID = 2,
	CLUE_ASSET = 4,
	CLUE_LABEL = 8,
	CLUE_NAME = 16,
	CLUE_HARDWARE = 32,
};

/* A rule pairs two logs if they alone, on their sides, have these clues alike. */
static const struct {
	unsigned int clues;
	const char *words;
} rules[] = {
	{ CLUE_SERIAL | CLUE_UUID, "serial number and UUID" },
	{ CLUE_UUID, "UUID" },
	{ CLUE_SERIAL, "serial number" },
	{ CLUE_ASSET, "asset tag" },
	{ CLUE_LABEL | CLUE_HARDWARE, "label" },
	{ CLUE_NAME | CLUE_HARDWARE, "file name" },
	{ CLUE_HARDWARE, "board and processor" },
	{ CLUE_LABEL, "label" },
	{ CLUE_NAME, "file name" },
};

struct pairing {
	struct diff *diff;
	GHashTable *pair_of; /* by log, of either side */
};

/* A log's name within its folder, without the extension. */
static char *short_name(const struct side *side, const struct log *log)
{
	const char *name = log->path ? log->path : log->name, *dot;

	if (g_str_has_prefix(name, side->path) && strlen(name) > strlen(side->path))
		name += strlen(side->path) + strspn(name + strlen(side->path), "/");
	else if (strchr(name, '/'))
		name = strrchr(name, '/') + 1;
	dot = strrchr(name, '.');
	if (!dot || strchr(dot, '/') || !g_ascii_isalpha(dot[1]))
		return g_strdup(name);
	return g_strndup(name, (gsize)(dot - name));
}

static char *clue_of(const struct side *side, const struct log *log, enum clue clue)
{
	static const char *const keys[] = { "serial", "uuid", "asset", "label" };
	g_autofree char *processor = NULL;

	if (clue == CLUE_NAME)
		return short_name(side, log);
	if (clue != CLUE_HARDWARE)
		return g_strdup(log_fact(log, keys[__builtin_ctz(clue)]));
	processor = machine_processor(log);
	return log_fact(log, "board") ? g_strconcat(log_fact(log, "board"), "\n", processor, NULL)
				      : NULL;
}

/* NULL if the log lacks one of the clues. */
static char *key_of(const struct side *side, const struct log *log, unsigned int clues)
{
	GString *key = g_string_new(NULL);

	for (unsigned int clue = 1; clue <= clues; clue *= 2) {
		g_autofree char *value = clues & clue ? clue_of(side, log, clue) : g_strdup("");

		if (!value)
			return g_string_free(key, TRUE);
		g_string_append_c(g_string_append(key, value), '\n');
	}
	return g_string_free(key, FALSE);
}

static struct grouping *group_by(const struct side *side, unsigned int clues)
{
	struct grouping *logs = grouping_new();

	for (guint i = 0; i < side->logs->len; i++) {
		char *key = key_of(side, side->logs->pdata[i], clues);

		if (key)
			grouping_add(logs, key, side->logs->pdata[i]);
	}
	return logs;
}

/* An update may change how the UUID reads, so the serial number has the last word. */
static bool are_different_machines(const struct log *a, const struct log *b)
{
	const char *key = log_fact(a, "serial") && log_fact(b, "serial") ? "serial" : "uuid";

	return log_fact(a, key) && log_fact(b, key) &&
	       strcmp(log_fact(a, key), log_fact(b, key)) != 0;
}

static void add_pair(struct pairing *p, const struct log *before, const struct log *after,
		     const char *matched_by)
{
	struct pair *pair = g_new0(struct pair, 1);
	const struct log *named = after ? after : before;
	g_autofree char *file = short_name(after ? &p->diff->after : &p->diff->before, named);
	g_autofree char *printable = cli_printable(file);
	const char *serial = log_fact(named, "serial");

	*pair = (struct pair){ .before = before, .after = after, .matched_by = matched_by };
	pair->name = serial ? g_strdup_printf("%s (%s)", printable, serial) : g_strdup(printable);
	g_hash_table_insert(p->pair_of, (void *)before, pair);
	g_hash_table_insert(p->pair_of, (void *)after, pair);
	g_ptr_array_add(p->diff->pairs, pair);
}

static bool is_paired(const struct pairing *p, const struct log *log)
{
	return g_hash_table_contains(p->pair_of, log);
}

static void apply_rule(struct pairing *p, unsigned int clues, const char *words)
{
	g_autoptr(grouping) before = group_by(&p->diff->before, clues),
			    after = group_by(&p->diff->after, clues);

	for (guint i = 0; i < after->groups->len; i++) {
		const GPtrArray *new = after->groups->pdata[i];
		g_autofree char *key = key_of(&p->diff->after, new->pdata[0], clues);
		const GPtrArray *old = grouping_find(before, key);

		if (old && old->len == 1 && new->len == 1 && !is_paired(p, old->pdata[0]) &&
		    !is_paired(p, new->pdata[0]) &&
		    !are_different_machines(old->pdata[0], new->pdata[0]))
			add_pair(p, old->pdata[0], new->pdata[0], words);
	}
}

/* A machine may have run more than once. Each later run is held against its last earlier one. */
static void pair_further_runs(struct pairing *p, unsigned int clues)
{
	g_autoptr(grouping) before = group_by(&p->diff->before, clues),
			    after = group_by(&p->diff->after, clues);

	for (guint i = 0; i < after->groups->len; i++) {
		const GPtrArray *new = after->groups->pdata[i];
		g_autofree char *key = key_of(&p->diff->after, new->pdata[0], clues);
		const GPtrArray *old = grouping_find(before, key);

		for (guint n = 0; old && n < new->len; n++) {
			if (!is_paired(p, new->pdata[n]))
				add_pair(p, old->pdata[old->len - 1], new->pdata[n], "identity");
		}
		for (guint n = 0; old && n < old->len; n++) {
			if (!is_paired(p, old->pdata[n]))
				g_hash_table_insert(p->pair_of, old->pdata[n], NULL);
		}
	}
}

static int compare_pairs(const void *a, const void *b)
{
	return strverscmp((*(struct pair *const *)a)->name, (*(struct pair *const *)b)->name);
}

void diff_pair_machines(struct diff *diff)
{
	g_autoptr(GHashTable) pair_of = g_hash_table_new(NULL, NULL);
	const GPtrArray *before = diff->before.logs, *after = diff->after.logs;
	struct pairing p = { diff, pair_of };

	if (!g_file_test(diff->before.path, G_FILE_TEST_IS_DIR) &&
	    !g_file_test(diff->after.path, G_FILE_TEST_IS_DIR))
		add_pair(&p, before->pdata[0], after->pdata[0], "the command line");
	for (size_t i = 0; i < COUNT(rules) && diff->pairs->len < MIN(before->len, after->len); i++)
		apply_rule(&p, rules[i].clues, rules[i].words);
	pair_further_runs(&p, CLUE_SERIAL | CLUE_UUID);
	for (guint i = 0; i < before->len; i++) {
		if (!is_paired(&p, before->pdata[i]))
			add_pair(&p, before->pdata[i], NULL, NULL);
	}
	for (guint i = 0; i < after->len; i++) {
		if (!is_paired(&p, after->pdata[i]))
			add_pair(&p, NULL, after->pdata[i], NULL);
	}
	g_ptr_array_sort(diff->pairs, compare_pairs);
}
