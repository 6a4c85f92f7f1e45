#include "host/cli/report/causes.h"

#include "host/cli/report/grouping.h"
#include "host/cli/report/machine.h"

struct failed_point {
	const struct log *log;
	const struct point *point;
};

enum {
	TRAIT_BIOS,
	TRAIT_MICROCODE,
	TRAIT_BOARD,
	TRAIT_PROCESSOR,
	TRAITS
};

static char *failure_key(const struct point *point)
{
	const char *what = point_detail(point, "what");
	GString *key = g_string_append_c(g_string_new(point->id), ' ');

	for (const char *p = what ? what : ""; *p; p++) {
		if (!g_ascii_isdigit(*p) ||
		    (p > what && (g_ascii_isalpha(p[-1]) || p[-1] == '_'))) {
			g_string_append_c(key, *p);
			continue;
		}
		while (g_ascii_isalnum(p[1]))
			p++;
	}
	return g_string_free(key, FALSE);
}

static char *trait_of(const struct log *log, int trait)
{
	static const char *const names[TRAITS] = { "BIOS", "microcode", "board", "processor" };
	g_autofree char *value =
		trait == TRAIT_MICROCODE ? machine_microcode(log)
		: trait == TRAIT_PROCESSOR
			? machine_processor(log)
			: g_strdup(log_fact(log, trait == TRAIT_BIOS ? "bios" : "board"));

	return g_strdup_printf("%s %s", names[trait], value && *value ? value : "unknown");
}

/* The traits that exactly these logs have. */
static char *common_traits(const GPtrArray *logs, const struct grouping *by_trait, size_t count)
{
	GString *out = g_string_new(NULL);

	for (int trait = 0; trait < TRAITS && logs->len < count; trait++) {
		g_autofree char *value = trait_of(logs->pdata[0], trait);
		const GPtrArray *having = grouping_find(by_trait, value);

		if (having->len == logs->len &&
		    !memcmp(having->pdata, logs->pdata, logs->len * sizeof(void *)))
			g_string_append_printf(out, "%s%s", out->len ? " and " : "", value);
	}
	return g_string_free(out, !out->len);
}

static void cause_free(void *data)
{
	struct cause *cause = data;

	g_ptr_array_unref(cause->logs);
	g_ptr_array_unref(cause->points);
	g_free(cause->common);
	g_free(cause);
}

/* `kinds` holds arrays of like failures, which all name the same logs. */
static struct cause *cause_new(const GPtrArray *kinds)
{
	struct cause *cause = g_new0(struct cause, 1);
	const GPtrArray *first = kinds->pdata[0];

	cause->logs = g_ptr_array_new();
	cause->points = g_ptr_array_new();
	for (guint i = 0; i < first->len; i++)
		g_ptr_array_add(cause->logs, (void *)((struct failed_point *)first->pdata[i])->log);
	for (guint i = 0; i < kinds->len; i++) {
		const struct failed_point *failure = ((GPtrArray *)kinds->pdata[i])->pdata[0];

		g_ptr_array_add(cause->points, (void *)failure->point);
	}
	return cause;
}

static int compare_causes(const void *a, const void *b)
{
	return (int)(*(struct cause *const *)b)->logs->len -
	       (int)(*(struct cause *const *)a)->logs->len;
}

static char *machines_key(const GPtrArray *failures)
{
	GString *key = g_string_new(NULL);

	for (guint i = 0; i < failures->len; i++)
		g_string_append_printf(key, "%p",
				       (void *)((struct failed_point *)failures->pdata[i])->log);
	return g_string_free(key, FALSE);
}

GPtrArray *causes_find(struct log *const *logs, size_t count)
{
	GPtrArray *causes = g_ptr_array_new_with_free_func(cause_free);
	g_autoptr(GPtrArray) failures = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(grouping) alike = grouping_new();
	g_autoptr(grouping) by_machines = grouping_new();
	g_autoptr(grouping) by_trait = grouping_new();

	for (size_t l = 0; l < count; l++) {
		for (size_t i = 0; i < logs[l]->point_count; i++) {
			struct failed_point failure = { logs[l], &logs[l]->points[i] };

			if (failure.point->verdict != POINT_FAIL)
				continue;
			g_ptr_array_add(failures, g_memdup2(&failure, sizeof(failure)));
			grouping_add(alike, failure_key(failure.point),
				     failures->pdata[failures->len - 1]);
		}
	}
	for (size_t l = 0; l < count && failures->len; l++) {
		for (int trait = 0; trait < TRAITS; trait++)
			grouping_add(by_trait, trait_of(logs[l], trait), logs[l]);
	}
	for (guint i = 0; i < alike->groups->len; i++)
		grouping_add(by_machines, machines_key(alike->groups->pdata[i]),
			     alike->groups->pdata[i]);
	for (guint i = 0; i < by_machines->groups->len; i++) {
		struct cause *cause = cause_new(by_machines->groups->pdata[i]);

		cause->common = common_traits(cause->logs, by_trait, count);
		g_ptr_array_add(causes, cause);
	}
	g_ptr_array_sort(causes, compare_causes); /* stable */
	return causes;
}

char *log_names(const GPtrArray *logs, guint most)
{
	GString *out = g_string_new(NULL);

	for (guint i = 0; i < MIN(logs->len, most); i++)
		g_string_append_printf(out, "%s%s", i ? ", " : "",
				       ((struct log *)logs->pdata[i])->name);
	if (logs->len > most)
		g_string_append_printf(out, " and %u more", logs->len - most);
	return g_string_free(out, FALSE);
}
