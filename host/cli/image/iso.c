#include "host/cli/image/iso.h"

#include <string.h>
#include <unistd.h>

#include "host/cli/files.h"
#include "host/cli/image/stick.h"

#define CD_SECTOR 2048
#define DESCRIPTOR 0x8000
#define DESCRIPTOR_START "\1CD001"
#define DESCRIPTOR_VOLUME_ID 40

/* Has xorriso put these bytes at `name`. The descriptor is added to `scratch`, to be closed. */
static void add_file(GStrvBuilder *argv, GArray *scratch, const char *name, const void *data,
		     size_t size)
{
	int fd = files_scratch(data, size);
	g_autofree char *path = files_fd_path(fd);

	g_array_append_val(scratch, fd);
	g_strv_builder_add_many(argv, "-map", path, name, NULL);
}

int iso_new(int stick)
{
	g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(stick, FALSE, NULL);
	g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
	g_autoptr(GArray) scratch = g_array_new(FALSE, FALSE, sizeof(int));
	const char *disk = g_mapped_file_get_contents(mapped);
	int iso = files_scratch(NULL, 0);
	g_autofree char *path = files_fd_path(iso);
	g_autofree char *output = g_strconcat("stdio:", path, NULL);

	g_strv_builder_add_many(argv, "xorriso", "-no_rc", "-report_about", "SORRY", "-outdev", output,
				"-volid", STICK_LABEL, "-follow", "param", NULL);
	add_file(argv, scratch, "/efi.img", disk + STICK_PARTITION_OFFSET,
		 ISO_STICK_SIZE - STICK_PARTITION_OFFSET);
	add_file(argv, scratch, "/legacy.bin", disk, CD_SECTOR);
	g_strv_builder_add_many(argv, "-boot_image", "any", "bin_path=/legacy.bin", "-boot_image",
				"any", "next", "-boot_image", "any", "efi_path=/efi.img", NULL);
	files_run(argv, "xorriso", -1);
	for (guint i = 0; i < scratch->len; i++)
		close(g_array_index(scratch, int, i));
	return iso;
}

bool iso_recognise(const guint8 head[ISO_HEAD_SIZE])
{
	const char *descriptor = (const char *)head + DESCRIPTOR;

	return !strncmp(descriptor, DESCRIPTOR_START, strlen(DESCRIPTOR_START)) &&
	       !strncmp(descriptor + DESCRIPTOR_VOLUME_ID, STICK_LABEL " ", strlen(STICK_LABEL " "));
}
