/* The registers of the POWER performance monitor, and the calls between its parts. */
#ifndef SIM_PPC_MONITOR_H
#define SIM_PPC_MONITOR_H

#include "host/sim/coverage.h"
#include "host/sim/ppc/cpu.h"
#include "host/sim/vary.h"

/* The Power ISA numbers bits from the top. */
#define ISA_BIT(n) SIM_BIT(63 - (n))

enum ppc_spr {
	SPR_CTRL_READ = 136,
	SPR_CTRL_WRITE = 152,
	SPR_PVR = 287,
	SPR_SIER2 = 752,
	SPR_MMCR3 = 754,
	SPR_SIER = 784,
	SPR_MMCR2 = 785,
	SPR_MMCRA = 786,
	SPR_PMC1 = 787,
	SPR_MMCR0 = 795,
	SPR_SIAR = 796,
	SPR_SDAR = 797,
	SPR_MMCR1 = 798,
};
#define SPR_PRIVILEGED 16 /* without this bit, a monitor register's number is its user alias */

#define MSR_HV ISA_BIT(3)
#define MSR_EE ISA_BIT(48)
#define MSR_PR ISA_BIT(49)
#define MSR_PMM ISA_BIT(61)

#define MMCR0_FC ISA_BIT(32)
#define MMCR0_FCS ISA_BIT(33)
#define MMCR0_FCP ISA_BIT(34)
#define MMCR0_FCM1 ISA_BIT(35)
#define MMCR0_FCM0 ISA_BIT(36)
#define MMCR0_PMAE ISA_BIT(37)
#define MMCR0_FCECE ISA_BIT(38)
#define MMCR0_PMC1CE ISA_BIT(48)
#define MMCR0_PMCJCE ISA_BIT(49)
#define MMCR0_TRIGGER ISA_BIT(50)
#define MMCR0_C56RUN ISA_BIT(55)
#define MMCR0_PMAO ISA_BIT(56)
#define MMCR0_FC14 ISA_BIT(58)
#define MMCR0_FC56 ISA_BIT(59)
#define MMCR0_FCWAIT ISA_BIT(62)
#define MMCR0_FCH ISA_BIT(63)

#define MMCRA_970_FC14 ISA_BIT(33)
#define MMCRA_970_FC58 ISA_BIT(34)
#define MMCRA_970_FCWAIT ISA_BIT(62)
#define MMCRA_SE ISA_BIT(63)
#define MMCRA_MODE (UINT64_C(3) << 1)
#define MMCRA_ELIGIBILITY (UINT64_C(7) << 4)

#define PMC_NEGATIVE SIM_BIT(31)

enum ppc_source {
	PPC_FROM_L1 = 1,
	PPC_FROM_L2 = 2,
	PPC_FROM_MEMORY = 4
};

/* What is recorded of an instruction, before it takes a generation's own layout. */
struct ppc_sample {
	uint64_t pc, address;
	enum ppc_class class;
	unsigned int source, slot, threshold_count;
	bool pc_valid, address_valid, problem, hypervisor, threshold_exceeded;
};

static inline unsigned int ppc_pmc_count(const struct ppc_cpu *cpu)
{
	return cpu->model->generation == PPC_970 ? 8 : 6;
}

/* cpu.c: says once, for each `which`, how the guest has broken a rule. */
void ppc_complain(struct ppc_cpu *cpu, unsigned int which, const char *text);
enum {
	PPC_NO_VPA,
	PPC_WRONG_ORDER,
	PPC_RESERVED_MODE
};

/* events.c: what the PMC of this index, from 0, is set to count. */
enum ppc_event ppc_selected_event(const struct ppc_cpu *cpu, unsigned int pmc);

/* count.c */
void ppc_apply_controls(struct ppc_cpu *cpu);
void ppc_update_watch(struct ppc_cpu *cpu);
void ppc_count(struct ppc_cpu *cpu);
void ppc_check_overflow(struct ppc_cpu *cpu);
void ppc_run_free_counters(struct ppc_cpu *cpu);

/* sample.c. ppc_sample() returns whether the instruction exceeded the threshold. */
bool ppc_marks(struct ppc_cpu *cpu);
bool ppc_sample(struct ppc_cpu *cpu);
void ppc_sample_at_alert(struct ppc_cpu *cpu);

/* hypervisor.c */
void ppc_hypervisor_call(struct ppc_cpu *cpu);
void ppc_hypervisor_runs(struct ppc_cpu *cpu);

/* defects.c: called only on a CPU with a defect. */
void ppc_defect_controls(struct ppc_cpu *cpu);
uint64_t ppc_defect_count(struct ppc_cpu *cpu, unsigned int pmc, uint64_t amount);
uint64_t ppc_defect_write(struct ppc_cpu *cpu, unsigned int spr, uint64_t value);
uint64_t ppc_defect_read(struct ppc_cpu *cpu, unsigned int spr, uint64_t value);
void ppc_defect_hypervisor_call(struct ppc_cpu *cpu);
void ppc_defect_alert(struct ppc_cpu *cpu, uint64_t before, unsigned int negative);
bool ppc_defect_interrupt(struct ppc_cpu *cpu);
void ppc_defect_sample(struct ppc_cpu *cpu, struct ppc_sample *sample);

#endif
