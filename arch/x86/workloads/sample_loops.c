/* What a run of a sample loop starts with, and what it does. */
#include "arch/x86/workloads/sample_loops.h"

#define XMM_STRIDE 15

/* The way into a loop and out of it. An access there is relative to its step's `reg`, one of: */
extern const struct loop loop_entry, loop_exit;
enum frame_base {
	AT_JOB,
	AT_JOB_VECTOR,
	AT_FIRST_RSP,
	AT_LAST_RSP
};

u8 loop_step_events(enum step_kind kind)
{
	bool branch = kind == STEP_JUMP || kind == STEP_BRANCH;
	bool load = kind == STEP_LOAD || kind == STEP_LOCKED;
	bool store = kind == STEP_STORE || kind == STEP_LOCKED;

	return (u8)(1 << LOOP_INSTRUCTIONS | branch << LOOP_BRANCHES | load << LOOP_LOADS |
		    store << LOOP_STORES);
}

u32 loop_events(const struct loop *loop, enum loop_event event)
{
	u32 count = 0;

	for (size_t i = 0; i < loop->count; i++)
		count += loop_step_events(loop->steps[i].kind) >> event & 1;
	return count;
}

void loop_job_seed(struct loop_job *job, const struct loop *loop, u64 iterations, u64 stack,
		   u64 pointer, u64 *random)
{
	*job = (struct loop_job){ .code = loop_code(loop), .loop = loop };
	for (size_t i = 0; i < LOOP_GPRS; i++)
		job->gprs[i] = random_next(random);
	for (size_t i = 0; i < LOOP_XMM_WORDS; i++)
		job->xmm[i] = random_next(random);
	job->gprs[LOOP_COUNT] = -iterations;
	job->gprs[LOOP_STACK] = stack;
	job->gprs[LOOP_POINTER] = pointer;
	job->xmm[2 * XMM_STRIDE] = 1; /* so that XMM0 tells the iteration */
}

static u64 step_ip(const struct loop *loop, size_t index)
{
	return loop_code(loop) + loop->steps[index].offset;
}

static void add_accesses(struct history *h, enum step_kind kind, u64 ip, u64 address, u32 size)
{
	if (loop_step_events(kind) & BIT(LOOP_LOADS))
		HISTORY_ADD(h, OP_LOAD, ip, ip, .detail = size, .value = address);
	if (loop_step_events(kind) & BIT(LOOP_STORES))
		HISTORY_ADD(h, OP_STORE, ip, ip, .detail = size, .value = address);
}

/* Returns the address of the last instruction, of which only the access has been added. */
static u64 replay_frame(const struct loop *part, const struct loop_job *job, struct history *h)
{
	const u64 bases[] = {
		[AT_JOB] = (u64)job,
		[AT_JOB_VECTOR] = (u64)job,
		[AT_FIRST_RSP] = job->gprs[LOOP_STACK],
		[AT_LAST_RSP] = job->gprs[LOOP_STACK] + loop_iterations(job),
	};

	for (size_t i = 0;; i++) {
		const struct loop_step *step = &part->steps[i];

		add_accesses(h, step->kind, step_ip(part, i),
			     bases[step->reg] + (u64)(s32)step->operand,
			     step->reg == AT_JOB_VECTOR ? 16 : 8);
		if (i + 1 == part->count)
			return step_ip(part, i);
		if (step->kind == STEP_BRANCH)
			HISTORY_ADD(h, OP_TAKEN, step_ip(part, i), step_ip(part, i + 1));
		else
			history_plain(h, 1);
	}
}

static void replay_iteration(const struct loop *loop, u64 *pointer, bool last, struct history *h)
{
	for (size_t i = 0; i < loop->count; i++) {
		const struct loop_step *step = &loop->steps[i];
		u64 ip = step_ip(loop, i);

		add_accesses(h, step->kind, ip, *pointer + step->operand, 1);
		if (step->kind == STEP_ADD && step->reg == LOOP_POINTER)
			*pointer += step->operand;
		if (step->kind == STEP_JUMP) {
			HISTORY_ADD(h, OP_JUMP, ip, step_ip(loop, i + 1));
		} else if (step->kind != STEP_BRANCH) {
			history_plain(h, 1);
		} else if (!last) {
			HISTORY_ADD(h, OP_TAKEN, ip, loop_code(loop));
		} else { /* its operand is its length */
			HISTORY_ADD(h, OP_NOT_TAKEN, ip, ip + step->operand);
			HISTORY_ADD(h, OP_JUMP, ip + step->operand, loop_code(&loop_exit));
		}
	}
}

static u64 replay(const struct workload *w, struct history *h)
{
	const struct loop_job *job = (const struct loop_job *)w->arg[0];
	u64 pointer = job->gprs[LOOP_POINTER];
	u64 jump = replay_frame(&loop_entry, job, h);

	HISTORY_ADD(h, OP_INDIRECT_JUMP, jump, job->code);
	for (u64 left = loop_iterations(job); left && !h->done; left--)
		replay_iteration(job->loop, &pointer, left == 1, h);
	return replay_frame(&loop_exit, job, h);
}

struct workload loop_workload(struct loop_job *job)
{
	return (struct workload){ .code = loop_run,
				  .arg = { (u64)job },
				  .replay = replay,
				  .exact = true,
				  .lists_accesses = true };
}
