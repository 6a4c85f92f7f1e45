/* Sorts the instructions that the payload runs into the monitor's classes (Power ISA, book I). */
#include "host/sim/ppc/monitor.h"

#define PRIMARY(word) ((word) >> 26)
#define EXTENDED(word) ((word) >> 1 & 0x3ff)

enum primary_opcode {
	OP_BC = 16,
	OP_SC = 17,
	OP_B = 18,
	OP_XL_FORM = 19,
	OP_X_FORM = 31,
	OP_LWZ = 32,
	OP_STHU = 45,
	OP_LD = 58,
	OP_STD = 62,
};
#define OP_STORE_BIT 4

enum extended_opcode {
	/* Of the XL form. */
	XO_BCLR = 16,
	XO_RFID = 18,
	XO_ISYNC = 150,
	XO_BCCTR = 528,
	/* Of the X form. */
	XO_LDX = 21,
	XO_LWZX = 23,
	XO_LDUX = 53,
	XO_DCBF = 86,
	XO_STDX = 149,
	XO_MTMSRD = 178,
	XO_STDUX = 181,
	XO_MFSPR = 339,
	XO_LWAX = 341,
	XO_MTSPR = 467,
	XO_LWBRX = 534,
	XO_SYNC = 598,
	XO_STWBRX = 662,
};

uint16_t ppc_monitor_spr(uint32_t word)
{
	uint16_t spr = (word >> 16 & 31) | (word >> 6 & 31 << 5);
	unsigned int privileged = spr | SPR_PRIVILEGED;

	if (PRIMARY(word) != OP_X_FORM ||
	    (EXTENDED(word) != XO_MFSPR && EXTENDED(word) != XO_MTSPR))
		return 0;
	if (spr == (EXTENDED(word) == XO_MTSPR ? SPR_CTRL_WRITE : SPR_CTRL_READ) ||
	    (spr == SPR_PVR && EXTENDED(word) == XO_MFSPR) ||
	    (privileged >= SPR_SIER && privileged <= SPR_MMCR1) ||
	    (privileged >= SPR_SIER2 && privileged <= SPR_MMCR3))
		return spr;
	return 0;
}

/* The opcodes from 32 to 45, of bytes, halves and words. The payload has no floating point. */
static bool is_plain_access(unsigned int primary)
{
	return primary >= OP_LWZ && primary <= OP_STHU;
}

static enum ppc_class class_of_access(unsigned int primary)
{
	return primary & OP_STORE_BIT ? PPC_STORE : PPC_LOAD;
}

static enum ppc_class class_of_indexed(unsigned int extended)
{
	/* The indexed form of a plain access has that one's opcode in its upper five bits. */
	if (extended % 32 == XO_LWZX && is_plain_access(OP_LWZ + extended / 32))
		return class_of_access(OP_LWZ + extended / 32);
	switch (extended) {
	case XO_LDX:
	case XO_LDUX:
	case XO_LWAX:
	case XO_LWBRX:
		return PPC_LOAD;
	case XO_STDX:
	case XO_STDUX:
	case XO_STWBRX:
		return PPC_STORE;
	case XO_DCBF:
		return PPC_FLUSH;
	case XO_MFSPR:
	case XO_MTSPR:
	case XO_MTMSRD:
	case XO_SYNC:
		return PPC_OTHER;
	default:
		return PPC_INTEGER;
	}
}

static void describe(struct ppc_insn *insn)
{
	unsigned int primary = PRIMARY(insn->word), extended = EXTENDED(insn->word);

	insn->displacement = (int16_t)insn->word;
	insn->spr = ppc_monitor_spr(insn->word);
	switch (primary) {
	case OP_X_FORM:
		insn->class = class_of_indexed(extended);
		insn->indexed = true;
		insn->barrier = extended == XO_SYNC;
		break;
	case OP_BC:
	case OP_B:
		insn->class = PPC_BRANCH;
		break;
	case OP_XL_FORM:
		insn->class = extended == XO_BCLR || extended == XO_BCCTR ? PPC_BRANCH : PPC_OTHER;
		insn->barrier = extended == XO_ISYNC;
		insn->synchronises = extended == XO_ISYNC || extended == XO_RFID;
		break;
	case OP_LD:
	case OP_STD:
		insn->class = class_of_access(primary);
		insn->displacement &= ~3;
		break;
	case OP_SC:
		insn->class = PPC_OTHER;
		break;
	default:
		insn->class = is_plain_access(primary) ? class_of_access(primary) : PPC_INTEGER;
	}
}

static guint hash_insn(gconstpointer key)
{
	const struct ppc_insn *insn = key;

	return (guint)sim_mix(insn->pc ^ (uint64_t)insn->word << 32);
}

static gboolean same_insn(gconstpointer left, gconstpointer right)
{
	const struct ppc_insn *a = left, *b = right;

	return a->pc == b->pc && a->word == b->word;
}

const struct ppc_insn *ppc_decode(uint32_t word, uint64_t pc)
{
	static GHashTable *known;
	const struct ppc_insn key = { .pc = pc, .word = word };
	struct ppc_insn *insn;

	if (!known)
		known = g_hash_table_new(hash_insn, same_insn);
	insn = g_hash_table_lookup(known, &key);
	if (!insn) {
		insn = g_memdup2(&key, sizeof(key));
		describe(insn);
		g_hash_table_add(known, insn);
	}
	return insn;
}
