#include "arch/x86/workloads/sample_loop_state.h"

#define FLAG_CARRY 0x001U
#define FLAG_PARITY 0x004U
#define FLAG_ADJUST 0x010U
#define FLAG_ZERO 0x040U
#define FLAG_SIGN 0x080U
#define FLAG_OVERFLOW 0x800U

static u16 flags_of_difference(u32 a, u32 b)
{
	u32 result = (a - b) & UINT8_MAX;

	return (u16)((a < b ? FLAG_CARRY : 0) | (__builtin_parity(result) ? 0 : FLAG_PARITY) |
		     ((a ^ b ^ result) & FLAG_ADJUST) | (result ? 0 : FLAG_ZERO) |
		     (result & FLAG_SIGN) |
		     ((a ^ b) & (a ^ result) & FLAG_SIGN ? FLAG_OVERFLOW : 0));
}

void loop_model_init(struct loop_model *model)
{
	for (u32 al = 0; al <= UINT8_MAX; al++)
		model->compare_flags[al] = flags_of_difference(al, LOOP_BYTE);
}

/* A model, as far as one instruction. */
struct builder {
	struct loop_model *model;
	struct loop_site now;
	u8 place[LOOP_GPRS];
};

static u64 value_of(const struct builder *b, unsigned reg)
{
	return pair_word(b->now.gprs, b->place[reg]);
}

static void set_flags(struct builder *b, unsigned reg, u64 bias, u16 from_compare, u16 constant)
{
	b->now.source = (u16)(value_of(b, reg) + bias);
	b->now.source_stride = (u16)pair_word(b->model->strides, b->place[reg]);
	b->now.from_compare = from_compare;
	b->now.from_ah = 0;
	b->now.constant_flags = constant;
}

/* CMP RCX, 0: RCX is negative, so only the parity flag varies, with its low byte. */
static void close_loop(struct builder *b)
{
	set_flags(b, LOOP_COUNT, LOOP_BYTE, FLAG_PARITY, FLAG_SIGN);
}

static void execute(struct builder *b, const struct loop_step *step)
{
	struct loop_site *now = &b->now;

	now->address = value_of(b, LOOP_POINTER) + step->operand;
	switch (step->kind) {
	case STEP_ADD:
		now->gprs[b->place[step->reg] / 2][b->place[step->reg] % 2] += step->operand;
		break;
	case STEP_XMM:
		now->xmm_done |= (u16)BIT(step->reg);
		break;
	case STEP_LOAD:
	case STEP_COMPARE:
		set_flags(b, LOOP_RAX, 0, ARITHMETIC_FLAGS, 0);
		break;
	case STEP_LOCKED:
		set_flags(b, LOOP_RAX, 0, 0, flags_of_difference(LOOP_BYTE, 0));
		break;
	case STEP_SAHF:
		now->from_compare = FLAG_OVERFLOW;
		now->from_ah = ARITHMETIC_FLAGS & ~FLAG_OVERFLOW;
		break;
	case STEP_CLOSE:
		close_loop(b);
		break;
	}
	now->kind = step->kind;
	now->events = loop_step_events(step->kind);
	for (size_t kind = 0; kind < LOOP_EVENTS; kind++)
		if (now->events & BIT(kind))
			now->so_far[kind]++;
}

void loop_model_build(struct loop_model *model, const struct loop_job *job,
		      const u8 places[LOOP_GPRS])
{
	const struct loop *loop = job->loop;
	struct builder b = { .model = model };

	model->job = job;
	model->code = job->code;
	model->iterations = loop_iterations(job);
	model->count = loop->count;
	model->closing = loop->closing;
	memset(model->site_at, 0, sizeof(model->site_at));
	for (unsigned reg = 0; reg < LOOP_GPRS; reg++) {
		b.place[reg] = places[reg];
		b.now.gprs[b.place[reg] / 2][b.place[reg] % 2] = job->gprs[reg];
	}
	for (const struct loop_step *step = loop->steps; step < loop->steps + loop->count; step++)
		if (step->kind == STEP_ADD)
			model->strides[b.place[step->reg] / 2][b.place[step->reg] % 2] =
				step->operand;
	model->pointer_stride = pair_word(model->strides, b.place[LOOP_POINTER]);

	close_loop(&b);
	for (u8 i = 0; i < loop->count; i++) {
		const struct loop_step *step = &loop->steps[i];

		execute(&b, step);
		b.now.ip = job->code + step->offset;
		b.now.next = job->code + (i + 1 < loop->count ? step[1].offset : 0);
		model->sites[i] = b.now;
		model->site_at[step->offset] = i + 1;
		if (b.now.events & BIT(LOOP_BRANCHES))
			model->branches[b.now.so_far[LOOP_BRANCHES] - 1] = i;
	}
	memcpy(model->per_iteration, b.now.so_far, LOOP_EVENTS);
}
