#include "arch/ppc/events/event_list.h"
#include "lib/terms.h"

#define QUOTED_MAX 40

static bool named_event(const void *model, struct span name, u64 *code, struct text *error)
{
	if (span_is(name, "cycles") || span_is(name, "cpu-cycles"))
		*code = standard_events(model)->cycles[0];
	else if (span_is(name, "instructions"))
		*code = standard_events(model)->instructions[0];
	else
		text_add(error,
			 "it is not a raw event such as r401e0 or 0x401e0, cycles or instructions");
	return !error->length;
}

static bool read_event(const struct model *model, struct span text, u64 *code, struct text *why)
{
	static const struct term_field fields[] = { { "event", ~0ULL, 0 }, { 0 } };
	static const struct term_syntax syntax = {
		.pmus = "cpu",
		.modifiers = "",
		.fields = fields,
		.raw = ~0ULL,
		.named_event = named_event,
	};
	char reason[112];
	struct terms terms;
	struct text error = TEXT(reason);

	if (terms_read(&syntax, model, text, &terms, &error) && terms.given[0]) {
		*code = terms.value[0];
		return true;
	}
	text_add(why, "'%.*s': %s", (int)MIN(text.length, QUOTED_MAX), text.at,
		 error.length ? reason : "it names no event");
	return false;
}

bool event_list_read(const struct model *model, const char *setting, struct event_list *list,
		     struct text *why)
{
	struct span rest = span_trim(span_of(setting)), item;
	struct schedule schedule;
	struct refusal refusal;

	if (rest.length >= 2 && rest.at[0] == '{' && rest.at[rest.length - 1] == '}')
		rest = span_trim((struct span){ rest.at + 1, rest.length - 2 });
	for (list->count = 0; list->count < COUNT(list->codes) && span_next(&rest, &item);)
		if (!read_event(model, item, &list->codes[list->count++], why))
			return false;
	if (!list->count) {
		text_add(why, "the list names no event");
		return false;
	}
	if (events_schedule(model, list->codes, list->count, &schedule, &refusal))
		return true;
	text_add(why, "on %s, event 0x%llx %s", model->name, refusal.code, refusal.reason);
	if (refusal.has_rival)
		text_add(why, "; it clashes with 0x%llx", refusal.rival);
	return false;
}
