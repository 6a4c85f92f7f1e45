#include "arch/x86/lbr/formats.h"
#include "arch/x86/models.h"

#define EXTENDED_EBX_TSX (BIT(4) | BIT(11))
#define EXTENDED_ECX_LA57 BIT(16)
#define LEAF1C_LINEAR BIT(31)
#define LEAF1C_LOGGING BITS(19, 16)
#define AMD_PERFMON_DEPTH BITS(9, 4)

#define SELECT_NO_RING_0 BIT(0)
#define SELECT_NO_RING_3 BIT(1)
#define SELECT_CALL_STACK BIT(9)
#define CTL_RING_0 BIT(1)
#define CTL_RING_3 BIT(2)

#define AMD_TO_NO_BRANCH BIT(61) /* reserved; set in the false entries of erratum 1452 */

static u32 address_bits(const struct x86_caps *caps)
{
	return caps->extended.ecx & EXTENDED_ECX_LA57 ? 57 : 48;
}

static void describe_legacy(struct lbr_format *f, const struct x86_caps *caps, bool has_select)
{
	const enum x86_core core = core_of(caps);

	/* Knights Landing reports format 1, and yet has the mispredict flag. */
	f->number = core == CORE_KNIGHTS_LANDING ? FORMAT_FLAGS : caps->lbr_format;
	f->linear = caps->lbr_format == FORMAT_LINEAR || caps->lbr_format >= FORMAT_CYCLES_IN_TO;
	f->select_msr = has_select ? MSR_LBR_SELECT : 0;
	f->ring_filter = f->type_filter = has_select;
	f->call_stack = f->number >= FORMAT_TSX;
	f->jumps_include_calls = core == CORE_NEHALEM || core == CORE_WESTMERE ||
				 core == CORE_SILVERMONT || core == CORE_KNIGHTS_LANDING;
	f->mispredicts = f->number >= FORMAT_FLAGS;
	f->cycles = f->number >= FORMAT_INFO;
}

static void describe_architectural(struct lbr_format *f, const struct x86_caps *caps)
{
	f->kind = LBR_ARCHITECTURAL;
	f->linear = caps->lbr.eax & LEAF1C_LINEAR;
	f->ring_filter = caps->bits & CAP_LBR_RING_FILTER;
	f->type_filter = caps->bits & CAP_LBR_TYPE_FILTER;
	f->call_stack = caps->bits & CAP_LBR_CALL_STACK;
	f->mispredicts = caps->bits & CAP_LBR_MISPREDICT;
	f->cycles = caps->bits & CAP_LBR_CYCLES;
	f->types = caps->bits & CAP_LBR_TYPES;
	f->logging_counters = (u8)FIELD_GET(LEAF1C_LOGGING, caps->lbr.ecx);
}

struct lbr_format lbr_last_branch_format(const struct x86_caps *caps)
{
	return (struct lbr_format){ .kind = LBR_AMD_LAST_BRANCH,
				    .depth = 1,
				    .from_msr = MSR_LAST_BRANCH_FROM,
				    .to_msr = MSR_LAST_BRANCH_TO,
				    .address_bits = address_bits(caps) };
}

static struct lbr_format amd_stack_format(const struct x86_caps *caps)
{
	return (struct lbr_format){ .kind = LBR_AMD_STACK,
				    .depth = FIELD_GET(AMD_PERFMON_DEPTH, caps->amd_perfmon.ebx),
				    .from_msr = MSR_AMD_BRANCH_STACK,
				    .to_msr = MSR_AMD_BRANCH_STACK + 1,
				    .stride = 2,
				    .select_msr = MSR_AMD_LBR_SELECT,
				    .address_bits = address_bits(caps),
				    .ring_filter = true,
				    .type_filter = true,
				    .mispredicts = true };
}

struct lbr_format lbr_format_of(const struct x86_caps *caps)
{
	if (caps->bits & CAP_AMD)
		return caps->bits & CAP_AMD_LBR_V2 ? amd_stack_format(caps)
						   : lbr_last_branch_format(caps);

	const struct lbr_caps registers = lbr_enumerate(caps);
	struct lbr_format f = { .depth = registers.depth,
				.from_msr = registers.from_msr,
				.to_msr = registers.to_msr,
				.info_msr = registers.info_msr,
				.stride = 1,
				.address_bits = address_bits(caps),
				.tsx = caps->extended.ebx & EXTENDED_EBX_TSX };

	if (caps->bits & CAP_ARCH_LBR)
		describe_architectural(&f, caps);
	else
		describe_legacy(&f, caps, registers.has_select);
	return f;
}

bool lbr_can_filter(const struct lbr_format *f, struct branch_filter filter)
{
	return (f->ring_filter || filter.rings == BOTH_RINGS) &&
	       (f->type_filter || filter.types == ALL_BRANCHES) &&
	       (f->call_stack || !filter.call_stack);
}

u64 lbr_encode_filter(const struct lbr_format *f, struct branch_filter filter)
{
	static const struct {
		u8 select, control;
	} bits[BRANCH_TYPES] = {
		[BRANCH_CONDITIONAL] = { 2, 16 },   [BRANCH_CALL] = { 3, 19 },
		[BRANCH_INDIRECT_CALL] = { 4, 20 }, [BRANCH_RETURN] = { 5, 21 },
		[BRANCH_INDIRECT_JUMP] = { 6, 18 }, [BRANCH_JUMP] = { 7, 17 },
		[BRANCH_FAR] = { 8, 22 },
	};
	u64 select = filter.call_stack ? SELECT_CALL_STACK : 0;
	u64 control = filter.call_stack ? LBR_CTL_CALL_STACK : 0;

	/* A bit of a select register suppresses; one of IA32_LBR_CTL admits. */
	for (unsigned type = 0; type < BRANCH_TYPES; type++)
		if (!(filter.types >> type & 1))
			select |= BIT(bits[type].select);
		else if (f->type_filter)
			control |= BIT(bits[type].control);
	select |= (filter.rings & RING_0 ? 0 : SELECT_NO_RING_0) |
		  (filter.rings & RING_3 ? 0 : SELECT_NO_RING_3);
	if (f->ring_filter)
		control |= (filter.rings & RING_0 ? CTL_RING_0 : 0) |
			   (filter.rings & RING_3 ? CTL_RING_3 : 0);
	return f->kind == LBR_ARCHITECTURAL ? control : select;
}

struct branch_rules lbr_rules(const struct lbr_format *f, struct branch_filter filter)
{
	const u64 jumps = BIT(BRANCH_JUMP) | BIT(BRANCH_INDIRECT_JUMP);
	const bool entangled = f->jumps_include_calls && (filter.types & jumps) != jumps;

	return (struct branch_rules){ .filter = filter,
				      .depth = f->depth,
				      .optional_types = entangled ? CALLS_AND_RETURNS : 0,
				      .architectural = f->kind == LBR_ARCHITECTURAL,
				      .stops_at_debug = true,
				      .has_types = f->types };
}

static void decode_legacy(const struct lbr_format *f, struct branch_record *e)
{
	switch (f->number) {
	case FORMAT_FLAGS:
		e->info = e->from & LBR_INFO_MISPREDICTED;
		e->from = sign_extend(e->from, 63);
		break;
	case FORMAT_TSX:
		e->info = e->from & (LBR_INFO_MISPREDICTED | LBR_INFO_TSX);
		e->from = sign_extend(e->from, 61);
		break;
	case FORMAT_CYCLES_IN_TO:
		e->info = (e->from & LBR_INFO_MISPREDICTED) | LBR_INFO_CYCLES_VALID | e->to >> 48;
		e->from = sign_extend(e->from, 63);
		e->to = sign_extend(e->to, 48);
		break;
	case FORMAT_INFO:
	case FORMAT_INFO_LINEAR:
		e->info &= LBR_INFO_MISPREDICTED | LBR_INFO_TSX | LBR_INFO_CYCLES;
		e->info |= LBR_INFO_CYCLES_VALID;
		break;
	default:
		break;
	}
}

enum lbr_entry lbr_decode(const struct lbr_format *f, struct branch_record *entry)
{
	const struct branch_record raw = *entry;

	if (f->kind == LBR_LEGACY)
		decode_legacy(f, entry);
	if (f->kind == LBR_AMD_STACK || f->kind == LBR_AMD_LAST_BRANCH)
		*entry = (struct branch_record){ sign_extend(raw.from, f->address_bits),
						 sign_extend(raw.to, f->address_bits),
						 raw.from & LBR_INFO_MISPREDICTED };
	if (!f->tsx)
		entry->info &= ~LBR_INFO_TSX; /* undefined */
	if (f->kind != LBR_AMD_STACK)
		return raw.from || raw.to ? LBR_ENTRY_BRANCH : LBR_ENTRY_EMPTY;
	if (!(raw.to & (AMD_TO_VALID | AMD_TO_SPECULATIVE | AMD_TO_NO_BRANCH)))
		return LBR_ENTRY_EMPTY;
	return raw.to & AMD_TO_VALID && !(raw.to & AMD_TO_NO_BRANCH) ? LBR_ENTRY_BRANCH
								     : LBR_ENTRY_VOID;
}
