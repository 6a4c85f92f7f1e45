/* The firmware's symbols and code, at the addresses that one boot had them. */
#ifndef HOST_CLI_EXPLAIN_SYMBOLS_H
#define HOST_CLI_EXPLAIN_SYMBOLS_H

#include <stdio.h>

#include "host/cli/report/log.h"

struct symbol {
	u64 address;
	const char *name;
	int rank; /* of several at one address, the highest names it */
};

struct symbols {
	GBytes *file;
	bool is_power;
	GArray *list; /* struct symbol, by address */
	GStringChunk *names;
	u64 start, end; /* of the image */
	u64 code_start;
	const u8 *code;
	size_t code_size;
};

/*
 * Reads the symbols for this log from `path`, or if that is NULL, from beside the firmware. If they
 * are not those of the build that wrote the log, returns NULL and a new message in *why.
 */
struct symbols *symbols_load(const struct log *log, const char *path, char **why);
void symbols_free(struct symbols *s);

#define SYMBOLS_OPTION(text)                                                                       \
	{                                                                                          \
		"symbols", 0, 0, G_OPTION_ARG_FILENAME, text,                                      \
			"The symbols of the build that wrote the log, if that is another", "FILE"  \
	}

/* The last symbol at or before an address in the image, or NULL. `s` may be NULL. */
const struct symbol *symbols_find(const struct symbols *s, u64 address);

static inline bool symbols_in_code(const struct symbols *s, u64 address)
{
	return s && address - s->code_start < s->code_size;
}

/* The next 0x number from *text on, which is left after it. False if there is none. */
bool next_address(const char **text, u64 *address);

/* Prints text with " <symbol+0x10>" after each address in the image. */
void symbols_print(FILE *out, const struct symbols *s, const char *text);

/* Prints the instructions around each of the addresses, which must be in the code. */
void print_instructions(FILE *out, const struct symbols *s, const u64 *addresses, size_t count);

#endif
