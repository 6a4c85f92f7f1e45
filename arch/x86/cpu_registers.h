/* A CPU's CPUID leaves and MSRs for the report, from which `pmucheck bundle` makes a CPU file. */
#ifndef ARCH_X86_CPU_REGISTERS_H
#define ARCH_X86_CPU_REGISTERS_H

#include "lib/cpu.h"

/*
 * Fills cpu->registers with words "LEAF[.SUBLEAF]=EAX,EBX,ECX,EDX" and "msr.INDEX=VALUE" in hex.
 * Zeros at the end of a leaf are left out. Call it on the CPU itself, with the traps entered.
 */
void cpu_registers_describe(struct cpu *cpu);

#endif
