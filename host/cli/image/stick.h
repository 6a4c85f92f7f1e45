/* The disk image: an MBR and one FAT16 partition, which both UEFI and SLOF boot. */
#ifndef HOST_CLI_IMAGE_STICK_H
#define HOST_CLI_IMAGE_STICK_H

#include "host/cli/cli.h"

#define STICK_SECTOR 512
#define STICK_SIZE ((size_t)64 << 20)
#define STICK_PARTITION_OFFSET ((size_t)1 << 20)
#define STICK_LABEL "PMUCHECK"
#define STICK_EFI_MAX ((size_t)8 << 20)
#define STICK_EFI_PATH "EFI/BOOT/BOOTX64.EFI"
#define STICK_CONFIG_PATH "pmucheck.cfg"

/* These work on a file of files_scratch(), and end the program if mtools cannot do the job. */

/* A new one, partitioned and formatted, with its folders. `size` is whole MiB. */
int stick_new(size_t size);

/* Files lie on the disk in the order in which they are added, each in one piece. */
void stick_add(int fd, const char *path, const void *data, size_t size);

/* The paths of the files in a folder. */
GStrv stick_list(int fd, const char *folder);

GBytes *stick_read(int fd, const char *path);

/* Whether a file that starts with this sector was made by stick_new(). */
bool stick_recognise(const guint8 sector[STICK_SECTOR]);

#endif
