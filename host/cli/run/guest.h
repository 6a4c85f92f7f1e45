/* A running QEMU, which never outlives this program. */
#ifndef HOST_CLI_RUN_GUEST_H
#define HOST_CLI_RUN_GUEST_H

#include "host/cli/cli.h"

struct guest {
	GPid pid;
	int console, errors; /* QEMU's standard output and error; -1 once closed */
	GString *complaints; /* from `errors`, and not yet shown */
	bool talks;	     /* complaints are shown as they come */
	bool stuck;	     /* KVM gave up, which only pauses QEMU */
	int wait_status;     /* after guest_stop() */
};

enum guest_event {
	GUEST_READABLE,
	GUEST_ENDED,
	GUEST_LATE,
};

/* Frees `argv`. QEMU inherits every descriptor that is not closed on exec. */
void guest_start(struct guest *g, GStrvBuilder *argv, bool verbose);

/*
 * Waits until `fd` can be read, or until `deadline` on GLib's monotonic clock. Meanwhile gathers
 * QEMU's complaints, and discards its console unless that is `fd`.
 */
enum guest_event guest_wait(struct guest *g, int fd, gint64 deadline);

/* Shows the complaints held so far, and later ones as they come. */
void guest_let_talk(struct guest *g);

/* Asks QEMU to end, so that the simulator has its last word, then insists. */
void guest_stop(struct guest *g);

/* After guest_stop(): a new one-line string if QEMU failed, crashed or got stuck, else NULL. */
char *guest_failure(struct guest *g);

void guest_clear(struct guest *g);

#endif
