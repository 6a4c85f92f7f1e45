#include "efi/load_options.h"

static bool is_space(u16 c)
{
	return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

/* A first word without an equals sign names the program. */
static size_t program_name_end(const u8 *data, size_t size)
{
	size_t at = 0;

	while (at < size && is_space(data[at]))
		at += 2;
	for (bool quoted = false; at < size && (quoted || !is_space(data[at])); at += 2) {
		if (data[at] == '=')
			return 0;
		quoted ^= data[at] == '"';
	}
	return at;
}

bool load_options_words(const u8 *data, size_t size, struct text *words)
{
	bool key = false, more = false;

	if (size % 2)
		return false;
	while (size && !le16(data + size - 2))
		size -= 2;
	for (size_t at = 0; at < size; at += 2) {
		u16 c = le16(data + at);

		if ((c < ' ' || c > '~') && !is_space(c))
			return false;
	}

	size_t start = program_name_end(data, size);

	for (size_t at = start; at < size; at += 2) {
		key |= data[at] == '=';
		more |= !is_space(data[at]);
	}
	for (size_t at = start; at < size && key; at += 2)
		text_add(words, "%c", data[at]);
	return key || !more;
}
