/* Finds where in the loop each record was taken, and verifies its basic fields and registers. */
#include "arch/x86/pebs/verify_internal.h"

#define RARE_GROUPS (PEBS_XMM | PEBS_LBR | PEBS_SNAPSHOT)

void pebs_model_build(struct loop_model *model, const struct loop_job *job, unsigned format)
{
	u8 places[LOOP_GPRS];

	for (unsigned reg = 0; reg < LOOP_GPRS; reg++)
		places[reg] = (u8)pebs_gpr_place(format, reg);
	loop_model_build(model, job, places);
}

static bool find_site(struct verifier *v, const struct pebs_record *record, struct place *place)
{
	const struct loop_model *model = v->model;
	bool has_rip = record->has & PEBS_REGS;
	u64 ip = pebs_get(record, has_rip ? PEBS_AT_RIP : PEBS_AT_IP);
	const struct loop_site *site = site_at(model, ip);

	if (!site) {
		WRONG_VALUE(v, ip, model->code, model->sites[model->count - 1].ip, true,
			    "%s is not that of an instruction of the loop",
			    has_rip ? "RIP" : "the eventing IP");
		return false;
	}
	place->state = place->event = site;
	if (has_rip) { /* which names the next instruction */
		place->state = (site == model->sites ? site + model->count : site) - 1;
		place->event = v->expected->fault_like ? site : place->state;
	}
	return true;
}

/* RCX tells the iteration, and so do XMM0 and a data address. Otherwise the period must. */
static bool find_iteration(struct verifier *v, const struct pebs_record *record, unsigned n,
			   struct place *place)
{
	const struct loop_model *model = v->model;
	const struct pebs_expected *e = v->expected;

	if (record->has & PEBS_REGS && !e->no_registers) {
		size_t word = pebs_gpr_place(e->format, LOOP_COUNT);
		u64 rcx = pebs_word(record, PEBS_AT_GPRS, word);
		u64 first = pair_word(place->state->gprs, word);

		place->iteration = rcx - first;
		return place->iteration < model->iterations ||
		       WRONG_VALUE(v, rcx, first, first + model->iterations - 1, true,
				   "rcx, which counts the loop's iterations");
	}
	if (record->has & PEBS_XMM && model->sites[model->count - 1].xmm_done) {
		place->iteration = pebs_word(record, PEBS_AT_XMM, 0) - model->job->xmm[0] -
				   (place->state->xmm_done & 1);
		return place->iteration < model->iterations ||
		       WRONG_VALUE(v, place->iteration, 0, model->iterations - 1, false,
				   "the iteration, as XMM0 counts it");
	}
	if (record->has & PEBS_MEMORY && e->counters[n].address && e->counter_count == 1) {
		place->iteration = (pebs_get(record, PEBS_AT_ADDRESS) - place->event->address) /
				   model->pointer_stride;
		if (place->iteration < model->iterations)
			return true;
	}
	place->iteration = infer_iteration(v, n, *place);
	place->told = false;
	return place->iteration < model->iterations ||
	       WRONG(v,
		     "a record too many: the loop had ended before " COUNTER_NAME " was due again",
		     COUNTER_ARGS(e->counters[n].index));
}

static u64 flags_at(const struct verifier *v, struct place place)
{
	return v->expected->flags | loop_model_flags(v->model, place.state, place.iteration);
}

static bool state_matches(const struct verifier *v, const struct pebs_record *record,
			  struct place place)
{
	const loose_pair *seen = (const loose_pair *)(record->bytes + record->at[PEBS_AT_GPRS]);
	word_pair differs = register_differences(v->model, place.state, place.iteration, seen);

	return !(differs[0] | differs[1]) &&
	       (pebs_get(record, PEBS_AT_FLAGS) & ~RFLAGS_RESUME) == flags_at(v, place);
}

static bool say_wrong_state(struct verifier *v, const struct pebs_record *record,
			    struct place place)
{
	for (unsigned reg = 0; reg < LOOP_GPRS; reg++) {
		unsigned word = pebs_gpr_place(v->expected->format, reg);
		u64 value = pair_word(place.state->gprs, word) +
			    place.iteration * pair_word(v->model->strides, word);

		if (!VERIFY(v, pebs_word(record, PEBS_AT_GPRS, word), value,
			    "%s after the instruction at 0x%llx", pebs_gpr_name(reg),
			    place.state->ip))
			return false;
	}
	return VERIFY(v, pebs_get(record, PEBS_AT_FLAGS) & ~RFLAGS_RESUME, flags_at(v, place),
		      "RFLAGS after the instruction at 0x%llx", place.state->ip);
}

/*
 * Format 0 may show the next instruction's work in part (19.4.9). As each changes one register or
 * the flags, that is all of it or none.
 */
static bool is_one_ahead(const struct verifier *v, const struct pebs_record *record,
			 struct place *place)
{
	const struct loop_site *next =
		&v->model->sites[place->state->so_far[LOOP_INSTRUCTIONS] % v->model->count];
	size_t rcx = pebs_gpr_place(0, LOOP_COUNT);
	u64 iteration = pebs_word(record, PEBS_AT_GPRS, rcx) - pair_word(next->gprs, rcx);

	if (!state_matches(v, record, (struct place){ next, next, iteration, true }))
		return false;
	place->iteration = iteration - (next < place->state);
	return true;
}

static bool verify_state(struct verifier *v, const struct pebs_record *record,
			 const struct counter_expected *c, struct place *place)
{
	if (!(record->has & PEBS_REGS))
		return true;
	if (record->has & PEBS_HAS_IP && !c->unknown_event) {
		u64 ip = pebs_get(record, PEBS_AT_IP);

		if (ip != place->event->ip && !is_excused(v, c, ALLOW_WRONG_EVENTING_IP))
			return VERIFY(v, ip, place->event->ip,
				      "the eventing IP, where RIP is 0x%llx", place->state->next);
	}
	if (v->expected->no_registers || (!v->expected->format && is_one_ahead(v, record, place)))
		return true;
	return state_matches(v, record, *place) || say_wrong_state(v, record, *place);
}

/* Gives the bits of the counters that may have caused the record. */
static bool find_counters(struct verifier *v, const struct pebs_record *record, u64 *named)
{
	u64 field = record->has & PEBS_HAS_COUNTERS ? pebs_get(record, PEBS_AT_COUNTERS) : 0;

	*named = field & v->sampling;
	if (record->has & PEBS_HAS_TSC)
		return (*named && *named == field) ||
		       WRONG_VALUE(
			       v, field, v->sampling, v->sampling, true,
			       "the Applicable Counters field, a bit for each counter that sampled");
	if (!(field & (GENERAL_COUNTERS | FIXED_COUNTERS))) /* Linux allows for that too */
		*named = v->sampling;
	return (*named && !(field & ~v->expected->status_bits)) ||
	       WRONG_VALUE(v, field, v->sampling, v->sampling, true,
			   "the record's copy of IA32_PERF_GLOBAL_STATUS");
}

static bool verify_layout(struct verifier *v, const struct pebs_record *record,
			  const struct counter_expected *c)
{
	const struct pebs_expected *e = v->expected;
	u32 optional = e->lbr_empty && e->format == PEBS_FORMAT_ARCH ? PEBS_LBR : 0;

	return VERIFY(v, le64(record->bytes) & e->header_mask, c->header,
		      "the first word, with the size in bits 63:48 and the groups below") &&
	       VERIFY(v, record->has & PEBS_GROUPS & ~optional, c->groups & ~optional,
		      "the groups (1 memory, 2 registers, 4 XMM, 8 LBR, 0x10 counters)");
}

static bool verify_time(struct verifier *v, const struct pebs_record *record)
{
	u64 tsc = pebs_get(record, PEBS_AT_TSC);

	if (!VERIFY_RANGE(v, tsc, v->tsc_low, v->expected->tsc_high,
			  "the TSC, which must lie between %s and RDTSC after the run",
			  v->summary->records ? "the last record's" : "RDTSC before"))
		return false;
	/* Two counters may trigger on one instruction. */
	v->tsc_low = tsc + (v->expected->counter_count == 1);
	v->summary->tsc_last = tsc;
	return true;
}

static void note_retire_latency(struct verifier *v, const struct pebs_record *record)
{
	int cycles = pebs_retire_latency(v->expected->format, record);

	if (cycles >= 0)
		latencies_add(&v->summary->retire, (u64)cycles);
}

/* Of the counters that a record names, the one with the most groups decides its layout. */
static unsigned leading_counter(const struct pebs_expected *e, u64 named)
{
	const struct counter_expected *c = e->counters;

	if (e->counter_count == 1 || !(named & BIT(c[1].index)))
		return 0;
	return !(named & BIT(c[0].index)) || c[1].groups > c[0].groups;
}

static bool verify_record(struct verifier *v, const struct pebs_record *record)
{
	const bool shared = v->expected->counter_count > 1;
	struct place place = { .told = true };
	u64 named;

	if (!find_counters(v, record, &named))
		return false;

	unsigned n = leading_counter(v->expected, named);
	const struct counter_expected *c = &v->expected->counters[n];

	if (!verify_layout(v, record, c) || !find_site(v, record, &place) ||
	    !find_iteration(v, record, n, &place) || !verify_state(v, record, c, &place))
		return false;
	if (record->has & RARE_GROUPS && !verify_rare_groups(v, record, place))
		return false;
	if (shared && !verify_shared_gaps(v, record, named, place, &c))
		return false;
	if (!shared && !raises(c, place) && !is_excused(v, c, ALLOW_LATE_STATE))
		return WRONG(v, "%s were sampled, but the instruction at 0x%llx is not one",
			     event_words(c), place.event->ip);
	if (record->has & PEBS_MEMORY && c && raises(c, place) &&
	    !verify_memory(v, record, c, place))
		return false;
	if (record->has & PEBS_HAS_TSC && !verify_time(v, record))
		return false;
	if (v->expected->retire_latency)
		note_retire_latency(v, record);
	return shared || verify_gap(v, 0, place);
}

/* Returns PEBS_OK if it stopped at a wrong record. */
static enum pebs_result verify_records(struct verifier *v, struct pebs_reader *reader)
{
	struct pebs_summary *sum = v->summary;
	u64 fast_from = fast_prepare(v) ? 0 : ~0ULL;
	enum pebs_result result;

	while ((result = pebs_next(reader)) == PEBS_OK) {
		if (!verify_record(v, &reader->record) && !is_after_loop(v, &reader->record))
			break;
		sum->excused += v->excused;
		v->excused = false;
		if (!sum->records++)
			sum->tsc_first = sum->tsc_last;
		if (sum->records < fast_from || v->records_after_loop)
			continue;
		while (fast_pass(v, reader))
			;
		fast_from = sum->records + FAST_BATCH;
	}
	return result;
}

bool pebs_verify(const struct pebs_expected *expected, const u8 *bytes, size_t size,
		 struct pebs_summary *summary, struct mismatch *mismatch)
{
	struct verifier v = { expected, expected->model, summary, mismatch,
			      .tsc_low = expected->tsc_low };
	struct pebs_reader reader;

	*summary = (struct pebs_summary){ .gap_min = ~0ULL };
	for (unsigned n = 0; n < expected->counter_count; n++) {
		const struct counter_expected *c = &expected->counters[n];

		v.sampling |= BIT(c->index);
		v.reloads[n].latest = (s64)c->first - c->period;
		v.reloads[n].earliest = v.reloads[n].latest - c->overhead;
	}
	pebs_reader_init(&reader, expected->format, bytes, size);

	enum pebs_result result = verify_records(&v, &reader);
	bool right = result == PEBS_END;

	if (result != PEBS_OK && !right)
		WRONG(&v, "read as format %u, %s", expected->format, pebs_result_text(result));
	for (unsigned n = 0; n < expected->counter_count && right; n++)
		right = verify_end(&v, n);
	mismatch->offset = result == PEBS_END ? size : (size_t)(reader.record.bytes - bytes);
	return right;
}
