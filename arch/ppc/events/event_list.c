#include "arch/ppc/events/event_list.h"

#define QUOTED_MAX 40

/* Takes both off, if `text` has both. */
static bool unwrap(struct span *text, const char *prefix, const char *suffix)
{
	size_t before = strlen(prefix), after = strlen(suffix);

	if (text->length < before + after || strncmp(text->at, prefix, before) != 0 ||
	    strncmp(text->at + text->length - after, suffix, after) != 0)
		return false;
	*text = span_trim((struct span){ text->at + before, text->length - before - after });
	return true;
}

static bool read_event(const struct model *model, struct span text, u64 *code)
{
	if (span_is(text, "cycles") || span_is(text, "cpu-cycles"))
		*code = standard_events(model)->cycles[0];
	else if (span_is(text, "instructions"))
		*code = standard_events(model)->instructions[0];
	else if (unwrap(&text, "cpu/event=", "/"))
		return span_number(text, code);
	else if (unwrap(&text, "r", "") || (text.length > 2 && text.at[1] == 'x'))
		return span_hex(text, code);
	else
		return false;
	return true;
}

bool event_list_read(const struct model *model, const char *setting, struct event_list *list,
		     struct text *why)
{
	struct span rest = span_trim(span_of(setting)), item;
	struct schedule schedule;
	struct refusal refusal;

	unwrap(&rest, "{", "}");
	for (list->count = 0; list->count < COUNT(list->codes) && span_next(&rest, &item);) {
		if (read_event(model, item, &list->codes[list->count++]))
			continue;
		text_add(
			why, "'%.*s' %s", (int)MIN(item.length, QUOTED_MAX), item.at,
			span_has(item, ':')
				? "has a modifier, and none is supported"
				: "is not a raw event such as r401e0 or 0x401e0, cycles or instructions");
		return false;
	}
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
