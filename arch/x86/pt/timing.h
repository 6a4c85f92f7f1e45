/*
 * Traces of the timed loop, which reads the TSC all along its way. Each lap ends with an
 * uncompressed RET, whose TIP is never deferred. So the place of a timing packet among the TIPs
 * says what time it must hold (SDM vol. 3, 35.4.2.11 and 35.4.2.12).
 */
#ifndef ARCH_X86_PT_TIMING_H
#define ARCH_X86_PT_TIMING_H

#include "arch/x86/pt/trace.h"
#include "arch/x86/workloads/timed_loop.h"

#define MOST_LAPS 640

struct timed_trace {
	struct trace *trace;
	struct timed_loop loop;
	size_t laps; /* in the whole trace */
	struct lap lap[MOST_LAPS];
};

struct timed_trace *timed_open(struct check *t);

/* Traces `laps` laps of about `ticks` in each of `enables` enables. `ctl` adds timing packets. */
void timed_run(struct timed_trace *timed, u64 ctl, unsigned enables, size_t laps, u64 ticks);

/* The same for RETRY, once. */
const char *timed_try(struct timed_trace *timed, u64 ctl, unsigned enables, size_t laps, u64 ticks);

/*
 * For RETRY: traces long laps under exactly `ctl`, which leaves them out in some way. Its address
 * range 0 holds only the code around them. A stop or a change of the clock is a disturbance.
 */
const char *timed_try_unseen(struct timed_trace *timed, u64 ctl, size_t laps);

struct lap_reader {
	const struct timed_trace *timed;
	struct packet_reader packets;
	struct packet p;
	size_t lap;   /* how many laps have ended */
	bool lap_end; /* p is the TIP that ended one */
};

struct lap_reader lap_reader(const struct timed_trace *timed);

/* Passes over filler, and keeps the trace's focus on p. */
bool lap_reader_next(struct lap_reader *r);

/* Each of these runs the loop and judges one kind of packet. */
void expect_tscs(struct timed_trace *timed);
void expect_mtcs(struct timed_trace *timed, unsigned mtc_freq);
void expect_mtcs_unfiltered(struct timed_trace *timed, unsigned mtc_freq);

/* cycles.c. `thresholds` has a bit for each CycThresh to try besides 0. */
void expect_cycs(struct timed_trace *timed, u16 thresholds);
void expect_long_cycs(struct timed_trace *timed);
void expect_cbr(struct timed_trace *timed);

/* These two run workloads of their own. */
void expect_cycs_of_each_kind(struct trace *tr);
void expect_same_cbrs(struct trace *tr);

#endif
