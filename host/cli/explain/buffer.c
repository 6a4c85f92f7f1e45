/* Decodes a raw buffer around the offset of its fault. */
#include "host/cli/explain/explain.h"
#include "lib/decode/ibs.h"
#include "lib/decode/pebs_format.h"
#include "lib/decode/pt_packet.h"

#define PACKETS_BEFORE 16
#define PACKETS_AFTER 8
#define RECORDS_AROUND 3
#define BRANCH_WORDS 3 /* from, to and flags */
#define PLAIN_WORDS 4

struct listing {
	FILE *out;
	const struct symbols *symbols;
	const u8 *bytes;
	size_t size, focus;
};

static void print_line(const struct listing *l, size_t offset, bool marked, const char *text)
{
	fprintf(l->out, "    %c %06zx ", marked ? '>' : ' ', offset);
	symbols_print(l->out, l->symbols, text);
	fputc('\n', l->out);
}

static void print_packet(const struct listing *l, const struct packet *p, bool marked)
{
	char text[PACKET_TEXT_SIZE];

	packet_format(p, text);
	print_line(l, p->offset, marked, text);
}

/* Addresses are compressed against earlier ones, so the trace is read from its start. */
static void list_packets(const struct listing *l)
{
	struct packet recent[PACKETS_BEFORE + 1], p;
	struct packet_reader reader;
	size_t count = 0;
	bool more;

	reader_init(&reader, l->bytes, l->size);
	reader.ovf_cuts_cyc = true;
	if (memmem(l->bytes, MIN(l->size, l->focus + 4), "\x02\x82\x02\x82", 4))
		reader_resync(&reader);
	while ((more = reader_next(&reader, &p)) && p.offset <= l->focus) {
		if (p.kind != PKT_PAD || p.offset == l->focus)
			recent[count++ % COUNT(recent)] = p;
	}
	for (size_t i = count - MIN(count, COUNT(recent)); i < count; i++)
		print_packet(l, &recent[i % COUNT(recent)], i + 1 == count && l->focus < l->size);
	for (int shown = 0; more && shown < PACKETS_AFTER; more = reader_next(&reader, &p)) {
		if (p.kind != PKT_PAD) {
			print_packet(l, &p, false);
			shown++;
		}
	}
	if (!more)
		print_line(l, l->size, l->focus >= l->size, "(the end of the trace)");
}

struct record_line {
	const struct listing *listing;
	size_t offset;
	bool marked;
};

/* The failure itself gives every field of its record, so one line of each is enough here. */
static bool print_first_line(void *arg, const char *line, size_t length)
{
	const struct record_line *r = arg;

	(void)length;
	print_line(r->listing, r->offset, r->marked, line);
	return false;
}

static void list_records(const struct listing *l, unsigned int format)
{
	struct pebs_reader reader;
	enum pebs_result result = PEBS_OK;
	size_t offset = 0;

	pebs_reader_init(&reader, format, l->bytes, l->size);
	for (int after = 0; after < RECORDS_AROUND && (result = pebs_next(&reader)) == PEBS_OK;) {
		size_t size = reader.record.size;
		struct record_line line = { l, offset, l->focus - offset < size };

		if (offset + (RECORDS_AROUND + 1) * size > l->focus)
			pebs_format(&reader.record, format, &pebs_layouts[0], print_first_line,
				    &line);
		after += offset > l->focus;
		offset += size;
	}
	if (result != PEBS_OK)
		print_line(l, offset, l->focus >= offset,
			   result == PEBS_END ? "(the end of the buffer)"
					      : pebs_result_text(result));
}

static void list_ibs_samples(const struct listing *l)
{
	size_t focus = l->focus / IBS_SAMPLE_SIZE;

	for (size_t n = focus - MIN(focus, RECORDS_AROUND);
	     n <= focus + RECORDS_AROUND && (n + 1) * IBS_SAMPLE_SIZE <= l->size; n++) {
		char lines[IBS_TEXT_SIZE];
		struct text text = TEXT(lines);
		struct ibs_sample sample;

		if (ibs_read(l->bytes + n * IBS_SAMPLE_SIZE, &sample))
			ibs_format(&sample, &text);
		else
			text_add(&text, "(no valid sample)");
		lines[strcspn(lines, "\n")] = '\0';
		print_line(l, n * IBS_SAMPLE_SIZE, n == focus, lines);
	}
}

static void list_words(const struct listing *l, const char *const *names, size_t words)
{
	size_t row_size = 8 * words, row = MIN(l->focus, l->size) / row_size;
	size_t at = (row - MIN(row, 2 * RECORDS_AROUND)) * row_size;

	for (; at + 8 <= l->size && at <= (row + RECORDS_AROUND) * row_size; at += row_size) {
		g_autoptr(GString) text = g_string_new(NULL);

		for (size_t i = 0; i < words && at + 8 * i + 8 <= l->size; i++)
			g_string_append_printf(text, "%s%s0x%llx", i ? " " : "",
					       names ? names[i] : "", le64(l->bytes + at + 8 * i));
		print_line(l, at, at == row * row_size, text->str);
	}
}

void explain_buffer(FILE *out, const struct buffer *buffer, const struct symbols *symbols)
{
	static const char *const branch_names[BRANCH_WORDS] = { "from ", "to ", "flags " };
	struct listing l = { out, symbols, g_bytes_get_data(buffer->bytes, NULL),
			     g_bytes_get_size(buffer->bytes), 0 };
	guint64 format;

	l.focus = MIN(buffer->focus, l.size);
	fprintf(out, "\n  Buffer %s, %zu bytes, around the fault\n", buffer->name, l.size);
	if (!strcmp(buffer->suffix, "pt"))
		list_packets(&l);
	else if (g_str_has_prefix(buffer->suffix, "pebs") &&
		 g_ascii_string_to_unsigned(buffer->suffix + strlen("pebs"), 10, 0,
					    PEBS_FORMAT_ARCH, &format, NULL) &&
		 pebs_format_known((unsigned int)format))
		list_records(&l, (unsigned int)format);
	else if (!strcmp(buffer->suffix, "ibs"))
		list_ibs_samples(&l);
	else if (!strcmp(buffer->suffix, "bts") || !strcmp(buffer->suffix, "lbr"))
		list_words(&l, branch_names, BRANCH_WORDS);
	else
		list_words(&l, NULL, PLAIN_WORDS);
}
