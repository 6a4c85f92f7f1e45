#include "lib/selector.h"
#include "lib/catalogue.h"

/* FAMILY_MODEL, or a bare model, which is compared without the family. */
static bool parse_model(struct span value, struct selector *s)
{
	u64 family = 0;

	s->model_mask = span_has(value, '_') ? ~0ULL : 0xff;
	if (span_has(value, '_') && !span_hex(span_cut(&value, '_'), &family))
		return false;
	if (!span_hex(span_trim(value), &s->model) || s->model > 0xff || family > 0xfff)
		return false;
	s->model |= family << 8;
	return true;
}

static bool parse_core_type(struct span value, struct selector *s)
{
	s->core_type = span_is(value, "p")     ? CORE_PERFORMANCE
		       : span_is(value, "e")   ? CORE_EFFICIENT
		       : span_is(value, "lpe") ? CORE_LOW_POWER
					       : CORE_UNTYPED;
	return s->core_type != CORE_UNTYPED;
}

static bool parse_qualifier(struct span name, struct span value, struct selector *s)
{
	if (span_is(name, "model"))
		return parse_model(value, s);
	if (span_is(name, "stepping"))
		return span_range(value, span_number, &s->stepping);
	if (span_is(name, "microcode"))
		return span_range(value, span_hex, &s->microcode);
	return span_is(name, "core") && parse_core_type(value, s);
}

bool selector_parse(struct span item, struct selector *s)
{
	*s = (struct selector){ .text = item, .stepping.last = ~0ULL, .microcode.last = ~0ULL };
	s->glob = span_cut(&item, ':');
	while (item.length) {
		const char *colon = item.at - 1;
		struct span name = span_cut(&item, '=');

		if (span_is(name, SELECTOR_REASON_KEY)) {
			s->text = span_trim(
				(struct span){ s->text.at, (size_t)(colon - s->text.at) });
			s->reason = span_trim(item);
			break;
		}
		if (!parse_qualifier(name, span_cut(&item, ':'), s))
			return false;
	}
	return true;
}

bool selector_covers(const struct selector *s, const struct cpu *cpu)
{
	/* A low-power core is an efficient one too. */
	bool type = !s->core_type || s->core_type == cpu->core_type ||
		    (s->core_type == CORE_EFFICIENT && cpu->core_type == CORE_LOW_POWER);

	return type && (cpu->model & s->model_mask) == s->model &&
	       range_has(s->stepping, cpu->stepping) && range_has(s->microcode, cpu->microcode);
}

bool selector_find(const char *list, const char *id, const struct cpu *cpu, struct selector *found)
{
	struct span rest = span_of(list), item;

	while (span_next(&rest, &item))
		if (selector_parse(item, found) && glob_matches(found->glob, id) &&
		    selector_covers(found, cpu))
			return true;
	return false;
}
