#include "arch/x86/pmu/counters.h"
#include "arch/x86/errata.h"

#define FIXED_CTRL_FIELD (BITS(3, 0) | FIXED_CTRL_ADAPTIVE)
#define UNREADABLE_SELECTS BITS(7, 4)

u64 pmu_value(struct pmu *p, unsigned counter)
{
	return msr_read(p->check, pmu_counter_msr(&p->caps, counter));
}

void pmu_set_value(struct pmu *p, unsigned counter, u64 value)
{
	bool is_short = p->caps.short_writes && !counter_is_fixed(counter);

	msr_write(p->check, pmu_counter_msr(&p->caps, counter),
		  is_short ? (u32)value : value & pmu_value_mask(&p->caps, counter));
}

static void write_select(struct pmu *p, unsigned counter, u64 select)
{
	msr_write(p->check, pmu_select_msr(&p->caps, counter), select);
}

u64 pmu_fixed_control(unsigned counter, u64 select)
{
	u64 rings = select & SELECT_ENABLE ? select : 0;

	return ((rings & SELECT_OS ? FIXED_CTRL_OS : 0) |
		(rings & SELECT_USER ? FIXED_CTRL_USER : 0) |
		(select & SELECT_ANY ? FIXED_CTRL_ANY : 0) |
		(select & SELECT_INT ? FIXED_CTRL_PMI : 0) |
		(select & SELECT_ADAPTIVE ? FIXED_CTRL_ADAPTIVE : 0))
	       << 4 * (counter - FIXED(0));
}

static void write_fixed_field(struct pmu *p, unsigned counter, u64 select)
{
	unsigned shift = 4 * (counter - FIXED(0));

	p->fixed_ctrl =
		(p->fixed_ctrl & ~(FIXED_CTRL_FIELD << shift)) | pmu_fixed_control(counter, select);
	msr_write(p->check, MSR_FIXED_CTR_CTRL, p->fixed_ctrl);
}

/* Intel's workaround: three events are run through the counters before any other is selected. */
static void warm_counters(struct pmu *p)
{
	static const u8 events[] = { 0xb5, 0xd2, 0xb1, 0xb1 };
	u64 present = p->caps.counters & (BIT(COUNT(events)) - 1);

	FOR_EACH_PMC(n, present) {
		pmu_set_value(p, n, 0);
		write_select(p, n, events[n] | SELECT_RINGS | SELECT_ENABLE);
	}
	msr_write(p->check, p->caps.control_msr, present);
	msr_write(p->check, p->caps.control_msr, 0);
	FOR_EACH_PMC(n, present)
		write_select(p, n, 0);
}

/* The value comes first: writing it with the interrupt bit set may raise a PMI (BJ77, BV35). */
void pmu_program(struct pmu *p, unsigned counter, u64 select, u64 value)
{
	if (!p->programmed && p->caps.control_msr &&
	    erratum_of(caps_of(p->check), ERRATUM_COUNT_COLD))
		warm_counters(p);
	p->taken |= BIT(counter);
	p->programmed |= BIT(counter);
	p->selects[counter] = select;
	pmu_set_value(p, counter, value);
	if (counter_is_fixed(counter))
		write_fixed_field(p, counter, select);
	else
		write_select(p, counter, p->caps.control_msr ? select : select & ~SELECT_ENABLE);
}

/* Takes the same path every time, so that what it adds to a count is constant. */
static void write_switch(struct pmu *p, u32 msr, u64 value)
{
	if (wrmsr_guarded(msr, value))
		ABORT(p->check, "writing 0x%llx to MSR 0x%x faulted", value, msr);
}

void pmu_start(struct pmu *p, u64 counters)
{
	if (p->caps.control_msr)
		write_switch(p, p->caps.control_msr, counters);
	else
		FOR_EACH_PMC(n, counters & p->programmed)
			write_switch(p, pmu_select_msr(&p->caps, n), p->selects[n]);
}

void pmu_stop(struct pmu *p)
{
	if (p->caps.control_msr)
		write_switch(p, p->caps.control_msr, 0);
	else
		FOR_EACH_PMC(n, p->programmed)
			write_switch(p, pmu_select_msr(&p->caps, n),
				     p->selects[n] & ~SELECT_ENABLE);
}

void pmu_release(struct pmu *p)
{
	pmu_stop(p);
	if (p->programmed & FIXED_COUNTERS)
		msr_write(p->check, MSR_FIXED_CTR_CTRL, 0);
	FOR_EACH_PMC(n, p->programmed & GENERAL_COUNTERS)
		write_select(p, n, 0);
	p->taken = p->programmed = p->fixed_ctrl = 0;
}

struct pmu *pmu_open(struct check *t)
{
	caps_require(t, CAP_COUNTERS);

	struct pmu *p = check_alloc(t, sizeof(*p), 1);

	p->check = t;
	p->caps = pmu_enumerate(caps_of(t));
	if (erratum_of(caps_of(t), ERRATUM_COUNT_SELECT_UNREADABLE))
		FOR_EACH_PMC(n, p->caps.counters & UNREADABLE_SELECTS)
			msr_preserve_as(t, pmu_select_msr(&p->caps, n), 0);
	p->programmed = p->caps.counters;
	pmu_release(p);
	return p;
}

unsigned pmu_spare(const struct pmu *p, u64 among)
{
	return lowest_counter(p->caps.counters & among & ~p->taken);
}

u64 pmu_status(struct pmu *p)
{
	return p->caps.status_msr ? msr_read(p->check, p->caps.status_msr) : 0;
}

void pmu_clear_status(struct pmu *p)
{
	struct check *t = p->check;
	u64 status = pmu_status(p);

	if (!status)
		return;
	msr_reset_status(p->caps.status_reset_msr, status);
	status = pmu_status(p) & p->caps.counters;
	if (!status)
		return;

	const struct erratum *stuck = erratum_of(caps_of(t), ERRATUM_COUNT_STATUS_STUCK);

	if (stuck)
		KNOWN(t, "erratum %s: the overflow bit of " COUNTER_NAME " cannot be cleared",
		      stuck->id, COUNTER_ARGS(lowest_counter(status)));
	ABORT(t,
	      "the overflow bit of " COUNTER_NAME
	      " stayed set after a write to MSR 0x%x to clear it",
	      COUNTER_ARGS(lowest_counter(status)), p->caps.status_reset_msr);
}

u64 pmu_in_use(const struct x86_caps *caps)
{
	struct pmu_caps pmu = pmu_enumerate(caps);
	u64 in_use = 0, value;

	FOR_EACH_PMC(n, pmu.counters) {
		bool fixed = counter_is_fixed(n);
		u64 enables = fixed ? (FIXED_CTRL_OS | FIXED_CTRL_USER) << 4 * (n - FIXED(0))
				    : SELECT_ENABLE;

		rdmsr_guarded(fixed ? MSR_FIXED_CTR_CTRL : pmu_select_msr(&pmu, n), &value);
		if (value & enables)
			in_use |= BIT(n);
	}
	return in_use;
}
