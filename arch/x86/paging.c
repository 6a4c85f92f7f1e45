#include "arch/x86/paging.h"
#include "arch/x86/percpu.h"

#define ENTRY_PRESENT BIT(0)
#define ENTRY_USER BIT(2)
#define ENTRY_LARGE BIT(7)
#define ENTRY_ADDRESS BITS(51, 12)
#define PAGE_SHIFT 12
#define LEVEL_BITS 9
#define HOLE_ENTRY 255 /* the top of the lower half, 127 TiB or more: no memory is there */

unsigned paging_root_shift(void)
{
	return read_cr4() & CR4_LA57 ? 48 : 39;
}

static u64 *table_of(u64 entry)
{
	return (u64 *)(uintptr_t)(entry & ENTRY_ADDRESS);
}

static bool is_last(u64 entry, unsigned shift)
{
	return !(entry & ENTRY_PRESENT) || entry & ENTRY_LARGE || shift == PAGE_SHIFT;
}

bool paging_is_mapped(u64 address)
{
	u64 entry = read_cr3();

	if (address >> (paging_root_shift() + LEVEL_BITS - 1))
		return false;
	for (unsigned shift = paging_root_shift();; shift -= LEVEL_BITS) {
		entry = table_of(entry)[(address >> shift) % TABLE_ENTRIES];
		if (is_last(entry, shift))
			return entry & ENTRY_PRESENT;
	}
}

static u64 *copy_table(struct check *t, const u64 *table)
{
	return memcpy(check_reserve(t, PAGE_SIZE, PAGE_SIZE), table, PAGE_SIZE);
}

u64 *paging_copy_root(struct check *t, void **hole)
{
	u64 *root = copy_table(t, table_of(read_cr3()));

	root[HOLE_ENTRY] = 0;
	*hole = (void *)((uintptr_t)HOLE_ENTRY << paging_root_shift());
	return root;
}

/* Returns the address after the page, which may be a large one. */
static u64 open_page(struct check *t, u64 *table, unsigned shift, u64 address)
{
	for (;; shift -= LEVEL_BITS) {
		u64 *entry = &table[(address >> shift) % TABLE_ENTRIES];

		*entry |= ENTRY_USER;
		if (is_last(*entry, shift))
			return (address | (BIT(shift) - 1)) + 1;
		table = table_of(*entry);
		if ((uintptr_t)table - (uintptr_t)x86_of(t)->arena >= CHECK_ARENA_SIZE) {
			table = copy_table(t, table);
			*entry = (*entry & ~ENTRY_ADDRESS) | (uintptr_t)table;
		}
	}
}

void paging_open(struct check *t, u64 *root, const void *start, size_t size)
{
	unsigned shift = paging_root_shift();

	for (u64 address = (uintptr_t)start; address < (uintptr_t)start + size;)
		address = open_page(t, root, shift, address);
}
