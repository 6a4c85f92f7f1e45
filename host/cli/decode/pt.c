/* `pmucheck decode pt`: lists or counts the packets of a trace, and applies the stream rules. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "host/cli/report/failure.h"
#include "lib/decode/pt_rules.h"

#define CHUNK_SIZE KIB(128) /* stays in the cache between the kernel's copy and our scan */
#define LISTING_SIZE KIB(64)
#define OFFSET_DIGITS 10
#define LINE_SIZE (OFFSET_DIGITS + 2 + PACKET_TEXT_SIZE)
#define PERF_MAGIC "PERFILE2"

struct input {
	const char *name;
	int fd;
	u8 bytes[2 * PACKET_MAX_SIZE + CHUNK_SIZE];
};

/* Gives the reader the next chunk, behind what it has left. False at the end of the file. */
static bool refill(struct input *in, struct packet_reader *r)
{
	size_t kept = (size_t)reader_left(r);
	ssize_t got;

	memmove(in->bytes, r->pos, kept);
	do
		got = read(in->fd, in->bytes + kept, sizeof(in->bytes) - kept);
	while (got < 0 && errno == EINTR);
	if (got < 0)
		cli_die(STATUS_USAGE, "cannot read %s: %s", in->name, g_strerror(errno));
	reader_refill(r, in->bytes, kept + (size_t)got);
	if (!reader_offset(r) && reader_left(r) >= strlen(PERF_MAGIC) &&
	    !memcmp(in->bytes, PERF_MAGIC, strlen(PERF_MAGIC)))
		cli_die(STATUS_USAGE,
			"%s is a perf.data file, not a raw trace; docs/decode.md says how to get one",
			in->name);
	return got > 0;
}

static char *put_line(char *to, const struct packet *p)
{
	u64 offset = p->offset;

	for (int i = OFFSET_DIGITS; i--; offset >>= 4)
		to[i] = "0123456789abcdef"[offset & 0xf];
	to += OFFSET_DIGITS;
	*to++ = ' ';
	*to++ = ' ';
	to += packet_format(p, to);
	*to++ = '\n';
	return to;
}

static void list(struct stream *s, struct packet_reader *r)
{
	static char text[LISTING_SIZE];
	struct packet p;
	bool more = true;

	while (more) {
		char *end = text;

		while (end + LINE_SIZE <= text + sizeof(text) && (more = reader_next(r, &p))) {
			stream_step(s, &p);
			end = put_line(end, &p);
		}
		fwrite(text, 1, (size_t)(end - text), stdout);
	}
}

static void print_counts(const struct stream *s)
{
	for (enum packet_kind kind = 0; kind < PKT_KINDS; kind++)
		printf("%s %llu\n", packet_name(kind), s->count[kind]);
	printf("tnt.bits %llu\ntnt.taken %llu\n", s->tnt_bits, s->tnt_taken);
}

static void print_faults(const char *name, const struct stream *s)
{
	for (size_t i = 0; i < MIN(s->fault_count, STREAM_FAULTS_KEPT); i++) {
		const struct stream_fault *f = &s->faults[i];

		cli_say("%s: offset 0x%llx (%llu): rule %s: %s", name, f->offset, f->offset,
			stream_rule_name(f->rule), f->what);
	}
	if (s->fault_count > STREAM_FAULTS_KEPT)
		cli_say("%s: %llu more faults", name, s->fault_count - STREAM_FAULTS_KEPT);
}

int decode_pt_main(int argc, char **argv)
{
	static struct input in;
	g_autofree char *buffer = NULL, *name = NULL;
	gboolean stats = FALSE;
	const GOptionEntry options[] = {
		{ "stats", 0, 0, G_OPTION_ARG_NONE, &stats, "Count packets instead of listing them",
		  NULL },
		BUFFER_OPTION(&buffer),
		G_OPTION_ENTRY_NULL,
	};
	struct packet_reader r;
	struct stream s;

	cli_options(
		&argc, &argv, options, "FILE",
		"Lists the packets of an Intel PT trace from its first PSB on. FILE is a raw trace, a\n"
		"log that carries one, or - for standard input.\nExits 1, with the offset and the rule, if it breaks a stream rule.");
	if (argc != 2)
		cli_die(STATUS_USAGE, "decode pt takes one FILE (see --help)");
	in.fd = buffer_open(argv[1], "pt", buffer, &name);
	in.name = name;

	stream_init(&s, NULL);
	reader_init(&r, in.bytes, 0);
	reader_resync(&r);
	r.ovf_cuts_cyc = true; /* no processor sends two such CYCs in a row */
	while (!ferror(stdout) && refill(&in, &r))
		(stats ? stream_scan : list)(&s, &r);
	stream_finish(&s, &r);
	if (!s.count[PKT_PSB])
		cli_die(STATUS_USAGE, "%s has no PSB, so nothing in it can be decoded", in.name);
	if (stats)
		print_counts(&s);
	print_faults(in.name, &s);
	return s.fault_count ? STATUS_FAIL : STATUS_PASS;
}
