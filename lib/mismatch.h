/*
 * How a verifier says what is wrong with a unit's output. Verifiers give no verdicts, so that they
 * also run on the host; their caller passes this to FAIL_MISMATCH.
 */
#ifndef LIB_MISMATCH_H
#define LIB_MISMATCH_H

#include "lib/text.h"

struct mismatch {
	char what[176]; /* in plain words; empty while nothing is wrong */
	size_t offset;	/* in the buffer, of the packet or record */

	bool compared; /* the values below are set */
	bool hex;
	u64 observed, low, high;
};

/* Both return false, so that a verifier can end with `return mismatch_...`. */
bool mismatch_say(struct mismatch *m, size_t offset, const char *format, ...) PRINTF(3, 4);

/* After mismatch_say: the value that was found, and the range that it should have been in. */
bool mismatch_values(struct mismatch *m, u64 observed, u64 low, u64 high, bool hex);

#endif
