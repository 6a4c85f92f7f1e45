/* Checks against machines: the verdicts of several logs side by side. */
#ifndef HOST_CLI_REPORT_TABLE_H
#define HOST_CLI_REPORT_TABLE_H

#include "host/cli/report/grouping.h"
#include "host/cli/report/log.h"

#define TABLE_ROWS_MAX 4096
/* With more logs than this, those whose verdicts are all alike share a column. */
#define TABLE_PLAIN_COLUMNS 8

struct row {
	const char *id;
	bool differs;
	enum point_verdict worst;
	const struct point *points[]; /* by log; NULL where a log lacks the check */
};

struct table {
	struct log *const *logs;
	size_t log_count;
	GPtrArray *columns; /* each a GArray of the size_t indices of its logs */
	GPtrArray *rows;    /* those that differ, then those that fail, then the rest */
	size_t differing;
};

/* The table refers to the logs. Too many checks end the program with STATUS_USAGE. */
struct table *table_new(struct log *const *logs, size_t count);
void table_free(struct table *t);

/* The known failures: groups of points with the same check and reason. */
struct grouping *table_known(const struct table *t);

static inline size_t table_column_size(const struct table *t, size_t column)
{
	return ((const GArray *)t->columns->pdata[column])->len;
}

/* The index of a column's nth log. */
static inline size_t table_column_log(const struct table *t, size_t column, size_t nth)
{
	return g_array_index((GArray *)t->columns->pdata[column], size_t, nth);
}

#endif
