/* pmucheck image: the stick or the CD for a lab machine. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/cli/files.h"
#include "host/cli/image/config.h"
#include "host/cli/image/iso.h"
#include "host/cli/image/stick.h"

static const char bootinfo[] = "<chrp-boot>\n"
			       "<description>pmucheck</description>\n"
			       "<os-name>pmucheck</os-name>\n"
			       "<boot-script>boot &device;:1,\\pmucheck.elf</boot-script>\n"
			       "</chrp-boot>\n";

/* For Petitboot, which hands the settings over as an initrd. */
static const char kboot[] = "default=pmucheck\n"
			    "pmucheck='/pmucheck.elf initrd=/pmucheck.cfg'\n";

static const char example[] =
	"# Settings for pmucheck: one KEY=VALUE a line. Remove a # to use an example.\r\n"
	"#\r\n"
	"# Which checks to run (all) and to leave out (none):\r\n"
	"#run=pt.*,pebs.store\r\n"
	"#skip=pt.power\r\n"
	"# Fail unless some check of each glob was exercised:\r\n"
	"#require=pt.flow,pebs.record\r\n"
	"# Failures to accept, everywhere or on one model, stepping or microcode range:\r\n"
	"#waive=pebs.store:model=06_4f:stepping=1\r\n"
	"# all, boot, or a list. Try boot if the machine hangs as it starts its other CPUs:\r\n"
	"#cpus=0,4-7\r\n"
	"# Seconds of random workloads after the checks (0), and their seed:\r\n"
	"#soak=3600\r\n"
	"#seed=2\r\n"
	"# auto, com1 to com4, an I/O port, or the address of a memory-mapped UART:\r\n"
	"#serial=com2\r\n"
	"# Raw buffers to keep in the logs folder: fail, all or none:\r\n"
	"#dump=all\r\n"
	"# Seconds to show the verdict (30), then poweroff, reboot, halt or return:\r\n"
	"#pause=0\r\n"
	"#exit=halt\r\n"
	"# Leave the serial number, UUID and asset tag out of the report:\r\n"
	"#identity=no\r\n"
	"# Free text for the report:\r\n"
	"#label=\"rack 4, BIOS 1.7\"\r\n"
	"\r\n";

struct request {
	char *output, *config, *efi;
	gboolean iso, force;
};

static GBytes *read_companion(const char *name)
{
	g_autofree char *path = files_companion(name);

	return files_read(path, STICK_EFI_MAX);
}

static GBytes *read_efi(const char *path)
{
	GBytes *efi = path ? files_read(path, STICK_EFI_MAX) : read_companion("pmucheck.efi");

	if (g_bytes_get_size(efi) < 2 || memcmp(g_bytes_get_data(efi, NULL), "MZ", 2) != 0)
		cli_die(STATUS_USAGE, "%s is not an EFI program", path ? path : "pmucheck.efi");
	return efi;
}

/* Returns a scratch file, since mtools says nothing when a real disk is full. */
static int make_image(const struct request *r, const struct settings *settings)
{
	g_autoptr(GBytes) efi = read_efi(r->efi);
	g_autoptr(GBytes) elf = read_companion("pmucheck.elf");
	g_autofree char *chosen = config_as_file(settings);
	g_autofree char *config = g_strconcat(example, chosen, NULL);
	int stick = stick_new(r->iso ? ISO_STICK_SIZE : STICK_SIZE), iso;

	stick_add(stick, STICK_EFI_PATH, g_bytes_get_data(efi, NULL), g_bytes_get_size(efi));
	stick_add(stick, "pmucheck.elf", g_bytes_get_data(elf, NULL), g_bytes_get_size(elf));
	stick_add(stick, "ppc/bootinfo.txt", bootinfo, strlen(bootinfo));
	stick_add(stick, "kboot.conf", kboot, strlen(kboot));
	stick_add(stick, STICK_CONFIG_PATH, config, strlen(config));
	if (!r->iso)
		return stick;
	iso = iso_new(stick);
	close(stick);
	return iso;
}

static bool is_same_file(const struct stat *file, const char *path)
{
	struct stat other;

	return path && !(strcmp(path, "-") ? stat(path, &other) : fstat(STDIN_FILENO, &other)) &&
	       other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static bool is_our_image(const char *path)
{
	guint8 head[ISO_HEAD_SIZE];
	FILE *file = fopen(path, "rbe");
	bool whole = file && fread(head, sizeof(head), 1, file) == 1;

	if (file)
		fclose(file);
	return whole && (stick_recognise(head) || iso_recognise(head));
}

static void vet_output(const struct request *r)
{
	struct stat old;

	if (!r->output || !*r->output || !strcmp(r->output, "-"))
		cli_die(STATUS_USAGE, "image needs -o FILE");
	config_vet_output_name("-o", r->output);
	if (stat(r->output, &old))
		return;
	if (!S_ISREG(old.st_mode))
		cli_die(STATUS_USAGE,
			"%s is not a regular file; write an image, then copy it to the stick with dd",
			r->output);
	if (is_same_file(&old, r->config) || is_same_file(&old, r->efi))
		cli_die(STATUS_USAGE, "%s is also an input; give -o another name", r->output);
	if (old.st_size && !r->force && !is_our_image(r->output))
		cli_die(STATUS_USAGE, "%s exists and is no pmucheck image; --force replaces it",
			r->output);
}

/* Leaves holes where the source has them. */
static bool copy_file(int to, int from)
{
	off_t at = 0;

	while ((at = lseek(from, at, SEEK_DATA)) >= 0) {
		off_t end = lseek(from, at, SEEK_HOLE);

		if (lseek(to, at, SEEK_SET) < 0 || sendfile(to, from, &at, (size_t)(end - at)) <= 0)
			return false;
	}
	return !ftruncate(to, lseek(from, 0, SEEK_END)) && !fdatasync(to);
}

/* The image takes the place of an older one only when it is whole. */
static void write_image(const char *path, int image)
{
	g_autofree char *resolved = realpath(path, NULL);
	const char *target = resolved ? resolved : path;
	g_autofree char *draft = g_strconcat(target, ".XXXXXX", NULL);
	int fd = g_mkstemp_full(draft, O_RDWR, 0666), error;

	if (fd < 0)
		cli_die(STATUS_USAGE, "cannot write %s: %s", path, g_strerror(errno));
	if (copy_file(fd, image) && !close(fd) && !rename(draft, target))
		return;
	error = errno;
	unlink(draft);
	cli_die(STATUS_INCOMPLETE, "cannot write %s: %s", path, g_strerror(error));
}

int image_main(int argc, char **argv)
{
	struct request r = { 0 };
	const GOptionEntry options[] = {
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, &r.output, "The image to write",
		  "FILE" },
		{ "config", 0, 0, G_OPTION_ARG_FILENAME, &r.config,
		  "Settings, which KEY=VALUE overrides", "FILE" },
		{ "efi", 0, 0, G_OPTION_ARG_FILENAME, &r.efi,
		  "Another build of pmucheck.efi, such as a signed one", "FILE" },
		{ "iso", 0, 0, G_OPTION_ARG_NONE, &r.iso,
		  "Write a CD image for x86, as a BMC's virtual media takes it", NULL },
		{ "force", 'f', 0, G_OPTION_ARG_NONE, &r.force,
		  "Replace a file that is no pmucheck image", NULL },
		{ 0 },
	};
	g_autofree struct settings *settings = config_new();
	int image;

	cli_options(&argc, &argv, options, "-o FILE [KEY=VALUE...]",
		    "Writes a 64 MiB image for a USB stick, which boots on x86 and POWER.");
	vet_output(&r);
	if (r.config)
		config_add_file(settings, r.config);
	config_add_arguments(settings, argv + 1);
	image = make_image(&r, settings);
	write_image(r.output, image);
	close(image);
	g_free(r.output);
	g_free(r.config);
	g_free(r.efi);
	return STATUS_PASS;
}
