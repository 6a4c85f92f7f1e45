/* Small reports for the tests of the log reader. */
#ifndef TESTS_SUPPORT_CAPTURES_H
#define TESTS_SUPPORT_CAPTURES_H

#include "host/cli/report/log.h"

#define HEADER                                                                                     \
	"TAP version 13\n1..3\n# pmucheck format 1 build 0.1.0+test arch x86\n"                    \
	"# label: not ok 1 TAP version 13\n# board: Lab\n# cpus: 2 of 2\n"

/* Reports up to their "crc32=", and a new copy of such a text with its checksum. */
extern const char passing[], failing[];
char *sealed(const char *text);

/* A seeded number below `sides`. */
int roll(size_t sides);

/* Reads a capture that is cut into random pieces. */
struct log *read_bytes(const char *bytes, size_t size);
enum outcome outcome_of(const char *text);

#endif
