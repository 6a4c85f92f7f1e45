/* What portable code knows about one logical CPU. */
#ifndef LIB_CPU_H
#define LIB_CPU_H

#include "lib/base.h"

#define MAX_CPUS 1024

/* A set of the architecture's capabilities, each a CAP(n) with n below 128. */
typedef unsigned __int128 cap_set __attribute__((aligned(8)));
#define CAP(n) ((cap_set)1 << (n))

/* The parts of the hardware that a PASS must have seen at work. */
enum unit {
	UNIT_NONE,
	UNIT_PT,
	UNIT_PEBS,
	UNIT_COUNTERS,
	UNIT_LBR,
	UNIT_BTS,
	UNIT_IBS,
	UNIT_POWER_COUNTING,
	UNIT_POWER_SAMPLING,
	UNIT_COUNT,
};

/* What `core=p`, `core=e` and `core=lpe` match. */
enum core_type {
	CORE_UNTYPED, /* the processor does not say */
	CORE_PERFORMANCE,
	CORE_EFFICIENT,
	CORE_LOW_POWER,
};

struct cpu {
	u32 index;  /* as in the report; the boot CPU is 0 */
	u32 thread; /* 0 for the first thread of its core */

	/* What the qualifiers of `require` and `waive` match. */
	u32 model; /* x86: family << 8 | model. POWER: the top half of the PVR */
	u32 stepping;
	u32 microcode;
	enum core_type core_type;

	cap_set caps;

	/* For the report. CPUs that agree in both and in caps are one core type. */
	char name[128];
	char features[176];
	char registers[1280]; /* CPUID leaves and MSRs, as words between blanks; may be empty */

	void *arch; /* the architecture's own state for this CPU */
};

#endif
