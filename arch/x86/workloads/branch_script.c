/* Plans scripts for branch_script.asm, and replays them. */
#include "arch/x86/workloads/branch_script.h"
#include "arch/x86/trap.h"

#define CALL_SIZE 5
#define WRMSR_SIZE 2

/* Addresses are offsets from script_run. A way leads from a branch to the next step. */
struct script_way {
	u16 start, wrmsr, jump;
};

/* The other way is that of a branch not taken, of the return from a call, or into the delay. */
struct script_block {
	u16 branch;
	struct script_way way, other;
};

extern const struct script_block script_blocks[2 * SCRIPT_STEPS];
extern const struct op_row script_gates[];
extern const u8 script_run[], script_first_jump[], script_code[], script_leaf[],
	script_fault_handler[], script_iret[];

#define BLOCK_SIZE 128

struct replay {
	struct history *history;
	const struct msr_switch *unit;
	u64 code;  /* where script_run is */
	u64 moved; /* how far that is from where it was loaded */
	u8 open_calls[SCRIPT_MAX_CALLS];
	size_t depth;
};

static void add_event(struct history *h, struct op event, u64 back)
{
	const struct cpu_mode mode = h->before;

	h->after = (struct cpu_mode){ 0 };
	history_add(h, event);
	h->after = mode;
	HISTORY_ADD(h, OP_IRET, script_iret, back);
}

static void add_wrmsr(struct replay *r, u64 at, u64 value)
{
	HISTORY_ADD(r->history, OP_WRMSR, at, at + WRMSR_SIZE, .detail = (u32)r->unit->msr,
		    .value = value);
}

/* The steps that always go on by their block's first way. */
static void replay_simple_step(struct replay *r, enum script_step step, u64 at, u64 to)
{
	struct history *h = r->history;
	const u64 leaf = (u64)script_leaf + r->moved;

	switch (step) {
	case SCRIPT_JUMP:
		HISTORY_ADD(h, OP_JUMP, at, to);
		break;
	case SCRIPT_LEAF:
		HISTORY_ADD(h, OP_CALL, at, leaf);
		HISTORY_ADD(h, OP_RETURN, leaf, to, .detail = RETURN_REPEATED);
		break;
	case SCRIPT_ZERO_LENGTH_CALL:
		HISTORY_ADD(h, OP_CALL, at, at + CALL_SIZE);
		break;
	case SCRIPT_FAR_RETURN:
		HISTORY_ADD(h, OP_FAR, at, to);
		break;
	case SCRIPT_IRET:
		HISTORY_ADD(h, OP_IRET, at, to);
		break;
	case SCRIPT_INT:
		add_event(h, (struct op){ OP_INT, at, (u64)script_iret, VECTOR_SOFTWARE, 0 }, to);
		break;
	case SCRIPT_FAULT:
		add_event(h,
			  (struct op){ OP_EXCEPTION, at, (u64)script_fault_handler, VECTOR_UD, 0 },
			  to);
		break;
	case SCRIPT_SWITCH_ON:
		add_wrmsr(r, at, r->unit->on);
		break;
	case SCRIPT_ALLOW_INTERRUPT:
		h->after.interrupts = true;
		HISTORY_ADD(h, OP_SET_IF, at, at + 1);
		h->after.interrupts = false;
		HISTORY_ADD(h, OP_SET_IF, to - 1, to);
		break;
	default:
		break;
	}
}

static u8 block_number(u32 word)
{
	return word & (SCRIPT_STEP | SCRIPT_THEN_OFF);
}

/* Returns the way by which the step goes on. */
static const struct script_way *replay_step(struct replay *r, u32 word)
{
	const struct script_block *block = &script_blocks[block_number(word)];
	const enum script_step step = word & SCRIPT_STEP;
	const u64 at = r->code + block->branch, to = r->code + block->way.start,
		  other = r->code + block->other.start, operand = FIELD_GET(SCRIPT_OPERAND, word);
	struct history *h = r->history;

	switch (step) {
	case SCRIPT_CONDITIONAL:
		HISTORY_ADD(h, operand ? OP_TAKEN : OP_NOT_TAKEN, at, operand ? to : other);
		return operand ? &block->way : &block->other;
	case SCRIPT_CALL:
	case SCRIPT_INDIRECT_CALL:
		r->open_calls[r->depth++] = block_number(word);
		HISTORY_ADD(h, step == SCRIPT_CALL ? OP_CALL : OP_INDIRECT_CALL, at, to);
		break;
	case SCRIPT_RETURN:
		block = &script_blocks[r->open_calls[--r->depth]];
		HISTORY_ADD(h, OP_RETURN, at, r->code + block->other.start,
			    .detail = RETURN_REPEATED);
		return &block->other;
	case SCRIPT_DELAY:
		for (u64 pass = 1; pass < operand; pass++)
			HISTORY_ADD(h, OP_TAKEN, at, other);
		HISTORY_ADD(h, OP_NOT_TAKEN, at, to);
		break;
	default:
		replay_simple_step(r, step, at, to);
	}
	return &block->way;
}

static u64 replay_script(const struct workload *w, struct history *h)
{
	struct replay r = { .history = h,
			    .unit = (const struct msr_switch *)w->arg[1],
			    .code = (u64)w->code,
			    .moved = (u64)w->code - (u64)script_run };
	u64 jump = (u64)script_first_jump + r.moved;

	for (const u32 *word = (const u32 *)w->arg[0];; word++) {
		const u64 block = block_number(*word);

		HISTORY_ADD(h, OP_INDIRECT_JUMP, jump,
			    (u64)script_code + r.moved + block * BLOCK_SIZE);
		if ((*word & SCRIPT_STEP) == SCRIPT_END)
			return r.code + script_blocks[block].branch;

		const struct script_way *way = replay_step(&r, *word);

		if (way->wrmsr)
			add_wrmsr(&r, r.code + way->wrmsr, r.unit->off);
		jump = r.code + way->jump;
	}
}

struct workload script_workload(const u32 *script, const struct msr_switch *s)
{
	return (struct workload){
		script_run, { (u64)script, (u64)s }, replay_script, .table = script_gates
	};
}

u64 script_branch_address(enum script_step step)
{
	return (u64)script_run + script_blocks[step].branch;
}

void script_plan(u32 *script, size_t count, u64 steps, u64 *random)
{
	size_t depth = 0;

	while (count) {
		const u64 dice = random_next(random);
		const enum script_step step = dice % SCRIPT_STEPS;
		const bool calls = step == SCRIPT_CALL || step == SCRIPT_INDIRECT_CALL;

		if (!(steps >> step & 1) || (calls && depth == SCRIPT_MAX_CALLS) ||
		    (step == SCRIPT_RETURN && !depth))
			continue;
		depth += calls;
		depth -= step == SCRIPT_RETURN;
		*script = script_word(step, dice >> 8 & 3);
		if (steps & BIT(SCRIPT_SWITCH_ON) && (dice >> 16) % 8 == 0)
			*script |= SCRIPT_THEN_OFF;
		script++;
		count--;
	}
	*script = SCRIPT_END;
}
