#include "arch/x86/msr.h"
#include "arch/x86/percpu.h"

static bool is_kept(const struct msr_state *s, u32 msr)
{
	for (u32 i = s->count; i--;)
		if (s->saved[i].msr == msr)
			return true;
	for (u32 i = 0; i < s->controls.count; i++)
		if (s->controls.list[i].msr == msr)
			return true;
	return false;
}

void msr_preserve_as(struct check *t, u32 msr, u64 value)
{
	struct msr_state *s = &x86_of(t)->msrs;

	if (is_kept(s, msr))
		return;
	if (s->count == COUNT(s->saved))
		ABORT(t, "the check broke: it writes too many MSRs");
	s->saved[s->count++] = (struct saved_msr){ msr, value };
}

void msr_preserve(struct check *t, u32 msr)
{
	const struct msr_state *s = &x86_of(t)->msrs;
	bool write_only = msr == s->controls.status_reset_msr || msr == s->controls.status_set_msr;
	u64 value;

	if (!write_only && !is_kept(s, msr) && !rdmsr_guarded(msr, &value))
		msr_preserve_as(t, msr, value);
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

/* Not every status bit has a reset bit. */
void msr_reset_status(u32 reset_msr, u64 bits)
{
	if (bits && wrmsr_guarded(reset_msr, bits))
		for (; bits; bits &= bits - 1)
			wrmsr_guarded(reset_msr, bits & -bits);
}

/* In a guest even a write of zero may fault. The check that needs the register will say so. */
static void turn_off(const struct msr_control *control)
{
	u64 value = 0;

	if (control->enables || control->last)
		rdmsr_guarded(control->msr, &value);
	if (value & control->last)
		wrmsr_guarded(control->msr, control->last);
	if (!control->enables)
		wrmsr_guarded(control->msr, 0);
	else if (value & control->enables)
		wrmsr_guarded(control->msr, (value & ~control->enables) | control->ones);
}

void msr_quiesce(struct x86_cpu *x86)
{
	for (u32 i = 0; i < x86->msrs.controls.count; i++)
		turn_off(&x86->msrs.controls.list[i]);
}

static u64 read_status(const struct msr_state *s)
{
	u64 status = 0;

	if (s->controls.status_msr)
		rdmsr_guarded(s->controls.status_msr, &status);
	return status;
}

void msr_enter(struct x86_cpu *x86)
{
	struct msr_state *s = &x86->msrs;

	for (u32 i = 0; i < s->controls.count && !s->active; i++)
		rdmsr_guarded(s->controls.list[i].msr, &s->control_values[i]);
	msr_quiesce(x86);
	if (!s->active)
		s->status = read_status(s);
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

	u64 status = read_status(s), lost = s->status & ~status & s->controls.overflow_bits;

	msr_reset_status(s->controls.status_reset_msr, status & ~s->status);
	if (lost && s->controls.status_set_msr)
		wrmsr_guarded(s->controls.status_set_msr, lost);
}

void msr_leave(struct check *t)
{
	struct msr_state *s = &x86_of(t)->msrs;

	for (u32 i = s->controls.count; i--;) {
		const struct msr_control *control = &s->controls.list[i];
		u64 now;

		rdmsr_guarded(control->msr,
			      &now); /* an alias that was put back may have changed it */
		if (now != s->control_values[i])
			put_back(t, control->msr, s->control_values[i] | control->ones);
	}
	s->active = false;
}
