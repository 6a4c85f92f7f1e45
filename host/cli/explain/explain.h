/* A failure in full: addresses as symbols, the instructions there, the buffer, and errata. */
#ifndef HOST_CLI_EXPLAIN_EXPLAIN_H
#define HOST_CLI_EXPLAIN_EXPLAIN_H

#include "host/cli/explain/symbols.h"
#include "host/cli/report/failure.h"
#include "host/cli/report/machine.h"

/* Explains the failures of checks that match `globs`, or all for NULL. `symbols` may be NULL. */
void explain_log(FILE *out, const struct log *log, const struct symbols *symbols,
		 const char *globs);

/* Its parts. The buffer must be whole. */
void explain_buffer(FILE *out, const struct buffer *buffer, const struct symbols *symbols);
void explain_errata(FILE *out, const struct log *log, const char *id, const struct cpu_group *cpu);

#endif
