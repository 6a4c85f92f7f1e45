#include "host/sim/qemu/vcpu.h"

#include <malloc.h>

#include "host/sim/qemu/clock.h"

#define NO_FLAGS UINT32_MAX
#define FLAGS_COUNT 0x1ffU
#define FLAGS_CLUSTER_SHIFT 24
#define EXCEPTION_NONE (-1)
#define EXCEPTION_LEAVE 0x10000
#define EXCEPTION_HALT 0x10001
#define MARKER 0x5aa5c33cU
#define MAX_OPERATIONS 24

struct machine_cpu vcpus[SIM_MAX_CPUS];
struct machine_cpu *vcpu_running = vcpus;
unsigned int vcpu_count;
struct vcpu_operations vcpu_original;

static void expect(bool found)
{
	if (!found)
		qemu_refuse("this QEMU's CPU is not laid out as the simulator expects");
}

static void *find(const struct machine_cpu *m, const void *bytes, size_t size)
{
	void *at = memmem(m->state, malloc_usable_size(m->state), bytes, size);

	expect(at);
	return at;
}

void *vcpu_find_register(struct machine_cpu *m, int number)
{
	/* The same in either byte order, and longer than any register. */
	uint8_t value[16] = { 0x5a, 0xc3, 0xc3, 0x5a, 0x5a, 0xc3, 0xc3, 0x5a };
	void *at;

	qemu.write_register(m->state, value, number);
	at = find(m, value, sizeof(uint32_t));
	memset(value, 0, sizeof(value));
	qemu.write_register(m->state, value, number);
	return at;
}

/* A request to exit sets a flag, and the upper half of the word that counts instructions down. */
static void find_countdown(struct machine_cpu *m)
{
	uint8_t *state = m->state;
	size_t size = (size_t)((uint8_t *)m->env - state);
	uint16_t *half = (uint16_t *)(state + size) - 1;
	const uint16_t *lowest = half - 16;

	qemu.request_exit(m->state);
	while (half > lowest && *half != UINT16_MAX)
		half--;
	expect(half > lowest);
	m->countdown = half - 1;
}

void vcpu_probe(struct machine_cpu *m)
{
	/* The CPU's index, its cluster and its block flags lie side by side. */
	uint32_t known[] = { (uint32_t)(m - vcpus), UINT32_MAX, qemu.block_flags(m->state) };
	uint32_t marker = MARKER, *stepping;

	m->env = vcpu_find_register(m, 0);
	find_countdown(m);
	m->block_flags = (uint32_t *)find(m, known, sizeof(known)) + 2;
	m->dormant_flags = *m->block_flags;
	m->halted = m->block_flags + 1;
	m->can_do_io = qemu.major < 8 ? (uint8_t *)(m->halted + 1) : (uint8_t *)(m->countdown + 2);
	m->exception = (int32_t *)m->halted + (qemu.major < 8 ? 2 : 1);

	qemu.single_step(m->state, (int)MARKER);
	stepping = find(m, &marker, sizeof(marker));
	qemu.single_step(m->state, 0);
	m->next_block_flags = stepping - 2;
	m->interrupt_request = stepping - 1;
	m->budget = (int64_t *)(stepping + ((uintptr_t)stepping % sizeof(int64_t) ? 1 : 2));
	m->reserve = m->budget + 1;
	/* Both are -1 after the CPU's first reset, and 0 before it. */
	expect(*m->next_block_flags == (uint32_t)*m->exception &&
	       (*m->exception == EXCEPTION_NONE || !*m->exception));
	expect(*m->halted <= 1 && *m->can_do_io <= 1 && !*m->budget);
}

void vcpu_wrap_operations(const struct vcpu_operations *hooks)
{
	static void *table[MAX_OPERATIONS];
	void ***class = qemu.class_of(vcpus[0].state);
	size_t first = qemu.major < 8 ? 3 : 4;

	for (size_t i = 0; i < malloc_usable_size(class) / sizeof(*class); i++) {
		if (!qemu_owns(class[i]))
			continue;
		memcpy(&vcpu_original, class[i] + first, sizeof(vcpu_original));
		if (vcpu_original.exception != qemu.do_interrupt)
			continue;
		memcpy(table, class[i], sizeof(table));
		memcpy(table + first, hooks, sizeof(*hooks));
		table[first + 2] = (void *)vcpu_original.debug;
		class[i] = table;
		return;
	}
	expect(false);
}

static void (*post_interrupt)(void *state, int request);

static void post_interrupt_locked(void *state, int request)
{
	bool acquired = qemu_acquire();

	post_interrupt(state, request);
	qemu_release(acquired);
}

/* In the accelerator's table, that operation lies just ahead of the virtual clock. */
void vcpu_lock_interrupts(void)
{
	void **table = qemu.accelerator();
	size_t count = malloc_usable_size(table) / sizeof(*table), clock = 1;

	while (clock < count && table[clock] != (void *)qemu.icount_ns)
		clock++;
	expect(clock < count && table[clock - 1]);
	memcpy(&post_interrupt, &table[clock - 1], sizeof(post_interrupt));
	table[clock - 1] = (void *)post_interrupt_locked;
}

void vcpu_set_mode(struct machine_cpu *m, enum vcpu_mode mode)
{
	/* A cluster number that no CPU has keeps each mode's translations apart. */
	*m->block_flags = (m->dormant_flags ^ (uint32_t)mode << FLAGS_CLUSTER_SHIFT) |
			  (mode == VCPU_OBSERVED);
	*m->next_block_flags = NO_FLAGS;
	m->mode = mode;
	m->leave = true;
}

void machine_observe(struct sim_core *core, bool on)
{
	vcpu_set_mode(core->host, on ? VCPU_OBSERVED : VCPU_FREE);
	if (on)
		clock_extend_slice(core->host);
}

void vcpu_leave(struct machine_cpu *m)
{
	m->leave = false;
	qemu.loop_exit(m->state);
	g_assert_not_reached();
}

void vcpu_halt(struct machine_cpu *m)
{
	m->halting = true;
	*m->exception = EXCEPTION_HALT;
}

void vcpu_resume(struct machine_cpu *m)
{
	*m->halted = 0;
}

void vcpu_turn_away(struct machine_cpu *m)
{
	*m->exception = EXCEPTION_LEAVE;
}

void vcpu_unwind(struct machine_cpu *m, void *return_address)
{
	qemu.restore_state(m->state, (uintptr_t)return_address);
	clock_read(m);
}

/* Runs the block again, but only as far as the instruction that has to begin one of its own. */
static void split(QEMU_UNRELIABLE_INDEX, void *length)
{
	struct machine_cpu *m = vcpu_running;

	qemu.restore_state(m->state, (uintptr_t)__builtin_return_address(0));
	*m->next_block_flags = (*m->block_flags & ~FLAGS_COUNT) | GPOINTER_TO_UINT(length);
	vcpu_leave(m);
}

void vcpu_intercept(void *block, size_t n, bool needs_split, qemu_callback *callback, void *data)
{
	if (needs_split && n && qemu.major < 8)
		qemu.on_execute(qemu.block_insn(block, 0), split, 0, GSIZE_TO_POINTER(n));
	else
		qemu.on_execute(qemu.block_insn(block, n), callback, QEMU_READS_REGISTERS, data);
}

const uint8_t *vcpu_code(struct machine_cpu *m, void *insn, uint8_t *buffer, size_t *size)
{
	uint64_t address = qemu.insn_address(insn);
	size_t in_page = QEMU_PAGE - address % QEMU_PAGE;
	const uint8_t *bytes = qemu.insn_bytes(insn);

	if (bytes && *size <= in_page)
		return bytes;
	if (!vcpu_peek(m, address, buffer, *size)) {
		*size = MIN(*size, in_page);
		if (!vcpu_peek(m, address, buffer, *size))
			*size = 0;
	}
	return buffer;
}
