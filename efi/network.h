/* After a network boot: files that lie beside ours on the server. */
#ifndef EFI_NETWORK_H
#define EFI_NETWORK_H

#include "efi/boot.h"

bool network_is_ipxe(void);

/*
 * As stick_read, through iPXE or the firmware's PXE over IPv4. EFI_NOT_FOUND if the server has no
 * such file for us, and EFI_NO_MEDIA if none can be asked. Adds to `source` where it looked.
 */
EFI_STATUS network_read(const char *name, void *data, size_t *size, struct text *source);

#endif
