/* What the arguments of `run` ask for, with defaults and the defect's recipe filled in. */
#ifndef HOST_CLI_RUN_PLAN_H
#define HOST_CLI_RUN_PLAN_H

#include "host/cli/image/config.h"
#include "host/sim/catalogue.h"

enum engine {
	ENGINE_SIMULATOR,
	ENGINE_PLAIN_QEMU,
	ENGINE_KVM,
};

struct plan {
	enum engine engine;
	enum sim_arch arch;
	const char *qemu_cpu;
	unsigned int smp;
	guint64 timeout; /* seconds */
	gboolean cold, verbose;
	char *out;
	size_t stick_size;
	char **qemu_arguments;
	struct settings *settings;

	GPtrArray *sim_arguments; /* KEY=VALUE for the plugin */
	bool blind;		  /* the defect is random:SEED */
	char *census;		  /* the user's file for it, or NULL */
	GString *description;	  /* of what is simulated, for the report */

	char *qemu, *qemu_version;
	unsigned int qemu_major;
};

/* Bad arguments, and a QEMU that is missing or unfit, end the program with STATUS_USAGE. */
struct plan *plan_new(int argc, char **argv);
void plan_free(struct plan *plan);

#endif
