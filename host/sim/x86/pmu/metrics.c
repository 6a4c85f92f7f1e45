/* IA32_PERF_METRICS: each byte is a share of the slots, out of 255 (SDM 21.3.9.3, 21.3.10.1.1). */
#include "host/sim/x86/pmu/defects.h"
#include "host/sim/x86/pmu/unit.h"

#define WHOLE 255

enum metric {
	RETIRING,
	BAD_SPECULATION,
	FRONTEND_BOUND,
	BACKEND_BOUND,

	/* Level 2: a part of each of those. */
	HEAVY_OPERATIONS,
	BRANCH_MISPREDICTS,
	FETCH_LATENCY,
	MEMORY_BOUND,
};

static uint64_t byte_of(uint64_t value, enum metric metric)
{
	return value >> 8 * metric & WHOLE;
}

/* The shares that were written stand for as many slots as fixed counter 3 holds. */
static void resume_from_written(struct pmu *p)
{
	const uint64_t value = p->metrics, total = p->counters[FIXED_SLOTS].value;
	const uint64_t frontend = byte_of(value, FRONTEND_BOUND),
		       backend = byte_of(value, BACKEND_BOUND);
	const uint64_t latency = MIN(byte_of(value, FETCH_LATENCY), frontend);
	const uint64_t memory = MIN(byte_of(value, MEMORY_BOUND), backend);
	const uint64_t shares[SLOT_USES] = {
		[SLOT_RETIRING] = byte_of(value, RETIRING),
		[SLOT_MISPREDICT] = byte_of(value, BAD_SPECULATION),
		[SLOT_FETCH_LATENCY] = latency,
		[SLOT_FETCH_BANDWIDTH] = frontend - latency,
		[SLOT_MEMORY_BOUND] = memory,
		[SLOT_CORE_BOUND] = backend - memory,
	};

	for (size_t i = 0; i < SLOT_USES; i++)
		p->metric_slots[i] = shares[i] * total / WHOLE;
	p->metrics = 0;
}

void metrics_write(struct pmu *p, uint64_t value)
{
	p->metrics = value;
	memset(p->metric_slots, 0, sizeof(p->metric_slots));
}

void metrics_clear(struct pmu *p)
{
	metrics_write(p, 0);
	pmu_load_counter(p, &p->counters[FIXED_SLOTS], 0);
}

void metrics_add(struct pmu *p, const struct span *span)
{
	if (p->metrics)
		resume_from_written(p);
	for (size_t i = 0; i < SLOT_USES; i++)
		p->metric_slots[i] += span->slots[i];
}

uint64_t metrics_read(struct pmu *p)
{
	const uint64_t *slots = p->metric_slots;
	const uint64_t counts[] = {
		[RETIRING] = slots[SLOT_RETIRING],
		[BAD_SPECULATION] = slots[SLOT_MISPREDICT],
		[FRONTEND_BOUND] = slots[SLOT_FETCH_LATENCY] + slots[SLOT_FETCH_BANDWIDTH],
		[BACKEND_BOUND] = slots[SLOT_MEMORY_BOUND] + slots[SLOT_CORE_BOUND],
		[BRANCH_MISPREDICTS] = slots[SLOT_MISPREDICT],
		[FETCH_LATENCY] = slots[SLOT_FETCH_LATENCY],
		[MEMORY_BOUND] = slots[SLOT_MEMORY_BOUND],
	};
	const uint64_t total = counts[RETIRING] + counts[BAD_SPECULATION] + counts[FRONTEND_BOUND] +
			       counts[BACKEND_BOUND];
	const size_t bytes =
		pmu_has(p, TRAIT_METRICS_LEVEL_2) ? SIM_COUNT(counts) : HEAVY_OPERATIONS;
	const uint64_t rounding = p->habits.rounds_metrics_down ? 0 : total / 2;
	uint64_t value = p->metrics;

	for (size_t i = 0; total && i < bytes; i++)
		value |= (WHOLE * counts[i] + rounding) / total << 8 * i;
	return FAULTY(p, AT_METRICS, value);
}
