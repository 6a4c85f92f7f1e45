/*
 * The saved boot state: an x86 machine stopped at the firmware's entry, which spares each run the
 * seconds that OVMF takes. Its name is a hash of all that it depends on, so it is never stale.
 */
#ifndef HOST_CLI_RUN_STATE_H
#define HOST_CLI_RUN_STATE_H

#include "host/cli/run/plan.h"

/* A stick with the firmware and room for settings, as an inheritable file. */
int state_new_stick(GBytes *efi);

/* Puts the settings into that room, without touching anything that OVMF may have cached. */
void state_write_settings(int stick, const struct settings *settings);

/*
 * Opens the state for this plan, booting once to make it if need be, and gives a copy of the stick
 * as that boot left it. With `renew`, a state that exists is replaced. Returns -1 if none can be
 * had.
 */
int state_open(const struct plan *plan, GBytes *efi, bool renew, gint64 deadline, int *stick);

#endif
