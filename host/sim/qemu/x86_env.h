/* How QEMU holds an x86 CPU. */
#ifndef SIM_QEMU_X86_ENV_H
#define SIM_QEMU_X86_ENV_H

#include "host/sim/qemu/clock.h"
#include "host/sim/x86/emulator.h"

#define GDB_RIP 16
#define GDB_XMM0 49
#define XMM_STRIDE 64
#define FPU_AREA_BYTES 16384

#define FLAG_TF SIM_BIT(8)
#define FLAG_IF SIM_BIT(9)
#define FLAG_DF SIM_BIT(10)
#define FLAG_RF SIM_BIT(16)

#define HIDDEN_CPL 3U
#define HIDDEN_SHADOW (1U << 3)
#define HIDDEN_CS32 (1U << 4)
#define HIDDEN_LMA (1U << 14)
#define HIDDEN_CS64 (1U << 15)
#define HIDDEN_SMM (1U << 19)
#define HIDDEN_SVME (1U << 20)
#define HIDDEN_GUEST (1U << 21)

#define EXCEPTION_VM_EXIT 0x100

#define REQUEST_INTERRUPT 0x2
#define REQUEST_POLL 0x10
#define REQUEST_SMI 0x40
#define REQUEST_NMI 0x200
#define REQUEST_INIT 0x400
#define REQUEST_SIPI 0x800

struct segment {
	uint32_t selector;
	uint64_t base;
	uint32_t limit, flags;
};

/* How QEMU's CPUX86State begins. attach() checks it. */
struct env {
	uint64_t regs[16], ip, flags;
	uint64_t flag_operands[3];
	uint32_t flag_operation;
	int32_t direction;
	uint32_t hidden, hidden2;
	struct segment segments[6], ldt, tr, gdt, idt;
	uint64_t cr[5];
};

/* Of XMM0 in it. */
extern size_t x86_xmm_offset;

static inline struct env *env_of(const struct x86_cpu *cpu)
{
	return cpu->core.host->env;
}

static inline struct x86_cpu *cpu_of(const struct machine_cpu *m)
{
	return (struct x86_cpu *)m->core;
}

static inline uint8_t code_bits(const struct env *env)
{
	return env->hidden & HIDDEN_CS64 ? 64 : env->hidden & HIDDEN_CS32 ? 32 : 16;
}

#endif
