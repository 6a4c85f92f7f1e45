/* Where records go: the debug store (SDM 19.4.9), the architectural buffer, or the trace. */
#include "host/sim/coverage.h"
#include "host/sim/x86/pmu/defects.h"
#include "host/sim/x86/pmu/record.h"
#include "host/sim/x86/pt/pt.h"

#define PAGE_BYTES 4096
#define BTS_PREDICTED SIM_BIT(4)

enum {
	MANAGEMENT_PAGE,
	BUFFER_PAGE
};

struct ds_buffer {
	uint64_t base, index, maximum, threshold;
};

/* The manual promises nothing where an access would fault or set a flag, so nothing happens. */
static bool ds_access(struct pmu *p, unsigned int slot, uint64_t linear, void *data, size_t size,
		      bool write)
{
	for (size_t done = 0, part; done < size; done += part) {
		uint64_t physical;

		part = MIN(size - done, PAGE_BYTES - (linear + done) % PAGE_BYTES);
		if (!memory_ready(&p->pipeline.memory, slot,
				  FAULTY(p, AT_STORE_ADDRESS, linear + done), &physical)) {
			pmu_complain(
				p, "a page of the debug store is not writable, accessed and dirty");
			return false;
		}
		if (write)
			machine_write(physical, (char *)data + done, part);
		else
			machine_read(physical, (char *)data + done, part);
	}
	return true;
}

static bool read_buffer(struct pmu *p, uint64_t offset, struct ds_buffer *b)
{
	return ds_access(p, MANAGEMENT_PAGE, p->ds_area + offset, b, sizeof(*b), false);
}

static void write_index(struct pmu *p, uint64_t offset, uint64_t index)
{
	ds_access(p, MANAGEMENT_PAGE, p->ds_area + offset + offsetof(struct ds_buffer, index),
		  &index, sizeof(index), true);
}

static bool has_room(const struct ds_buffer *b, uint64_t bytes)
{
	return b->index <= b->maximum && b->maximum - b->index >= bytes;
}

/* Core 2 and Atom do not say whether a branch was predicted (SDM 19.4.9.1). */
static uint64_t bts_flags(struct pmu *p, const struct branch *b)
{
	if (pmu_has(p, TRAIT_ATOM) || pmu_has(p, TRAIT_FRONT_SIDE_BUS))
		return 0;
	if (has_erratum(p, ERRATUM_BTS_PREDICTED))
		return bits_if(pmu_one_in(p, 2), BTS_PREDICTED);
	return bits_if(!(b->kind & EV_MISPREDICT), BTS_PREDICTED);
}

/* SDM 19.4.9.3. The threshold interrupts whether or not the buffer is circular. */
void bts_store(struct pmu *p, const struct branch *branch)
{
	uint64_t record[] = { branch->from_base + branch->from, branch->to_base + branch->to,
			      bts_flags(p, branch) };
	const bool wraps = FAULTY(p, AT_BTS_WRAPS, !(p->debugctl & DEBUG_BTINT));
	const uint64_t room = FAULTY(p, AT_BTS_ROOM, sizeof(record));
	struct ds_buffer b;
	uint64_t end;

	if (!read_buffer(p, DS_BTS, &b))
		return;
	if (wraps && !has_room(&b, room))
		b.index = b.base;
	if (!has_room(&b, room) ||
	    !ds_access(p, BUFFER_PAGE, b.index, record, sizeof(record), true))
		return;
	end = b.index += sizeof(record);
	if (wraps && p->habits.bts_wraps_early && !has_room(&b, room))
		b.index = b.base;
	write_index(p, DS_BTS, b.index);
	if (end >= FAULTY(p, AT_BTS_THRESHOLD, b.threshold)) {
		p->status |= bits_if(p->habits.bts_sets_status, STATUS_BUFFER);
		pmu_signal(p, PMI_BTS);
	}
}

uint64_t pebs_buffer_size(struct pmu *p)
{
	struct ds_buffer b;

	return read_buffer(p, DS_PEBS, &b) ? b.maximum - b.base : 0;
}

bool pebs_buffer_is_empty(struct pmu *p)
{
	struct ds_buffer b;

	if (p->model.arch_pebs)
		return !(p->pebs_index & INDEX_OFFSET);
	return (p->pebs_enable & PEBS_TO_PT) || !read_buffer(p, DS_PEBS, &b) || b.index == b.base;
}

static void signal_threshold(struct pmu *p, uint64_t status_bit)
{
	if (p->habits.interrupts_once && (p->status & status_bit))
		return;
	if (!has_erratum(p, ERRATUM_MEROM) || (p->debugctl & DEBUG_FREEZE_PERFMON))
		p->status |= FAULTY(p, AT_THRESHOLD_STATUS, status_bit);
	if (FAULTY(p, AT_THRESHOLD_PMI, true))
		pmu_signal(p, PMI_PEBS);
}

static void note_record(struct pmu *p, const struct record *r, uint64_t size, bool first)
{
	if (p->model.format && !(r->status & r->counters))
		SIM_MET(p->core, "pebs-zero-status");
	if (!first && size != p->last_size)
		SIM_MET(p->core, "pebs-mixed-sizes");
	p->last_size = size;
}

/* Store latency beside another sampling counter needs room for two records (SDM 21.9.8). */
static uint64_t room_needed(const struct pmu *p, const struct record *r, uint64_t size)
{
	const struct event_row *event = r->cause->event;

	if (pmu_has(p, TRAIT_AUX_EVENT) && event->code == 0xcd && event->umask == 2 &&
	    (p->pebs_enable & ~SIM_BIT(0)))
		size *= 2;
	return size + p->habits.spares_last_slot;
}

static bool write_to_debug_store(struct pmu *p, const struct record *r, struct layout *out)
{
	const uint64_t size = 8 * out->count;
	struct ds_buffer b;

	if (!read_buffer(p, DS_PEBS, &b))
		return false;
	/* SDM 21.5.3.1.3. */
	if (pmu_has(p, TRAIT_CHECKS_BOUNDS) && (b.index < b.base || b.index > b.maximum)) {
		p->status |= FAULTY(p, AT_BOUNDS_STATUS, STATUS_BUFFER);
		return false;
	}
	if (!FAULTY_AT(p, AT_HAS_ROOM, b.maximum - b.index,
		       has_room(&b, room_needed(p, r, size)))) {
		if (has_erratum(p, ERRATUM_PMI_WHEN_FULL) && b.index >= b.threshold &&
		    vary_one_in(p->core, 8))
			pmu_signal(p, PMI_PEBS);
		if (FAULTY(p, AT_WRAPS, false))
			write_index(p, DS_PEBS, b.base);
		return !p->habits.stalls_when_full;
	}
	if (!ds_access(p, BUFFER_PAGE, b.index, out->words,
		       FAULTY_AT(p, AT_BYTES_WRITTEN, b.maximum - b.index, size), true))
		return false;
	note_record(p, r, size, b.index == b.base);
	b.index += FAULTY(p, AT_INDEX_STEP, size);
	write_index(p, DS_PEBS, b.index);
	if (b.index >= FAULTY_AT(p, AT_THRESHOLD, size, b.threshold))
		signal_threshold(p, STATUS_BUFFER);
	return true;
}

static uint64_t physical_capacity(const struct pmu *p)
{
	return (uint64_t)PAGE_BYTES << (p->pebs_base & BASE_SIZE);
}

static void write_to_physical_buffer(struct pmu *p, const struct record *r, struct layout *out)
{
	const uint64_t capacity = physical_capacity(p);
	const uint64_t threshold = 16 * SIM_FIELD(p->pebs_index, 58, 36), size = 8 * out->count;
	uint64_t offset = p->pebs_index & INDEX_OFFSET;
	const uint64_t address = FAULTY(p, AT_STORE_ADDRESS, (p->pebs_base & ~BASE_SIZE) + offset);

	if (!FAULTY_AT(p, AT_HAS_ROOM, capacity - offset,
		       !(p->pebs_index & INDEX_FULL) && offset + size <= capacity)) {
		p->pebs_index |= FAULTY(p, AT_FULL_FLAG, INDEX_FULL);
		if (FAULTY(p, AT_WRAPS, false))
			p->pebs_index &= ~(INDEX_OFFSET | INDEX_FULL);
		return;
	}
	if (out->skip_count)
		machine_read(address + 8 * out->skip_at, out->words + out->skip_at,
			     8 * out->skip_count);
	machine_write(address, out->words, FAULTY_AT(p, AT_BYTES_WRITTEN, capacity - offset, size));
	note_record(p, r, size, !offset);
	offset += FAULTY(p, AT_INDEX_STEP, size);
	p->pebs_index = (p->pebs_index & ~INDEX_OFFSET) | (offset & INDEX_OFFSET);
	if ((p->pebs_index & INDEX_THRESHOLD_EN) &&
	    offset >= FAULTY_AT(p, AT_THRESHOLD, size, threshold))
		signal_threshold(p, STATUS_ARCH_PEBS);
}

bool pebs_would_land(struct pmu *p, const struct record *r)
{
	const uint64_t random = p->core->random;
	struct ds_buffer b;
	struct layout out;

	if (p->pebs_enable & PEBS_TO_PT)
		return tracer_active(p->cpu);
	pebs_lay_out(p, r, &out);
	p->core->random = random;
	if (p->model.arch_pebs)
		return !(p->pebs_index & INDEX_FULL) &&
		       (p->pebs_index & INDEX_OFFSET) + 16 * out.count <= physical_capacity(p);
	return read_buffer(p, DS_PEBS, &b) && b.index >= b.base && has_room(&b, 16 * out.count);
}

bool pebs_write(struct pmu *p, const struct record *r)
{
	const uint64_t output = FAULTY(p, AT_OUTPUT, p->pebs_enable);
	bool reloads = true;
	struct layout out;

	p->records++;
	if (output & PEBS_TO_PT) {
		pebs_send_to_trace(p, r);
	} else {
		pebs_lay_out(p, r, &out);
		out.words[out.count] = 0;
		out.words[r->damaged_word] ^= r->damage;
		if (p->model.arch_pebs)
			write_to_physical_buffer(p, r, &out);
		else
			reloads = write_to_debug_store(p, r, &out);
	}
	if (output & PEBS_PMI_EACH_RECORD)
		pmu_signal(p, PMI_PEBS);
	return reloads;
}

uint64_t pebs_reset_value(struct pmu *p, const struct counter *c)
{
	const uint64_t number = FAULTY(p, AT_RESET_SLOT, c->number);
	const uint64_t general_slots = p->model.format >= 5 ? 32 : 8;
	const uint64_t slot = number < FIXED ? number : general_slots + number - FIXED;
	uint64_t value = 0;

	if (p->model.arch_pebs)
		return p->counters[number].cfg_c | ~CFG_C_RELOAD;
	if (FAULTY(p, AT_RELOAD_FROM_MSR, p->pebs_enable & PEBS_TO_PT))
		return p->counters[number].reload;
	ds_access(p, MANAGEMENT_PAGE, p->ds_area + DS_RESET + 8 * slot, &value, sizeof(value),
		  false);
	return value;
}
