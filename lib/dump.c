#include "lib/dump.h"
#include "lib/platform.h"
#include "lib/report.h"

#define ROW 32
#define EXCERPT_ROWS 8
#define MORE_FAILURES_KEPT 8 /* a fault on every core of a server would fill the stick */

static const char *save(const struct cpu_slot *m, const char *id)
{
	const struct result *result = m->result;
	char name[96];
	struct text text = TEXT(name);

	text_add(&text, "%s-cpu%u.%s", id, m->cpu.index, result->kept.suffix);
	return platform_store(name, result->kept.data, result->kept.size);
}

static void print_excerpt(const struct result *result)
{
	size_t row = MIN(result->kept.focus, result->kept.size) / ROW;
	size_t at = (row - MIN(row, EXCERPT_ROWS / 2)) * ROW;
	size_t end = MIN(at + EXCERPT_ROWS * ROW, result->kept.size);

	for (; at < end; at += ROW) {
		char line[3 * ROW + 1];
		struct text bytes = TEXT(line);

		for (size_t i = at; i < MIN(at + ROW, end); i++)
			text_add(&bytes, " %02x", result->kept.data[i]);
		report_line("#   hex: %06zx%s", at, line);
	}
}

void dump_failure(const struct cpu_slot *m, const char *id)
{
	if (!m->result->kept.data || m->check.settings->dump == DUMP_NONE)
		return;

	const char *path = save(m, id);

	if (path)
		report_line("#   dump: %s", path);
	else
		print_excerpt(m->result);
	m->result->kept.data = NULL;
}

void dump_rest(const struct cpu_set *cpus, const char *id)
{
	enum dump_mode mode = cpus->settings->dump;
	unsigned saved = 0;

	for (u32 i = 0; i < cpus->count && mode != DUMP_NONE; i++) {
		const struct cpu_slot *m = cpus->slots[i];

		if (!m->judged || !m->result->kept.data)
			continue;
		if (mode == DUMP_FAIL && (!m->result->failures || saved == MORE_FAILURES_KEPT))
			continue;

		const char *path = save(m, id);

		if (path && !saved++ && mode == DUMP_ALL)
			report_line("#   dump: %s", path);
	}
}
