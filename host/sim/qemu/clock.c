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

static struct machine_cpu *holder;
static uint64_t held_until;

static void ring(void *data)
{
	struct machine_cpu *m = data;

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
	*m->can_do_io = 1;
	sim_clock.now = (uint64_t)qemu.icount_ns() + sim_clock.phase;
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

void clock_begin_slice(struct machine_cpu *m)
{
	int64_t slice = (int64_t)(SLICE_NS / sim_clock.unit);

	clock_read(m);
	m->entered_at = qemu.icount_raw();
	m->entered_ns = sim_clock.now;
	m->withheld = 0;
	m->yielded = false;
	m->slice_end = 0;
	if (holder && sim_clock.now >= held_until)
		holder = NULL;
	if (holder && holder != m) {
		set_remaining(m, 0, 0);
	} else if (vcpu_count > 1 && m->mode == VCPU_OBSERVED) {
		clock_extend_slice(m);
	} else if (vcpu_count > 1 && remaining(m) > slice) {
		m->withheld = remaining(m) - slice;
		set_remaining(m, slice, 0);
	}
}

void clock_extend_slice(struct machine_cpu *m)
{
	int64_t counts = remaining(m) + m->withheld;

	if (vcpu_count == 1 || !counts)
		return;
	if (holder != m)
		held_until = sim_clock.now + OBSERVED_SLICE_NS;
	holder = m;
	m->withheld = 0;
	set_remaining(m, MIN(counts, (int64_t)(OBSERVED_SLICE_NS / sim_clock.unit)), 0);
	machine_end_slice_at(m->core, m->slice_end);
}

void machine_end_slice_at(struct sim_core *core, uint64_t ns)
{
	struct machine_cpu *m = core->host;
	const uint64_t charged = sim_clock.now - sim_clock.phase;
	const int64_t counts = (int64_t)((MAX(ns, charged + 1) - charged - 1) / sim_clock.unit + 1);

	m->slice_end = ns;
	if (!ns)
		return;
	if (counts < remaining(m))
		set_remaining(m, counts, 0);
	m->withheld = MIN(m->withheld, counts - remaining(m));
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
	if (holder == m && (m->mode != VCPU_OBSERVED || m->yielded || *m->halted))
		holder = NULL;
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
