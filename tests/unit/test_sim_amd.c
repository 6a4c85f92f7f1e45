/* The simulated AMD unit against the manual: every number here is read from its figures. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "host/sim/x86/cpu.h"

#define SELECT(n) (0xc0010200 + 2 * (n))
#define COUNT(n) (0xc0010201 + 2 * (n))
#define FETCH_CTL 0xc0011030
#define OP_CTL 0xc0011033
#define EXTENSION 0xc000010f
#define STACK 0xc0010300
#define COUNTING 0x430000
#define INTERRUPTING (COUNTING | 0x100000)
#define MINUS(n) (SIM_BIT(48) - (n))
#define PHYSICAL 0x40000000 /* the distance from a linear address */

static struct x86_identity identity;
static struct x86_cpu cpu;
static struct {
	unsigned int overflows, samples, hangs;
	bool svm;
} machine;

/* The machine around the unit. It has no page tables to walk. */

void machine_read(uint64_t address G_GNUC_UNUSED, void *data, size_t size)
{
	memset(data, 0, size);
}

bool machine_is_ram(uint64_t address)
{
	return address >= PHYSICAL;
}

bool machine_translate(struct sim_core *core G_GNUC_UNUSED, uint64_t linear, uint64_t *physical)
{
	*physical = linear + PHYSICAL;
	return true;
}

uint64_t machine_instructions(struct sim_core *core G_GNUC_UNUSED)
{
	return 0;
}

uint64_t machine_x86_cr(struct x86_cpu *c G_GNUC_UNUSED, unsigned int n G_GNUC_UNUSED)
{
	return 0;
}

bool machine_x86_svm_enabled(struct x86_cpu *c G_GNUC_UNUSED)
{
	return machine.svm;
}

void x86_watch(struct x86_cpu *c, enum x86_unit_id unit, unsigned int flags)
{
	c->watch_any = c->watch[unit] = flags;
}

void x86_stall(struct x86_cpu *c, uint64_t cycles)
{
	c->tsc += cycles;
}

void x86_raise_pmi_with(struct x86_cpu *c G_GNUC_UNUSED, unsigned int flags,
			uint64_t skid G_GNUC_UNUSED)
{
	assert_int_equal(flags, X86_PMI_STAYS_UNMASKED);
	machine.overflows++;
}

void x86_raise_extended(struct x86_cpu *c G_GNUC_UNUSED, unsigned int entry,
			unsigned int flags G_GNUC_UNUSED)
{
	assert_int_equal(entry, 0);
	machine.samples++;
}

void x86_hang(struct x86_cpu *c G_GNUC_UNUSED, const char *why G_GNUC_UNUSED)
{
	machine.hangs++;
}

static void power_on(const char *name)
{
	amd_unit.finish(&cpu);
	assert_true(x86_builtin(name, &identity));
	cpu = (struct x86_cpu){ .id = &identity, .physical_bits = 40, .linear_bits = 48 };
	cpu.step.next = 0x1000;
	memset(&machine, 0, sizeof(machine));
	amd_unit.reset(&cpu);
}

/* Runs an instruction of four bytes. A branch goes on 0x100 bytes later. */
static void run(ZydisMnemonic mnemonic, enum x86_branch branch, uint64_t load)
{
	static struct x86_insn insn;

	insn = (struct x86_insn){
		.mnemonic = mnemonic, .branch = branch, .length = 4, .flags = load ? X86_LOADS : 0
	};
	cpu.step.insn = &insn;
	cpu.step.ip = cpu.step.next;
	cpu.step.next += branch ? 0x100 : 4;
	cpu.step.taken = branch;
	cpu.step.access_count = load != 0;
	cpu.step.access[0] = (struct x86_access){ load, 8, .load = true };
	if (cpu.watch_any)
		amd_unit.retire(&cpu, &cpu.step);
}

static void nops(unsigned int count)
{
	while (count--)
		run(ZYDIS_MNEMONIC_NOP, X86_NO_BRANCH, 0);
}

static void jumps(unsigned int count)
{
	while (count--)
		run(ZYDIS_MNEMONIC_JMP, X86_JUMP, 0);
}

static void put(uint32_t msr, uint64_t value)
{
	assert_int_equal(amd_unit.wrmsr(&cpu, msr, value), X86_MSR_OK);
}

static uint64_t get(uint32_t msr)
{
	uint64_t value;

	assert_int_equal(amd_unit.rdmsr(&cpu, msr, &value), X86_MSR_OK);
	return value;
}

static void registers_follow_cpuid(void **state G_GNUC_UNUSED)
{
	power_on("k10");
	assert_int_not_equal(amd_unit.wrmsr(&cpu, SELECT(0), 0), X86_MSR_OK);
	power_on("zen1");
	assert_int_not_equal(amd_unit.wrmsr(&cpu, OP_CTL, 0), X86_MSR_OK);
	assert_int_not_equal(amd_unit.wrmsr(&cpu, 0xc0000301, 0), X86_MSR_OK);
	put(0xc0010007, 77);
	assert_int_equal(get(COUNT(3)), 77);
}

static void an_overflow_freezes_and_interrupts(void **state G_GNUC_UNUSED)
{
	power_on("zen4");
	put(0x1d9, SIM_BIT(12));
	put(COUNT(5), MINUS(10));
	put(SELECT(5), INTERRUPTING | 0xc0);
	nops(15);
	assert_int_equal(get(COUNT(5)), 0);
	assert_int_equal(get(0xc0000300), SIM_BIT(59) | SIM_BIT(5));
	assert_int_equal(machine.overflows, 1);
	put(0xc0000302, SIM_BIT(59));
	nops(3);
	assert_int_equal(get(COUNT(5)), 3);
}

static void merge_gives_64_bits(void **state G_GNUC_UNUSED)
{
	power_on("zen2");
	put(COUNT(0), MINUS(2));
	put(COUNT(1), 7);
	put(SELECT(1), 0xf004000ff);
	put(SELECT(0), COUNTING | 0x103);
	run(ZYDIS_MNEMONIC_ADDPS, X86_NO_BRANCH, 0);
	assert_int_equal(get(COUNT(0)), SIM_BIT(51) | 2);
}

static void host_and_guest_bits(void **state G_GNUC_UNUSED)
{
	static const uint64_t counts[] = { 111, 100, 10, 110 };

	power_on("zen2");
	for (uint32_t n = 0; n < 4; n++)
		put(SELECT(n), (uint64_t)n << 40 | COUNTING | 0xc0);
	nops(1);
	machine.svm = true;
	nops(10);
	cpu.step.before.guest = true;
	nops(100);
	for (uint32_t n = 0; n < 4; n++)
		assert_int_equal(get(COUNT(n)), counts[n]);
}

static void an_op_sample_describes_its_load(void **state G_GNUC_UNUSED)
{
	power_on("zen4");
	put(OP_CTL, UINT64_C(0x80) << 32 | 0xa0009);
	nops(16);
	run(ZYDIS_MNEMONIC_MOV, X86_NO_BRANCH, 0x7008);
	nops(300);
	assert_int_equal(get(OP_CTL) & UINT32_MAX, 0xe0009);
	assert_int_equal(get(0xc0011034), 0x1040);
	assert_int_equal(get(0xc0011036), 3);
	/* Eight bytes, both addresses valid; it missed both TLBs and both caches. */
	assert_int_equal(get(0xc0011037) & SIM_MASK(26), 4 << 22 | 0x16008d);
	assert_int_equal(get(0xc0011038), 0x7008);
	assert_int_equal(get(0xc0011039), PHYSICAL + 0x7008);
	assert_int_equal(machine.samples, 1);
}

static void a_fetch_sample_gives_its_block(void **state G_GNUC_UNUSED)
{
	power_on("zen4");
	put(FETCH_CTL, SIM_BIT(48) | 1);
	nops(400);
	assert_int_equal(get(FETCH_CTL) >> 48 & 0x7f, 0x1f);
	assert_int_equal(get(0xc0011031), 0x1000 + 16 * 64);
	assert_int_equal(get(0xc0011032), PHYSICAL + 0x1000 + 16 * 64);
}

static void erratum_420_spares_its_work_around(void **state G_GNUC_UNUSED)
{
	power_on("k10");
	put(OP_CTL, 0x20001);
	put(OP_CTL, 0x20000);
	put(OP_CTL, 0);
	assert_int_equal(machine.hangs, 0);
	put(OP_CTL, 0x20001);
	put(OP_CTL, 0);
	assert_int_equal(machine.hangs, 1);
}

static void the_stack_has_the_newest_first(void **state G_GNUC_UNUSED)
{
	power_on("zen4");
	put(EXTENSION, SIM_BIT(6));
	jumps(1);
	run(ZYDIS_MNEMONIC_CMP, X86_NO_BRANCH, 0);
	run(ZYDIS_MNEMONIC_JZ, X86_CONDITIONAL, 0);
	assert_int_equal(get(STACK) & SIM_MASK(57), 0x1100); /* fused */
	assert_int_equal(get(STACK + 1), SIM_BIT(63) | 0x1204);
	assert_int_equal(get(STACK + 2), 0x1000);
	assert_int_equal(get(STACK + 5), 0);
}

static void brs_holds_back_the_interrupt(void **state G_GNUC_UNUSED)
{
	power_on("zen3");
	put(EXTENSION, 0x1c);
	put(COUNT(0), MINUS(2));
	put(SELECT(0), INTERRUPTING | 0xc4);
	jumps(17);
	assert_int_equal(machine.overflows, 0);
	jumps(5);
	assert_int_equal(machine.overflows, 1);
	assert_int_equal(get(EXTENSION), 0x38);
	assert_int_equal(get(STACK), 0x1200);
	assert_int_equal(get(STACK + 31), 0x2200);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(registers_follow_cpuid),
		cmocka_unit_test(an_overflow_freezes_and_interrupts),
		cmocka_unit_test(merge_gives_64_bits),
		cmocka_unit_test(host_and_guest_bits),
		cmocka_unit_test(an_op_sample_describes_its_load),
		cmocka_unit_test(a_fetch_sample_gives_its_block),
		cmocka_unit_test(erratum_420_spares_its_work_around),
		cmocka_unit_test(the_stack_has_the_newest_first),
		cmocka_unit_test(brs_holds_back_the_interrupt),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
