/*
 * One item of `require` or `waive`: a glob, and the CPUs that it is meant for.
 *
 *	GLOB[:model=06_4f][:stepping=1-2][:microcode=0xb000030-0xb000040][:core=e][:reason=TEXT]
 */
#ifndef LIB_SELECTOR_H
#define LIB_SELECTOR_H

#include "lib/cpu.h"
#include "lib/text.h"

#define SELECTOR_REASON_KEY "reason"

struct selector {
	struct span text; /* the item without its reason */
	struct span glob, reason;
	u64 model, model_mask;
	struct range stepping, microcode;
	enum core_type core_type; /* CORE_UNTYPED matches all */
};

bool selector_parse(struct span item, struct selector *selector);
bool selector_covers(const struct selector *selector, const struct cpu *cpu);

/* Finds the first item of the list that covers this check on this CPU. */
bool selector_find(const char *list, const char *id, const struct cpu *cpu, struct selector *found);

#endif
