/*
 * The Intel PT driver: runs a workload under a configuration, and hands back a trace that was not
 * disturbed, stayed in its buffer and holds exactly what ran. Anything else ends the check.
 *
 *	struct trace *tr = trace_open(t, KIB(16));
 *
 *	trace_run(tr, TRACE_BRANCHES, seeded_loop(t->seed, 100, false));
 *
 * A failure shows the packets around tr->focus and keeps the raw trace. `dump=all` keeps a check's
 * last trace, so its control runs come first.
 */
#ifndef ARCH_X86_PT_TRACE_H
#define ARCH_X86_PT_TRACE_H

#include "arch/x86/pt/buffer.h"
#include "arch/x86/pt/match.h"

#define TRACE_ALL_RINGS (RTIT_CTL_OS | RTIT_CTL_USER)
#define TRACE_BRANCHES (TRACE_ALL_RINGS | RTIT_CTL_BRANCH_EN)
#define TRACE_MAX_CALLS 32

/* A fault that strikes one time in 1,000 at random escapes that many once in 3,600 runs. */
#define TRANSITIONS 8192

struct trace {
	struct check *check;
	struct buffer buffer;

	/*
	 * Settings. They start as zero and last from run to run. Those in `config` are range,
	 * cr3_match, status, interrupts, interruption and take_sleep; the driver fills in the rest.
	 */
	struct match_config config;
	size_t start; /* where in the buffer the first byte goes */
	bool stops;   /* the run must end with Stopped set */

	/* The last run. */
	u64 ctl;		    /* as traced: with TraceEn and the output scheme */
	struct msr_switch rtit_ctl; /* what trace_call writes */
	u64 status;		    /* IA32_RTIT_STATUS afterwards */
	u64 result;		    /* of the last workload */
	u8 *bytes;		    /* the trace in one piece, whatever the buffer's layout */
	size_t size;
	u64 focus;

	struct disturbance mark;
	unsigned rare_errata; /* how often one has shown since the last trace that was right */
	struct {
		u8 *bytes;
		size_t size; /* 0 if there is none */
	} last_right;	     /* the last trace that trace_verify_again has accepted */
	size_t calls;
	struct trace_call {
		struct workload workload;
		struct msr_switch rtit_ctl;
	} * call;
	struct matcher matcher; /* holds the count of each kind of packet */
};

/* One ToPA region, as every part allows. `size` is a power of two from 4 KiB to 1 MiB. */
struct trace *trace_open(struct check *t, size_t size);

/* A single range of 128 bytes to 4 KiB, maybe in high memory. More can meet erratum TGL052. */
struct trace *trace_open_range(struct check *t, size_t size, bool high);

/* ToPA tables as buffer_init_topa describes them. */
struct trace *trace_open_topa(struct check *t, const u64 *entries, size_t count);

/*
 * Traces a workload, again if it was disturbed, accounts for every packet, and returns the
 * workload's result. `ctl` lacks TraceEn and ToPA; if this CPU refuses it, the check is skipped.
 */
u64 trace_run(struct trace *tr, u64 ctl, struct workload w);

/* The same with the stream rules alone, for a run whose packets are not known. */
u64 trace_take(struct trace *tr, u64 ctl, struct workload w);

/*
 * The same in steps, for RETRY: trace_arm, up to TRACE_MAX_CALLS of trace_call, and then
 * trace_verify or, for the stream rules alone, trace_collect. These two return the evidence of a
 * disturbance, or NULL.
 */
void trace_arm(struct trace *tr, u64 ctl);
u64 trace_call(struct trace *tr, struct workload w);
const char *trace_verify(struct trace *tr);
const char *trace_collect(struct trace *tr);

/*
 * trace_verify for a run that is made many times over. If `repeats`, its configuration and its
 * calls are those of the run before; the very same bytes are then right again, and are not decoded.
 * Nor are the guard pages looked at then, so end with buffer_check_guards.
 */
const char *trace_verify_again(struct trace *tr, bool repeats);

/* trace_verify for a run after which the registers say nothing: the trace is these bytes. */
const char *trace_verify_bytes(struct trace *tr, u8 *bytes, size_t size);

/* The control run: with branch tracing off, the workload must leave no trace of its flow. */
void trace_control(struct trace *tr, struct workload w);

/* Adds the last trace to the totals of a soak. */
void trace_count_verified(const struct trace *tr);

/* A workload of which nothing is known, such as a C function. PacketEn must stay clear in it. */
#define UNKNOWN_CODE(function, ...) ((struct workload){ function, .arg = { __VA_ARGS__ } })

/* trace_judge.c, for the driver: judges tr->bytes, against what ran if `exactly`. */
bool trace_holds(struct trace *tr, bool exactly);
const char *trace_disturbance(struct trace *tr);

/* Ends the check, unless a rare erratum showed, and not on try after try; that is evidence. */
const char *trace_reject(struct trace *tr, bool exactly);

struct packet_reader trace_reader(const struct trace *tr);

static inline u64 trace_count(const struct trace *tr, enum packet_kind kind)
{
	return tr->matcher.stream.count[kind];
}

#endif
