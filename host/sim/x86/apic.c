/*
 * The local APIC (SDM vol. 3A). The emulator's does the work; this adds x2APIC mode, the
 * performance interrupt, and a timer that ticks at the part's own rate.
 */
#include "host/sim/x86/thread.h"

#define APIC_BASE UINT64_C(0xfee00000)
#define MSR_APIC_BASE 0x1b
#define BASE_BSP SIM_BIT(8)
#define BASE_X2APIC SIM_BIT(10)
#define BASE_ENABLE SIM_BIT(11)

#define MSR_X2APIC 0x800
#define X2APIC_MSRS 0x100

enum {
	ID = 0x02,
	EOI = 0x0b,
	LDR = 0x0d,
	ISR = 0x10,
	IRR = 0x20,
	ESR = 0x28,
	ICR = 0x30,
	ICR_HIGH = 0x31,
	LVT_TIMER = 0x32,
	LVT_PERFORMANCE = 0x34,
	INITIAL_COUNT = 0x38,
	CURRENT_COUNT = 0x39,
	SELF_IPI = 0x3f,
};

/* Registers by their number: ID, version, TPR, PPR, LDR, SVR, ISR to ESR, ICR, LVTs and timer. */
#define READABLE UINT64_C(0x43fd01ffffffa50c)
#define WRITABLE UINT64_C(0xc1fd010000008900)

#define BUS_HZ 100000000
#define LVT_MASKED (1U << 16)
#define VECTOR_AND_MODE 0x7ffU
#define MODE_NMI 0x400U
#define ICR_LOGICAL (1U << 11)
#define ICR_SHORTHAND (3U << 18)
#define ICR_SELF (1U << 18)
#define ICR_RESERVED 0xfff32000U

/* The crystal's rate where CPUID gives its ratio, else that of the bus. */
static uint64_t timer_hz(const struct x86_thread *t)
{
	const struct x86_identity *id = t->cpu.id;
	struct x86_cpuid ratio = x86_leaf(id, 0x15, 0);
	uint64_t crystal = ratio.ebx ? id->tsc_hz * ratio.eax / ratio.ebx : 0;

	return crystal && crystal <= X86_NS_PER_SECOND ? crystal : BUS_HZ;
}

static uint32_t to_ticks(const struct x86_thread *t, uint32_t ns)
{
	return (uint32_t)(ns * timer_hz(t) / X86_NS_PER_SECOND);
}

/* A count too long for the emulator ends early, after 2^32 ns times the divisor. */
static uint32_t to_ns(const struct x86_thread *t, uint32_t ticks)
{
	uint64_t hz = timer_hz(t);

	return (uint32_t)MIN(((uint64_t)ticks * X86_NS_PER_SECOND + hz - 1) / hz, UINT32_MAX);
}

static uint32_t get(const struct x86_thread *t, unsigned int reg)
{
	uint32_t value = machine_x86_apic_read(reg), period, initial;

	if ((reg != INITIAL_COUNT && reg != CURRENT_COUNT) || !value)
		return value;
	period = machine_x86_apic_read(INITIAL_COUNT);
	initial = period == to_ns(t, t->initial_count) ? t->initial_count : to_ticks(t, period);
	return initial - to_ticks(t, period - value);
}

static void put(struct x86_thread *t, unsigned int reg, uint32_t value)
{
	if (reg == INITIAL_COUNT)
		t->initial_count = value;
	machine_x86_apic_write(reg, reg == INITIAL_COUNT ? to_ns(t, value) : value);
}

/* In x2APIC mode nothing answers in the page. */
uint32_t x86_apic_load(struct x86_cpu *cpu, unsigned int reg)
{
	return x86_thread(cpu)->x2apic ? UINT32_MAX : get(x86_thread(cpu), reg);
}

void x86_apic_store(struct x86_cpu *cpu, unsigned int reg, uint32_t value)
{
	if (!x86_thread(cpu)->x2apic)
		put(x86_thread(cpu), reg, value);
}

/* A message-signalled interrupt, which leaves the command register as it is. */
static void signal_self(struct x86_thread *t, uint32_t vector_and_mode)
{
	machine_write(APIC_BASE | t->apic_id << 12, &vector_and_mode, sizeof(vector_and_mode));
	machine_x86_interrupt_soon(&t->cpu);
}

void x86_deliver_pmi(struct x86_thread *t)
{
	uint32_t entry = get(t, LVT_PERFORMANCE);

	if (((entry & LVT_MASKED) && !(t->pmi_flags & X86_PMI_IGNORES_MASK)) ||
	    ((entry & MODE_NMI) && (t->pmi_flags & X86_PMI_LOST_AS_NMI)))
		return;
	if (!(t->pmi_flags & X86_PMI_STAYS_UNMASKED))
		put(t, LVT_PERFORMANCE, entry | LVT_MASKED);
	signal_self(t, entry & VECTOR_AND_MODE);
}

void x86_deliver_nmi(struct x86_thread *t)
{
	signal_self(t, MODE_NMI);
}

uint8_t x86_apic_in_service(void)
{
	for (unsigned int word = 8; word--;) {
		uint32_t bits = machine_x86_apic_read(ISR + word);

		if (bits)
			return (uint8_t)(32 * word + g_bit_storage(bits) - 1);
	}
	return 0;
}

bool x86_apic_timer_pending(void)
{
	uint8_t vector = (uint8_t)machine_x86_apic_read(LVT_TIMER);

	return machine_x86_apic_read(IRR + vector / 32U) >> vector % 32 & 1;
}

static uint32_t logical_id(uint32_t id)
{
	return id >> 4 << 16 | 1U << (id & 15);
}

static void send(uint32_t destination, uint32_t command)
{
	machine_x86_apic_write(ICR_HIGH, destination << 24);
	machine_x86_apic_write(ICR, command & ~ICR_LOGICAL);
}

static void send_x2apic(uint32_t destination, uint32_t command)
{
	if (command & ICR_SHORTHAND || destination == UINT32_MAX) {
		send(destination, command);
		return;
	}
	for (unsigned int i = 0; i < x86_package.count; i++) {
		uint32_t id = x86_package.threads[i].apic_id, logical = logical_id(id);

		if (command & ICR_LOGICAL ? logical >> 16 == destination >> 16 &&
						    (uint16_t)(logical & destination)
					  : id == destination)
			send(id, command);
	}
}

static uint64_t fixed_base(const struct x86_thread *t)
{
	return APIC_BASE | (t->cpu.core.index ? 0 : BASE_BSP);
}

enum x86_msr_result x86_apic_rdmsr(struct x86_thread *t, uint32_t msr, uint64_t *value)
{
	uint32_t reg = msr - MSR_X2APIC;

	if (msr == MSR_APIC_BASE) {
		*value = fixed_base(t) | (t->apic_disabled ? 0 : BASE_ENABLE) |
			 (t->x2apic ? BASE_X2APIC : 0);
		return X86_MSR_OK;
	}
	if (reg >= X2APIC_MSRS)
		return X86_MSR_NOT_MINE;
	if (!t->x2apic || reg >= 64 || !(READABLE >> reg & 1))
		return X86_MSR_FAULT;
	*value = reg == ID    ? t->apic_id
		 : reg == LDR ? logical_id(t->apic_id)
		 : reg == ICR ? t->command
			      : get(t, reg);
	return X86_MSR_OK;
}

/* x2APIC mode is entered only from xAPIC mode, and left only by disabling the APIC. */
static bool set_mode(struct x86_thread *t, uint64_t value)
{
	bool enable = value & BASE_ENABLE, x2apic = value & BASE_X2APIC;

	if ((value & ~(BASE_ENABLE | BASE_X2APIC | BASE_BSP)) != APIC_BASE ||
	    (x2apic && (!t->has.x2apic || !enable || t->apic_disabled)) ||
	    (t->x2apic && enable && !x2apic))
		return false;
	t->apic_disabled = !enable;
	t->x2apic = x2apic;
	return true;
}

enum x86_msr_result x86_apic_wrmsr(struct x86_thread *t, uint32_t msr, uint64_t value)
{
	uint32_t reg = msr - MSR_X2APIC;

	if (msr == MSR_APIC_BASE)
		return set_mode(t, value) ? X86_MSR_OK : X86_MSR_FAULT;
	if (reg >= X2APIC_MSRS)
		return X86_MSR_NOT_MINE;
	if (!t->x2apic || reg >= 64 || !(WRITABLE >> reg & 1) ||
	    (reg == ICR ? value & ICR_RESERVED : value >> 32) ||
	    ((reg == EOI || reg == ESR) && value) || (reg == SELF_IPI && value >> 8))
		return X86_MSR_FAULT;
	if (reg == ICR) {
		t->command = value;
		send_x2apic((uint32_t)(value >> 32), (uint32_t)value);
	} else if (reg == SELF_IPI) {
		send(0, ICR_SELF | (uint32_t)value);
	} else {
		put(t, reg, (uint32_t)value);
	}
	return X86_MSR_OK;
}
