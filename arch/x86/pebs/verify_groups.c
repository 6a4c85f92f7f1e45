/* The memory, XMM, LBR and counter groups of a record. */
#include "arch/x86/pebs/verify_internal.h"

#define SOURCE_L2 3	/* in every layout for loads but Lion Cove's */
#define SNAPSHOT_SKID 8 /* another counter is read while instructions are still retiring */

static bool verify_status(struct verifier *v, const struct pebs_record *record,
			  const struct counter_expected *c, struct place place)
{
	const struct pebs_layout *layout = c->layout;
	struct pebs_summary *sum = v->summary;
	u64 status = pebs_get(record, PEBS_AT_STATUS), word = pebs_get(record, PEBS_AT_LATENCY);
	u64 latency = latency_of(layout, word);
	bool locked = status & layout->locked, was_locked = place.event->kind == STEP_LOCKED;
	bool known = !c->may_not_know || status & layout->source || locked;

	if (!VERIFY(v, status & layout->zero, 0, "the reserved bits of the store status"))
		return false;
	if (layout->no_latency && !VERIFY(v, word, 0, "the latency word of a store"))
		return false;
	if (c->locks && known &&
	    !VERIFY(v, locked, was_locked,
		    "the Locked bit (%d) of the status word, for the %s access at 0x%llx",
		    __builtin_ctz(layout->locked), was_locked ? "locked" : "plain",
		    place.event->ip))
		return false;
	if (layout->sources) {
		enum pebs_level level = pebs_source(layout, status)->level;

		sum->l1_hits += level == PEBS_LEVEL_L1;
		sum->l1_misses += level == PEBS_LEVEL_CACHE || level == PEBS_LEVEL_MEMORY;
		sum->l2_hits += (status & layout->source) == SOURCE_L2;
		sum->l3_misses += level == PEBS_LEVEL_MEMORY;
	}
	sum->stlb_misses += (status & layout->stlb_miss) != 0;
	sum->locked += locked;
	if (!layout->latency)
		return true;
	latencies_add(&sum->latency, word & layout->latency);
	if (layout->cache_latency)
		latencies_add(&sum->cache_latency, (word & layout->cache_latency) >> 32);
	return VERIFY_RANGE(v, latency, c->latency_low, c->latency_high,
			    "the latency in cycles, which must lie between the threshold and the "
			    "length of the run");
}

/* The address of the access of that kind before the one at `place`. */
static u64 previous_address(const struct verifier *v, const struct counter_expected *c,
			    struct place place)
{
	const struct loop_model *model = v->model;
	const struct loop_site *site = place.event;
	u64 iteration = event_iteration(place);

	do {
		iteration -= site == model->sites;
		site = (site == model->sites ? site + model->count : site) - 1;
	} while (!(site->events >> c->kind & 1));
	return site->address + iteration * model->pointer_stride;
}

static bool verify_address(struct verifier *v, u64 address, const struct counter_expected *c,
			   struct place place)
{
	u64 accessed = place.event->address + event_iteration(place) * v->model->pointer_stride;

	if (address == accessed ||
	    (c->allowed & ALLOW_SHORT_ADDRESS && address == (accessed & BITS(47, 0)))) {
		v->summary->addresses++;
		return true;
	}
	if (!address && c->may_not_know)
		return true;
	if (address == previous_address(v, c, place) && is_excused(v, c, ALLOW_LATE_STATE))
		return true;
	return is_excused(v, c, ALLOW_WRONG_ADDRESS) ||
	       WRONG_VALUE(v, address, accessed, accessed, true,
			   "the data address of the instruction at 0x%llx", place.event->ip);
}

bool verify_memory(struct verifier *v, const struct pebs_record *record,
		   const struct counter_expected *c, struct place place)
{
	if (c->address && !verify_address(v, pebs_get(record, PEBS_AT_ADDRESS), c, place))
		return false;
	return c->layout == &pebs_layouts[PEBS_LAYOUT_NONE] || verify_status(v, record, c, place);
}

static bool verify_xmm(struct verifier *v, const struct pebs_record *record, struct place place)
{
	const struct loop_model *model = v->model;
	const u64 *start = model->job->xmm, *stride = start + LOOP_XMM_WORDS - 2;
	u16 changing = model->sites[model->count - 1].xmm_done;

	for (size_t word = 0; word < LOOP_XMM_WORDS; word++) {
		u64 additions = (changing >> word / 2 & 1) * place.iteration +
				(place.state->xmm_done >> word / 2 & 1);

		if (!VERIFY(v, pebs_word(record, PEBS_AT_XMM, word),
			    start[word] + additions * stride[word % 2],
			    "the %s half of XMM%zu after the instruction at 0x%llx",
			    word % 2 ? "high" : "low", word / 2, place.state->ip))
			return false;
	}
	return true;
}

static bool verify_empty_lbr(struct verifier *v, const struct pebs_record *record)
{
	static const char *const fields[PEBS_LBR_WORDS] = { "FROM", "TO", "INFO" };

	for (size_t word = 0; word < PEBS_LBR_WORDS * (size_t)record->lbr_entries; word++)
		if (!VERIFY(v, pebs_word(record, PEBS_AT_LBR, word), 0,
			    "%s of LBR entry %zu, although no branch has been recorded",
			    fields[word % PEBS_LBR_WORDS], word / PEBS_LBR_WORDS))
			return false;
	return true;
}

static bool verify_lbr(struct verifier *v, const struct pebs_record *record, struct place place)
{
	const struct pebs_expected *e = v->expected;
	const struct loop_model *model = v->model;
	unsigned taken = place.state->so_far[LOOP_BRANCHES];

	/* How many empty entries architectural PEBS writes is not documented. */
	if (!(e->lbr_empty && e->format == PEBS_FORMAT_ARCH) &&
	    !VERIFY_RANGE(v, record->lbr_entries, e->lbr_entries, e->lbr_entries,
			  "the number of LBR entries"))
		return false;
	if (e->lbr_empty)
		return verify_empty_lbr(v, record);
	for (size_t i = 0; i < record->lbr_entries; i++) {
		taken = (taken ? taken : model->per_iteration[LOOP_BRANCHES]) - 1;

		const struct loop_site *branch = &model->sites[model->branches[taken]];
		size_t word = PEBS_LBR_WORDS * i;

		if (!VERIFY(v, pebs_word(record, PEBS_AT_LBR, word), branch->ip,
			    "FROM of LBR entry %zu, where entry 0 is the newest", i) ||
		    !VERIFY(v, pebs_word(record, PEBS_AT_LBR, word + 1), branch->next,
			    "TO of LBR entry %zu, for the branch at 0x%llx", i, branch->ip))
			return false;
		if (e->lbr_types &&
		    !VERIFY(v, FIELD_GET(LBR_TYPE, pebs_word(record, PEBS_AT_LBR, word + 2)),
			    lbr_type_of(branch),
			    "BR_TYPE of LBR entry %zu, for the branch at 0x%llx", i, branch->ip))
			return false;
	}
	return true;
}

static bool verify_snapshot(struct verifier *v, const struct pebs_record *record,
			    struct place place)
{
	const struct pebs_expected *e = v->expected;
	u64 instructions =
		place.iteration * v->model->count + place.state->so_far[LOOP_INSTRUCTIONS];
	size_t i = 0;

	if (!VERIFY(v, pebs_word(record, PEBS_AT_SNAPSHOT, 0), e->snapshot_counters,
		    "the bit vectors of the counters group, with the fixed counters from bit 32") ||
	    !VERIFY(v, (u32)pebs_word(record, PEBS_AT_SNAPSHOT, 1), 0,
		    "the metrics bit vector of the counters group"))
		return false;
	FOR_EACH_PMC(counter, e->snapshot_counters) {
		u64 value = pebs_word(record, PEBS_AT_SNAPSHOT, 2 + i);
		u64 low = e->snapshots[i].base, high = low;
		bool counting = e->snapshots[i++].counting;

		if (counting) {
			low += instructions - SNAPSHOT_SKID;
			high += instructions + e->snapshot_overhead;
			high += place.told ? 0 : e->counters[0].period; /* inferred too early */
		}
		if (!VERIFY_RANGE(v, value, low, high,
				  "the value of " COUNTER_NAME " in the counters group, which %s",
				  COUNTER_ARGS(counter),
				  counting ? "counts instructions" : "stands still"))
			return false;
	}
	return true;
}

bool verify_rare_groups(struct verifier *v, const struct pebs_record *record, struct place place)
{
	return (!(record->has & PEBS_XMM) || verify_xmm(v, record, place)) &&
	       (!(record->has & PEBS_LBR) || verify_lbr(v, record, place)) &&
	       (!(record->has & PEBS_SNAPSHOT) || verify_snapshot(v, record, place));
}
