#include "arch/ppc/asm.h"
#include "arch/ppc/firmware.h"
#include "arch/ppc/insn.h"
#include "arch/ppc/processor.h"

#define VECTORS_SIZE (VECTORS_END - VECTORS_START)
#define SMALLEST_CACHE_LINE 32
#define STACK_LINKAGE 32
#define VECTOR_DECREMENTER 0x900
#define VECTOR_PMU 0xf00
#define DECREMENTER_STORM 1000

_Static_assert(offsetof(struct trap_frame, ctr) == FRAME_CTR &&
		       offsetof(struct trap_frame, stack) == FRAME_STACK,
	       "asm.h");

enum cause {
	FAULT,
	REFUSAL, /* of an instruction that the state may not run */
	TRANSLATION,
	OUTSIDE, /* nothing that we did, and nothing that we can acknowledge */
};

static const struct vector {
	u16 address;
	bool to_hypervisor; /* it saves the state in HSRR0 and HSRR1 */
	enum cause cause;
	const char *name;
} vectors[] = {
	{ 0x200, false, FAULT, "machine check" },
	{ 0x300, false, TRANSLATION, "data storage interrupt" },
	{ 0x380, false, TRANSLATION, "data segment interrupt" },
	{ 0x400, false, TRANSLATION, "instruction storage interrupt" },
	{ 0x480, false, TRANSLATION, "instruction segment interrupt" },
	{ 0x500, false, OUTSIDE, "external interrupt" },
	{ 0x600, false, FAULT, "alignment interrupt" },
	{ 0x700, false, REFUSAL, "program interrupt" },
	{ 0x900, false, FAULT, "storm of decrementer interrupts" },
	{ 0x980, true, OUTSIDE, "hypervisor decrementer interrupt" },
	{ 0xa00, false, OUTSIDE, "doorbell" },
	{ 0xe00, true, TRANSLATION, "hypervisor data storage interrupt" },
	{ 0xe20, true, TRANSLATION, "hypervisor instruction storage interrupt" },
	{ 0xe40, true, REFUSAL, "emulation assistance interrupt" },
	{ 0xe60, true, OUTSIDE, "hypervisor maintenance interrupt" },
	{ 0xe80, true, OUTSIDE, "hypervisor doorbell" },
	{ 0xea0, true, OUTSIDE, "hypervisor virtualization interrupt" },
	{ 0xf00, false, FAULT, "performance monitor interrupt" },
	{ 0xf60, false, REFUSAL, "facility unavailable interrupt" },
	{ 0xf80, true, REFUSAL, "hypervisor facility unavailable interrupt" },
	{ 0x1800, false, OUTSIDE, "thermal interrupt" },
	{ 0, false, FAULT, "interrupt" },
};

extern const u8 vectors_image[VECTORS_SIZE];
void trap_entry(void);

static _Alignas(8) u8 firmware_vectors[VECTORS_SIZE];

static u8 *low_memory(void)
{
	uintptr_t address = VECTORS_START;

	__asm__("" : "+r"(address)); /* or the compiler takes it for a null pointer's member */
	return (u8 *)address;
}

static void write_vectors(const u8 *code)
{
	memcpy(low_memory(), code, VECTORS_SIZE);
	for (uintptr_t line = VECTORS_START; line < VECTORS_END; line += SMALLEST_CACHE_LINE)
		flush_code_line(line);
	synchronise();
}

void trap_install_vectors(void)
{
	memcpy(firmware_vectors, low_memory(), VECTORS_SIZE);
	write_vectors(vectors_image);
}

void trap_remove_vectors(void)
{
	write_vectors(firmware_vectors);
}

void trap_attach(struct processor *p)
{
	p->frame.entry = trap_entry;
	p->frame.stack = p->trap_stack + sizeof(p->trap_stack) - STACK_LINKAGE;
	mtspr(SPR_SPRG2, (uintptr_t)&p->frame);
}

/* Ends the check, unless its workload was to be refused. */
static void handle_other(struct processor *p, u64 address)
{
	struct check *t = p->check;
	const struct trap_frame *frame = &p->frame;
	const struct vector *vector = vectors;

	while (vector->address && vector->address != address)
		vector++;

	bool hsrr = vector->to_hypervisor && is_hypervisor();
	u64 pc = hsrr ? mfspr(SPR_HSRR0) : mfspr(SPR_SRR0);
	u64 msr = hsrr ? mfspr(SPR_HSRR1) : mfspr(SPR_SRR1);

	if (vector->cause == REFUSAL && msr & MSR_PR && p->run && p->run->may_trap) {
		p->run->traps++;
		mtspr(SPR_SRR0, pc + sizeof(u32));
		mtspr(SPR_SRR1, msr);
		return;
	}
	if (vector->cause == OUTSIDE)
		check_restart(t, vector->name);
	if (vector->cause == TRANSLATION && msr & MSR_PR)
		INCONCLUSIVE(t, "our page table did not work in problem state: %s", vector->name);
	FAIL(t, "unexpected %s (vector 0x%llx) at 0x%llx, image offset 0x%llx", vector->name,
	     address, pc, pc - (uintptr_t)image_start);
	check_context(t, "msr %016llx lr %llx ctr %llx dar %llx dsisr %llx", msr, frame->lr,
		      frame->ctr, mfspr(SPR_DAR), mfspr(SPR_DSISR));
	for (unsigned int n = 0; n < 12; n += 4)
		check_context(t, "r%u-r%u %llx %llx %llx %llx", n, n + 3, frame->gpr[n],
			      frame->gpr[n + 1], frame->gpr[n + 2], frame->gpr[n + 3]);
	check_stop(t);
}

/* Called from vectors.S, which resumes the interrupted code if this returns. */
void trap_handle(u64 vector)
{
	struct processor *p =
		(void *)(uintptr_t)(mfspr(SPR_SPRG2) - offsetof(struct processor, frame));

	while (!p->check)
		relax(); /* there is nothing to fail, and nowhere to go on */
	if (vector == VECTOR_PMU && p->run)
		pmu_interrupt(p->check, p->run, &p->frame);
	else if (vector == VECTOR_DECREMENTER && ++p->decrementer_interrupts < DECREMENTER_STORM)
		mtspr(SPR_DEC, DECREMENTER_MAX);
	else
		handle_other(p, vector);
}
