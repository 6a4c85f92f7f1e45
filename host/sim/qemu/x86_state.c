/* Gives the simulated x86 CPU the registers and memory of QEMU's. */
#include "host/sim/qemu/x86_env.h"

size_t x86_xmm_offset;

void machine_x86_context(struct x86_cpu *cpu, struct x86_context *context)
{
	const struct env *env = env_of(cpu);

	*context = (struct x86_context){
		.cr3 = env->cr[3],
		.cs_base = env->hidden & HIDDEN_CS64 ? 0 : env->segments[X86_CS].base,
		.cpl = env->hidden & HIDDEN_CPL,
		.code_bits = code_bits(env),
		.interrupts = env->flags & FLAG_IF,
		.guest = env->hidden & HIDDEN_GUEST,
		.long_mode = env->hidden & HIDDEN_LMA,
	};
}

bool machine_x86_in_smm(struct x86_cpu *cpu)
{
	return env_of(cpu)->hidden & HIDDEN_SMM;
}

bool machine_x86_svm_enabled(struct x86_cpu *cpu)
{
	return env_of(cpu)->hidden & HIDDEN_SVME;
}

void machine_x86_intercept(struct x86_cpu *cpu, uint32_t code, bool writes)
{
	qemu.intercept(env_of(cpu), code, writes, 0);
}

uint64_t machine_x86_rflags(struct x86_cpu *cpu)
{
	struct env *env = env_of(cpu);

	return env->flags | qemu.arithmetic_flags(env, (int)env->flag_operation) |
	       (env->direction < 0 ? FLAG_DF : 0);
}

/* Outside its loop QEMU keeps all the flags in one word. */
void machine_x86_set_rflags(struct x86_cpu *cpu, uint64_t flags)
{
	env_of(cpu)->flags = flags;
	vcpu_original.enter(cpu->core.host->state);
}

uint64_t machine_x86_cr(struct x86_cpu *cpu, unsigned int n)
{
	return env_of(cpu)->cr[n];
}

void machine_x86_add_to_cr3(struct x86_cpu *cpu, uint64_t bits)
{
	env_of(cpu)->cr[3] |= bits;
}

uint64_t machine_x86_segment_base(struct x86_cpu *cpu, enum x86_segment segment)
{
	return env_of(cpu)->segments[segment].base;
}

uint64_t machine_x86_idt(struct x86_cpu *cpu)
{
	return env_of(cpu)->idt.base;
}

void machine_x86_xmm(struct x86_cpu *cpu, unsigned int n, uint8_t value[16])
{
	memcpy(value, (uint8_t *)env_of(cpu) + x86_xmm_offset + (size_t)n * XMM_STRIDE, 16);
}

struct x86_cpuid machine_x86_cpuid(struct x86_cpu *cpu, uint32_t leaf, uint32_t subleaf)
{
	struct x86_cpuid r;

	qemu.cpuid(env_of(cpu), leaf, subleaf, &r.eax, &r.ebx, &r.ecx, &r.edx);
	return r;
}

uint8_t machine_x86_load8(struct x86_cpu *cpu, uint64_t linear)
{
	return (uint8_t)qemu.load8(env_of(cpu), linear, 0);
}

uint64_t machine_x86_load64(struct x86_cpu *cpu, uint64_t linear)
{
	return qemu.load64(env_of(cpu), linear, 0);
}

void machine_x86_store64(struct x86_cpu *cpu, uint64_t linear, uint64_t value)
{
	qemu.store64(env_of(cpu), linear, value, 0);
}

/* QEMU lists the x87 registers by number, and the architecture from the top of their stack. */
static void rotate_stack(struct x86_fpu *fpu, bool to_stack_order)
{
	const struct x86_fpu was = *fpu;
	unsigned int top = fpu->status >> 11 & 7;

	for (unsigned int i = 0; i < 8; i++)
		memcpy(fpu->st[i], was.st[(to_stack_order ? i + top : i - top) % 8], 16);
}

void machine_x86_save_fpu(struct x86_cpu *cpu, struct x86_fpu *fpu)
{
	uint64_t area[FPU_AREA_BYTES / 8];

	qemu.save_fpu(cpu->core.host->state, area, sizeof(area));
	memcpy(fpu, area, sizeof(*fpu));
	rotate_stack(fpu, true);
}

void machine_x86_load_fpu(struct x86_cpu *cpu, struct x86_fpu *fpu)
{
	uint64_t area[FPU_AREA_BYTES / 8];

	qemu.save_fpu(cpu->core.host->state, area, sizeof(area));
	rotate_stack(fpu, false);
	memcpy(area, fpu, sizeof(*fpu));
	qemu.load_fpu(cpu->core.host->state, area, sizeof(area));
	qemu.apply_fpu_control(env_of(cpu));
	qemu.apply_mxcsr(env_of(cpu));
}

void machine_x86_fault(struct x86_cpu *cpu, enum x86_vector vector)
{
	qemu.raise(env_of(cpu), (int)vector, 0);
	g_assert_not_reached();
}

bool machine_x86_event_pending(struct x86_cpu *cpu, bool even_if_masked)
{
	struct machine_cpu *m = cpu->core.host;
	int request = (int)*m->interrupt_request & ~REQUEST_POLL;

	if (request & REQUEST_INTERRUPT && (even_if_masked || env_of(cpu)->flags & FLAG_IF))
		return true;
	return request & REQUEST_INIT || qemu.pending_interrupt(m->state, request);
}

void machine_x86_interrupt_soon(struct x86_cpu *cpu)
{
	cpu->core.host->leave = true;
}
