/* All that lib/ needs from the machine. efi/ with arch/x86/ is one platform, arch/ppc/ another. */
#ifndef LIB_PLATFORM_H
#define LIB_PLATFORM_H

#include "lib/check.h"

/* Called on the boot CPU, outside any check. */

extern const char platform_arch[];

/* Prints "# board: ", "# bios: ", "# console: " and the like with report_line. */
void platform_describe(void);

/* One line of the report, without its end, to the console and the log. */
void platform_put_line(const char *line);

/* Makes the log so far survive a reset. */
void platform_flush(void);

/* Tells whoever watches what is about to happen. Not part of the report; total 0 is before it. */
void platform_progress(u32 done, u32 total, const char *what);

/* Page-aligned, not zeroed, never freed. NULL if there is none. */
void *platform_alloc(size_t size);

/* The same, from the highest addresses that are free. */
void *platform_alloc_high(size_t size);

/* Also called from `work`. */
u64 platform_microseconds(void);

/* Saves a raw buffer beside the log. Returns its path, or NULL if there is nowhere to write. */
const char *platform_store(const char *name, const void *data, size_t size);

/* A note to the next boot, overwritten in place. Without storage it loads as empty. */
#define PLATFORM_STATE_SIZE 4096
void platform_state_load(char state[PLATFORM_STATE_SIZE]);
void platform_state_save(const char state[PLATFORM_STATE_SIZE]);

/* How many CPUs the machine should have, at most MAX_CPUS. The boot CPU is 0. */
u32 platform_cpu_count(void);

/*
 * How many more the machine's tables list: those that an OS would use or that failed their
 * self-test, but that cannot be given work. If there are any, `why` names them and the cause.
 */
u32 platform_cpus_unreached(struct text *why);

/* Allocates what the CPU needs to run checks, and sets cpu->arch. False if memory is short. */
bool platform_cpu_prepare(struct cpu *cpu);

/* Calls `work` with interrupts off, on a stack of 32 KiB or more, on the boot CPU. */
void platform_run_boot(void (*work)(u32 index));

/*
 * The same on every other prepared CPU at once. Returns when all have returned, or after `seconds`;
 * a CPU that is still busy then is reset if the platform can, and otherwise given no more work.
 */
void platform_run_others(void (*work)(u32 index), u32 seconds);

/* This CPU does not answer any more: platform_run_others no longer waits for it. */
void platform_cpu_retire(u32 index);

/* Why the CPU lacks that one CAP_ bit, for the skip: "CPUID.14H.0:EBX[4] (PTWRITE) is 0". */
const char *platform_missing(const struct cpu *cpu, cap_set cap);

/* NULL, or how this CPU hides a unit that every part of its model has. A guest hides nothing. */
const char *platform_unit_hidden(const struct cpu *cpu, enum unit unit);

/* Called on the CPU itself, from `work`. */

/* Fills in the rest of *cpu. */
void platform_cpu_identify(struct cpu *cpu);

/*
 * Around every try of a check. `enter` installs the trap handlers, saves whatever tracing and
 * counting the machine had running, and stops it; from then on an unexpected trap calls check_fail
 * and check_stop. `quiesce` stops what the check left running, before its deferred clean-up.
 * `leave` puts everything back. After a hang, `enter` comes again with no `leave` in between.
 */
void platform_check_enter(struct check *t);
void platform_check_quiesce(struct check *t);
void platform_check_leave(struct check *t);

#endif
