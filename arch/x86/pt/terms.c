/* The `pt.ctl` setting: the terms that perf's intel_pt event takes. */
#include "arch/x86/pt/rtit.h"

#define PRIVILEGE (RTIT_CTL_OS | RTIT_CTL_USER)

static const struct term {
	const char *name;
	u64 field;
} known_terms[] = {
	{ "pt", RTIT_CTL_TRACE_EN }, /* perf's "take `branch` as given", which always holds here */
	{ "branch", RTIT_CTL_BRANCH_EN },
	{ "noretcomp", RTIT_CTL_DIS_RETC },
	{ "notnt", RTIT_CTL_DIS_TNT },
	{ "tsc", RTIT_CTL_TSC_EN },
	{ "mtc", RTIT_CTL_MTC_EN },
	{ "mtc_period", RTIT_CTL_MTC_FREQ },
	{ "cyc", RTIT_CTL_CYC_EN },
	{ "cyc_thresh", RTIT_CTL_CYC_THRESH },
	{ "psb_period", RTIT_CTL_PSB_FREQ },
	{ "ptw", RTIT_CTL_PTW_EN },
	{ "fup_on_ptw", RTIT_CTL_FUP_ON_PTW },
	{ "pwr_evt", RTIT_CTL_PWR_EVT_EN },
	{ "event", RTIT_CTL_EVENT_EN },
	{ "config", ~0ULL },
};

static const struct term *find_term(struct span name, struct text *error)
{
	for (size_t i = 0; i < COUNT(known_terms); i++)
		if (span_is(name, known_terms[i].name))
			return &known_terms[i];
	text_add(error, "unknown term '%.*s'; try", SPAN_ARGS(name));
	for (size_t i = 1; i < COUNT(known_terms); i++)
		text_add(error, " %s", known_terms[i].name);
	return NULL;
}

/* `config` replaces the default; as in perf, its bit 0 says whether it means BranchEn too. */
static bool apply_config(u64 value, u64 *ctl, struct text *error)
{
	u64 ours = PRIVILEGE | RTIT_CTL_TOPA | RTIT_CTL_CR3_FILTER | RTIT_CTL_ADDR_CFGS;

	if (value & ours) {
		text_add(error, "config sets 0x%llx: privilege, filters and output are not terms",
			 value & ours);
		return false;
	}
	*ctl = value & RTIT_CTL_TRACE_EN ? value : value | RTIT_CTL_BRANCH_EN;
	return true;
}

static bool apply_term(struct span item, u64 *ctl, struct text *error)
{
	bool has_value = span_has(item, '=');
	const struct term *term = find_term(span_cut(&item, '='), error);
	u64 value = 1, limit;

	if (!term)
		return false;
	limit = FIELD_GET(term->field, term->field);
	item = span_trim(item);
	if (has_value ? !span_number(item, &value) || value > limit : limit > 1) {
		text_add(error,
			 limit > 15 ? "%s needs a number" : "%s needs a number from 0 to %llu",
			 term->name, limit);
		return false;
	}
	if (limit > 15)
		return apply_config(value, ctl, error);
	*ctl = (*ctl & ~term->field) | FIELD_PUT(term->field, value);
	return true;
}

/* Takes "intel_pt/" and "/uk" off *terms, and returns the privilege levels; 0 after an error. */
static u64 unwrap(struct span *terms, struct text *error)
{
	struct span rest = *terms;
	bool named = span_is(span_cut(&rest, '/'), "intel_pt");
	u64 privilege = 0;

	if (!span_has(*terms, '/'))
		return PRIVILEGE;
	if (!named || !span_has(rest, '/')) {
		text_add(error, "write TERMS or intel_pt/TERMS/");
		return 0;
	}
	*terms = span_cut(&rest, '/');
	rest = span_trim(rest);
	for (size_t i = 0; i < rest.length; i++) {
		if (rest.at[i] != 'u' && rest.at[i] != 'k') {
			text_add(error, "unknown modifier '%c'; try u or k", rest.at[i]);
			return 0;
		}
		privilege |= rest.at[i] == 'u' ? RTIT_CTL_USER : RTIT_CTL_OS;
	}
	return privilege ? privilege : PRIVILEGE;
}

bool rtit_parse(const char *terms, u64 *ctl, struct text *error)
{
	struct span list = span_of(terms), item;
	u64 privilege = unwrap(&list, error);

	if (!privilege)
		return false;
	*ctl = RTIT_CTL_BRANCH_EN;
	while (span_next(&list, &item))
		if (!apply_term(item, ctl, error))
			return false;
	*ctl = (*ctl & ~RTIT_CTL_TRACE_EN) | privilege;
	return true;
}
