/*
 * What a hypervisor does to a partition's monitor. It preserves the registers only while the
 * virtual processor area says that they are in use; QEMU by itself always preserves them.
 */
#include "host/sim/ppc/monitor.h"

#define H_REGISTER_VPA 0xdc
#define VPA_REGISTER 1
#define VPA_DEREGISTER 5
#define VPA_SIZE 4
#define VPA_PMCS_IN_USE 0xbb
#define VPA_MIN_BYTES 640
#define VPA_ALIGNMENT 128
#define VPA_PAGE 4096

static bool is_valid_area(uint64_t address)
{
	uint16_t size;

	if (address % VPA_ALIGNMENT || !machine_is_ram(address))
		return false;
	machine_read(address + VPA_SIZE, &size, sizeof(size));
	size = GUINT16_FROM_BE(size);
	return size >= VPA_MIN_BYTES && address % VPA_PAGE + size <= VPA_PAGE;
}

void ppc_hypervisor_call(struct ppc_cpu *cpu)
{
	const uint64_t *r = cpu->gpr;
	struct ppc_cpu *target = ppc_cpu_at((unsigned int)MIN(r[5], SIM_MAX_CPUS));

	if (r[3] == H_REGISTER_VPA && target) {
		if (SIM_FIELD(r[4], 47, 45) == VPA_REGISTER && is_valid_area(r[6]))
			target->vpa = r[6];
		else if (SIM_FIELD(r[4], 47, 45) == VPA_DEREGISTER)
			target->vpa = 0;
	}
	if (cpu->core.defect)
		ppc_defect_hypervisor_call(cpu);
	ppc_hypervisor_runs(cpu);
}

void ppc_hypervisor_runs(struct ppc_cpu *cpu)
{
	uint8_t in_use = 0;

	if (*cpu->msr & MSR_HV || cpu->written.mmcr0 & MMCR0_FC)
		return;
	if (cpu->vpa)
		machine_read(cpu->vpa + VPA_PMCS_IN_USE, &in_use, sizeof(in_use));
	if (in_use)
		return;
	ppc_complain(cpu, PPC_NO_VPA,
		     "no VPA says that the monitor is in use, so the hypervisor froze it");
	cpu->written.mmcr0 = MMCR0_FC;
	cpu->written.mmcra = 0;
	ppc_apply_controls(cpu);
}
