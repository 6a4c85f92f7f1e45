/* The POWER processors that the simulator plays. */
#ifndef SIM_PPC_MODEL_H
#define SIM_PPC_MODEL_H

#include "host/sim/core.h"

enum ppc_generation {
	PPC_970,
	PPC_POWER5,
	PPC_POWER6,
	PPC_POWER7,
	PPC_POWER8,
	PPC_POWER9,
	PPC_POWER10
};

enum ppc_quirk {
	PPC_LIMITED_PMC56 = 1 << 0, /* PMC5 and PMC6 are read-only, never freeze, never interrupt */
	PPC_ROLLS_BACK = 1 << 1,    /* speculative counts are taken back after an overflow */
	PPC_MMCRA_VALID = 1 << 2,   /* MMCRA says whether SIAR and SDAR are valid */
	PPC_PMAO_SILENT = 1 << 3,   /* setting PMAO by hand raises no interrupt */
	PPC_EDGE_ALERTS = 1 << 4,   /* arming with a PMC already negative may raise no alert */
	PPC_SIER_INCOMPLETE = 1 << 5, /* marked samples may lack SIER's valid and privilege bits */
	PPC_PRIVILEGE_SLIPS = 1 << 6, /* SIER's PR and HV bits are now and then wrong */
};

struct ppc_model {
	const char *name;
	const char *what;
	const char *qemu_cpu;
	enum ppc_generation generation;
	uint32_t pvr;
	unsigned int quirks;
};

/* Null past the last, or if there is no such name. */
const struct ppc_model *ppc_model_at(size_t n);
const struct ppc_model *ppc_model_named(const char *name);

#endif
