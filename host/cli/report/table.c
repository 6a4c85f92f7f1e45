/* Lines up the points of several logs by check id. */
#include "host/cli/report/table.h"

#include <string.h>

static void add_rows(struct table *t)
{
	g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);

	for (size_t l = 0; l < t->log_count; l++) {
		for (size_t i = 0; i < t->logs[l]->point_count; i++) {
			const struct point *point = &t->logs[l]->points[i];
			struct row *row = g_hash_table_lookup(by_id, point->id);

			if (!row) {
				if (t->rows->len == TABLE_ROWS_MAX)
					cli_die(STATUS_USAGE, "the logs name more than %d checks",
						TABLE_ROWS_MAX);
				row = g_malloc0(sizeof(*row) + t->log_count * sizeof(void *));
				row->id = point->id;
				g_hash_table_insert(by_id, (void *)point->id, row);
				g_ptr_array_add(t->rows, row);
			}
			if (!row->points[l] || point->verdict > row->points[l]->verdict)
				row->points[l] = point;
			row->worst = MAX(row->worst, point->verdict);
		}
	}
}

static char cell_letter(const struct point *point)
{
	if (!point)
		return '-';
	return (char)((point->partial ? 'A' : 'a') + point->verdict);
}

static void add_columns(struct table *t)
{
	g_autoptr(GHashTable) by_verdicts =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (size_t l = 0; l < t->log_count; l++) {
		char *key = g_malloc0(t->rows->len + 2);
		GArray *column = NULL;

		key[0] = (char)('a' + t->logs[l]->outcome);
		for (guint r = 0; r < t->rows->len; r++) {
			struct row *row = t->rows->pdata[r];

			key[r + 1] = cell_letter(row->points[l]);
			row->differs |= key[r + 1] != cell_letter(row->points[0]);
		}
		if (t->log_count > TABLE_PLAIN_COLUMNS)
			column = g_hash_table_lookup(by_verdicts, key);
		if (!column) {
			column = g_array_new(FALSE, FALSE, sizeof(size_t));
			g_ptr_array_add(t->columns, column);
		}
		g_hash_table_replace(by_verdicts, key, column);
		g_array_append_val(column, l);
	}
}

static int urgency(const struct row *row)
{
	return 2 * row->differs + (row->worst >= POINT_UNFINISHED);
}

static int compare_rows(const void *a, const void *b)
{
	return urgency(*(struct row *const *)b) - urgency(*(struct row *const *)a);
}

struct table *table_new(struct log *const *logs, size_t count)
{
	struct table *t = g_new0(struct table, 1);

	t->logs = logs;
	t->log_count = count;
	t->rows = g_ptr_array_new_with_free_func(g_free);
	t->columns = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	add_rows(t);
	add_columns(t);
	g_ptr_array_sort(t->rows, compare_rows); /* stable */
	for (guint r = 0; r < t->rows->len; r++)
		t->differing += ((struct row *)t->rows->pdata[r])->differs;
	return t;
}

void table_free(struct table *t)
{
	g_ptr_array_unref(t->rows);
	g_ptr_array_unref(t->columns);
	g_free(t);
}

struct grouping *table_known(const struct table *t)
{
	struct grouping *known = grouping_new();

	for (guint r = 0; r < t->rows->len; r++) {
		const struct row *row = t->rows->pdata[r];

		for (size_t l = 0; l < t->log_count; l++) {
			const struct point *point = row->points[l];

			if (point && point->verdict == POINT_KNOWN)
				grouping_add(known,
					     g_strconcat(point->id, " ", point->reason, NULL),
					     point);
		}
	}
	return known;
}
