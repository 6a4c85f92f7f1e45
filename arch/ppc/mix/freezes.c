/* A step's freeze bits and the state of its loop, and which counters they leave counting. */
#include "arch/ppc/insn.h"
#include "arch/ppc/mix/mix.h"
#include "arch/ppc/processor.h"

static u64 kernel_bit_of(unsigned int pmc)
{
	return is_hypervisor() ? MMCR2_FCH(pmc) : MMCR2_FCS(pmc);
}

/* The 970 has this control in MMCRA, where later processors have it in MMCR0. */
static void draw_moved(struct mix *m, enum mix_option option, u64 in_mmcr0, u64 in_mmcra)
{
	if (!mix_draws(m, option, 3))
		return;
	if (model_of(m->check)->generation == PPC970)
		m->mmcra |= in_mmcra;
	else
		m->mmcr0 |= in_mmcr0;
}

void mix_draw_freezes(struct mix *m)
{
	m->mmcr0 = m->mmcr2 = m->mmcra = 0;
	m->mmcr0 |= mix_draws(m, MIX_FC, 8) ? MMCR0_FC : 0;
	m->mmcr0 |= mix_draws(m, MIX_FCS, 3) ? pmu_own_freeze() : 0;
	m->mmcr0 |= mix_draws(m, MIX_FCP, 3) ? MMCR0_FCP : 0;
	m->mmcr0 |= mix_draws(m, MIX_FCM0, 2) ? MMCR0_FCM0 : 0;
	m->mmcr0 |= mix_draws(m, MIX_FCM1, 4) ? MMCR0_FCM1 : 0;
	draw_moved(m, MIX_FC14, MMCR0_FC14, MMCRA_970_FC14);
	draw_moved(m, MIX_FC56, MMCR0_FC56, MMCRA_970_FC58);
	draw_moved(m, MIX_FCWAIT, MMCR0_FCWAIT, MMCRA_970_FCWAIT);
	if (!(m->check->cpu->caps & CAP_ISA_207))
		return;
	m->mmcr0 |= mix_draws(m, MIX_C56RUN, 2) ? MMCR0_C56RUN : 0;
	FOR_EACH_PMC(pmc, PMCS(1, 6)) {
		m->mmcr2 |= mix_draws(m, MIX_MMCR2_KERNEL, 3) ? kernel_bit_of(pmc) : 0;
		/* Whether it applies with MSR[HV] set is unconfirmed. */
		m->mmcr2 |=
			!is_hypervisor() && mix_draws(m, MIX_MMCR2_USER, 3) ? MMCR2_FCP(pmc) : 0;
	}
}

void mix_draw_state(struct mix *m)
{
	cap_set caps = m->check->cpu->caps;
	struct pmu_run *run = m->events->run;

	run->msr = caps & CAP_USER && mix_draws(m, MIX_PROBLEM_STATE, 2) ? PROBLEM_STATE : 0;
	run->msr |= mix_draws(m, MIX_MARK, 2) ? MSR_PMM : 0;
	run->msr |= mix_draws(m, MIX_INTERRUPTS, 2) ? MSR_EE : 0;
	/* Which events FCWAIT stops while the run latch is clear is up to the implementation. */
	run->idle = caps & CAP_FIXED && mix_draws(m, MIX_IDLE, 3) && !(m->mmcr0 & MMCR0_FCWAIT);
}

static unsigned int counting(const struct mix *m, u64 msr, bool idle)
{
	bool user = msr & MSR_PR;
	unsigned int pmcs = m->judged;

	if (m->mmcr0 & (MMCR0_FC | (user ? MMCR0_FCP : pmu_own_freeze()) |
			(msr & MSR_PMM ? MMCR0_FCM1 : MMCR0_FCM0)))
		return 0;
	if (m->mmcr0 & MMCR0_FC14 || m->mmcra & MMCRA_970_FC14)
		pmcs &= ~PMCS(1, 4);
	if (m->mmcr0 & MMCR0_FC56 || m->mmcra & MMCRA_970_FC58 ||
	    (idle && !(m->mmcr0 & MMCR0_C56RUN)))
		pmcs &= PMCS(1, 4);
	FOR_EACH_PMC(pmc, PMCS(1, 6))
		if (m->mmcr2 & (user ? MMCR2_FCP(pmc) : kernel_bit_of(pmc)))
			pmcs &= ~PMC(pmc);
	return pmcs;
}

unsigned int mix_counting_in_loop(const struct mix *m)
{
	return counting(m, m->events->run->msr, m->events->run->idle);
}

unsigned int mix_counting_around(const struct mix *m)
{
	return counting(m, 0, false);
}
