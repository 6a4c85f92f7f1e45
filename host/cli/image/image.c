/* pmucheck image: the stick for a lab machine. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/cli/files.h"
#include "host/cli/image/config.h"
#include "host/cli/image/stick.h"

static const char bootinfo[] = "<chrp-boot>\n"
			       "<description>pmucheck</description>\n"
			       "<os-name>pmucheck</os-name>\n"
			       "<boot-script>boot &device;:1,\\pmucheck.elf</boot-script>\n"
			       "</chrp-boot>\n";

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
	"# Free text for the report:\r\n"
	"#label=\"rack 4, BIOS 1.7\"\r\n"
	"\r\n";

static char *unfinished;

static void remove_unfinished(void)
{
	if (unfinished)
		unlink(unfinished);
}

static GBytes *read_companion(const char *name)
{
	g_autofree char *path = files_companion(name);

	return files_read(path, STICK_EFI_MAX);
}

static void fill(int fd, GBytes *efi, const struct settings *settings)
{
	g_autoptr(GBytes) elf = read_companion("pmucheck.elf");
	g_autofree char *chosen = config_as_file(settings);
	g_autofree char *config = g_strconcat(example, chosen, NULL);

	stick_format(fd);
	stick_add(fd, STICK_EFI_PATH, g_bytes_get_data(efi, NULL), g_bytes_get_size(efi));
	stick_add(fd, "pmucheck.elf", g_bytes_get_data(elf, NULL), g_bytes_get_size(elf));
	stick_add(fd, "ppc/bootinfo.txt", bootinfo, strlen(bootinfo));
	stick_add(fd, STICK_CONFIG_PATH, config, strlen(config));
}

/* The image takes the place of an older one only when it is whole. */
static void write_image(const char *path, GBytes *efi, const struct settings *settings)
{
	g_autofree char *resolved = realpath(path, NULL);
	const char *target = resolved ? resolved : path;
	struct stat old;
	int fd;

	if (!stat(path, &old) && !S_ISREG(old.st_mode))
		cli_die(STATUS_USAGE,
			"%s is not a regular file; write an image, then copy it to the stick with dd",
			path);
	unfinished = g_strconcat(target, ".XXXXXX", NULL);
	fd = g_mkstemp_full(unfinished, O_RDWR, 0666);
	if (fd < 0)
		cli_die(STATUS_USAGE, "cannot write %s: %s", path, g_strerror(errno));
	atexit(remove_unfinished);
	fill(fd, efi, settings);
	if (close(fd) || rename(unfinished, target))
		cli_die(STATUS_INCOMPLETE, "cannot write %s: %s", path, g_strerror(errno));
	g_clear_pointer(&unfinished, g_free);
}

int image_main(int argc, char **argv)
{
	g_autofree char *output = NULL, *config = NULL, *efi_path = NULL;
	const GOptionEntry options[] = {
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "The image to write", "FILE" },
		{ "config", 0, 0, G_OPTION_ARG_FILENAME, &config,
		  "Settings, which KEY=VALUE overrides", "FILE" },
		{ "efi", 0, 0, G_OPTION_ARG_FILENAME, &efi_path,
		  "Another build of pmucheck.efi, such as a signed one", "FILE" },
		{ 0 },
	};
	g_autofree struct settings *settings = config_new();
	g_autoptr(GBytes) efi = NULL;

	cli_options(&argc, &argv, options, "[KEY=VALUE...]",
		    "Writes a 64 MiB image for a USB stick, which boots on x86 and POWER.");
	if (!output || !*output || !strcmp(output, "-"))
		cli_die(STATUS_USAGE, "image needs -o FILE");
	if (config)
		config_add_file(settings, config);
	config_add_arguments(settings, argv + 1);
	efi = efi_path ? files_read(efi_path, STICK_EFI_MAX) : read_companion("pmucheck.efi");
	if (g_bytes_get_size(efi) < 2 || memcmp(g_bytes_get_data(efi, NULL), "MZ", 2) != 0)
		cli_die(STATUS_USAGE, "%s is not an EFI program",
			efi_path ? efi_path : "pmucheck.efi");
	write_image(output, efi, settings);
	return STATUS_PASS;
}
