/* Names from the SMBIOS structure table, whatever bytes it holds. */
#ifndef EFI_TABLES_SMBIOS_H
#define EFI_TABLES_SMBIOS_H

#include "lib/text.h"

struct smbios {
	const u8 *data;
	size_t size;
};

/* Each adds what the table has, which may be nothing. */
void smbios_board(struct smbios table, struct text *text);
void smbios_bios(struct smbios table, struct text *text);

/* These identify one machine, so they add nothing where its maker has left a placeholder. */
void smbios_serial(struct smbios table, struct text *text);
void smbios_uuid(struct smbios table, struct text *text);
void smbios_asset_tag(struct smbios table, struct text *text);

/* Adds the UUID and the serial numbers of the system and its board, as they are. */
void smbios_serial_numbers(struct smbios table, struct text *text);

#endif
