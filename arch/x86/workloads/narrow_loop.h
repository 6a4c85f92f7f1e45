/* A loop of 32-bit code, in which every register holds a known value. */
#ifndef ARCH_X86_WORKLOADS_NARROW_LOOP_H
#define ARCH_X86_WORKLOADS_NARROW_LOOP_H

#include "lib/base.h"

#define NARROW_INSTRUCTIONS 5 /* in a round, of which one is a branch */

/*
 * Needs what code32_and_back sets up, and takes that workload's argument. Before it leaves 64-bit
 * mode, it puts `value` in RAX, RDX, RBX, RBP, RSI, R9 to R15 and both halves of every XMM
 * register.
 */
void narrow_loop(u64 far_pointer, u64 value, u64 rounds);

extern const u8 narrow_loop_start[], narrow_loop_end[];

#endif
