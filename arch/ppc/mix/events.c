/* Chooses a scenario's events. */
#include "arch/ppc/mix/mix.h"
#include "arch/ppc/processor.h"

struct choice {
	u64 codes[PMC_MAX];
	const struct known_event *known[PMC_MAX];
	size_t count;
	unsigned int used;
};

/* Leaves the event out if the others leave no room for it. */
static void add(const struct model *model, struct choice *c, u64 code,
		const struct known_event *known)
{
	struct schedule schedule;
	struct refusal why;

	if (!code || c->count == pmc_count(model))
		return;
	c->codes[c->count] = code;
	if (!events_schedule(model, c->codes, c->count + 1, &schedule, &why))
		return;
	c->known[c->count++] = known;
	c->used = schedule.used;
}

/* Returns its code, or 0 for none. Only POWER9 and later confirm what eligibility selects. */
static u64 draw_marked_event(struct mix *m)
{
	const struct model *model = model_of(m->check);
	const struct standard_events *standard = standard_events(model);
	const struct {
		u64 code;
		unsigned int kinds;
	} events[] = {
		{ 0, 0 },
		{ standard->marked, ANY_KIND },
		{ standard->marked_store, KIND(KIND_STORE) },
		{ standard->marked_load_store, ANY_KIND },
		{ standard->marked | ELIGIBLE_LOADS, KIND(KIND_LOAD) },
		{ standard->marked | ELIGIBLE_STORES, KIND(KIND_STORE) },
	};
	u64 chosen = scenario_option(m->scenario, MIX_MARKED_EVENT,
				     COUNT(events) - (model->generation >= POWER9 ? 0 : 2));

	m->sampler.kinds = events[chosen].kinds;
	return events[chosen].code;
}

/* The counters that nothing else takes count instructions, or cycles if they are in `cycles`. */
static void plan(struct mix *m, struct mix_events *events, unsigned int cycles)
{
	const struct model *model = model_of(m->check);
	const struct standard_events *standard = standard_events(model);
	struct choice c = { 0 };

	add(model, &c, draw_marked_event(m), NULL);

	bool marked = c.count;

	for (unsigned int i = 0; i < CLOSELY_KNOWN_EVENTS && model->generation >= POWER8; i++)
		if (scenario_option(m->scenario, MIX_KNOWN_EVENT + i, 2))
			add(model, &c, known_events[i].code[model->generation], &known_events[i]);
	FOR_EACH_PMC(pmc, PMCS(1, pmc_count(model)) & ~c.used) {
		bool use_cycles = standard->cycles[pmc] &&
				  (cycles & PMC(pmc) || !standard->instructions[pmc]);

		add(model, &c, use_cycles ? standard->cycles[pmc] : standard->instructions[pmc],
		    NULL);
	}
	events->run = pmu_plan(m->check, c.codes, c.count);
	events->schedule = events->run->schedule;
	events->schedule.mmcr0 &= ~MMCR0_PMAE;
	events->marked_pmc = marked ? events->schedule.pmc[0] : 0;
	for (size_t i = 0; i < c.count; i++)
		events->known[events->schedule.pmc[i]] = c.known[i];
}

/* The second plan differs in the event of one counter, where that one has a choice. */
void mix_plan_events(struct mix *m)
{
	unsigned int cycles = (unsigned int)scenario_option(m->scenario, MIX_CYCLES, 256) << 1;
	unsigned int changed = (unsigned int)scenario_option(m->scenario, MIX_REPROGRAM, 5);

	plan(m, &m->plans[0], cycles);
	if (changed)
		plan(m, &m->plans[1], cycles ^ PMC(changed));
	else
		m->plans[1] = m->plans[0];
	m->events = &m->plans[0];
}
