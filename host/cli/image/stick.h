/* The disk image: an MBR and one FAT16 partition, which both UEFI and SLOF boot. */
#ifndef HOST_CLI_IMAGE_STICK_H
#define HOST_CLI_IMAGE_STICK_H

#include "host/cli/cli.h"

#define STICK_SECTOR 512
#define STICK_SIZE ((size_t)64 << 20)
#define STICK_EFI_MAX ((size_t)8 << 20)
#define STICK_EFI_PATH "EFI/BOOT/BOOTX64.EFI"
#define STICK_CONFIG_PATH "pmucheck.cfg"

/* These work on an inheritable file, and end the program if mtools cannot do the job. */

/* Partitions and formats an empty file, and makes the folders. */
void stick_format(int fd);

/* Files lie on the disk in the order in which they are added, each in one piece. */
void stick_add(int fd, const char *path, const void *data, size_t size);

/* Copies a file or a folder into the host's `folder`. */
void stick_extract(int fd, const char *path, const char *folder);

#endif
