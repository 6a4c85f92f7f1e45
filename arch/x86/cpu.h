/* What efi/ needs from this folder, beside the parts of lib/platform.h that it implements. */
#ifndef ARCH_X86_CPU_H
#define ARCH_X86_CPU_H

#include "arch/x86/image.h"
#include "arch/x86/insn.h"

/* Allocates cpu->arch. False if memory is short. */
bool cpu_prepare(struct cpu *cpu);

/* On that CPU, with interrupts off: calls `work` on the CPU's own stack. */
void cpu_call(const struct cpu *cpu, void (*work)(u32 index));

/* The hypervisor's signature. False on bare metal. */
bool cpu_hypervisor(char name[13]);

#endif
