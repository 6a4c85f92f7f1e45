#include <Zydis/Zydis.h>
#include <glib.h>

#include "host/sim/x86/insn.h"

#define M(name) ZYDIS_MNEMONIC_##name

static uint8_t register_number(ZydisRegister reg)
{
	switch (ZydisRegisterGetClass(reg)) {
	case ZYDIS_REGCLASS_GPR16:
	case ZYDIS_REGCLASS_GPR32:
	case ZYDIS_REGCLASS_GPR64:
		return (uint8_t)ZydisRegisterGetId(reg);
	case ZYDIS_REGCLASS_IP:
		return X86_RIP_RELATIVE;
	default:
		return X86_NO_REGISTER;
	}
}

static enum x86_branch branch_kind(const ZydisDecodedInstruction *z, bool direct)
{
	if (z->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
		return X86_FAR;
	switch (z->mnemonic) {
	case M(JMP):
		return direct ? X86_JUMP : X86_JUMP_INDIRECT;
	case M(CALL):
		return direct ? X86_CALL : X86_CALL_INDIRECT;
	case M(RET):
		return X86_RETURN;
	case M(IRET):
	case M(IRETD):
	case M(IRETQ):
		return X86_IRET;
	case M(SYSCALL):
	case M(SYSRET):
	case M(SYSENTER):
	case M(SYSEXIT):
		return X86_FAR;
	case M(INT):
	case M(INT1):
	case M(INT3):
	case M(INTO):
		return X86_INT;
	case M(XBEGIN):
	case M(XEND):
		return X86_NO_BRANCH;
	default:
		return z->meta.category == ZYDIS_CATEGORY_COND_BR ? X86_CONDITIONAL : X86_NO_BRANCH;
	}
}

static unsigned int flags_by_name(ZydisMnemonic mnemonic)
{
	switch (mnemonic) {
	case M(CPUID):
	case M(RDMSR):
	case M(WRMSR):
	case M(RDPMC):
	case M(RDTSC):
	case M(RDTSCP):
	case M(PTWRITE):
	case M(HLT):
	case M(MONITOR):
	case M(MWAIT):
	case M(UMONITOR):
	case M(UMWAIT):
	case M(TPAUSE):
	case M(XSETBV):
	case M(XSAVES):
	case M(XSAVES64):
	case M(XRSTORS):
	case M(XRSTORS64):
		return X86_CORE_EXECUTES;
	case M(VMRUN):
		return X86_CORE_EXECUTES | X86_CHANGES_CONTEXT | X86_WRITES_CR3;
	case M(CLI):
	case M(STI):
	case M(POPF):
	case M(POPFD):
	case M(POPFQ):
	case M(LMSW):
	case M(RSM):
	case M(INVLPG):
	case M(INVPCID):
		return X86_CHANGES_CONTEXT;
	case M(CLFLUSH):
	case M(CLFLUSHOPT):
		return X86_FLUSHES_LINE;
	case M(MOVNTI):
	case M(MOVNTQ):
	case M(MOVNTDQ):
	case M(MOVNTPS):
	case M(MOVNTPD):
	case M(VMOVNTDQ):
	case M(VMOVNTPS):
	case M(VMOVNTPD):
		return X86_NON_TEMPORAL;
	default:
		return 0;
	}
}

static unsigned int flags_of(const ZydisDecodedInstruction *z, const ZydisDecodedOperand *first)
{
	unsigned int flags = flags_by_name(z->mnemonic);

	if (z->attributes & ZYDIS_ATTRIB_HAS_LOCK)
		flags |= X86_LOCKED;
	if (z->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE))
		flags |= X86_REPEATS;
	if (z->meta.category == ZYDIS_CATEGORY_PREFETCH)
		flags |= X86_PREFETCHES;
	if (z->mnemonic == M(MOV) && first->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	    ZydisRegisterGetClass(first->reg.value) == ZYDIS_REGCLASS_CONTROL)
		flags |= X86_CHANGES_CONTEXT |
			 (first->reg.value == ZYDIS_REGISTER_CR3 ? X86_WRITES_CR3 : 0);
	for (size_t i = 0; z->mnemonic == M(PTWRITE) && i < z->raw.prefix_count; i++)
		if (z->raw.prefixes[i].value == 0x66)
			flags |= X86_UNDEFINED;
	return flags;
}

static void add_memory(struct x86_insn *insn, const ZydisDecodedInstruction *z,
		       const ZydisDecodedOperand *from)
{
	bool hint = insn->flags & (X86_FLUSHES_LINE | X86_PREFETCHES) || z->mnemonic == M(INVLPG);
	bool stack = from->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
		     from->mem.segment == ZYDIS_REGISTER_SS;
	struct x86_operand *to = &insn->memory[insn->memory_count++];

	*to = (struct x86_operand){
		.displacement = from->mem.disp.value,
		.size = (uint16_t)MAX(from->size / 8, 1),
		.base = register_number(from->mem.base),
		.index = register_number(from->mem.index),
		.scale = from->mem.scale,
		.segment = (uint8_t)(from->mem.segment - ZYDIS_REGISTER_ES),
		.address_bits = stack ? z->stack_width : z->address_width,
		.load = !hint && from->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
		.store = !hint && from->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
	};
	if (stack && to->store)
		to->displacement = -(int64_t)to->size;
	insn->flags |= (to->load ? X86_LOADS : 0) | (to->store ? X86_STORES : 0) |
		       (z->mnemonic == M(XCHG) ? X86_LOCKED : 0);
}

static int32_t vector_of(const ZydisDecodedInstruction *z)
{
	return z->mnemonic == M(INT)	? (int32_t)(z->raw.imm[0].value.u & 0xff)
	       : z->mnemonic == M(INT1) ? 1
	       : z->mnemonic == M(INT3) ? 3
					: 4;
}

static void describe(struct x86_insn *insn, const ZydisDecodedInstruction *z,
		     const ZydisDecodedOperand *operands)
{
	bool direct = z->raw.imm[0].is_relative;

	insn->mnemonic = z->mnemonic;
	insn->length = z->length;
	insn->operand_bytes = z->operand_width / 8;
	insn->condition = z->opcode;
	insn->branch = branch_kind(z, direct);
	insn->flags = (uint16_t)flags_of(z, operands);
	if (insn->branch >= X86_FAR)
		insn->flags |= X86_CHANGES_CONTEXT;
	if (insn->branch == X86_INT)
		insn->displacement = vector_of(z);
	else if (direct)
		insn->displacement = (int32_t)z->raw.imm[0].value.s;
	if (z->operand_count && operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER)
		insn->reg = register_number(operands[0].reg.value);
	for (size_t i = 0; i < z->operand_count && insn->memory_count < X86_MAX_ACCESSES; i++)
		if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    operands[i].mem.type == ZYDIS_MEMOP_TYPE_MEM && z->mnemonic != M(NOP))
			add_memory(insn, z, &operands[i]);
}

static guint hash_insn(gconstpointer key)
{
	const uint32_t *word = key;
	guint hash = 0;

	for (size_t i = 0; i < sizeof(struct x86_insn) / sizeof(*word); i++)
		hash = (hash ^ word[i]) * 0x9e3779b1U;
	return hash ^ hash >> 15;
}

static gboolean same_insn(gconstpointer a, gconstpointer b)
{
	return !memcmp(a, b, sizeof(struct x86_insn));
}

/* Equal descriptions are shared, so code that is translated again takes no more memory. */
static const struct x86_insn *intern(const struct x86_insn *insn)
{
	static GHashTable *known;
	void *kept;

	if (!known)
		known = g_hash_table_new(hash_insn, same_insn);
	kept = g_hash_table_lookup(known, insn);
	if (!kept) {
		kept = g_memdup2(insn, sizeof(*insn));
		g_hash_table_add(known, kept);
	}
	return kept;
}

const struct x86_insn *x86_decode(const uint8_t *bytes, size_t size, unsigned int code_bits)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction z;
	ZydisDecoder decoder;
	struct x86_insn insn;

	memset(&insn, 0, sizeof(insn));
	insn.reg = X86_NO_REGISTER;
	if (code_bits == 64)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	else if (code_bits == 32)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
	else
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16);
	if (ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &z, operands)))
		describe(&insn, &z, operands);
	return intern(&insn);
}

bool x86_may_need_core(const uint8_t *bytes, size_t size)
{
	static const uint8_t prefixes[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64,
					    0x65, 0x66, 0x67, 0xf2, 0xf3 };
	static const uint8_t second_bytes[] = { 0x01, 0x30, 0x31, 0x32, 0x33, 0xa2, 0xae, 0xc7 };
	size_t at = 0;

	while (at < size && (bytes[at] >> 4 == 4 || memchr(prefixes, bytes[at], sizeof(prefixes))))
		at++;
	if (at < size && bytes[at] == 0xf4)
		return true;
	return at + 1 < size && bytes[at] == 0x0f &&
	       memchr(second_bytes, bytes[at + 1], sizeof(second_bytes));
}
