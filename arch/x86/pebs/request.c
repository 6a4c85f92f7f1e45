/* The setting `pebs.event=`. */
#include "arch/x86/pebs/unit.h"
#include "lib/terms.h"

#define DEFAULT_PERIOD 1024
#define LATENCY_PERIOD_MAX 256 /* the loop makes only so many loads */

/* Word 0 is the event select. The other terms share the second, but for the period. */
enum {
	WORD_SELECT,
	WORD_OTHERS,
	WORD_PERIOD
};
#define SELECT_TERMS (SELECT_CODE | SELECT_EDGE | SELECT_ANY | SELECT_INVERT | SELECT_CMASK)
#define TERM_LATENCY BITS(15, 0)
#define TERM_COUNTER BITS(20, 16)
#define TERM_FIXED BITS(24, 21)

#define REFUSE(...) (text_add(error, __VA_ARGS__), false)

static const char *const role_names[EVENT_OTHER] = {
	[EVENT_INSTRUCTIONS] = "instructions",
	[EVENT_BRANCHES] = "branches",
	[EVENT_LOADS] = "loads",
	[EVENT_STORES] = "stores",
	[EVENT_STORE_SAMPLE] = "mem-stores",
	[EVENT_LOAD_LATENCY] = "mem-loads",
	[EVENT_LOAD_MISSES] = "load-misses",
};

static bool named_event(const void *arg, struct span name, u64 *raw, struct text *error)
{
	const struct pebs_unit *unit = arg;

	for (enum pebs_role role = 0; role < EVENT_OTHER; role++) {
		const struct pebs_event *event = &unit->events[role];

		if (!span_is(name, role_names[role]))
			continue;
		if (role == EVENT_STORE_SAMPLE && !event->counters &&
		    unit->events[EVENT_STORES].address)
			event = &unit->events[EVENT_STORES];
		*raw = event->select;
		return event->counters ||
		       REFUSE("%s cannot be sampled on this core", role_names[role]);
	}
	return false;
}

static const struct term_syntax syntax = {
	.pmus = "cpu,cpu_core,cpu_atom",
	.modifiers = "ukp",
	.fields =
		(const struct term_field[]){
			{ "event", SELECT_EVENT, WORD_SELECT },
			{ "umask", SELECT_UMASK, WORD_SELECT },
			{ "edge", SELECT_EDGE, WORD_SELECT },
			{ "any", SELECT_ANY, WORD_SELECT },
			{ "inv", SELECT_INVERT, WORD_SELECT },
			{ "cmask", SELECT_CMASK, WORD_SELECT },
			{ "config", SELECT_TERMS, WORD_SELECT },
			{ "ldlat", TERM_LATENCY, WORD_OTHERS },
			{ "counter", TERM_COUNTER, WORD_OTHERS },
			{ "fixed", TERM_FIXED, WORD_OTHERS },
			{ "period", ~0ULL, WORD_PERIOD },
			{ 0 },
		},
	.raw = SELECT_TERMS,
	.named_event = named_event,
};

static bool set_period(const struct pebs_unit *unit, struct pebs_request *request,
		       const struct terms *terms, struct text *error)
{
	bool latency = request->event.role == EVENT_LOAD_LATENCY;
	u32 least = latency ? PEBS_LATENCY_PERIOD : PEBS_PERIOD_MIN;
	u32 most = latency ? LATENCY_PERIOD_MAX : PEBS_PERIOD_MAX;
	u64 period = terms->value[WORD_PERIOD];

	if (!terms->given[WORD_PERIOD])
		period = latency ? least : DEFAULT_PERIOD;
	if (period < least || period > most)
		return REFUSE("the period of this event must be %u to %u", least, most);
	request->period = (u32)ALIGN_UP(period, latency ? 1 : PEBS_PERIOD_STEP);
	request->latency = (u16)FIELD_GET(TERM_LATENCY, terms->value[WORD_OTHERS]);
	if (!(terms->given[WORD_OTHERS] & TERM_LATENCY))
		request->latency = pebs_latency_min(unit);
	else if (!latency)
		return REFUSE("ldlat goes only with this core's load latency event");
	return request->latency >= pebs_latency_min(unit) ||
	       REFUSE("ldlat must be %u or more", pebs_latency_min(unit));
}

bool pebs_parse_request(const struct pebs_unit *unit, const char *text,
			struct pebs_request *request, struct text *error)
{
	struct terms terms;

	if (!terms_read(&syntax, unit, span_of(text), &terms, error))
		return false;

	const u64 given = terms.given[WORD_OTHERS], others = terms.value[WORD_OTHERS];

	if (!(terms.given[WORD_SELECT] & SELECT_EVENT))
		return REFUSE("no event is named");
	if (given & TERM_COUNTER && given & TERM_FIXED)
		return REFUSE("counter and fixed exclude each other");

	request->event = pebs_event_of(unit, (u32)terms.value[WORD_SELECT]);
	request->rings = (terms.user ? SELECT_USER : 0) | (terms.kernel ? SELECT_OS : 0);
	if (given & TERM_COUNTER)
		request->counter = (unsigned)FIELD_GET(TERM_COUNTER, others);
	else if (given & TERM_FIXED)
		request->counter = FIXED((unsigned)FIELD_GET(TERM_FIXED, others));
	else
		request->counter = lowest_counter(request->event.counters);

	const char *rule = pebs_refusal(unit, &request->event, request->counter);

	return rule ? REFUSE("%s (%s)", rule, unit->core->name)
		    : set_period(unit, request, &terms, error);
}
