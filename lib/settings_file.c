/* Finds KEY=VALUE in a file as editors save it, and in a command line. */
#include "lib/ascii.h"
#include "lib/settings.h"

#define END (-1)
#define DOS_END_OF_FILE 0x1a

/* Static because it is larger than a firmware stack frame may be. */
static char line[SETTINGS_VALUE_MAX + 64];

struct file {
	const u8 *at, *end;
	unsigned width; /* of a code unit: 1 or 2 bytes */
	bool big_endian;
};

static struct file open_file(const u8 *data, size_t size)
{
	struct file f = { data, data + size, 1, false };

	if (size >= 3 && !memcmp(data, "\xef\xbb\xbf", 3)) {
		f.at += 3;
	} else if (size >= 2 && (le16(data) == 0xfeff || le16(data) == 0xfffe)) {
		f.big_endian = data[0] == 0xfe;
		f.width = 2;
		f.at += 2;
		f.end -= size % 2;
	}
	while (f.end > f.at && !f.end[-1] && !*(f.end - f.width))
		f.end -= f.width; /* padding */
	return f;
}

static u32 take(struct file *f)
{
	struct span rest = { (const char *)f->at, (size_t)(f->end - f->at) };
	u32 character;

	if (f->width == 2) {
		character = f->big_endian ? (u32)(f->at[0] << 8 | f->at[1]) : le16(f->at);
		f->at += 2;
	} else {
		character = utf8_take(&rest);
		f->at = (const u8 *)rest.at;
	}
	return character;
}

/*
 * The next character as ASCII. Every kind of line end is one '\n'. A curly double quote is a
 * straight one where it closes a quotation, or opens a value.
 */
static int next(struct file *f, bool quoted, struct span so_far)
{
	if (f->at == f->end)
		return END;

	u32 c = take(f);
	struct file after = *f;

	so_far = span_trim(so_far);
	if (c == '\r' && f->at != f->end && take(&after) == '\n')
		*f = after;
	if (c == '\r')
		return '\n';
	if (is_curly_double_quote(c) &&
	    (quoted || (so_far.length && so_far.at[so_far.length - 1] == '=')))
		return '"';
	return c == DOS_END_OF_FILE ? ' ' : ascii_likeness(c);
}

/* Reads to the end of the line and leaves out its comment. Returns what is wrong, if anything. */
static const char *read_line(struct file *f, struct span *text)
{
	const char *wrong = NULL;
	bool comment = false, quoted = false;
	size_t length = 0;

	for (int c; (c = next(f, quoted, (struct span){ line, length })) != END && c != '\n';) {
		bool word_start = !length || line[length - 1] == ' ';

		if (!c)
			wrong = "a NUL byte; save the file as UTF-8";
		comment |= (c == '#' || c == ';') && word_start && !quoted;
		quoted ^= c == '"';
		if (comment || (c == ' ' && word_start && !quoted))
			continue;
		if (length < sizeof(line))
			line[length++] = (char)c;
		else
			wrong = "the line is too long";
	}
	*text = span_trim((struct span){ line, length });
	return wrong;
}

static void read_pair(struct settings *s, const char *where, struct span pair)
{
	if (!span_has(pair, '=')) {
		settings_refuse(s, where, "'%.*s' is not KEY=VALUE", (int)MIN(pair.length, 60),
				pair.at);
		return;
	}

	struct span key = span_cut(&pair, '='), value = span_trim(pair);

	if (value.length >= 2 && (value.at[0] == '"' || value.at[0] == '\'') &&
	    value.at[value.length - 1] == value.at[0])
		value = span_trim((struct span){ value.at + 1, value.length - 2 });
	settings_set(s, where, key, value);
}

bool settings_read_file(struct settings *s, const char *source, const u8 *data, size_t size)
{
	if (size > SETTINGS_FILE_MAX) {
		settings_refuse(s, source, "larger than %zu KiB", SETTINGS_FILE_MAX / KIB(1));
		return false;
	}

	/* An empty file may come without a buffer. */
	struct file f = open_file(size ? data : (const u8 *)"", size);

	settings_begin_source(s);
	for (unsigned number = 1; f.at != f.end; number++) {
		struct span text;
		const char *wrong = read_line(&f, &text);
		char place[80];
		struct text where = TEXT(place);

		if (!wrong && !text.length)
			continue;
		text_add(&where, "%.60s line %u", source, number);
		if (wrong)
			settings_refuse(s, place, "%s", wrong);
		else
			read_pair(s, place, text);
	}
	return settings_end_source(s);
}

/* Notes and returns whether the word is one that boot loaders add for Linux. */
static bool pass_over(struct settings *s, struct span word)
{
	static const char linux_keys[] =
		"BOOT_IMAGE,BOOTIF,console,earlycon,init,initrd,ip,quiet,ro,"
		"root,rootdelay,rootflags,rootfstype,rootwait,rw,splash,systemd";
	struct span key = span_cut(&word, '='),
		    family = span_cut(&(struct span){ key.at, key.length }, '.');
	struct text noted = { s->passed_over, sizeof(s->passed_over), strlen(s->passed_over) };

	if (!span_is_listed(family, linux_keys))
		return false;
	text_add(&noted, " %.*s", SPAN_ARGS(key));
	return true;
}

bool settings_read_words(struct settings *s, const char *source, const char *words)
{
	struct file f = { (const u8 *)words, (const u8 *)words + strlen(words), 1, false };

	settings_begin_source(s);
	while (f.at != f.end) {
		struct span word = { line, 0 };
		bool quoted = false;

		for (int c; (c = next(&f, quoted, word)) != END && (quoted || c > ' ');) {
			if (c == '"')
				quoted = !quoted;
			else if (word.length < sizeof(line))
				line[word.length++] = (char)c;
		}
		if (quoted)
			settings_refuse(s, source, "a quote is not closed");
		else if (word.length && !pass_over(s, word))
			read_pair(s, source, word);
	}
	return settings_end_source(s);
}
