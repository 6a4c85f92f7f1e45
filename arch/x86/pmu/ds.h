/* The debug store: where BTS and PEBS find their buffers (SDM vol. 3, 19.4.9). */
#ifndef ARCH_X86_PMU_DS_H
#define ARCH_X86_PMU_DS_H

#include "lib/check.h"

#define MSR_DS_AREA 0x600

/* Linear addresses. */
struct ds_buffer {
	u64 base, index, maximum, threshold;
};

struct ds_area {
	struct ds_buffer bts, pebs;
	u64 resets[48]; /* the fixed counters' start at 8, or from PEBS format 5 at 32 */
};

/* An area with no buffers, which IA32_DS_AREA names until the check ends. Skips without CAP_DS. */
struct ds_area *ds_open(struct check *t);

#endif
