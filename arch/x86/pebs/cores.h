/* What each core can sample, where, and how exactly. */
#ifndef ARCH_X86_PEBS_CORES_H
#define ARCH_X86_PEBS_CORES_H

#include "arch/x86/caps.h"
#include "lib/decode/pebs_status.h"

enum pebs_role {
	EVENT_INSTRUCTIONS,
	EVENT_BRANCHES,
	EVENT_LOADS,
	EVENT_STORES,
	EVENT_STORE_SAMPLE, /* precise store, or store latency */
	EVENT_LOAD_LATENCY, /* counts only the loads that the hardware picks */
	EVENT_LOAD_MISSES,
	EVENT_OTHER, /* nothing is known about when it occurs */
};

struct pebs_event {
	u32 select;   /* event, unit mask and modifiers, as in IA32_PERFEVTSELx */
	u64 counters; /* those that can sample it; 0 if the core lacks it */
	bool address; /* its records have a data address */
	enum pebs_layout_id layout;
	enum pebs_role role; /* filled in by pebs_unit_init */
};

enum pebs_skid {
	SKID_PLAIN,
	SKID_PDIR,
	SKID_REDUCED,
	SKID_PDIST,
};

struct pebs_core {
	const char *name;
	u32 formats; /* a bit for each record format that its parts report */
	struct pebs_event events[EVENT_OTHER];
	const u8 *precise; /* event numbers up to a 0, where not every event can be sampled */

	enum pebs_skid skid; /* of these counters; the others have plain PEBS */
	u64 low_skid_instructions, low_skid_others;
	u64 exact_skid; /* of those, the ones on whose skid all of Intel's texts agree */

	bool every_counter;	  /* can sample, the fixed ones too */
	bool latency_enable;	  /* load latency needs bit 32 + n of IA32_PEBS_ENABLE */
	bool precise_store;	  /* store samples need its bit 63 */
	bool load_auxiliary;	  /* load latency needs event 03/82 on another counter */
	bool may_not_know;	  /* an address or a source of 0 means unknown */
	bool checks_bounds;	  /* an index outside the buffer sets the threshold's status bit */
	bool may_ignore_reserved; /* bits of IA32_PEBS_ENABLE; a Penryn was seen to */
	bool unlisted;		  /* nothing is known of it but what is architectural */
};

const struct pebs_core *pebs_core_of(const struct x86_caps *caps);

#endif
