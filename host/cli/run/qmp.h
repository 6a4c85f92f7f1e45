/* As much of QEMU's machine protocol as saving and restoring a state need. */
#ifndef HOST_CLI_RUN_QMP_H
#define HOST_CLI_RUN_QMP_H

#include "host/cli/run/guest.h"

struct qmp {
	struct guest *guest;
	int socket;
	gint64 deadline;
	GString *input;
	GPtrArray *events; /* those seen so far */
};

/* guest_start(), with a monitor. */
void qmp_start(struct qmp *q, struct guest *guest, GStrvBuilder *argv, bool verbose,
	       gint64 deadline);
void qmp_clear(struct qmp *q);

/* All return false on an error, a failed migration, the end of QEMU or the deadline. */

/* `arguments` is a JSON object. `fd` goes with the command unless it is -1. */
bool qmp_execute(struct qmp *q, const char *command, const char *arguments, int fd);

/* The same without waiting for the answer, while which the guest's console would be discarded. */
bool qmp_send(struct qmp *q, const char *command, const char *arguments, int fd);

/* Waits for an event by its name, or for a migration by its status. It may have come already. */
bool qmp_await(struct qmp *q, const char *event);

#endif
