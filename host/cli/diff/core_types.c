#include "host/cli/diff/core_types.h"

static bool same_word(const struct cpu_group *a, const struct cpu_group *b, const char *key)
{
	struct span left = word_value(a->name, key), right = word_value(b->name, key);

	return left.length == right.length && !memcmp(left.at, right.at, left.length);
}

/* CPUs are renumbered when some are switched off, so their numbers only break a tie. */
static int likeness(const GArray *groups, const struct cpu_group *before,
		    const struct cpu_group *after)
{
	return 8 * same_word(before, after, "core") + 4 * same_word(before, after, "model") +
	       2 * (machine_group_of(groups, after->first) == before) +
	       !strcmp(before->caps, after->caps);
}

static char *place_of(const GArray *groups, const struct cpu_group *group)
{
	struct span core = word_value(group->name, "core");
	guint alike = 0;

	if (groups->len == 1)
		return g_strdup("");
	core = span_cut(&core, '.');
	for (guint i = 0; i < groups->len; i++) {
		struct span other =
			word_value(g_array_index(groups, struct cpu_group, i).name, "core");

		alike += core.length && *other.at == *core.at;
	}
	if (alike == 1)
		return g_strdup_printf(" on the %.*s-cores", SPAN_ARGS(core));
	return g_strdup_printf(" on CPU%s %s", group->count > 1 ? "s" : "", group->list->str);
}

static GArray *groups_of(const struct log *log)
{
	GArray *groups = machine_groups(log);
	struct cpu_group unnamed = { .name = "", .caps = "" };

	if (!groups->len) {
		unnamed.list = g_string_new(NULL);
		g_array_append_val(groups, unnamed);
	}
	return groups;
}

struct core_types core_types_match(const struct log *before, const struct log *after)
{
	struct core_types types = { groups_of(before), groups_of(after),
				    g_array_new(FALSE, FALSE, sizeof(struct core_match)) };

	for (guint a = 0; a < types.after->len; a++) {
		struct core_match match = { .after = &g_array_index(types.after, struct cpu_group,
								    a) };
		int best = -1;

		for (guint b = 0; b < types.before->len; b++) {
			const struct cpu_group *group =
				&g_array_index(types.before, struct cpu_group, b);
			int score = likeness(types.before, group, match.after);

			match.before = score > best ? group : match.before;
			best = MAX(best, score);
		}
		match.where = place_of(types.after, match.after);
		g_array_append_val(types.matches, match);
	}
	return types;
}

void core_types_clear(struct core_types *types)
{
	for (guint i = 0; i < types->matches->len; i++)
		g_free(g_array_index(types->matches, struct core_match, i).where);
	g_array_unref(types->matches);
	g_array_unref(types->before);
	g_array_unref(types->after);
}

bool core_type_is_gone(const struct core_types *types, const struct cpu_group *before)
{
	bool same_processor = false;

	for (guint i = 0; i < types->after->len; i++) {
		const struct cpu_group *after = &g_array_index(types->after, struct cpu_group, i);

		if (same_word(before, after, "core"))
			return false;
		same_processor |= same_word(before, after, "model");
	}
	return same_processor && types->before->len > 1;
}
