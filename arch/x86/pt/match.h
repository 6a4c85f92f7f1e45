/*
 * Compares an unfiltered trace with what was executed. The caller reports every branch and event in
 * order, each with the address `at` of its instruction; the tracker takes the packets that each
 * must have caused, accepts what silicon may add or vary, and applies the stream rules meanwhile.
 *
 * The first difference is kept, and all later calls do nothing. No hardware is touched.
 */
#ifndef ARCH_X86_PT_MATCH_H
#define ARCH_X86_PT_MATCH_H

#include "arch/x86/pt/rtit.h"
#include "lib/decode/pt_gather.h"

#define RETURN_STACK_DEPTH 64

/* The addresses in the code that turns tracing on, calls a workload and turns it off. */
struct envelope {
	u64 enabling, enabled, calling, returned, disabling;
};

/* One that came at a place of its own choosing, to a handler that runs straight to its IRET. */
struct interruption {
	u64 at; /* 0 for none, and once the trace has shown it */
	u64 handler, iret;
	u8 vector;
};

struct tracker {
	/* The caller may set these after track_begin. */
	bool interrupts; /* RFLAGS.IF */
	struct interruption interruption;
	u64 fup_reach; /* how far past an indirect branch its FUP may point, for an erratum */

	/* Results. */
	u64 branches, compressed_returns, enables;
	bool failed;
	u64 offset; /* of the packet that is wrong */
	char error[160];
	struct stream stream;

	/* Private to arch/x86/flow. */
	u64 ctl;
	u8 width;     /* of the code, as MODE.Exec gives it */
	u64 cbrs;     /* how many had come at the last stop that was passed */
	u64 ip;	      /* execution has gone straight on since here; 0 while tracing is off */
	size_t calls; /* how many RETs may be compressed from here on */
	struct packet_reader start, reader;
	size_t bit, target; /* the next in the lists */
	u64 bits_dropped, targets_dropped;
	enum gather_end end; /* what follows the lists */
	struct packet stop;  /* under GATHER_STOPPED; a PSB stands for all of PSB+ */
	u64 stop_ip;	     /* of the FUP that belongs to it, or 0 */
	u64 stop_mode;	     /* of the MODE.Exec in a PSB+, or 0 */
	struct gathered lists;
};

void track_begin(struct tracker *k, const struct stream_facts *facts, struct packet_reader r);

/* Nothing more was executed. True if all was as it should be. */
bool track_end(struct tracker *k);

/* The WRMSR that sets TraceEn, and the one that clears it. */
void track_enable(struct tracker *k, u64 at, u64 next);
void track_disable(struct tracker *k, u64 at);

/* The two halves of an envelope. The workload's last RET is at `at`. */
void track_enter(struct tracker *k, const struct envelope *e, u64 workload);
void track_leave(struct tracker *k, const struct envelope *e, u64 at);

/* `to` is where execution went on. A far transfer counts as an indirect jump. */
void track_conditional(struct tracker *k, u64 at, bool taken, u64 to);
void track_jump(struct tracker *k, u64 at, u64 to);
void track_call(struct tracker *k, u64 at, u64 to);
void track_indirect_jump(struct tracker *k, u64 at, u64 to);
void track_indirect_call(struct tracker *k, u64 at, u64 to);

/* A far transfer to code of another width: MODE_EXEC_64 or MODE_EXEC_32. */
void track_mode_change(struct tracker *k, u64 at, u64 to, u8 width);

enum return_kind {
	RETURN_PLAIN,
	RETURN_RECURSIVE, /* the next TIP may be a later RET's, to the same address */
	RETURN_FORGED,	  /* not to the address after its CALL */
};
void track_return(struct tracker *k, u64 at, u64 to, enum return_kind kind);

/*
 * An exception or interrupt through an interrupt gate. `at` is what its FUP must hold, and
 * `address` counts for a page fault only.
 */
struct delivery {
	u64 at, handler, address;
	u8 vector;
	bool software;
};
void track_delivery(struct tracker *k, const struct delivery *d);

/* `interrupts` is RFLAGS.IF afterwards. track_flag is for CLI, STI and POPF. */
void track_iret(struct tracker *k, u64 at, u64 to, bool interrupts);
void track_flag(struct tracker *k, u64 at, u64 next, bool interrupts);

void track_ptwrite(struct tracker *k, u64 at, u64 value, unsigned bytes);

/* For a loop that compares the lists itself: adds to them. False if it could add nothing. */
bool track_refill(struct tracker *k);

#endif
