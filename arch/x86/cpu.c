/* The x86 side of lib/platform.h: each CPU's state, and what surrounds a check. */
#include "arch/x86/cpu.h"
#include "arch/x86/clock.h"
#include "arch/x86/percpu.h"
#include "lib/platform.h"

const char platform_arch[] = "x86";

u64 tsc_khz;

void call_on_stack(u32 argument, void (*function)(u32), void *top);

u64 platform_microseconds(void)
{
	return tsc_to_nanoseconds(rdtsc()) / 1000;
}

bool cpu_prepare(struct cpu *cpu)
{
	cpu->arch = platform_alloc(sizeof(struct x86_cpu));
	if (cpu->arch)
		memset(cpu->arch, 0, offsetof(struct x86_cpu, trap_stack));
	return cpu->arch;
}

void cpu_call(const struct cpu *cpu, void (*work)(u32 index))
{
	struct x86_cpu *x86 = cpu->arch;

	call_on_stack(cpu->index, work, x86->stack + STACK_SIZE);
}

const char *platform_missing(const struct cpu *cpu, cap_set cap)
{
	return caps_missing(cpu_caps(cpu), cap);
}

void caps_require(struct check *t, cap_set needs)
{
	if (!has(t, needs))
		SKIP(t, "%s", caps_missing(caps_of(t), needs & ~t->cpu->caps));
}

void platform_check_enter(struct check *t)
{
	struct x86_cpu *x86 = x86_of(t);

	x86->arena = check_reserve(t, 0, 1);
	x86->cr2 = read_cr2();
	x86->cr3 = read_cr3();
	x86->cr4 = read_cr4();
	trap_enter(x86, t);
	msr_enter(x86);
	apic_enter(t);
}

void platform_check_quiesce(struct check *t)
{
	__asm__ volatile("cli; cld" : : : "memory");
	msr_quiesce(x86_of(t));
	trap_quiesce(x86_of(t));
	apic_quiesce(t);
}

void platform_check_leave(struct check *t)
{
	struct x86_cpu *x86 = x86_of(t);

	if (read_cr3() != x86->cr3)
		write_cr3(x86->cr3);
	if (read_cr4() != x86->cr4)
		write_cr4(x86->cr4);
	msr_restore(t);
	apic_leave(t);
	msr_leave(t);
	write_cr2(x86->cr2);
	trap_leave(x86);
}
