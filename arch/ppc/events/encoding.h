/* What the scheduler needs to know of one generation's event codes. */
#ifndef ARCH_PPC_EVENTS_ENCODING_H
#define ARCH_PPC_EVENTS_ENCODING_H

#include "arch/ppc/events/events.h"
#include "arch/ppc/registers.h"

struct event {
	u64 code;
	unsigned int pmc; /* 0 if the code leaves it open */
	unsigned int unit, byte, selector;
	bool on_bus;
};

/* Until POWER7, the selector says whether an event is marked, or which bus signal it watches. */
enum marking {
	MARKED,
	SIGNAL,		    /* signal `operand` of its bus byte */
	SIGNAL_BY_PMC,	    /* signal `operand` XOR (counter - 1) */
	SIGNAL_IN_SELECTOR, /* the signal in three bits of the selector, from bit `operand` */
};

#define OPEN_PMC PMC(0)

struct selector_rule {
	u8 selector, mask;
	u16 pmcs;
	enum marking marking;
	u8 operand;
};

#define BUS_BYTE(byte, signals) ((u64)(signals) << 8 * (byte))

/* Codes that count the same thing, whatever they have in the `shared` bits. */
struct synonyms {
	u32 codes[4];
	u32 shared;
};

enum plan_register {
	R_MMCR0,
	R_MMCR1,
	R_MMCR2,
	R_MMCR3,
	R_MMCRA,
	R_UNWRITTEN,
	PLAN_REGISTERS
};

/* Register fields as the events placed so far need them. Two events may claim equal values. */
struct plan {
	u64 value[PLAN_REGISTERS], claimed[PLAN_REGISTERS];
	const char *conflict; /* of the first claim that was not met */
};

/* Sets a field; `conflict` is the refusal if another event needs it otherwise. */
void plan_share(struct plan *plan, enum plan_register r, u64 mask, u64 value, const char *conflict);
/* Sets a field that belongs to one counter. */
void plan_set(struct plan *plan, enum plan_register r, u64 mask, u64 value);

#define NEEDS_BUS_BYTE "needs a byte of the event bus that carries another unit"
#define NEEDS_MULTIPLEXER "needs a unit multiplexer that selects another unit"

struct encoding {
	u64 defined; /* the bits that a code may have */
	u64 pmc_field, unit_field, byte_field, selector_field;
	u64 bus_bits;	/* any of them puts an event on the bus */
	u64 marked_bit; /* from POWER8 on, in place of rules */
	unsigned int programmable;
	unsigned int routes; /* ways to bring a unit to the bus, where there are several */

	const struct selector_rule *rules;
	size_t rule_count;
	u64 marked_signals[16]; /* by unit */
	const struct synonyms *synonyms;
	size_t synonym_count;
	struct standard_events standard;

	/* Why the code can never be programmed, or NULL. Optional. */
	const char *(*refuse)(const struct event *event);
	/* Claims the event's fields. False if it cannot use this counter or this route. */
	bool (*place)(struct plan *plan, const struct event *event, unsigned int pmc,
		      unsigned int route);
	/* Completes the registers for the counters in use, or says why it cannot. Optional. */
	const char *(*finish)(struct plan *plan, unsigned int used);
};

extern const struct encoding ppc970_encoding, power5_encoding, power6_encoding, power7_encoding,
	power8_encoding, power9_encoding, power10_encoding;

/* MMCR1 from POWER6 on, by counter; on POWER6 the units go by bus byte + 1. */
#define MMCR1_SELECTOR(pmc) (0xffULL << (32 - 8 * (pmc)))
#define MMCR1_UNIT(pmc) (0xfULL << (64 - 4 * (pmc)))
#define MMCR1_COMBINE(pmc) BIT(36 - (pmc)) /* the adder's half of the bus on POWER5+ and 6 */

/* POWER7 and all that follow count these with the same codes. */
#define POWER7_COUNTING_EVENTS                                                                     \
	.instructions = { 0x2, 0x10002, 0x20002, 0x30002, 0x40002, 0x500fa },                      \
	.cycles = { 0x1e, 0x1001e, 0x2001e, 0x3001e, 0x4001e, 0, 0x600f4 }

#endif
