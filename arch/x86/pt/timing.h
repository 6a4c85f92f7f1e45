/*
 * A workload that reads the TSC all along its way, so that the place of a timing packet among the
 * flow packets says what time it must hold (SDM vol. 3, 35.4.2.11 and 35.4.2.12).
 *
 * It runs laps of a given time. Each ends with an uncompressed RET, whose TIP is never deferred.
 */
#ifndef ARCH_X86_PT_TIMING_H
#define ARCH_X86_PT_TIMING_H

#include "arch/x86/pt/verify.h"

#define TIMELINE_MAX_LAPS 640
#define TIMELINE_LAP_TICKS 1000 /* the shortest lap that outlasts the delay of a packet */
#define TIMELINE_LONGEST_LAP 32768

struct lap {
	u64 start, end; /* RDTSC */
	u64 spins;
};

struct stretch {
	struct lap *next;
	u64 laps, ticks;
	u32 msrs[2];
	u64 first[2], last[2]; /* their values before the laps and after them */
};

struct timeline {
	struct flow *flow;
	struct stretch stretch;
	size_t laps; /* in the whole trace */
	struct lap lap[TIMELINE_MAX_LAPS];
};

struct timeline *timeline_open(struct check *t);

/* Traces `laps` laps in each of `stretches` enables, and verifies the flow. `ctl` adds timing. */
void timeline_trace(struct timeline *line, u64 ctl, unsigned stretches, size_t laps, u64 ticks);

/* Core cycles for each 1024 TSC ticks in the last stretch, by APERF and MPERF; 0 if unknown. */
u64 timeline_pace(const struct timeline *line);

struct timeline_reader {
	const struct timeline *line;
	struct packet_reader packets;
	struct packet p;
	size_t lap;  /* how many laps have ended */
	bool marker; /* p is the TIP that ended one */
};

struct timeline_reader timeline_read(const struct timeline *line);

/* Passes over filler, and keeps the trace's focus on p. */
bool timeline_next(struct timeline_reader *r);

/* When the packet that r is at can have been sent, with a lap to spare on either side. */
struct range timeline_window(const struct timeline_reader *r);

/* The whole TSC value, near this trace, whose low 56 bits a packet holds. */
u64 timeline_tsc(const struct timeline *line, u64 payload);

#endif
