/* Verification record by record: see verify.h. */
#include "arch/x86/pebs/verify_internal.h"

#define RARE_GROUPS (PEBS_XMM | PEBS_LBR | PEBS_SNAPSHOT)

static __attribute__((cold)) bool stray_ip(const struct judge *j, const char *what, u64 ip)
{
	return judge_wrong(j->wrong, what, -1, ip, j->model->code,
			   j->model->sites[j->model->count - 1].ip);
}

static bool locate(const struct judge *j, const struct pebs_record *record, unsigned lead,
		   struct place *place)
{
	const struct model *model = j->model;

	if (record->has & PEBS_REGS) {
		u64 rip = pebs_get(record, PEBS_AT_RIP);
		const struct site *next = site_at(model, rip);

		if (!next)
			return stray_ip(j, "RIP, an instruction of the loop", rip);
		place->state = (next == model->sites ? next + model->count : next) - 1;
		place->event = j->truth->fault_like ? next : place->state;
	} else {
		u64 ip = pebs_get(record, PEBS_AT_IP);
		const struct site *site = site_at(model, ip);

		if (!site)
			return stray_ip(j, "the eventing IP, an instruction of the loop", ip);
		place->state = place->event = site;
	}
	if (record->has & PEBS_REGS && !j->truth->no_registers) {
		size_t rcx = j->truth->format < PEBS_FORMAT_ADAPTIVE ? 2 : 1;
		u64 value = pebs_word(record, PEBS_AT_GPRS, rcx);
		u64 first = pair_word(place->state->gprs, rcx);

		place->iteration = value - first;
		return place->iteration < model->iterations ||
		       judge_wrong(j->wrong, "rcx", -1, value, first,
				   first + model->iterations - 1);
	}
	if (record->has & PEBS_XMM && model->sites[model->count - 1].xmm_done) {
		place->iteration = pebs_word(record, PEBS_AT_XMM, 0) - model->job->xmm[0] -
				   (place->state->xmm_done & 1);
	} else {
		place->iteration = judge_infer(j, lead, *place);
		place->told = false;
	}
	return place->iteration < model->iterations ||
	       judge_wrong(j->wrong, "the iteration that the record must stem from", -1,
			   place->iteration, 0, model->iterations - 1);
}

static bool judge_registers(const struct judge *j, const struct pebs_record *record,
			    struct place place)
{
	const loose_pair *seen = (const loose_pair *)(record->bytes + record->at[PEBS_AT_GPRS]);
	word_pair differs = register_differences(j->model, place.state, place.iteration, seen);

	return !(differs[0] | differs[1]) ||
	       judge_wrong_register(j->truth, record, place, j->wrong);
}

static bool judge_regs_and_flags(const struct judge *j, const struct pebs_record *record,
				 struct place place)
{
	return judge_registers(j, record, place) &&
	       JUDGE(j->wrong, "RFLAGS", -1, pebs_get(record, PEBS_AT_FLAGS) & ~RFLAGS_RESUME,
		     j->truth->flags | model_flags(j->model, place.state, place.iteration));
}

/*
 * Format 0 may show the next instruction's work in part (19.4.9). As each changes one register or
 * the flags, that is all of it or none.
 */
static bool is_partly_ahead(const struct judge *j, const struct pebs_record *record,
			    struct place *place)
{
	const struct site *next =
		&j->model->sites[place->state->so_far[HAPPENS_INSTRUCTION] % j->model->count];
	size_t rcx = pebs_gpr_place(0, LOOP_COUNT);
	struct place ahead = { next, next,
			       pebs_word(record, PEBS_AT_GPRS, rcx) - pair_word(next->gprs, rcx),
			       true };

	if (!judge_regs_and_flags(j, record, ahead))
		return false;
	place->iteration = ahead.iteration - (next < place->state);
	return true;
}

static bool judge_state(const struct judge *j, const struct pebs_record *record,
			struct place *place, bool precise)
{
	if (!(record->has & PEBS_REGS))
		return true;
	if (record->has & PEBS_HAS_IP && precise &&
	    !JUDGE(j->wrong, "the eventing IP", -1, pebs_get(record, PEBS_AT_IP), place->event->ip))
		return false;
	if (j->truth->no_registers ||
	    (!(record->has & PEBS_HAS_COUNTERS) && is_partly_ahead(j, record, place)))
		return true;
	return judge_regs_and_flags(j, record, *place);
}

static bool judge_status(const struct judge *j, const struct pebs_record *record,
			 const struct stream_truth *s, struct place place)
{
	const struct pebs_layout *layout = s->layout;
	struct summary *sum = j->summary;
	u64 status = pebs_get(record, PEBS_AT_STATUS), word = pebs_get(record, PEBS_AT_LATENCY);
	u64 latency = latency_of(layout, word);
	bool locked = status & layout->locked;

	if (!JUDGE(j->wrong, "the status bits that are always 0", -1, status & layout->zero, 0) ||
	    (layout->no_latency && !JUDGE(j->wrong, "the latency of a store", -1, word, 0)))
		return false;
	if (s->locks && (!s->may_not_know || status & layout->source || locked) &&
	    !JUDGE(j->wrong, "the status bit for a locked access", -1, locked,
		   place.event->kind == STEP_LOCKED))
		return judge_blame(j->wrong, WRONG_STATUS);
	if (layout->sources)
		sum->levels[pebs_source(layout, status)->level]++;
	sum->stlb_misses += (status & layout->stlb_miss) != 0;
	sum->locked += locked;
	if (!layout->latency)
		return true;
	sum->latency_min = MIN(sum->latency_min, latency);
	sum->latency_sum += latency;
	sum->slow += latency > s->slow;
	return JUDGE_RANGE(j->wrong, "the latency", -1, latency, s->latency_low, s->latency_high);
}

static bool judge_memory(const struct judge *j, const struct pebs_record *record,
			 const struct stream_truth *s, struct place place)
{
	u64 address = pebs_get(record, PEBS_AT_ADDRESS);
	u64 expected = place.event->address + event_iteration(place) * j->model->pointer_stride;

	if (s->address && (address || !s->may_not_know)) {
		if (!JUDGE(j->wrong, "the data address", -1, address, expected))
			return judge_blame(j->wrong, WRONG_ADDRESS);
		j->summary->addresses++;
	}
	return s->layout == &pebs_layouts[PEBS_LAYOUT_NONE] || judge_status(j, record, s, place);
}

/* Without registers, a data address that is right for some iteration tells which. */
static void refine_by_address(const struct judge *j, const struct pebs_record *record,
			      struct place *place)
{
	u64 iteration = (pebs_get(record, PEBS_AT_ADDRESS) - place->event->address) /
			j->model->pointer_stride;

	if (iteration < j->model->iterations) {
		place->iteration = iteration;
		place->told = true;
	}
}

/* Gives the bits of the streams that may have caused the record. */
static bool judge_counters(const struct judge *j, const struct pebs_record *record, u64 *named)
{
	u64 field = record->has & PEBS_HAS_COUNTERS ? pebs_get(record, PEBS_AT_COUNTERS) : 0;

	*named = field & j->sampling;
	if (record->has & PEBS_HAS_TSC)
		return (*named && *named == field) ||
		       judge_wrong(j->wrong, "the applicable counters", -1, field, j->sampling,
				   j->sampling);
	if (!field)
		*named = j->sampling;
	return (*named && !(field & ~j->truth->status_bits)) ||
	       judge_wrong(j->wrong, "the overflow status", -1, field, j->sampling, j->sampling);
}

static bool judge_layout(const struct judge *j, const struct pebs_record *record,
			 const struct stream_truth *widest)
{
	const struct truth *truth = j->truth;
	u32 optional = truth->lbr_empty && truth->format == PEBS_FORMAT_ARCH ? PEBS_LBR : 0;

	return JUDGE(j->wrong, "the first word, with the size and the groups", -1,
		     le64(record->bytes) & truth->header_mask, widest->header) &&
	       JUDGE(j->wrong, "the groups", -1, record->has & PEBS_GROUPS & ~optional,
		     widest->groups & ~optional);
}

static bool judge_time(struct judge *j, const struct pebs_record *record, unsigned streams)
{
	u64 tsc = pebs_get(record, PEBS_AT_TSC);

	if (!JUDGE_RANGE(j->wrong, "the TSC", -1, tsc, j->tsc_low, j->truth->tsc_high))
		return false;
	j->tsc_low = tsc + (streams == 1); /* two counters may trigger on one instruction */
	j->summary->tsc_last = tsc;
	return true;
}

static bool judge_record(struct judge *j, const struct pebs_record *record)
{
	const unsigned streams = j->truth->stream_count;
	const struct stream_truth *all = j->truth->streams, *s = all;
	struct place place = { j->model->sites, j->model->sites, 0, true };
	u64 named, sole = 1;

	if (!judge_counters(j, record, &named))
		return false;
	if (streams > 1 && (!(named & s->bit) || (named & s[1].bit && s[1].groups > s->groups)))
		s++;
	if (!judge_layout(j, record, s) || !locate(j, record, (unsigned)(s - all), &place))
		return false;
	if (!place.told && record->has & PEBS_MEMORY && s->address && streams == 1)
		refine_by_address(j, record, &place);
	if (!judge_state(j, record, &place, !s->anywhere) ||
	    (record->has & RARE_GROUPS && !judge_groups(j->truth, record, place, j->wrong)))
		return false;
	if (streams > 1) {
		if (!judge_shared(j, record, named, place, &sole))
			return false;
		s = &all[sole == all[1].bit];
	} else if (!raises(s, place)) {
		return judge_complain(j->wrong, "the sampled instruction does not raise the event");
	}
	if (record->has & PEBS_MEMORY && sole && !judge_memory(j, record, s, place))
		return false;
	if (record->has & PEBS_HAS_TSC && !judge_time(j, record, streams))
		return false;
	return streams > 1 || judge_gap(j, 0, place);
}

static enum pebs_result judge_all(struct judge *j, struct pebs_reader *reader)
{
	const struct pebs_record *record = &reader->record;
	u64 bulk_from = bulk_prepare(j) ? 0 : ~0ULL;
	enum pebs_result result;

	while ((result = pebs_next(reader)) == PEBS_OK) {
		if (!judge_record(j, record) && !judge_excuses(j, record))
			break;
		if (!j->summary->records++)
			j->summary->tsc_first = j->summary->tsc_last;
		if (j->summary->records < bulk_from || j->late_records)
			continue;
		while (bulk_pass(j, reader))
			;
		bulk_from = j->summary->records + BULK_BATCH;
	}
	return result;
}

bool pebs_verify(const struct truth *truth, const u8 *bytes, size_t size, struct summary *summary,
		 struct wrong *wrong)
{
	struct judge j = { truth, truth->model, summary, wrong, .tsc_low = truth->tsc_low };
	struct pebs_reader reader;

	*summary = (struct summary){ .gap_min = ~0ULL, .latency_min = ~0ULL };
	for (unsigned i = 0; i < truth->stream_count; i++) {
		const struct stream_truth *s = &truth->streams[i];

		j.sampling |= s->bit;
		j.reloads[i].latest = (s64)s->first - s->period;
		j.reloads[i].earliest = j.reloads[i].latest - s->overhead;
	}
	pebs_reader_init(&reader, truth->format, bytes, size);

	enum pebs_result result = judge_all(&j, &reader);
	bool right = result == PEBS_END;

	if (result != PEBS_OK && !right)
		judge_complain(wrong, pebs_result_text(result));
	for (unsigned i = 0; i < truth->stream_count && right; i++)
		right = judge_end(&j, i);
	wrong->offset = result == PEBS_END ? size : (size_t)(reader.record.bytes - bytes);
	return right;
}
