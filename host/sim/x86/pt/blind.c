/*
 * The blind defect in a trace: one packet is dropped, repeated or altered. Damage that could leave
 * a legal trace of the same execution is not done, since no check could be blamed for missing it.
 */
#include <inttypes.h>

#include "host/sim/x86/pt/unit.h"

enum damage {
	DROP = 1,
	REPEAT = 2,
	ALTER = 4,
	ANY = DROP | REPEAT | ALTER
};

#define BITS(high, low) (SIM_MASK((high) + 1) & ~SIM_MASK(low))

/* What may be done to each kind, and the bits of its value that may flip. */
static const struct {
	unsigned int damage;
	uint64_t bits;
} knowable[PK_KINDS] = {
	[PK_TNT] = { ANY, 0 },
	[PK_TIP] = { ANY, BITS(46, 0) },
	[PK_PGE] = { ANY, BITS(46, 0) },
	[PK_PGD] = { ANY, BITS(46, 0) },
	[PK_FUP] = { ANY, BITS(46, 0) },
	[PK_MODE_EXEC] = { DROP | ALTER, EXEC_CS_L | EXEC_CS_D | EXEC_IF },
	[PK_MODE_TSX] = { ALTER, 1 },
	[PK_PIP] = { ANY, BITS(51, 12) },
	[PK_STOP] = { DROP | REPEAT, 0 },
	[PK_CBR] = { DROP, 0 },
	[PK_TSC] = { DROP | ALTER, BITS(55, 20) },
	[PK_TMA] = { ANY, BITS(15, 4) },
	[PK_MTC] = { REPEAT | ALTER, BITS(7, 4) },
	[PK_CYC] = { ALTER, BITS(31, 24) },
	[PK_PSB] = { DROP | REPEAT, 0 },
	[PK_PSBEND] = { DROP | REPEAT, 0 },
	[PK_PTW] = { ANY, BITS(63, 0) },
	[PK_EXSTOP] = { ANY, 0 },
	[PK_MWAIT] = { ANY, BITS(7, 0) },
	[PK_PWRE] = { DROP | ALTER, 0 },
	[PK_PWRX] = { ANY, 0 },
	[PK_BBP] = { DROP | ALTER, BITS(4, 0) },
	[PK_BEP] = { ANY, 0 },
	[PK_CFE] = { ANY, BITS(3, 0) },
	[PK_EVD] = { ANY, BITS(63, 0) },
};

static unsigned int possible_damage(const struct pt *t, const struct packet *p)
{
	const unsigned int damage = knowable[p->kind].damage;

	/* What the platform does unasked, and when, is nobody's to know. */
	if (p->cause == BY_PLATFORM || platform_owns(t, t->config.base))
		return 0;
	if (p->kind == PK_PGD && p->flag)
		return DROP | REPEAT;
	/* A PSB+ ahead of TIP.PGE need not have a FUP. */
	if (p->kind == PK_FUP && p->cause == BY_PSB && !t->flow.announced)
		return damage & ~(unsigned int)DROP;
	/* Nor need a mode be sent again when tracing resumes. */
	if (p->kind == PK_MODE_EXEC && p->value + 1 == t->faults.known_mode)
		return damage & ~(unsigned int)DROP;
	return damage;
}

static uint64_t one_of(uint64_t bits)
{
	for (uint64_t n = blind_below((uint64_t)__builtin_popcountll(bits)); n; n--)
		bits &= bits - 1;
	return bits & -bits;
}

static void alter(struct packet *p)
{
	uint64_t bits = knowable[p->kind].bits;

	if (p->kind == PK_TNT)
		bits = SIM_MASK(p->extra);
	else if (p->kind == PK_PTW)
		bits = SIM_MASK(8 * p->extra);
	/* These FUPs may name any of the instructions nearby. */
	else if (p->kind == PK_FUP && (p->cause & (BY_PSB | BY_PEBS)))
		bits &= ~SIM_MASK(8);

	if (p->kind == PK_PWRE || p->kind == PK_EXSTOP || p->kind == PK_BEP ||
	    ((p->kind == PK_PTW || p->kind == PK_CFE) && !blind_below(4)))
		p->flag = !p->flag;
	else if ((p->kind == PK_MWAIT || p->kind == PK_EVD) && !blind_below(4))
		p->extra ^= 1;
	else if (p->kind == PK_PWRX)
		p->extra |= WAKE_HARDWARE | WAKE_STORE;
	else if (p->kind == PK_CFE && p->value == CFE_INTR && blind_below(2))
		p->extra ^= (uint32_t)one_of(0xff);
	else
		p->value ^= one_of(bits);
}

static void report(const struct pt *t, const char *verb, const struct packet *was,
		   const struct packet *now)
{
	g_autoptr(GString) change = g_string_new(NULL);

	if (now->value != was->value)
		g_string_printf(change, " to %#" PRIx64, now->value);
	else if (now->extra != was->extra)
		g_string_printf(change, " in its second field, from %#x to %#x", was->extra,
				now->extra);
	else if (now->flag != was->flag)
		g_string_printf(change, " in its %s bit", now->kind == PK_PWRE ? "HW" : "IP");
	blind_report(t->core,
		     "%s %s(%#" PRIx64 ")%s%s, %" PRIu64 " bytes into a %s trace with CTL %#" PRIx64
		     ", at IP %#" PRIx64,
		     verb, wire_name(was->kind), was->value, was->cause == BY_PSB ? " of PSB+" : "",
		     change->str, t->output.total,
		     configured(t, CTL_TOPA) ? "ToPA" : "single range", t->config.ctl,
		     t->cpu->step.ip);
}

unsigned int blind_on_packet(struct pt *t, struct packet *p)
{
	const unsigned int possible = possible_damage(t, p);
	const struct packet was = *p;
	uint64_t damage;

	if (p->kind == PK_MODE_EXEC || p->kind == PK_PSB)
		t->faults.known_mode = p->kind == PK_PSB ? 0 : (unsigned int)p->value + 1;
	if (!possible || !blind_strikes(t->core))
		return 1;
	damage = one_of(possible);
	if (damage == ALTER)
		alter(p);
	t->faults.struck = true;
	t->faults.struck_at = t->output.total;
	t->faults.struck_address = t->output.region.base + t->output.offset;
	report(t, damage == ALTER ? "altered" : (damage == DROP ? "dropped" : "repeated"), &was, p);
	return damage == ALTER ? 1 : (damage == DROP ? 0 : 2);
}

/* Once the output comes round again, the damage is lost, or the PSB that leads up to it. */
void blind_on_region(struct pt *t, const struct region *region)
{
	if (t->faults.struck && t->output.total > t->faults.struck_at &&
	    t->faults.struck_address - region->base < region->size)
		t->faults.lapped = true;
}

void blind_on_end(struct pt *t)
{
	const struct faults *q = &t->faults;
	const struct output *out = &t->output;
	const bool behind = q->struck_address - out->region.base < out->region.size &&
			    q->struck_address >= out->region.base + out->offset;

	if (q->struck && q->lapped && (!behind || out->total - q->struck_at > out->region.size))
		blind_report(t->core, "overwritten by later output");
	t->faults.struck = t->faults.lapped = false;
	blind_burst_ends(t->core);
}
