/*
 * The data of the loops. The far ones walk through a window in the upper half of the address space,
 * whose 4 KiB pages repeat the same memory. So no TLB has seen their addresses, whatever page size
 * the platform uses, and a linear address cannot be mistaken for a physical one.
 */
#include "arch/x86/insn.h"
#include "arch/x86/paging.h"
#include "arch/x86/workloads/sample_loops.h"

#define ENTRY_FLAGS 0x63 /* present, writable, accessed and dirty */
#define WINDOW_ENTRY 421 /* of the root; any in the upper half would do */
#define WINDOW_STEP BIT(30)
#define COLD_SIZE MIB(1)
#define LINE_SIZE 64
#define TRAP_ROOM KIB(16) /* below the loop's RSP, for an interrupt */

struct loop_memory {
	struct check *check;
	u8 *stack, *near;

	/* For the far loops, from the first one on. */
	u64 *root, *pages;
	u8 *far;
	u64 window;
	size_t spread;
};

struct loop_memory *loop_memory_open(struct check *t)
{
	struct loop_memory *memory = check_alloc(t, sizeof(*memory), 1);

	memory->check = t;
	memory->spread = PAGE_SIZE;
	memory->stack = check_reserve(t, TRAP_ROOM + LOOP_MAX_ITERATIONS + LOOP_FRAME, 1);
	memory->near = check_reserve(t, LOOP_MAX_ITERATIONS + LOOP_NEAR_REACH, LINE_SIZE);
	return memory;
}

void loop_memory_spread(struct loop_memory *memory, size_t size)
{
	memory->spread = size;
}

static u64 *table_of_copies(struct check *t, const void *below)
{
	u64 *table = check_reserve(t, PAGE_SIZE, PAGE_SIZE);

	for (size_t i = 0; i < TABLE_ENTRIES; i++)
		table[i] = (u64)below | ENTRY_FLAGS;
	return table;
}

static void open_window(struct loop_memory *memory)
{
	struct check *t = memory->check;
	unsigned root_shift = paging_root_shift();
	const u64 *table = memory->pages = check_reserve(t, PAGE_SIZE, PAGE_SIZE);
	void *hole;

	for (unsigned shift = 21; shift < root_shift; shift += 9)
		table = table_of_copies(t, table);
	memory->far = check_reserve(t, COLD_SIZE, PAGE_SIZE);
	memory->root = paging_copy_root(t, &hole);
	memory->root[WINDOW_ENTRY] = (u64)table | ENTRY_FLAGS;
	memory->window = (~0ULL << (root_shift + 9)) | (u64)WINDOW_ENTRY << root_shift;
}

/* The stride is an odd number of lines, so every line is used before one comes again. */
static u64 prepare_far(struct loop_memory *memory, u64 accesses, bool flushed, u64 *random)
{
	size_t size = flushed ? COLD_SIZE : memory->spread;
	size_t byte = random_next(random) % LINE_SIZE;

	if (accesses > COLD_SIZE / LINE_SIZE)
		ABORT(memory->check, "the check broke: too many far accesses");
	if (!memory->root)
		open_window(memory);
	for (size_t i = 0; i < TABLE_ENTRIES; i++)
		memory->pages[i] = (u64)(memory->far + i * PAGE_SIZE % size) | ENTRY_FLAGS;
	write_cr3((u64)memory->root | (read_cr3() & (PAGE_SIZE - 1)));
	for (u64 i = 0; i < MIN(accesses, size / LINE_SIZE); i++)
		memory->far[i * LOOP_FAR_STRIDE % size + byte] = LOOP_BYTE;
	/* In a pass of its own, as a store may make a prefetcher fetch its neighbours. */
	mfence();
	for (u64 i = 0; i < accesses && flushed; i++)
		clflush(&memory->far[i * LOOP_FAR_STRIDE % size]);
	mfence();
	memory->window ^= WINDOW_STEP;
	return memory->window + byte;
}

void loop_prepare(struct loop_memory *memory, struct loop_job *job, const struct loop *loop,
		  u64 iterations, bool flushed, u64 *random)
{
	u64 each = loop_events(loop, LOOP_LOADS) + loop_events(loop, LOOP_STORES);
	u64 pointer = (u64)memory->near;

	if (loop_is_far(loop))
		pointer = prepare_far(memory, iterations * each, flushed, random);
	else
		memset(memory->near, LOOP_BYTE, iterations + LOOP_NEAR_REACH);
	loop_job_seed(job, loop, iterations, (u64)memory->stack + TRAP_ROOM, pointer, random);
}
