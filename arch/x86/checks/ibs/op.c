/* What an op sample says of its instruction. */
#include "arch/x86/ibs/batch.h"
#include "arch/x86/ibs/window.h"
#include "arch/x86/workloads/single_ops.h"

#define SPEC APM "13.3.3 and 13.3.4"
#define PASSES 12
#define LEAST_RUNS 600
#define MOST_RUNS 4000

/* The matcher judges a field only where the sample gives it. So each must be seen given. */
enum sighting {
	SEEN_TAKEN,
	SEEN_NOT_TAKEN,
	SEEN_RETURN,
	SEEN_TARGET,
	SEEN_LOAD,
	SEEN_STORE,
	SEEN_LOCKED,
	SEEN_LINEAR,
	SEEN_PHYSICAL,
	SEEN_WIDTH,
	SIGHTINGS
};

static const char *const sighting_names[SIGHTINGS] = {
	[SEEN_TAKEN] = "a taken branch",
	[SEEN_NOT_TAKEN] = "a branch that was not taken",
	[SEEN_RETURN] = "a return (IbsOpReturn)",
	[SEEN_TARGET] = "a branch target (IbsBrTarget)",
	[SEEN_LOAD] = "a load",
	[SEEN_STORE] = "a store",
	[SEEN_LOCKED] = "a locked access (IbsDcLockedOp)",
	[SEEN_LINEAR] = "a valid linear address (IbsDcLinAddrValid)",
	[SEEN_PHYSICAL] = "a valid physical address (IbsDcPhyAddrValid)",
	[SEEN_WIDTH] = "the width of an access (IbsOpMemWidth)",
};

static u64 sight(enum sighting sighting, u64 condition)
{
	return condition ? BIT(sighting) : 0;
}

static u64 sightings_of(const struct ibs *ibs)
{
	const struct ibs_sample *s = &ibs->sample;
	const enum op_kind kind = ibs->place.kind;

	if (kind == OP_LOAD || kind == OP_STORE)
		return sight(SEEN_LOAD, s->data3 & IBS_DATA3_LOAD) |
		       sight(SEEN_STORE, s->data3 & IBS_DATA3_STORE) |
		       sight(SEEN_LOCKED, s->data3 & IBS_DATA3_LOCKED) |
		       sight(SEEN_LINEAR, s->data3 & IBS_DATA3_LINEAR_VALID) |
		       sight(SEEN_PHYSICAL, s->data3 & IBS_DATA3_PHYSICAL_VALID) |
		       sight(SEEN_WIDTH, ibs_width(s));
	if (!op_is_branch(kind) || !(s->data & IBS_DATA_BRANCH))
		return 0;
	return BIT(kind == OP_NOT_TAKEN ? SEEN_NOT_TAKEN : SEEN_TAKEN) |
	       sight(SEEN_RETURN, kind == OP_RETURN) | sight(SEEN_TARGET, s->target);
}

static void content(struct check *t)
{
	struct ibs *ibs = ibs_open(t);
	const struct window *window = window_open(t, &ibs->random);
	u64 missing = BIT(SIGHTINGS) - 1, run, in_workload = 0;

	missing &= ~(sight(SEEN_TARGET, !has(t, CAP_IBS_TARGET)) |
		     sight(SEEN_WIDTH, !(ibs->header & IBS_HEADER_ZEN)));
	for (run = 0; run < LEAST_RUNS || (missing && run < MOST_RUNS); run++) {
		const u64 data =
			(run % 2 ? window->small : window->large) +
			16 * ibs_random(ibs, 0, (WINDOW_SIZE - PASSES * ASSORTED_BYTES) / 16);
		const struct workload w = assorted_loop(data, PASSES, random_next(&ibs->random));
		const u64 position = ibs_random(ibs, 16, PASSES * ASSORTED_INSTRUCTIONS / 2);

		check_step(t, "run", run);
		if (!ibs_take(ibs, IBS_OP, ibs_op_control(position, run % 5 ? IBS_OP_BY_OPS : 0),
			      &w))
			continue;
		in_workload += ibs->place.in_workload;
		missing &= ~sightings_of(ibs);
	}
	check_case(t, "%llu runs", run);
	check_measured(t, "%llu samples verified", in_workload);
	REQUIRE_RANGE(t, in_workload, run / 4, run, "the number of samples of the workload");
	for (unsigned i = 0; i < SIGHTINGS; i++)
		EXPECT(t, !(missing >> i & 1),
		       "no sample showed %s, which each pass of the loop has", sighting_names[i]);
}

CHECK(content, "ibs.op.content",
      "Each sample's address, branch flags, target, data addresses and width are those that ran",
      .unit = UNIT_IBS, .needs = CAP_IBS_ANY_OP, .spec = SPEC);

static bool is_conditional(const struct ibs *ibs)
{
	return ibs->place.kind <= OP_TAKEN;
}

static void mispredicts(struct check *t)
{
	struct ibs *ibs = ibs_open(t);
	struct ibs_batch b = { IBS_OP, conditional_loop(10, ~0ULL), .positions = { 16, 160 },
			       .wanted = is_conditional };

	for (unsigned random = 0; random < 2; random++) {
		check_case(t, "branches that are %s", random ? "taken at random" : "always taken");
		b.new_directions = random;
		ibs_batch_take(ibs, &b);
		EXPECT_SHARE(t, BATCH_COUNT(&b, data, IBS_DATA_MISPREDICTED, 1), random,
			     "the mispredict flag (IbsOpBrnMisp)");
	}
}

CHECK(mispredicts, "ibs.op.mispredict",
      "The mispredict flag is set for random branches, and clear for steady ones", .unit = UNIT_IBS,
      .needs = CAP_IBS_ANY_OP, .spec = SPEC);
