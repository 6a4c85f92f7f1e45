/* Architectural PEBS, which has MSRs in place of the DS area. It is programmed as Linux does it. */
#include "arch/x86/insn.h"
#include "arch/x86/pebs/driver.h"

#define BASIC_ECX_XSAVE BIT(26)
#define XCR0_X87_AND_SSE BITS(1, 0)

static void write_xcr0(struct check *t, void *value)
{
	(void)t;
	__asm__ volatile("xsetbv" : : "c"(0), "a"((u32)(u64)value), "d"((u32)((u64)value >> 32)));
}

/* The XMM group is XSAVE state. An OS always has that enabled, and firmware need not. */
static void enable_xsave_of_xmm(struct check *t)
{
	u32 low, high;

	if (!(caps_of(t)->basic.ecx & BASIC_ECX_XSAVE))
		return;
	write_cr4(read_cr4() | CR4_OSXSAVE);
	__asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));

	u64 xcr0 = (u64)high << 32 | low;

	check_defer(t, write_xcr0, (void *)xcr0);
	write_xcr0(t, (void *)(xcr0 | XCR0_X87_AND_SSE));
}

static void open_arch(struct sampler *s)
{
	/* Linux aligns the buffer to its size. */
	s->target = (u8 *)reserve_output(s, 2 * s->size + PAGE_SIZE, s->size) + s->size;
	enable_xsave_of_xmm(s->check);
	if (s->place == PLACE_MAPPED)
		mapping_open(s, 0);
	/* Whatever the platform left in the other counters must not show in our records. */
	FOR_EACH_PMC(counter, s->unit.samplers)
		msr_write(s->check, MSR_PMC_CFG_C(counter), 0);
}

/* A power of two. Splitting makes records longer. */
static size_t capacity(const struct sampler *s, size_t records)
{
	size_t wanted = s->start + records * s->record_size * (s->run.room ? 1 : 2);
	size_t size = PAGE_SIZE;

	while (size < wanted && size < s->size)
		size *= 2;
	return size;
}

static void set_buffer(struct sampler *s)
{
	msr_write(s->check, MSR_PEBS_BASE,
		  (u64)s->target | (u64)__builtin_ctzll(s->capacity / PAGE_SIZE));
	msr_write(s->check, MSR_PEBS_INDEX, s->start);
}

static size_t index_of(struct sampler *s)
{
	u64 index = msr_read(s->check, MSR_PEBS_INDEX);

	s->full = index & PEBS_INDEX_FULL;
	return index & PEBS_INDEX_OFFSET;
}

/* Whether the index must reach the threshold or pass it is not documented, so it is set lower. */
static void set_threshold(struct sampler *s, size_t bytes)
{
	s->threshold = bytes ? bytes - PEBS_INDEX_UNIT : 0;
	if (bytes)
		msr_write(s->check, MSR_PEBS_INDEX,
			  index_of(s) | PEBS_INDEX_ENABLE |
				  FIELD_PUT(PEBS_INDEX_THRESHOLD, s->threshold / PEBS_INDEX_UNIT));
}

/* With any number of LBR entries but 8 and 16, a record holds the whole stack. */
static u64 config_of(u32 groups, u32 lbr_entries)
{
	u64 lbr = lbr_entries == 8 ? 1 : lbr_entries == 16 ? 2 : 3;

	return CFG_C_ENABLE | (groups & PEBS_MEMORY ? CFG_C_MEMORY : 0) |
	       (groups & PEBS_REGS ? CFG_C_REGS : 0) | (groups & PEBS_XMM ? CFG_C_XMM : 0) |
	       (groups & PEBS_LBR ? FIELD_PUT(CFG_C_LBR, lbr) : 0) |
	       (groups & PEBS_SNAPSHOT ? CFG_C_SNAPSHOT_GENERAL | CFG_C_SNAPSHOT_FIXED : 0);
}

static void enable(struct sampler *s)
{
	const struct pebs_run *run = &s->run;

	FOR_EACH_PMC(counter, s->expected.snapshot_counters)
		msr_write(s->check, MSR_PMC_CFG_C(counter), CFG_C_IN_SNAPSHOT);
	for (unsigned n = 0; n < counters_in(run) && run->off != OFF_PEBS; n++)
		msr_write(s->check, MSR_PMC_CFG_C(run->counters[n].index),
			  config_of(s->expected.counters[n].groups,
				    run->lbr_shallow ? 0 : run->lbr_entries) |
				  (reset_value(s, &run->counters[n]) & CFG_C_RELOAD));
	FOR_EACH_PMC(index, run->further) {
		const struct pebs_counter counter = pebs_further(run, index);

		msr_write(s->check, MSR_PMC_CFG_C(index),
			  config_of(run->groups, 0) | (reset_value(s, &counter) & CFG_C_RELOAD));
	}
}

static void disable(struct sampler *s)
{
	FOR_EACH_PMC(counter, s->pmu->programmed & s->unit.samplers)
		msr_write(s->check, MSR_PMC_CFG_C(counter), 0);
}

static void rewind(struct sampler *s)
{
	msr_write(s->check, MSR_PEBS_INDEX,
		  msr_read(s->check, MSR_PEBS_INDEX) & ~(PEBS_INDEX_OFFSET | PEBS_INDEX_FULL));
}

static void cycle(struct sampler *s)
{
	const u32 msr = MSR_PMC_CFG_C(s->run.counters[0].index);
	const u64 config = msr_read(s->check, msr);

	msr_write(s->check, msr, 0);
	msr_write(s->check, msr, config);
}

const struct pebs_output pebs_output_arch = {
	.threshold_bit = GLOBAL_STATUS_ARCH_THRESHOLD,
	.slots_unused = 2,
	.open = open_arch,
	.capacity = capacity,
	.set_buffer = set_buffer,
	.set_threshold = set_threshold,
	.enable = enable,
	.disable = disable,
	.index = index_of,
	.rewind = rewind,
	.cycle = cycle,
};
