/*
 * Settings, from pmucheck.cfg and from load options (docs/settings.md).
 *
 * A later source replaces a key of an earlier one. Within one source the lists run, skip, require
 * and waive add up, and for other keys the last value wins. Reading goes on after a mistake, so
 * that the console and the way out are still the user's; `error` keeps the first.
 */
#ifndef LIB_SETTINGS_H
#define LIB_SETTINGS_H

#include "lib/cpu.h"
#include "lib/text.h"

#define SETTINGS_FILE_MAX KIB(64)
#define SETTINGS_VALUE_MAX 2048
#define SETTINGS_LABEL_MAX 160

enum setting_key {
	KEY_NONE,
	KEY_RUN,
	KEY_SKIP,
	KEY_REQUIRE,
	KEY_WAIVE,
	KEY_CPUS,
	KEY_SEED,
	KEY_REPEAT,
	KEY_SOAK,
	KEY_SOAK_ROUND,
	KEY_PT_CTL,
	KEY_PEBS_EVENT,
	KEY_COUNT_EVENT,
	KEY_PPC_EVENTS,
	KEY_MIX_SCENARIO,
	KEY_SERIAL,
	KEY_DUMP,
	KEY_EXIT,
	KEY_PAUSE,
	KEY_TIMEOUT,
	KEY_IDENTITY,
	KEY_LABEL,
	KEY_COUNT,
};

enum dump_mode {
	DUMP_FAIL,
	DUMP_ALL,
	DUMP_NONE,
	DUMP_SERIAL, /* as DUMP_FAIL, and the buffers also go whole into the report */
};
enum exit_mode {
	EXIT_POWEROFF,
	EXIT_REBOOT,
	EXIT_HALT,
	EXIT_RETURN
};

struct settings {
	/* As given, trimmed, and in lower case except for the label and reasons. Empty means the
	 * default. */
	char value[KEY_COUNT][SETTINGS_VALUE_MAX];

	u64 seed;
	u64 repeat; /* how often each check runs; 1 with repeat=fail */
	bool repeat_until_failure;
	u64 soak;	   /* seconds */
	u64 soak_round;	   /* the one round to replay; they count from 1, and 0 is none */
	u64 serial;	   /* 0 for auto, a port below 0x10000, else an MMIO address */
	u64 serial_stride; /* bytes between MMIO registers */
	u64 pause;	   /* seconds */
	u64 timeout;	   /* seconds until a CPU counts as hung; 0 follows the number of CPUs */
	bool anonymous;	   /* identity=no: the header leaves out serial numbers and the like */
	enum dump_mode dump;
	enum exit_mode exit;

	u32 seen;	      /* the keys of the current source, a bit each */
	char passed_over[96]; /* the keys of a boot loader's words, each after a space */
	char error[176];      /* empty while all is well */
};

void settings_init(struct settings *s);

/* Each returns whether s->error is still empty. `source` names the input in that message. */

/* KEY=VALUE lines and comments, in UTF-8 or, with a byte order mark, UTF-16. */
bool settings_read_file(struct settings *s, const char *source, const u8 *data, size_t size);

/*
 * KEY=VALUE words between blanks, in UTF-8. Double quotes keep blanks in a word. Words that boot
 * loaders add for Linux, such as root=, are passed over.
 */
bool settings_read_words(struct settings *s, const char *source, const char *words);

/* Writes the keys that were given, as a file that reads back the same. */
void settings_write(const struct settings *s, struct text *file);

/* For readers of a source: each of its keys, and the mistakes that a reader finds itself. */
void settings_begin_source(struct settings *s);
void settings_set(struct settings *s, const char *where, struct span key, struct span value);
bool settings_end_source(struct settings *s); /* refuses keys that exclude each other */
void settings_refuse(struct settings *s, const char *where, const char *format, ...) PRINTF(3, 4);

const char *settings_key_name(enum setting_key key);
bool settings_has_all_cpus(const struct settings *s);
bool settings_has_cpu(const struct settings *s, u32 index);

/* The highest CPU that `cpus` names by number, or 0. */
u32 settings_last_cpu(const struct settings *s);

#endif
