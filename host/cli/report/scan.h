/* Finds the reports in a console capture, one for each boot, and judges each by its checksum. */
#ifndef HOST_CLI_REPORT_SCAN_H
#define HOST_CLI_REPORT_SCAN_H

#include "host/cli/cli.h"
#include "host/cli/report/console.h"
#include "lib/runner.h"

#define BOOT_SIZE_MAX ((size_t)16 << 20)

/* Values of `wanted` that are no boot's number. */
#define BOOT_WORST 0
#define BOOT_LAST G_MAXUINT64
#define BOOT_NONE (G_MAXUINT64 - 1)

enum exit_status outcome_status(enum outcome outcome);

struct boot {
	GString *text;	/* the report's lines without noise, each ended by \n */
	guint64 number; /* from 1, in the order of the capture; 0 if there is no boot */
	enum outcome outcome;
	const char *damage;  /* why the text cannot be trusted, or NULL */
	bool opened, closed; /* it has its first line, and its last */
	bool verified;	     /* its checksum holds */
};

struct scan {
	/* Optional, to be set after scan_new(). */
	void (*on_line)(void *context, const char *line, size_t size); /* with its \n */
	void (*on_boot)(void *context, const struct boot *boot);
	void *context;
	guint64 wanted; /* the boot to keep */

	/* Results so far. Of equally bad boots, the last is kept. */
	struct boot kept;
	guint64 boots, outcomes[OUTCOME_COUNT];
	GString *last_intact;
	guint64 repeated_tails; /* ends of that report that were shown again, as by tail(1) */

	struct console console;
	struct scan_progress {
		GString *text;
		size_t last;   /* where the last line starts */
		size_t echoed; /* bytes given to on_line */
		size_t lines;  /* 0 between boots */
		size_t results, failures;
		size_t copies;	 /* of the first line, if the console repeats lines */
		bool ours;	 /* only pmucheck could have written it */
		bool foreign;	 /* it looks like another program's TAP */
		bool has_format; /* the format line has been seen */
		bool too_large;
	} now;
	GString *last_closing; /* to recognise its double */
	size_t starts;	  /* lines in a row that said, before any report, that CPUs are started */
	bool after_start; /* the latest line was one of them */
};

struct scan *scan_new(void);
void scan_free(struct scan *s);

/* Takes the next bytes of the capture, and overwrites them. */
void scan_feed(struct scan *s, char *bytes, size_t size);

/* The same for text that a console has cleaned: one line, and lines with their line feeds. */
void scan_line(struct scan *s, const char *text, size_t size);
void scan_lines(struct scan *s, const GString *lines);

/* Counts a boot that another scan has judged. */
void scan_add_boot(struct scan *s, const struct boot *boot);

bool scan_in_boot(const struct scan *s);

/* Drops the boot in progress without counting it. */
void scan_forget_boot(struct scan *s);

/* Ends the capture. A boot in progress counts as cut short. */
void scan_end(struct scan *s);

#endif
