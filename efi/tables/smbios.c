#include "efi/tables/smbios.h"

#define HEADER_SIZE 4
#define TYPE_BIOS 0
#define TYPE_SYSTEM 1
#define TYPE_BASEBOARD 2
#define TYPE_CHASSIS 3
#define TYPE_END 127
#define FIELD_VENDOR 4
#define FIELD_NAME 5 /* the product, or the version of the BIOS */
#define FIELD_SERIAL 7
#define FIELD_DATE 8
#define FIELD_UUID 8
#define FIELD_ASSET_TAG 8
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

static bool starts_in_any_case(struct span string, struct span start)
{
	for (size_t i = 0; i < start.length; i++)
		if (i == string.length || (string.at[i] | 0x20) != start.at[i])
			return false;
	return true;
}

/* What firmware kits hold until a factory fills the field in. */
static bool is_placeholder(struct span string)
{
	struct span starts = span_of(
		"to be filled,default string,not specified,not applicable,not available,"
		"not provided,not settable,no asset,none,n/a,unknown,asset tag,asset-1234567890,"
		"system serial,chassis serial,chassis asset,base board,type1,type2,0123456789");
	bool is_varied = false;

	for (struct span start; span_next(&starts, &start);)
		if (starts_in_any_case(string, start))
			return true;
	for (size_t i = 1; i < string.length; i++)
		is_varied |= string.at[i] != string.at[0];
	return !is_varied && (string.length != 1 || string.at[0] <= '0');
}

/* That field of the structure `type`, or else of the baseboard. */
static void add_identity(struct smbios table, u8 type, u8 field, struct text *text)
{
	struct span string = find_string(table, type, field);

	if (is_placeholder(string))
		string = find_string(table, TYPE_BASEBOARD, field);
	if (!is_placeholder(string))
		text_add(text, "%.*s", SPAN_ARGS(string));
}

void smbios_serial(struct smbios table, struct text *text)
{
	add_identity(table, TYPE_SYSTEM, FIELD_SERIAL, text);
}

void smbios_asset_tag(struct smbios table, struct text *text)
{
	add_identity(table, TYPE_CHASSIS, FIELD_ASSET_TAG, text);
}

void smbios_uuid(struct smbios table, struct text *text)
{
	/* 03000200-0400-0500-0006-000700080009, which many unrelated boards share. */
	static const u8 kit_default[UUID_SIZE] = { 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0, 7, 0, 8, 0, 9 };
	struct smbios system = find(table, TYPE_SYSTEM).fields;

	if (system.size < FIELD_UUID + UUID_SIZE)
		return;

	const u8 *id = system.data + FIELD_UUID;
	bool is_unset = !memcmp(id, id + 1, UUID_SIZE - 1) && (id[0] == 0 || id[0] == 0xff);

	if (is_unset || !memcmp(id, kit_default, UUID_SIZE))
		return;
	text_add(text, "%08x-%04x-%04x-%02x%02x-", le32(id), le16(id + 4), le16(id + 6), id[8],
		 id[9]);
	for (size_t i = 10; i < UUID_SIZE; i++)
		text_add(text, "%02x", id[i]);
}

void smbios_serial_numbers(struct smbios table, struct text *text)
{
	struct smbios system = find(table, TYPE_SYSTEM).fields;

	for (size_t at = FIELD_UUID; at < MIN(system.size, FIELD_UUID + UUID_SIZE); at++)
		text_add(text, "%02x", system.data[at]);
	add_string(table, TYPE_SYSTEM, FIELD_SERIAL, " ", text);
	add_string(table, TYPE_BASEBOARD, FIELD_SERIAL, " ", text);
}
