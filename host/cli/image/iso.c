#include "host/cli/image/iso.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/files.h"
#include "host/cli/image/stick.h"

#define CD_SECTOR 2048
#define DESCRIPTOR 0x8000
#define DESCRIPTOR_START "\1CD001"
#define DESCRIPTOR_VOLUME_ID 40

#define EFI_NAME "efi.img"
#define LEGACY_NAME "legacy.bin"

static char *folder; /* the CD's files: xorriso takes none without a name */

static void remove_folder(void)
{
	g_autofree char *efi = g_build_filename(folder, EFI_NAME, NULL);
	g_autofree char *legacy = g_build_filename(folder, LEGACY_NAME, NULL);

	unlink(efi);
	unlink(legacy);
	rmdir(folder);
}

static void add_file(const char *name, const char *data, size_t size)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	g_autoptr(GError) error = NULL;

	if (!g_file_set_contents_full(path, data, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0644,
				      &error))
		cli_die(STATUS_INCOMPLETE, "%s", error->message);
}

int iso_new(int stick)
{
	g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(stick, FALSE, NULL);
	g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
	const char *disk = g_mapped_file_get_contents(mapped);
	int iso = files_scratch(NULL, 0);
	g_autofree char *path = files_fd_path(iso);
	g_autofree char *output = g_strconcat("stdio:", path, NULL);

	folder = g_dir_make_tmp("pmucheck-XXXXXX", NULL);
	if (!folder)
		cli_die(STATUS_USAGE, "cannot make a folder in %s", g_get_tmp_dir());
	atexit(remove_folder);
	add_file(EFI_NAME, disk + STICK_PARTITION_OFFSET, ISO_STICK_SIZE - STICK_PARTITION_OFFSET);
	add_file(LEGACY_NAME, disk, CD_SECTOR);
	g_strv_builder_add_many(argv, "xorriso", "-no_rc", "-outdev", output, "-as", "mkisofs",
				"-quiet", "-r", "-V", STICK_LABEL, "-b", LEGACY_NAME,
				"-no-emul-boot", "-eltorito-alt-boot", "-e", EFI_NAME,
				"-no-emul-boot", folder, NULL);
	files_run(argv, "xorriso", -1);
	return iso;
}

bool iso_recognise(const guint8 head[ISO_HEAD_SIZE])
{
	const char *descriptor = (const char *)head + DESCRIPTOR;

	return !strncmp(descriptor, DESCRIPTOR_START, strlen(DESCRIPTOR_START)) &&
	       !strncmp(descriptor + DESCRIPTOR_VOLUME_ID, STICK_LABEL " ",
			strlen(STICK_LABEL " "));
}
