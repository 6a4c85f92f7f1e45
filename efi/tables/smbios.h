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
void smbios_serial_numbers(struct smbios table, struct text *text); /* and the UUID */

#endif
