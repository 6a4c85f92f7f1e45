/* What a POWER processor's registers say about a marked instruction, after an alert. */
#ifndef LIB_DECODE_POWER_H
#define LIB_DECODE_POWER_H

#include "lib/base.h"

/* Where a generation keeps the flags of a sample. */
enum power_layout {
	POWER_LAYOUT_970,
	POWER_LAYOUT_POWER5,
	POWER_LAYOUT_POWER6, /* and POWER7 */
	POWER_LAYOUT_POWER7_PLUS,
	POWER_LAYOUT_POWER8, /* and POWER9 */
	POWER_LAYOUT_POWER10,
};

struct power_registers {
	u64 mmcra, siar, sdar;
	u64 sier; /* zero before POWER8 */
};

enum power_type {
	POWER_TYPE_NONE,
	POWER_TYPE_LOAD,
	POWER_TYPE_STORE /* 3 to 7: others */
};

enum power_source {
	POWER_SOURCE_NONE,
	POWER_SOURCE_L1,
	POWER_SOURCE_L2,
	POWER_SOURCE_L3,
	POWER_SOURCE_MEMORY, /* 5 to 7: others */
	POWER_SOURCES = 8
};

struct power_sample {
	u64 instruction; /* SIAR, corrected by the slot where the generation needs it */
	u64 data;
	bool valid;	 /* always, on a generation with no such flag */
	bool data_valid; /* data belongs to instruction */
	bool has_privilege, hypervisor, user;
	/* From POWER8 on; zero before. */
	enum power_type type;
	enum power_source source; /* of a load's data */
	bool completed, threshold_exceeded;
	u32 threshold_count;
};

/* Any register values are accepted. */
struct power_sample power_decode(enum power_layout layout, const struct power_registers *raw);

#endif
