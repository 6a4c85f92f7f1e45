#include "host/cli/run/qemu.h"

#include <stdio.h>
#include <unistd.h>

#include "host/cli/files.h"

#define X86_BASE_MIB 128
#define PPC_BASE_MIB 512
#define MIB_PER_CPU 8
#define HIGH_MIB_PER_CPU 2
#define ENTRY_BYTES 32

/* Offsets in a PE image. */
#define DOS_PE_HEADER 0x3c
#define PE_SECTION_COUNT 6
#define PE_OPTIONAL_SIZE 20
#define PE_OPTIONAL 24
#define PE_ENTRY 40
#define SECTION_ADDRESS 12
#define SECTION_FILE_SIZE 16
#define SECTION_FILE_OFFSET 20
#define SECTION_SIZE 40

G_GNUC_PRINTF(3, 4) static void add(GStrvBuilder *argv, const char *option, const char *format, ...)
{
	g_autofree char *value = NULL;
	va_list args;

	va_start(args, format);
	value = g_strdup_vprintf(format, args);
	va_end(args);
	g_strv_builder_add_many(argv, option, value, NULL);
}

void qemu_find(struct plan *plan)
{
	bool ppc = plan->arch == SIM_PPC;
	const char *name = ppc ? "qemu-system-ppc64" : "qemu-system-x86_64";
	g_autoptr(GRegex) pattern = g_regex_new("version (([0-9]+)\\.([0-9]+)[0-9.]*)", 0, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	g_autofree char *banner = NULL;
	g_auto(GStrv) parts = NULL;

	plan->qemu = g_find_program_in_path(name);
	if (!plan->qemu)
		cli_die(STATUS_USAGE, "%s is not on the PATH; install the package qemu-system-%s",
			name, ppc ? "ppc" : "x86");
	if (!g_spawn_sync(NULL, (char *[]){ plan->qemu, "--version", NULL }, NULL,
			  G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &banner, NULL, NULL, NULL) ||
	    !g_regex_match(pattern, banner, 0, &match))
		cli_die(STATUS_USAGE, "%s does not tell its version", plan->qemu);
	parts = g_match_info_fetch_all(match);
	plan->qemu_version = g_strdup(parts[1]);
	plan->qemu_major = (unsigned int)g_ascii_strtoull(parts[2], NULL, 10);
	if (plan->engine == ENGINE_SIMULATOR &&
	    !sim_supports_qemu(plan->qemu_major,
			       (unsigned int)g_ascii_strtoull(parts[3], NULL, 10)))
		cli_die(STATUS_USAGE,
			"the simulator supports QEMU " SIM_SUPPORTED_QEMU
			", not %s; --no-sim works with any",
			plan->qemu_version);
}

const char *qemu_ovmf(void)
{
	static const char *const places[] = {
		"/usr/share/ovmf/OVMF.fd",
		"/usr/share/qemu/OVMF.fd",
		"/usr/share/edk2/x64/OVMF.4m.fd",
	};
	const char *chosen = g_getenv("PMUCHECK_OVMF");

	if (chosen && *chosen) {
		if (access(chosen, R_OK))
			cli_die(STATUS_USAGE, "cannot read OVMF at %s (PMUCHECK_OVMF)", chosen);
		return chosen;
	}
	for (size_t i = 0; i < COUNT(places); i++) {
		if (!access(places[i], R_OK))
			return places[i];
	}
	cli_die(STATUS_USAGE, "OVMF is missing; install the package ovmf, or set PMUCHECK_OVMF");
}

/* The name under which QEMU opens efi/ramdisk, the program that boots the stick. */
static const char *ramdisk_path(void)
{
	static const u8 program[] = {
#include "ramdisk.inc"
	};
	static char *path;

	if (!path)
		path = files_fd_path(files_scratch(program, sizeof(program)));
	return path;
}

static void add_x86_machine(GStrvBuilder *argv, const struct plan *plan)
{
	unsigned int low = X86_BASE_MIB + MIB_PER_CPU * plan->smp;

	/* As on a real machine, some of the memory lies above 4 GiB. */
	add(argv, "-M", "q35,max-ram-below-4g=%uM", low);
	add(argv, "-m", "%u", low + HIGH_MIB_PER_CPU * plan->smp);
	add(argv, "-bios", "%s", qemu_ovmf());
	/* Unless its files are wanted, the stick is read-only, and the report has the excerpts. */
	add(argv, "-append", "%s", plan->out ? "" : "read-only");
	if (plan->engine == ENGINE_KVM) {
		add(argv, "-accel", "kvm");
		return;
	}
	add(argv, "-icount", "shift=5,sleep=off");
	add(argv, "-global", "migration.store-global-state=off");
}

void qemu_add_stick(GStrvBuilder *argv, const struct plan *plan, int stick)
{
	g_autofree char *path = files_fd_path(stick);

	add(argv, "-kernel", "%s", ramdisk_path());
	add(argv, "-object", "memory-backend-file,id=stick,share=on,size=%zu,mem-path=%s",
	    plan->stick_size, path);
	add(argv, "-device", "ivshmem-plain,memdev=stick,master=on");
}

static void add_ppc_machine(GStrvBuilder *argv, const struct plan *plan)
{
	g_autofree char *elf = files_companion("pmucheck.elf");
	g_autofree char *settings = config_as_words(plan->settings);

	add(argv, "-M",
	    "pseries,x-vof=on,cap-cfpc=broken,cap-sbbc=broken,cap-ibs=broken,"
	    "cap-ccf-assist=off");
	add(argv, "-m", "%u", PPC_BASE_MIB * (1 + MIB_PER_CPU * plan->smp / (PPC_BASE_MIB / 2)));
	add(argv, "-icount", "shift=0,sleep=off");
	g_strv_builder_add_many(argv, "-kernel", elf, "-append", settings, NULL);
}

void qemu_add_machine(GStrvBuilder *argv, const struct plan *plan)
{
	g_strv_builder_add_many(argv, plan->qemu, "-nodefaults", "-no-user-config", "-no-reboot",
				"-display", "none", "-serial", "stdio", "-cpu", plan->qemu_cpu,
				NULL);
	add(argv, "-smp", "%u", plan->smp);
	/* With the instruction counter for a clock, these make every run of a command the same. */
	if (plan->engine != ENGINE_KVM)
		g_strv_builder_add_many(argv, "-rtc", "base=2000-01-01,clock=vm", "-seed", "1",
					NULL);
	if (plan->arch == SIM_PPC)
		add_ppc_machine(argv, plan);
	else
		add_x86_machine(argv, plan);
}

/* The first bytes that the image executes, or NULL. */
static const u8 *entry_code(const u8 *image, size_t size)
{
	size_t pe = size >= DOS_PE_HEADER + 4 ? le32(image + DOS_PE_HEADER) : size;

	if (pe + PE_ENTRY + 4 > size)
		return NULL;

	size_t at = pe + PE_OPTIONAL + le16(image + pe + PE_OPTIONAL_SIZE);
	u32 entry = le32(image + pe + PE_ENTRY);

	for (u16 n = le16(image + pe + PE_SECTION_COUNT); n && at + SECTION_SIZE <= size; n--) {
		size_t within = entry - le32(image + at + SECTION_ADDRESS);
		size_t offset = le32(image + at + SECTION_FILE_OFFSET) + within;

		if (within < le32(image + at + SECTION_FILE_SIZE) && offset + ENTRY_BYTES <= size)
			return image + offset;
		at += SECTION_SIZE;
	}
	return NULL;
}

/* In a list of QEMU's, a comma that is text is written twice. */
static void append_item(GString *list, const char *prefix, const char *text)
{
	g_autoptr(GString) item = g_string_new(text);

	g_string_replace(item, ",", ",,", 0);
	g_string_append(g_string_append(list, prefix), item->str);
}

void qemu_add_plugin(GStrvBuilder *argv, const GPtrArray *arguments, GBytes *efi)
{
	g_autofree char *plugin = files_companion("pmucheck-sim.so");
	g_autoptr(GString) list = g_string_new(NULL);

	append_item(list, "file=", plugin);
	for (guint i = 0; i < arguments->len; i++)
		append_item(list, ",", arguments->pdata[i]);
	if (efi) {
		const u8 *code = entry_code(g_bytes_get_data(efi, NULL), g_bytes_get_size(efi));

		if (!code)
			cli_die(STATUS_USAGE,
				"pmucheck.efi is damaged; run make, or install again");
		g_string_append(list, ",start-at=");
		for (size_t i = 0; i < ENTRY_BYTES; i++)
			g_string_append_printf(list, "%02x", code[i]);
	}
	add(argv, "-plugin", "%s", list->str);
}
