#include "host/sim/qemu/clock.h"

/* A free CPU's slice. QEMU's own lasts until the next timer, too long for CPUs that cooperate. */
#define SLICE_NS 200000
/* An observed CPU keeps the thread for this long, so that few measurements are interrupted. */
#define OBSERVED_SLICE_NS 5000000
/* A shorter slice that ends at PAUSE is a spin. A wait ends late by at most this fraction. */
#define SPIN_NS 10000
#define SKIP_FRACTION 128
#define MAX_SKIP_NS 1000000

struct clock sim_clock;

/* The CPU whose slice is under way, and the observed CPU that gets the next ones too. */
static struct machine_cpu *current, *holder;
static uint64_t current_until, held_until;

void clock_reset(void)
{
	current = holder = NULL;
}

void clock_cut_slice(void)
{
	current_until = 0;
}

static void ring(void *data)
{
	struct machine_cpu *m = data;

	clock_cut_slice();
	vcpu_resume(m);
	qemu.kick(m->state);
}

void clock_init(void)
{
	sim_clock.unit = (uint64_t)qemu.icount_to_ns(1);
	for (struct machine_cpu *m = vcpus; m < vcpus + vcpu_count; m++)
		qemu.timer_init(m->alarm, NULL, VIRTUAL_CLOCK, 1, 0, ring, m);
}

void clock_read(struct machine_cpu *m)
{
	uint64_t charged;

	*m->can_do_io = 1;
	charged = (uint64_t)qemu.icount_ns();
	/* QEMU refunds an instruction that it abandons, so an observed one is refunded twice. */
	if (charged + sim_clock.phase < sim_clock.now)
		sim_clock.phase = sim_clock.now - charged;
	sim_clock.now = charged + sim_clock.phase;
}

static int64_t remaining(const struct machine_cpu *m)
{
	return *m->countdown + *m->reserve;
}

/* QEMU takes the counts spent to be the budget less what remains. */
static void set_remaining(struct machine_cpu *m, int64_t counts, int64_t spend)
{
	*m->budget += counts - remaining(m) + spend;
	*m->countdown = (uint16_t)MIN(counts, UINT16_MAX - 1);
	*m->reserve = counts - *m->countdown;
}

void clock_settle(struct machine_cpu *m)
{
	int64_t counts = (int64_t)(sim_clock.phase >> __builtin_ctzll(sim_clock.unit));

	sim_clock.phase &= sim_clock.unit - 1;
	m->entered_at += counts;
	set_remaining(m, MAX(remaining(m) - counts, 0), counts);
}

static int64_t counts_until(uint64_t ns)
{
	const uint64_t charged = sim_clock.now - sim_clock.phase;

	return ns > charged ? (int64_t)MIN((ns - charged - 1) / sim_clock.unit + 1, INT64_MAX) : 0;
}

/* QEMU's budget lasts until its next timer. What the slice has no use for is withheld. */
static void limit_budget(struct machine_cpu *m)
{
	const int64_t available = MIN(remaining(m) + m->withheld, counts_until(m->slice_end));
	const int64_t counts = MIN(available, counts_until(current_until));

	m->withheld = available - counts;
	set_remaining(m, counts, 0);
}

enum clock_entry clock_enter(struct machine_cpu *m)
{
	clock_read(m);
	if (!current && sim_clock.now >= held_until)
		holder = NULL;
	if (current ? current != m : holder && holder != m)
		return CLOCK_WAITS;
	m->entered_at = qemu.icount_raw();
	m->withheld = 0;
	if (current) {
		limit_budget(m);
		return CLOCK_GOES_ON;
	}
	current = m;
	current_until = vcpu_count > 1 ? sim_clock.now + SLICE_NS : UINT64_MAX;
	m->entered_ns = sim_clock.now;
	m->yielded = false;
	m->slice_end = UINT64_MAX;
	if (m->mode == VCPU_OBSERVED)
		clock_extend_slice(m);
	limit_budget(m);
	return CLOCK_BEGINS;
}

void clock_extend_slice(struct machine_cpu *m)
{
	if (vcpu_count == 1 || m != current)
		return;
	if (holder != m)
		held_until = sim_clock.now + OBSERVED_SLICE_NS;
	holder = m;
	current_until = MAX(current_until, held_until);
	limit_budget(m);
}

void machine_end_slice_at(struct sim_core *core, uint64_t ns)
{
	core->host->slice_end = ns ? ns : UINT64_MAX;
	limit_budget(core->host);
}

bool clock_has_run(const struct machine_cpu *m)
{
	return qemu.icount_raw() != m->entered_at;
}

bool clock_slice_goes_on(struct machine_cpu *m)
{
	clock_read(m);
	if (m->yielded || vcpu_is_halted(m) || !counts_until(MIN(current_until, m->slice_end)))
		return false;
	m->instructions += (uint64_t)(qemu.icount_raw() - m->entered_at);
	return true;
}

void clock_skip_spinning(struct machine_cpu *m, bool spinning)
{
	static uint64_t since;
	uint64_t skip;

	clock_read(m);
	if (!spinning || sim_clock.now - m->entered_ns > SPIN_NS) {
		since = sim_clock.now;
		return;
	}
	skip = MIN((sim_clock.now - since) / SKIP_FRACTION, MAX_SKIP_NS);
	clock_advance(m, MIN(skip, (uint64_t)(remaining(m) + m->withheld) * sim_clock.unit));
}

void clock_end_slice(struct machine_cpu *m, bool was_reset)
{
	clock_read(m);
	if (!was_reset)
		m->instructions += (uint64_t)(qemu.icount_raw() - m->entered_at);
	if (holder == m && (m->mode != VCPU_OBSERVED || m->yielded || vcpu_is_halted(m)))
		holder = NULL;
	current = NULL;
	m->withheld = 0;
}

uint64_t machine_ns(struct sim_core *core)
{
	(void)core;
	return sim_clock.now;
}

uint64_t machine_instructions(struct sim_core *core)
{
	const struct machine_cpu *m = core->host;

	return m->instructions + m->observed + (uint64_t)(qemu.icount_raw() - m->entered_at);
}

void machine_stall(struct sim_core *core, uint64_t ns)
{
	clock_advance(core->host, ns);
}

void machine_set_alarm(struct sim_core *core, uint64_t ns)
{
	qemu.timer_set(core->host->alarm, (int64_t)MIN(ns, INT64_MAX));
}

void machine_cancel_alarm(struct sim_core *core)
{
	qemu.timer_cancel(core->host->alarm);
}
