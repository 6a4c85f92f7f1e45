/* The x86 core's own state, which its units do not see, and the calls between its parts. */
#ifndef SIM_X86_THREAD_H
#define SIM_X86_THREAD_H

#include "host/sim/x86/emulator.h"

#define X86_LINE 64
#define X86_EXTENDED_LVTS 4
#define CR4_PCE SIM_BIT(8)
#define X86_NS_PER_SECOND 1000000000

#define XSTATE_X87 SIM_BIT(0)
#define XSTATE_SSE SIM_BIT(1)
#define XSTATE_AVX SIM_BIT(2)
#define XSTATE_PT SIM_BIT(8)
#define XSTATE_LBR SIM_BIT(15)

/* Features that the core supplies itself. */
struct x86_features {
	bool waitpkg, xsaves, x2apic, extended_apic, ptwrite, aperf;
	uint64_t user_states, supervisor_states;
};

struct x86_monitor {
	bool armed, by_user;
	uint64_t physical;
	uint8_t seen[X86_LINE];
};

struct x86_timer {
	bool ours; /* the emulator's has been stopped */
	uint32_t initial, entry;
	unsigned int shift; /* of the divisor */
	uint64_t due;	    /* virtual time less the CPU's lag; 0 if it is stopped */
};

struct x86_thread {
	struct x86_cpu cpu;
	bool issued;	    /* cpu.step has begun and not retired */
	bool context_known; /* cpu.step.after is current */
	uint64_t countdown; /* steps until x86_alarm(); 0 for never */
	uint64_t tsc_scale; /* ticks a nanosecond, times 2^32 */
	uint64_t tsc_offset;
	uint64_t stall_rest; /* tenths of a cycle that x86_stall() has not charged yet */
	uint64_t lag;	  /* nanoseconds that other CPUs ran for, which this one's TSC leaves out */
	uint64_t left_at; /* virtual time at the end of the last slice */
	bool spinning, idle; /* that slice ended at an unobserved PAUSE; in a halt */
	bool hung, has_faulted, must_fault, waits_for_sipi;

	struct x86_features has;
	uint32_t apic_id;
	bool x2apic, apic_disabled;
	struct x86_timer timer;
	uint32_t extended_lvt[X86_EXTENDED_LVTS];
	uint64_t command; /* the x2APIC's ICR */
	uint64_t xcr0, xss, tsc_aux, umwait_control, smi_count;
	uint64_t frequency_base[2]; /* of MPERF and APERF */
	uint64_t scratch[8];

	uint64_t guest_tsc_offset, nested_cr3; /* as of the last VMRUN */

	struct x86_monitor monitor;
	struct x86_sleep sleep;
	bool asleep, announced, unmasked_to_sleep, limited_by_os;
	bool attended;
	uint64_t deadline;
	uint64_t alarm;	   /* the deadline, in virtual time */
	uint64_t woken_at; /* virtual time; 0 until the cause in `sleep` is known */

	/* Steps until each of these is due; 0 if it is not planned. */
	uint64_t pmi_in, disturbance_in, fault_in;
	uint64_t planned; /* what `countdown` started from */
	unsigned int quiet_spans;
	unsigned int pmi_flags;

	GArray *audited; /* of struct x86_given_msr */
};

/* The machine as a whole. */
struct x86_package {
	struct x86_thread *threads;
	unsigned int count, threads_per_core;
	unsigned int attended; /* sleepers whose moment of waking is looked out for */
	uint64_t frontier;     /* the latest time that any CPU has seen, in nanoseconds */
	uint64_t platform_nmi; /* the NMI handler of what ran before the simulator started */
};

extern struct x86_package x86_package;

/* Calls a member of every unit that has it and whose watch has one of `flags`. */
#define X86_TELL(cpu, flags, member, ...)                                                          \
	for (unsigned int unit_ = 0; unit_ < X86_UNITS; unit_++)                                   \
		if ((cpu)->watch[unit_] & (flags) && (cpu)->units[unit_]->member)                  \
	(cpu)->units[unit_]->member(cpu, __VA_ARGS__)
#define X86_WATCHING (~0U)

static inline struct x86_thread *x86_thread(const struct x86_cpu *cpu)
{
	return (struct x86_thread *)cpu;
}

static inline void x86_set_time(struct x86_thread *t, uint64_t ns)
{
	t->cpu.tsc =
		(uint64_t)((unsigned __int128)(ns - t->lag) * t->tsc_scale >> 32) + t->tsc_offset;
}

static inline void x86_update_time(struct x86_thread *t)
{
	x86_set_time(t, machine_ns(&t->cpu.core));
}

static inline uint64_t x86_edx_eax(const struct x86_cpu *cpu)
{
	return cpu->regs[X86_RDX] << 32 | (uint32_t)cpu->regs[X86_RAX];
}

/* step.c: the linear address of an operand of the instruction that has issued. */
uint64_t x86_address(struct x86_cpu *cpu, const struct x86_operand *operand);

/* cpuid.c */
void x86_find_features(struct x86_thread *t);
struct x86_cpuid x86_cpuid(struct x86_thread *t, uint32_t leaf, uint32_t subleaf);
unsigned int x86_package_shift(void); /* the bits of an APIC identifier */
struct x86_cpuid x86_cache_leaf(uint32_t subleaf);

/* amd/cpuid.c */
struct x86_cpuid amd_extended_cpuid(struct x86_thread *t, uint32_t leaf, uint32_t subleaf);

/* nested.c */
void x86_note_vmrun(struct x86_thread *t);
void x86_exit_if_intercepted(struct x86_cpu *cpu);

/* msr.c. False is #GP. */
bool x86_counts_smis(const struct x86_identity *id);
bool x86_emulator_has_msr(const struct x86_identity *id, uint32_t msr);
bool x86_rdmsr(struct x86_thread *t, uint32_t msr, uint64_t *value);
bool x86_wrmsr(struct x86_thread *t, uint32_t msr, uint64_t value);

/* apic.c */
enum x86_msr_result x86_apic_rdmsr(struct x86_thread *t, uint32_t msr, uint64_t *value);
enum x86_msr_result x86_apic_wrmsr(struct x86_thread *t, uint32_t msr, uint64_t value);
void x86_reset_extended_lvt(struct x86_thread *t);
uint8_t x86_apic_in_service(void);
bool x86_apic_timer_pending(void);
void x86_deliver_pmi(struct x86_thread *t);
void x86_deliver_nmi(struct x86_thread *t);

/* timer.c: the CPU goes on running; it has halted. */
void x86_timer_run(struct x86_thread *t);
void x86_timer_halt(struct x86_thread *t);

/* sleep.c */
enum x86_outcome x86_hlt(struct x86_thread *t);
void x86_monitor(struct x86_thread *t);
enum x86_outcome x86_mwait(struct x86_thread *t);
enum x86_outcome x86_timed_wait(struct x86_thread *t);
void x86_wake(struct x86_thread *t);
void x86_attend_sleepers(void);

/* xsave.c */
uint32_t x86_xsave_size(uint64_t states);
void x86_xsaves(struct x86_thread *t);
void x86_xrstors(struct x86_thread *t);

/* disturb.c: what happens a number of steps from now. */
void x86_span_begins(struct x86_thread *t);
void x86_span_ends(struct x86_thread *t);
void x86_plan(struct x86_thread *t, uint64_t *what, uint64_t steps);
void x86_end_skid(struct x86_thread *t);
void x86_alarm(struct x86_thread *t, uint64_t ip);
uint64_t x86_nmi_handler(struct x86_thread *t);

/* audit.c: compares the registers at the end with those at the start. */
void x86_audit_start(struct x86_thread *t);
void x86_audit_finish(struct x86_thread *t);

/* defects.c: the guest has turned tracing or counting on. */
void x86_defect_at_span(struct x86_thread *t);
/* What the chosen defect needs in order to show. The period is in steps; 0 for no SMIs. */
bool x86_defect_needs_sibling(void);
bool x86_defect_needs_turbo(void);
uint64_t x86_defect_smi_period(const struct x86_thread *t);
bool x86_defect_allows_rdpmc(const struct x86_thread *t, bool allowed);
struct x86_cpuid x86_defect_in_leaf_23(const struct x86_thread *t, uint32_t subleaf,
				       struct x86_cpuid leaf);

#endif
