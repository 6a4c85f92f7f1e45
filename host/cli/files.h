/* The files that come with the tool, and small helpers for others. */
#ifndef HOST_CLI_FILES_H
#define HOST_CLI_FILES_H

#include "host/cli/cli.h"

/*
 * The path of the firmware or the plugin: beside the program in a build tree, else in
 * ../lib/pmucheck. A missing one ends the program with STATUS_USAGE.
 */
char *files_companion(const char *name);

/* Where saved boot states live. It may not exist yet. */
char *files_cache(void);

/* A whole file, pipe or "-". One that is unreadable or too large ends with STATUS_USAGE. */
GBytes *files_read(const char *path, size_t most);

/* A nameless file with these contents. Child processes inherit it, and it cannot be left behind. */
int files_scratch(const void *data, size_t size);

/* The name under which a child opens such a file. */
char *files_fd_path(int fd);

/*
 * Runs a program from that Debian package, with its standard output in the file `output` unless
 * that is -1. If it is missing or fails, this program ends.
 */
void files_run(GStrvBuilder *argv, const char *package, int output);

#endif
