/* Traces of the seeded loop that are of a chosen size. */
#ifndef ARCH_X86_PT_FILLING_H
#define ARCH_X86_PT_FILLING_H

#include "arch/x86/pt/trace.h"

#define LOOP_STEP_BYTES 3 /* of trace, at the least */
#define FILL_STEPS 48	  /* in one call, at the least */
#define FILL_OVERSHOOT KIB(2)

/* trace_run of the seeded loop, with PTWRITE if `ctl` asks for its packets. */
void trace_loop(struct trace *tr, u64 ctl, u64 steps);

/*
 * Packets vary in size from part to part. So to write at least `bytes`, and less than
 * FILL_OVERSHOOT more, this makes ever shorter calls in an armed trace.
 */
void trace_fill(struct trace *tr, size_t bytes);

/*
 * Judges how often PSB+ comes with that PSBFreq, in a trace of about `bytes`. Two thirds of a
 * period show one that is too short; two periods, in a buffer of 16, also one that is too long.
 */
void expect_psb_period(struct trace *tr, u64 value, size_t bytes);

#endif
