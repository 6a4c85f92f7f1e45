/* Running a workload: its gates, ring 3, and an interrupt that may come anywhere in it. */
#include "arch/x86/apic.h"
#include "arch/x86/insn.h"
#include "arch/x86/usermode.h"
#include "arch/x86/workloads/workload.h"

_Static_assert(offsetof(struct workload, arg) == offsetof(struct user_call, arg),
	       "usermode_call takes a workload as it is");

u64 workload_call(const struct workload *w, const struct msr_switch *s);
extern const u8 interruption_handler[], interruption_iret[];

static void set_gates(struct check *t, const struct workload *w, bool open)
{
	for (size_t i = 0; i < w->part_count; i++)
		set_gates(t, &w->parts[i], open);
	for (const struct op_row *row = w->table; row && row->kind != OP_KINDS; row++)
		if (row->kind == OP_INT || row->kind == OP_EXCEPTION)
			trap_gate(t, row->detail,
				  open ? (const void *)row_address(&row->to) : NULL);
}

u64 workload_run(struct check *t, const struct workload *w, const struct msr_switch *s)
{
	u64 result;

	set_gates(t, w, true);
	result = workload_call(w, s);
	set_gates(t, w, false);
	return result;
}

static u64 replay_in_ring3(const struct workload *w, struct history *h)
{
	const struct cpu_mode mode = h->before;

	history_plain(h, 13);
	h->after.ring = 3;
	HISTORY_ADD(h, OP_IRET, usermode_iret, usermode_start);
	workload_replay_call((const struct workload *)w->arg[0], h, usermode_start, usermode_int);
	h->after = (struct cpu_mode){ 0 };
	HISTORY_ADD(h, OP_INT, usermode_int, usermode_back, .detail = VECTOR_USER_RETURN);
	history_plain(h, 3);
	h->after = mode;
	HISTORY_ADD(h, OP_SET_IF, (u64)usermode_ret - 1, usermode_ret); /* POPF */
	return (u64)usermode_ret;
}

struct workload workload_in_ring3(const struct workload *inner)
{
	return workload_around(inner, usermode_call, replay_in_ring3);
}

void interruption_await(struct check *t, u8 vector)
{
	trap_gate(t, vector, interruption_handler);
	write_cr2(0);
}

struct interruption interruption_taken(struct check *t, u8 vector)
{
	const struct interruption i = { read_cr2(), (u64)interruption_handler,
					(u64)interruption_iret, vector };

	trap_gate(t, vector, NULL);
	if (i.at)
		apic_eoi(t);
	return i;
}
