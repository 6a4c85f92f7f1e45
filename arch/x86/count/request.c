#include "arch/x86/count/request.h"
#include "lib/terms.h"

#define MODIFIERS (SELECT_EDGE | SELECT_INVERT | SELECT_CMASK)
#define INTEL_BITS (SELECT_CODE | MODIFIERS | SELECT_ANY | SELECT_EQUAL | SELECT_UMASK2)
#define AMD_BITS (SELECT_CODE | MODIFIERS | SELECT_AMD_EVENT_HIGH)

enum word {
	WORD_SELECT,
	WORD_SPLIT,	/* the term that the event select keeps in two places */
	WORD_MODIFIERS, /* apart, so that they can follow the name of an event; also the counter */
};
#define SPLIT_LOW BITS(7, 0)
#define SPLIT_HIGH BITS(15, 8)
#define COUNTER_NUMBER BITS(4, 0)

static const struct term_field intel_fields[] = {
	{ "event", SELECT_EVENT, WORD_SELECT },
	{ "umask", SPLIT_HIGH | SPLIT_LOW, WORD_SPLIT },
	{ "cmask", SELECT_CMASK, WORD_MODIFIERS },
	{ "inv", SELECT_INVERT, WORD_MODIFIERS },
	{ "edge", SELECT_EDGE, WORD_MODIFIERS },
	{ "any", SELECT_ANY, WORD_MODIFIERS },
	{ "eq", SELECT_EQUAL, WORD_MODIFIERS },
	{ "config", INTEL_BITS, WORD_SELECT },
	{ "counter", COUNTER_NUMBER, WORD_MODIFIERS },
	{ 0 },
};

static const struct term_field amd_fields[] = {
	{ "event", BITS(11, 0), WORD_SPLIT },	       { "umask", SELECT_UMASK, WORD_SELECT },
	{ "cmask", SELECT_CMASK, WORD_MODIFIERS },     { "inv", SELECT_INVERT, WORD_MODIFIERS },
	{ "edge", SELECT_EDGE, WORD_MODIFIERS },       { "config", AMD_BITS, WORD_SELECT },
	{ "counter", COUNTER_NUMBER, WORD_MODIFIERS }, { 0 },
};

#define REFUSE(...) (text_add(error, __VA_ARGS__), false)

static bool named_event(const void *caps, struct span name, u64 *select, struct text *error)
{
	for (enum pmu_event_id id = 0; id < PMU_EVENT_COUNT; id++) {
		struct pmu_event event = pmu_event(caps, id);

		if (!span_is(name, event.name))
			continue;
		*select = event.select;
		return event.counters & GENERAL_COUNTERS ||
		       REFUSE("no general counter of this core counts %s", event.name);
	}
	return false;
}

static bool join_terms(bool amd, const struct terms *terms, u64 *select, struct text *error)
{
	u64 split = terms->value[WORD_SPLIT], low = amd ? SELECT_EVENT : SELECT_UMASK;
	u64 modifiers = terms->value[WORD_MODIFIERS] & ~COUNTER_NUMBER;

	if (terms->given[WORD_SPLIT] && terms->given[WORD_SELECT] & low)
		return REFUSE("%s repeats what another term has set", amd ? "event" : "umask");
	if (terms->given[WORD_MODIFIERS] & ~COUNTER_NUMBER & terms->value[WORD_SELECT])
		return REFUSE("a term repeats what the raw event has set");
	*select = terms->value[WORD_SELECT] | modifiers | FIELD_PUT(low, split & SPLIT_LOW) |
		  FIELD_PUT(amd ? SELECT_AMD_EVENT_HIGH : SELECT_UMASK2,
			    FIELD_GET(SPLIT_HIGH, split));
	if (!(terms->given[WORD_SELECT] & SELECT_EVENT) && !(amd && terms->given[WORD_SPLIT]))
		return REFUSE("no event is named");
	return true;
}

static bool is_offered(const struct x86_caps *caps, u64 select, struct text *error)
{
	if (caps->bits & CAP_AMD)
		return true;
	if (select & SELECT_ANY && !(caps->bits & CAP_ANY_THREAD))
		return REFUSE("any: %s", caps_missing(caps, CAP_ANY_THREAD));
	if (select & SELECT_EQUAL && !(caps->bits & CAP_SELECT_EQUAL))
		return REFUSE("eq: %s", caps_missing(caps, CAP_SELECT_EQUAL));
	if (select & SELECT_UMASK2 && !(caps->bits & CAP_SELECT_UMASK2))
		return REFUSE("a umask above 0xff: %s", caps_missing(caps, CAP_SELECT_UMASK2));
	return true;
}

bool count_parse_request(const struct x86_caps *caps, const char *text,
			 struct count_request *request, struct text *error)
{
	bool amd = caps->bits & CAP_AMD;
	const struct term_syntax syntax = {
		.pmus = "cpu,cpu_core,cpu_atom",
		.modifiers = "uk",
		.fields = amd ? amd_fields : intel_fields,
		.raw = amd ? AMD_BITS : INTEL_BITS,
		.named_event = named_event,
	};
	u64 counters = pmu_enumerate(caps).counters & GENERAL_COUNTERS, select = 0;
	struct terms terms;

	if (!terms_read(&syntax, caps, span_of(text), &terms, error) ||
	    !join_terms(amd, &terms, &select, error) || !is_offered(caps, select, error))
		return false;
	*request = (struct count_request){
		.select = select | (terms.user ? SELECT_USER : 0) | (terms.kernel ? SELECT_OS : 0),
		.id = PMU_EVENT_COUNT,
	};
	for (enum pmu_event_id id = 0; id < PMU_EVENT_COUNT; id++) {
		struct pmu_event event = pmu_event(caps, id);

		if (event.select == select && event.counters & counters) {
			request->id = id;
			counters &= event.counters;
		}
	}
	if (terms.given[WORD_MODIFIERS] & COUNTER_NUMBER)
		counters &= BIT(terms.value[WORD_MODIFIERS] & COUNTER_NUMBER);
	request->counter = lowest_counter(counters);
	return counters || REFUSE("this core has no such counter for the event");
}
