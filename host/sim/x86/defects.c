#include "host/sim/options.h"
#include "host/sim/x86/thread.h"

#define STEPS_BEFORE_FAULT 12
#define STEPS_BETWEEN_SMIS 20000

/* A hang or reset strikes once, so the next boot finds a sound machine. A fault: once a CPU. */
void x86_defect_at_span(struct x86_thread *t)
{
	static bool struck;

	if (t->cpu.core.defect == DEFECT_CPU_FAULT && !t->has_faulted) {
		t->has_faulted = true;
		x86_plan(t, &t->fault_in, STEPS_BEFORE_FAULT);
	}
	if (struck)
		return;
	if (sim_options.reset) {
		t->hung = true; /* until the emulator gets round to it */
		machine_reset();
	} else if (t->cpu.core.defect == DEFECT_CPU_HANG) {
		x86_hang(&t->cpu, "defect cpu-hang");
	} else {
		return;
	}
	struck = true;
}

bool x86_defect_allows_rdpmc(const struct x86_thread *t, bool allowed)
{
	return allowed || t->cpu.core.defect == DEFECT_RDPMC_IGNORES_PCE;
}

struct x86_cpuid x86_defect_in_leaf_23(const struct x86_thread *t, uint32_t subleaf,
				       struct x86_cpuid leaf)
{
	if (subleaf == 1 && t->cpu.core.defect == DEFECT_COUNT_LEAF23_SHORT)
		leaf.eax &= ~(1U << 5);
	return leaf;
}

static bool is_chosen(enum defect defect)
{
	return sim_options.defect.named && sim_options.defect.named->id == defect;
}

bool x86_defect_needs_sibling(void)
{
	return is_chosen(DEFECT_COUNT_ANYTHREAD_IGNORED);
}

bool x86_defect_needs_turbo(void)
{
	return is_chosen(DEFECT_COUNT_FIXED_SWAPPED);
}

uint64_t x86_defect_smi_period(const struct x86_thread *t)
{
	return t->cpu.core.defect == DEFECT_COUNT_SMM_FREEZE_IGNORED ? STEPS_BETWEEN_SMIS : 0;
}
