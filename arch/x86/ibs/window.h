/*
 * Memory seen through page tables of our own, in the upper half of the address space. So its page
 * size is known, code may run in it, and a linear address cannot be mistaken for a physical one.
 */
#ifndef ARCH_X86_IBS_WINDOW_H
#define ARCH_X86_IBS_WINDOW_H

#include "arch/x86/ibs/match.h"
#include "lib/check.h"

#define WINDOW_SIZE KIB(256)
#define CHAIN_MAX_LINKS 256

struct window {
	u64 small; /* 512 pages of 4 KiB, which show the memory eight times over, out of order */
	u64 large; /* the same memory, within a page of 2 MiB */

	/* The chain that was laid last. */
	u64 links[CHAIN_MAX_LINKS];
	size_t link_count;
};

/* Loads the page tables, which stay until the check ends. */
struct window *window_open(struct check *t, u64 *random);

/* Where the links of a chain lie, each in a cache line of its own. */
enum chain_layout {
	CHAIN_HOT,	 /* 4 in one page */
	CHAIN_LARGE,	 /* the same, in the large page */
	CHAIN_ONE_SET,	 /* 32 that compete for one set of L1, and fit in L2 */
	CHAIN_FEW_PAGES, /* 256 in 16 pages, which fit in any TLB */
	CHAIN_ALL_PAGES, /* 256, each in a page of its own */
	CHAIN_SPLIT,	 /* 4 pointers, each with its last byte in another line */
};

/* Lays a ring of pointers or of code (single_ops.h) in a random order, and returns its start. */
u64 window_lay_chain(struct window *w, enum chain_layout layout, bool code, u64 *random);

/* For struct ibs's `prepare`; the argument is the window. */
void window_flush_chain(void *window);
void window_flush_tlb(void *window);

/* By the page tables that are loaded. */
struct translation paging_translate(u64 linear);

#endif
