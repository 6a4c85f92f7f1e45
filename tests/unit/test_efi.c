/* What real firmware hands over and OVMF does not: SPCR, odd tables, junk in load options. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "efi/load_options.h"
#include "efi/tables/madt.h"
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

static const char *found(void (*find)(struct smbios, struct text *), const u8 *table, size_t size)
{
	struct text text = TEXT(line);

	find((struct smbios){ table, size }, &text);
	return line;
}

static void smbios_identity(void **state)
{
	u8 table[] =
		"\1\x18\0\0\0\0\0\1\x44\x45\x4c\x4c\x42\0\x10\x35\x80\x52\xb4\xc0\x4f\x4e\x37\x32"
		"To Be Filled By O.E.M.\0\0"
		"\2\x09\1\0\0\0\0\1\2 CN7475 \0Default string\0\0"
		"\3\x09\2\0\0\0\0\0\1........\0\0"
		"\x7f\4\3\0\0";

	(void)state;
	assert_string_equal(found(smbios_uuid, table, sizeof(table)),
			    "4c4c4544-0042-3510-8052-b4c04f4e3732");
	assert_string_equal(found(smbios_serial, table, sizeof(table)), "CN7475");
	assert_string_equal(found(smbios_asset_tag, table, sizeof(table)), "");
	memset(table + 8, 0xff, 16);
	assert_string_equal(found(smbios_uuid, table, sizeof(table)), "");
}

#define XAPIC(id, flags) 0, 8, 0, id, flags, 0, 0, 0
#define X2APIC(id, flags) 9, 16, 0, 0, (id) % 256, (id) / 256, 0, 0, flags, 0, 0, 0, 0, 0, 0, 0
#define IO_APIC 1, 12, 1, 0, 1, 0, 0xc0, 0xfe, 0, 0, 0, 0
#define ONLINE_CAPABLE 2

static void madt_cpus(void **state)
{
	static const u8 mixed[] = {
		[44] = XAPIC(0, 1), IO_APIC,	  XAPIC(2, 1),
		XAPIC(2, 1),	    XAPIC(4, 0),  XAPIC(6, ONLINE_CAPABLE),
		XAPIC(0xff, 1),	    X2APIC(1, 1), X2APIC(300, 1),
		X2APIC(301, 0),
	};
	static const u8 x2apic_only[] = { [44] = XAPIC(0xff, 0), X2APIC(0, 1), X2APIC(1, 1) };
	static const u8 damaged[] = { [44] = XAPIC(0, 1), 0, 0, XAPIC(1, 1) };

	(void)state;
	assert_int_equal(madt_cpu_count(mixed, sizeof(mixed)), 3);
	assert_true(madt_has_cpu(mixed, sizeof(mixed), 300));
	assert_false(madt_has_cpu(mixed, sizeof(mixed), 4));
	assert_int_equal(madt_cpu_count(x2apic_only, sizeof(x2apic_only)), 2);
	assert_int_equal(madt_cpu_count(x2apic_only, sizeof(x2apic_only) - 1), 1);
	assert_int_equal(madt_cpu_count(damaged, sizeof(damaged)), 1);
	assert_int_equal(madt_cpu_count(NULL, 0), 0);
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

static void load_options_beyond_ascii(void **state)
{
	static const u16 typed[] = u"label=“café”";
	static const u16 from_grub[] = { 'a', '=', 0xffc3, 0xffa9, 0x4e00 };
	static const char from_efibootmgr[] = "label=café";
	struct text text = TEXT(line);

	(void)state;
	assert_true(load_options_words((const u8 *)typed, sizeof(typed), &text));
	assert_string_equal(line, "label=“café”");
	text = TEXT(line);
	assert_true(load_options_words((const u8 *)from_grub, sizeof(from_grub), &text));
	assert_string_equal(line, "a=é一");
	text = TEXT(line);
	assert_true(
		load_options_words((const u8 *)from_efibootmgr, sizeof(from_efibootmgr), &text));
	assert_string_equal(line, "label=café");
	assert_string_equal(words_of("label=“café”", 2), "label=“café”");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spcr_places),
		cmocka_unit_test(spcr_refusals),
		cmocka_unit_test(smbios_names),
		cmocka_unit_test(smbios_identity),
		cmocka_unit_test(madt_cpus),
		cmocka_unit_test(load_options),
		cmocka_unit_test(load_options_beyond_ascii),
	};

	return cmocka_run_group_tests_name("efi", tests, NULL, NULL);
}
