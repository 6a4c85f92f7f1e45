/*
 * Errata, by the rows of models.def. Each unit has a table of its own, which errata.def includes:
 *
 *	SYMPTOM(NAME, "pt.filter.*,soak", "What goes wrong, in one sentence.")
 *	ERRATUM(NAME,					gives ERRATUM_NAME
 *		ON("SKL014", SKYLAKE),			the vendor's id, and MODEL_SKYLAKE
 *		ON_CORE("BDM106", BROADWELL),		every model with CORE_BROADWELL
 *		ON("1023", NAPLES, .number = 0x01, .steppings = STEPPINGS(1, 1), .fixed_in = 0x28))
 *
 * One name stands for one symptom, and excuses nothing else. SYMPTOM is for `pmucheck explain`,
 * which shows it beside a failure of one of those checks on any part.
 */
#ifndef ARCH_X86_ERRATA_H
#define ARCH_X86_ERRATA_H

#include "arch/x86/models.h"

#define STEPPINGS(first, last) ((u16)BITS(last, first))

struct erratum {
	const char *id;
	enum x86_model_name model;
	enum x86_core core;
	u8 number;     /* only this one of the row's model numbers; 0 for all */
	u16 steppings; /* 0 for all */
	u32 fixed_in;  /* the first microcode revision that has the fix; 0 if there is none */
};

enum erratum_name {
#define ERRATUM(name, ...) ERRATUM_##name,
#define SYMPTOM(name, checks, words)
#include "arch/x86/errata.def"
#undef ERRATUM
#undef SYMPTOM
	ERRATUM_COUNT
};

/* The row that applies to this CPU, or NULL. */
const struct erratum *erratum_of(const struct x86_caps *caps, enum erratum_name name);

/* All of an erratum's rows, up to one with no id. */
const struct erratum *erratum_rows(enum erratum_name name);
bool erratum_applies(const struct erratum *row, const struct x86_caps *caps);

/* Both are NULL for an erratum that is avoided, and so shows in no check. */
struct symptom {
	const char *checks, *words;
};

struct symptom erratum_symptom(enum erratum_name name);

#endif
