#include "lib/dump.h"
#include "lib/platform.h"
#include "lib/report.h"

#define NAME_SIZE 96
#define HEX_ROW 32
#define EXCERPT_ROWS 8
#define DATA_ROW 96	     /* bytes, which are 128 characters of Base64 */
#define SENT_MAX MIB(4)	     /* in one report; about 9 minutes at 115200 baud */
#define MORE_FAILURES_KEPT 8 /* a fault on every core of a server would fill the stick */

static size_t sent;

static const char *buffer_name(const struct cpu_slot *slot, const char *id, char name[NAME_SIZE])
{
	struct text text = text_in(name, NAME_SIZE);

	text_add(&text, "%s-cpu%u.%s", id, slot->cpu.index, slot->result->kept.suffix);
	return name;
}

static bool has_buffer(const struct cpu_slot *slot)
{
	return slot->result->kept.data && slot->result->kept.size;
}

static void print_excerpt(const u8 *data, size_t size, size_t focus)
{
	size_t row = MIN(focus, size) / HEX_ROW;
	size_t at = (row - MIN(row, EXCERPT_ROWS / 2)) * HEX_ROW;
	size_t end = MIN(at + EXCERPT_ROWS * HEX_ROW, size);

	for (; at < end; at += HEX_ROW) {
		char line[3 * HEX_ROW + 1];
		struct text bytes = TEXT(line);

		for (size_t i = at; i < MIN(at + HEX_ROW, end); i++)
			text_add(&bytes, " %02x", data[i]);
		report_line("#   hex: %06zx%s", at, line);
	}
}

static void to_base64(const u8 *data, size_t size, char *out)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
	enum {
		PADDING = 64
	};

	for (size_t at = 0; at < size; at += 3) {
		u32 group = 0;

		for (size_t i = 0; i < 3; i++)
			group = group << 8 | (at + i < size ? data[at + i] : 0);
		for (size_t i = 0; i < 4; i++)
			*out++ = digits[at + i <= size ? group >> (18 - 6 * i) & 63 : PADDING];
	}
	*out = '\0';
}

static void print_whole(const u8 *data, size_t size)
{
	for (size_t at = 0; at < size; at += DATA_ROW) {
		char line[DATA_ROW / 3 * 4 + 1];

		to_base64(data + at, MIN(size - at, DATA_ROW), line);
		report_line("#   data: %06zx %s", at, line);
	}
}

void dump_failure(const struct cpu_slot *slot, const char *id)
{
	enum dump_mode mode = slot->check.settings->dump;
	const u8 *data = slot->result->kept.data;
	size_t size = slot->result->kept.size, focus = slot->result->kept.focus;
	char name[NAME_SIZE];

	if (!has_buffer(slot) || mode == DUMP_NONE)
		return;
	report_line("#   buffer: %s size=%zu focus=0x%zx sum=%08x", buffer_name(slot, id, name),
		    size, focus, report_crc(0, data, size));

	const char *path = platform_store(name, data, size);

	if (path)
		report_line("#   dump: %s", path);
	if (mode == DUMP_SERIAL && size <= SENT_MAX - sent) {
		sent += size;
		print_whole(data, size);
	} else if (mode == DUMP_SERIAL) {
		report_line("#   note: not sent whole: a report carries at most 4 MiB of buffers");
		print_excerpt(data, size, focus);
	} else if (!path) {
		print_excerpt(data, size, focus);
	}
	slot->result->kept.data = NULL;
}

void dump_rest(const struct cpu_set *cpus, const char *id)
{
	enum dump_mode mode = cpus->settings->dump;
	unsigned saved = 0;

	for (u32 i = 0; i < cpus->count && mode != DUMP_NONE; i++) {
		const struct cpu_slot *slot = cpus->slots[i];
		const struct result *result = slot->result;
		char name[NAME_SIZE];

		if (!slot->judged || !has_buffer(slot))
			continue;
		if (mode != DUMP_ALL && (!result->failures || saved == MORE_FAILURES_KEPT))
			continue;

		const char *path = platform_store(buffer_name(slot, id, name), result->kept.data,
						  result->kept.size);

		if (path && !saved++ && mode == DUMP_ALL)
			report_line("#   dump: %s", path);
	}
}

void dump_registers(const struct cpu *cpu)
{
	const size_t most = REPORT_LINE_MAX - sizeof("# cpuid 1023: ");
	struct span rest = span_of(cpu->registers);

	while (rest.length) {
		struct span words = { rest.at, MIN(rest.length, most) };

		while (words.length < rest.length && span_has(words, ' ') &&
		       words.at[words.length - 1] != ' ')
			words.length--;
		report_line("# cpuid %u: %.*s", cpu->index, SPAN_ARGS(words));
		rest.at += words.length;
		rest.length -= words.length;
	}
}
