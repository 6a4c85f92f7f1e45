/* What the two halves of the local APIC share: apic.c and timer.c. */
#ifndef SIM_X86_APIC_H
#define SIM_X86_APIC_H

#include "host/sim/x86/thread.h"

/* A register's number is its offset over 16. */
enum apic_register {
	APIC_ID = 0x02,
	APIC_VERSION = 0x03,
	APIC_EOI = 0x0b,
	APIC_LDR = 0x0d,
	APIC_ISR = 0x10,
	APIC_IRR = 0x20,
	APIC_ESR = 0x28,
	APIC_ICR = 0x30,
	APIC_ICR_HIGH = 0x31,
	APIC_LVT_TIMER = 0x32,
	APIC_LVT_PERFORMANCE = 0x34,
	APIC_INITIAL_COUNT = 0x38,
	APIC_CURRENT_COUNT = 0x39,
	APIC_DIVIDE = 0x3e,
	APIC_SELF_IPI = 0x3f,
	APIC_EXTENDED_FEATURES = 0x40, /* these are AMD's (APM 16.3.4, 16.4.5) */
	APIC_EXTENDED_CONTROL = 0x41,
	APIC_EXTENDED_LVT = 0x50,
};

#define LVT_VECTOR 0xffU
#define LVT_MASKED (1U << 16)

/* Interrupts this CPU, which need not be the running one. */
void x86_apic_signal(struct x86_thread *t, uint32_t vector_and_mode);

/* The two counts can be read; the initial count, the divisor and the LVT entry can be written. */
uint32_t x86_timer_read(struct x86_thread *t, unsigned int reg);
void x86_timer_write(struct x86_thread *t, unsigned int reg, uint32_t value);

#endif
