/* The simulated PMU against the manual: every number here is read from its tables. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "host/sim/x86/pmu/pmu.h"
#include "host/sim/x86/pt/pt.h"

#define PML4 0x1000
#define DS 0x8000
#define BUFFER 0x10000
#define CODE 0x400000
#define PERIOD UINT64_C(300)
#define MINUS(n) (-(uint64_t)(n)&SIM_MASK(48))
#define COUNTING 0x430000
#define ADAPTIVE SIM_BIT(34)

static uint64_t ram[0x40000 / 8];
static uint64_t regs[16];
static struct x86_identity identity;
static struct x86_cpu cpu;
static struct x86_insn insn;
static unsigned int pmis, hangs, traced;
static uint64_t pmi_skid, xcr0;

#define AT(address) ram[(address) / 8]

/* The machine around the unit. */

void machine_read(uint64_t address, void *data, size_t size)
{
	memcpy(data, (char *)ram + address, size);
}

void machine_write(uint64_t address, const void *data, size_t size)
{
	memcpy((char *)ram + address, data, size);
}

bool machine_peek(struct sim_core *core, uint64_t linear, void *data, size_t size)
{
	return core && linear < sizeof(ram) && memcpy(data, (char *)ram + linear, size);
}

bool machine_translate(struct sim_core *core, uint64_t linear, uint64_t *physical)
{
	*physical = linear;
	return core;
}

uint64_t machine_x86_rflags(struct x86_cpu *c)
{
	return c->regs[0] % 2 | 0x202;
}

uint64_t machine_x86_cr(struct x86_cpu *c, unsigned int n)
{
	return n == 3 ? c->step.before.cr3 : SIM_BIT(9);
}

void machine_x86_xmm(struct x86_cpu *c, unsigned int n, uint8_t value[16])
{
	memset(value, (int)(n + c->core.index), 16);
}

void x86_watch(struct x86_cpu *c, enum x86_unit_id unit, unsigned int flags)
{
	c->watch[unit] = flags;
}

void x86_raise_pmi(struct x86_cpu *c)
{
	pmis += c == &cpu;
}

void x86_raise_pmi_with(struct x86_cpu *c, unsigned int flags, uint64_t skid)
{
	assert_int_equal(flags, 0);
	pmi_skid = skid;
	x86_raise_pmi(c);
}

void x86_stall(struct x86_cpu *c, uint64_t cycles)
{
	c->tsc += cycles;
}

uint64_t x86_xcr0(const struct x86_cpu *c)
{
	return c == &cpu ? xcr0 : 1;
}

void x86_hang(struct x86_cpu *c, const char *why)
{
	hangs += c == &cpu && why;
}

bool tracer_active(const struct x86_cpu *c)
{
	return !c;
}

bool tracer_pebs_record(struct x86_cpu *c, const struct tracer_block *blocks, size_t count,
			uint64_t ip)
{
	assert_int_equal(count, 1);
	assert_int_equal(blocks[0].type, 4);
	assert_int_equal(blocks[0].value[0], c->step.ip);
	assert_int_equal(ip, c->step.next);
	traced++;
	return true;
}

/* Instruction n, from 1, lies at CODE + 4n, and leaves n in RAX and 100 + i in register i. */
static void step(enum x86_branch branch, uint64_t store_address)
{
	insn = (struct x86_insn){ .branch = branch, .length = 4 };
	cpu.step.insn = &insn;
	cpu.step.ip = CODE + 4 * (regs[0] + 1);
	cpu.step.next = cpu.step.ip + 4;
	cpu.step.access_count = store_address != 0;
	cpu.step.access[0] = (struct x86_access){ store_address, 8, .store = true };
	if (cpu.watch[X86_UNIT_PMU] & X86_WATCH_ISSUE)
		pmu_unit.issue(&cpu, &cpu.step);
	regs[0]++;
	cpu.tsc += cpu.watch[X86_UNIT_PMU] & X86_WATCH_TIME ? 0 : 3;
	if (cpu.watch[X86_UNIT_PMU])
		pmu_unit.retire(&cpu, &cpu.step);
}

static void run(uint64_t instructions)
{
	while (instructions--)
		step(X86_NO_BRANCH, 0);
}

static bool accepts(uint32_t msr, uint64_t value)
{
	insn = (struct x86_insn){ .mnemonic = ZYDIS_MNEMONIC_WRMSR, .length = 2 };
	cpu.step.insn = &insn;
	cpu.step.access_count = 0;
	if (pmu_unit.wrmsr(&cpu, msr, value) != X86_MSR_OK)
		return false;
	if (cpu.watch[X86_UNIT_PMU] & X86_WATCH_ALL)
		pmu_unit.retire(&cpu, &cpu.step);
	return true;
}

#define WRITE(msr, value) assert_true(accepts(msr, value))

static uint64_t read_msr(uint32_t msr)
{
	uint64_t value = 0;

	assert_int_equal(pmu_unit.rdmsr(&cpu, msr, &value), X86_MSR_OK);
	return value;
}

/* The first gigabyte is one writable, accessed and dirty page. */
static void power_on(const char *name)
{
	assert_true(x86_builtin(name, &identity));
	cpu = (struct x86_cpu){ .id = &identity, .pmu = cpu.pmu, .regs = regs };
	cpu.physical_bits = 40;
	cpu.linear_bits = 48;
	cpu.misc_enable = identity.misc_enable;
	cpu.step.before = (struct x86_context){ .cr3 = PML4, .code_bits = 64, .long_mode = true };
	cpu.step.after = cpu.step.before;
	memset(ram, 0, sizeof(ram));
	AT(PML4) = (PML4 + 0x1000) | 0x23;
	AT(PML4 + 0x1000) = 0xe3;
	for (unsigned int i = 0; i < 16; i++)
		regs[i] = i ? 100 + i : 0;
	pmis = hangs = traced = 0;
	pmu_unit.reset(&cpu);
	WRITE(0x38f, 0);
}

static void prepare(const char *name, unsigned int counter, uint64_t select)
{
	power_on(name);
	AT(DS + 0x20) = AT(DS + 0x28) = BUFFER;
	AT(DS + 0x30) = AT(DS + 0x38) = BUFFER + 0x1000;
	AT(DS + 0x40 + 8 * counter) = MINUS(PERIOD);
	WRITE(0x600, DS);
	WRITE(0x186 + counter, COUNTING | select);
	WRITE(0xc1 + counter, MINUS(PERIOD));
	accepts(0x3f1, SIM_BIT(counter));
	WRITE(0x38f, SIM_BIT(counter));
}

static uint64_t written(void)
{
	return AT(DS + 0x28) - BUFFER;
}

static void fixed_formats(void **state)
{
	static const struct {
		const char *name;
		uint64_t event, size;
	} parts[] = { { "core2", 0xc0, 0x90 },
		      { "nehalem", 0x1c0, 0xb0 },
		      { "silvermont", 0xc4, 0xc0 },
		      { "goldmont", 0xc0, 0xc8 } };
	static const uint64_t order[] = { 103, 101, 102, 106, 107, 105, 104, 108 };

	(void)state;
	for (size_t i = 0; i < SIM_COUNT(parts); i++) {
		const uint64_t *second = &AT(BUFFER + parts[i].size), n = 2 * (PERIOD + 1);

		prepare(parts[i].name, 0, parts[i].event);
		while (regs[0] < n)
			step(X86_JUMP, 0);
		assert_int_equal(written(), 2 * parts[i].size);
		assert_int_equal(second[1], CODE + 4 * n + 4);
		assert_int_equal(second[2], n);
		assert_memory_equal(second + 3, order, sizeof(order));
		assert_int_equal(second[0x90 / 8], parts[i].size > 0x90);
		assert_int_equal(second[0xb0 / 8], parts[i].size > 0xb0 ? CODE + 4 * n : 0);
		assert_int_equal(second[0xc0 / 8], parts[i].size > 0xc0 ? 3 * n : 0);
		assert_int_equal(read_msr(0x38e), 0);
	}
}

static void fault_like(void **state)
{
	(void)state;
	prepare("core2-merom", 0, 0xc0);
	run(PERIOD + 1);
	assert_int_equal(AT(BUFFER + 8), CODE + 4 * (PERIOD + 1));
	assert_int_equal(AT(BUFFER + 16), PERIOD);
}

static void adaptive_groups(void **state)
{
	(void)state;
	prepare("icelake", 2, 0xc0 | ADAPTIVE);
	WRITE(0x3f2, 0xf);
	WRITE(0x1d9, 1);
	run(PERIOD - 2); /* the two writes count */
	step(X86_JUMP, 0);
	assert_int_equal(AT(BUFFER), UINT64_C(488) << 48 | 0xf);
	assert_int_equal(AT(BUFFER + 16), 4);
	assert_int_equal(AT(BUFFER + 64 + 24), 101);
	assert_int_equal(AT(BUFFER + 208 + 16), 0x0101010101010101);
	assert_int_equal(AT(BUFFER + 464), CODE + 4 * (PERIOD - 1));
	WRITE(0x188, COUNTING | 0xc0);
	run(PERIOD);
	assert_int_equal(AT(BUFFER + 488), UINT64_C(32) << 48);
}

static void architectural_record(void **state)
{
	(void)state;
	power_on("pantherlake-p");
	assert_false(accepts(0x3f1, 0));
	WRITE(0x3f4, BUFFER);
	WRITE(0x3f5, SIM_BIT(32) | SIM_BIT(36));
	WRITE(0x1900, MINUS(PERIOD));
	WRITE(0x1901, COUNTING | 0xc0);
	WRITE(0x1903, SIM_BIT(63) | SIM_BIT(61) | (uint32_t)-PERIOD);
	WRITE(0x38f, 1);
	run(PERIOD); /* with PDist, the overflowing event itself */
	assert_int_equal(AT(BUFFER), SIM_BIT(63) | SIM_BIT(61) | SIM_BIT(30) | 224);
	assert_int_equal(AT(BUFFER + 16), CODE + 4 * PERIOD);
	assert_int_equal(read_msr(0x38e), SIM_BIT(54));
	assert_int_equal(pmis, 1);
	run(30 * PERIOD);
	assert_int_equal((uint32_t)read_msr(0x3f5), SIM_BIT(31) | 4096 / 224 * UINT64_C(224));
}

static void threshold_and_maximum(void **state)
{
	(void)state;
	prepare("skylake", 1, 0x1c0);
	AT(DS + 0x30) = BUFFER + 3 * 200;
	AT(DS + 0x38) = BUFFER + 2 * 200;
	run(2 * PERIOD + 1);
	assert_int_equal(pmis, 0);
	run(1);
	assert_int_equal(pmis, 1);
	assert_int_equal(read_msr(0x38e), SIM_BIT(62));
	run(10 * PERIOD);
	assert_int_equal(written(), 600);
	assert_int_equal(AT(BUFFER + 600), 0);
}

static void precise_store(void **state)
{
	(void)state;
	prepare("ivybridge", 3, 0x2cd);
	step(X86_NO_BRANCH, 0x20000);
	assert_int_equal(read_msr(0xc4), MINUS(PERIOD));
	WRITE(0x3f1, SIM_BIT(63) | 8);
	for (uint64_t i = 0; i <= PERIOD; i++)
		step(X86_NO_BRANCH, 0x20000);
	for (uint64_t i = 0; i <= PERIOD; i++)
		step(X86_NO_BRANCH, 0x30000 + 64 * i);
	assert_int_equal(AT(BUFFER + 0x98), 0x20000);
	assert_int_equal(AT(BUFFER + 0xa0), 1);
	assert_int_equal(AT(BUFFER + 176 + 0x98), 0x30000 + 64 * PERIOD);
	assert_int_equal(AT(BUFFER + 176 + 0xa0), 0);
}

static void output_to_trace(void **state)
{
	(void)state;
	prepare("tremont", 1, 0xc0);
	WRITE(0x14c2, MINUS(10));
	WRITE(0x3f1, SIM_BIT(61) | SIM_BIT(60) | 2);
	run(PERIOD + 1 + 11);
	assert_int_equal(traced, 2);
	assert_int_equal(pmis, 2);
	assert_int_equal(written(), 0);
}

static void misuse_gives_no_record(void **state)
{
	(void)state;
	prepare("skylake", 0, 0x1c0); /* counter 1 only */
	run(2 * PERIOD);
	assert_int_equal(written(), 0);
	prepare("skylake", 1, 0x1c0 | 1 << 24); /* a counter mask */
	run(2 * PERIOD);
	assert_int_equal(written(), 0);
	prepare("skylake", 1, 0x1c0);
	AT(PML4 + 0x1000) &= ~SIM_BIT(6); /* not dirty */
	run(2 * PERIOD);
	assert_int_equal(written(), 0);
	prepare("core2", 0, 0xc0);
	AT(DS + 0x30) += 144;
	WRITE(0x38f, 0);
	WRITE(0x38f, 1);
	assert_int_equal(hangs, 1);
}

static void reserved_bits_fault(void **state)
{
	(void)state;
	power_on("skylake");
	assert_false(accepts(0x3f1, SIM_BIT(4)));
	assert_false(accepts(0x3f1, SIM_BIT(63)));
	assert_false(accepts(0x3f2, 0));
	assert_false(accepts(0x186, ADAPTIVE));
	assert_false(accepts(0x600, SIM_BIT(47)));
	assert_false(accepts(0x345, read_msr(0x345)));
	assert_false(accepts(0x4c1, SIM_BIT(48)));
	WRITE(0xc1, 0x80000000);
	assert_int_equal(read_msr(0xc1), 0xffff80000000);
	power_on("icelake-guest");
	assert_false(accepts(0x3f1, SIM_BIT(32)));
	power_on("alderlake-n");
	assert_false(accepts(0x3f1, SIM_BIT(62)));
	assert_false(accepts(0x3f2, SIM_BIT(4)));
}

static void overflow_freezes(void **state)
{
	(void)state;
	power_on("skylake");
	WRITE(0x1d9, SIM_BIT(12));
	WRITE(0x186, COUNTING | SIM_BIT(20) | 0xc0);
	WRITE(0xc1, MINUS(5));
	WRITE(0x38f, 1);
	run(9);
	assert_int_equal(pmis, 1);
	assert_int_equal(read_msr(0x38e), SIM_BIT(59) | 1);
	assert_int_equal(read_msr(0xc1), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fixed_formats),	 cmocka_unit_test(fault_like),
		cmocka_unit_test(adaptive_groups),	 cmocka_unit_test(architectural_record),
		cmocka_unit_test(threshold_and_maximum), cmocka_unit_test(precise_store),
		cmocka_unit_test(output_to_trace),	 cmocka_unit_test(misuse_gives_no_record),
		cmocka_unit_test(reserved_bits_fault),	 cmocka_unit_test(overflow_freezes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
