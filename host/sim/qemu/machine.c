/* Guest memory and reset. */
#include "host/sim/qemu/vcpu.h"

#define CAUSE_GUEST_RESET 7

void machine_read(uint64_t address, void *data, size_t size)
{
	qemu.physical_rw(address, data, size, false);
}

void machine_write(uint64_t address, const void *data, size_t size)
{
	qemu.physical_rw(address, (void *)data, size, true);
}

bool machine_is_ram(uint64_t address)
{
	return !qemu.physical_is_io(address);
}

static bool translate(struct machine_cpu *m, uint64_t linear, uint64_t *physical)
{
	uint64_t page;

	if (m->translate && m->translate(m, linear, physical))
		return *physical != UINT64_MAX;
	page = qemu.physical_page(m->state, linear - linear % QEMU_PAGE);
	*physical = page + linear % QEMU_PAGE;
	return page != UINT64_MAX;
}

bool vcpu_peek(struct machine_cpu *m, uint64_t linear, void *data, size_t size)
{
	while (size) {
		const size_t part = MIN(size, QEMU_PAGE - linear % QEMU_PAGE);
		uint64_t physical;

		if (!translate(m, linear, &physical))
			return false;
		machine_read(physical, data, part);
		data = (uint8_t *)data + part;
		linear += part;
		size -= part;
	}
	return true;
}

bool machine_peek(struct sim_core *core, uint64_t linear, void *data, size_t size)
{
	return vcpu_peek(core->host, linear, data, size);
}

bool machine_translate(struct sim_core *core, uint64_t linear, uint64_t *physical)
{
	return translate(core->host, linear, physical);
}

void machine_wake(struct sim_core *core)
{
	vcpu_resume(core->host);
}

void machine_reset(void)
{
	qemu.request_reset(CAUSE_GUEST_RESET);
}
