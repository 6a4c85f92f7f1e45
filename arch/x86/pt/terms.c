/* The `pt.ctl` setting: the terms that perf's intel_pt event takes, or a value of IA32_RTIT_CTL. */
#include "lib/terms.h"
#include "arch/x86/pt/rtit.h"

#define PRIVILEGE (RTIT_CTL_OS | RTIT_CTL_USER)

enum {
	WORD_CTL,
	WORD_CONFIG,
};

static const struct term_field fields[] = {
	{ "branch", RTIT_CTL_BRANCH_EN, WORD_CTL },
	{ "noretcomp", RTIT_CTL_DIS_RETC, WORD_CTL },
	{ "notnt", RTIT_CTL_DIS_TNT, WORD_CTL },
	{ "tsc", RTIT_CTL_TSC_EN, WORD_CTL },
	{ "mtc", RTIT_CTL_MTC_EN, WORD_CTL },
	{ "mtc_period", RTIT_CTL_MTC_FREQ, WORD_CTL },
	{ "cyc", RTIT_CTL_CYC_EN, WORD_CTL },
	{ "cyc_thresh", RTIT_CTL_CYC_THRESH, WORD_CTL },
	{ "psb_period", RTIT_CTL_PSB_FREQ, WORD_CTL },
	{ "ptw", RTIT_CTL_PTW_EN, WORD_CTL },
	{ "fup_on_ptw", RTIT_CTL_FUP_ON_PTW, WORD_CTL },
	{ "pwr_evt", RTIT_CTL_PWR_EVT_EN, WORD_CTL },
	{ "event", RTIT_CTL_EVENT_EN, WORD_CTL },
	{ "config", ~0ULL, WORD_CONFIG },
	{ "pt", RTIT_CTL_TRACE_EN,
	  WORD_CTL }, /* perf's "take `branch` as given", as we always do */
	{ 0 },
};

bool rtit_parse(const char *text, u64 *ctl, struct text *error)
{
	const u64 not_terms = PRIVILEGE | RTIT_CTL_TOPA | RTIT_CTL_CR3_FILTER | RTIT_CTL_ADDR_CFGS;
	const struct term_syntax syntax = { "intel_pt", "uk", fields, ~0ULL, .last_wins = true };
	struct terms terms;
	u64 config, privilege;

	if (!terms_read(&syntax, NULL, span_of(text), &terms, error))
		return false;
	config = terms.value[WORD_CONFIG];
	if (config & not_terms) {
		text_add(error,
			 "config sets 0x%llx; for a whole RTIT_CTL value, leave out 'config='",
			 config & not_terms);
		return false;
	}
	/* As in perf, bit 0 of `config` says that it means BranchEn as given. */
	*ctl = config | PRIVILEGE | (config & RTIT_CTL_TRACE_EN ? 0 : RTIT_CTL_BRANCH_EN);
	*ctl = (*ctl & ~terms.given[WORD_CTL]) | terms.value[WORD_CTL];
	privilege = (terms.user ? RTIT_CTL_USER : 0) | (terms.kernel ? RTIT_CTL_OS : 0);
	if (privilege != PRIVILEGE)
		*ctl = (*ctl & ~PRIVILEGE) | privilege;
	*ctl &= ~(RTIT_CTL_TRACE_EN | RTIT_CTL_TOPA);
	return true;
}
