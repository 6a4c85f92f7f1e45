#include "efi/load_options.h"

#define DELETE 0x7f

/* They should be UCS-2, but `efibootmgr` without -u stores bytes. */
struct options {
	const u8 *data;
	size_t count;
	bool wide;
};

static u16 unit(const struct options *o, size_t index)
{
	return o->wide ? le16(o->data + 2 * index) : o->data[index];
}

static bool is_space(u16 c)
{
	return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

/* A first word without an equals sign names the program. */
static size_t program_name_end(const struct options *o)
{
	size_t at = 0;

	while (at < o->count && is_space(unit(o, at)))
		at++;
	for (bool quoted = false; at < o->count && (quoted || !is_space(unit(o, at))); at++) {
		if (unit(o, at) == '=')
			return 0;
		quoted ^= unit(o, at) == '"';
	}
	return at;
}

static bool is_high_byte(u16 c)
{
	return (c >= 0x80 && c <= 0xff) || c >= 0xff80;
}

/* GRUB and QEMU widen each byte of UTF-8 on its own, and GRUB extends its sign. */
static bool starts_utf8_sequence(const struct options *o, size_t at)
{
	u16 lead = unit(o, at), next = at + 1 < o->count ? unit(o, at + 1) : 0;

	return is_high_byte(lead) && is_high_byte(next) && (lead & 0xc0) == 0xc0 &&
	       (next & 0xc0) == 0x80;
}

void add_as_utf8(struct text *text, u16 c)
{
	if (c < 0x80)
		text_add(text, "%c", c);
	else if (c < 0x800)
		text_add(text, "%c%c", 0xc0 | c >> 6, 0x80 | (c & 0x3f));
	else
		text_add(text, "%c%c%c", 0xe0 | c >> 12, 0x80 | (c >> 6 & 0x3f), 0x80 | (c & 0x3f));
}

static void add_from(const struct options *o, size_t at, struct text *words)
{
	for (bool is_utf8 = false; at < o->count; at++) {
		is_utf8 |= starts_utf8_sequence(o, at);
		if (is_utf8 && is_high_byte(unit(o, at)))
			text_add(words, "%c", (u8)unit(o, at));
		else
			add_as_utf8(words, unit(o, at));
	}
}

bool load_options_words(const u8 *data, size_t size, struct text *words)
{
	bool wide = size >= 2 && !data[1], has_key = false, has_more = false;
	struct options o = { data, wide ? size / 2 : size, wide };

	if (wide && size % 2)
		return false;
	while (o.count && !unit(&o, o.count - 1))
		o.count--;

	size_t start = program_name_end(&o);

	for (size_t at = 0; at < o.count; at++) {
		u16 c = unit(&o, at);

		/* Random bytes, such as a GUID, could pass for text that is not ASCII. */
		if ((c < ' ' && !is_space(c)) || c == DELETE || (c > DELETE && !wide && !has_key))
			return false;
		has_key |= at >= start && c == '=';
		has_more |= at >= start && !is_space(c);
	}
	if (has_key)
		add_from(&o, start, words);
	return has_key || !has_more;
}
