#ifndef EFI_BOARD_H
#define EFI_BOARD_H

#include "lib/base.h"

/* The same from boot to boot, and different on another machine, CPU or BIOS. */
u32 board_fingerprint(void);

/*
 * The report's lines on the board, its BIOS, the date, any hypervisor, and where the image was
 * loaded. With `identity`, also those that tell this machine from others of its kind.
 */
void board_describe(bool identity);

#endif
