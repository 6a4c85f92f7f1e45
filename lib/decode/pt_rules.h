/* Rules that every legal Intel PT stream obeys, whatever was traced. docs/decode.md lists them. */
#ifndef LIB_DECODE_PT_RULES_H
#define LIB_DECODE_PT_RULES_H

#include "lib/decode/pt_packet.h"

enum stream_rule {
	RULE_ENCODING, /* reserved encodings */
	RULE_PSB,      /* PSB+ contents and closing */
	RULE_FUP,      /* every FUP is bound, and every promised one comes */
	RULE_ENABLE,   /* enable and disable alternate, with no flow in between */
	RULE_TIME,     /* time runs forwards, and its clocks agree */
	RULE_BLOCK,    /* BBP, BIP, BEP */
	RULE_CONFIG,   /* the packets are those that the configuration asks for */
	RULE_END,      /* a complete trace leaves nothing open */
};

struct stream_fault {
	u64 offset;
	enum stream_rule rule;
	enum packet_kind kind; /* of the packet at offset */
	const char *what;      /* a phrase that stands alone, such as "PSBEND without a PSB" */
};

/* What the taker of a trace knows. Each field makes the rules stricter; zero is unknown. */
struct stream_facts {
	u64 ctl;		 /* IA32_RTIT_CTL, the same for the whole trace, with TraceEn set */
	u64 tsc_first, tsc_last; /* RDTSC before the first enable and after the last disable */
	u32 tsc_ticks, ctc_ticks; /* CPUID.15H EBX and EAX */
	u64 cr3;		  /* the only value that CR3 had */
	bool only_64bit;	  /* all code ran in 64-bit mode, outside transactions */
	bool from_start;	  /* tracing was off before the first byte: no wrap */
	bool to_end;		  /* it was off after the last byte: no STOP, no error */
};

#define STREAM_FAULTS_KEPT 8

/* The state of the time rules; private to them. */
struct stream_clock {
	u64 tsc;		 /* of the last TSC packet */
	u64 edge;		 /* TSC at the crystal edge that the last TMA named */
	u64 periods;		 /* MTC periods known to have passed since that TMA */
	u64 rate_low, rate_high; /* TSC ticks a crystal tick, times 2^24; 0 until known */
	u64 odd_offset;		 /* of an MTC out of order, which only an enable can excuse */
	u16 ctc;
	u8 mtc, odd_patience;
	bool have_tsc, have_tma, have_mtc;
	bool after_pge; /* a TIP.PGE came since the last MTC that was in order */
	bool tma_due, mtc_early, mtc_since_tma, several_guests;
};

struct stream {
	/* Results. */
	u64 count[PKT_KINDS];
	u64 tnt_bits, tnt_taken;
	u64 fault_count;
	struct stream_fault faults[STREAM_FAULTS_KEPT]; /* the first ones */

	/* Private to the rules. */
	struct stream_facts facts;
	struct stream_clock clock;
	u32 absent, present; /* kinds that the configuration rules out, and that it calls for */
	u32 psb_kinds;	     /* those seen in this PSB+ */
	u32 block_items;
	u64 owed_since; /* the count of MTCs at the last event */
	u8 psb_cbr;
	u8 event_data; /* a bit for each type of EVD that waits for its CFE */
	u8 flow, owed;
	bool in_psb, psb_non_root, in_block, resuming, init_seen;
};

/* facts may be NULL. */
void stream_init(struct stream *s, const struct stream_facts *facts);

/* Counts one packet and applies the rules to it. A fault is recorded, and checking goes on. */
void stream_step(struct stream *s, const struct packet *p);

/* The same for all that r has left, several times faster. Leaves r->last_ip meaningless. */
void stream_scan(struct stream *s, struct packet_reader *r);

/* Applies the rules about the end, which r has reached. True if no rule was ever broken. */
bool stream_finish(struct stream *s, const struct packet_reader *r);

/* All of the above for a whole trace, which is read from its first PSB unless from_start. */
bool stream_check(struct stream *s, const struct stream_facts *facts, struct packet_reader r);

/* The short name of a rule, such as "psb". */
const char *stream_rule_name(enum stream_rule rule);

#endif
