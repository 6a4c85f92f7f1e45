/* Writing through the firmware's Serial I/O protocol, whose drivers differ at a timeout. */
#ifndef EFI_SERIAL_IO_H
#define EFI_SERIAL_IO_H

#include "efi/boot.h"

/* Sends each byte exactly once. False if the port fails, or does not take a byte in time. */
bool serial_io_write(SERIAL_IO_INTERFACE *protocol, char *data, size_t size);

#endif
