/*
 * The inside of the PT unit. An event passes through its stages in this order:
 *
 *   unit.c                takes it from the core
 *   msr.c                 registers; starts and ends a trace
 *   filter.c              says whether it is to be traced
 *   flow.c, power.c       decide which packets an event gives
 *   timing.c, sync.c      add time and PSB+
 *   queue.c               gathers TNT bits, defers TIPs and compresses addresses
 *   wire.c, output.c      encode and store
 *
 * These follow the manual. Where it leaves a choice they ask `choices` (choices.h), and everything
 * that breaks it comes in through the hooks of faults.h.
 */
#ifndef SIM_X86_PT_UNIT_H
#define SIM_X86_PT_UNIT_H

#include "host/sim/x86/pt/choices.h"
#include "host/sim/x86/pt/faults.h"
#include "host/sim/x86/pt/packet.h"
#include "host/sim/x86/pt/pt.h"
#include "host/sim/x86/pt/registers.h"

#define RETURN_STACK_DEPTH 64U
#define MAX_DEFERRED 32U
#define OUTPUT_BUFFER_BYTES 1024U
#define MODE_UNKNOWN 0xffU

/* The output region being filled. */
struct region {
	uint64_t base, size;
	uint64_t limit;	 /* the offset at which it counts as full */
	uint64_t pmi_at; /* the offset that raises the PMI, or 0 */
	bool stop;
};

struct output {
	struct region region;
	uint64_t table, offset;
	uint32_t index;
	bool open;
	uint64_t total; /* bytes of this trace */
	size_t buffered;
	uint8_t buffer[OUTPUT_BUFFER_BYTES]; /* the bytes before `offset`, not yet in memory */
};

struct stream {
	uint64_t tnt;
	unsigned int tnt_count, tnt_room;
	struct packet deferred[MAX_DEFERRED];
	unsigned int deferred_count;
	uint64_t last_ip;
	bool last_ip_known; /* to a decoder that has this trace alone */
	uint64_t since_psb, psb_period;
	unsigned int first_psb_in; /* events until a late first PSB+; 0 once it is sent */
	bool overflowing;
	struct packet_encoder encoder;
};

struct timing {
	uint64_t now;	   /* TSC */
	uint64_t began;	   /* the TSC at the enable */
	uint64_t earliest; /* that the next TSC packet may hold */
	uint64_t next_mtc; /* the TSC at which one is due */
	uint64_t mtc;	   /* the crystal clock of that moment, less its low MTCFreq bits */
	uint64_t sent_mtc; /* the same for the last one sent */
	uint64_t cycles;   /* since the last CYC, times the bus ratio */
	uint64_t cyc_threshold;
	uint8_t ratio; /* core:bus */
	bool after_tma;
};

struct flow {
	uint64_t returns[RETURN_STACK_DEPTH];
	unsigned int return_top, return_depth;
	unsigned int sent_mode; /* EXEC_* of the last MODE.Exec, or MODE_UNKNOWN */
	bool announced;		/* false in a PSB+ that precedes TIP.PGE */
	uint64_t block_start;	/* an address that has run since the last event, or 0 */
};

struct sleep {
	bool slept;   /* in the instruction now in progress */
	bool aborted; /* the wake was already pending */
};

struct pt {
	/* The enables of 35.2.6. */
	bool trigger_en, context_en, filter_en, packet_en;
	bool has_ranges;
	unsigned int filter_unsettled; /* instructions until a change of FilterEn is sure to show */
	enum packet_cause cause;       /* of the event in hand */
	struct x86_context context;
	bool suspended; /* by an SMI or a VM exit */

	struct rtit_registers msr;    /* what software reads and writes */
	struct rtit_registers config; /* what the trace in progress goes by */
	struct rtit_caps caps;

	struct flow flow;
	struct timing timing;
	struct sleep sleep;
	struct choices choices;
	struct disturbances disturbances;
	struct platform platform;
	struct faults faults;
	struct blind blind;
	struct stream stream;
	struct output output;

	struct x86_cpu *cpu;
	struct sim_core *core;
};

static inline bool configured(const struct pt *t, uint64_t ctl_bits)
{
	return t->config.ctl & ctl_bits;
}

/* An address in packets and filters: linear, or an offset in CS (35.3.1.1). */
static inline uint64_t traced_ip(const struct pt *t, const struct x86_context *context, uint64_t ip)
{
	return t->caps.outputs & OUT_LINEAR_IP ? context->cs_base + ip : ip;
}

/* True once in `chances` under --vary; never for 0. */
static inline bool chance(struct pt *t, unsigned int chances)
{
	return chances && vary_one_in(t->core, chances);
}

static inline uint64_t draw(struct pt *t, uint64_t limit)
{
	return vary_below(t->core, limit);
}

/* msr.c */
enum x86_msr_result rtit_read(struct x86_cpu *cpu, uint32_t msr, uint64_t *value);
enum x86_msr_result rtit_write(struct x86_cpu *cpu, uint32_t msr, uint64_t value);
bool rtit_xsaves(struct x86_cpu *cpu, uint8_t area[X86_PT_XSAVE_BYTES]);
bool rtit_xrstors(struct x86_cpu *cpu, const uint8_t *area);
/* TraceEn goes to 1, by the instruction in cpu->step. */
void rtit_start(struct pt *t, uint64_t ctl);

/* filter.c. `use` is ADDR_CFG_FILTER or ADDR_CFG_STOP. */
bool filter_has_range(const struct pt *t, unsigned int use);
bool filter_covers(const struct pt *t, unsigned int use, uint64_t ip);
void filter_follow_ip(struct pt *t, uint64_t ip);
void filter_follow_context(struct pt *t, const struct x86_context *context);

/* flow.c */
void flow_enable(struct pt *t, const struct x86_step *step, bool with_psb);
void flow_disable(struct pt *t, uint64_t ip);
/* TriggerEn goes to 0 with no packet, and `status_bit` says why. */
void flow_halt(struct pt *t, uint64_t status_bit);
void flow_send_mode(struct pt *t);
void flow_send_pip(struct pt *t);
/* An SMI, or else a VM exit, clears TraceEn before `ip`; RSM or a VM entry sets it again. */
void flow_suspend(struct pt *t, bool smi, uint64_t ip);
void flow_resume(struct pt *t, bool smi, const struct x86_context *context, uint64_t ip);
void flow_branch(struct pt *t, const struct x86_step *step);
void flow_change_context(struct pt *t, const struct x86_step *step);
void flow_event(struct pt *t, const struct x86_event *event);
void flow_ptwrite(struct pt *t, uint64_t value, unsigned int size, uint64_t ip);

/* sync.c */
void sync_send_psb(struct pt *t, uint64_t ip);
void sync_end_overflow(struct pt *t, uint64_t ip);
void sync_catch_up(struct pt *t, enum packet_cause cause, uint64_t ip);

/* Sends what falls due between instructions, and opens the event of the instruction at `ip`. */
static inline void sync_begin_event(struct pt *t, enum packet_cause cause, uint64_t ip)
{
	if (configured(t, CTL_MTC_EN | CTL_CYC_EN) || t->core->vary || t->stream.first_psb_in ||
	    t->stream.since_psb >= t->stream.psb_period)
		sync_catch_up(t, cause, ip);
	t->flow.block_start = 0;
	t->cause = cause;
}

/* timing.c */
void timing_start(struct pt *t);
void timing_advance(struct pt *t, uint64_t tsc);
/* The same up to now, before several packets. It may leave the last MTC to timing_intrude(). */
void timing_approach(struct pt *t);
/* Sends what timing packets may come in the middle of a compound event. */
void timing_intrude(struct pt *t);
/* TSC, TMA and CBR as they are now; timing_resume() first skips the time since the last event. */
void timing_send_status(struct pt *t);
void timing_resume(struct pt *t);
void timing_send_missed_mtc(struct pt *t);
/* The cycles for a CYC ahead of an eligible packet, or 0 if none is due. */
uint64_t timing_take_cycles(struct pt *t);

/* power.c */
void power_sleep(struct x86_cpu *cpu, const struct x86_sleep *sleep);
void power_wake(struct x86_cpu *cpu, const struct x86_sleep *sleep);
void power_wait_retires(struct pt *t, const struct x86_step *step);
/* The clocks stop unasked before `ip`, and have just started again. */
void power_stop_clocks(struct pt *t, uint64_t ip);
void power_change_frequency(struct pt *t, uint8_t ratio, uint64_t ip);
void power_duty_cycle(struct pt *t, uint64_t ip);

/* queue.c */
void queue_start(struct pt *t);
void queue_put(struct pt *t, const struct packet *p); /* as it is: for faults */
void queue_flush(struct pt *t);
void queue_tnt(struct pt *t, bool taken);
void queue_deferrable_tip(struct pt *t, uint64_t target);
void queue_send(struct pt *t, struct packet p);
#define SEND(t, ...) queue_send(t, (struct packet){ .kind = __VA_ARGS__ })

/* output.c */
void output_open(struct pt *t);
void output_write(struct pt *t, const uint8_t bytes[PACKET_MAX_BYTES], size_t size);
void output_update_registers(struct pt *t);
void output_drain(struct pt *t);
void output_close(struct pt *t);
void output_raise_pmi(struct pt *t);

#endif
