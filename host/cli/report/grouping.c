#include "host/cli/report/grouping.h"

struct grouping *grouping_new(void)
{
	struct grouping *g = g_new(struct grouping, 1);

	g->groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	g->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return g;
}

void grouping_free(struct grouping *g)
{
	g_ptr_array_unref(g->groups);
	g_hash_table_unref(g->by_key);
	g_free(g);
}

void grouping_add(struct grouping *g, char *key, const void *member)
{
	GPtrArray *group = g_hash_table_lookup(g->by_key, key);

	if (group) {
		g_free(key);
	} else {
		group = g_ptr_array_new();
		g_ptr_array_add(g->groups, group);
		g_hash_table_insert(g->by_key, key, group);
	}
	g_ptr_array_add(group, (void *)member);
}

const GPtrArray *grouping_find(const struct grouping *g, const char *key)
{
	return g_hash_table_lookup(g->by_key, key);
}
