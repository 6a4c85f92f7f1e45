/*
 * One of QEMU's CPUs, and how the simulator takes hold of it.
 *
 * QEMU keys translated code by a CPU's block flags, so each CPU can run one of three translations
 * of the same code, and change between them at no cost:
 *	dormant		untouched, before the simulator starts;
 *	free		with a callback only at the instructions that the simulator carries out;
 *	observed	one instruction a block, so that every callback sees exact registers.
 */
#ifndef SIM_QEMU_VCPU_H
#define SIM_QEMU_VCPU_H

#include "host/sim/machine.h"
#include "host/sim/qemu/api.h"

enum vcpu_mode {
	VCPU_DORMANT,
	VCPU_FREE,
	VCPU_OBSERVED
};

struct machine_cpu {
	enum vcpu_mode mode;
	bool leave;   /* go back to QEMU's loop before the next instruction */
	bool yielded; /* the last instruction asked for others to run */
	bool waits;   /* QEMU has entered it, but another CPU has the thread */
	bool halting; /* it halts as QEMU leaves it */
	struct sim_core *core;
	void *state; /* CPUState */
	void *env;   /* CPUArchState */

	/* Members of CPUState, found by vcpu_probe(). */
	uint32_t *block_flags, *next_block_flags, *interrupt_request, *halted;
	int32_t *exception;
	uint8_t *can_do_io;
	uint16_t *countdown;
	int64_t *budget, *reserve;

	/* Null, or sets *physical where the emulator cannot translate: to all ones if unmapped. */
	bool (*translate)(struct machine_cpu *m, uint64_t linear, uint64_t *physical);

	uint32_t dormant_flags;
	int64_t withheld, entered_at;
	uint64_t entered_ns;
	uint64_t instructions, observed;
	uint64_t slice_end;	     /* virtual time */
	uint64_t alarm[8], timer[8]; /* each is room for a QEMUTimer */
};

/* The entries of QEMU's table of CPU operations that the simulator wraps. */
struct vcpu_operations {
	void (*enter)(void *state);
	void (*exit)(void *state);
	void (*debug)(void *state);
	void (*exception)(void *state);
	bool (*interrupt)(void *state, int request);
};

/* What differs between architectures. */
struct vcpu_target {
	enum sim_arch arch;
	bool (*configure)(GError **error); /* from the options, before there is a machine */
	void (*attach)(struct machine_cpu *m);
	void (*start)(void); /* sets each m->core; again after every reset */
	void (*translate)(struct machine_cpu *m, void *block);
	void (*enter)(struct machine_cpu *m);
	void (*exit)(struct machine_cpu *m);
	void (*exception)(struct machine_cpu *m);
	bool (*interrupt)(struct machine_cpu *m, int request);
	void (*finish)(struct machine_cpu *m);
};

extern const struct vcpu_target x86_target, ppc_target;
extern struct machine_cpu vcpus[SIM_MAX_CPUS];
extern struct machine_cpu *vcpu_running;
extern unsigned int vcpu_count;
extern struct vcpu_operations vcpu_original;

/* Finds the members above in m->state by their behaviour, or ends QEMU. */
void vcpu_probe(struct machine_cpu *m);

/* Where the register of this debugger number is stored; it is left zero. */
void *vcpu_find_register(struct machine_cpu *m, int number);

/* Makes all CPUs call `hooks`, and fills in vcpu_original. */
void vcpu_wrap_operations(const struct vcpu_operations *hooks);

/* QEMU's SVM posts a guest's interrupt without the lock that this needs, and would then abort. */
void vcpu_lock_interrupts(void);

void vcpu_set_mode(struct machine_cpu *m, enum vcpu_mode mode);

/* Abandons the running block. The guest's registers must be exact. */
G_GNUC_NORETURN void vcpu_leave(struct machine_cpu *m);

/* Halts the CPU as it next returns to QEMU's loop, and the reverse. */
void vcpu_halt(struct machine_cpu *m);
void vcpu_resume(struct machine_cpu *m);

static inline bool vcpu_is_halted(const struct machine_cpu *m)
{
	return m->halting || *m->halted;
}

/* Makes QEMU leave the CPU that it has just entered, before anything happens to it. */
void vcpu_turn_away(struct machine_cpu *m);

/*
 * Calls back before the nth instruction of a free block. QEMU 7.2 keeps registers in host
 * registers until an instruction calls a helper. For one that may not, pass `needs_split`.
 */
void vcpu_intercept(void *block, size_t n, bool needs_split, qemu_callback *callback, void *data);

/* Call first in such a callback, with its own return address, to make the CPU's state exact. */
void vcpu_unwind(struct machine_cpu *m, void *return_address);

/* Puts the simulated APIC between the guest and QEMU's. */
void vcpu_wrap_apic(void);

/* As machine_peek(), even before the simulator starts. */
bool vcpu_peek(struct machine_cpu *m, uint64_t linear, void *data, size_t size);

/* The code at an instruction under translation, in `buffer` if need be. Updates *size. */
const uint8_t *vcpu_code(struct machine_cpu *m, void *insn, uint8_t *buffer, size_t *size);

#endif
