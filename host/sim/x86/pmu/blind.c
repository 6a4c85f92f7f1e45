/*
 * The blind defect's damage to a PEBS record: it is dropped, repeated, or any one of its bits
 * flips. The report says whether software can know the right value.
 */
#include "host/sim/x86/pmu/record.h"

#define MAX_FIELDS 16
#define ALL UINT64_MAX
#define FLAG_RF SIM_BIT(16)

/* RDTSC brackets a time stamp only as closely as a run is long. */
#define TSC_UNKNOWN_BITS 20

/* Stands for a word in a trial layout, with the word's offset in struct record below it. */
#define MARK (UINT64_C(0xb11dd) << 44)

struct field {
	const char *name;
	const void *start;
	size_t bytes;
	uint64_t knowable; /* bits of each word */
};

#define FIELD(name, member, knowable) ((struct field){ name, &(member), sizeof(member), knowable })

/* The records of an imprecise event belong to no certain instruction. */
static size_t list_fields(const struct pmu *p, const struct record *r, struct field *fields)
{
	const uint64_t if_precise = bits_if(r->cause->mechanism != IMPRECISE, ALL);
	const uint64_t if_saved = bits_if(p->model.capabilities & CAP_REGISTERS, if_precise);
	const bool exact_ip = !has_erratum(p, ERRATUM_EVENTING_IP);
	const struct field list[] = {
		FIELD("eventing IP", r->ip, bits_if(exact_ip, if_precise)),
		FIELD("status", r->status, bits_if(p->model.format >= 3, ~p->sampling_set)),
		FIELD("TSC", r->tsc, bits_if(!p->cpu->id->guest, ~SIM_MASK(TSC_UNKNOWN_BITS))),
		FIELD("data address", r->address, bits_if(r->cause->event->data, ALL)),
		FIELD("data source", r->source, 0),
		FIELD("latency", r->latency, 0),
		FIELD("TSX information", r->tsx, 0),
		FIELD("RIP", r->state.rip, if_precise),
		FIELD("RFLAGS", r->state.rflags, if_precise & ~FLAG_RF),
		FIELD("general registers", r->state.gpr, if_saved),
		FIELD("XMM registers", r->xmm, if_precise),
		FIELD("counter snapshots", r->snapshot, ~SIM_MASK(TSC_UNKNOWN_BITS)),
		FIELD("metrics base", r->metrics_base, 0),
		FIELD("metrics", r->metrics, 0),
		FIELD("LBR entries", r->lbr, ALL),
	};

	G_STATIC_ASSERT(SIM_COUNT(list) <= MAX_FIELDS);
	memcpy(fields, list, sizeof(list));
	return SIM_COUNT(list);
}

/* Lays out a copy whose fields hold marks, with the choices that the record itself will get. */
static void lay_out_marked(struct pmu *p, const struct record *r, const struct field *fields,
			   size_t count, struct layout *out)
{
	const uint64_t random = p->core->random;
	struct record marked = *r;

	for (const struct field *f = fields; f < fields + count; f++) {
		const size_t first = (size_t)((const char *)f->start - (const char *)r);

		for (size_t at = first; at < first + f->bytes; at += sizeof(uint64_t))
			memcpy((char *)&marked + at, &(uint64_t){ MARK | at }, sizeof(uint64_t));
	}
	pebs_lay_out(p, &marked, out);
	p->core->random = random;
}

static void flip_in_field(struct pmu *p, struct record *r, const struct field *f, uint64_t *word,
			  unsigned int bit)
{
	const size_t index = (size_t)(word - (const uint64_t *)f->start);
	const bool is_lbr_info = f->start == r->lbr && index % 3 == 2;

	*word ^= SIM_BIT(bit);
	blind_report(p->core, (f->knowable >> bit & 1) && !is_lbr_info,
		     "PEBS record %u: flipped bit %u of word %zu of the %s",
		     (unsigned int)p->records, bit, index, f->name);
}

/* Of the words that describe the record, the first holds its size and groups. */
static void flip_in_header(struct pmu *p, struct record *r, size_t word, unsigned int bit)
{
	const uint64_t knowable = p->model.arch_pebs
					  ? SIM_MASK(16) | SIM_BIT(31) | ~SIM_MASK(61)
					  : ~bits_if(p->model.retire_latency, SIM_MASK(16) << 32);

	r->damaged_word = word;
	r->damage = SIM_BIT(bit);
	blind_report(p->core, !word && (knowable >> bit & 1),
		     "PEBS record %u: flipped bit %u of word %zu, in a header or reserved",
		     (unsigned int)p->records, bit, word);
}

/* Returns false if it chose a word that is not written. The trace has no header words. */
static bool flip_any_bit(struct pmu *p, struct record *r)
{
	struct field fields[MAX_FIELDS];
	const size_t count = list_fields(p, r, fields);
	const unsigned int bit = (unsigned int)blind_below(64);
	struct layout out;
	size_t word;

	lay_out_marked(p, r, fields, count, &out);
	word = blind_below(out.count);
	if (word - out.skip_at < out.skip_count)
		return false;
	for (const struct field *f = fields; f < fields + count; f++) {
		const size_t at = out.words[word] ^ MARK;

		if (at - (size_t)((const char *)f->start - (const char *)r) < f->bytes) {
			flip_in_field(p, r, f, (uint64_t *)((char *)r + at), bit);
			return true;
		}
	}
	if (p->pebs_enable & PEBS_TO_PT)
		return false;
	flip_in_header(p, r, word, bit);
	return true;
}

unsigned int pebs_blind(struct pmu *p, struct record *r)
{
	const bool countable = !(r->cause->event->raised_by & (EV_SLOW_LOAD | EV_TIMED));
	unsigned int copies;

	if (!pebs_would_land(p, r) || !blind_strikes(p->core))
		return 1;
	if (blind_below(5)) {
		while (!flip_any_bit(p, r))
			;
		return 1;
	}
	copies = blind_below(2) ? 2 : 0;
	blind_report(p->core, copies || countable, "PEBS record %u: %s", (unsigned int)p->records,
		     copies ? "written twice" : "dropped");
	return copies;
}
