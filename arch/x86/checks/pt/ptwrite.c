/* PTWRITE and the PTW packet. */
#include "arch/x86/pt/workloads.h"
#include "arch/x86/usermode.h"

#define SPEC SDM "vol. 3, 35.2.2 and 35.4.2.21"
#define NEEDS (CAP_PT | CAP_PTWRITE)
#define WITH_FUP (RTIT_CTL_PTW_EN | RTIT_CTL_FUP_ON_PTW)

#define OPERAND_BYTES 96
#define FORMS 20
#define BURST 256
#define NOT_CANONICAL BIT(63)

/* Fills the operands with zeros, with ones, or for any other round at random. */
static u8 *operands(struct check *t, u64 round)
{
	u64 *values = check_alloc(t, OPERAND_BYTES, 64), state = t->seed + round;

	for (size_t i = 0; i < OPERAND_BYTES / sizeof(*values); i++)
		values[i] = round < 2 ? 0 - round : random_next(&state);
	return (u8 *)values;
}

static void trace_forms(struct trace *tr, u64 ctl, const u8 *values)
{
	struct follower f;

	trace_run(tr, ctl, ptwrite_forms, (u64)values, 0, 0);
	follow_start(&f, tr);
	follow_call(&f, ptwrite_forms);
	follow_ptwrite_forms(&f, values);
	follow_return(&f);
	follow_end(&f);
}

/* Traces every form with `feature` set, and then, as the control, with it clear. */
static void compare_forms(struct check *t, u64 ctl, u64 feature, u64 rounds)
{
	struct trace *tr = trace_open(t, PAGE_SIZE);

	for (u64 round = 4 - rounds; round < 4; round++) {
		check_step(t, "round", round);
		trace_forms(tr, ctl | feature, operands(t, round));
		EXPECT_EQ(t, trace_count(tr, PKT_PTW), FORMS);
	}
	check_case(t, "control");
	trace_forms(tr, ctl, operands(t, 2));
}

static void payloads(struct check *t)
{
	compare_forms(t, TRACE_BRANCHES, RTIT_CTL_PTW_EN, 4);
}

CHECK(payloads, "pt.ptwrite.payloads",
      "Each PTWRITE of 4 or 8 bytes, from a register or memory, gives one PTW; none without PTWEn",
      .unit = UNIT_PT, .needs = NEEDS, .spec = SPEC);

static void fup(struct check *t)
{
	compare_forms(t, TRACE_BRANCHES | RTIT_CTL_PTW_EN, RTIT_CTL_FUP_ON_PTW, 1);
}

CHECK(fup, "pt.ptwrite.fup", "With FUPonPTW, and only then, each PTW has a FUP at that PTWRITE",
      .unit = UNIT_PT, .needs = NEEDS, .spec = SPEC);

static void no_branch(struct check *t)
{
	compare_forms(t, TRACE_ALL_RINGS, RTIT_CTL_PTW_EN, 1);
	check_case(t, "FUPonPTW");
	compare_forms(t, TRACE_ALL_RINGS, WITH_FUP, 1);
}

CHECK(no_branch, "pt.ptwrite.nobranch", "PTW and its FUP still come with BranchEn clear",
      .unit = UNIT_PT, .needs = NEEDS | CAP_PT_MTC, .spec = SPEC);

static void order(struct check *t)
{
	static const u64 features[] = { RTIT_CTL_PTW_EN, WITH_FUP };
	struct trace *tr = trace_open(t, KIB(32));
	struct follower f;

	for (size_t i = 0; i < COUNT(features); i++) {
		check_case(t, "CTL bits 0x%llx", features[i]);
		trace_walk(tr, TRACE_BRANCHES | features[i], BURST);
	}
	check_case(t, "control");
	trace_run(tr, TRACE_BRANCHES, walk, t->seed, BURST, true);
	follow_start(&f, tr);
	follow_walk_call(&f, t->seed, BURST, true);
	follow_end(&f);
}

CHECK(order, "pt.ptwrite.order",
      "In a long loop, each PTW keeps its place among the branches and across PSB+",
      .unit = UNIT_PT, .needs = NEEDS, .spec = SPEC);

static void filter_by_ring(struct trace *tr, u64 rings)
{
	const struct user_call call = { walk, { tr->check->seed, 8, true } };
	struct follower f;

	check_case(tr->check, "ring 3, CTL bits 0x%llx", rings);
	trace_run(tr, rings | RTIT_CTL_BRANCH_EN | WITH_FUP, usermode_call, (u64)&call, 0, 0);
	follow_start(&f, tr);
	follow_user_walk_call(&f, call.arg[0], call.arg[1], true);
	follow_end(&f);
}

static void filtered(struct check *t)
{
	const u64 ctl = TRACE_BRANCHES | WITH_FUP | RTIT_CTL_ADDR_FILTER(0);
	const u8 *values = operands(t, 2);
	struct trace *tr = trace_open(t, PAGE_SIZE);

	usermode_open(t);
	filter_by_ring(tr, RTIT_CTL_USER);
	filter_by_ring(tr, RTIT_CTL_OS);
	check_case(t, "ring 0, OS clear");
	trace_forms(tr, RTIT_CTL_USER | RTIT_CTL_BRANCH_EN | WITH_FUP, values);
	if (!rtit_ranges(caps_of(t)))
		return;
	check_case(t, "inside an address range");
	tr->range[0] = (struct range){ (u64)ptwrite_forms, (u64)ptwrite_forms_end };
	trace_forms(tr, ctl, values);
	check_case(t, "outside an address range");
	tr->range[0] = (struct range){ (u64)tour_first, (u64)tour_last };
	trace_forms(tr, ctl, values);
}

CHECK(filtered, "pt.ptwrite.filtered",
      "PTWRITE works in ring 3, and gives nothing in a ring or range that is filtered out",
      .unit = UNIT_PT, .needs = NEEDS, .spec = SPEC);

static void expect_fault(struct trace *tr, const char *name, fault_t (*attempt)(u64), u64 operand,
			 fault_t expected)
{
	struct check *t = tr->check;
	fault_t fault;

	check_case(t, "%s", name);
	fault = (fault_t)trace_run(tr, TRACE_ALL_RINGS | RTIT_CTL_PTW_EN, attempt, operand, 0, 0);
	EXPECT_HEX(t, fault, expected);
	EXPECT_EQ(t, trace_count(tr, PKT_PTW), expected == FAULT_NONE);
}

static void instruction(struct check *t)
{
	static const u64 flags[] = { 0, 0x8d5 };
	struct trace *tr = trace_open(t, PAGE_SIZE);
	struct follower f;

	expect_fault(tr, "LOCK prefix", ptwrite_try_locked, 0, FAULT_UD);
	expect_fault(tr, "66 prefix", ptwrite_try_66, 0, FAULT_UD);
	expect_fault(tr, "non-canonical operand", ptwrite_try_memory, NOT_CANONICAL, FAULT_GP);
	check_case(t, "tracing off");
	EXPECT_HEX(t, ptwrite_try(0), FAULT_NONE);
	check_case(t, "flags");
	for (size_t i = 0; i < COUNT(flags); i++) {
		u64 flags_after = trace_run(tr, TRACE_ALL_RINGS | RTIT_CTL_PTW_EN, ptwrite_flags,
					    flags[i], 0, 0);

		EXPECT_HEX(t, flags_after, flags[i]);
		follow_start(&f, tr);
		follow_call(&f, ptwrite_flags);
		follow_ptwrite(&f, (u64)ptwrite_flags_at, flags[i], 8);
		follow_to(&f, (u64)ptwrite_flags_ret);
		follow_return(&f);
		follow_end(&f);
	}
}

CHECK(instruction, "pt.ptwrite.instruction",
      "PTWRITE keeps the flags, faults on a bad prefix or address, and then gives no PTW",
      .unit = UNIT_PT, .needs = NEEDS | CAP_PT_MTC, .spec = SDM "vol. 2B, PTWRITE");
