/* Reads an event as perf writes it: "TERM,TERM", "TERM,TERM:uk" or "PMU/TERM,TERM/uk". */
#ifndef LIB_TERMS_H
#define LIB_TERMS_H

#include "lib/text.h"

#define TERM_WORDS 3

/* NAME=NUMBER sets the bits `mask` of one word. A field of one bit needs no number. */
struct term_field {
	const char *name;
	u64 mask;
	unsigned word;
};

struct term_syntax {
	const char *pmus;		 /* between commas, such as "cpu,cpu_core" */
	const char *modifiers;		 /* the letters that are accepted, such as "ukp" */
	const struct term_field *fields; /* ends with a row of zeros */
	u64 raw;	/* the bits of word 0 that rHEX or 0xHEX sets; 0 if there are no events */
	bool last_wins; /* otherwise a term that sets a bit again is refused */

	/*
	 * Optional: turns a name such as "instructions" into the bits `raw`. Returns false for an
	 * unknown name, and adds to `error` if there is more to say than that.
	 */
	bool (*named_event)(const void *arg, struct span name, u64 *raw, struct text *error);
};

struct terms {
	u64 value[TERM_WORDS];
	u64 given[TERM_WORDS]; /* the bits that some term set or cleared */
	bool user, kernel;     /* both, unless a modifier names one */
};

/* `arg` goes to named_event. `error` must be empty, and says what is wrong if this is false. */
bool terms_read(const struct term_syntax *syntax, const void *arg, struct span text,
		struct terms *terms, struct text *error);

#endif
