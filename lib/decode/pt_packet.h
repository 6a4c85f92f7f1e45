/* Intel PT packets (SDM vol. 3, 35.4.2): reading them from a buffer, and putting them in words. */
#ifndef LIB_DECODE_PT_PACKET_H
#define LIB_DECODE_PT_PACKET_H

#include "lib/base.h"

enum packet_kind {
	PKT_PAD,
	PKT_PSB,
	PKT_PSBEND,
	PKT_TNT, /* short or long */
	PKT_TIP,
	PKT_TIP_PGE,
	PKT_TIP_PGD,
	PKT_FUP,
	PKT_MODE_EXEC,
	PKT_MODE_TSX,
	PKT_PIP,
	PKT_VMCS,
	PKT_TSC,
	PKT_TMA,
	PKT_MTC,
	PKT_CYC,
	PKT_CBR,
	PKT_OVF,
	PKT_TRACESTOP,
	PKT_MNT,
	PKT_PTW,
	PKT_EXSTOP,
	PKT_MWAIT,
	PKT_PWRE,
	PKT_PWRX,
	PKT_BBP,
	PKT_BIP,
	PKT_BEP,
	PKT_CFE,
	PKT_EVD,
	PKT_TRIG,
	PKT_BAD, /* bytes that are no packet; value holds the first two, first byte highest */
	PKT_KINDS,
};

/* Sets of kinds are u32 masks. */
#define PKT_SET(kind) (1U << (kind))
#define PKTS_FILLER (PKT_SET(PKT_PAD) | PKT_SET(PKT_MNT))
#define PKTS_TIMING                                                                                \
	(PKT_SET(PKT_TSC) | PKT_SET(PKT_TMA) | PKT_SET(PKT_MTC) | PKT_SET(PKT_CYC) |               \
	 PKT_SET(PKT_CBR))
#define PKTS_FLOW                                                                                  \
	(PKT_SET(PKT_TNT) | PKT_SET(PKT_TIP) | PKT_SET(PKT_TIP_PGE) | PKT_SET(PKT_TIP_PGD))
#define PKTS_POWER                                                                                 \
	(PKT_SET(PKT_EXSTOP) | PKT_SET(PKT_MWAIT) | PKT_SET(PKT_PWRE) | PKT_SET(PKT_PWRX))
#define PKTS_MODE (PKT_SET(PKT_MODE_EXEC) | PKT_SET(PKT_MODE_TSX))
#define PKTS_BLOCK (PKT_SET(PKT_BBP) | PKT_SET(PKT_BIP) | PKT_SET(PKT_BEP))
#define PKTS_EVENT (PKT_SET(PKT_CFE) | PKT_SET(PKT_EVD))

#define PACKET_MAX_SIZE 16
#define PACKET_TEXT_SIZE 80 /* holds any text of packet_format() and its NUL */

#define PACKET_TSC_MASK BITS(55, 0)

enum {
	MODE_EXEC_64 = 1,
	MODE_EXEC_32 = 2,
	MODE_EXEC_IF = 4
};
enum {
	MODE_TSX_IN = 1,
	MODE_TSX_ABORT = 2
};
enum {
	EVD_PAGE_FAULT,
	EVD_EXIT_QUALIFICATION,
	EVD_EXIT_REASON
};
enum {
	WAKE_INTERRUPT = 1,
	WAKE_TIMER = 2,
	WAKE_STORE = 4,
	WAKE_HARDWARE = 8
};

enum cfe_type {
	CFE_INTR = 1,
	CFE_IRET,
	CFE_SMI,
	CFE_RSM,
	CFE_SIPI,
	CFE_INIT,
	CFE_VMENTRY,
	CFE_VMEXIT,
	CFE_VMEXIT_INTR,
	CFE_SHUTDOWN,
	CFE_UINTR = 12,
	CFE_UIRET,
	CFE_SWINTR, /* these two are in libipt, but not yet in the manual */
	CFE_SYSCALL,
};

enum block_type {
	BLOCK_REGISTERS = 1,
	BLOCK_BASIC = 4,
	BLOCK_MEMORY,
	BLOCK_LBR0 = 8,
	BLOCK_LBR1,
	BLOCK_LBR2,
	BLOCK_XMM = 16,
};

/*
 * A decoded packet. Reserved bits are dropped, and fields that its kind lacks are zero.
 *
 * value is, for
 *   TIP, TIP.PGE, TIP.PGD, FUP  the whole address, or 0 if ip.bytes is 0
 *   TNT                         the branches, youngest in bit 0
 *   MODE.Exec, MODE.TSX         MODE_EXEC_* and MODE_TSX_* bits
 *   PIP, VMCS                   the address, in place
 *   TSC, MTC, CYC, CBR, TMA     the count, ratio or CTC
 *   PTW, BIP, EVD, MNT          the payload
 *   TRIG                        the instruction count, if size is 5
 */
struct packet {
	u64 offset; /* from the start of the trace */
	u64 value;
	enum packet_kind kind;
	u8 size;
	bool fup_follows; /* the IP bit of PTW, EXSTOP, BEP, CFE and TRIG */
	bool in_psb;	  /* status only: it lies in PSB+, counting PSB and PSBEND themselves */
	union {
		struct {
			u8 bytes; /* the IPBytes field; 0 means that the IP is suppressed */
		} ip;
		struct {
			u8 count;
		} tnt;
		struct {
			bool non_root;
		} pip;
		struct {
			u16 fast;
		} tma;
		struct {
			u8 bytes;
		} ptw;
		struct {
			u8 hints, extensions;
		} mwait;
		struct {
			u8 state, substate;
			bool hardware;
		} pwre;
		struct {
			u8 last, deepest, wake;
		} pwrx;
		struct {
			u8 type, bytes, id; /* id is for BIP only */
		} block;
		struct {
			u8 type, vector;
		} cfe;
		struct {
			u8 type;
		} evd;
		struct {
			u8 triggers;
			bool more;
		} trig;
		u32 fields; /* all of the above, to compare two packets */
	};
};

/* A piece of a trace: one output region, or one side of a wrap. */
struct byte_span {
	const u8 *bytes;
	size_t size;
};

/* A position in a trace. Copy it to look ahead. */
struct packet_reader {
	const u8 *pos, *end; /* what is left of the current span */
	u64 end_offset;
	const struct byte_span *more;
	size_t more_count;
	u64 last_ip;
	u8 block_type, item_bytes; /* item_bytes is 0 outside a block */
	bool in_psb;
	bool lost;   /* the next packet is the next PSB */
	u8 psb_tail; /* bytes left of a PSB whose start a cut packet has swallowed */

	/*
	 * The caller's choice. By erratum SKD007 an OVF can take the place of a CYC's second byte.
	 * If this is set, those bytes read as a CYC of one byte and an OVF, and not as two CYCs.
	 */
	bool ovf_cuts_cyc;
};

/*
 * Both start at the first byte, which must begin a packet unless reader_resync() follows.
 * The spans are in order of time, may be empty and must outlive the reader.
 */
void reader_init(struct packet_reader *r, const u8 *bytes, size_t size);
void reader_init_spans(struct packet_reader *r, const struct byte_span *spans, size_t count);

/* For a trace that comes in pieces: bytes starts with those that r has left, and goes on. */
void reader_refill(struct packet_reader *r, const u8 *bytes, size_t size);

/* Makes the reader pass over everything before the next PSB, as is needed after a wrap. */
static inline void reader_resync(struct packet_reader *r)
{
	r->lost = true;
}

static inline u64 reader_offset(const struct packet_reader *r)
{
	return r->end_offset - (u64)(r->end - r->pos);
}

/* Bytes not yet read. After the last packet, they are the start of one that was cut. */
u64 reader_left(const struct packet_reader *r);

/* Reads one packet; false at the end. After a PKT_BAD the reader goes on at the next PSB. */
bool reader_next(struct packet_reader *r, struct packet *p);

/* The same, passing over packets that are not in the set. */
bool reader_find(struct packet_reader *r, u32 kinds, struct packet *p);

/* The lower-case name of a kind, such as "tip.pge". */
const char *packet_name(enum packet_kind kind);

/* Writes the name and fields on one line, with a NUL and no newline. Returns the length. */
size_t packet_format(const struct packet *p, char text[PACKET_TEXT_SIZE]);

/* First bytes, for the loops that take common packets in bulk. */
#define HEADER_EXTENDED 0x02
#define HEADER_MTC 0x59
#define HEADER_IP_MASK 0x1f
#define HEADER_TIP 0x0d
#define HEADER_FUP 0x1d
#define HEADER_IS_TNT(b) (!((b)&1) && (b) > HEADER_EXTENDED)
#define HEADER_IS_CYC(b) (((b)&3) == 3)
#define HEADER_CYC_MORE 4
#define EXTENDED_PIP 0x43
#define EXTENDED_OVF 0xf3
#define EXTENDED_LONG_TNT 0xa3
#define LONG_TNT (HEADER_EXTENDED | EXTENDED_LONG_TNT << 8) /* as le16() reads it */
#define EXTENDED_PTW 0x12
#define EXTENDED_PTW_WIDE 0x20
#define EXTENDED_FUP_FOLLOWS 0x80

/* The initialiser of a table with f(b) for every byte. */
#define EACH_OF_4(f, b) f(b), f((b) + 1), f((b) + 2), f((b) + 3)
#define EACH_OF_16(f, b)                                                                           \
	EACH_OF_4(f, b), EACH_OF_4(f, (b) + 4), EACH_OF_4(f, (b) + 8), EACH_OF_4(f, (b) + 12)
#define EACH_OF_64(f, b)                                                                           \
	EACH_OF_16(f, b), EACH_OF_16(f, (b) + 16), EACH_OF_16(f, (b) + 32), EACH_OF_16(f, (b) + 48)
#define EACH_BYTE(f) EACH_OF_64(f, 0), EACH_OF_64(f, 64), EACH_OF_64(f, 128), EACH_OF_64(f, 192)

/* Of a short TNT: the number of branches, and the branches. */
#define TNT_COUNT(b) (30 - __builtin_clz((unsigned int)(b) | 2))
#define TNT_BITS(b) ((b) >> 1 & ((1 << TNT_COUNT(b)) - 1))

/* Size of the payload that a TIP or FUP header announces; 0 if suppressed or reserved. */
#define IP_PAYLOAD_SIZE(b) (0x08066420 >> 4 * ((b) >> 5) & 0xf)

/* Rebuilds an address from IPBytes (not 0 or reserved) and the eight bytes after the header. */
static inline u64 packet_expand_ip(u64 last_ip, unsigned int ip_bytes, u64 payload)
{
	static const u64 sent[8] = { 0, BITS(15, 0), BITS(31, 0), 0, BITS(47, 0), 0, BITS(63, 0) };

	if (ip_bytes == 3)
		return (u64)((s64)(payload << 16) >> 16);
	return last_ip ^ ((last_ip ^ payload) & sent[ip_bytes]);
}

#endif
