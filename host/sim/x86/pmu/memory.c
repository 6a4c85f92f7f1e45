#include "host/sim/x86/pmu/memory.h"

#include "host/sim/x86/pmu/events.h"

#define LINE_BITS 6
#define PAGE_BITS 12

/* 32 KiB, 256 KiB and 2 MiB; 1,024 pages. */
#define L1_SETS 64
#define L2_SETS 512
#define L3_SETS 4096
#define TLB_SETS 128

#define WALK_CYCLES 30
#define LOCK_CYCLES 18

#define CR4_LA57 SIM_BIT(12)
#define ENTRY_PRESENT SIM_BIT(0)
#define ENTRY_WRITABLE SIM_BIT(1)
#define ENTRY_ACCESSED SIM_BIT(5)
#define ENTRY_DIRTY SIM_BIT(6)
#define ENTRY_LARGE SIM_BIT(7)
#define ENTRY_ADDRESS (SIM_MASK(40) << PAGE_BITS)

static void cache_empty(struct cache *cache, uint64_t set_count)
{
	if (!cache->sets)
		*cache = (struct cache){ 0, set_count, g_new0(struct cache_set, set_count) };
	cache->epoch++;
}

/* Keys are stored plus one, so that zero is a free way. */
static inline uint64_t *cache_find(struct cache *cache, uint64_t key, unsigned int *way)
{
	struct cache_set *set = &cache->sets[key & (cache->set_count - 1)];

	if (set->epoch != cache->epoch)
		*set = (struct cache_set){ .epoch = cache->epoch };
	for (*way = 0; *way < CACHE_WAYS && set->tags[*way] != key + 1; ++*way)
		;
	return set->tags;
}

/* Brings the key in, and says whether it was there. */
static inline bool cache_touch(struct cache *cache, uint64_t key)
{
	unsigned int way;
	uint64_t *tags = cache_find(cache, key, &way);

	if (way) {
		memmove(tags + 1, tags, MIN(way, CACHE_WAYS - 1) * sizeof(*tags));
		tags[0] = key + 1;
	}
	return way < CACHE_WAYS;
}

static void cache_drop(struct cache *cache, uint64_t key)
{
	unsigned int way;
	uint64_t *tags = cache_find(cache, key, &way);

	if (way < CACHE_WAYS)
		tags[way] = 0;
}

static void empty_caches(struct memory *m)
{
	cache_empty(&m->l1, L1_SETS);
	cache_empty(&m->l2, L2_SETS);
	cache_empty(&m->l3, L3_SETS);
}

void memory_forget(struct memory *m)
{
	empty_caches(m);
	cache_empty(&m->tlb, TLB_SETS);
}

void memory_forget_mappings(struct memory *m)
{
	memset(m->recent, 0, sizeof(m->recent));
}

void memory_init(struct memory *m, struct x86_cpu *cpu)
{
	m->cpu = cpu;
	m->noisy = vary_habit(&cpu->core, "cache noise", 2);
	m->prefetches = vary_habit(&cpu->core, "cache prefetch", 2);
}

void memory_free(struct memory *m)
{
	g_free(m->l1.sets);
	g_free(m->l2.sets);
	g_free(m->l3.sets);
	g_free(m->tlb.sets);
}

/* Outside long mode, and in a nested guest, the flags are not looked at. */
static struct mapping walk(struct memory *m, uint64_t linear)
{
	const uint64_t needed = ENTRY_PRESENT | ENTRY_WRITABLE | ENTRY_ACCESSED;
	struct mapping found = { .page_bits = PAGE_BITS, .ready = true };
	unsigned int bits = machine_x86_cr(m->cpu, 4) & CR4_LA57 ? 48 : 39;
	uint64_t entry = m->cpu->step.before.cr3;

	if (!m->cpu->step.before.long_mode || m->cpu->step.before.guest) {
		found.ready = machine_translate(&m->cpu->core, linear, &found.physical);
		return found;
	}
	for (;; bits -= 9) {
		machine_read((entry & ENTRY_ADDRESS) + 8 * (linear >> bits & 511), &entry,
			     sizeof(entry));
		found.ready &= (entry & needed) == needed;
		if (!(entry & ENTRY_PRESENT))
			return found;
		if (bits == PAGE_BITS || (bits <= 30 && (entry & ENTRY_LARGE)))
			break;
	}
	found.ready &= (entry & ENTRY_DIRTY) && linear == x86_canonical(m->cpu, linear);
	found.physical = (entry & ENTRY_ADDRESS & ~SIM_MASK(bits)) | (linear & SIM_MASK(bits));
	found.page_bits = bits;
	return found;
}

bool memory_ready(struct memory *m, unsigned int slot, uint64_t linear, uint64_t *physical)
{
	const uint64_t page = linear & ~SIM_MASK(PAGE_BITS), cr3 = m->cpu->step.before.cr3;

	if (!m->recent[slot].mapping.ready || m->recent[slot].page != page ||
	    m->recent[slot].cr3 != cr3) {
		m->recent[slot].cr3 = cr3;
		m->recent[slot].page = page;
		m->recent[slot].mapping = walk(m, page);
	}
	*physical = m->recent[slot].mapping.physical + (linear - page);
	return m->recent[slot].mapping.ready;
}

static uint64_t tlb_key(uint64_t address, unsigned int page_bits)
{
	return address >> page_bits | (uint64_t)page_bits << 56;
}

static struct translation *translation_of(struct memory *m, uint64_t address)
{
	return &m->translations[(address >> PAGE_BITS) % SIM_COUNT(m->translations)];
}

static const struct mapping *translate(struct memory *m, uint64_t address)
{
	const uint64_t page = address & ~SIM_MASK(PAGE_BITS), epoch = m->tlb.epoch;
	struct translation *t = translation_of(m, address);

	if (t->page != page || t->epoch != epoch)
		*t = (struct translation){ page, epoch, walk(m, page) };
	return &t->mapping;
}

static uint64_t line_of(const struct mapping *page, uint64_t address)
{
	return (page->physical | (address & SIM_MASK(PAGE_BITS))) >> LINE_BITS;
}

static void drop_page(struct memory *m, uint64_t address)
{
	translation_of(m, address)->epoch = 0;
	for (unsigned int bits = PAGE_BITS; bits <= 30; bits += 9)
		cache_drop(&m->tlb, tlb_key(address, bits));
}

static enum level fetch_line(struct memory *m, uint64_t line)
{
	if (cache_touch(&m->l1, line))
		return LEVEL_L1;
	if (cache_touch(&m->l2, line))
		return LEVEL_L2;
	return cache_touch(&m->l3, line) ? LEVEL_L3 : LEVEL_DRAM;
}

/* Prefetchers, speculation and the other thread make every outcome a matter of odds. */
static void blur(struct memory *m, struct access *a)
{
	if (m->prefetches && a->streamed && vary_one_in(&m->cpu->core, 2))
		a->level = (enum level)vary_below(&m->cpu->core, LEVEL_L3);
	if (m->noisy && vary_one_in(&m->cpu->core, 32))
		a->level = (enum level)vary_below(&m->cpu->core, LEVEL_DRAM);
	if (m->noisy && vary_one_in(&m->cpu->core, a->tlb_miss ? 16 : 128))
		a->tlb_miss = !a->tlb_miss;
}

static struct access reach(struct memory *m, uint64_t address, bool locked)
{
	static const unsigned int cycles[] = { 5, 24, 14, 50, 240 };
	const struct mapping *page = translate(m, address);
	struct access a = { .address = address, .locked = locked };

	/* A large page takes one entry, as on silicon. */
	a.tlb_miss = !cache_touch(&m->tlb, tlb_key(address, page->page_bits));
	a.level = fetch_line(m, line_of(page, address));
	a.physical = page->physical | (address & SIM_MASK(PAGE_BITS));
	a.page_bits = page->page_bits;
	if (a.level != LEVEL_L1) {
		a.streamed = address >> LINE_BITS == m->last_miss + 1;
		m->last_miss = address >> LINE_BITS;
	}
	if (m->cpu->core.vary)
		blur(m, &a);
	a.cache_latency = cycles[a.level];
	if (a.level != LEVEL_L1)
		a.cache_latency +=
			(unsigned int)(sim_random(&m->cpu->core) % (a.cache_latency / 2));
	a.latency = a.cache_latency + (a.tlb_miss ? WALK_CYCLES : 0) + (locked ? LOCK_CYCLES : 0);
	/* A near source can come with a long latency (SDM Table 21-97). */
	if (m->noisy && vary_one_in(&m->cpu->core, 256))
		a.latency += (unsigned int)vary_below(&m->cpu->core, 400);
	return a;
}

static void drop_line(struct memory *m, uint64_t address)
{
	const uint64_t line = line_of(translate(m, address), address);

	cache_drop(&m->l1, line);
	cache_drop(&m->l2, line);
	cache_drop(&m->l3, line);
}

static uint32_t load_or_store(struct memory *m, const struct x86_access *operand, uint16_t flags)
{
	const struct access a = reach(m, operand->address, flags & X86_LOCKED);
	const bool split =
		(operand->address & SIM_MASK(LINE_BITS)) + operand->size > SIM_BIT(LINE_BITS);
	uint32_t raised = 0;

	if (operand->load) {
		m->load = a;
		raised |= EV_LOAD | (uint32_t)EV_FROM_L1 << a.level | (split ? EV_SPLIT_LOAD : 0) |
			  (a.tlb_miss ? EV_TLB_LOAD : 0) | (a.locked ? EV_LOCKED_LOAD : 0);
	}
	if (operand->store) {
		m->store = a;
		raised |= EV_STORE | (split ? EV_SPLIT_STORE : 0) | (a.tlb_miss ? EV_TLB_STORE : 0);
	}
	if (operand->store && (flags & X86_NON_TEMPORAL))
		drop_line(m, operand->address);
	return raised;
}

static bool flushes_tlb(const struct x86_insn *insn)
{
	return (insn->flags & X86_WRITES_CR3) || insn->mnemonic == ZYDIS_MNEMONIC_INVPCID ||
	       ((insn->flags & X86_CHANGES_CONTEXT) && insn->mnemonic == ZYDIS_MNEMONIC_MOV &&
		insn->reg == X86_NO_REGISTER);
}

uint32_t memory_step(struct memory *m, const struct x86_step *step)
{
	const struct x86_insn *insn = step->insn;
	uint32_t raised = 0;

	for (const struct x86_access *a = step->access; a < step->access + step->access_count;
	     a++) {
		if (a->load || a->store)
			raised |= load_or_store(m, a, insn->flags);
		else if (insn->flags & X86_FLUSHES_LINE)
			drop_line(m, a->address);
		else if (insn->flags & X86_PREFETCHES)
			reach(m, a->address, false);
		else if (insn->mnemonic == ZYDIS_MNEMONIC_INVLPG)
			drop_page(m, a->address);
	}
	if (insn->mnemonic == ZYDIS_MNEMONIC_WBINVD)
		empty_caches(m);
	else if (flushes_tlb(insn))
		cache_empty(&m->tlb, TLB_SETS);
	return raised;
}
