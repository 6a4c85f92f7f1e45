/*
 * The branch trace store (SDM vol. 3, 19.4.9).
 *
 *	struct bts *b = bts_open(t);
 *
 *	recorder_run(&b->recorder, &workload);
 */
#ifndef ARCH_X86_BTS_STORE_H
#define ARCH_X86_BTS_STORE_H

#include "arch/x86/lbr/recorder.h"
#include "arch/x86/pmu/ds.h"

#define BTS_MAX_RECORDS KIB(8)
#define BTS_NO_THRESHOLD (BTS_MAX_RECORDS + 8)

struct bts {
	struct recorder recorder;
	u32 *script; /* for recorder_run_script */

	/* In records. A check may change them; at first the buffer is large, with no threshold. */
	size_t capacity, threshold;

	struct ds_area *ds;
	struct branch_record *buffer, *records; /* as it was written, and in order of age */
	size_t dirty; /* records of the buffer that may have been written */
};

bool bts_usable(const struct check *t);

/* Whether BTS may copy the newest LBR entry, and so stop working at a #DB. */
bool bts_needs_lbr(const struct check *t);

/* A circular buffer in the highest memory, for both rings. */
struct bts *bts_open(struct check *t);

/* Sets the bits of IA32_DEBUGCTL that a run turns on, and the rules that follow from them.
 * Like bts_open, it skips in a guest that may not set them. */
void bts_configure(struct bts *b, u64 debugctl);

#endif
