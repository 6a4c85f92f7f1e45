/* Passes the guest's accesses to the local APIC's page through the simulated CPU. */
#include <malloc.h>

#include "host/sim/qemu/clock.h"
#include "host/sim/x86/emulator.h"

#define REGISTER_STRIDE 16

/* QEMU's MemoryRegionOps. Its APIC has one region, which reaches that of the running CPU. */
struct region_operations {
	uint64_t (*read)(void *device, uint64_t offset, unsigned int size);
	void (*write)(void *device, uint64_t offset, uint64_t value, unsigned int size);
	uint64_t rest[8];
};

static struct region_operations original;
static void *apic;

/* The rest of the region takes message-signalled interrupts, from any thread. */
static struct x86_cpu *accessor(uint64_t offset, unsigned int size)
{
	if (offset < REGISTER_STRIDE || offset >= QEMU_PAGE || size != sizeof(uint32_t) ||
	    vcpu_running->mode == VCPU_DORMANT)
		return NULL;
	clock_read(vcpu_running);
	return (struct x86_cpu *)vcpu_running->core;
}

static uint64_t guest_read(void *device, uint64_t offset, unsigned int size)
{
	struct x86_cpu *cpu = accessor(offset, size);

	return cpu ? x86_apic_load(cpu, (unsigned int)offset / REGISTER_STRIDE)
		   : original.read(device, offset, size);
}

static void guest_write(void *device, uint64_t offset, uint64_t value, unsigned int size)
{
	struct x86_cpu *cpu = accessor(offset, size);

	if (cpu)
		x86_apic_store(cpu, (unsigned int)offset / REGISTER_STRIDE, (uint32_t)value);
	else
		original.write(device, offset, value, size);
}

uint32_t machine_x86_apic_read(unsigned int reg)
{
	bool acquired = qemu_acquire();
	uint64_t value = original.read(apic, reg * REGISTER_STRIDE, sizeof(uint32_t));

	qemu_release(acquired);
	return (uint32_t)value;
}

void machine_x86_apic_write(unsigned int reg, uint32_t value)
{
	bool acquired = qemu_acquire();

	original.write(apic, reg * REGISTER_STRIDE, value, sizeof(value));
	qemu_release(acquired);
}

static void ring(void *data)
{
	struct machine_cpu *m = data;

	clock_cut_slice();
	if (m->mode != VCPU_DORMANT)
		x86_timer_rings((struct x86_cpu *)m->core);
}

void machine_x86_set_timer(struct x86_cpu *cpu, uint64_t ns)
{
	qemu.timer_set(cpu->core.host->timer, (int64_t)MIN(ns, INT64_MAX));
}

void vcpu_wrap_apic(void)
{
	static struct region_operations wrapped;
	void **word, **end;

	for (struct machine_cpu *m = vcpus; m < vcpus + vcpu_count; m++)
		qemu.timer_init(m->timer, NULL, VIRTUAL_CLOCK, 1, 0, ring, m);
	apic = qemu.child(vcpus[0].state, "lapic");
	word = apic ? qemu.child(apic, "apic-msi[0]") : NULL;
	end = (void **)apic + (word ? malloc_usable_size(apic) / sizeof(*word) - 1 : 0);
	/* The region lies in the device. Its operations are followed by their argument. */
	for (; word && word < end; word++) {
		if (word[1] != apic || !qemu_owns(word[0]))
			continue;
		wrapped = original = *(const struct region_operations *)word[0];
		wrapped.read = guest_read;
		wrapped.write = guest_write;
		word[0] = &wrapped;
		return;
	}
	qemu_refuse("this QEMU's local APIC is not laid out as the simulator expects");
}
