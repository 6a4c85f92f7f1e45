/* `pmucheck decode pebs`: lists the records of a raw PEBS buffer. */
#include <errno.h>
#include <stdio.h>

#include "host/cli/cli.h"
#include "host/cli/report/failure.h"
#include "lib/decode/pebs_format.h"

#define CHUNK_SIZE (4 * PEBS_RECORD_LIMIT)
#define DUMP_SUFFIX ".pebs"
#define PERF_MAGIC "PERFILE2"

struct listing {
	const char *name;
	unsigned int format;
	const struct pebs_layout *layout;
	u64 offset, records;
};

/* The firmware names its dumps after their format. */
static unsigned int choose_format(const char *option, const char *file)
{
	const char *suffix = g_strrstr(file, DUMP_SUFFIX);
	guint64 format = 0;

	if (option)
		format = cli_number("--format", option, 0, PEBS_FORMAT_ARCH);
	else if (!suffix || !g_ascii_string_to_unsigned(suffix + strlen(DUMP_SUFFIX), 10, 0,
							PEBS_FORMAT_ARCH, &format, NULL))
		cli_die(STATUS_USAGE, "decode pebs needs --format, or a file named like x.pebs4");
	if (!pebs_format_known((unsigned int)format))
		cli_die(STATUS_USAGE, "there is no PEBS format %u: they are 0 to 6, and 15",
			(unsigned int)format);
	return (unsigned int)format;
}

static const struct pebs_layout *choose_layout(const char *option, unsigned int format)
{
	g_autoptr(GString) names = g_string_new(NULL);

	if (!option)
		return &pebs_layouts[format < PEBS_FORMAT_ADAPTIVE   ? PEBS_LAYOUT_SANDYBRIDGE
				     : format < PEBS_FORMAT_SNAPSHOT ? PEBS_LAYOUT_GOLDENCOVE
								     : PEBS_LAYOUT_LIONCOVE];
	for (size_t i = 0; i < PEBS_LAYOUTS; i++) {
		if (!g_ascii_strcasecmp(option, pebs_layouts[i].name))
			return &pebs_layouts[i];
		g_string_append_printf(names, "%s%s", i ? ", " : "", pebs_layouts[i].name);
	}
	cli_die(STATUS_USAGE, "--layout takes one of %s, not '%s'", names->str, option);
}

static bool put_line(void *arg, const char *line, size_t length)
{
	(void)arg;
	fwrite_unlocked(line, 1, length, stdout);
	putchar_unlocked('\n');
	return true;
}

/* Lists whole records, and says why it stopped. *used is how many bytes they took. */
static enum pebs_result list_chunk(struct listing *l, const u8 *bytes, size_t size, size_t *used)
{
	struct pebs_reader reader;
	enum pebs_result result;

	pebs_reader_init(&reader, l->format, bytes, size);
	while ((result = pebs_next(&reader)) == PEBS_OK) {
		printf("%010llx  record %llu ", l->offset, l->records++);
		pebs_format(&reader.record, l->format, l->layout, put_line, NULL);
		l->offset += reader.record.size;
	}
	*used = (size_t)(reader.next - bytes);
	return result;
}

static enum pebs_result list(struct listing *l, FILE *in)
{
	static u8 bytes[CHUNK_SIZE];
	enum pebs_result result;
	size_t size = 0, used = 0;

	do {
		memmove(bytes, bytes + used, size -= used);
		size += fread(bytes + size, 1, sizeof(bytes) - size, in);
		if (ferror(in))
			cli_die(STATUS_USAGE, "cannot read %s: %s", l->name, g_strerror(errno));
		if (!l->offset && !size)
			cli_die(STATUS_USAGE, "%s is empty", l->name);
		if (!l->offset && !memcmp(bytes, PERF_MAGIC, strlen(PERF_MAGIC)))
			cli_die(STATUS_USAGE, "%s is a perf.data file, not a raw buffer", l->name);
		if (!l->offset && l->format)
			printf("# status words are read as on %s (see --layout)\n",
			       l->layout->name);
		result = list_chunk(l, bytes, size, &used);
	} while ((result == PEBS_END || result == PEBS_CUT) && !feof(in) && !ferror(stdout));
	return result;
}

int decode_pebs_main(int argc, char **argv)
{
	g_autofree char *format = NULL, *layout = NULL, *buffer = NULL, *name = NULL;
	const GOptionEntry options[] = {
		{ "format", 0, 0, G_OPTION_ARG_STRING, &format,
		  "The record format: 0 to 6, or 15 for architectural PEBS", "N" },
		{ "layout", 0, 0, G_OPTION_ARG_STRING, &layout,
		  "The core whose status words these are, such as gracemont or haswell-store",
		  "NAME" },
		BUFFER_OPTION(&buffer),
		G_OPTION_ENTRY_NULL,
	};
	struct listing l = { 0 };

	cli_options(
		&argc, &argv, options, "FILE",
		"Lists the records of a raw PEBS buffer. FILE may also be a log that carries one,\n"
		"or - for standard input.\n"
		"Exits 1, with the offset, at a record that is cut short or malformed.");
	if (argc != 2)
		cli_die(STATUS_USAGE, "decode pebs takes one FILE (see --help)");

	FILE *in = fdopen(buffer_open(argv[1], "pebs", buffer, &name), "rb");

	l.name = name;
	l.format = choose_format(format, name);
	l.layout = choose_layout(layout, l.format);
	if (!in)
		cli_die(STATUS_USAGE, "cannot open %s: %s", l.name, g_strerror(errno));

	enum pebs_result result = list(&l, in);

	fclose(in);
	if (result == PEBS_END || ferror(stdout))
		return STATUS_PASS;
	cli_say("%s: offset 0x%llx (%llu): %s; is it format %u?", l.name, l.offset, l.offset,
		pebs_result_text(result), l.format);
	return STATUS_FAIL;
}
