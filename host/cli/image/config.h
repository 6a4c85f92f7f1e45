/* The firmware's settings as `run` and `image` take them. Mistakes end with STATUS_USAGE. */
#ifndef HOST_CLI_IMAGE_CONFIG_H
#define HOST_CLI_IMAGE_CONFIG_H

#include "host/cli/cli.h"
#include "lib/settings.h"

struct settings *config_new(void);

/* Each call is a source of its own, which replaces the keys that it names. */
void config_add_file(struct settings *s, const char *path);
void config_add_words(struct settings *s, const char *source, const char *words);
void config_add_arguments(struct settings *s, char *const *pairs);

/* Refuses a value of `option` that is really the next argument, as in `-o require=pt.flow`. */
void config_vet_output_name(const char *option, const char *name);

/* As new strings: the lines of a pmucheck.cfg, and one line of boot arguments. */
char *config_as_file(const struct settings *s);
char *config_as_words(const struct settings *s);

#endif
