/* Code that runs at linear addresses far from the image, by pages that all map the same memory. */
#ifndef ARCH_X86_WORKLOADS_ALIASES_H
#define ARCH_X86_WORKLOADS_ALIASES_H

#include "arch/x86/workloads/workload.h"

struct aliases {
	struct workload walk;
	u64 home; /* the page in the upper half of the address space that the walk comes back to */
	u64 unmapped; /* a page there that gives #PF */
};

/*
 * For each address bit from 12 up, the walk goes from `home` to the page that differs in that bit
 * alone, by a RET whose CALL was at home, and comes back by an indirect jump. It runs in ring 0.
 */
struct aliases aliases_open(struct check *t);

#endif
