/*
 * What `run` prints and keeps: the firmware's report, with a line that says if it was simulated,
 * and with the paths of dumps as they are on the host. The checksum is renewed if it held.
 */
#ifndef HOST_CLI_RUN_TRANSCRIPT_H
#define HOST_CLI_RUN_TRANSCRIPT_H

#include <stdio.h>

#include "host/cli/report/scan.h"
#include "host/cli/run/plan.h"

struct transcript {
	const struct plan *plan;
	char *stem;  /* "run0001", with --out */
	FILE *file;  /* that log */
	guint32 crc; /* of what has been written */
	char *closing;
	int error; /* of the first write to the log that failed */
	bool has_dumps;
	unsigned int planned, done;
};

/* With --out, takes the first free number in that folder. */
void transcript_open(struct transcript *t, const struct plan *plan);

/* For scan->on_line. */
void transcript_line(void *transcript, const char *line, size_t size);

/*
 * Ends the report. `trouble` is NULL if the firmware's was whole and intact. Returns false, having
 * said why, if the log or a raw buffer could not be kept.
 */
bool transcript_close(struct transcript *t, const char *trouble, int stick);

#endif
