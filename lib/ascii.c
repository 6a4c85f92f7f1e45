#include "lib/ascii.h"

u32 utf8_take(struct span *text)
{
	const u8 *bytes = (const u8 *)text->at;
	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : bytes[0] >= 0xc2 ? 2 : 1;
	u32 character = bytes[0] & 0x7fU >> length;

	for (size_t i = 1; i < length; i++) {
		if (i == text->length || (bytes[i] & 0xc0) != 0x80)
			length = 1;
		else
			character = character << 6 | (bytes[i] & 0x3f);
	}
	text->at += length;
	text->length -= length;
	return length == 1 ? bytes[0] : character;
}

/* 0x91 to 0x97 are where Windows-1252 has its quotes and dashes. */
bool is_curly_double_quote(u32 c)
{
	return (c >= 0x201c && c <= 0x201f) || c == 0x93 || c == 0x94;
}

char ascii_likeness(u32 c)
{
	static const char from_0xc0[] = "AAAAAAACEEEEIIIIDNOOOOOxOUUUUYPs"
					"aaaaaaaceeeeiiiidnooooo/ouuuuypy";

	if (c == '\t' || c == 0xa0 || c == 0x202f)
		return ' ';
	if (c < 0x80)
		return (char)c;
	if (c >= 0xc0 && c <= 0xff)
		return from_0xc0[c - 0xc0];
	if ((c >= 0x2018 && c <= 0x201f) || (c >= 0x91 && c <= 0x94))
		return '\'';
	if ((c >= 0x2010 && c <= 0x2015) || c == 0x96 || c == 0x97)
		return '-';
	return ASCII_NONE;
}
