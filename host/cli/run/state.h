/*
 * The saved boot state: an x86 machine stopped at the firmware's entry, which spares each run the
 * seconds that OVMF takes. Its name is a hash of all that it depends on, so it is never stale.
 */
#ifndef HOST_CLI_RUN_STATE_H
#define HOST_CLI_RUN_STATE_H

#include "host/cli/run/plan.h"
#include "host/cli/run/qmp.h"

/* A stick with the firmware and room for settings, as an inheritable file. */
int state_new_stick(const struct plan *plan, GBytes *efi);

/* Puts the settings into that room, without touching anything that OVMF may have cached. */
void state_write_settings(int stick, const struct settings *settings);

/*
 * Opens the state for this plan, booting once to make it if need be. With `renew`, a state that
 * exists is replaced. Returns -1 if none can be had.
 */
int state_open(const struct plan *plan, GBytes *efi, bool renew, gint64 deadline);

/*
 * Loads the state into a QEMU that was started with `-S -incoming defer` and an empty `stick`,
 * writes the settings, and lets it run. False if QEMU refuses the state.
 */
bool state_resume(struct qmp *qmp, int state, int stick, const struct settings *settings);

#endif
