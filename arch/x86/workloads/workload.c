/* Replays what workloads have in common: tables, and the code of workload.asm. */
#include "arch/x86/workloads/workload.h"

#define WRMSR_SIZE 2 /* and that of RDMSR */

/* table.inc has the same values. */
enum mode_change {
	NO_CHANGE,
	TO_RING0,
	TO_RING3,
	CLEAR_IF,
	SET_IF,
	RESTORE_IF,
	TO_32BIT,
	TO_64BIT,
};

extern const u8 workload_calling[], workload_returned[];
extern const u8 repeat_run[], repeat_again[], repeat_calling[], repeat_returned[], repeat_test[],
	repeat_done[], repeat_ret[];
extern const u8 wrmsr_run[], wrmsr_at[], rdmsr_run[], rdmsr_at[], rdmsr_ret[];

static struct op op_of_row(const struct workload *w, const struct op_row *row)
{
	const struct msr_switch *s = (const struct msr_switch *)w->arg[0];
	struct op op = {
		.kind = row->kind,
		.at = row->at ? row_address(&row->at) : w->arg[0],
		.to = row->to ? row_address(&row->to) : w->arg[0],
		.detail = row->detail,
	};

	if (op.kind == OP_PTWRITE) {
		op.value = le64((const u8 *)w->arg[0] + row->operand) & BITS(8 * op.detail - 1, 0);
	} else if (op.kind == OP_WRMSR) {
		op.detail = (u32)s->msr;
		op.value = row->operand ? s->on : s->off;
	} else if (!op_is_branch(op.kind) || op.kind == OP_EXCEPTION) {
		op.value = w->arg[row->operand];
	}
	return op;
}

u64 table_replay(const struct workload *w, struct history *h)
{
	const struct op_row *row = w->table;
	struct cpu_mode *mode = &h->after;
	bool saved_if = false;

	for (; row->kind != OP_KINDS; row++) {
		if (row->kind == OP_INT || row->kind == OP_EXCEPTION) {
			saved_if = mode->interrupts;
			*mode = (struct cpu_mode){ 0 };
		}
		if (row->change == TO_RING0 || row->change == TO_RING3)
			mode->ring = row->change == TO_RING3 ? 3 : 0;
		else if (row->change == TO_32BIT || row->change == TO_64BIT)
			mode->code32 = row->change == TO_32BIT;
		else if (row->change != NO_CHANGE)
			mode->interrupts =
				row->change == RESTORE_IF ? saved_if : row->change == SET_IF;
		history_add(h, op_of_row(w, row));
	}
	return row_address(&row->at);
}

void workload_replay_call(const struct workload *w, struct history *h, const void *at,
			  const void *back)
{
	u64 ret = (u64)w->code;

	HISTORY_ADD(h, OP_INDIRECT_CALL, at, w->code);
	h->uncounted = !w->exact && !w->parts;
	if (w->replay)
		ret = w->replay(w, h);
	HISTORY_ADD(h, OP_RETURN, ret, back);
	h->uncounted = false;
}

void workload_replay(const struct workload *w, const struct msr_switch *s, struct history *h)
{
	const u64 on = (u64)workload_switch_on, off = (u64)workload_switch_off;

	HISTORY_ADD(h, OP_WRMSR, on, on + WRMSR_SIZE, .detail = (u32)s->msr, .value = s->on);
	history_plain(h, 2);
	workload_replay_call(w, h, workload_calling, workload_returned);
	history_plain(h, 5);
	HISTORY_ADD(h, OP_WRMSR, off, off + WRMSR_SIZE, .detail = (u32)s->msr, .value = s->off);
}

struct workload workload_around(const struct workload *inner, const void *code,
				u64 (*replay)(const struct workload *w, struct history *h))
{
	struct workload w = *inner;

	w.code = code;
	w.arg[0] = (u64)inner;
	w.replay = replay;
	w.table = NULL;
	w.parts = inner;
	w.part_count = 1;
	w.lists_accesses = false;
	return w;
}

static u64 replay_repeated(const struct workload *w, struct history *h)
{
	const struct workload *part = w->parts;

	history_plain(h, 5);
	for (u64 left = w->arg[1]; left-- && !h->done; part += w->arg[2] / sizeof(*part)) {
		history_plain(h, 5);
		workload_replay_call(part, h, repeat_calling, repeat_returned);
		history_plain(h, 2);
		history_conditional(h, repeat_test, left, repeat_again, repeat_done);
	}
	history_plain(h, 3);
	return (u64)repeat_ret;
}

struct workload workload_repeated(const struct workload *inner, u64 count)
{
	struct workload w = workload_around(inner, repeat_run, replay_repeated);

	w.arg[1] = count;
	w.arg[2] = 0;
	return w;
}

struct workload workload_sequence(const struct workload *parts, size_t count)
{
	struct workload w = workload_repeated(parts, count);

	w.arg[2] = sizeof(*parts);
	w.part_count = count;
	for (size_t i = 0; i < count; i++) {
		w.exact &= parts[i].exact;
		w.loads_cr3 |= parts[i].loads_cr3;
		w.runs_32bit_code |= parts[i].runs_32bit_code;
	}
	return w;
}

static u64 replay_wrmsr(const struct workload *w, struct history *h)
{
	history_plain(h, 4);
	HISTORY_ADD(h, OP_WRMSR, wrmsr_at, (u64)wrmsr_at + WRMSR_SIZE, .detail = (u32)w->arg[0],
		    .value = w->arg[1]);
	return (u64)wrmsr_at + WRMSR_SIZE;
}

struct workload workload_wrmsr(u32 msr, u64 value)
{
	return (struct workload){ wrmsr_run, { msr, value }, replay_wrmsr, .exact = true };
}

static u64 replay_rdmsr(const struct workload *w, struct history *h)
{
	history_plain(h, 2);
	HISTORY_ADD(h, OP_RDMSR, rdmsr_at, (u64)rdmsr_at + WRMSR_SIZE, .detail = (u32)w->arg[0],
		    .value = *(const u64 *)w->arg[1]);
	history_plain(h, 3);
	return (u64)rdmsr_ret;
}

struct workload workload_rdmsr(u32 msr, u64 *value)
{
	return (struct workload){ rdmsr_run, { msr, (u64)value }, replay_rdmsr, .exact = true };
}
