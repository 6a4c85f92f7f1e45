#include "arch/x86/pmu/pmi.h"
#include "arch/x86/clock.h"
#include "arch/x86/pmu/enumerate.h"

#define DUE_MICROSECONDS 5000
#define LATE_MICROSECONDS 100 /* AMD's may come 50 microseconds after its counter has stopped */

/* Masking the entry does not recall an NMI, and the platform's own handler would halt on one. */
static void outlast_nmi(struct check *t, void *arg)
{
	(void)t, (void)arg;
	for (u64 end = deadline_in(LATE_MICROSECONDS); !deadline_passed(end);)
		cpu_relax();
}

void pmi_open(struct check *t, u8 vector, trap_hook_t *hook, void *arg)
{
	caps_require(t, CAP_APIC);
	if (vector == VECTOR_NMI && apic_pmi_vector(t) != VECTOR_NMI)
		check_defer(t, outlast_nmi, NULL);
	trap_hook(t, vector, hook, arg);
	apic_pmi_set_vector(t, vector);
	apic_pmi_unmask(t);
}

void pmi_ignore(struct check *t, struct trap_frame *frame, void *arg)
{
	(void)t, (void)frame, (void)arg;
}

void pmi_take(struct check *t, bool due)
{
	u32 nmis = trap_count(t, VECTOR_NMI);
	u64 end = deadline_in(due ? DUE_MICROSECONDS : LATE_MICROSECONDS);

	while (!apic_pending(t, VECTOR_PMI) && trap_count(t, VECTOR_NMI) == nmis &&
	       !deadline_passed(end))
		cpu_relax();
	apic_drain(t);
}

bool pmi_frozen(struct check *t)
{
	struct pmu_caps pmu = pmu_enumerate(caps_of(t));

	if (has(t, CAP_INTEL) && pmu.version < 4)
		return !msr_read(t, pmu.control_msr);
	return msr_read(t, pmu.status_msr) & GLOBAL_STATUS_COUNTERS_FROZEN;
}
