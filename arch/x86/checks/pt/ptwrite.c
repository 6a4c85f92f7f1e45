/* PTWRITE and the PTW packet. */
#include "arch/x86/workloads/ptwrite.h"
#include "arch/x86/pt/filling.h"
#include "arch/x86/usermode.h"
#include "arch/x86/workloads/branches.h"

#define SPEC SDM "vol. 3, 35.2.2 and 35.4.2.21"
#define NEEDS (CAP_PT | CAP_PTWRITE)
#define WITH_FUP (RTIT_CTL_PTW_EN | RTIT_CTL_FUP_ON_PTW)

#define LOOP_STEPS 256
#define NOT_CANONICAL BIT(63)

/* Its operands are zeros, ones, or for any later round random. */
static struct workload each_form(struct check *t, u64 round)
{
	u64 *values = check_alloc(t, PTWRITE_OPERAND_BYTES, 64), state = t->seed + round;

	for (size_t i = 0; i < PTWRITE_OPERAND_BYTES / sizeof(*values); i++)
		values[i] = round < 2 ? 0 - round : random_next(&state);
	return TABLE_WORKLOAD(ptwrite_forms, .arg = { (u64)values });
}

/* Traces every form with `feature` clear, as the control, and then with it set. */
static void compare_forms(struct check *t, u64 ctl, u64 feature, const char *name, u64 rounds)
{
	struct trace *tr = trace_open(t, PAGE_SIZE);

	check_case(t, "control, without %s", name);
	trace_run(tr, ctl, each_form(t, 2));
	check_case(t, "with %s", name);
	for (u64 round = 4 - rounds; round < 4; round++)
		trace_run(tr, ctl | feature, each_form(t, round));
	EXPECT_EQ(t, trace_count(tr, PKT_PTW), PTWRITE_FORMS, "the number of PTW packets");
}

static void payloads(struct check *t)
{
	compare_forms(t, TRACE_BRANCHES, RTIT_CTL_PTW_EN, "PTWEn", 4);
}

CHECK(payloads, "pt.ptwrite.payloads",
      "Each PTWRITE of 4 or 8 bytes, from a register or memory, gives one PTW; none without PTWEn",
      .unit = UNIT_PT, .needs = NEEDS, .spec = SPEC);

static void fup(struct check *t)
{
	compare_forms(t, TRACE_BRANCHES | RTIT_CTL_PTW_EN, RTIT_CTL_FUP_ON_PTW, "FUPonPTW", 1);
}

CHECK(fup, "pt.ptwrite.fup", "With FUPonPTW, and only then, each PTW has a FUP at that PTWRITE",
      .unit = UNIT_PT, .needs = NEEDS, .spec = SPEC);

static void no_branch(struct check *t)
{
	compare_forms(t, TRACE_ALL_RINGS, RTIT_CTL_PTW_EN, "PTWEn", 1);
	compare_forms(t, TRACE_ALL_RINGS, WITH_FUP, "PTWEn and FUPonPTW", 1);
}

CHECK(no_branch, "pt.ptwrite.nobranch", "PTW and its FUP still come with BranchEn clear",
      .unit = UNIT_PT, .needs = NEEDS | CAP_PT_MTC, .spec = SPEC);

static void order(struct check *t)
{
	struct trace *tr = trace_open(t, KIB(32));

	check_case(t, "control, without PTWEn");
	trace_run(tr, TRACE_BRANCHES, seeded_loop(t->seed, LOOP_STEPS, true));
	check_case(t, "with PTWEn");
	trace_loop(tr, TRACE_BRANCHES | RTIT_CTL_PTW_EN, LOOP_STEPS);
	check_case(t, "with PTWEn and FUPonPTW");
	trace_loop(tr, TRACE_BRANCHES | WITH_FUP, LOOP_STEPS);
}

CHECK(order, "pt.ptwrite.order",
      "In a long loop, each PTW keeps its place among the branches and across PSB+",
      .unit = UNIT_PT, .needs = NEEDS, .spec = SPEC);

static void filtered(struct check *t)
{
	const struct workload forms = each_form(t, 2), loop = seeded_loop(t->seed, 8, true);
	const u64 ctl = TRACE_BRANCHES | WITH_FUP;
	struct trace *tr = trace_open(t, PAGE_SIZE);

	usermode_open(t);
	check_case(t, "ring 3, User clear");
	trace_run(tr, ctl & ~RTIT_CTL_USER, workload_in_ring3(&loop));
	check_case(t, "ring 0, OS clear");
	trace_run(tr, ctl & ~RTIT_CTL_OS, forms);
	check_case(t, "ring 3, OS clear");
	trace_run(tr, ctl & ~RTIT_CTL_OS, workload_in_ring3(&loop));
	if (!rtit_ranges(caps_of(t)))
		return;
	check_case(t, "outside an address range");
	tr->config.range[0] = (struct range){ (u64)crossings_first, (u64)crossings_last };
	trace_run(tr, ctl | RTIT_CTL_ADDR_FILTER(0), forms);
	check_case(t, "inside an address range");
	tr->config.range[0] = (struct range){ (u64)ptwrite_forms, (u64)ptwrite_forms_end };
	trace_run(tr, ctl | RTIT_CTL_ADDR_FILTER(0), forms);
}

CHECK(filtered, "pt.ptwrite.filtered",
      "PTWRITE works in ring 3, and gives nothing in a ring or range that is filtered out",
      .unit = UNIT_PT, .needs = NEEDS, .spec = SPEC);

static void expect_fault(struct trace *tr, const char *name, fault_t (*attempt)(u64), u64 operand,
			 fault_t expected)
{
	struct check *t = tr->check;

	check_case(t, "PTWRITE with %s", name);
	trace_run(tr, TRACE_ALL_RINGS | RTIT_CTL_PTW_EN, UNKNOWN_CODE(attempt, operand));
	EXPECT(t, (fault_t)tr->result == expected, "it should give %s, but gives %s",
	       expected == FAULT_UD ? "#UD" : "#GP",
	       (fault_t)tr->result ? "another fault" : "none");
}

static void instruction(struct check *t)
{
	static const u64 flags[] = { 0, 0x8d5 };
	struct trace *tr = trace_open(t, PAGE_SIZE);

	expect_fault(tr, "a LOCK prefix", ptwrite_try_locked, 0, FAULT_UD);
	expect_fault(tr, "a 66 prefix", ptwrite_try_66, 0, FAULT_UD);
	expect_fault(tr, "a non-canonical address", ptwrite_try_memory, NOT_CANONICAL, FAULT_GP);
	check_case(t, "tracing off");
	EXPECT(t, !ptwrite_try(0), "PTWRITE faults, but should do nothing");
	check_case(t, "flags");
	for (size_t i = 0; i < COUNT(flags); i++) {
		trace_run(tr, TRACE_ALL_RINGS | RTIT_CTL_PTW_EN,
			  TABLE_WORKLOAD(ptwrite_flags, .arg = { (u64)&flags[i] }));
		EXPECT_HEX(t, tr->result, flags[i], "the arithmetic flags after PTWRITE");
	}
}

CHECK(instruction, "pt.ptwrite.instruction",
      "PTWRITE keeps the flags, faults on a bad prefix or address, and then gives no PTW",
      .unit = UNIT_PT, .needs = NEEDS | CAP_PT_MTC, .spec = SDM "vol. 2B, PTWRITE");
