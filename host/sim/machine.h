/*
 * What the simulator needs from the emulator under it, for any architecture. host/sim/qemu
 * supplies these; a unit test supplies its own.
 */
#ifndef SIM_MACHINE_H
#define SIM_MACHINE_H

#include "host/sim/core.h"

/* Guest-physical memory. A call costs about as much as ten instructions, so write in chunks. */
void machine_read(uint64_t address, void *data, size_t size);
void machine_write(uint64_t address, const void *data, size_t size);
bool machine_is_ram(uint64_t address);

/* Linear memory as this CPU now maps it, with no permission check. False if unmapped. */
bool machine_peek(struct sim_core *core, uint64_t linear, void *data, size_t size);
bool machine_translate(struct sim_core *core, uint64_t linear, uint64_t *physical);

/* The rest is for the processor cores, not for the units that plug into them. */

/* Virtual time. An observed instruction takes one nanosecond. */
uint64_t machine_ns(struct sim_core *core);

/* How many instructions this CPU has run since the simulator started. */
uint64_t machine_instructions(struct sim_core *core);

/* Lets about this much time pass with the CPU busy. */
void machine_stall(struct sim_core *core, uint64_t ns);

/* Whether each instruction of this CPU is to be reported, from the next one on. */
void machine_observe(struct sim_core *core, bool on);

/* The running CPU's slice lasts no longer than until this virtual time; 0 for no limit. */
void machine_end_slice_at(struct sim_core *core, uint64_t ns);

/* Ends a halt: now, or at that virtual time. */
void machine_wake(struct sim_core *core);
void machine_set_alarm(struct sim_core *core, uint64_t ns);
void machine_cancel_alarm(struct sim_core *core);

void machine_reset(void);

#endif
