#include "host/cli/image/stick.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/files.h"

#define FIRST_SECTOR 2048  /* STICK_PARTITION_OFFSET, as a number for mformat */
#define DISK_ID 0x43554d50 /* "PMUC" */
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
static void mtool(int fd, const char *tool, const char *const *arguments, int output)
{
	g_autofree char *path = files_fd_path(fd);
	g_autofree char *image = g_strdup_printf("%s@@%zu", path, STICK_PARTITION_OFFSET);
	g_autoptr(GStrvBuilder) argv = g_strv_builder_new();

	g_strv_builder_add_many(argv, tool, "-i", image, NULL);
	g_strv_builder_addv(argv, (const char **)arguments);
	files_run(argv, "mtools", output);
}

/* What it prints about one path. */
static GBytes *mtool_output(int fd, const char *tool, const char *option, const char *path)
{
	g_autofree char *name = g_strconcat("::", path, NULL);
	g_autoptr(GMappedFile) mapped = NULL;
	int output = files_scratch(NULL, 0);

	mtool(fd, tool, (const char *[]){ option, name, NULL }, output);
	mapped = g_mapped_file_new_from_fd(output, FALSE, NULL);
	close(output);
	return g_mapped_file_get_bytes(mapped);
}

int stick_new(size_t size)
{
	const guint32 count = (guint32)(size / STICK_SECTOR - FIRST_SECTOR);
	const guint8 last_cylinder = (guint8)(size / STICK_SECTOR / (HEADS * TRACK) - 1);
	const struct mbr mbr = {
		.code = {
#include "legacy.inc"
		},
		.disk_id = GUINT32_TO_LE(DISK_ID),
		.partitions = { { PARTITION_ACTIVE,
				  { 0, 1, FIRST_SECTOR / (HEADS * TRACK) },
				  PARTITION_EFI,
				  { HEADS - 1, TRACK, last_cylinder },
				  GUINT32_TO_LE(FIRST_SECTOR),
				  GUINT32_TO_LE(count) } },
		.magic = { 0x55, 0xaa },
	};
	g_autofree char *sectors = g_strdup_printf("%u", count);
	int fd = files_scratch(&mbr, STICK_SECTOR);

	if (ftruncate(fd, (off_t)size))
		cli_die(STATUS_INCOMPLETE, "cannot make a scratch file: %s", g_strerror(errno));
	mtool(fd, "mformat",
	      (const char *[]){ "-T", sectors, "-h", G_STRINGIFY(HEADS), "-s", G_STRINGIFY(TRACK),
				"-H", G_STRINGIFY(FIRST_SECTOR), "-c", "8", "-v", STICK_LABEL,
				"::", NULL },
	      -1);
	mtool(fd, "mmd", (const char *[]){ "::EFI", "::EFI/BOOT", "::ppc", "::logs", NULL }, -1);
	return fd;
}

void stick_add(int fd, const char *path, const void *data, size_t size)
{
	int source = files_scratch(data, size);
	g_autofree char *from = files_fd_path(source);
	g_autofree char *to = g_strconcat("::", path, NULL);

	mtool(fd, "mcopy", (const char *[]){ from, to, NULL }, -1);
	close(source);
}

GStrv stick_list(int fd, const char *folder)
{
	g_autoptr(GBytes) bytes = mtool_output(fd, "mdir", "-b", folder);
	g_autoptr(GString) lines =
		g_string_new_len(g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes));

	g_string_replace(lines, "::/", "", 0);
	return g_strsplit(g_strchomp(lines->str), "\n", 0);
}

GBytes *stick_read(int fd, const char *path)
{
	return mtool_output(fd, "mtype", "--", path);
}

bool stick_recognise(const guint8 sector[STICK_SECTOR])
{
	const struct mbr *mbr = (const struct mbr *)sector;

	return GUINT32_FROM_LE(mbr->disk_id) == DISK_ID &&
	       mbr->partitions[0].type == PARTITION_EFI && !mbr->partitions[1].type;
}
