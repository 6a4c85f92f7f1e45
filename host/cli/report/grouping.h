/* Sorts things into groups by a text, and keeps the order in which groups and members came. */
#ifndef HOST_CLI_REPORT_GROUPING_H
#define HOST_CLI_REPORT_GROUPING_H

#include <glib.h>

struct grouping {
	GPtrArray *groups; /* each a GPtrArray of members, which it does not own */
	GHashTable *by_key;
};

typedef struct grouping grouping;

struct grouping *grouping_new(void);
void grouping_free(struct grouping *g);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(grouping, grouping_free)

/* Takes over `key`. */
void grouping_add(struct grouping *g, char *key, const void *member);

/* The group with this key, or NULL. */
const GPtrArray *grouping_find(const struct grouping *g, const char *key);

#endif
