#include "arch/x86/apic.h"
#include "arch/x86/clock.h"
#include "arch/x86/msr.h"
#include "arch/x86/percpu.h"

#define MSR_X2APIC 0x800

/* Registers, by their xAPIC offset. */
#define APIC_TPR 0x80
#define TPR_ONLY_OURS 0xe0
#define APIC_EOI 0xb0
#define APIC_SPURIOUS 0xf0
#define SPURIOUS_ENABLE 0x100U
#define APIC_ISR 0x100
#define APIC_IRR 0x200
#define OUR_VECTORS 0xffff0000U /* in the last word of either */
#define APIC_ICR 0x300
#define ICR_ASSERT 0x4000U
#define ICR_SELF 0x40000U
#define APIC_LVT_TIMER 0x320
#define LVT_NMI 0x400U
#define LVT_MASKED 0x10000U
#define LVT_PERIODIC 0x20000U
#define LVT_TSC_DEADLINE 0x40000U
#define APIC_LVT_PMI 0x340
#define APIC_LVT_LINT0 0x350
#define APIC_INITIAL_COUNT 0x380
#define APIC_CURRENT_COUNT 0x390
#define APIC_DIVIDE 0x3e0
#define DIVIDE_BY_2 0

#define PIC_FIRST 0x20
#define PIC_SECOND 0xa0
#define PIC_EOI 0x20

#define CALIBRATION_MICROSECONDS 100
#define TIMER_READINGS 4
#define PATIENCE_MICROSECONDS 10000

u32 apic_read(struct check *t, u32 offset)
{
	volatile u32 *mmio = x86_of(t)->apic.mmio;

	return mmio ? mmio[offset / 4] : (u32)msr_read(t, MSR_X2APIC + offset / 16);
}

/* A WRMSR to the x2APIC does not serialise, hence the fences. */
void apic_write(struct check *t, u32 offset, u32 value)
{
	volatile u32 *mmio = x86_of(t)->apic.mmio;

	__asm__ volatile("mfence; lfence" : : : "memory");
	if (mmio)
		mmio[offset / 4] = value;
	else if (wrmsr_guarded(MSR_X2APIC + offset / 16, value))
		FAIL(t, "writing 0x%x to x2APIC register 0x%x faulted", value, offset);
}

static u32 vector_word(struct check *t, u32 bitmap, u8 vector)
{
	return apic_read(t, bitmap + vector / 32U * 16);
}

bool apic_pending(struct check *t, u8 vector)
{
	return vector_word(t, APIC_IRR, vector) & BIT(vector % 32);
}

void apic_eoi(struct check *t)
{
	apic_write(t, APIC_EOI, 0);
}

void apic_acknowledge(struct check *t, u8 vector)
{
	if (x86_of(t)->apic.entered && vector_word(t, APIC_ISR, vector) & BIT(vector % 32)) {
		apic_eoi(t);
	} else if (vector < VECTOR_SOFTWARE) {
		outb(PIC_SECOND, PIC_EOI);
		outb(PIC_FIRST, PIC_EOI);
	}
}

void apic_pmi_set_vector(struct check *t, u8 vector)
{
	x86_of(t)->apic.pmi_vector = vector;
}

u8 apic_pmi_vector(struct check *t)
{
	return x86_of(t)->apic.pmi_vector;
}

static u32 pmi_entry(struct check *t)
{
	return apic_pmi_vector(t) == VECTOR_NMI ? LVT_NMI : VECTOR_PMI;
}

void apic_pmi_unmask(struct check *t)
{
	apic_write(t, APIC_LVT_PMI, pmi_entry(t));
}

void apic_pmi_mask(struct check *t)
{
	apic_write(t, APIC_LVT_PMI, LVT_MASKED | pmi_entry(t));
}

bool apic_pmi_masked(struct check *t)
{
	return apic_read(t, APIC_LVT_PMI) & LVT_MASKED;
}

void apic_send_self(struct check *t, u8 vector)
{
	u32 taken = trap_count(t, vector);

	apic_write(t, APIC_ICR, ICR_SELF | ICR_ASSERT | vector);
	for (u64 end = deadline_in(PATIENCE_MICROSECONDS);
	     !apic_pending(t, vector) && trap_count(t, vector) == taken && !deadline_passed(end);)
		cpu_relax();
}

void apic_drain(struct check *t)
{
	u64 flags = __builtin_ia32_readeflags_u64();

	interrupts_off();
	for (u64 end = deadline_in(PATIENCE_MICROSECONDS); !deadline_passed(end);) {
		if (vector_word(t, APIC_ISR, VECTOR_PMI) & OUR_VECTORS)
			apic_eoi(t); /* left out by a handler of the check's */
		else if (vector_word(t, APIC_IRR, VECTOR_PMI) & OUR_VECTORS)
			__asm__ volatile("sti; nop; pause; cli" : : : "memory");
		else
			break;
	}
	if (flags & RFLAGS_IF)
		interrupts_on();
}

struct timer_reading {
	u64 tsc;
	u32 count;
};

/* Of a few readings, the one that took least time: an SMI or a host may stretch any one. */
static struct timer_reading read_timer(struct check *t)
{
	struct timer_reading best = { 0 };
	u64 shortest = ~0ULL;

	for (unsigned i = 0; i < TIMER_READINGS; i++) {
		u64 before = rdtsc();
		u32 count = apic_read(t, APIC_CURRENT_COUNT);
		u64 took = rdtsc() - before;

		if (took < shortest) {
			shortest = took;
			best = (struct timer_reading){ before + took / 2, count };
		}
	}
	return best;
}

/* Both ends are readings, since a hypervisor may take any time to start the timer. */
static u64 measure_timer_khz(struct check *t)
{
	apic_write(t, APIC_INITIAL_COUNT, UINT32_MAX);

	struct timer_reading first = read_timer(t);

	for (u64 end = deadline_in(CALIBRATION_MICROSECONDS); !deadline_passed(end);)
		;

	struct timer_reading last = read_timer(t);

	return (u64)(first.count - last.count) * tsc_khz / (last.tsc - first.tsc);
}

static void borrow_timer(struct check *t, struct apic_state *s)
{
	s->timer = apic_read(t, APIC_LVT_TIMER);
	s->divide = apic_read(t, APIC_DIVIDE);
	s->initial = apic_read(t, APIC_INITIAL_COUNT);
	if (s->timer & LVT_TSC_DEADLINE)
		rdmsr_guarded(MSR_TSC_DEADLINE, &s->deadline);
	else if (!(s->timer & LVT_PERIODIC) && !apic_read(t, APIC_CURRENT_COUNT))
		s->initial = 0; /* it had run out, and must not start again */
	s->timer_borrowed = true;
	apic_write(t, APIC_LVT_TIMER, LVT_MASKED | VECTOR_TIMER);
	apic_write(t, APIC_DIVIDE, DIVIDE_BY_2);
	if (!s->timer_khz)
		s->timer_khz = measure_timer_khz(t);
	apic_write(t, APIC_INITIAL_COUNT, 0);
}

static void return_timer(struct check *t, struct apic_state *s)
{
	apic_write(t, APIC_DIVIDE, s->divide);
	apic_write(t, APIC_LVT_TIMER, s->timer);
	if (s->timer & LVT_TSC_DEADLINE) {
		mfence();
		wrmsr_guarded(MSR_TSC_DEADLINE, s->deadline);
	} else {
		apic_write(t, APIC_INITIAL_COUNT, s->initial);
	}
}

static void start_timer(struct check *t, u32 microseconds, u32 mode)
{
	struct apic_state *s = &x86_of(t)->apic;

	if (!s->timer_borrowed)
		borrow_timer(t, s);
	if (!s->timer_khz)
		INCONCLUSIVE(t, "the APIC timer does not count");
	apic_write(t, APIC_LVT_TIMER, mode | VECTOR_TIMER);
	apic_write(t, APIC_INITIAL_COUNT,
		   (u32)MIN(microseconds * s->timer_khz / 1000 + 1, UINT32_MAX));
}

void apic_timer_start(struct check *t, u32 microseconds)
{
	start_timer(t, microseconds, 0);
}

void apic_timer_repeat(struct check *t, u32 microseconds)
{
	start_timer(t, microseconds, LVT_PERIODIC);
}

static void silence_timer(struct check *t)
{
	if (!x86_of(t)->apic.timer_borrowed)
		return;
	apic_write(t, APIC_LVT_TIMER, LVT_MASKED | VECTOR_TIMER);
	apic_write(t, APIC_INITIAL_COUNT, 0);
}

void apic_timer_stop(struct check *t)
{
	silence_timer(t);
	if (apic_pending(t, VECTOR_TIMER))
		apic_drain(t);
}

void apic_enter(struct check *t)
{
	struct apic_state *s = &x86_of(t)->apic;

	s->entered = s->timer_borrowed = false;
	s->pmi_vector = VECTOR_PMI;
	if (!has(t, CAP_APIC))
		return;

	u64 base = msr_read(t, MSR_APIC_BASE);

	s->mmio = base & APIC_BASE_X2APIC ? NULL : (u32 *)(uintptr_t)(base & APIC_BASE_ADDRESS);
	s->tpr = apic_read(t, APIC_TPR);
	s->spurious = apic_read(t, APIC_SPURIOUS);
	s->lint0 = apic_read(t, APIC_LVT_LINT0);
	s->pmi = apic_read(t, APIC_LVT_PMI);
	s->entered = true;
	apic_write(t, APIC_TPR, TPR_ONLY_OURS);
	apic_write(t, APIC_SPURIOUS, s->spurious | SPURIOUS_ENABLE | VECTOR_SPURIOUS);
	/* What an 8259 sends through LINT0 ignores the task priority. */
	apic_write(t, APIC_LVT_LINT0, s->lint0 | LVT_MASKED);
	apic_write(t, APIC_LVT_PMI, LVT_MASKED | VECTOR_PMI);
}

void apic_quiesce(struct check *t)
{
	if (!x86_of(t)->apic.entered)
		return;
	apic_write(t, APIC_LVT_PMI, LVT_MASKED | VECTOR_PMI);
	silence_timer(t);
}

void apic_leave(struct check *t)
{
	struct apic_state *s = &x86_of(t)->apic;

	if (!s->entered)
		return;
	apic_drain(t);
	if (s->timer_borrowed)
		return_timer(t, s);
	apic_write(t, APIC_LVT_PMI, s->pmi);
	apic_write(t, APIC_LVT_LINT0, s->lint0);
	apic_write(t, APIC_SPURIOUS, s->spurious);
	apic_write(t, APIC_TPR, s->tpr);
	s->entered = false;
}
