/* The state of the performance-monitoring unit, and what its files offer each other. */
#ifndef SIM_X86_PMU_UNIT_H
#define SIM_X86_PMU_UNIT_H

#include "host/sim/x86/pmu/events.h"
#include "host/sim/x86/pmu/memory.h"
#include "host/sim/x86/pmu/pmu.h"
#include "host/sim/x86/pmu/registers.h"

/* Counters are numbered, and sets of them written, as in IA32_PERF_GLOBAL_CTRL. */
#define FIXED 32
#define COUNTERS 48
#define GENERAL_COUNTERS SIM_MASK(FIXED)
#define LBR_DEPTH 32

#define for_each_bit(n, set)                                                                       \
	for (uint64_t rest_ = (set), n; rest_ && ((n) = (uint64_t)__builtin_ctzll(rest_), true);   \
	     rest_ &= rest_ - 1)

enum erratum {
	ERRATUM_MEROM = 1 << 0,		   /* AJ67 to AJ69 */
	ERRATUM_BIG_BUFFER = 1 << 1,	   /* a buffer over a page hangs */
	ERRATUM_FIRST_COUNTS = 1 << 2,	   /* AAK100, AAP53, BD53 */
	ERRATUM_PEBS_HANGS = 1 << 3,	   /* Sandy Bridge with early microcode */
	ERRATUM_PDIR_ALONE = 1 << 4,	   /* SDM 21.3.4.4.4 */
	ERRATUM_SIBLING_LEAK = 1 << 5,	   /* BJ122, BV98, HSD29 */
	ERRATUM_PERIOD_32 = 1 << 6,	   /* any event needs a period of 32 */
	ERRATUM_PERIOD_100 = 1 << 7,	   /* HSW11, BDM11 */
	ERRATUM_PERIOD_BY_64 = 1 << 8,	   /* BDM55 */
	ERRATUM_WRONG_ADDRESS = 1 << 9,	   /* one Broadwell server microcode */
	ERRATUM_OVERCOUNT = 1 << 10,	   /* HSD140, SKL044 and their kin */
	ERRATUM_PT_EXCLUDES_LBR = 1 << 11, /* BDM104 */
};

/* What this processor has. */
struct pmu_model {
	unsigned int version, format, errata;
	uint64_t capabilities;
	uint64_t counters;
	uint64_t legacy_counters; /* those that also have their old addresses */
	uint64_t pebs_counters;
	uint64_t pdir, reduced_skid, pdist;
	uint64_t top; /* the highest count */
	bool debug_store, banked, adaptive, arch_pebs, snapshots, pt_output;
	bool any_event; /* imprecise events can be sampled too */
	bool split_latency;

	/* Writable bits; none means that the register is absent. */
	uint64_t select_bits, fixed_ctrl_bits, status_bits, debugctl_bits;
	uint64_t pebs_enable_bits, data_cfg_bits, cfg_c_bits;

	struct {
		bool architectural;
		unsigned int format, depth;
		uint32_t from, to, info; /* the first MSR of each; info may be 0 */
		uint64_t depths, control_bits;
	} lbr;
};

/* How this part uses the freedom that the architecture leaves. All zero is the tidy part. */
struct pmu_habits {
	unsigned int arming;	  /* plain PEBS takes up to this many instructions to arm */
	unsigned int tag_shift;	  /* load latency tags fewer loads */
	unsigned int zero_status; /* of every four records */
	bool locks_on, fuses, early_pdir, late_pdist, drifts, sweeps;
	bool spares_last_slot, stalls_when_full, interrupts_once, late_record;
	bool splits_records, shuffles_blocks;
	bool noisy_cache, prefetches, forgets_accesses;
};

enum mechanism {
	NO_PEBS,
	IMPRECISE,
	PLAIN,
	PDIR,
	REDUCED_SKID,
	PDIST
};

struct counter {
	uint64_t value;
	uint32_t counts[2]; /* enum pmu_event bits, at CPL 0 and above; 0 while stopped */
	bool by_cycle;	    /* counts cycles, or filters its event cycle by cycle */
	bool armed;
	bool upset; /* was reprogrammed while it sampled */
	bool level; /* for edge detection */
	unsigned int number;
	enum mechanism mechanism;
	const struct event_row *event;
	uint64_t select; /* for a fixed counter, what its control bits amount to */
	uint64_t cfg_c, reload;
	uint64_t period; /* from its last load to the overflow */

	/* While armed, the record waits for this instruction and then this many events. */
	uint64_t ready_at;
	unsigned int events_to_go;
	uint64_t last_ip; /* of its last record */
};

struct lbr_entry {
	uint64_t from, to, info;
};

struct lbr {
	uint64_t control, select, depth, top;
	uint64_t cycles; /* at the last entry */
	struct lbr_entry entries[LBR_DEPTH], exception;
	bool on;
};

struct machine_state {
	uint64_t rflags, rip, gpr[16];
};

struct pmu {
	struct x86_cpu *cpu;
	struct sim_core *core;
	uint64_t retired, cycles;
	uint64_t running_set, sampling_set;
	uint64_t held; /* counters whose record waits for the second half of a fused pair */
	unsigned int watch;
	bool by_cycle, storing_branches, late_pmi, complained;
	bool tags_loads, has_auxiliary;

	uint64_t global_ctrl, status, fixed_ctrl, debugctl, ds_area;
	uint64_t pebs_enable, data_cfg, latency_threshold, pebs_base, pebs_index;
	uint64_t offcore[2], frontend, force_abort, metrics;

	struct pmu_model model;
	struct pmu_habits habits;
	struct counter counters[COUNTERS];
	struct lbr lbr;
	struct machine_state at_issue;
	uint64_t targets[256]; /* the branch predictor: where each branch went last */
	uint64_t records, last_size;
	struct pmu_defect_state *defect;
	struct pmu_memory memory;
};

/* model.c */
void pmu_find_model(struct pmu_model *model, const struct x86_identity *id);

/* msr.c */
enum x86_msr_result pmu_rdmsr(struct x86_cpu *cpu, uint32_t msr, uint64_t *value);
enum x86_msr_result pmu_wrmsr(struct x86_cpu *cpu, uint32_t msr, uint64_t value);
bool pmu_rdpmc(struct x86_cpu *cpu, uint32_t index, uint64_t *value);

/* configure.c: works out what the registers now ask for. */
void pmu_configure(struct pmu *p);

/* count.c */
void pmu_retire(struct x86_cpu *cpu, const struct x86_step *step);
void pmu_transfer(struct x86_cpu *cpu, const struct x86_event *event);
void pmu_catch_up(struct pmu *p); /* counts the cycles since the last instruction seen */
void pmu_load_counter(struct pmu *p, struct counter *c, uint64_t value);
void pmu_overflow(struct pmu *p, struct counter *c);
void pmu_interrupt(struct pmu *p);

/* lbr.c. `kind` is one branch bit of enum pmu_event, perhaps with EV_MISPREDICT. */
void pmu_branch(struct pmu *p, uint32_t kind, uint64_t from, uint64_t to, unsigned int from_cpl,
		unsigned int to_cpl);
struct lbr_entry *lbr_newest(struct pmu *p, uint64_t age);
enum x86_msr_result lbr_access(struct pmu *p, uint32_t msr, uint64_t *value, bool write);

/* sample.c: takes one record for these counters, as `step` retires. */
void pebs_assist(struct pmu *p, uint64_t counters, const struct x86_step *step);
void pebs_read_state(struct pmu *p, struct machine_state *state, uint64_t rip);

/* store.c */
void bts_store(struct pmu *p, uint64_t from, uint64_t to);
uint64_t pebs_buffer_size(struct pmu *p);

/* vary.c */
void pmu_choose_habits(struct pmu *p);
void pmu_leave_junk(struct pmu *p);
void pmu_choose_skid(struct pmu *p, struct counter *c);

/* Says once why the unit does not work as the guest may expect. */
void pmu_complain(struct pmu *p, const char *why);

static inline bool pmu_has(const struct pmu *p, enum x86_trait trait)
{
	return x86_has(p->cpu->id, trait);
}

static inline uint64_t pmu_canonical(const struct pmu *p, uint64_t address)
{
	const unsigned int spare = 64 - p->cpu->linear_bits;

	return (uint64_t)((int64_t)(address << spare) >> spare);
}

#endif
