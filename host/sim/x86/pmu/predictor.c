#include "host/sim/x86/pmu/predictor.h"

#include "host/sim/x86/pmu/events.h"

/* Four bits of the path stand for each conditional or indirect branch. */
#define PATH_BITS 4

/* Under --vary, another branch or the other thread has now and then taken the entry. */
#define EVICTED_ONE_IN 1024

static bool misses_target(struct predictor *bp, const struct x86_step *step)
{
	const uint64_t key = sim_mix(step->ip ^ sim_mix(bp->path));
	struct prediction *by_path = &bp->by_path[key % SIM_COUNT(bp->by_path)];
	struct prediction *last = &bp->by_address[step->ip % SIM_COUNT(bp->by_address)];
	uint64_t predicted = step->ip + step->insn->length;

	if (by_path->key == key)
		predicted = by_path->target;
	else if (last->key == step->ip)
		predicted = last->target;
	if (predicted != step->next)
		*by_path = (struct prediction){ key, step->next };
	*last = (struct prediction){ step->ip, step->next };
	bp->path = bp->path << PATH_BITS |
		   ((sim_mix(step->next) << 1 | step->taken) & SIM_MASK(PATH_BITS));
	return predicted != step->next;
}

static void push_return(struct predictor *bp, uint64_t address)
{
	bp->returns[++bp->top % SIM_COUNT(bp->returns)] = address;
	bp->depth = MIN(bp->depth + 1, (unsigned int)SIM_COUNT(bp->returns));
}

/* A return whose call was not seen is taken to be predicted. */
static bool misses_return(struct predictor *bp, uint64_t target)
{
	if (!bp->depth)
		return false;
	bp->depth--;
	return bp->returns[bp->top-- % SIM_COUNT(bp->returns)] != target;
}

uint32_t predictor_step(struct predictor *bp, struct sim_core *core, const struct x86_step *step)
{
	static const uint32_t kinds[] = {
		[X86_CONDITIONAL] = EV_TAKEN,
		[X86_JUMP] = EV_JUMP,
		[X86_CALL] = EV_CALL,
		[X86_JUMP_INDIRECT] = EV_JUMP_INDIRECT,
		[X86_CALL_INDIRECT] = EV_CALL_INDIRECT,
		[X86_RETURN] = EV_RETURN,
		[X86_FAR] = EV_FAR,
		[X86_IRET] = EV_FAR,
		[X86_INT] = 0,
	};
	const uint32_t kind = kinds[step->insn->branch];
	bool missed = false;

	if (kind == EV_CALL_INDIRECT || (kind == EV_CALL && step->insn->displacement))
		push_return(bp, step->ip + step->insn->length);
	if (kind & (EV_TAKEN | EV_JUMP_INDIRECT | EV_CALL_INDIRECT))
		missed = misses_target(bp, step) || vary_one_in(core, EVICTED_ONE_IN);
	else if (kind == EV_RETURN)
		missed = misses_return(bp, step->next);
	return (kind == EV_TAKEN && !step->taken ? EV_NOT_TAKEN : kind) |
	       (missed ? EV_MISPREDICT : 0);
}
