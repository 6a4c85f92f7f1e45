#include "host/cli/image/stick.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/files.h"

#define FIRST_SECTOR 2048
#define SECTORS (STICK_SIZE / STICK_SECTOR - FIRST_SECTOR)
#define HEADS 64
#define TRACK 32 /* sectors */
#define PARTITION_ACTIVE 0x80
#define PARTITION_EFI 0xef

struct mbr {
	guint8 code[440];
	guint32 disk_id;
	guint16 reserved;
	struct __attribute__((packed)) {
		guint8 status, first_chs[3], type, last_chs[3];
		guint32 first, count;
	} partitions[4];
	guint8 magic[2];
} __attribute__((packed));

/* Runs one of the mtools on the partition. `arguments` ends with NULL. */
static void mtool(int fd, const char *tool, const char *const *arguments)
{
	g_autofree char *path = files_fd_path(fd);
	g_autofree char *image = g_strdup_printf("%s@@%d", path, FIRST_SECTOR * STICK_SECTOR);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autoptr(GError) error = NULL;
	g_autofree char *complaint = NULL;
	g_auto(GStrv) argv = NULL;
	int status;

	g_strv_builder_add_many(builder, tool, "-i", image, NULL);
	g_strv_builder_addv(builder, (const char **)arguments);
	argv = g_strv_builder_end(builder);
	if (!g_spawn_sync(NULL, argv, NULL,
			  G_SPAWN_SEARCH_PATH | G_SPAWN_LEAVE_DESCRIPTORS_OPEN |
				  G_SPAWN_STDOUT_TO_DEV_NULL,
			  NULL, NULL, NULL, &complaint, &status, &error))
		cli_die(STATUS_USAGE, "cannot run %s; install the package mtools", tool);
	if (status)
		cli_die(STATUS_INCOMPLETE, "%s failed: %s", tool,
			g_strdelimit(g_strstrip(complaint), "\n", ' '));
}

void stick_format(int fd)
{
	const guint8 last_cylinder = STICK_SIZE / STICK_SECTOR / (HEADS * TRACK) - 1;
	const struct mbr mbr = {
		.code = { 0xcd, 0x18 }, /* int 18h: a legacy BIOS goes on to its next device */
		.disk_id = GUINT32_TO_LE(0x43554d50),
		.partitions = { { PARTITION_ACTIVE,
				  { 0, 1, FIRST_SECTOR / (HEADS * TRACK) },
				  PARTITION_EFI,
				  { HEADS - 1, TRACK, last_cylinder },
				  GUINT32_TO_LE(FIRST_SECTOR),
				  GUINT32_TO_LE(SECTORS) } },
		.magic = { 0x55, 0xaa },
	};
	g_autofree char *sectors = g_strdup_printf("%zu", SECTORS);

	if (ftruncate(fd, STICK_SIZE) || pwrite(fd, &mbr, STICK_SECTOR, 0) != STICK_SECTOR)
		cli_die(STATUS_INCOMPLETE, "cannot write the image: %s", g_strerror(errno));
	mtool(fd, "mformat",
	      (const char *[]){ "-T", sectors, "-h", G_STRINGIFY(HEADS), "-s", G_STRINGIFY(TRACK),
				"-H", G_STRINGIFY(FIRST_SECTOR), "-c", "8", "-v", "PMUCHECK",
				"::", NULL });
	mtool(fd, "mmd", (const char *[]){ "::EFI", "::EFI/BOOT", "::ppc", "::logs", NULL });
}

void stick_add(int fd, const char *path, const void *data, size_t size)
{
	int source = files_scratch(data, size);
	g_autofree char *from = files_fd_path(source);
	g_autofree char *to = g_strconcat("::", path, NULL);

	mtool(fd, "mcopy", (const char *[]){ from, to, NULL });
	close(source);
}

void stick_extract(int fd, const char *path, const char *folder)
{
	g_autofree char *from = g_strconcat("::", path, NULL);
	/* Absolute, or mtools could take "a:b" for a drive and "-x" for an option. */
	g_autofree char *to = g_canonicalize_filename(folder, NULL);

	mtool(fd, "mcopy", (const char *[]){ "-s", "-n", from, to, NULL });
}
