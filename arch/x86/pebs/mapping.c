/* Linear addresses that are unlike the physical ones, for the DS area, the buffer and the loops. */
#include "arch/x86/insn.h"
#include "arch/x86/paging.h"
#include "arch/x86/pebs/driver.h"

#define ENTRY_FLAGS 0x63 /* present, writable, accessed and dirty */

/* Entries of the root; any in the upper half that the far loops do not use would do. */
#define WINDOW_ENTRY 346
#define ALIAS_ENTRY 457

static u64 address_of(unsigned root_entry)
{
	const unsigned shift = paging_root_shift();

	return ~0ULL << (shift + 9) | (u64)root_entry << shift;
}

u8 *mapping_open(struct sampler *s, size_t size)
{
	struct check *t = s->check;
	const size_t pages = ALIGN_UP(size, PAGE_SIZE) / PAGE_SIZE;
	u8 *memory = check_alloc(t, pages * PAGE_SIZE, PAGE_SIZE);
	u64 *table = check_alloc(t, PAGE_SIZE, PAGE_SIZE), *root;
	void *hole;

	for (size_t i = 0; i < pages; i++) /* in reverse order */
		table[i] = (u64)(memory + (pages - 1 - i) * PAGE_SIZE) | ENTRY_FLAGS;
	for (unsigned shift = 21; shift < paging_root_shift(); shift += 9) {
		u64 *above = check_alloc(t, PAGE_SIZE, PAGE_SIZE);

		above[0] = (u64)table | ENTRY_FLAGS;
		table = above;
	}
	root = paging_copy_root(t, &hole);
	root[WINDOW_ENTRY] = (u64)table | ENTRY_FLAGS;
	root[ALIAS_ENTRY] = root[0];
	if (!((u64)loops_end >> paging_root_shift()))
		s->code_alias = address_of(ALIAS_ENTRY);
	write_cr3((u64)root | (read_cr3() & (PAGE_SIZE - 1)));
	return (u8 *)address_of(WINDOW_ENTRY);
}
