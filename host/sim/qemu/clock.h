/*
 * Virtual time, and the time slices in which CPUs share QEMU's one thread.
 *
 * Under -icount an instruction lasts 2^shift nanoseconds, and a boot is quick only if that is
 * long. An observed instruction has its charge refunded, and pays for the time that it really
 * takes.
 *
 * QEMU also leaves a CPU whenever another host thread asks, at no repeatable moment. So slices end
 * by virtual time alone: until then the other CPUs wait, and the same CPU goes on.
 */
#ifndef SIM_QEMU_CLOCK_H
#define SIM_QEMU_CLOCK_H

#include "host/sim/qemu/vcpu.h"

#define VIRTUAL_CLOCK 1

struct clock {
	uint64_t now;	/* exact from clock_read() on, while only observed instructions run */
	uint64_t phase; /* nanoseconds that QEMU has not been charged for yet */
	uint64_t unit;	/* nanoseconds of one of QEMU's counts */
};

extern struct clock sim_clock;

void clock_init(void);
void clock_read(struct machine_cpu *m);
void clock_settle(struct machine_cpu *m);

/* First thing in an observed block: its instruction has not run yet. */
static inline void clock_refund(struct machine_cpu *m)
{
	*m->can_do_io = 1;
	++*m->countdown;
}

static inline void clock_advance(struct machine_cpu *m, uint64_t ns)
{
	sim_clock.now += ns;
	sim_clock.phase += ns;
	if (sim_clock.phase >= sim_clock.unit)
		clock_settle(m);
}

enum clock_entry {
	CLOCK_WAITS, /* another CPU has the thread */
	CLOCK_BEGINS,
	CLOCK_GOES_ON,
};

/* Call as QEMU enters a CPU. */
enum clock_entry clock_enter(struct machine_cpu *m);

/* Call as QEMU leaves it, unless it waits. If this is false, clock_end_slice() has to follow. */
bool clock_slice_goes_on(struct machine_cpu *m);

/* Whether time has passed since QEMU entered it. */
bool clock_has_run(const struct machine_cpu *m);

/* Ends the slice under way, so that a CPU that has just been woken is noticed. */
void clock_cut_slice(void);
void clock_reset(void);

/* The CPU is observed, and so keeps the thread for longer. */
void clock_extend_slice(struct machine_cpu *m);

/* Call as each slice ends. While every CPU only spins, time passes ever faster. */
void clock_skip_spinning(struct machine_cpu *m, bool spinning);

/* `was_reset` says that QEMU has reset the CPU, which forfeits the rest of its slice. */
void clock_end_slice(struct machine_cpu *m, bool was_reset);

#endif
