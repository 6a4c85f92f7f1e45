/* The marked-event classifier and the scheduler, both driven by a generation's encoding. */
#include "arch/ppc/events/encoding.h"

#define SYNONYMS_MAX 4

static const struct encoding *const encodings[GENERATIONS] = {
	&ppc970_encoding, &power5_encoding, &power6_encoding,  &power7_encoding,
	&power8_encoding, &power9_encoding, &power10_encoding,
};

const struct standard_events *standard_events(const struct model *model)
{
	return &encodings[model->generation]->standard;
}

unsigned int pmc_count(const struct model *model)
{
	return model->generation == PPC970 ? 8 : 6;
}

static unsigned int field(u64 mask, u64 code)
{
	return mask ? (unsigned int)FIELD_GET(mask, code) : 0;
}

static struct event decode(const struct encoding *encoding, u64 code)
{
	return (struct event){
		.code = code,
		.pmc = field(encoding->pmc_field, code),
		.unit = field(encoding->unit_field, code),
		.byte = field(encoding->byte_field, code),
		.selector = field(encoding->selector_field, code),
		.on_bus = code & encoding->bus_bits,
	};
}

bool event_is_marked(const struct model *model, u64 code)
{
	const struct encoding *encoding = encodings[model->generation];
	struct event event = decode(encoding, code);

	if (event.pmc > encoding->programmable)
		return false;
	for (size_t i = 0; i < encoding->rule_count; i++) {
		const struct selector_rule *rule = &encoding->rules[i];
		unsigned int signal = rule->operand;

		if ((event.selector & rule->mask) != rule->selector ||
		    !(rule->pmcs & PMC(event.pmc)))
			continue;
		if (rule->marking == MARKED)
			return true;
		if (rule->marking == SIGNAL_BY_PMC)
			signal ^= event.pmc - 1;
		if (rule->marking == SIGNAL_IN_SELECTOR)
			signal = event.selector >> rule->operand & 7;
		return event.on_bus &&
		       encoding->marked_signals[event.unit] & BUS_BYTE(event.byte, BIT(signal));
	}
	return code & encoding->marked_bit;
}

void plan_set(struct plan *plan, enum plan_register r, u64 mask, u64 value)
{
	plan->value[r] |= FIELD_PUT(mask, value);
	plan->claimed[r] |= mask;
}

void plan_share(struct plan *plan, enum plan_register r, u64 mask, u64 value, const char *conflict)
{
	if (!plan->conflict && (plan->value[r] ^ FIELD_PUT(mask, value)) & mask & plan->claimed[r])
		plan->conflict = conflict;
	plan_set(plan, r, mask, value);
}

/* Why this code cannot be counted even alone, or NULL. */
static const char *refuse(const struct model *model, u64 code)
{
	const struct encoding *encoding = encodings[model->generation];
	struct event event = decode(encoding, code);

	if (code & ~encoding->defined)
		return "has bits that mean nothing on this processor";
	if (event.pmc > pmc_count(model))
		return "names a counter that this processor lacks";
	if (event.pmc > encoding->programmable && code != encoding->standard.instructions[5] &&
	    code != encoding->standard.cycles[6])
		return "asks for PMC5 or PMC6, which count only instructions and cycles";
	for (const u32 *barred = model->barred; barred && *barred; barred++)
		if ((code & BITS(19, 0)) == *barred)
			return "is miscounted by this revision of the processor";
	return encoding->refuse ? encoding->refuse(&event) : NULL;
}

/* The code itself, then its other encodings. */
static size_t list_synonyms(const struct encoding *encoding, u64 code, u64 *list)
{
	size_t count = 0;

	list[count++] = code;
	for (size_t i = 0; i < encoding->synonym_count && count == 1; i++) {
		const struct synonyms *row = &encoding->synonyms[i];
		u64 own = code & ~(u64)row->shared;
		bool listed = false;

		for (size_t j = 0; j < SYNONYMS_MAX && row->codes[j]; j++)
			listed |= row->codes[j] == own;
		for (size_t j = 0; listed && j < SYNONYMS_MAX && row->codes[j]; j++)
			if (row->codes[j] != own)
				list[count++] = row->codes[j] | (code & row->shared);
	}
	return count;
}

struct search {
	const struct model *model;
	const struct encoding *encoding;
	const u64 *codes;
	size_t count;
	struct schedule *schedule;
	size_t deepest;	      /* the first event that never found a place */
	const char *conflict; /* what stopped it, if not a lack of counters */
};

static bool place_rest(struct search *search, size_t index, const struct plan *plan,
		       unsigned int used);

static void note_conflict(struct search *search, size_t index, const char *conflict)
{
	if (index == search->deepest && !search->conflict)
		search->conflict = conflict;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as there are counters */
static bool place_code(struct search *search, size_t index, u64 code, const struct plan *plan,
		       unsigned int used)
{
	const struct encoding *encoding = search->encoding;
	struct event event = decode(encoding, code);
	unsigned int allowed = event.pmc ? PMC(event.pmc) : PMCS(1, encoding->programmable);

	FOR_EACH_PMC(pmc, allowed & ~used) {
		for (unsigned int route = 0; route < MAX(encoding->routes, 1U); route++) {
			struct plan next = *plan;

			if (pmc <= encoding->programmable &&
			    !encoding->place(&next, &event, pmc, route))
				continue;
			search->schedule->pmc[index] = (u8)pmc;
			if (next.conflict)
				note_conflict(search, index, next.conflict);
			else if (place_rest(search, index + 1, &next, used | PMC(pmc)))
				return true;
		}
	}
	return false;
}

static bool finish(struct search *search, struct plan plan, unsigned int used)
{
	struct schedule *schedule = search->schedule;
	unsigned int alerting = used;

	for (size_t i = 0; i < search->count; i++)
		if (event_is_marked(search->model, search->codes[i]))
			plan.value[R_MMCRA] |= MMCRA_SE;
	if (search->encoding->finish)
		plan.conflict = search->encoding->finish(&plan, used);
	if (plan.conflict) {
		note_conflict(search, search->count, plan.conflict);
		return false;
	}
	if (search->model->quirks & QUIRK_FREE_RUNNING_56)
		alerting &= PMCS(1, 4);
	schedule->mmcr0 = plan.value[R_MMCR0] | (alerting & PMC(1) ? MMCR0_PMC1CE : 0) |
			  (alerting & ~PMC(1) ? MMCR0_PMCJCE : 0);
	schedule->mmcr1 = plan.value[R_MMCR1];
	schedule->mmcr2 = plan.value[R_MMCR2];
	schedule->mmcr3 = plan.value[R_MMCR3];
	schedule->mmcra = plan.value[R_MMCRA];
	schedule->used = used;
	return true;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool place_rest(struct search *search, size_t index, const struct plan *plan,
		       unsigned int used)
{
	u64 synonyms[SYNONYMS_MAX];
	size_t count;

	if (index > search->deepest) {
		search->deepest = index;
		search->conflict = NULL;
	}
	if (index == search->count)
		return finish(search, *plan, used);
	count = list_synonyms(search->encoding, search->codes[index], synonyms);
	for (size_t i = 0; i < count; i++)
		if (place_code(search, index, synonyms[i], plan, used))
			return true;
	return false;
}

static bool search_set(struct search *search, const struct model *model, const u64 *codes,
		       size_t count, struct schedule *schedule)
{
	static const struct plan empty;

	*search = (struct search){ model, encodings[model->generation], codes, count, schedule, 0,
				   NULL };
	return place_rest(search, 0, &empty, 0);
}

/* Looks for one earlier event that cannot be counted together with codes[index]. */
static void find_rival(const struct model *model, const u64 *codes, size_t index,
		       struct refusal *why)
{
	for (size_t i = 0; i < index && !why->has_rival; i++) {
		const u64 pair[] = { codes[i], codes[index] };
		struct schedule unused;
		struct search search;

		why->has_rival =
			!search_set(&search, model, pair, 2, &unused) && search.deepest == 1;
		why->rival = codes[i];
	}
}

bool events_schedule(const struct model *model, const u64 *codes, size_t count,
		     struct schedule *schedule, struct refusal *why)
{
	struct search search;

	*schedule = (struct schedule){ 0 };
	for (size_t i = 0; i < count; i++) {
		*why = (struct refusal){ .code = codes[i], .reason = refuse(model, codes[i]) };
		if (i >= pmc_count(model))
			why->reason = "is one more than there are counters";
		if (why->reason)
			return false;
	}
	if (search_set(&search, model, codes, count, schedule))
		return true;
	*why = (struct refusal){
		.code = codes[MIN(search.deepest, count - 1)],
		.reason = search.conflict ? search.conflict : "finds all of its counters taken",
	};
	if (search.deepest < count)
		find_rival(model, codes, search.deepest, why);
	return false;
}
