/*
 * A simulated x86 logical processor, as the units that plug into it see it. The core owns
 * identity, time, sleep and interrupts; a unit (trace, performance monitoring) owns its MSRs and
 * is told what the CPU does.
 */
#ifndef SIM_X86_CPU_H
#define SIM_X86_CPU_H

#include "host/sim/core.h"
#include "host/sim/machine.h"
#include "host/sim/vary.h"
#include "host/sim/x86/identity.h"
#include "host/sim/x86/insn.h"

enum x86_register {
	X86_RAX,
	X86_RCX,
	X86_RDX,
	X86_RBX,
	X86_RSP,
	X86_RBP,
	X86_RSI,
	X86_RDI
};

struct x86_context {
	uint64_t cr3;
	uint64_t cs_base; /* every IP below is an offset from this; 0 in 64-bit code */
	uint8_t cpl;
	uint8_t code_bits; /* 16, 32 or 64 */
	bool interrupts;   /* RFLAGS.IF */
	bool guest;	   /* of a hypervisor that runs on this CPU */
	bool long_mode;	   /* EFER.LMA */
};

struct x86_access {
	uint64_t address; /* linear */
	uint16_t size;
	bool load, store; /* both for read-modify-write; neither for a flush, prefetch or INVLPG */
};

/* One instruction. A REP string instruction is one step per iteration. */
struct x86_step {
	const struct x86_insn *insn;
	uint64_t ip;
	uint64_t next; /* where execution goes on: the target, for a taken branch */
	struct x86_context before, after;
	bool taken;
	bool unfinished; /* a REP iteration that is not the last: nothing retires */
	uint8_t access_count;
	struct x86_access access[X86_MAX_ACCESSES];
};

enum x86_event_kind {
	X86_EVENT_INTERRUPT,
	X86_EVENT_NMI,
	X86_EVENT_EXCEPTION,
	X86_EVENT_SOFTWARE, /* INT n, INT1, INT3, INTO; the instruction retires with it */
	X86_EVENT_SMI,	    /* `to` and `after` mean nothing */
	X86_EVENT_RSM,	    /* `from` and `before` mean nothing */
	X86_EVENT_INIT,	    /* `to` and `after` mean nothing */
	X86_EVENT_SIPI,	    /* `from` and `before` mean nothing */
	X86_EVENT_VM_EXIT,
};

/* A transfer of control that is not a branch, reported once it has happened. */
struct x86_event {
	enum x86_event_kind kind;
	uint8_t vector;
	uint64_t from; /* own IP for faults and INT instructions, else the next to run */
	uint64_t to;
	struct x86_context before, after;
	uint64_t cr2;		   /* for vector 14 */
	uint32_t smm_instructions; /* with RSM: how many the unseen handler ran */
};

enum x86_sleep_kind {
	X86_SLEEP_HLT,
	X86_SLEEP_MWAIT,
	X86_SLEEP_TPAUSE,
	X86_SLEEP_UMWAIT
};

enum x86_wake {
	X86_WAKE_INTERRUPT,
	X86_WAKE_DEADLINE,
	X86_WAKE_STORE,
	X86_WAKE_OTHER
};

#define X86_C0 0xf /* C-states are in MWAIT's code: 0 is C1 */

/*
 * An instruction that really stopped the CPU. One that falls through (monitor not armed, C0
 * asked for, wake event pending, only C0.1 reached) is an ordinary step and nothing more.
 */
struct x86_sleep {
	enum x86_sleep_kind kind;
	uint32_t hints;	     /* MWAIT's EAX */
	uint32_t extensions; /* MWAIT's ECX; the register operand of TPAUSE and UMWAIT */
	uint8_t state;	     /* what this thread reached; C0.2 is X86_C0 with substate 1 */
	uint8_t substate;
	uint8_t core_state; /* the deepest state of the whole core; set at wake */
	enum x86_wake wake; /* set at wake */
	uint64_t since;	    /* TSC on entry */
};

enum x86_msr_result {
	X86_MSR_NOT_MINE,
	X86_MSR_OK,
	X86_MSR_FAULT
};

/* What a unit wants to be told. While no unit wants anything, the CPU runs at full speed. */
enum x86_watch {
	X86_WATCH_BRANCHES = 1 << 0, /* retire(): branches and X86_CHANGES_CONTEXT only */
	X86_WATCH_ALL = 1 << 1,	     /* retire(): every step */
	X86_WATCH_MEMORY = 1 << 2,   /* fill in step->access */
	X86_WATCH_ISSUE = 1 << 3,    /* issue() */
	X86_WATCH_TIME = 1 << 4,     /* steps take only the time that it gives with x86_stall() */
};

enum x86_unit_id {
	X86_UNIT_PT,
	X86_UNIT_PMU,
	X86_UNITS
};

#define X86_PT_XSAVE_BYTES 128
#define X86_LBR_XSAVE_BYTES 808

struct x86_cpu;

/*
 * Any member may be null. Units are called in the order of enum x86_unit_id. In every call the
 * registers are exact: as the instruction left them in retire(), as it finds them in issue().
 */
struct x86_unit {
	/* Power-on, and again after each reset: (re)initialise cpu->pt or cpu->pmu. */
	void (*reset)(struct x86_cpu *cpu);

	/* The emulator is exiting. */
	void (*finish)(struct x86_cpu *cpu);

	/* Asked before the core's own MSRs. cpu->step has the instruction's ip, next and before. */
	enum x86_msr_result (*rdmsr)(struct x86_cpu *cpu, uint32_t msr, uint64_t *value);
	enum x86_msr_result (*wrmsr)(struct x86_cpu *cpu, uint32_t msr, uint64_t value);

	/* The core has checked privilege. False is #GP. */
	bool (*rdpmc)(struct x86_cpu *cpu, uint32_t counter, uint64_t *value);

	/* The core has raised any #UD or memory fault already. cpu->step is the PTWRITE. */
	void (*ptwrite)(struct x86_cpu *cpu, uint64_t payload, unsigned int bytes);

	/*
	 * The unit's state component: 8 for the trace, 15 for LBR. xsaves() gets the area as it is,
	 * and returns false if the state is the initial one. xrstors() gets null for the initial
	 * state, and returns false for #GP.
	 */
	bool (*xsaves)(struct x86_cpu *cpu, uint8_t *area);
	bool (*xrstors)(struct x86_cpu *cpu, const uint8_t *area);

	/*
	 * The rest are called only while the unit watches. So it sees the retirement of the WRMSR
	 * that enables it, but not of the one that disables it.
	 */
	void (*issue)(struct x86_cpu *cpu, const struct x86_step *step); /* may yet fault */
	void (*retire)(struct x86_cpu *cpu, const struct x86_step *step);
	void (*event)(struct x86_cpu *cpu, const struct x86_event *event);

	/* Whether the single-step trap after cpu->step is held back, as by DEBUGCTL.BTF. */
	bool (*skips_single_step)(struct x86_cpu *cpu);

	/* In order: sleep(), wake(), retire() of that instruction, event() of what woke it. */
	void (*sleep)(struct x86_cpu *cpu, const struct x86_sleep *sleep);
	void (*wake)(struct x86_cpu *cpu, const struct x86_sleep *sleep);

	/*
	 * The core's clocks stood still from TSC `since` until now, in C0, as in a frequency
	 * change; `ip` runs next. This is how time that the emulator gave to other CPUs shows.
	 */
	void (*clocks_stopped)(struct x86_cpu *cpu, uint64_t since, uint64_t ip);
};

extern const struct x86_unit pt_unit, pmu_unit, amd_unit;

struct pt;
struct pmu;
struct amd;

struct x86_cpu {
	struct sim_core core;
	const struct x86_identity *id;
	const struct x86_unit *units[X86_UNITS];
	struct pt *pt;
	struct pmu *pmu;
	struct amd *amd;
	struct x86_cpu *sibling; /* the other thread of this core, or null */

	/* Units read these and never write them. */
	uint64_t *regs;	      /* the 16 general registers, in the order of enum x86_register */
	uint64_t tsc;	      /* what RDTSC would return now; rises with every step */
	uint64_t stopped_tsc; /* ticks so far with the clocks off; see x86_reference_cycles() */
	uint64_t step_ns;     /* what an observed instruction takes: at least one TSC tick */
	uint64_t misc_enable;
	unsigned int core_ratio; /* the core clock over 100 MHz */
	int64_t cycle_gain;	 /* cycles more than one to a TSC tick, times 2^32 */
	uint64_t cycle_offset;
	unsigned int physical_bits, linear_bits; /* as the guest's CPUID shows them */
	bool in_smm;
	struct x86_step step;

	unsigned int watch[X86_UNITS];
	unsigned int watch_any;
};

/* TSC ticks for which the core's clocks have run. */
static inline uint64_t x86_reference_cycles(const struct x86_cpu *cpu)
{
	return cpu->tsc - cpu->stopped_tsc;
}

/* Unhalted core cycles. */
static inline uint64_t x86_cycles(const struct x86_cpu *cpu)
{
	const uint64_t ticks = x86_reference_cycles(cpu);

	return ticks + (uint64_t)((__int128)ticks * cpu->cycle_gain >> 32) + cpu->cycle_offset;
}

/* The core runs at this multiple of 100 MHz from now on. */
static inline void x86_set_core_ratio(struct x86_cpu *cpu, unsigned int ratio)
{
	const uint64_t cycles = x86_cycles(cpu);

	cpu->core_ratio = ratio;
	cpu->cycle_gain = (int64_t)(((uint64_t)ratio << 32) / cpu->id->bus_ratio - SIM_BIT(32));
	cpu->cycle_offset += cycles - x86_cycles(cpu);
}

/* The instruction in hand takes this many core cycles more. */
void x86_stall(struct x86_cpu *cpu, uint64_t cycles);

/* Replaces a unit's set of enum x86_watch flags. Allowed in any of its callbacks. */
void x86_watch(struct x86_cpu *cpu, enum x86_unit_id unit, unsigned int flags);

/* Signals the local APIC's performance LVT entry, which masks itself. Skids under --vary. */
void x86_raise_pmi(struct x86_cpu *cpu);

enum x86_pmi_flag {
	X86_PMI_STAYS_UNMASKED = 1 << 0,
	X86_PMI_IGNORES_MASK = 1 << 1,
	X86_PMI_LOST_AS_NMI = 1 << 2,
};

/* The same, `skid` instructions from now or when the CPU is no longer observed. */
void x86_raise_pmi_with(struct x86_cpu *cpu, unsigned int flags, uint64_t skid);

/* The same at once, through one of the extended LVT entries of AMD's APIC. */
void x86_raise_extended(struct x86_cpu *cpu, unsigned int entry, unsigned int flags);

/* The CPU stops dead after this instruction, until INIT. Says why on stderr, and returns. */
void x86_hang(struct x86_cpu *cpu, const char *why);

/* State that is not worth copying at every step. */
uint64_t x86_xcr0(const struct x86_cpu *cpu);
bool machine_x86_svm_enabled(struct x86_cpu *cpu);
uint64_t machine_x86_rflags(struct x86_cpu *cpu);
uint64_t machine_x86_cr(struct x86_cpu *cpu, unsigned int n);
void machine_x86_xmm(struct x86_cpu *cpu, unsigned int n, uint8_t value[16]);

#endif
