/* What real firmware hands over and OVMF does not: SPCR, odd SMBIOS, junk in load options. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "efi/load_options.h"
#include "efi/tables/smbios.h"
#include "efi/tables/spcr.h"

static struct uart_place place;
static char line[128];

static bool parse(u8 interface, u8 space, u8 width, u8 access, u64 address, size_t size)
{
	u8 table[80] = { 'S', 'P', 'C', 'R', 80, [36] = interface, [40] = space, width, 0, access };

	table[58] = 6;
	memcpy(table + 44, &address, sizeof(address));
	return spcr_parse(table, size, &place);
}

static void spcr_places(void **state)
{
	(void)state;
	assert_true(parse(0, 1, 8, 0, 0x2f8, 80));
	assert_true(place.address == 0x2f8 && place.stride == 0 && place.baud == 57600);
	assert_true(parse(0x12, 0, 32, 3, 0x4000002000, 80));
	assert_true(place.address == 0x4000002000 && place.stride == 4);
	assert_true(parse(0, 0, 32, 0, 0xfe032000, 80) && place.stride == 4);
	assert_true(parse(0, 0, 8, 3, 0xfe032000, 80) && place.stride == 4);
	assert_true(parse(1, 0, 8, 1, 0xfe032000, 80) && place.stride == 1);
}

static void spcr_refusals(void **state)
{
	(void)state;
	assert_false(parse(0, 1, 8, 1, 0, 80));		  /* redirection is off */
	assert_false(parse(0, 0, 8, 1, 0, 80));		  /* the same */
	assert_false(parse(3, 0, 32, 3, 0x9000000, 80));  /* a PL011 */
	assert_false(parse(0, 2, 8, 1, 0x3f8, 80));	  /* in PCI configuration space */
	assert_false(parse(0, 1, 8, 1, 0x103f8, 80));	  /* no port */
	assert_false(parse(0, 0, 64, 4, 0xfe032000, 80)); /* registers of 8 bytes */
	assert_false(parse(0, 1, 8, 1, 0x3f8, 79));
}

static void smbios_names(void **state)
{
	static const u8 table[] = "\0\x09\0\0\1\2\0\0\3Maker\0 F.12 \0today\0\0"
				  "\x20\4\1\0\0\0"
				  "\1\6\2\0\0\1Server\0\0"
				  "\2\6\3\0\1\x09Maker\0\0"
				  "\x7f\4\4\0\0";
	struct text text = TEXT(line);

	(void)state;
	smbios_bios((struct smbios){ table, sizeof(table) }, &text);
	assert_string_equal(line, "Maker F.12 today");
	text = TEXT(line);
	smbios_board((struct smbios){ table, sizeof(table) }, &text);
	assert_string_equal(line, "Server");
	text = TEXT(line);
	smbios_bios((struct smbios){ table, 20 }, &text);
	assert_string_equal(line, "");
}

/* The words, or NULL for junk. */
static const char *words_of(const char *ascii, size_t padding)
{
	u8 wide[256] = { 0 };
	struct text text = TEXT(line);

	for (size_t i = 0; ascii[i]; i++)
		wide[2 * i] = (u8)ascii[i];
	return load_options_words(wide, 2 * strlen(ascii) + padding, &text) ? line : NULL;
}

static void load_options(void **state)
{
	static const u8 guid[16] = { 0x4e, 0xac, 0x08, 0x81, 0x11, 0x9f, 0x59, 0x4d, 0x85, 0x0e };
	struct text text = TEXT(line);

	(void)state;
	assert_string_equal(words_of("run=pt.* pause=0", 2), "run=pt.* pause=0");
	assert_string_equal(words_of("\"my tools\\pmucheck.efi\" seed=2", 0), " seed=2");
	assert_string_equal(words_of("pmucheck.efi ", 4), "");
	assert_string_equal(words_of("", 0), "");
	assert_null(words_of("USB Hard Drive", 2));
	assert_null(words_of("seed=2", 1));
	assert_null(words_of("\1seed=2", 2));
	assert_false(load_options_words(guid, sizeof(guid), &text));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spcr_places),
		cmocka_unit_test(spcr_refusals),
		cmocka_unit_test(smbios_names),
		cmocka_unit_test(load_options),
	};

	return cmocka_run_group_tests_name("efi", tests, NULL, NULL);
}
