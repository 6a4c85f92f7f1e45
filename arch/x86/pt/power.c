/* Sleeping with a sure wake-up, proving that the core slept, and judging the power packets. */
#include "arch/x86/pt/power.h"
#include "arch/x86/apic.h"
#include "arch/x86/clock.h"

/* Microseconds. A nap doubles with every try, in case it ran out before the sleep began. */
#define NAP 500U
#define LONGEST_NAP 100000U
#define SHORTEST_PROOF 100
#define STORE_DELAY 300
#define STORE_PATIENCE 20000U
#define PARTNER_PATIENCE 2000000

/* What is known about a sleep without looking at the trace. */
struct truth {
	struct sleep_request request;
	bool lasted;	 /* it began well before its wake-up was due, and took a while */
	bool proven;	 /* MPERF stood still for most of it */
	bool timed_out;	 /* the timer or the deadline had passed by the end */
	bool stored;	 /* the partner's store had arrived by the end */
	unsigned silent; /* tries that waited in full, yet gave no packets */
};

static bool stays_in_c0(const struct sleep *s)
{
	return s->by == &sleep_tpause || s->by == &sleep_umwait;
}

static bool must_stay_awake(const struct sleep *s)
{
	return s->disarmed || (stays_in_c0(s) && s->extensions & WAIT_C0_1);
}

static u64 read_mperf(struct check *t)
{
	u64 value = 0;

	if (has(t, CAP_MPERF))
		rdmsr_guarded(MSR_MPERF, &value);
	return value;
}

static void sleep_once(struct trace *tr, const struct sleep *s, unsigned tries, struct truth *truth)
{
	struct check *t = tr->check;
	struct sleep_request *r = &truth->request;
	u32 limit = MIN((s->by_store ? STORE_PATIENCE : NAP) << tries, LONGEST_NAP);
	s64 least = (s64)tsc_from_microseconds(SHORTEST_PROOF);
	u64 tsc, mperf;

	r->ticket = s->by_store ? *r->signal + 1 : r->ticket + 1;
	r->interrupts = 0;
	r->deadline = deadline_in(limit);
	if (!stays_in_c0(s))
		apic_timer_start(t, limit);
	tsc = rdtsc();
	mperf = read_mperf(t);
	trace_call(tr, s->by->routine, (u64)r, 0, 0);
	mperf = read_mperf(t) - mperf;
	tsc = rdtsc() - tsc;

	/* MPERF counts at about the TSC's rate, in C0 only. One that never moves proves nothing. */
	truth->lasted =
		(s64)(r->deadline - r->began_at) > least && (s64)(r->woke_at - r->began_at) > least;
	truth->proven = truth->lasted && !stays_in_c0(s) && mperf && mperf < tsc / 2;
	truth->stored = s->by_store && r->line_at_wake == r->ticket;
	truth->timed_out = (s64)(r->woke_at - r->deadline) >= 0;
	if (stays_in_c0(s))
		return;
	truth->timed_out = r->interrupts || apic_pending(t, VECTOR_TIMER);
	if (r->interrupts)
		apic_eoi(t);
}

/* C0 is 0, C1 is 1, and so on. */
static unsigned depth(u8 state)
{
	return (state + 1U) & 0xf;
}

/* A deeper state can follow the first; none is deeper than was asked for. */
static void check_entry(struct follower *f, struct sleep *s, const struct packet *p, u32 *seen)
{
	u8 asked = stays_in_c0(s) ? C_STATE_C0 : (u8)(s->hint >> 4);

	f->trace->focus = p->offset;
	if (p->pwre.hardware)
		TRACE_ABORT(f->trace, "PWRE says that hardware chose a sleep that was asked for");
	if (depth(p->pwre.state) > depth(asked) || (depth(asked) && !depth(p->pwre.state)))
		TRACE_ABORT(f->trace, "PWRE gives C-state code %u, but %u was asked for",
			    p->pwre.state, asked);
	if (p->fields == *seen)
		TRACE_ABORT(f->trace, "a PWRE is repeated");
	if (!s->reported || depth(p->pwre.state) > depth(s->thread_state))
		s->thread_state = p->pwre.state;
	s->reported = true;
	*seen = p->fields;
}

/* The set of wake reasons that fit, a bit for each value. Older manuals have 0 for most causes. */
static u64 wake_reasons(const struct sleep *s, const struct truth *truth)
{
	const u64 unexplained = BIT(0) | BIT(WAKE_INTERRUPT) | BIT(WAKE_HARDWARE);
	u64 reasons = truth->stored ? BIT(WAKE_STORE) : 0;

	if (truth->timed_out)
		reasons |= BIT(WAKE_TIMER) | (stays_in_c0(s) ? 0 : BIT(0) | BIT(WAKE_INTERRUPT));
	/* A monitor may also be triggered by a snoop that is no store. */
	if (!reasons)
		reasons = unexplained |
			  (s->by == &sleep_hlt || s->by == &sleep_tpause ? 0 : BIT(WAKE_STORE));
	return reasons;
}

static void check_exit(struct follower *f, struct sleep *s, const struct truth *truth)
{
	const struct packet *p = &f->next;

	if (depth(p->pwrx.last) > depth(p->pwrx.deepest) ||
	    depth(p->pwrx.deepest) > depth(s->thread_state))
		TRACE_ABORT(
			f->trace,
			"PWRX gives core C-state codes %u (last) and %u (deepest), but the thread reached %u",
			p->pwrx.last, p->pwrx.deepest, s->thread_state);
	if (!(wake_reasons(s, truth) & BIT(p->pwrx.wake)))
		TRACE_ABORT(f->trace, "PWRX gives wake reason %u, but %s ended the sleep",
			    p->pwrx.wake,
			    truth->stored      ? "a store"
			    : truth->timed_out ? "the timer"
					       : "no timer");
	s->core_state = p->pwrx.deepest;
}

/* Table 35-57, case 7: the clocks are given anew before PWRX. */
static void check_clocks(struct trace *tr, u64 from, u64 to)
{
	const u32 clocks = PKT_SET(PKT_TSC) | PKT_SET(PKT_CBR);
	struct packet_reader r = trace_reader(tr);
	struct packet p;
	u32 seen = 0;

	while (reader_find(&r, clocks, &p) && p.offset < to)
		if (p.offset > from)
			seen |= PKT_SET(p.kind);
	if (!(seen & PKT_SET(PKT_CBR)))
		TRACE_ABORT(tr, "no CBR between EXSTOP and PWRX");
	if (tr->ctl & RTIT_CTL_TSC_EN && !(seen & PKT_SET(PKT_TSC)))
		TRACE_ABORT(tr, "no TSC between EXSTOP and PWRX");
}

static bool take(struct follower *f, const struct sleep *s, enum packet_kind kind)
{
	follow_status(f, (u64)s->by->next);
	return follow_accept(f, kind);
}

static bool take_mwait(struct follower *f, const struct sleep *s)
{
	struct packet mwait = { .kind = PKT_MWAIT };

	if (s->by == &sleep_hlt || !f->context || follow_peek(f)->kind != PKT_MWAIT)
		return false;
	mwait.mwait.hints = stays_in_c0(s) ? f->next.mwait.hints : (u8)s->hint;
	mwait.mwait.extensions = (u8)s->extensions;
	follow_expect(f, mwait);
	return true;
}

/* Table 35-57. Returns whether the trace shows a whole sleep. */
static bool follow_sleep(struct follower *f, struct sleep *s, const struct truth *truth)
{
	bool announced = take_mwait(f, s);
	u32 seen = ~0U;
	struct packet entry;
	u64 stopped_at;

	if (!take(f, s, PKT_PWRE)) {
		if (announced || truth->proven)
			follow_mismatch(f, announced ? "pwre" : "power packets: the core slept");
		return false;
	}
	entry = f->next;
	follow_status(f, (u64)s->by->next);
	stopped_at = follow_peek(f)->offset;
	if (f->next.kind != PKT_EXSTOP && !announced && !truth->proven)
		return false; /* libipt records parts that give a lone PWRE for a light state */
	check_entry(f, s, &entry, &seen);
	follow_expect(f, (struct packet){ .kind = PKT_EXSTOP, .fup_follows = f->context });
	if (f->context)
		follow_address(f, PKT_FUP, (u64)s->by->at);
	while (take(f, s, PKT_PWRE))
		check_entry(f, s, &f->next, &seen);
	if (!take(f, s, PKT_PWRX))
		follow_mismatch(f, "pwrx");
	check_clocks(f->trace, stopped_at, f->next.offset);
	if (announced || s->by == &sleep_hlt || !f->context) {
		check_exit(f, s, truth);
		return true;
	}
	/* Only a wake event that was pending on the way in leaves the MWAIT packet out. */
	if (f->next.pwrx.wake)
		TRACE_ABORT(f->trace, "the sleep has no MWAIT packet");
	return false;
}

/* Returns what kept this try from showing a sleep, or NULL. */
static const char *judge(struct trace *tr, struct sleep *s, struct truth *truth)
{
	bool power = tr->ctl & RTIT_CTL_PWR_EVT_EN, shown = false;
	struct follower f;

	s->reported = false;
	follow_start(&f, tr);
	follow_call(&f, s->by->routine);
	follow_to(&f, (u64)s->by->at);
	if (power && !must_stay_awake(s))
		shown = follow_sleep(&f, s, truth);
	else if (power && follow_peek(&f)->kind == PKT_PWRE && f.next.pwre.state == C_STATE_C0)
		follow_accept(&f, PKT_PWRE); /* the lone one of a light state */
	if (truth->request.interrupts) {
		f.vector = VECTOR_TIMER;
		follow_branch(&f, HOP_INT, (u64)s->by->next, (u64)sleep_handler);
		follow_branch(&f, HOP_IRET, (u64)sleep_handler_iret, (u64)s->by->next);
	}
	follow_to(&f, (u64)s->by->ret);
	follow_return(&f);
	follow_end(&f);
	if (must_stay_awake(s))
		return NULL;
	if (truth->proven && trace_count(tr, PKT_CBR) < 2)
		TRACE_ABORT(tr, "no CBR at the wake-up");
	/* Nothing but the trace shows C0.2, and any one wait may get no further than C0.1. */
	if (power && !shown && stays_in_c0(s) && truth->lasted && truth->timed_out &&
	    ++truth->silent == CHECK_TRIES)
		TRACE_ABORT(tr,
			    "%d waits in C0.2 lasted until their deadline with no power packets",
			    CHECK_TRIES);
	if (power ? !shown : has(tr->check, CAP_MPERF) && !stays_in_c0(s) && !truth->proven)
		return "the core did not sleep";
	if (s->by_store && (!truth->stored || truth->timed_out))
		return "something other than the store ended the sleep";
	return NULL;
}

static void await_partner(struct check *t)
{
	for (u64 end = deadline_in(PARTNER_PATIENCE); !t->link->word[LINK_READY]; cpu_relax())
		if (deadline_passed(end))
			INCONCLUSIVE(t, "the other CPU did not start");
}

void sleep_traced(struct trace *tr, u64 ctl, struct sleep *s)
{
	struct check *t = tr->check;
	u64 *own = check_alloc(t, 4 * sizeof(t->link->line), sizeof(t->link->line));
	struct truth truth = { .request = { .hint = s->hint, .extensions = s->extensions } };
	const char *evidence;

	truth.request.line = s->by_store ? t->link->line : own;
	truth.request.signal = s->disarmed ? own : own + 2 * COUNT(t->link->line);
	if (s->by_store) {
		truth.request.signal = &t->link->word[LINK_TICKET];
		await_partner(t);
	}
	for (unsigned tries = 0;; check_retry(t, &tries, evidence)) {
		trace_arm(tr, ctl);
		trap_gate(t, VECTOR_TIMER, sleep_handler);
		sleep_once(tr, s, tries, &truth);
		trap_gate(t, VECTOR_TIMER, NULL);
		if (!stays_in_c0(s))
			apic_timer_stop(t);
		evidence = trace_collect(tr);
		if (!evidence)
			evidence = judge(tr, s, &truth);
		if (!evidence)
			return;
	}
}

void sleep_waker(struct check *t)
{
	struct check_link *link = t->link;
	u64 answered = 0;

	link->word[LINK_READY] = 1;
	for (u64 end = deadline_in(PARTNER_PATIENCE); !link->finished && !deadline_passed(end);) {
		u64 ticket = link->word[LINK_TICKET];

		cpu_relax();
		if (ticket == answered)
			continue;
		for (u64 later = deadline_in(STORE_DELAY); !deadline_passed(later);)
			cpu_relax();
		link->line[0] = answered = ticket;
	}
}
