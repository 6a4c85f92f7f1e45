/* The firmware's tables that we parse: SPCR, MADT and SMBIOS; and load options. */
#include <assert.h>

#include "efi/load_options.h"
#include "efi/tables/madt.h"
#include "efi/tables/smbios.h"
#include "efi/tables/spcr.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct uart_place place;
	char line[80];
	struct text text = TEXT(line);

	if (spcr_parse(data, size, &place))
		assert(place.stride ? place.stride <= 4 && place.address > UINT16_MAX
				    : place.address >= 0x100 && place.address <= UINT16_MAX);
	smbios_board((struct smbios){ data, size }, &text);
	smbios_bios((struct smbios){ data, size }, &text);
	smbios_serial_numbers((struct smbios){ data, size }, &text);
	smbios_serial((struct smbios){ data, size }, &text);
	smbios_uuid((struct smbios){ data, size }, &text);
	smbios_asset_tag((struct smbios){ data, size }, &text);
	assert(madt_cpu_count(data, size) <= size / 8);
	load_options_words(data, size, &text);
	assert(strlen(line) == text.length);
	return 0;
}
