/* What each kind of LBR can do, and how its registers are laid out. It touches no hardware. */
#ifndef ARCH_X86_LBR_FORMATS_H
#define ARCH_X86_LBR_FORMATS_H

#include "arch/x86/lbr/match.h"
#include "arch/x86/pmu/lbr.h"

#define MSR_LAST_BRANCH_FROM 0x1db
#define MSR_LAST_BRANCH_TO 0x1dc
#define MSR_LER_FROM 0x1dd /* AMD's LastIntFromIP */
#define MSR_LER_TO 0x1de
#define MSR_LER_INFO 0x1e0
#define MSR_AMD_LBR_SELECT 0xc000010e
#define MSR_AMD_BRANCH_STACK 0xc0010300 /* of LbrExtV2 and BRS: from and to by turns */

#define AMD_TO_SPECULATIVE BIT(62)
#define AMD_TO_VALID BIT(63)
#define LBR_CTL_CALL_STACK BIT(3)
#define LBR_MAX_DEPTH 64

enum lbr_kind {
	LBR_LEGACY, /* Intel's ring */
	LBR_ARCHITECTURAL,
	LBR_AMD_STACK,	     /* LbrExtV2 */
	LBR_AMD_LAST_BRANCH, /* one entry, which cannot be written */
};

/* IA32_PERF_CAPABILITIES[5:0] (SDM vol. 3, 19.4.8.1). */
enum legacy_format {
	FORMAT_LINEAR = 1,
	FORMAT_FLAGS = 3,
	FORMAT_TSX = 4,
	FORMAT_INFO = 5,
	FORMAT_CYCLES_IN_TO = 6,
	FORMAT_INFO_LINEAR = 7,
};

struct lbr_format {
	enum lbr_kind kind;
	u32 number; /* of a legacy format, as it is really laid out */
	u32 depth;  /* 0 if it is not known */
	u32 from_msr, to_msr, info_msr, stride;
	u32 select_msr; /* 0 where there is none */
	u32 address_bits;
	bool linear; /* its addresses include the base of CS */

	bool ring_filter, type_filter, call_stack;
	bool jumps_include_calls; /* the filters for jumps may also drop calls and returns */
	bool mispredicts, cycles, types, tsx;
	u8 logging_counters;
};

/* The CPU's stack or, on an AMD part that has none, its last-branch registers. Needs CAP_LBR. */
struct lbr_format lbr_format_of(const struct x86_caps *caps);
struct lbr_format lbr_last_branch_format(const struct x86_caps *caps);

bool lbr_can_filter(const struct lbr_format *f, struct branch_filter filter);

/* The value for the select register, or for IA32_LBR_CTL without its enable. */
u64 lbr_encode_filter(const struct lbr_format *f, struct branch_filter filter);

struct branch_rules lbr_rules(const struct lbr_format *f, struct branch_filter filter);

enum lbr_entry {
	LBR_ENTRY_EMPTY,
	LBR_ENTRY_VOID, /* used up by something that was no retired branch */
	LBR_ENTRY_BRANCH,
};

/* Turns the values of an entry's registers into addresses and IA32_LBR_x_INFO, in place. */
enum lbr_entry lbr_decode(const struct lbr_format *f, struct branch_record *entry);

/* Drops whatever lies above the low `bits` of an address. */
static inline u64 sign_extend(u64 value, u32 bits)
{
	return (u64)((s64)(value << (64 - bits)) >> (64 - bits));
}

#endif
