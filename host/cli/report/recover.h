/*
 * Undoes what a terminal or a logger did to a report: wrapped lines, text around every line, and
 * control characters spelled out. What was done is guessed, and the checksum decides.
 */
#ifndef HOST_CLI_REPORT_RECOVER_H
#define HOST_CLI_REPORT_RECOVER_H

#include "host/cli/report/lines.h"

/*
 * `lines` is printable text with line feeds. Returns the reading of it with the most intact
 * reports, or failing that, the most results; that may be a plain copy. `earlier` is the last
 * intact report before it, whose repeated tail counts as intact too.
 */
GString *recover(const GString *lines, const GString *earlier);

struct recovery;

/* Takes over a guess at what the lines were. */
void recovery_offer(struct recovery *recovery, GString *reading);
bool recovery_is_over(const struct recovery *recovery);

/* The steps that recover() combines. Each offers its guesses. */
void undo_escapes(const GString *lines, struct recovery *recovery);
void undo_doubling(const GString *lines, struct recovery *recovery);
void undo_margins(const GString *lines, struct recovery *recovery);
void undo_wrapping(const GString *lines, struct recovery *recovery);

/* Finds a text that may be cut over several lines, each of which may have a prefix. */
struct cut_search {
	const char *wanted;
	size_t found; /* characters, in the lines so far */
};

/* Takes the next line, and returns whether it completes the text. */
bool cut_search_next(struct cut_search *search, const char *line, size_t size);

/*
 * The shape of a logger's prefix is given by a sample of it. Any word or number may take the place
 * of another. Returns the length of such a prefix of `line`, or -1.
 */
gssize margin_length(const char *sample, const char *line, size_t size);

/* The prefixes that the first lines of a report have in `lines`, as new strings; a few at most. */
GPtrArray *margin_samples(const GString *lines);

#endif
