/* Text of whole lines, each ended by a line feed. */
#ifndef HOST_CLI_REPORT_LINES_H
#define HOST_CLI_REPORT_LINES_H

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* Steps `line` and `size` through `lines`, starting from a NULL line. */
static inline bool next_line(const GString *lines, const char **line, size_t *size)
{
	*line = *line ? *line + *size + 1 : lines->str;
	if (*line >= lines->str + lines->len)
		return false;
	*size = (size_t)(strchrnul(*line, '\n') - *line);
	return true;
}

/* Called for every line of a capture, so it calls GLib only to grow. */
static inline void add_text_line(GString *lines, const char *line, size_t size)
{
	size_t at = lines->len, end = at + size + 1;

	if (end >= lines->allocated_len)
		g_string_set_size(lines, end);
	memcpy(lines->str + at, line, size);
	memcpy(lines->str + at + size, "\n", 2);
	lines->len = end;
}

static inline size_t without_end_blanks(const char *line, size_t size)
{
	while (size && line[size - 1] == ' ')
		size--;
	return size;
}

static inline void string_free(void *string)
{
	g_string_free(string, TRUE);
}

#endif
