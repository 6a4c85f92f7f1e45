#include "arch/x86/workloads/self_interrupt.h"
#include "arch/x86/percpu.h"

/* Offsets in the xAPIC's page. An x2APIC has an MSR for each. */
#define APIC_ID 0x20
#define APIC_EOI 0xb0
#define APIC_ICR 0x300
#define APIC_ICR_HIGH 0x310
#define X2APIC_MSR(offset) (0x800 + (offset) / 16)

#define ICR_NMI 0x400
#define ICR_ASSERT BIT(14)
#define ICR_SELF BIT(18) /* not allowed for an NMI */

/* By APIC mode, then by whether the interrupt is maskable. */
extern const struct routine {
	const u8 *code, *halt, *ret;
} self_interrupt_routines[2][2];

extern const u8 self_interrupt_nmi_handler[], self_interrupt_self_handler[],
	self_interrupt_nmi_handler_iret[], self_interrupt_pmi_handler_iret[],
	self_interrupt_self_handler_iret[];

/* An STI lies just ahead of the HLT, and a CLI just behind, if the interrupt is maskable. */
static u64 replay(const struct workload *w, struct history *h)
{
	const struct self_interrupt *request = (const struct self_interrupt *)w->arg[0];
	const struct routine *r = (const struct routine *)w->arg[1];
	const u8 vector = self_interrupt_vector(request);
	const u64 at = request->taken & BITS(55, 0), halt = (u64)r->halt;
	const bool maskable = w->arg[2] != VECTOR_NMI;

	h->after.interrupts = maskable;
	if (maskable)
		HISTORY_ADD(h, OP_SET_IF, halt - 1, halt);
	if (at != halt)
		HISTORY_ADD(h, OP_SLEEP, halt, halt + 1);
	if (at) {
		bool nmi = vector == VECTOR_NMI, pmi = vector == VECTOR_PMI;

		h->after.interrupts = false;
		HISTORY_ADD(h, OP_INTERRUPT, at,
			    nmi	  ? self_interrupt_nmi_handler
			    : pmi ? self_interrupt_pmi_handler
				  : self_interrupt_self_handler,
			    .detail = vector);
		h->after.interrupts = maskable;
		HISTORY_ADD(h, OP_IRET,
			    nmi	  ? self_interrupt_nmi_handler_iret
			    : pmi ? self_interrupt_pmi_handler_iret
				  : self_interrupt_self_handler_iret,
			    at == halt ? halt + 1 : at);
	}
	h->after.interrupts = false;
	if (maskable)
		HISTORY_ADD(h, OP_SET_IF, halt + 1, halt + 2);
	return (u64)r->ret;
}

struct workload self_interrupt(struct check *t, struct self_interrupt *request, u8 vector)
{
	volatile u32 *mmio = x86_of(t)->apic.mmio;
	const bool nmi = vector == VECTOR_NMI;
	const struct routine *r = &self_interrupt_routines[!mmio][!nmi];

	*request = (struct self_interrupt){
		.gate = (u64 *)&x86_of(t)->trap.idt[vector],
		.icr = mmio ? (u64)mmio + APIC_ICR : X2APIC_MSR(APIC_ICR),
		.eoi = mmio ? (u64)mmio + APIC_EOI : X2APIC_MSR(APIC_EOI),
		.command = ICR_ASSERT | (nmi ? ICR_NMI : ICR_SELF | vector),
	};
	if (nmi && mmio)
		mmio[APIC_ICR_HIGH / 4] = mmio[APIC_ID / 4] & 0xff000000;
	else if (nmi)
		request->command |= msr_read(t, X2APIC_MSR(APIC_ID)) << 32;
	trap_gate(t, vector, nmi ? self_interrupt_nmi_handler : self_interrupt_self_handler);
	memcpy(request->entry, request->gate, sizeof(request->entry));
	trap_gate(t, vector, NULL);
	return (struct workload){ r->code, { (u64)request, (u64)r, vector }, .replay = replay };
}
