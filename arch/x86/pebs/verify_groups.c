/* The parts of a record that are off the fast path of verify.c. */
#include "arch/x86/pebs/verify_internal.h"

#define LBR_TYPE BITS(59, 56)
#define LBR_TYPE_CONDITIONAL 0
#define LBR_TYPE_JUMP 2
#define SNAPSHOT_SKID 8 /* another counter is read while instructions are still retiring */

bool judge_complain(struct wrong *wrong, const char *what)
{
	*wrong = (struct wrong){ .what = what, .index = -1 };
	return false;
}

bool judge_blame(struct wrong *wrong, enum wrong_kind kind)
{
	wrong->kind = kind;
	return false;
}

bool judge_wrong(struct wrong *wrong, const char *what, int index, u64 observed, u64 low, u64 high)
{
	*wrong = (struct wrong){ WRONG_OTHER, what, index, observed, low, high, true, 0 };
	return false;
}

bool judge_wrong_register(const struct truth *truth, const struct pebs_record *record,
			  struct place place, struct wrong *wrong)
{
	for (unsigned reg = 0; reg < PEBS_GPRS; reg++) {
		unsigned word = pebs_gpr_place(truth->format, reg);
		u64 expected = pair_word(place.state->gprs, word) +
			       place.iteration * pair_word(truth->model->strides, word);

		if (!JUDGE(wrong, pebs_gpr_name(reg), -1, pebs_word(record, PEBS_AT_GPRS, word),
			   expected))
			break;
	}
	return false;
}

static bool judge_xmm(const struct model *model, const struct pebs_record *record,
		      struct place place, struct wrong *wrong)
{
	const u64 *start = model->job->xmm, *stride = start + PEBS_XMM_WORDS - 2;
	u16 changing = model->sites[model->count - 1].xmm_done;

	for (size_t word = 0; word < PEBS_XMM_WORDS; word++) {
		u64 additions = (changing >> word / 2 & 1) * place.iteration +
				(place.state->xmm_done >> word / 2 & 1);

		if (!JUDGE(wrong,
			   word % 2 ? "the high half of XMM register"
				    : "the low half of XMM register",
			   (int)word / 2, pebs_word(record, PEBS_AT_XMM, word),
			   start[word] + additions * stride[word % 2]))
			return false;
	}
	return true;
}

static bool judge_lbr(const struct truth *truth, const struct pebs_record *record,
		      struct place place, struct wrong *wrong)
{
	const struct model *model = truth->model;
	unsigned taken = place.state->so_far[HAPPENS_BRANCH];

	/* How many empty entries architectural PEBS writes is not documented. */
	if (!(truth->lbr_empty && truth->format == PEBS_FORMAT_ARCH) &&
	    !JUDGE(wrong, "the number of LBR entries", -1, record->lbr_entries, truth->lbr_entries))
		return false;
	for (int i = 0; i < (int)record->lbr_entries; i++) {
		taken = (taken ? taken : model->per_iteration[HAPPENS_BRANCH]) - 1;

		const struct site *branch = &model->sites[model->branches[taken]];
		size_t word = PEBS_LBR_WORDS * (size_t)i;
		u64 info = pebs_word(record, PEBS_AT_LBR, word + 2);
		u64 type = branch->kind == STEP_JUMP ? LBR_TYPE_JUMP : LBR_TYPE_CONDITIONAL;

		if (!JUDGE(wrong, "the source of LBR entry", i,
			   pebs_word(record, PEBS_AT_LBR, word),
			   truth->lbr_empty ? 0 : branch->ip) ||
		    !JUDGE(wrong, "the target of LBR entry", i,
			   pebs_word(record, PEBS_AT_LBR, word + 1),
			   truth->lbr_empty ? 0 : branch->next))
			return false;
		if (truth->lbr_empty
			    ? !JUDGE(wrong, "the information of LBR entry", i, info, 0)
			    : truth->lbr_types && !JUDGE(wrong, "the branch type of LBR entry", i,
							 FIELD_GET(LBR_TYPE, info), type))
			return false;
	}
	return true;
}

static bool judge_snapshot(const struct truth *truth, const struct pebs_record *record,
			   struct place place, struct wrong *wrong)
{
	u64 instructions =
		place.iteration * truth->model->count + place.state->so_far[HAPPENS_INSTRUCTION];

	if (!JUDGE(wrong, "the counters in the snapshot", -1,
		   pebs_word(record, PEBS_AT_SNAPSHOT, 0), truth->snapshot_counters) ||
	    !JUDGE(wrong, "the metrics in the snapshot", -1,
		   (u32)pebs_word(record, PEBS_AT_SNAPSHOT, 1), 0))
		return false;
	for (size_t i = 0; i < pebs_count_bits(truth->snapshot_counters); i++) {
		u64 value = pebs_word(record, PEBS_AT_SNAPSHOT, 2 + i);
		u64 low = truth->snapshots[i].base, high = low;

		if (truth->snapshots[i].counting) {
			low += instructions - SNAPSHOT_SKID;
			high += instructions + truth->snapshot_overhead;
			high += place.told ? 0 : truth->streams[0].period; /* inferred too early */
		}
		if (!JUDGE_RANGE(wrong, "snapshot value", (int)i, value, low, high))
			return false;
	}
	return true;
}

bool judge_groups(const struct truth *truth, const struct pebs_record *record, struct place place,
		  struct wrong *wrong)
{
	return (!(record->has & PEBS_XMM) || judge_xmm(truth->model, record, place, wrong)) &&
	       (!(record->has & PEBS_LBR) || judge_lbr(truth, record, place, wrong)) &&
	       (!(record->has & PEBS_SNAPSHOT) || judge_snapshot(truth, record, place, wrong));
}
