/* Accounts for records where that takes more than the distance from the last one. */
#include "arch/x86/pebs/verify_internal.h"

u64 judge_infer(const struct judge *j, unsigned stream, struct place place)
{
	place.iteration = 0;

	const struct stream_truth *s = &j->truth->streams[stream];
	s64 each = j->model->per_iteration[s->kind];
	s64 lacking =
		j->reloads[stream].earliest + s->gap_low - position_of(j->model, place, s->kind);

	return lacking > 0 && each ? (u64)((lacking + each - 1) / each) : 0;
}

/*
 * Two counters. A record of format 3 or later names those that it reloaded; an older one may name
 * too many or none. At least one of them must have been due, and triggered by this instruction.
 */
bool judge_shared(struct judge *j, const struct pebs_record *record, u64 named, struct place place,
		  u64 *sole)
{
	const struct truth *truth = j->truth;
	bool sure = truth->format >= 3, triggered = false;
	u64 due = 0;

	for (unsigned i = 0; i < VERIFY_STREAMS; i++) {
		const struct stream_truth *s = &truth->streams[i];
		s64 at = position_of(j->model, place, s->kind);

		if (named & s->bit && (sure || at - j->reloads[i].earliest >= s->gap_low)) {
			due |= s->bit;
			triggered |= raises(s, place);
		}
	}
	if (!triggered)
		return judge_complain(
			j->wrong, "no counter was both due and raised by the sampled instruction");
	/* Formats 1 and 2 have no TSC to show it, and the first record would have cleared its bit.
	 */
	if (!sure && j->previous && record->has & PEBS_HAS_COUNTERS &&
	    pebs_get(record, PEBS_AT_COUNTERS) && !memcmp(j->previous, record->bytes, record->size))
		return judge_complain(j->wrong, "the record repeats the one before");
	j->previous = record->bytes;
	*sole = due == j->sampling ? 0 : due;
	for (unsigned i = 0; i < VERIFY_STREAMS; i++) {
		const struct stream_truth *s = &truth->streams[i];

		if (!(due & s->bit))
			continue;

		s64 earliest = j->reloads[i].earliest;

		if (!place.told) /* each counter has hidden a different amount of skid */
			place.iteration = judge_infer(j, i, place);
		if (!judge_gap(j, i, place))
			return false;
		if (!sure && !*sole) {
			j->reloads[i].earliest = earliest;
			j->reloads[i].exact = false;
		}
	}
	return true;
}

static s64 total_of(const struct judge *j, const struct stream_truth *s)
{
	return (s64)(j->model->iterations * j->model->per_iteration[s->kind]);
}

/*
 * A record may be taken as the loop ends, where the model does not reach. It is let pass if its
 * counter was due then, and shows that it has just been reloaded.
 */
bool judge_excuses(struct judge *j, const struct pebs_record *record)
{
	const struct truth *truth = j->truth;
	u64 ip = pebs_get(record, record->has & PEBS_REGS ? PEBS_AT_RIP : PEBS_AT_IP);
	bool excused = false;

	if (ip - j->model->code < j->model->closing || !range_has(truth->outside_ips, ip))
		return false;
	if (truth->streams[0].anywhere)
		return ip - j->model->code >= LOOP_MAX_BYTES || !site_at(j->model, ip) ||
		       j->late_records++ == 0;
	for (unsigned i = 0; i < truth->stream_count; i++) {
		const struct stream_truth *s = &truth->streams[i];
		s64 end = total_of(j, s);

		if (s->since >= 0 && s->since <= s->overhead &&
		    end + s->overhead - j->reloads[i].earliest >= s->gap_low &&
		    (s->unbounded || end - s->overhead - j->reloads[i].latest <= s->gap_high))
			j->reloads[i].late = excused = true;
	}
	return excused && j->late_records++ < truth->stream_count;
}

/* Skid that inference could not see adds up. In a short run, it stays below a lost record. */
static s64 unseen_skid(const struct judge *j, unsigned stream)
{
	const struct stream_truth *s = &j->truth->streams[stream];
	u32 each = j->model->per_iteration[s->kind];
	s64 below_a_record = (s64)s->period - each - s->overhead - s->slack;

	if (!j->reloads[stream].inferred || s->gap_high - s->gap_low + s->overhead < each)
		return 0;
	return MAX(below_a_record, (s64)(j->summary->of_stream[stream] * s->unseen));
}

bool judge_end(const struct judge *j, unsigned stream)
{
	const struct stream_truth *s = &j->truth->streams[stream];
	const struct reload *reload = &j->reloads[stream];
	s64 fewest = total_of(j, s) - reload->latest - unseen_skid(j, stream);
	s64 most = total_of(j, s) - reload->earliest;
	s64 longest = s->some ? 2 * (s64)s->period : s->gap_high + s->overhead;

	if (s->unbounded || s->anywhere || reload->late)
		return true;
	if (s->some)
		fewest = j->summary->of_stream[stream] ? 0 : (s64)s->period - s->first;
	if (MAX(fewest, s->since) > longest)
		judge_wrong(j->wrong, "the events after the counter's last record", -1,
			    (u64)MAX(fewest, s->since), 0, (u64)longest);
	else if (s->since < fewest - s->slack || s->since > most + s->overhead + s->slack)
		judge_wrong(j->wrong, "the counter at the end, less its reset value", -1,
			    (u64)s->since, (u64)MAX(fewest - s->slack, 0),
			    (u64)(most + s->overhead + s->slack));
	else
		return true;
	return judge_blame(j->wrong, WRONG_COUNT);
}
