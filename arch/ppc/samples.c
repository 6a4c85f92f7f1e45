#include "arch/ppc/samples.h"
#include "arch/ppc/asm.h"
#include "arch/ppc/workload.h"

#define INSTRUCTION_SIZE 4
#define GROUP_INSTRUCTIONS 3

static struct sample_finding at_fault(const char *fault, u64 expected, u64 observed)
{
	return (struct sample_finding){ true, KIND_FRAME, fault, expected, observed };
}

static bool is_ours(const struct sample_truth *truth, u64 address)
{
	return address % INSTRUCTION_SIZE == 0 &&
	       ((address >= truth->begin && address < truth->end) ||
		(address >= truth->loop && address < truth->loop_end) ||
		address == VECTOR_SYSTEM_CALL);
}

/* Also gives the address that a load or store uses. */
static enum kind kind_at(const struct sample_truth *truth, u64 address, u64 *data)
{
	u64 index = (address - truth->loop) / INSTRUCTION_SIZE, group = index / GROUP_INSTRUCTIONS;

	if (address < truth->loop || address >= truth->loop_end)
		return KIND_FRAME;
	if (group >= LOOP_GROUPS || index % GROUP_INSTRUCTIONS > 1)
		return KIND_OTHER;
	*data = truth->base +
		(index % GROUP_INSTRUCTIONS ? STORE_OFFSET(group) : LOAD_OFFSET(group));
	return index % GROUP_INSTRUCTIONS ? KIND_STORE : KIND_LOAD;
}

struct sample_finding sample_judge(const struct model *model, const struct sample_truth *truth,
				   const struct power_sample *sample)
{
	bool flags_unreliable = model->quirks & QUIRK_SAMPLE_FLAGS;

	if (!sample->valid || (flags_unreliable && !sample->instruction))
		return (struct sample_finding){ .valid = false };
	if (!is_ours(truth, sample->instruction))
		return at_fault("SIAR is not an instruction of the workload", truth->loop,
				sample->instruction);

	u64 data = 0;
	enum kind kind = kind_at(truth, sample->instruction, &data);
	bool accesses = kind == KIND_LOAD || kind == KIND_STORE;
	bool typed_access = sample->type == POWER_TYPE_LOAD || sample->type == POWER_TYPE_STORE;
	enum power_type type = !accesses	   ? POWER_TYPE_NONE
			       : kind == KIND_LOAD ? POWER_TYPE_LOAD
						   : POWER_TYPE_STORE;
	bool user = truth->user && kind != KIND_FRAME;

	/* The frame has no load or store while the PMU runs, but may have on the wrong path. */
	if (kind != KIND_FRAME && sample->data_valid && !accesses)
		return at_fault("SDAR is flagged valid for an instruction that has no data address",
				0, sample->data);
	if (accesses && sample->data_valid && sample->data != data)
		return at_fault("SDAR is not the address that the instruction at SIAR used", data,
				sample->data);
	if (model->generation >= POWER8 && (accesses || typed_access) && sample->type != type)
		return at_fault("SIER's type is not that of the instruction at SIAR", type,
				sample->type);
	/* Earlier generations promise only an instruction that was in flight near the alert. */
	if (model->generation >= POWER8 && !(truth->kinds & KIND(kind)))
		return at_fault("SIAR is of a kind that the event or sampling mode excludes",
				truth->loop, sample->instruction);
	if (sample->has_privilege && !flags_unreliable && sample->user != user)
		return at_fault("the sampled MSR[PR] is wrong", user, sample->user);
	if (sample->has_privilege && !flags_unreliable && sample->hypervisor != truth->hypervisor)
		return at_fault("the sampled MSR[HV] is wrong", truth->hypervisor,
				sample->hypervisor);
	return (struct sample_finding){ .valid = true, .kind = kind };
}
