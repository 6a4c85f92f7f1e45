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

#define LONGEST_PSB_FREQ 5 /* 16 periods fill the largest region */

/*
 * Judges how often PSB+ comes with that PSBFreq, in a trace of about `bytes`: two periods or more,
 * in a buffer of 16.
 */
void expect_psb_period(struct trace *tr, u64 value, size_t bytes);

/*
 * The quick way, for a PSBFreq above 0: whether a trace that resumes with PacketByteCnt just short
 * of the period has a PSB there, and one that passes half the period has none. The processor may
 * change that count as it likes, so false is no verdict.
 */
bool psb_comes_on_count(struct trace *tr, u64 value);

/* A trace that is often turned off and on, as by context switches, must still have its PSBs. */
void expect_psbs_across_enables(struct trace *tr);

#endif
