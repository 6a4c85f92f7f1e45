/*
 * The local APIC (SDM vol. 3A). The emulator's does the work; this adds x2APIC mode, the
 * performance interrupt, and the timer of timer.c.
 */
#include "host/sim/x86/apic.h"

#define APIC_BASE UINT64_C(0xfee00000)
#define MSR_APIC_BASE 0x1b
#define BASE_BSP SIM_BIT(8)
#define BASE_X2APIC SIM_BIT(10)
#define BASE_ENABLE SIM_BIT(11)

#define MSR_X2APIC 0x800
#define X2APIC_MSRS 0x100

/* Registers by their number: ID, version, TPR, PPR, LDR, SVR, ISR to ESR, ICR, LVTs and timer. */
#define READABLE UINT64_C(0x43fd01ffffffa50c)
#define WRITABLE UINT64_C(0xc1fd010000008900)

#define VECTOR_AND_MODE 0x7ffU
#define VERSION_EXTENDED (1U << 31)
#define MODE_NMI 0x400U
#define ICR_LOGICAL (1U << 11)
#define ICR_SHORTHAND (3U << 18)
#define ICR_SELF (1U << 18)
#define ICR_RESERVED 0xfff32000U

void x86_reset_extended_lvt(struct x86_thread *t)
{
	for (unsigned int i = 0; i < X86_EXTENDED_LVTS; i++)
		t->extended_lvt[i] = LVT_MASKED;
}

static bool is_extended_lvt(const struct x86_thread *t, unsigned int reg)
{
	return t->has.extended_apic && reg - APIC_EXTENDED_LVT < X86_EXTENDED_LVTS;
}

static bool is_extended(const struct x86_thread *t, unsigned int reg)
{
	return is_extended_lvt(t, reg) || (t->has.extended_apic && (reg == APIC_EXTENDED_FEATURES ||
								    reg == APIC_EXTENDED_CONTROL));
}

static uint32_t get(struct x86_thread *t, unsigned int reg)
{
	if (reg == APIC_INITIAL_COUNT || reg == APIC_CURRENT_COUNT)
		return x86_timer_read(t, reg);
	if (is_extended_lvt(t, reg))
		return t->extended_lvt[reg - APIC_EXTENDED_LVT];
	if (is_extended(t, reg))
		return reg == APIC_EXTENDED_FEATURES ? X86_EXTENDED_LVTS << 16 : 0;
	return machine_x86_apic_read(reg) |
	       (reg == APIC_VERSION && t->has.extended_apic ? VERSION_EXTENDED : 0);
}

static void put(struct x86_thread *t, unsigned int reg, uint32_t value)
{
	if (reg == APIC_INITIAL_COUNT || reg == APIC_DIVIDE || reg == APIC_LVT_TIMER)
		x86_timer_write(t, reg, value);
	else if (is_extended_lvt(t, reg))
		t->extended_lvt[reg - APIC_EXTENDED_LVT] = value & (LVT_MASKED | VECTOR_AND_MODE);
	else if (!is_extended(t, reg))
		machine_x86_apic_write(reg, value);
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
void x86_apic_signal(struct x86_thread *t, uint32_t vector_and_mode)
{
	machine_write(APIC_BASE | t->apic_id << 12, &vector_and_mode, sizeof(vector_and_mode));
	machine_x86_interrupt_soon(&t->cpu);
}

static void deliver(struct x86_thread *t, unsigned int reg, unsigned int flags)
{
	uint32_t entry = get(t, reg);

	if (((entry & LVT_MASKED) && !(flags & X86_PMI_IGNORES_MASK)) ||
	    ((entry & MODE_NMI) && (flags & X86_PMI_LOST_AS_NMI)))
		return;
	if (!(flags & X86_PMI_STAYS_UNMASKED))
		put(t, reg, entry | LVT_MASKED);
	x86_apic_signal(t, entry & VECTOR_AND_MODE);
}

void x86_deliver_pmi(struct x86_thread *t)
{
	deliver(t, APIC_LVT_PERFORMANCE, t->pmi_flags);
}

void x86_raise_extended(struct x86_cpu *cpu, unsigned int entry, unsigned int flags)
{
	if (is_extended_lvt(x86_thread(cpu), APIC_EXTENDED_LVT + entry))
		deliver(x86_thread(cpu), APIC_EXTENDED_LVT + entry, flags);
}

void x86_deliver_nmi(struct x86_thread *t)
{
	x86_apic_signal(t, MODE_NMI);
}

uint8_t x86_apic_in_service(void)
{
	for (unsigned int word = 8; word--;) {
		uint32_t bits = machine_x86_apic_read(APIC_ISR + word);

		if (bits)
			return (uint8_t)(32 * word + g_bit_storage(bits) - 1);
	}
	return 0;
}

bool x86_apic_timer_pending(void)
{
	uint8_t vector = (uint8_t)machine_x86_apic_read(APIC_LVT_TIMER);

	return machine_x86_apic_read(APIC_IRR + vector / 32U) >> vector % 32 & 1;
}

static uint32_t logical_id(uint32_t id)
{
	return id >> 4 << 16 | 1U << (id & 15);
}

static void send(uint32_t destination, uint32_t command)
{
	machine_x86_apic_write(APIC_ICR_HIGH, destination << 24);
	machine_x86_apic_write(APIC_ICR, command & ~ICR_LOGICAL);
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
	if (!t->x2apic || !(reg < 64 ? READABLE >> reg & 1 : is_extended(t, reg)))
		return X86_MSR_FAULT;
	*value = reg == APIC_ID	   ? t->apic_id
		 : reg == APIC_LDR ? logical_id(t->apic_id)
		 : reg == APIC_ICR ? t->command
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
	if (!t->x2apic || !(reg < 64 ? WRITABLE >> reg & 1 : is_extended_lvt(t, reg)) ||
	    (reg == APIC_ICR ? value & ICR_RESERVED : value >> 32) ||
	    ((reg == APIC_EOI || reg == APIC_ESR) && value) || (reg == APIC_SELF_IPI && value >> 8))
		return X86_MSR_FAULT;
	if (reg == APIC_ICR) {
		t->command = value;
		send_x2apic((uint32_t)(value >> 32), (uint32_t)value);
	} else if (reg == APIC_SELF_IPI) {
		send(0, ICR_SELF | (uint32_t)value);
	} else {
		put(t, reg, (uint32_t)value);
	}
	return X86_MSR_OK;
}
