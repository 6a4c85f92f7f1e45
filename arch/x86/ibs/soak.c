#include "arch/x86/ibs/soak.h"
#include "arch/x86/ibs/unit.h"
#include "arch/x86/ibs/window.h"
#include "arch/x86/workloads/branch_script.h"
#include "arch/x86/workloads/single_ops.h"

#define BATCHES 16
#define BATCH_RUNS 16
#define PASSES 16
#define SCRIPT_LENGTH 48

bool ibs_soak_usable(const struct check *t)
{
	return has(t, CAP_IBS_ANY_OP);
}

/* Each has some 400 instructions or more. */
static struct workload random_workload(struct ibs *ibs, struct window *window, u32 *script)
{
	const enum chain_layout layout =
		(enum chain_layout)ibs_random(ibs, CHAIN_HOT, CHAIN_ALL_PAGES);
	const u64 dice = random_next(&ibs->random), offset = ibs_random(ibs, 0, KIB(8)) * 16;

	switch (ibs_random(ibs, 0, 4)) {
	case 0:
		return assorted_loop((dice & 1 ? window->small : window->large) + offset, PASSES,
				     dice);
	case 1:
		return conditional_loop(PASSES, dice);
	case 2:
		return data_chain(window_lay_chain(window, layout, false, &ibs->random), 320);
	case 3:
		return code_chain(window_lay_chain(window, layout, true, &ibs->random), 128);
	default:
		script_plan(script, SCRIPT_LENGTH, SCRIPT_PLAIN_STEPS, &ibs->random);
		return script_workload(script, NULL);
	}
}

void ibs_soak_round(struct check *t, u64 *random)
{
	if (!ibs_soak_usable(t))
		return;

	struct ibs *ibs = ibs_open(t);
	struct window *window = window_open(t, random);
	u32 *script = check_reserve(t, (SCRIPT_LENGTH + 1) * sizeof(*script), sizeof(*script));

	check_case(t, "IBS");
	ibs->random = random_next(random);
	ibs->arg = window;
	for (unsigned batch = 0; batch < BATCHES; batch++) {
		const struct workload w = random_workload(ibs, window, script);
		const u64 cold = ibs_random(ibs, 0, 3);

		ibs->prepare = cold == 0 ? window_flush_chain : cold == 1 ? window_flush_tlb : NULL;
		for (unsigned run = 0; run < BATCH_RUNS; run++) {
			const u64 flags = ibs_random(ibs, 0, 3) ? IBS_OP_BY_OPS : 0;

			check_step(t, "run", batch * BATCH_RUNS + run);
			if (has(t, CAP_IBS_FETCH) && run % 4 == 0)
				ibs_take(ibs, IBS_FETCH,
					 ibs_fetch_control(16 * ibs_random(ibs, 1, 4), 0), &w);
			else
				ibs_take(ibs, IBS_OP,
					 ibs_op_control(ibs_random(ibs, 16, 300), flags), &w);
		}
	}
	REQUIRE_RANGE(t, ibs->verified, BATCHES * BATCH_RUNS / 4, BATCHES * BATCH_RUNS,
		      "the number of samples from %u runs", BATCHES * BATCH_RUNS);
	t->verified[VERIFIED_RECORDS] += ibs->verified;
}
