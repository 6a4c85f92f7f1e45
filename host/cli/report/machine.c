#include "host/cli/report/machine.h"

static const struct {
	const char *name, *prefixes[3];
} families[CHECK_FAMILIES] = {
	{ "PT", { "pt." } },
	{ "PEBS", { "pebs." } },
	{ "Counters", { "count." } },
	{ "LBR", { "lbr." } },
	{ "BTS", { "bts." } },
	{ "IBS", { "ibs." } },
	{ "Sampling", { "ppc.sample." } },
	{ "BHRB", { "ppc.bhrb" } },
	{ "EBB", { "ppc.ebb" } },
	{ "Counting", { "ppc." } },
	{ "Mixed", { "mix.", "soak" } },
	{ "Machine", { "machine.", "require:", "cpus" } },
	{ "Other", { "" } },
};

unsigned int check_family(const char *id)
{
	for (unsigned int family = 0;; family++) {
		for (size_t i = 0; i < COUNT(families->prefixes); i++) {
			const char *prefix = families[family].prefixes[i];

			if (prefix && (!*prefix || *id == *prefix) &&
			    !strncmp(id, prefix, strlen(prefix)))
				return family;
		}
	}
}

const char *check_family_name(unsigned int family)
{
	return families[family].name;
}

bool check_shows_absence(const char *id)
{
	return g_str_has_suffix(id, ".absent") || !strcmp(id, "count.cpuid");
}

bool check_exercises(const char *id)
{
	return strcmp(check_family_name(check_family(id)), "Machine") != 0 &&
	       !check_shows_absence(id);
}

static bool has_member(const struct cpu_group *group, guint64 cpu)
{
	return cpu < MAX_CPUS && group->members[cpu / 8] >> cpu % 8 & 1;
}

/* The next range of a list of CPUs. The first release ended a long list with "...". */
static bool next_cpus(struct span *list, struct range *range)
{
	struct span item;

	if (!span_next(list, &item) || !span_range(item, span_number, range))
		return false;
	range->last = MIN(range->last, MAX_CPUS - 1);
	return true;
}

static void add_members(struct cpu_group *group, const char *list)
{
	struct span rest = span_of(list);
	struct range range;

	g_string_append_printf(group->list, "%s%s", group->list->len ? "," : "", list);
	while (next_cpus(&rest, &range)) {
		for (u64 cpu = range.first; cpu <= range.last; cpu++) {
			if (!group->count)
				group->first = (unsigned int)cpu;
			group->count += !has_member(group, cpu);
			group->members[cpu / 8] |= (guint8)(1 << cpu % 8);
		}
	}
}

static void clear_group(void *group)
{
	g_string_free(((struct cpu_group *)group)->list, TRUE);
}

GArray *machine_groups(const struct log *log)
{
	GArray *groups = g_array_new(FALSE, TRUE, sizeof(struct cpu_group));
	struct cpu_group *group = NULL;

	g_array_set_clear_func(groups, clear_group);
	for (size_t i = 0; i < log->fact_count; i++) {
		const struct remark *fact = &log->facts[i];
		const char *caps = i + 1 < log->fact_count && g_str_has_prefix(fact[1].key, "caps ")
					   ? fact[1].value
					   : "";

		if (!g_str_has_prefix(fact->key, "cpu ") || groups->len == MAX_CPUS)
			continue;
		/* A long list goes on in further pairs of lines. */
		if (!group || strcmp(group->name, fact->value) != 0 ||
		    strcmp(group->caps, caps) != 0) {
			g_array_set_size(groups, groups->len + 1);
			group = &g_array_index(groups, struct cpu_group, groups->len - 1);
			group->name = fact->value;
			group->caps = caps;
			group->list = g_string_new(NULL);
		}
		add_members(group, fact->key + strlen("cpu "));
	}
	return groups;
}

const struct cpu_group *machine_group_of(const GArray *groups, guint64 cpu)
{
	for (guint i = 0; i < groups->len; i++) {
		if (has_member(&g_array_index(groups, struct cpu_group, i), cpu))
			return &g_array_index(groups, struct cpu_group, i);
	}
	return NULL;
}

struct span word_value(const char *words, const char *key)
{
	size_t size = strlen(key);

	for (const char *p = words; (p = strstr(p, key)); p++) {
		if ((p == words || p[-1] == ' ') && p[size] == '=')
			return (struct span){ p + size + 1, strcspn(p + size + 1, " ") };
	}
	return span_of("");
}

static unsigned int members_among(const struct cpu_group *group, struct span list)
{
	bool cut = list.length && list.at[list.length - 1] == '.';
	unsigned int count = 0;
	struct range range;

	while (next_cpus(&list, &range)) {
		for (u64 cpu = range.first; cpu <= range.last; cpu++)
			count += has_member(group, cpu);
	}
	return cut && count ? group->count : count;
}

unsigned int point_verdicts_on(const struct point *point, const struct cpu_group *group,
			       const char **reason)
{
	unsigned int verdicts = 0, excepted = 0;

	*reason = point->reason;
	for (size_t i = 0; i < point->detail_count; i++) {
		struct exception other;
		unsigned int count;

		if (!remark_exception(&point->details[i], &other))
			continue;
		count = members_among(group, other.cpus);
		excepted += count;
		if (count)
			verdicts |= 1U << other.verdict;
		if (count && *other.reason)
			*reason = other.reason;
	}
	return excepted && excepted >= group->count ? verdicts : verdicts | 1U << point->verdict;
}

/* One part of each "# cpu" line, without repeats. */
static char *describe_cpus(const struct log *log, struct span (*part_of)(const char *name))
{
	g_autoptr(GPtrArray) parts = g_ptr_array_new_null_terminated(0, g_free, TRUE);

	for (size_t i = 0; i < log->fact_count && parts->len < 8; i++) {
		struct span part;
		char *text;

		if (!g_str_has_prefix(log->facts[i].key, "cpu "))
			continue;
		part = part_of(log->facts[i].value);
		text = g_strndup(part.at, part.length);
		if (*text && !g_ptr_array_find_with_equal_func(parts, text, g_str_equal, NULL))
			g_ptr_array_add(parts, text);
		else
			g_free(text);
	}
	return parts->len ? g_strjoinv(", ", (char **)parts->pdata) : g_strdup("");
}

static struct span microcode_of(const char *name)
{
	return word_value(name, "microcode");
}

static struct span brand_of(const char *name)
{
	const char *end = strchrnul(name, '=');

	while (*end && end > name && *end != ' ')
		end--;
	return (struct span){ name, (size_t)(end - name) };
}

char *machine_microcode(const struct log *log)
{
	return describe_cpus(log, microcode_of);
}

char *machine_processor(const struct log *log)
{
	return describe_cpus(log, brand_of);
}

bool remark_tells_kind(const struct remark *remark)
{
	static const char *const keys[] = { "simulated",  "board", "bios",
					    "hypervisor", "build", NULL };

	return g_strv_contains(keys, remark->key) || g_str_has_prefix(remark->key, "cpu ");
}

bool remark_tells_identity(const struct remark *remark)
{
	static const char *const keys[] = { "label", "serial", "uuid", "asset", NULL };

	return g_strv_contains(keys, remark->key);
}

char *machine_kind(const struct log *log)
{
	GString *kind = g_string_new(NULL);

	for (size_t i = 0; i < log->fact_count; i++) {
		if (remark_tells_kind(&log->facts[i]))
			g_string_append_printf(kind, "%s: %s\n", log->facts[i].key,
					       log->facts[i].value);
	}
	return g_string_free(kind, FALSE);
}
