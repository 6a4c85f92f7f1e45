/* The setting `pebs.event=`. */
#include "arch/x86/pebs/unit.h"

#define DEFAULT_PERIOD 1024
#define LATENCY_PERIOD_MAX 256 /* the loop makes only so many loads */

/* The terms beyond the event select, in the upper half of one word. */
#define TERM_LATENCY BITS(47, 32)
#define TERM_COUNTER BITS(52, 48)
#define TERM_FIXED BITS(56, 53)
#define SELECT_TERMS (SELECT_CODE | SELECT_EDGE | SELECT_ANY | SELECT_INVERT | SELECT_CMASK)

struct terms {
	u64 value, given;
	u64 period;
	u32 rings;
};

static const struct {
	char name[8];
	u64 mask;
} fields[] = {
	{ "event", SELECT_EVENT },  { "umask", SELECT_UMASK }, { "edge", SELECT_EDGE },
	{ "any", SELECT_ANY },	    { "inv", SELECT_INVERT },  { "cmask", SELECT_CMASK },
	{ "config", SELECT_TERMS }, { "ldlat", TERM_LATENCY }, { "counter", TERM_COUNTER },
	{ "fixed", TERM_FIXED },
};

static const char role_names[EVENT_OTHER][16] = {
	[EVENT_INSTRUCTIONS] = "instructions",
	[EVENT_BRANCHES] = "branches",
	[EVENT_LOADS] = "loads",
	[EVENT_STORES] = "stores",
	[EVENT_STORE_SAMPLE] = "mem-stores",
	[EVENT_LOAD_LATENCY] = "mem-loads",
	[EVENT_LOAD_MISSES] = "load-misses",
};

#define REFUSE(...) (text_add(error, __VA_ARGS__), false)

static bool set_field(struct terms *terms, struct span name, u64 mask, u64 value,
		      struct text *error)
{
	if (FIELD_GET(mask, FIELD_PUT(mask, value)) != value)
		return REFUSE("0x%llx does not fit %.*s", value, SPAN_ARGS(name));
	if (terms->given & mask)
		return REFUSE("%.*s repeats what another term has set", SPAN_ARGS(name));
	terms->value |= FIELD_PUT(mask, value);
	terms->given |= mask;
	return true;
}

static bool set_role(const struct pebs_unit *unit, struct terms *terms, enum pebs_role role,
		     struct text *error)
{
	const struct pebs_event *event = &unit->events[role];

	if (role == EVENT_STORE_SAMPLE && !event->counters && unit->events[EVENT_STORES].address)
		event = &unit->events[EVENT_STORES];
	if (!event->counters)
		return REFUSE("%s cannot be sampled on this core", role_names[role]);
	return set_field(terms, span_of(role_names[role]), SELECT_CODE, event->select, error);
}

static bool read_term(const struct pebs_unit *unit, struct terms *terms, struct span term,
		      struct text *error)
{
	bool bare = !span_has(term, '=');
	struct span name = span_cut(&term, '=');
	u64 value = 1;

	if (!bare && !span_number(span_trim(term), &value))
		return REFUSE("%.*s needs a number, in decimal or after 0x", SPAN_ARGS(name));
	for (size_t i = 0; i < COUNT(fields); i++) {
		if (!span_is(name, fields[i].name))
			continue;
		if (bare && (fields[i].mask & (fields[i].mask - 1)))
			return REFUSE("%s needs a value", fields[i].name);
		return set_field(terms, name, fields[i].mask, value, error);
	}
	if (span_is(name, "period")) {
		terms->period = value;
		return value || REFUSE("the period cannot be 0");
	}
	for (enum pebs_role role = 0; role < EVENT_OTHER && bare; role++)
		if (span_is(name, role_names[role]))
			return set_role(unit, terms, role, error);
	if (bare && name.length && name.at[0] == 'r' &&
	    span_hex((struct span){ name.at + 1, name.length - 1 }, &value))
		return set_field(terms, span_of("a raw event"), SELECT_TERMS, value, error);
	return REFUSE("unknown term '%.*s'", SPAN_ARGS(name));
}

/* Leaves the list of terms in "PMU/list/modifiers" or "list:modifiers". */
static bool read_modifiers(struct terms *terms, struct span *list, struct text *error)
{
	struct span rest = *list;
	bool wrapped = span_has(rest, '/');

	if (wrapped) {
		struct span pmu = span_cut(&rest, '/');

		if (!span_is(pmu, "cpu") && !span_is(pmu, "cpu_core") && !span_is(pmu, "cpu_atom"))
			return REFUSE("'%.*s' is not a core's PMU", SPAN_ARGS(pmu));
	}
	*list = span_cut(&rest, wrapped ? '/' : ':');
	for (size_t i = 0; i < rest.length; i++) {
		if (rest.at[i] == 'u' || rest.at[i] == 'k')
			terms->rings |= rest.at[i] == 'u' ? SELECT_USER : SELECT_OS;
		else if (rest.at[i] != 'p' && rest.at[i] != ':' && rest.at[i] != ' ')
			return REFUSE("unknown modifier '%c': there are u, k and p", rest.at[i]);
	}
	return true;
}

static bool set_period(const struct pebs_unit *unit, struct pebs_request *request,
		       const struct terms *terms, struct text *error)
{
	bool latency = request->event.role == EVENT_LOAD_LATENCY;
	u32 least = latency ? PEBS_LATENCY_PERIOD : PEBS_PERIOD_MIN;
	u32 most = latency ? LATENCY_PERIOD_MAX : PEBS_PERIOD_MAX;
	u64 period = terms->period ? terms->period : latency ? least : DEFAULT_PERIOD;

	if (period < least || period > most)
		return REFUSE("the period of this event must be %u to %u", least, most);
	request->period = (u32)ALIGN_UP(period, latency ? 1 : PEBS_PERIOD_STEP);
	request->latency = (u16)FIELD_GET(TERM_LATENCY, terms->value);
	if (!(terms->given & TERM_LATENCY))
		request->latency = pebs_latency_min(unit);
	else if (!latency)
		return REFUSE("ldlat goes only with this core's load latency event");
	return request->latency >= pebs_latency_min(unit) ||
	       REFUSE("ldlat must be %u or more", pebs_latency_min(unit));
}

bool pebs_parse_request(const struct pebs_unit *unit, const char *text,
			struct pebs_request *request, struct text *error)
{
	struct span list = span_of(text), term;
	struct terms terms = { 0 };

	if (!read_modifiers(&terms, &list, error))
		return false;
	while (span_next(&list, &term))
		if (!read_term(unit, &terms, term, error))
			return false;
	if (!(terms.given & SELECT_EVENT))
		return REFUSE("no event is named");
	if (terms.given & TERM_COUNTER && terms.given & TERM_FIXED)
		return REFUSE("counter and fixed exclude each other");

	request->event = pebs_event_of(unit, (u32)terms.value);
	request->rings = terms.rings ? terms.rings : SELECT_USER | SELECT_OS;
	if (terms.given & TERM_COUNTER)
		request->counter = (unsigned)FIELD_GET(TERM_COUNTER, terms.value);
	else if (terms.given & TERM_FIXED)
		request->counter = FIXED((unsigned)FIELD_GET(TERM_FIXED, terms.value));
	else if (request->event.counters)
		request->counter = lowest_counter(request->event.counters);
	else
		request->counter = NO_COUNTER;

	const char *rule = pebs_refusal(unit, &request->event, request->counter);

	return rule ? REFUSE("%s (%s)", rule, unit->name)
		    : set_period(unit, request, &terms, error);
}
