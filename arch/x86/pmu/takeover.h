/* Which registers must be stopped so that a check has the CPU's tracing and counting to itself. */
#ifndef ARCH_X86_PMU_TAKEOVER_H
#define ARCH_X86_PMU_TAKEOVER_H

#include "arch/x86/caps.h"
#include "arch/x86/msr.h"

/* Touches no hardware. */
void pmu_list_controls(const struct x86_caps *caps, struct msr_controls *controls);

#endif
