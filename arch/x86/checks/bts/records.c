/* What the branch trace store writes. */
#include "arch/x86/bts/store.h"
#include "arch/x86/lbr/alias.h"
#include "arch/x86/lbr/formats.h"
#include "arch/x86/pmu/registers.h"
#include "arch/x86/usermode.h"
#include "arch/x86/workloads/based_code.h"
#include "arch/x86/workloads/branch_script.h"
#include "arch/x86/workloads/branches.h"
#include "arch/x86/workloads/maze.h"

#define SPEC SDM "vol. 3, 19.4.5 and 19.4.9"
#define STORING (DEBUGCTL_TR | DEBUGCTL_BTS)
#define MAZE_STEPS 128

static void near_records(struct check *t)
{
	struct bts *b = bts_open(t);
	struct recorder *r = &b->recorder;
	u64 *words = check_reserve(t, (MAZE_STEPS + 1) * sizeof(*words), 8);
	const struct workload maze = maze_workload(words);
	struct workload high = script_workload(b->script, NULL);

	check_case(t, "every kind of near branch");
	recorder_run(r, &TABLE_WORKLOAD(near_branches));
	check_case(t, "random branches");
	recorder_run_script(r, b->script, 2000, SCRIPT_NEAR_STEPS, false);
	check_case(t, "a maze");
	maze_plan(words, MAZE_STEPS, t->seed);
	recorder_run(r, &maze);
	high.code = alias_in_upper_half(t, high.code, &r->random);
	check_case(t, "code at 0x%llx", (u64)high.code);
	script_plan(b->script, 100, SCRIPT_NEAR_STEPS, &r->random);
	recorder_run(r, &high);
	check_measured(t, "%llu records verified", r->verified);
}

CHECK(near_records, "bts.records.near", "Every taken near branch has one record, in order",
      .unit = UNIT_BTS, .needs = CAP_BTS, .spec = SPEC);

static void far_records(struct check *t)
{
	struct bts *b = bts_open(t);
	struct recorder *r = &b->recorder;
	struct workload far = far_branches(t);
	const u32 script[] = { SCRIPT_JUMP, SCRIPT_ALLOW_INTERRUPT, SCRIPT_JUMP, SCRIPT_END };
	const struct workload interrupted = script_workload(script, NULL);

	check_case(t, "far JMP, CALL and RET, SYSRET, SYSCALL and IRET");
	recorder_run(r, &far);
	check_case(t, "far RET, IRET, INT and #UD among near branches");
	recorder_run_script(r, b->script, 200, SCRIPT_BRANCH_STEPS, false);
	check_case(t, "an interrupt");
	if (has(t, CAP_APIC))
		recorder_run_interrupted(r, &interrupted);
	else
		check_left_out(t, "an interrupt: there is no local APIC");
	if (!based_code(t, true, &far))
		return;
	check_case(t, "32-bit code in a segment with a base");
	if (bts_needs_lbr(t) && !lbr_format_of(caps_of(t)).linear)
		check_left_out(
			t, "a code segment with a base: BTS may copy an LBR that leaves it out");
	else
		recorder_run(r, &far);
}

CHECK(far_records, "bts.records.far", "Far branches, system calls, INT and interrupts have records",
      .unit = UNIT_BTS, .needs = CAP_BTS, .spec = SPEC);

static void exception_records(struct check *t)
{
	struct bts *b = bts_open(t);
	const struct workload w = each_exception(t);

	if (bts_needs_lbr(t))
		SKIP(t, "on this core BTS may copy the LBR, which #DB turns off");
	recorder_run(&b->recorder, &w);
}

CHECK(exception_records, "bts.records.exceptions",
      "Each kind of exception has a record, and #DB does not stop the store", .unit = UNIT_BTS,
      .needs = CAP_BTS, .spec = SDM "vol. 3, 19.4.2 and 19.4.5");

static void enable(struct check *t)
{
	struct bts *b = bts_open(t);

	check_case(t, "turned off and on");
	recorder_run_script(&b->recorder, b->script, 200,
			    SCRIPT_PLAIN_STEPS | BIT(SCRIPT_SWITCH_ON), false);
	check_case(t, "IA32_DEBUGCTL has BTS but not TR");
	bts_configure(b, DEBUGCTL_BTS);
	recorder_run_script(&b->recorder, b->script, 16, SCRIPT_PLAIN_STEPS, false);
	check_case(t, "IA32_DEBUGCTL has TR but not BTS");
	bts_configure(b, DEBUGCTL_TR);
	recorder_run_script(&b->recorder, b->script, 16, SCRIPT_PLAIN_STEPS, false);
	if (core_type_of(caps_of(t)) != CORE_EFFICIENT || !bts_needs_lbr(t) ||
	    caps_of(t)->hypervisor)
		return;
	check_case(t, "LBR_FRZ set, which suspends the BTS of an Atom core (SDM 20.4.1)");
	bts_configure(b, STORING);
	b->recorder.rules.filter.rings = 0;
	msr_write(t, MSR_PERF_GLOBAL_STATUS_SET, GLOBAL_STATUS_LBR_FROZEN);
	recorder_run_script(&b->recorder, b->script, 16, SCRIPT_PLAIN_STEPS, false);
}

CHECK(enable, "bts.enable", "Records are stored while both TR and BTS are set, and only then",
      .unit = UNIT_BTS, .needs = CAP_BTS, .spec = SDM "vol. 3, 19.4.9.3");

static void rings(struct check *t)
{
	static const struct {
		u64 off;
		const char *name;
	} cases[] = {
		{ 0, "no ring filter" },
		{ DEBUGCTL_BTS_OFF_OS, "BTS_OFF_OS" },
		{ DEBUGCTL_BTS_OFF_USER, "BTS_OFF_USR" },
		{ DEBUGCTL_BTS_OFF_OS | DEBUGCTL_BTS_OFF_USER, "BTS_OFF_OS and BTS_OFF_USR" },
	};
	struct bts *b = bts_open(t);

	usermode_open(t);
	for (size_t i = 0; i < COUNT(cases); i++) {
		check_case(t, "%s", cases[i].name);
		bts_configure(b, STORING | cases[i].off);
		recorder_run_script(&b->recorder, b->script, 100, SCRIPT_BRANCH_STEPS, true);
	}
}

CHECK(rings, "bts.rings", "BTS_OFF_OS and BTS_OFF_USR each drop the branches of their own ring",
      .unit = UNIT_BTS, .needs = CAP_BTS_RINGS, .spec = SDM "vol. 3, 19.4.9.4");

#define MISC_NO_BTS BIT(11)
#define BASIC_EDX_DS BIT(21)
#define HIDDEN_RECORDS 64

/* The bits are tried only once IA32_DS_AREA is seen to name a buffer of ours. */
static void absent(struct check *t)
{
	const struct x86_caps *caps = caps_of(t);

	if (caps->basic.edx & BASIC_EDX_DS && !(caps->misc_enable & MISC_NO_BTS))
		SKIP(t, "BTS is offered");

	struct ds_area *ds = check_alloc(t, sizeof(*ds), PAGE_SIZE);
	const size_t size = HIDDEN_RECORDS * sizeof(struct branch_record);
	const u64 base = (u64)check_alloc(t, size, 64);
	const u32 script[] = { SCRIPT_JUMP, SCRIPT_LEAF, SCRIPT_JUMP, SCRIPT_END };
	const struct workload w = script_workload(script, NULL);
	u64 area;

	ds->bts = (struct ds_buffer){ base, base, base + size, base + 2 * size };
	if (!msr_try_write(t, MSR_DS_AREA, (u64)ds) && !rdmsr_guarded(MSR_DS_AREA, &area) &&
	    area == (u64)ds && !msr_try_write(t, MSR_DEBUGCTL, STORING))
		workload_run(t, &w, &(struct msr_switch){ MSR_DEBUGCTL, STORING, 0 });
	EXPECT(t, ds->bts.index == base && !*(const volatile u64 *)base,
	       "BTS is not offered, and yet it stored records once IA32_DEBUGCTL had TR and BTS");
}

CHECK(absent, "bts.absent", "Where BTS is not offered, nothing is stored", .needs = CAP_INTEL,
      .absence = true, .spec = SDM "vol. 3, 19.4.9");
