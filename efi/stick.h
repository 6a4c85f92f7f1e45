/*
 * The volume that we were loaded from, and no other. Whatever cannot be written leaves one note,
 * and the run goes on. platform_flush, _store and _state_* are also here.
 */
#ifndef EFI_STICK_H
#define EFI_STICK_H

#include "efi/boot.h"

#define STICK_CONFIG "pmucheck.cfg"
#define STICK_PATH_MAX 160

void stick_open(void);

/* Up to *size bytes of a file. EFI_NO_MEDIA if there is no volume. */
EFI_STATUS stick_read(const char *name, void *data, size_t *size);

void stick_start_log(void);
void stick_describe(void);
void stick_put_line(const char *line);

void stick_close(void);

#endif
