/* What the HTML pages share. A page has no scripts and needs no other file. */
#ifndef HOST_CLI_REPORT_HTML_H
#define HOST_CLI_REPORT_HTML_H

#include "host/cli/report/format.h"

/* Starts a page whose title and heading are the answer. `tone` is an outcome, for its colour. */
void html_open(FILE *out, enum outcome tone, const char *answer);
void html_close(FILE *out);

/* Says so if any of the logs is simulated. */
void html_simulated(FILE *out, struct log *const *logs, size_t count);

/* A point's details but its first "what", with expected set against observed. */
void html_details(FILE *out, const struct point *point);

/* The names of logs; all but the first few are folded away. */
void html_names(FILE *out, const GPtrArray *logs);

/* The grid of machines by unit. */
void html_grid(FILE *out, struct log *const *logs, size_t count);

#endif
