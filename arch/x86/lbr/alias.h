/* A second address for the firmware's code, in which the high bits of an address are not zero. */
#ifndef ARCH_X86_LBR_ALIAS_H
#define ARCH_X86_LBR_ALIAS_H

#include "arch/x86/insn.h"
#include "arch/x86/paging.h"

/* Loads page tables that also show `code` at a random place in the upper half, and returns that. */
static inline const void *alias_in_upper_half(struct check *t, const void *code, u64 *random)
{
	const unsigned shift = paging_root_shift();
	const u64 entry = TABLE_ENTRIES / 2 + random_next(random) % (TABLE_ENTRIES / 2);
	void *hole;
	u64 *root = paging_copy_root(t, &hole);

	root[entry] = root[(u64)code >> shift];
	write_cr3((u64)root | (read_cr3() & (PAGE_SIZE - 1)));
	return (const void *)(~0ULL << (shift + 9) | entry << shift |
			      ((u64)code & (BIT(shift) - 1)));
}

#endif
