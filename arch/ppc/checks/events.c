/* ppc.events: a set of the user's own. */
#include "arch/ppc/counting.h"
#include "arch/ppc/events/event_list.h"
#include "arch/ppc/processor.h"
#include "arch/ppc/sampling.h"

#define ITERATIONS 8192

static struct event_list chosen_events(struct check *t)
{
	struct event_list list;
	char reason[160];
	struct text why = TEXT(reason);

	if (!event_list_read(model_of(t), t->settings->value[KEY_PPC_EVENTS], &list, &why))
		SKIP(t, "%s", reason);
	return list;
}

static void vet(struct check *t)
{
	chosen_events(t);
}

/* Returns whether anything counted. */
static bool show_counts(struct check *t, const struct event_list *list, const struct pmu_run *run)
{
	const struct schedule *s = &run->schedule;
	bool counted = false;

	check_measured(t, "mmcr0 %llx mmcr1 %llx mmcr2 %llx mmcr3 %llx mmcra %llx", s->mmcr0,
		       s->mmcr1, s->mmcr2, s->mmcr3, s->mmcra);
	for (size_t i = 0; i < list->count; i++) {
		check_measured(t, "0x%llx PMC%u%s %u", list->codes[i], s->pmc[i],
			       event_is_marked(model_of(t), list->codes[i]) ? " marked" : "",
			       run->count[s->pmc[i]]);
		counted |= run->count[s->pmc[i]] != 0;
	}
	return counted;
}

/* Of the marked events, only those that the other checks use are known to occur in the loop. */
static void sample_if_known(struct check *t, u64 code)
{
	const struct standard_events *standard = standard_events(model_of(t));

	if (code != standard->marked && code != standard->marked_store &&
	    code != standard->marked_load_store) {
		if (event_is_marked(model_of(t), code))
			check_left_out(t, "samples of event 0x%llx, which the loop may never cause",
				       code);
		return;
	}

	struct sampler *sampler = sampler_plan(t, code, ANY_KIND);

	check_case(t, "event 0x%llx by itself", code);
	sampler_take_many(t, sampler);
	sampler_control(t, sampler);
}

static void events(struct check *t)
{
	struct event_list list = chosen_events(t);
	struct pmu_run *run = pmu_plan(t, list.codes, list.count);
	unsigned int stoppable = pmu_controllable(t, run->schedule.used);

	run->loop = LOOP_MEMORY;
	expect_counts(t, run, ITERATIONS, run->schedule.used, 0);
	EXPECT_HEX(t, run->end.mmcr1, run->schedule.mmcr1, "MMCR1, written and read back");
	EXPECT_HEX(t, run->end.sample.mmcra & MMCRA_SE, run->schedule.mmcra & MMCRA_SE,
		   "MMCRA[SE], written and read back");

	bool counted = show_counts(t, &list, run);

	check_case(t, "control with MMCR0[FC]");
	run->schedule.mmcr0 |= MMCR0_FC;
	run->schedule.mmcra &= ~MMCRA_SE;
	pmu_run(t, run);
	FOR_EACH_PMC(pmc, stoppable)
		EXPECT_EQ(t, run->count[pmc], 0, "the events in PMC%u with MMCR0[FC] set", pmc);
	for (size_t i = 0; i < list.count; i++)
		sample_if_known(t, list.codes[i]);
	if (!counted)
		INCONCLUSIVE(
			t, "none of the events occurred in a loop of loads, stores and additions");
}

CHECK(events, "ppc.events",
      "The events of ppc.events= can be programmed together, count and freeze",
      .unit = UNIT_POWER_COUNTING, .needs = CAP_PMU, .setting = KEY_PPC_EVENTS, .vet = vet,
      .spec = COUNTING_SPEC ", MMCR1");
