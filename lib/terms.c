#include "lib/terms.h"

#define QUOTED(span) (int)MIN((span).length, 40), (span).at
#define REFUSE(...) (text_add(error, __VA_ARGS__), false)

static bool read_modifiers(const struct term_syntax *syntax, struct span letters,
			   struct terms *terms, struct text *error)
{
	for (size_t i = 0; i < letters.length; i++) {
		char c = letters.at[i];

		if (c == ':' || c == ' ')
			continue;
		if (!syntax->modifiers[0])
			return REFUSE("it has a modifier, and none is supported");
		if (!span_has(span_of(syntax->modifiers), c))
			return REFUSE("unknown modifier '%c'; try one of %s", c, syntax->modifiers);
		terms->user |= c == 'u';
		terms->kernel |= c == 'k';
	}
	if (!terms->user && !terms->kernel)
		terms->user = terms->kernel = true;
	return true;
}

static bool set_bits(const struct term_syntax *syntax, const struct term_field *field,
		     struct span name, u64 bits, struct terms *terms, struct text *error)
{
	if (terms->given[field->word] & field->mask && !syntax->last_wins)
		return REFUSE("%.*s repeats what another term has set", QUOTED(name));
	terms->value[field->word] = (terms->value[field->word] & ~field->mask) | bits;
	terms->given[field->word] |= field->mask;
	return true;
}

/* `number` is NULL for a term without `=`. */
static bool read_field(const struct term_syntax *syntax, const struct term_field *field,
		       const struct span *number, struct terms *terms, struct text *error)
{
	u64 largest = FIELD_GET(field->mask, field->mask), value = 1;

	if (number ? !span_number(*number, &value) : largest > 1)
		return REFUSE("%s needs a number, in decimal or after 0x", field->name);
	if (value & ~largest)
		return REFUSE("0x%llx does not fit %s, whose bits are 0x%llx", value, field->name,
			      largest);
	return set_bits(syntax, field, span_of(field->name), FIELD_PUT(field->mask, value), terms,
			error);
}

static bool read_raw(struct span name, u64 *bits)
{
	if (name.length > 1 && name.at[0] == 'r')
		return span_hex((struct span){ name.at + 1, name.length - 1 }, bits);
	return name.length > 2 && name.at[1] == 'x' && span_number(name, bits);
}

static bool refuse_unknown(const struct term_syntax *syntax, struct span name, struct text *error)
{
	text_add(error, "unknown term '%.*s'; try", QUOTED(name));
	for (const struct term_field *field = syntax->fields; field->name; field++)
		text_add(error, " %s", field->name);
	return REFUSE("%s", syntax->raw ? " or rHEX" : "");
}

static bool read_term(const struct term_syntax *syntax, const void *arg, struct span term,
		      struct terms *terms, struct text *error)
{
	const struct term_field raw = { .mask = syntax->raw };
	bool bare = !span_has(term, '=');
	struct span name = span_cut(&term, '='), number = span_trim(term);
	u64 bits;

	for (const struct term_field *field = syntax->fields; field->name; field++)
		if (span_is(name, field->name))
			return read_field(syntax, field, bare ? NULL : &number, terms, error);
	if (!bare || !syntax->raw)
		return refuse_unknown(syntax, name, error);
	if (!read_raw(name, &bits) &&
	    !(syntax->named_event && syntax->named_event(arg, name, &bits, error)))
		return !error->length && refuse_unknown(syntax, name, error);
	if (bits & ~raw.mask)
		return REFUSE("0x%llx does not fit a raw event, whose bits are 0x%llx", bits,
			      raw.mask);
	return set_bits(syntax, &raw, name, bits, terms, error);
}

bool terms_read(const struct term_syntax *syntax, const void *arg, struct span text,
		struct terms *terms, struct text *error)
{
	bool wrapped = span_has(text, '/');
	struct span list, term;

	*terms = (struct terms){ 0 };
	if (wrapped) {
		struct span pmu = span_cut(&text, '/');

		if (!span_is_listed(pmu, syntax->pmus))
			return REFUSE(
				"'%.*s' is not a PMU for this; write TERMS or PMU/TERMS/, with %s",
				QUOTED(pmu), syntax->pmus);
	}
	list = span_cut(&text, wrapped ? '/' : ':');
	if (!read_modifiers(syntax, text, terms, error))
		return false;
	while (span_next(&list, &term))
		if (!read_term(syntax, arg, term, terms, error))
			return false;
	return true;
}
