/* ContextEn and FilterEn (SDM 35.2.5 and 35.2.6). */
#include "host/sim/x86/pt/unit.h"

#define SETTLING_INSTRUCTIONS 8

bool filter_covers(const struct pt *t, unsigned int use, uint64_t ip)
{
	for (unsigned int n = 0; n < RTIT_RANGES; n++)
		if (ctl_field(t->config.ctl, CTL_ADDR_CFG(n)) == use &&
		    ip >= t->config.addr[2 * n] && ip <= t->config.addr[2 * n + 1])
			return true;
	return false;
}

bool filter_has_range(const struct pt *t, unsigned int use)
{
	for (unsigned int n = 0; n < RTIT_RANGES; n++)
		if (ctl_field(t->config.ctl, CTL_ADDR_CFG(n)) == use)
			return true;
	return false;
}

/* Without ContextEn, FilterEn is frozen. */
void filter_follow_ip(struct pt *t, uint64_t ip)
{
	const bool was = t->filter_en;

	if (!filter_has_range(t, ADDR_CFG_FILTER))
		t->filter_en = true;
	else if (t->context_en)
		t->filter_en = filter_covers(t, ADDR_CFG_FILTER, ip);
	if (t->filter_en != was && t->cause != BY_ENABLE)
		t->filter_unsettled = SETTLING_INSTRUCTIONS;
}

void filter_follow_context(struct pt *t, const struct x86_context *context)
{
	t->context = *context;
	t->context_en = configured(t, context->cpl ? CTL_USER : CTL_OS);
	if (configured(t, CTL_CR3_FILTER) && ((context->cr3 ^ t->config.cr3_match) & CR3_COMPARED))
		t->context_en = false;
}
