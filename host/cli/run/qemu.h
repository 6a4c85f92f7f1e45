/* Finding QEMU, and its command line. */
#ifndef HOST_CLI_RUN_QEMU_H
#define HOST_CLI_RUN_QEMU_H

#include "host/cli/run/plan.h"

/* Sets the plan's QEMU and its version. One that is missing or unfit ends the program. */
void qemu_find(struct plan *plan);

/* The path of OVMF. Without one the program ends. */
const char *qemu_ovmf(void);

/* The options of the machine alone, which a saved state depends on. */
void qemu_add_machine(GStrvBuilder *argv, const struct plan *plan);

/* Has an x86 machine boot from this file, which it maps as memory. */
void qemu_add_stick(GStrvBuilder *argv, const struct plan *plan, int stick);

/* The simulator, with its KEY=VALUE arguments. Given `efi`, it sleeps until that is entered. */
void qemu_add_plugin(GStrvBuilder *argv, const GPtrArray *arguments, GBytes *efi);

#endif
