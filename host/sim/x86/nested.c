/*
 * A guest of a hypervisor that runs on the simulated CPU, by AMD's SVM (AMD64 manual vol. 2,
 * chapter 15). The emulator does the switching. The core has to leave it the instructions that the
 * hypervisor intercepts, offset the guest's TSC, and see memory through the nested page tables.
 */
#include "host/sim/x86/thread.h"

#define M(name) ZYDIS_MNEMONIC_##name

#define VMCB_TSC_OFFSET 0x50
#define VMCB_NESTED_PAGING 0x90
#define VMCB_NESTED_CR3 0xb0

#define CR0_PG SIM_BIT(31)
#define ENTRY_PRESENT SIM_BIT(0)
#define ENTRY_LARGE SIM_BIT(7)
#define ENTRY_ADDRESS (SIM_MASK(40) << 12)

static uint64_t read_word(uint64_t address)
{
	uint64_t word = 0;

	if (machine_is_ram(address))
		machine_read(address, &word, sizeof(word));
	return word;
}

void x86_note_vmrun(struct x86_thread *t)
{
	const uint64_t vmcb = t->cpu.regs[X86_RAX];

	t->guest_tsc_offset = read_word(vmcb + VMCB_TSC_OFFSET);
	t->nested_cr3 =
		read_word(vmcb + VMCB_NESTED_PAGING) & 1 ? read_word(vmcb + VMCB_NESTED_CR3) : 0;
}

void x86_exit_if_intercepted(struct x86_cpu *cpu)
{
	/* Appendix C. Where the CPL forbids an instruction, its exception comes first. */
	static const struct {
		ZydisMnemonic mnemonic;
		uint32_t code;
		bool privileged;
	} exits[] = {
		{ M(RDTSC), 0x6e, false },  { M(RDPMC), 0x6f, false },	{ M(CPUID), 0x72, false },
		{ M(HLT), 0x78, true },	    { M(RDMSR), 0x7c, true },	{ M(WRMSR), 0x7c, true },
		{ M(RDTSCP), 0x87, false }, { M(MONITOR), 0x8a, true }, { M(MWAIT), 0x8b, true },
		{ M(XSETBV), 0x8d, true },
	};
	const ZydisMnemonic mnemonic = cpu->step.insn->mnemonic;
	const bool user = cpu->step.before.cpl;

	if (mnemonic == M(RDPMC) && user && !(machine_x86_cr(cpu, 4) & CR4_PCE))
		return;
	for (size_t i = 0; i < SIM_COUNT(exits); i++)
		if (exits[i].mnemonic == mnemonic && !(exits[i].privileged && user))
			machine_x86_intercept(cpu, exits[i].code, mnemonic == M(WRMSR));
}

/* One level of four-level paging. Returns false at an entry that is not present. */
static bool descend(uint64_t table, uint64_t address, unsigned int *bits, uint64_t *next)
{
	const uint64_t entry = read_word(table + 8 * (address >> *bits & 511));

	*next = entry & ENTRY_ADDRESS;
	if (*bits == 12 || (entry & ENTRY_LARGE)) {
		*next = (*next & ~SIM_MASK(*bits)) | (address & SIM_MASK(*bits));
		*bits = 0;
	} else {
		*bits -= 9;
	}
	return entry & ENTRY_PRESENT;
}

static bool to_host(const struct x86_thread *t, uint64_t *address)
{
	uint64_t next = t->nested_cr3 & ENTRY_ADDRESS;

	for (unsigned int bits = 39; bits;)
		if (!descend(next, *address, &bits, &next))
			return false;
	*address = next;
	return true;
}

bool x86_has_nested_paging(struct x86_cpu *cpu)
{
	struct x86_context context;

	if (!x86_thread(cpu)->nested_cr3)
		return false;
	machine_x86_context(cpu, &context);
	return context.guest;
}

/* A guest that has paging on outside long mode is not followed. */
bool x86_translate_nested(struct x86_cpu *cpu, uint64_t linear, uint64_t *physical)
{
	const struct x86_thread *t = x86_thread(cpu);
	struct x86_context context;

	machine_x86_context(cpu, &context);
	*physical = linear;
	if (machine_x86_cr(cpu, 0) & CR0_PG) {
		*physical = context.cr3 & ENTRY_ADDRESS;
		for (unsigned int bits = 39; bits;)
			if (!context.long_mode || !to_host(t, physical) ||
			    !descend(*physical, linear, &bits, physical))
				return false;
	}
	return to_host(t, physical);
}
