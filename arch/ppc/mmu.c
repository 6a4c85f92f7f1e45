#include "arch/ppc/mmu.h"
#include "arch/ppc/insn.h"
#include "arch/ppc/processor.h"
#include "arch/ppc/workload.h"

#define SEGMENT_SHIFT 28
#define PAGE_IN_SEGMENT BITS(27, 12)
#define FIRST_VSID 0x5a5a00ULL /* unlike any that an earlier kernel left in a TLB */
#define SLB_VALID BIT(27)
#define SLB_USER_KEY BIT(10)

#define CODE_PAGES_MAX 2
#define GROUP_ENTRIES 8
#define GROUP_SHIFT 7
#define OWN_TABLE_SHIFT 18 /* the smallest there is */
#define PARTITION_TABLE_SIZE KIB(64)
#define PTCR_64K 4
#define PTE_VALID 0x1
#define PTE_USED_COHERENT 0x190 /* referenced, changed, memory coherence */
#define PTE_READ_WRITE 0x2
#define PTE_READ_ONLY 0x3

struct entry {
	u64 high, low;
};

static struct entry *own_table;
static u64 *partition_table;
static u64 groups;
static bool code_mapped;
static u64 lent[MAX_CPUS + CODE_PAGES_MAX]; /* our entries in the hypervisor's table */
static size_t lent_count;

static u64 vsid_of(uintptr_t address)
{
	return FIRST_VSID + (address >> SEGMENT_SHIFT);
}

static bool map(uintptr_t address, u64 protection)
{
	u64 vsid = vsid_of(address), page = FIELD_GET(PAGE_IN_SEGMENT, address);
	u64 index = (vsid ^ page) % groups * GROUP_ENTRIES;
	struct entry entry = { (vsid << 5 | page >> 11) << 7 | PTE_VALID,
			       address | PTE_USED_COHERENT | protection };

	if (!own_table) {
		if (lent_count == COUNT(lent) || !papr_map(&index, entry.high, entry.low))
			return false;
		lent[lent_count++] = index;
		return true;
	}
	for (u64 end = index + GROUP_ENTRIES; index < end; index++) {
		if (!own_table[index].high) {
			own_table[index] = entry;
			page_table_sync();
			return true;
		}
	}
	return false;
}

static void *zeroed_table(size_t size)
{
	void *table = firmware->alloc(size, size);

	return table ? memset(table, 0, size) : NULL;
}

static bool make_own_tables(void)
{
	const struct model *model = model_find((u32)mfspr(SPR_PVR));

	if (!model || model->generation < POWER8)
		return false;
	own_table = zeroed_table(BIT(OWN_TABLE_SHIFT));
	partition_table = zeroed_table(PARTITION_TABLE_SIZE);
	if (!own_table || !partition_table)
		return false;
	partition_table[0] = (uintptr_t)own_table;
	return true;
}

void mmu_start(node cpu)
{
	uintptr_t first = (uintptr_t)workload_begin / PAGE_SIZE * PAGE_SIZE;
	u32 shift[2] = { 0 };

	if (!is_hypervisor())
		firmware->property(cpu, "ibm,pft-size", shift, sizeof(shift));
	else if (make_own_tables())
		shift[1] = OWN_TABLE_SHIFT;
	if (shift[1] < OWN_TABLE_SHIFT || shift[1] >= 64)
		return;
	groups = BIT(shift[1] - GROUP_SHIFT);
	code_mapped = true;
	for (uintptr_t page = first; page < (uintptr_t)workload_end; page += PAGE_SIZE)
		code_mapped &= map(page, PTE_READ_ONLY);
}

bool mmu_map_data(const void *page)
{
	return code_mapped && map((uintptr_t)page, PTE_READ_WRITE);
}

void mmu_release(void)
{
	while (lent_count)
		papr_unmap(lent[--lent_count]);
}

/* Takes two entries of the SLB, from `index` on. */
static void map_segment(uintptr_t address, unsigned int index)
{
	u64 vsid = vsid_of(address) << 12 | SLB_USER_KEY;
	u64 esid = address >> SEGMENT_SHIFT << SEGMENT_SHIFT | SLB_VALID;

	slb_write(vsid, esid | index);
	slb_write(vsid, (esid ^ MMU_HIGH_ALIAS) | (index + 1));
}

static void leave(struct check *t, void *unused)
{
	(void)t, (void)unused;
	slb_clear();
}

/* The threads of a core share the table's register, so it is never taken back. */
static void use_own_table(const struct model *model)
{
	page_table_sync();
	mtspr(SPR_LPIDR, 0);
	if (model->generation >= POWER9) {
		mtspr(SPR_LPCR, mfspr(SPR_LPCR) & ~(LPCR_HR | LPCR_UPRT));
		mtspr(SPR_PTCR, (uintptr_t)partition_table | PTCR_64K);
	} else {
		mtspr(SPR_SDR1, (uintptr_t)own_table);
	}
	page_table_sync();
}

void mmu_enter(struct check *t)
{
	uintptr_t code = (uintptr_t)workload_begin, data = (uintptr_t)processor_of(t)->data;

	if (own_table)
		use_own_table(model_of(t));
	check_defer(t, leave, NULL);
	slb_clear();
	map_segment(code, 0);
	if (vsid_of(data) != vsid_of(code))
		map_segment(data, 2);
}
