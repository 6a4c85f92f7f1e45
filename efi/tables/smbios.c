#include "efi/tables/smbios.h"

#define HEADER_SIZE 4
#define TYPE_BIOS 0
#define TYPE_SYSTEM 1
#define TYPE_BASEBOARD 2
#define TYPE_END 127
#define FIELD_VENDOR 4
#define FIELD_NAME 5 /* the product, or the version of the BIOS */
#define FIELD_SERIAL 7
#define FIELD_DATE 8
#define FIELD_UUID 8
#define UUID_SIZE 16

/* The fields, whose length the header gives, and the strings up to a double NUL. */
struct structure {
	struct smbios fields;
	struct span strings;
};

static struct structure find(struct smbios table, u8 type)
{
	for (size_t at = 0; at + HEADER_SIZE <= table.size;) {
		const u8 *fields = table.data + at;
		size_t strings = at + fields[1], end = strings;

		while (end + 1 < table.size && le16(table.data + end))
			end++;
		if (fields[0] == TYPE_END || fields[1] < HEADER_SIZE || end + 1 >= table.size)
			break;
		if (fields[0] == type)
			return (struct structure){ { fields, fields[1] },
						   { (const char *)table.data + strings,
						     end - strings } };
		at = end + 2;
	}
	return (struct structure){ 0 };
}

static struct span find_string(struct smbios table, u8 type, u8 field)
{
	struct structure found = find(table, type);
	struct span string = span_of("");

	for (u8 number = field < found.fields.size ? found.fields.data[field] : 0; number; number--)
		string = span_cut(&found.strings, '\0');
	return string;
}

static void add_string(struct smbios table, u8 type, u8 field, const char *gap, struct text *text)
{
	struct span string = find_string(table, type, field);

	if (string.length)
		text_add(text, "%s%.*s", text->length ? gap : "", SPAN_ARGS(string));
}

void smbios_board(struct smbios table, struct text *text)
{
	add_string(table, TYPE_SYSTEM, FIELD_VENDOR, " ", text);
	add_string(table, TYPE_SYSTEM, FIELD_NAME, " ", text);
	add_string(table, TYPE_BASEBOARD, FIELD_NAME, ", ", text);
}

void smbios_bios(struct smbios table, struct text *text)
{
	add_string(table, TYPE_BIOS, FIELD_VENDOR, " ", text);
	add_string(table, TYPE_BIOS, FIELD_NAME, " ", text);
	add_string(table, TYPE_BIOS, FIELD_DATE, " ", text);
}

void smbios_serial_numbers(struct smbios table, struct text *text)
{
	struct smbios system = find(table, TYPE_SYSTEM).fields;

	for (size_t at = FIELD_UUID; at < MIN(system.size, FIELD_UUID + UUID_SIZE); at++)
		text_add(text, "%02x", system.data[at]);
	add_string(table, TYPE_SYSTEM, FIELD_SERIAL, " ", text);
	add_string(table, TYPE_BASEBOARD, FIELD_SERIAL, " ", text);
}
