/* ACPI's Serial Port Console Redirection table. */
#ifndef EFI_TABLES_SPCR_H
#define EFI_TABLES_SPCR_H

#include "lib/base.h"

struct uart_place {
	u64 address;
	u8 stride; /* bytes between MMIO registers, and of each access; 0 for I/O ports */
	u32 baud;  /* for a UART that nobody has set up; 0 if unknown */
};

/* False if the table is damaged, redirection is off, or the UART is no 16550. */
bool spcr_parse(const u8 *table, size_t size, struct uart_place *place);

#endif
