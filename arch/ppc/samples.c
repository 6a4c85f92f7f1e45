#include "arch/ppc/samples.h"
#include "arch/ppc/asm.h"

#define INSTRUCTION_SIZE 4

static bool is_ours(const struct sample_truth *truth, u64 address)
{
	return address % INSTRUCTION_SIZE == 0 &&
	       ((address >= truth->begin && address < truth->end) ||
		(address >= truth->loop && address < truth->loop_end) ||
		address == VECTOR_SYSTEM_CALL);
}

/* Also gives the address that a load or store uses. */
static unsigned int kind_at(const struct sample_truth *truth, u64 address, u64 *data)
{
	if (address < truth->loop || address >= truth->loop_end)
		return KIND_FRAME;

	const struct loop_instruction *instruction =
		&truth->instructions[(address - truth->loop) / INSTRUCTION_SIZE];

	*data = truth->base + instruction->offset;
	return instruction->kind;
}

static bool is_access(unsigned int kind)
{
	return kind == KIND_LOAD || kind == KIND_STORE;
}

static const char *kind_name(unsigned int kind)
{
	static const char *const names[KIND_COUNT] = {
		[KIND_LOAD] = "a load",
		[KIND_STORE] = "a store",
		[KIND_BRANCH] = "a branch",
		[KIND_UNTAKEN] = "a branch that was not taken",
	};

	return names[kind] ? names[kind] : "no load or store";
}

static bool judge_data(unsigned int kind, u64 data, const struct power_sample *sample,
		       struct mismatch *m)
{
	/* The frame has no load or store while the PMU runs, but may have on the wrong path. */
	if (!sample->data_valid || kind == KIND_FRAME)
		return true;
	if (!is_access(kind))
		return mismatch_say(
			m, 0,
			"SDAR 0x%llx is flagged valid, but the instruction at SIAR 0x%llx "
			"has no data address",
			sample->data, sample->instruction);
	if (sample->data == data)
		return true;
	mismatch_say(m, 0, "SDAR is not the address that the instruction at SIAR 0x%llx used",
		     sample->instruction);
	return mismatch_values(m, sample->data, data, data, true);
}

static bool judge_kind(unsigned int kind, unsigned int kinds, const struct power_sample *sample,
		       struct mismatch *m)
{
	unsigned int claimed = sample->type == POWER_TYPE_LOAD	  ? KIND_LOAD
			       : sample->type == POWER_TYPE_STORE ? KIND_STORE
								  : KIND_OTHER;

	if (claimed != (is_access(kind) ? kind : KIND_OTHER))
		return mismatch_say(m, 0,
				    "SIER's type says %s, but the instruction at SIAR 0x%llx is %s",
				    kind_name(claimed), sample->instruction, kind_name(kind));
	if (!(kinds & KIND(kind)))
		return mismatch_say(m, 0,
				    "the instruction at SIAR 0x%llx is %s, which the event or "
				    "MMCRA's eligibility field excludes",
				    sample->instruction, kind_name(kind));
	return true;
}

static bool judge_privilege(const struct sample_truth *truth, const struct power_sample *sample,
			    struct mismatch *m)
{
	/* The PR flag can be out of step with SIAR on the way into and out of problem state. */
	bool in_body = sample->instruction - truth->loop < LOOP_INSTRUCTIONS * INSTRUCTION_SIZE;
	bool wrong_pr = sample->user != truth->user && (in_body || !truth->user);
	bool observed = wrong_pr ? sample->user : sample->hypervisor;

	if (!sample->has_privilege || (!wrong_pr && sample->hypervisor == truth->hypervisor))
		return true;
	mismatch_say(m, 0, "the MSR[%s] recorded with the sample at SIAR 0x%llx is wrong",
		     wrong_pr ? "PR" : "HV", sample->instruction);
	return mismatch_values(m, observed, !observed, !observed, false);
}

struct sample_finding sample_judge(const struct model *model, const struct sample_truth *truth,
				   const struct power_sample *sample)
{
	struct sample_finding finding = { .valid = true };
	struct mismatch *m = &finding.mismatch, excused = { 0 };
	u64 data = 0;

	if (!sample->valid || (model->quirks & QUIRK_SAMPLE_FLAGS && !sample->instruction))
		return (struct sample_finding){ .valid = false };
	finding.kind = kind_at(truth, sample->instruction, &data);
	if (!is_ours(truth, sample->instruction)) {
		mismatch_say(m, 0, "SIAR is not the address of an instruction of the workload");
		mismatch_values(m, sample->instruction, truth->loop,
				truth->loop_end - INSTRUCTION_SIZE, true);
		return finding;
	}
	if (!truth->continuous && finding.kind != KIND_CACHE) {
		if (!judge_data(finding.kind, data, sample, m))
			return finding;
		/* Earlier generations promise only an instruction that was in flight near the
		 * alert. */
		if (model->generation >= POWER8 &&
		    !judge_kind(finding.kind, truth->kinds, sample, m))
			return finding;
	}
	if (model->quirks & QUIRK_PRIVILEGE)
		finding.wrong_privilege = !judge_privilege(truth, sample, &excused);
	else
		judge_privilege(truth, sample, m);
	return finding;
}
