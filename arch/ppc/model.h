/* The POWER processors that we know, by processor version register. */
#ifndef ARCH_PPC_MODEL_H
#define ARCH_PPC_MODEL_H

#include "lib/decode/power.h"

enum generation {
	PPC970,
	POWER5_PLUS,
	POWER6,
	POWER7,
	POWER8,
	POWER9,
	POWER10,
	GENERATIONS
};

enum quirk {
	QUIRK_FREE_RUNNING_56 = 1 << 0, /* PMC5 and PMC6 cannot be written, frozen or overflow */
	QUIRK_ROLLBACK = 1 << 1,	/* a count may fall back by ROLLBACK_MAX after its alert */
	QUIRK_NO_MANUAL_ALERT = 1 << 2, /* setting PMAO raises no interrupt */
	QUIRK_SAMPLE_FLAGS = 1 << 3,	/* SIER's valid and privilege bits, and SIAR, may be 0 */
	QUIRK_PRIVILEGE = 1 << 4,	/* SIER's PR and HV bits are sometimes wrong */
	QUIRK_EDGE_ALERTS = 1 << 5,	/* a counter that is negative already may raise no alert */
};
#define ROLLBACK_MAX 256U

struct model {
	u32 pvr, pvr_mask;
	const char *name;
	enum generation generation;
	enum power_layout layout;
	unsigned int quirks;
	const u32 *barred; /* event codes that this revision miscounts, ended by 0; or NULL */
};

/* NULL for a processor whose PMU we do not know. */
const struct model *model_find(u32 pvr);

#endif
