/* XSAVES and XRSTORS (SDM vol. 1, "Managing state using the XSAVE feature set"). */
#include "host/sim/x86/thread.h"

#define CR0_TS SIM_BIT(3)
#define CR4_OSXSAVE SIM_BIT(18)
#define COMPACTED SIM_BIT(63)
#define MXCSR_INITIAL 0x1f80
#define MXCSR_MASK 0xffffU
#define X87_CONTROL_INITIAL 0x37f

#define AT(member) offsetof(struct x86_fpu, member)

/* With no state between them, these lie alike in the standard and the compacted format. */
static const struct {
	uint64_t states;
	size_t from, to;
} pieces[] = {
	{ XSTATE_X87, 0, AT(mxcsr) },
	{ XSTATE_SSE, AT(mxcsr), AT(st) },
	{ XSTATE_X87, AT(st), AT(xmm) },
	{ XSTATE_SSE, AT(xmm), AT(unused) },
	{ XSTATE_AVX, AT(ymm), sizeof(struct x86_fpu) },
};

/* Each unit's state follows those, in this order. */
static const struct {
	uint64_t state;
	size_t bytes;
} components[X86_UNITS] = {
	[X86_UNIT_PT] = { XSTATE_PT, X86_PT_XSAVE_BYTES },
	[X86_UNIT_PMU] = { XSTATE_LBR, X86_LBR_XSAVE_BYTES },
};

uint32_t x86_xsave_size(uint64_t states)
{
	size_t size = states & XSTATE_AVX ? sizeof(struct x86_fpu) : AT(ymm);

	for (size_t unit = 0; unit < X86_UNITS; unit++)
		size += states & components[unit].state ? components[unit].bytes : 0;
	return (uint32_t)size;
}

uint64_t x86_xcr0(const struct x86_cpu *cpu)
{
	return x86_thread(cpu)->xcr0;
}

static uint64_t component_at(uint64_t area, uint64_t states, size_t unit)
{
	return area + x86_xsave_size(states & (components[unit].state - 1));
}

static void store(struct x86_cpu *cpu, uint64_t address, const void *data, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word;

		memcpy(&word, (const uint8_t *)data + at, sizeof(word));
		machine_x86_store64(cpu, address + at, word);
	}
}

static void load(struct x86_cpu *cpu, uint64_t address, void *data, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word = machine_x86_load64(cpu, address + at);

		memcpy((uint8_t *)data + at, &word, sizeof(word));
	}
}

static uint64_t find_area(struct x86_thread *t)
{
	struct x86_cpu *cpu = &t->cpu;
	uint64_t area = x86_address(cpu, cpu->step.insn->memory);

	if (!t->has.xsaves || !(machine_x86_cr(cpu, 4) & CR4_OSXSAVE))
		machine_x86_fault(cpu, X86_UD);
	if (machine_x86_cr(cpu, 0) & CR0_TS)
		machine_x86_fault(cpu, X86_NM);
	if (cpu->step.before.cpl || area % X86_LINE)
		machine_x86_fault(cpu, X86_GP);
	return area;
}

void x86_xsaves(struct x86_thread *t)
{
	struct x86_cpu *cpu = &t->cpu;
	uint64_t area = find_area(t), wanted = x86_edx_eax(cpu) & (t->xcr0 | t->xss);
	uint64_t header[] = { wanted & t->xcr0, wanted | COMPACTED };
	uint8_t state[X86_UNITS][X86_LBR_XSAVE_BYTES];
	struct x86_fpu fpu;

	machine_x86_save_fpu(cpu, &fpu);
	fpu.mxcsr_mask = MXCSR_MASK;
	for (size_t i = 0; i < SIM_COUNT(pieces); i++)
		if (wanted & pieces[i].states)
			store(cpu, area + pieces[i].from, (uint8_t *)&fpu + pieces[i].from,
			      pieces[i].to - pieces[i].from);
	store(cpu, area + AT(present), header, sizeof(header));
	/* Saving stops the trace, so any fault has to come first. */
	for (size_t unit = 0; unit < X86_UNITS; unit++) {
		if (wanted & components[unit].state) {
			load(cpu, component_at(area, wanted, unit), state[unit],
			     components[unit].bytes);
			store(cpu, component_at(area, wanted, unit), state[unit],
			      components[unit].bytes);
		}
	}
	for (size_t unit = 0; unit < X86_UNITS; unit++) {
		if (wanted & components[unit].state && cpu->units[unit]->xsaves(cpu, state[unit])) {
			store(cpu, component_at(area, wanted, unit), state[unit],
			      components[unit].bytes);
			machine_x86_store64(cpu, area + AT(present),
					    header[0] |= components[unit].state);
		}
	}
}

static bool valid_header(const struct x86_thread *t, const struct x86_fpu *saved)
{
	uint64_t reserved = 0;

	for (size_t i = 0; i < SIM_COUNT(saved->reserved); i++)
		reserved |= saved->reserved[i];
	return !reserved && saved->compacted & COMPACTED &&
	       !(saved->compacted & ~(COMPACTED | t->xcr0 | t->xss)) &&
	       !(saved->present & ~(saved->compacted & ~COMPACTED));
}

void x86_xrstors(struct x86_thread *t)
{
	struct x86_cpu *cpu = &t->cpu;
	uint64_t area = find_area(t), wanted = x86_edx_eax(cpu) & (t->xcr0 | t->xss);
	struct x86_fpu fpu, saved = { .control = X87_CONTROL_INITIAL, .mxcsr = MXCSR_INITIAL };
	uint8_t state[X86_UNITS][X86_LBR_XSAVE_BYTES];

	load(cpu, area + AT(present), (uint8_t *)&saved + AT(present), AT(ymm) - AT(present));
	if (!valid_header(t, &saved))
		machine_x86_fault(cpu, X86_GP);
	machine_x86_save_fpu(cpu, &fpu);
	for (size_t i = 0; i < SIM_COUNT(pieces); i++) {
		size_t at = pieces[i].from, size = pieces[i].to - at;

		if (wanted & saved.present & pieces[i].states)
			load(cpu, area + at, (uint8_t *)&saved + at, size);
		if (wanted & pieces[i].states)
			memcpy((uint8_t *)&fpu + at, (uint8_t *)&saved + at, size);
	}
	for (size_t unit = 0; unit < X86_UNITS; unit++)
		if (wanted & saved.present & components[unit].state)
			load(cpu, component_at(area, saved.compacted, unit), state[unit],
			     components[unit].bytes);
	if (fpu.mxcsr & ~MXCSR_MASK)
		machine_x86_fault(cpu, X86_GP);
	for (size_t unit = 0; unit < X86_UNITS; unit++)
		if (wanted & components[unit].state &&
		    !cpu->units[unit]->xrstors(
			    cpu, saved.present & components[unit].state ? state[unit] : NULL))
			machine_x86_fault(cpu, X86_GP);
	machine_x86_load_fpu(cpu, &fpu);
}
