#include "arch/x86/workloads/sample_loop_state.h"

#define FLAG_CARRY 0x001U
#define FLAG_PARITY 0x004U
#define FLAG_ADJUST 0x010U
#define FLAG_ZERO 0x040U
#define FLAG_SIGN 0x080U
#define FLAG_OVERFLOW 0x800U

#define XMM_STRIDE 15

static u8 raised_by(enum step_kind kind)
{
	bool branch = kind == STEP_JUMP || kind == STEP_BRANCH;
	bool load = kind == STEP_LOAD || kind == STEP_LOCKED;
	bool store = kind == STEP_STORE || kind == STEP_LOCKED;

	return (u8)(1 << HAPPENS_INSTRUCTION | branch << HAPPENS_BRANCH | load << HAPPENS_LOAD |
		    store << HAPPENS_STORE);
}

u32 loop_happenings(const struct loop *loop, enum happening kind)
{
	u32 count = 0;

	for (size_t i = 0; i < loop->count; i++)
		count += raised_by(loop->steps[i].kind) >> kind & 1;
	return count;
}

static u16 flags_of_difference(u32 a, u32 b)
{
	u32 result = (a - b) & UINT8_MAX;

	return (u16)((a < b ? FLAG_CARRY : 0) | (__builtin_parity(result) ? 0 : FLAG_PARITY) |
		     ((a ^ b ^ result) & FLAG_ADJUST) | (result ? 0 : FLAG_ZERO) |
		     (result & FLAG_SIGN) |
		     ((a ^ b) & (a ^ result) & FLAG_SIGN ? FLAG_OVERFLOW : 0));
}

void model_init(struct model *model)
{
	for (u32 al = 0; al <= UINT8_MAX; al++)
		model->compare_flags[al] = flags_of_difference(al, LOOP_BYTE);
}

void model_seed(struct loop_job *job, const struct loop *loop, u64 iterations, u64 stack,
		u64 pointer, u64 *random)
{
	for (size_t i = 0; i < PEBS_GPRS; i++)
		job->gprs[i] = random_next(random);
	for (size_t i = 0; i < PEBS_XMM_WORDS; i++)
		job->xmm[i] = random_next(random);
	job->gprs[LOOP_COUNT] = -iterations;
	job->gprs[LOOP_STACK] = stack;
	job->gprs[LOOP_POINTER] = pointer;
	job->xmm[2 * XMM_STRIDE] = 1; /* so that XMM0 tells the iteration */
	job->code = loop_code(loop);
}

/* A model and the instruction that it has come to. */
struct walk {
	struct model *model;
	struct site now;
	u8 place[PEBS_GPRS];
};

static u64 value_of(const struct walk *w, unsigned reg)
{
	return pair_word(w->now.gprs, w->place[reg]);
}

static void set_flags(struct walk *w, unsigned reg, u64 bias, u16 from_compare, u16 constant)
{
	w->now.source = (u16)(value_of(w, reg) + bias);
	w->now.source_stride = (u16)pair_word(w->model->strides, w->place[reg]);
	w->now.from_compare = from_compare;
	w->now.from_ah = 0;
	w->now.constant_flags = constant;
}

/* RCX is negative, and only its parity varies. */
static void close_loop(struct walk *w)
{
	set_flags(w, LOOP_COUNT, LOOP_BYTE, FLAG_PARITY, FLAG_SIGN);
}

static void execute(struct walk *w, const struct loop_step *step)
{
	struct site *now = &w->now;

	now->address = value_of(w, LOOP_POINTER) + step->operand;
	switch (step->kind) {
	case STEP_ADD:
		now->gprs[w->place[step->reg] / 2][w->place[step->reg] % 2] += step->operand;
		break;
	case STEP_XMM:
		now->xmm_done |= (u16)BIT(step->reg);
		break;
	case STEP_LOAD:
	case STEP_COMPARE:
		set_flags(w, LOOP_RAX, 0, ARITHMETIC_FLAGS, 0);
		break;
	case STEP_LOCKED:
		set_flags(w, LOOP_RAX, 0, 0, flags_of_difference(LOOP_BYTE, 0));
		break;
	case STEP_SAHF:
		now->from_compare = FLAG_OVERFLOW;
		now->from_ah = ARITHMETIC_FLAGS & ~FLAG_OVERFLOW;
		break;
	case STEP_CLOSE:
		close_loop(w);
		break;
	}
	now->kind = step->kind;
	now->raises = raised_by(step->kind);
	for (size_t kind = 0; kind < HAPPENINGS; kind++)
		if (now->raises & BIT(kind))
			now->so_far[kind]++;
}

void model_build(struct model *model, const struct loop *loop, const struct loop_job *job,
		 unsigned format)
{
	struct walk w = { .model = model };

	model->job = job;
	model->code = job->code;
	model->iterations = -job->gprs[LOOP_COUNT];
	model->count = loop->count;
	model->closing = loop->closing;
	memset(model->site_at, 0, sizeof(model->site_at));
	for (unsigned reg = 0; reg < PEBS_GPRS; reg++) {
		w.place[reg] = (u8)pebs_gpr_place(format, reg);
		w.now.gprs[w.place[reg] / 2][w.place[reg] % 2] = job->gprs[reg];
	}
	for (const struct loop_step *step = loop->steps; step < loop->steps + loop->count; step++)
		if (step->kind == STEP_ADD)
			model->strides[w.place[step->reg] / 2][w.place[step->reg] % 2] =
				step->operand;
	model->pointer_stride = pair_word(model->strides, w.place[LOOP_POINTER]);

	close_loop(&w);
	for (u8 i = 0; i < loop->count; i++) {
		const struct loop_step *step = &loop->steps[i];

		execute(&w, step);
		w.now.ip = job->code + step->offset;
		w.now.next = job->code + (i + 1 < loop->count ? step[1].offset : 0);
		model->sites[i] = w.now;
		model->site_at[step->offset] = i + 1;
		if (w.now.raises & BIT(HAPPENS_BRANCH))
			model->branches[w.now.so_far[HAPPENS_BRANCH] - 1] = i;
	}
	memcpy(model->per_iteration, w.now.so_far, HAPPENINGS);
}
