#include "arch/x86/msr.h"
#include "arch/x86/percpu.h"

/* In the order of stopping: PEBS may be writing into the PT stream. */
static const struct starter {
	u32 msr;
	cap_set needs;
} starters[] = {
	{ MSR_PERF_GLOBAL_CTRL, CAP_PERFMON },
	{ MSR_PEBS_ENABLE, CAP_PEBS_DS },
	{ MSR_RTIT_CTL, CAP_PT },
	{ MSR_DEBUGCTL, CAP_INTEL },
	{ MSR_LBR_CTL, CAP_ARCH_LBR },
};

void msr_preserve(struct check *t, u32 msr)
{
	struct msr_state *s = &x86_of(t)->msrs;
	u64 value;

	for (u32 i = s->count; i--;)
		if (s->saved[i].msr == msr)
			return;
	for (size_t i = 0; i < COUNT(starters); i++)
		if (starters[i].msr == msr && has(t, starters[i].needs))
			return;
	if (msr == MSR_PERF_GLOBAL_STATUS_RESET || rdmsr_guarded(msr, &value))
		return;
	if (s->count == COUNT(s->saved))
		ABORT(t, "the check broke: it writes too many MSRs");
	s->saved[s->count++] = (struct saved_msr){ msr, value };
}

fault_t msr_try_write(struct check *t, u32 msr, u64 value)
{
	msr_preserve(t, msr);
	return wrmsr_guarded(msr, value);
}

u64 msr_read(struct check *t, u32 msr)
{
	u64 value;

	if (rdmsr_guarded(msr, &value))
		ABORT(t, "reading MSR 0x%x faulted", msr);
	return value;
}

void msr_write(struct check *t, u32 msr, u64 value)
{
	if (msr_try_write(t, msr, value))
		ABORT(t, "writing 0x%llx to MSR 0x%x faulted", value, msr);
}

/* In a guest even a write of zero may fault. The check that needs the register will say so. */
void msr_quiesce(struct x86_cpu *x86)
{
	for (size_t i = 0; i < COUNT(starters); i++)
		if (x86->caps.bits & starters[i].needs)
			wrmsr_guarded(starters[i].msr, 0);
}

static u64 read_status(const struct x86_cpu *x86)
{
	u64 status = 0;

	if (x86->caps.bits & CAP_PERFMON)
		rdmsr_guarded(MSR_PERF_GLOBAL_STATUS, &status);
	return status;
}

void msr_enter(struct x86_cpu *x86)
{
	struct msr_state *s = &x86->msrs;

	for (size_t i = 0; i < COUNT(starters) && !s->active; i++)
		if (x86->caps.bits & starters[i].needs)
			rdmsr_guarded(starters[i].msr, &s->starters[i]);
	msr_quiesce(x86);
	if (!s->active)
		s->status = read_status(x86);
	s->active = true;
}

/* No verdict rests on this, as some registers read as a value that cannot be written. */
static void put_back(struct check *t, u32 msr, u64 value)
{
	u64 now;

	if (wrmsr_guarded(msr, value) && !rdmsr_guarded(msr, &now) && now != value)
		check_measured(t, "MSR 0x%x refused its earlier value 0x%llx", msr, value);
}

void msr_restore(struct check *t)
{
	struct msr_state *s = &x86_of(t)->msrs;

	while (s->count) {
		const struct saved_msr *saved = &s->saved[--s->count];

		put_back(t, saved->msr, saved->value);
	}

	u64 raised = read_status(x86_of(t)) & ~s->status;

	/* Not every status bit has a reset bit. */
	if (raised && wrmsr_guarded(MSR_PERF_GLOBAL_STATUS_RESET, raised))
		for (; raised; raised &= raised - 1)
			wrmsr_guarded(MSR_PERF_GLOBAL_STATUS_RESET, raised & -raised);
}

void msr_leave(struct check *t)
{
	struct msr_state *s = &x86_of(t)->msrs;

	for (size_t i = COUNT(starters); i--;)
		if (s->starters[i])
			put_back(t, starters[i].msr, s->starters[i]);
	s->active = false;
}
