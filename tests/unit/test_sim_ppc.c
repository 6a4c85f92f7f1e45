/* The simulated POWER monitor, driven as a careless guest would: the payload never is one. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "host/sim/options.h"
#include "host/sim/ppc/monitor.h"

#define NOP 0x60000000
#define SYNC 0x7c0004ac
#define ISYNC 0x4c00012c
#define LOAD 0xe8640008 /* ld r3,8(r4) */
#define VPA 0x100
#define PMC(n) (SPR_PMC1 + (n)-1)
#define INSTRUCTIONS_AND_MARKED 0x020000e0 /* on PMC1 and PMC4 */

static uint8_t memory[1024];
static uint64_t gpr[32], msr, pc, executed;
static struct ppc_cpu *cpu;

void machine_read(uint64_t address, void *data, size_t size)
{
	memcpy(data, memory + address, size);
}

bool machine_is_ram(uint64_t address)
{
	return address < sizeof(memory);
}

void machine_observe(struct sim_core *core G_GNUC_UNUSED, bool on G_GNUC_UNUSED)
{
}

uint64_t machine_instructions(struct sim_core *core G_GNUC_UNUSED)
{
	return executed;
}

static void run(uint32_t word, unsigned int times)
{
	const struct ppc_insn *insn = ppc_decode(word, pc += PPC_INSN_BYTES);

	for (; times; times--, executed++) {
		if (cpu->observed)
			ppc_issue(cpu, insn);
		if (insn->spr)
			ppc_execute(cpu, insn);
		ppc_retire(cpu, pc + PPC_INSN_BYTES);
	}
}

static uint64_t move(uint32_t opcode, uint32_t spr, uint64_t value)
{
	gpr[3] = value;
	run(opcode | 3 << 21 | (spr & 31) << 16 | spr >> 5 << 11, 1);
	return gpr[3];
}

#define mtspr(spr, value) move(0x7c0003a6, spr, value)
#define mfspr(spr) move(0x7c0002a6, spr, 0)

static void boot(const char *name, uint64_t state)
{
	static bool configured;

	sim_options = (struct sim_options){ .cpus = { name }, .cpu_count = 1 };
	if (configured)
		g_free(ppc_cpu_at(0));
	configured = ppc_configure(1, NULL);
	cpu = ppc_cpu_at(0);
	cpu->gpr = gpr;
	cpu->msr = &msr;
	msr = state;
	ppc_power_on(cpu);
}

static void register_vpa(uint8_t in_use)
{
	memory[VPA + 4] = 1024 >> 8;
	memory[VPA + 0xbb] = in_use;
	memcpy(gpr + 3, (uint64_t[]){ 0xdc, SIM_BIT(45), 0, VPA }, 4 * sizeof(*gpr));
	ppc_exception(cpu, pc, true);
}

static void start(uint64_t mmcr0)
{
	mtspr(SPR_MMCR1, INSTRUCTIONS_AND_MARKED);
	mtspr(SPR_MMCR0, mmcr0);
	run(ISYNC, 1);
}

static void a_guest_needs_a_vpa_that_claims_the_monitor(void **state G_GNUC_UNUSED)
{
	for (int claim = -1; claim <= 1; claim++) {
		boot("power9", 0);
		if (claim >= 0)
			register_vpa((uint8_t)claim);
		start(0);
		run(NOP, 10000);
		assert_int_equal(mfspr(PMC(1)) >= 10000, claim == 1);
		assert_int_equal(mfspr(SPR_MMCR0), claim == 1 ? 0 : MMCR0_FC);
	}
}

static void a_control_write_applies_late_without_isync(void **state G_GNUC_UNUSED)
{
	boot("power9", MSR_HV);
	start(0);
	mtspr(SPR_MMCR0, MMCR0_FC);
	run(NOP, 100);
	assert_in_range(mfspr(PMC(1)), 10, 50);

	boot("power9", MSR_HV);
	start(0);
	mtspr(SPR_MMCR0, MMCR0_FC);
	run(ISYNC, 1);
	run(NOP, 100);
	assert_int_equal(mfspr(PMC(1)), 2);
}

static void only_the_right_order_marks(void **state G_GNUC_UNUSED)
{
	enum {
		RIGHT,
		FROZEN,
		NO_BARRIER,
		EVENTS_CHANGED,
		ORDERS
	};

	for (int order = 0; order < ORDERS; order++) {
		boot("power9", MSR_HV);
		mtspr(SPR_MMCR1, order == EVENTS_CHANGED ? 0 : INSTRUCTIONS_AND_MARKED);
		mtspr(SPR_MMCR0, order == FROZEN ? MMCR0_FC : 0);
		run(order == NO_BARRIER ? NOP : SYNC, 1);
		mtspr(SPR_MMCRA, MMCRA_SE);
		start(0);
		run(NOP, 5000);
		assert_int_equal(mfspr(PMC(4)) > 0, order == RIGHT);
	}
}

static void an_alert_holds_its_sample_and_waits_for_ee(void **state G_GNUC_UNUSED)
{
	uint64_t load;

	boot("power10", MSR_HV);
	mtspr(PMC(4), PMC_NEGATIVE - 3);
	start(MMCR0_PMAE | MMCR0_FCECE | MMCR0_PMCJCE);
	mtspr(SPR_MMCRA, MMCRA_SE);
	gpr[4] = 0x5000;
	run(LOAD, 1000);
	load = pc;
	run(NOP, 1000);
	assert_int_equal(mfspr(PMC(4)), PMC_NEGATIVE);
	assert_int_equal(mfspr(SPR_MMCR0), MMCR0_FC | MMCR0_FCECE | MMCR0_PMCJCE | MMCR0_PMAO);
	assert_int_equal(mfspr(SPR_SIAR), load);
	assert_int_equal(mfspr(SPR_SDAR), 0x5008);
	assert_true(cpu->alerting);
	assert_false(ppc_takes_interrupt(cpu));
	msr |= MSR_EE;
	assert_true(ppc_takes_interrupt(cpu));
}

static void power6_runs_pmc5_on_the_latch_alone(void **state G_GNUC_UNUSED)
{
	boot("power6", MSR_HV);
	assert_int_equal(mfspr(SPR_PVR) >> 16, 0x3e);
	run(NOP, 100);
	mtspr(SPR_CTRL_WRITE, 1);
	mtspr(PMC(5), 5000);
	run(NOP, 100);
	assert_int_equal(mfspr(PMC(5)), 102);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_guest_needs_a_vpa_that_claims_the_monitor),
		cmocka_unit_test(a_control_write_applies_late_without_isync),
		cmocka_unit_test(only_the_right_order_marks),
		cmocka_unit_test(an_alert_holds_its_sample_and_waits_for_ee),
		cmocka_unit_test(power6_runs_pmc5_on_the_latch_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
