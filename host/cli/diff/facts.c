/* Changes in what a machine says about itself, and the machines that an update did not reach. */
#include "host/cli/diff/core_types.h"
#include "host/cli/diff/diff.h"

static void compare_text(struct pair *pair, const char *subject, const char *before,
			 const char *after)
{
	if (g_strcmp0(before, after))
		pair_add(pair, FINDING_CHANGE, subject, "%s -> %s",
			 before && *before ? before : "none", after && *after ? after : "none");
}

static bool has_word(const char *words, const char *word, bool key_only)
{
	size_t size = key_only ? strcspn(word, "=") : strlen(word);

	for (struct span rest = span_of(words); rest.length;) {
		struct span other = span_cut(&rest, ' ');

		if (key_only)
			other = span_cut(&other, '=');
		if (other.length == size && !memcmp(other.at, word, size))
			return true;
	}
	return false;
}

/* The words of `words` that `others` lacks. With `shared_keys`, only those whose key it has. */
static char *own_words(const char *words, const char *others, bool shared_keys)
{
	g_auto(GStrv) list = g_strsplit(words, " ", 0);
	GString *out = g_string_new(NULL);

	for (char **word = list; *word; word++) {
		if (**word && !has_word(others, *word, false) &&
		    (!shared_keys || !strchr(*word, '=') || has_word(others, *word, true)))
			g_string_append_printf(out, "%s%s", out->len ? " " : "", *word);
	}
	return g_string_free(out, FALSE);
}

static void compare_words(struct pair *pair, const char *subject, const char *before,
			  const char *after, bool shared_keys)
{
	g_autofree char *lost = own_words(before, after, shared_keys),
			*gained = own_words(after, before, shared_keys);

	if (*lost || *gained)
		pair_add(pair, FINDING_CHANGE, subject, "%s -> %s", *lost ? lost : "none",
			 *gained ? gained : "none");
}

static char *settings_of(const struct log *log)
{
	GString *out = g_string_new(NULL);

	for (size_t i = 0; i < log->fact_count; i++) {
		if (!strcmp(log->facts[i].key, "settings"))
			g_string_append_printf(out, "%s ", log->facts[i].value);
	}
	return g_string_free(out, FALSE);
}

static void compare_cpus(struct pair *pair, bool same_build)
{
	const char *counts[] = { log_fact(pair->before, "cpus"), log_fact(pair->after, "cpus") };
	guint64 before = counts[0] ? g_ascii_strtoull(counts[0], NULL, 10) : 0;
	guint64 after = counts[1] ? g_ascii_strtoull(counts[1], NULL, 10) : 0;
	struct core_types types = core_types_match(pair->before, pair->after);

	for (guint i = 0; i < types.matches->len; i++) {
		const struct core_match *m = &g_array_index(types.matches, struct core_match, i);

		/* A later release may list more capabilities, which is no change of the machine. */
		pair->where = m->where;
		compare_words(pair, "capabilities", m->before->caps, m->after->caps, !same_build);
	}
	pair->where = NULL;
	if (after != before)
		pair_add(pair, after < before ? FINDING_REGRESSION : FINDING_CHANGE, "cpus",
			 "%s CPUs are checked: %" G_GUINT64_FORMAT " -> %" G_GUINT64_FORMAT,
			 after < before ? "fewer" : "more", before, after);
	for (guint i = 0; i < types.before->len; i++) {
		const struct cpu_group *group = &g_array_index(types.before, struct cpu_group, i);

		if (core_type_is_gone(&types, group))
			pair_add(pair, FINDING_REGRESSION, "cpus",
				 "no CPU of type core=%.*s is checked any more",
				 SPAN_ARGS(word_value(group->name, "core")));
	}
	core_types_clear(&types);
}

void diff_compare_facts(struct pair *pair)
{
	static const char *const keys[] = { "board", "hypervisor", "build" };
	const struct log *before = pair->before, *after = pair->after;
	g_autofree char *old_microcode = machine_microcode(before),
			*new_microcode = machine_microcode(after);
	g_autofree char *old_processor = machine_processor(before),
			*new_processor = machine_processor(after);
	g_autofree char *old_settings = settings_of(before), *new_settings = settings_of(after);

	compare_text(pair, "bios", log_fact(before, "bios"), log_fact(after, "bios"));
	compare_text(pair, "microcode", old_microcode, new_microcode);
	compare_text(pair, "processor", old_processor, new_processor);
	compare_cpus(pair, !g_strcmp0(log_fact(before, "build"), log_fact(after, "build")));
	for (size_t i = 0; i < COUNT(keys); i++)
		compare_text(pair, keys[i], log_fact(before, keys[i]), log_fact(after, keys[i]));
	compare_words(pair, "settings", old_settings, new_settings, false);
	if (log_fact(before, "serial") && log_fact(after, "serial"))
		compare_text(pair, "serial", log_fact(before, "serial"), log_fact(after, "serial"));
}

enum {
	PART_BIOS,
	PART_MICROCODE,
	PARTS
};

/* A version means something only for one board, or one processor: "SCOPE\nVERSION". */
static char *version_of(const struct log *log, int part)
{
	g_autofree char *microcode = NULL, *processor = NULL;
	const char *board = log_fact(log, "board"), *bios = log_fact(log, "bios");

	if (part == PART_BIOS)
		return g_strdup_printf("%s\nBIOS %s", board ? board : "", bios ? bios : "unknown");
	microcode = machine_microcode(log);
	processor = machine_processor(log);
	return g_strdup_printf("%s\nmicrocode %s", processor, *microcode ? microcode : "unknown");
}

static bool is_comparable(const struct pair *pair)
{
	return pair->before && pair->after && pair->before->intact && pair->after->intact;
}

/* Versions that some machine left, and those that some machine got. */
struct updates {
	GHashTable *left, *got;
};

static void judge_reach(struct pair *pair, const struct updates *updates)
{
	g_autoptr(GString) stale = g_string_new(NULL), kept = g_string_new(NULL);
	bool current = false;

	for (int part = 0; part < PARTS; part++) {
		g_autofree char *before = version_of(pair->before, part),
				*after = version_of(pair->after, part);
		const char *words = strchr(after, '\n') + 1;
		bool has_new =
			strcmp(before, after) != 0 || g_hash_table_contains(updates->got, after);

		current |= has_new;
		if (!has_new && g_hash_table_contains(updates->left, after))
			g_string_append_printf(stale, "%s%s", stale->len ? " and " : "", words);
		if (!g_str_has_suffix(words, " unknown"))
			g_string_append_printf(kept, "%s%s", kept->len ? " and " : "", words);
	}
	if (stale->len)
		pair_add(pair, FINDING_UNREACHED, "update",
			 "still has %s, which others have left behind", stale->str);
	else if (!current && kept->len)
		pair_add(pair, FINDING_UNREACHED, "update", "still has %s", kept->str);
}

void diff_find_unreached(struct diff *diff)
{
	g_autoptr(GHashTable) left = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) got = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < diff->pairs->len; i++) {
		const struct pair *pair = diff->pairs->pdata[i];

		for (int part = 0; part < PARTS && is_comparable(pair); part++) {
			g_autofree char *before = version_of(pair->before, part),
					*after = version_of(pair->after, part);

			if (strcmp(before, after) != 0) {
				g_hash_table_add(left, g_steal_pointer(&before));
				g_hash_table_add(got, g_steal_pointer(&after));
			}
		}
	}
	for (guint i = 0; i < diff->pairs->len; i++) {
		struct pair *pair = diff->pairs->pdata[i];

		if (is_comparable(pair))
			judge_reach(pair, &(struct updates){ left, got });
	}
}
