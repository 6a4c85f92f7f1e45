/* What happens at an exception or interrupt that has no gate of a check's own. */
#include "arch/x86/image.h"
#include "arch/x86/percpu.h"

#define FIRST_INTERRUPT 32
#define VECTOR_MC 18
#define MSR_MCG_STATUS 0x17a

/* Each offset counts from its own address. */
struct fixup {
	s32 at, resume;
};

extern const struct fixup fixups_start[], fixups_end[];

static bool resume_at_fixup(struct trap_frame *frame)
{
	for (const struct fixup *f = fixups_start; f < fixups_end; f++) {
		if ((uintptr_t)&f->at + (u64)(s64)f->at != frame->rip)
			continue;
		frame->rip = (uintptr_t)&f->resume + (u64)(s64)f->resume;
		frame->rax = FAULT(frame->vector, frame->error);
		return true;
	}
	return false;
}

static _Noreturn void fail_unexpected(struct check *t, const struct trap_frame *f)
{
	static const char names[][3] = { "DE", "DB", "??", "BP", "OF", "BR", "UD", "NM",
					 "DF", "??", "TS", "NP", "SS", "GP", "PF", "??",
					 "MF", "AC", "MC", "XM", "VE", "CP" };

	msr_quiesce(x86_of(t));
	if (f->vector == VECTOR_MC)
		wrmsr_guarded(MSR_MCG_STATUS, 0); /* or the next one shuts the CPU down */
	FAIL(t, "unexpected #%s (vector %llu, error code 0x%llx) at rip 0x%llx, image+0x%llx",
	     f->vector < COUNT(names) ? names[f->vector] : "??", f->vector, f->error, f->rip,
	     f->rip - (uintptr_t)image_start);
	check_context(t, "rax %llx rbx %llx rcx %llx rdx %llx rsi %llx rdi %llx rbp %llx rsp %llx",
		      f->rax, f->rbx, f->rcx, f->rdx, f->rsi, f->rdi, f->rbp, f->rsp);
	check_context(t, "r8 %llx r9 %llx r10 %llx r11 %llx r12 %llx r13 %llx r14 %llx r15 %llx",
		      f->r8, f->r9, f->r10, f->r11, f->r12, f->r13, f->r14, f->r15);
	check_context(t, "cs %llx rflags %llx cr2 %llx", f->cs, f->rflags, read_cr2());
	check_stop(t);
}

/* Each CPU has its own IDT, so IDTR says whose state this is. */
static struct trap_state *this_cpu(void)
{
	struct table_register idtr;

	__asm__ volatile("sidt %0" : "=m"(idtr));
	return idtr.base;
}

/* From trap.asm. */
void trap_handle(struct trap_frame *frame)
{
	struct trap_state *s = this_cpu();
	u8 vector = (u8)frame->vector;
	const struct hook *hook = trap_find_hook(s, vector);
	bool exception = vector < FIRST_INTERRUPT && vector != VECTOR_NMI;
	bool stray = vector >= FIRST_INTERRUPT && vector < VECTOR_SOFTWARE;

	s->counts[vector]++;
	s->strays += stray && !hook;
	s->stray_nmis += vector == VECTOR_NMI && !hook;
	if (exception && vector != VECTOR_MC && resume_at_fixup(frame))
		return;
	if (stray || (vector >= VECTOR_PMI && vector != VECTOR_SPURIOUS))
		apic_acknowledge(s->check, vector);
	if (hook)
		hook->call(s->check, frame, hook->arg);
	else if (exception && s->check)
		fail_unexpected(s->check, frame);
	else if (exception)
		cpu_halt(); /* reported as a CPU that did not start */
}
