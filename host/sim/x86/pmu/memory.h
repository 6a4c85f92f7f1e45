/*
 * Three levels of cache and a second-level TLB, so that a record's status bits and latency follow
 * from the workload. They belong to one logical processor.
 */
#ifndef SIM_X86_PMU_MEMORY_H
#define SIM_X86_PMU_MEMORY_H

#include "host/sim/x86/cpu.h"

enum level {
	LEVEL_L1,
	LEVEL_FILL_BUFFER,
	LEVEL_L2,
	LEVEL_L3,
	LEVEL_DRAM
};

struct access {
	uint64_t address, physical;
	unsigned int page_bits;
	enum level level;
	bool tlb_miss, locked;
	bool streamed; /* a miss just after one on the line before, which costs no time */
	unsigned int cache_latency, latency;
};

#define CACHE_WAYS 8

/* A set holds tags, the most recently used first. It is empty unless its epoch is the cache's. */
struct cache_set {
	uint64_t epoch;
	uint64_t tags[CACHE_WAYS];
};

struct cache {
	uint64_t epoch, set_count;
	struct cache_set *sets;
};

struct mapping {
	uint64_t physical;
	unsigned int page_bits;
	bool ready; /* writable, accessed and dirty */
};

/* Spares a walk for each access. Valid while its epoch is the TLB's. */
struct translation {
	uint64_t page, epoch;
	struct mapping mapping;
};

struct memory {
	struct x86_cpu *cpu;
	bool noisy, prefetches; /* habits under --vary */
	struct cache l1, l2, l3, tlb;
	struct translation translations[64];
	uint64_t last_miss;	   /* a line number */
	struct access load, store; /* the last of each */

	/* The debug store's pages. */
	struct {
		uint64_t cr3, page;
		struct mapping mapping;
	} recent[2];
};

static inline uint64_t x86_canonical(const struct x86_cpu *cpu, uint64_t address)
{
	const unsigned int spare = 64 - cpu->linear_bits;

	return (uint64_t)((int64_t)(address << spare) >> spare);
}

void memory_init(struct memory *m, struct x86_cpu *cpu);
void memory_free(struct memory *m);
void memory_forget(struct memory *m);
void memory_forget_mappings(struct memory *m);

/* Plays an instruction's accesses and flushes. Returns its enum pmu_event bits. */
uint32_t memory_step(struct memory *m, const struct x86_step *step);

/* False unless the debug store may use this address (SDM 19.4.9.2). `slot` is 0 or 1. */
bool memory_ready(struct memory *m, unsigned int slot, uint64_t linear, uint64_t *physical);

#endif
