/* Single-range and ToPA output (SDM 35.2.7). Bytes reach memory late, as they do on silicon. */
#include "host/sim/x86/pt/unit.h"

#include "host/sim/x86/pmu/pmu.h"

#define TOPA_MAX_ENTRIES (1U << 25)
/* How long before its only region is full a single-entry part raises the PMI. */
#define EARLY_PMI_BYTES 512

void output_drain(struct pt *t)
{
	struct output *out = &t->output;
	struct store store = { out->region.base + out->offset - out->buffered, out->buffer,
			       out->buffered };

	out->buffered = 0;
	if (!store.size || configured(t, CTL_FABRIC_EN) || platform_owns(t, store.address))
		return;
	faults_on_store(t, &store);
	if (store.size && machine_is_ram(store.address))
		machine_write(store.address, store.bytes, store.size);
}

static uint64_t read_entry(struct pt *t, uint32_t index)
{
	const uint64_t address = defects_on_table(t, t->output.table) + UINT64_C(8) * index;
	uint64_t entry = UINT64_MAX;

	if (platform_owns(t, address))
		return platform_entry(t, index);
	if (machine_is_ram(address))
		machine_read(address, &entry, sizeof(entry));
	return faults_on_entry(t, entry);
}

static bool entry_is_well_formed(const struct pt *t, uint64_t entry)
{
	const uint64_t address = entry & ~(TOPA_PAGE - 1);
	const bool single_entry = !(t->caps.outputs & OUT_MULTI_ENTRY);

	if ((entry & TOPA_RESERVED) || entry >> t->cpu->physical_bits)
		return false;
	if (!(entry & TOPA_END))
		return !(address & ((TOPA_PAGE << (entry >> TOPA_SIZE_SHIFT & 15)) - 1)) &&
		       !(single_entry && t->output.index);
	return t->output.index && !(entry & (TOPA_INT | TOPA_STOP)) &&
	       !(single_entry && address != t->output.table);
}

/* Loads the region at `table` and `index`, through any END. False on a malformed entry. */
static bool load_topa_region(struct pt *t)
{
	struct output *out = &t->output;
	struct region *r = &out->region;
	uint64_t entry;

	for (;;) {
		entry = read_entry(t, out->index);
		if (!entry_is_well_formed(t, entry))
			return false;
		if (!(entry & TOPA_END))
			break;
		out->table = entry & ~(TOPA_PAGE - 1);
		out->index = 0;
	}
	r->base = entry & ~(TOPA_PAGE - 1);
	r->size = r->limit = TOPA_PAGE << (entry >> TOPA_SIZE_SHIFT & 15);
	r->stop = entry & TOPA_STOP;
	r->pmi_at = entry & TOPA_INT ? r->size : 0;
	if (r->pmi_at && !(t->caps.outputs & OUT_MULTI_ENTRY))
		r->pmi_at -= EARLY_PMI_BYTES;
	return true;
}

static bool open_topa(struct pt *t)
{
	struct output *out = &t->output;

	out->table = t->config.base;
	out->index = (uint32_t)t->config.ptrs >> 7;
	if ((out->table & (TOPA_PAGE - 1)) || !load_topa_region(t))
		return false;
	return out->offset < out->region.size;
}

static bool open_single_range(struct pt *t)
{
	const uint64_t mask = (uint32_t)t->config.ptrs;

	t->output.region = (struct region){ t->config.base, mask + 1, mask + 1, 0, false };
	return !(mask & (mask + 1)) && !(t->config.base & mask) && t->output.offset <= mask;
}

void output_open(struct pt *t)
{
	struct output *out = &t->output;

	out->total = 0;
	out->offset = t->config.ptrs >> 32;
	if (configured(t, CTL_FABRIC_EN)) {
		/* The trace transport is a sink that no software here can read. */
		out->region = (struct region){ .size = UINT64_MAX, .limit = UINT64_MAX };
	} else if (!(configured(t, CTL_TOPA) ? open_topa(t) : open_single_range(t))) {
		flow_halt(t, STATUS_ERROR);
		return;
	}
	out->open = true;
	faults_on_region(t, &out->region);
}

void output_raise_pmi(struct pt *t)
{
	if (configured(t, CTL_INJECT_ON_ENABLE))
		t->msr.status |= STATUS_PEND_PMI;
	if (faults_on_pmi(t))
		pmu_topa_pmi(t->cpu);
}

static void leave_region(struct pt *t)
{
	struct output *out = &t->output;

	output_drain(t);
	if (out->region.stop) {
		/* 35.2.7.2 calls the offset both the size less one and past the end. */
		if (t->choices.stop_on_last_byte)
			out->offset--;
		flow_halt(t, STATUS_STOPPED);
		return;
	}
	out->offset = 0;
	if (configured(t, CTL_TOPA)) {
		out->index = (out->index + 1) % TOPA_MAX_ENTRIES;
		if (!load_topa_region(t)) {
			flow_halt(t, STATUS_ERROR);
			return;
		}
	}
	faults_on_region(t, &out->region);
}

void output_write(struct pt *t, const uint8_t bytes[PACKET_MAX_BYTES], size_t size)
{
	struct output *out = &t->output;

	/* Most packets are far from every edge. Copying a fixed size avoids a call. */
	if (out->offset + PACKET_MAX_BYTES + EARLY_PMI_BYTES < out->region.limit &&
	    out->buffered + PACKET_MAX_BYTES <= sizeof(out->buffer)) {
		memcpy(out->buffer + out->buffered, bytes, PACKET_MAX_BYTES);
		out->buffered += size;
		out->offset += size;
		out->total += size;
		return;
	}
	while (size && t->trigger_en) {
		const uint64_t start = out->offset;
		const size_t part = MIN(size, out->region.limit - start);
		const bool pmi = start < out->region.pmi_at && start + part >= out->region.pmi_at;

		if (out->buffered + part > sizeof(out->buffer))
			output_drain(t);
		memcpy(out->buffer + out->buffered, bytes, part);
		out->buffered += part;
		out->offset += part;
		out->total += part;
		bytes += part;
		size -= part;
		if (out->offset == out->region.limit)
			leave_region(t);
		if (pmi)
			output_raise_pmi(t);
	}
}

void output_update_registers(struct pt *t)
{
	const struct output *out = &t->output;

	if (configured(t, CTL_FABRIC_EN))
		return;
	if (configured(t, CTL_TOPA)) {
		t->msr.base = out->table;
		t->msr.ptrs = (uint64_t)out->index << 7 | PTRS_LOWER_MASK;
	}
	t->msr.ptrs = (uint32_t)t->msr.ptrs | out->offset << 32;
}

void output_close(struct pt *t)
{
	output_drain(t);
	output_update_registers(t);
	t->output.open = false;
}
