/* A packet before it is encoded (SDM 35.4.2). */
#ifndef SIM_X86_PT_PACKET_H
#define SIM_X86_PT_PACKET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The comments give the meaning of `value`, `extra` and `flag`. */
enum packet_kind {
	PK_NONE,
	PK_PAD,
	PK_TNT, /* bits, oldest highest; their number; long form */
	PK_TIP, /* this and the next three: address; -; no address */
	PK_PGE,
	PK_PGD,
	PK_FUP,
	PK_MODE_EXEC, /* EXEC_* */
	PK_MODE_TSX,  /* InTX */
	PK_PIP,	      /* CR3; -; non-root */
	PK_VMCS,
	PK_STOP,
	PK_CBR,
	PK_TSC,
	PK_TMA, /* CTC; FastCounter */
	PK_MTC,
	PK_CYC,
	PK_OVF,
	PK_PSB,
	PK_PSBEND,
	PK_MNT,
	PK_PTW,	   /* operand; its size; a FUP follows */
	PK_EXSTOP, /* -; -; a FUP follows */
	PK_MWAIT,  /* hints; extensions */
	PK_PWRE,   /* C-state << 4 | sub-state; -; by hardware */
	PK_PWRX,   /* last << 4 | deepest; WAKE_* */
	PK_BBP,	   /* type; -; 4-byte items */
	PK_BIP,	   /* item; id; 4 bytes */
	PK_BEP,	   /* -; -; a FUP follows */
	PK_CFE,	   /* CFE_*; vector; its own FUP follows */
	PK_EVD,	   /* payload; type */
	PK_RAW,	   /* bytes, lowest first; their number. Only a fault sends these. */
	PK_KINDS
};

#define EXEC_CS_L 1U
#define EXEC_CS_D 2U
#define EXEC_IF 4U

#define WAKE_INTERRUPT 1U
#define WAKE_DEADLINE 2U
#define WAKE_STORE 4U
#define WAKE_HARDWARE 8U

#define CFE_INTR 1U
#define CFE_IRET 2U
#define CFE_SMI 3U
#define CFE_RSM 4U

/* What a packet reports. The wire does not carry this; faults select packets by it. */
enum packet_cause {
	BY_CONDITIONAL = 1 << 0,
	BY_DIRECT = 1 << 1,
	BY_INDIRECT = 1 << 2,
	BY_RETURN = 1 << 3,
	BY_FAR = 1 << 4,
	BY_IRET = 1 << 5,
	BY_INTERRUPT = 1 << 6,
	BY_MOV_CR3 = 1 << 7,
	BY_FLAGS = 1 << 8,
	BY_ENABLE = 1 << 9,
	BY_DISABLE = 1 << 10,
	BY_PSB = 1 << 11,
	BY_PTWRITE = 1 << 12,
	BY_HLT = 1 << 13,
	BY_MWAIT = 1 << 14,
	BY_UMWAIT = 1 << 15,
	BY_PEBS = 1 << 16,
	BY_PLATFORM = 1 << 17, /* SMIs, VM exits, overflows and stopped clocks */
};

struct packet {
	enum packet_kind kind;
	enum packet_cause cause;
	uint64_t value;
	uint32_t extra;
	bool flag;
};

#define PACKET_MAX_BYTES 16

/* The compressed forms of an address, as IPBytes numbers them (Table 35-18). */
enum ip_form {
	IP_LOW_16 = 1,
	IP_LOW_32 = 2,
	IP_SIGNED_48 = 3,
	IP_LOW_48 = 4,
	IP_FULL = 6,
};

static inline bool packet_has_address(const struct packet *p)
{
	return p->kind >= PK_TIP && p->kind <= PK_FUP && !p->flag;
}

const char *wire_name(enum packet_kind kind);

struct packet_encoder {
	struct pt_encoder *libipt;
	uint8_t bytes[PACKET_MAX_BYTES];
};

/* The encoder must not move between these two. */
void wire_encoder_open(struct packet_encoder *e);
void wire_encoder_close(struct packet_encoder *e);

/* Leaves the packet in e->bytes and returns its size. `form` matters only with an address. */
size_t wire_encode(struct packet_encoder *e, const struct packet *p, enum ip_form form);

/* `bit` counts from the start of the packet. */
bool wire_is_reserved(enum packet_kind kind, unsigned int bit);

/* Sets the reserved bits of the encoded packet that are set in `noise`. */
void wire_set_reserved(struct packet_encoder *e, enum packet_kind kind, uint64_t noise);

#endif
