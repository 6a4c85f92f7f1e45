#include "host/cli/run/plan.h"

#include <sys/stat.h>

#include "host/cli/files.h"
#include "host/cli/image/stick.h"
#include "host/cli/recipe.h"
#include "host/cli/run/qemu.h"
#include "host/sim/options.h"
#include "host/sim/x86/identity.h"

#define DEFAULT_X86 "alderlake-n"
#define DEFAULT_PPC "power9"
/* Without migratable=off, QEMU hides the formats of LBR and PEBS. */
#define KVM_CPU "host,pmu=on,migratable=off"
#define READ_ONLY_STICK_SIZE MIB(4) /* restoring a state touches all of it */
#define SMP_MAX 255		    /* beyond it QEMU needs KVM's interrupt controller */
#define TIMEOUT_BASE 120
#define TIMEOUT_PER_CPU 15
#define TIMEOUT_PER_SOAK_SECOND 100 /* the guest's clock runs far slower than the host's */
#define TIMEOUT_PER_KVM_SOAK_SECOND 2
#define TIMEOUT_MAX G_MAXUINT32

/* The options as typed. */
struct request {
	char **cpus, **sim;
	char *arch, *smp, *defect, *vary, *config, *timeout;
	gboolean harsh, no_sim, kvm;
};

static void parse_options(struct plan *p, struct request *r, int *argc, char ***argv)
{
	const GOptionEntry options[] = {
		{ "cpu", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &r->cpus,
		  "A built-in (" DEFAULT_X86 ") or a `cpuid -r` file; repeat it for a hybrid",
		  "NAME|FILE" },
		{ "smp", 0, 0, G_OPTION_ARG_STRING, &r->smp, "CPUs (one of each core type)", "N" },
		{ "defect", 0, 0, G_OPTION_ARG_STRING, &r->defect,
		  "Simulate a fault: NAME, NAME@CPU or random:SEED", "NAME" },
		{ "vary", 0, 0, G_OPTION_ARG_STRING, &r->vary, "Be as untidy as the manuals allow",
		  "SEED" },
		{ "harsh", 0, 0, G_OPTION_ARG_NONE, &r->harsh,
		  "With --vary: no quiet spells, and SMIs that are not counted", NULL },
		{ "config", 0, 0, G_OPTION_ARG_FILENAME, &r->config,
		  "Settings, which KEY=VALUE overrides", "FILE" },
		{ "no-sim", 0, 0, G_OPTION_ARG_NONE, &r->no_sim, "Use plain QEMU", NULL },
		{ "kvm", 0, 0, G_OPTION_ARG_NONE, &r->kvm,
		  "Check the PMU that this host's KVM gives its guests", NULL },
		{ "arch", 0, 0, G_OPTION_ARG_STRING, &r->arch, "The architecture (that of --cpu)",
		  "x86|ppc" },
		{ "cold", 0, 0, G_OPTION_ARG_NONE, &p->cold, "Use no saved boot state", NULL },
		{ "out", 0, 0, G_OPTION_ARG_FILENAME, &p->out, "Keep the log and raw buffers here",
		  "DIR" },
		{ "timeout", 0, 0, G_OPTION_ARG_STRING, &r->timeout,
		  "Give up after this long (120, plus time for each CPU and a soak)", "SECONDS" },
		{ "sim", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &r->sim,
		  "A further argument for the simulator, such as stats=on", "KEY=VALUE" },
		{ "verbose", 'v', 0, G_OPTION_ARG_NONE, &p->verbose, "Show QEMU's command line",
		  NULL },
		{ 0 },
	};
	int dashes = 1;

	while (dashes < *argc && strcmp((*argv)[dashes], "--") != 0)
		dashes++;
	p->qemu_arguments = *argv + MIN(dashes + 1, *argc);
	(*argv)[dashes] = NULL;
	*argc = dashes;
	cli_options(
		argc, argv, options, "[KEY=VALUE...] [-- QEMU-ARGUMENT...]",
		"Boots the firmware in QEMU, on a simulated processor or under KVM. Prints TAP\n"
		"on standard output, and progress and a summary on standard error.");
	(*argv)[*argc] = NULL;
}

static enum sim_arch parse_arch(const char *name)
{
	if (!g_ascii_strcasecmp(name, "ppc") || !g_ascii_strcasecmp(name, "ppc64"))
		return SIM_PPC;
	if (!g_ascii_strcasecmp(name, "x86") || !g_ascii_strcasecmp(name, "x86_64"))
		return SIM_X86;
	cli_die(STATUS_USAGE, "--arch takes x86 or ppc, not '%s'", name);
}

static void add_sim_argument(struct plan *p, const char *key, const char *value, const char *shown)
{
	g_ptr_array_add(p->sim_arguments, g_strconcat(key, "=", value, NULL));
	g_string_append_printf(p->description, " %s=%s", key, shown ? shown : value);
}

/* A pipe can be read once, but the plugin must read it too. */
static char *rereadable(const char *spec)
{
	g_autoptr(GBytes) text = NULL;
	struct stat file;

	if (strcmp(spec, "-") != 0 && (stat(spec, &file) || !S_ISFIFO(file.st_mode)))
		return g_strdup(spec);
	text = files_read(spec, X86_MAX_CPU_FILE);
	return files_fd_path(files_scratch(g_bytes_get_data(text, NULL), g_bytes_get_size(text)));
}

/* Returns the number of core types. */
static unsigned int add_cpus(struct plan *p, char **specs)
{
	bool plain = p->engine == ENGINE_PLAIN_QEMU;
	unsigned int types = 0;

	for (char **spec = specs; *spec; spec++) {
		g_autofree char *source = rereadable(*spec);
		g_autofree char *shown = g_path_get_basename(*spec);
		g_autoptr(GPtrArray) identities = NULL;
		g_autoptr(GError) error = NULL;
		struct sim_cpu_info cpu;

		if (!sim_cpu_find(source, &cpu, &error))
			cli_die(STATUS_USAGE, "%s", error->message);
		if (types && (cpu.arch == SIM_PPC || p->arch == SIM_PPC))
			cli_die(STATUS_USAGE, "only x86 processors can be combined in a hybrid");
		if (plain && cpu.arch == SIM_X86)
			cli_die(STATUS_USAGE,
				"plain QEMU cannot play %s; leave out --cpu or --no-sim", *spec);
		if (cpu.arch == SIM_X86)
			identities = x86_load_identities(cpu.name, NULL);
		types += identities ? identities->len : 1;
		p->arch = cpu.arch;
		p->qemu_cpu = cpu.qemu_cpu;
		add_sim_argument(p, "cpu", plain ? cpu.qemu_cpu : cpu.name, plain ? NULL : shown);
	}
	if (types > SIM_MAX_CORE_TYPES)
		cli_die(STATUS_USAGE, "a hybrid has at most %d core types", SIM_MAX_CORE_TYPES);
	return types;
}

static enum sim_arch recipe_arch(const struct recipe *recipe)
{
	g_autofree char *first = g_strndup(recipe->cpus, strcspn(recipe->cpus, ","));
	struct sim_cpu_info cpu;

	return sim_cpu_find(first, &cpu, NULL) ? cpu.arch : SIM_X86;
}

static unsigned int choose_cpus(struct plan *p, const struct request *r,
				const struct recipe *recipe)
{
	enum sim_arch arch = r->arch ? parse_arch(r->arch) : SIM_X86;
	const char *fallback = arch == SIM_PPC ? DEFAULT_PPC : DEFAULT_X86;
	g_auto(GStrv) defaults =
		g_strsplit(recipe && *recipe->cpus ? recipe->cpus : fallback, ",", 0);
	unsigned int types;

	if (p->engine != ENGINE_SIMULATOR && !r->cpus && arch == SIM_X86) {
		p->qemu_cpu = p->engine == ENGINE_KVM ? KVM_CPU : "max";
		return 1;
	}
	types = add_cpus(p, r->cpus ? r->cpus : defaults);
	if (r->arch && arch != p->arch)
		cli_die(STATUS_USAGE, "--arch %s does not go with %s", r->arch,
			r->cpus ? r->cpus[0] : r->defect);
	if (recipe && recipe_arch(recipe) != p->arch)
		cli_die(STATUS_USAGE, "the defect %s is for another architecture; try --cpu %s",
			recipe->defect, defaults[0]);
	return types;
}

static void add_sim_extras(struct plan *p, char **extras)
{
	static const char *const reserved[] = {
		"cpu", "defect", "vary", "start-at", "pause", NULL
	};
	struct sim_options scratch = { 0 };

	for (; extras && *extras; extras++) {
		g_autofree char *key = g_strndup(*extras, strcspn(*extras, "="));
		g_autoptr(GError) error = NULL;

		if (g_strv_contains(reserved, key))
			cli_die(STATUS_USAGE, "--sim cannot set %s, which run sets itself", key);
		if (!sim_options_add(&scratch, *extras, &error))
			cli_die(STATUS_USAGE, "--sim: %s", error->message);
		if (strcmp(key, "census") != 0)
			add_sim_argument(p, key, *extras + strlen(key) + 1, NULL);
	}
	p->census = g_strdup(scratch.census);
}

static enum engine choose_engine(const struct request *r)
{
	if (r->harsh && !r->vary)
		cli_die(STATUS_USAGE, "--harsh needs --vary SEED");
	if ((r->no_sim || r->kvm) && (r->defect || r->vary || r->sim))
		cli_die(STATUS_USAGE, "--defect, --vary and --sim need the simulator, not %s",
			r->kvm ? "--kvm" : "--no-sim");
	if (r->kvm && (r->cpus || r->no_sim || (r->arch && parse_arch(r->arch) != SIM_X86)))
		cli_die(STATUS_USAGE,
			"--kvm uses this x86 host's processor; leave out --cpu, --no-sim and --arch");
	return r->kvm ? ENGINE_KVM : r->no_sim ? ENGINE_PLAIN_QEMU : ENGINE_SIMULATOR;
}

static const struct recipe *choose_machine(struct plan *p, const struct request *r)
{
	struct sim_defect_choice defect = { .cpu = -1 };
	const struct recipe *recipe;
	g_autoptr(GError) error = NULL;
	unsigned int types;

	if (r->defect && !sim_defect_parse(r->defect, &defect, &error))
		cli_die(STATUS_USAGE, "%s", error->message);
	recipe = defect.named ? recipe_find(defect.named->name) : NULL;
	p->blind = r->defect && !defect.named;

	types = choose_cpus(p, r, recipe);
	p->smp = MAX(MAX(types, recipe ? recipe->smp : 1), (unsigned int)(defect.cpu + 1));
	p->smp = r->smp ? (unsigned int)cli_number("--smp", r->smp, 1, SMP_MAX)
			: MIN(p->smp, SMP_MAX);
	if (p->smp < types && r->cpus && r->cpus[1])
		cli_die(STATUS_USAGE, "%u core types need --smp %u or more", types, types);
	if (defect.cpu >= (int)p->smp)
		cli_die(STATUS_USAGE, "there is no CPU %d for the defect; the last is %u",
			defect.cpu, p->smp - 1);

	if (r->defect)
		add_sim_argument(p, "defect", r->defect, NULL);
	if (r->vary) {
		g_autofree char *seed = g_strdup_printf(
			"%" G_GUINT64_FORMAT, cli_number("--vary", r->vary, 0, G_MAXUINT64));

		add_sim_argument(p, "vary", seed, NULL);
	}
	if (r->harsh)
		add_sim_argument(p, "harsh", "on", NULL);
	add_sim_extras(p, r->sim);
	return recipe;
}

static void choose_settings(struct plan *p, const struct request *r, const struct recipe *recipe,
			    char **pairs)
{
	struct settings *s = p->settings = config_new();

	if (p->engine == ENGINE_PLAIN_QEMU && p->arch == SIM_PPC) {
		g_autofree char *waivers = recipe_plain_ppc_waivers(p->qemu_major);

		config_add_words(s, "the waivers for QEMU", waivers);
	}
	if (recipe)
		config_add_words(s, "the defect's recipe", recipe->settings);
	if (r->config)
		config_add_file(s, r->config);
	/* A lab's file may name its own console, which this machine does not have. */
	config_add_words(s, "run", "serial= pause=0");
	config_add_arguments(s, pairs);

	p->timeout = TIMEOUT_BASE + TIMEOUT_PER_CPU * p->smp +
		     s->soak * (p->engine == ENGINE_KVM ? TIMEOUT_PER_KVM_SOAK_SECOND
							: TIMEOUT_PER_SOAK_SECOND * p->smp);
	if (r->timeout)
		p->timeout = cli_number("--timeout", r->timeout, 1, TIMEOUT_MAX);
}

static void request_clear(struct request *r)
{
	char *strings[] = { r->arch, r->smp, r->defect, r->vary, r->config, r->timeout };

	for (size_t i = 0; i < COUNT(strings); i++)
		g_free(strings[i]);
	g_strfreev(r->cpus);
	g_strfreev(r->sim);
}

struct plan *plan_new(int argc, char **argv)
{
	struct plan *p = g_new0(struct plan, 1);
	struct request request = { 0 };
	const struct recipe *recipe;

	p->sim_arguments = g_ptr_array_new_with_free_func(g_free);
	p->description = g_string_new(NULL);
	parse_options(p, &request, &argc, &argv);
	if (p->out)
		config_vet_output_name("--out", p->out);
	p->stick_size = p->out ? STICK_SIZE : READ_ONLY_STICK_SIZE;
	p->engine = choose_engine(&request);
	recipe = choose_machine(p, &request);
	qemu_find(p);
	choose_settings(p, &request, recipe, argv + 1);
	/* A state is taken by the plugin, on the machine that we describe. POWER boots at once. */
	p->cold |= p->engine != ENGINE_SIMULATOR || p->qemu_arguments[0] || p->arch == SIM_PPC;
	request_clear(&request);
	return p;
}

void plan_free(struct plan *p)
{
	g_ptr_array_unref(p->sim_arguments);
	g_string_free(p->description, TRUE);
	g_free(p->out);
	g_free(p->settings);
	g_free(p->census);
	g_free(p->qemu);
	g_free(p->qemu_version);
	g_free(p);
}
