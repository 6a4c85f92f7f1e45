/* What the steps of a scenario run. A maze is the plainest; each other kind has an option. */
#include "arch/x86/apic.h"
#include "arch/x86/mix/mix.h"
#include "arch/x86/workloads/branches.h"
#include "arch/x86/workloads/count_loops.h"
#include "arch/x86/workloads/maze.h"
#include "arch/x86/workloads/sample_loops.h"
#include "arch/x86/workloads/self_interrupt.h"

#define MOST_MAZE_STEPS 12
#define MOST_ROUNDS 16
#define DEEPEST_RECURSION 80

static const struct kind {
	enum mix_option option;
	bool in_ring3; /* it can run there */
	const char *name;
} kinds[] = {
	{ MIX_NEAR, true, "each near branch" },
	{ MIX_RECURSION, true, "a recursion" },
	{ MIX_MEMORY, true, "loads and stores" },
	{ MIX_STRINGS, true, "REP strings" },
	{ MIX_PTWRITE, true, "a loop with PTWRITE" },
	{ MIX_LOCKED, false, "locked additions" },
	{ MIX_EXITS, false, "CPUID and RDMSR" },
	{ MIX_FAR, false, "far transfers and a system call" },
	{ MIX_CROSSINGS, false, "range crossings" },
	{ MIX_EXCEPTIONS, false, "each exception" },
	{ MIX_CR3, false, "two loads of CR3" },
	{ MIX_FLAG, false, "changes of IF" },
	{ MIX_INTERRUPTS, false, "HLT and an interrupt" },
	{ MIX_NMIS, false, "an NMI" },
};

static const struct kind maze_kind = { MIX_OPTIONS, true, "a maze" };

struct mix_work {
	struct workload far, exceptions;
	const u64 *cr3;
	u8 *memory;
	struct loop_memory *loop_memory;

	/* What each step's workload points to. */
	struct step_data {
		struct workload inner;
		struct self_interrupt interrupt;
		union {
			u64 script[MOST_MAZE_STEPS + 1];
			struct loop_job job;
		};
	} steps[MIX_STEPS];
};

static bool is_chosen(struct mix *m, enum mix_option option)
{
	struct check *t = m->check;
	bool sets_if = option == MIX_FLAG || option == MIX_INTERRUPTS;

	if ((option == MIX_PTWRITE && !has(t, CAP_PTWRITE)) ||
	    ((sets_if || option == MIX_NMIS) && !has(t, CAP_APIC)) || !mix_has(m, option))
		return false;
	if (option == MIX_EXITS || option == MIX_INTERRUPTS || option == MIX_NMIS ||
	    option == MIX_EXCEPTIONS)
		return !mix_must_not_exit(m);
	/* A pending PMI would come at a place that is not known. */
	return !(option == MIX_FLAG && m->takes_pmis) &&
	       !(option == MIX_RECURSION && m->no_recursion);
}

void mix_work_open(struct mix *m)
{
	struct check *t = m->check;
	struct mix_work *work = m->work = check_alloc(t, sizeof(*work), 16);

	if (is_chosen(m, MIX_RING3) | is_chosen(m, MIX_CR3))
		work->cr3 = usermode_open(t)->cr3;
	if (is_chosen(m, MIX_FAR))
		work->far = far_branches(t);
	if (is_chosen(m, MIX_EXCEPTIONS))
		work->exceptions = each_exception(t);
	if (is_chosen(m, MIX_LOCKED))
		work->loop_memory = loop_memory_open(t);
	work->memory = check_alloc(t, COUNT_LOOP_MEMORY, PAGE_SIZE);
	m->miscounted[0] = near_branches;
	m->miscounted[1] = count_loop(LOOP_STRINGS, 1, work->memory, 0).code;
	m->miscounted[2] = count_loop(LOOP_EXITS, 1, work->memory, 0).code;
	m->miscounted[3] = loop_run;
}

static struct workload make(struct mix *m, enum mix_option option, struct step_data *data, u64 *rng)
{
	struct mix_work *work = m->work;
	u64 rounds = 1 + random_below(rng, MOST_ROUNDS), seed = random_next(rng);

	switch (option) {
	case MIX_NEAR:
		return TABLE_WORKLOAD(near_branches);
	case MIX_RECURSION:
		return recursion(seed % DEEPEST_RECURSION);
	case MIX_MEMORY:
		return count_loop(seed & 1 ? LOOP_MIXED : LOOP_CALLS, rounds, work->memory, 0);
	case MIX_STRINGS:
	case MIX_EXITS:
		return count_loop(option == MIX_EXITS ? LOOP_EXITS : LOOP_STRINGS, 1, work->memory,
				  0);
	case MIX_PTWRITE:
		return seeded_loop(seed, rounds, true);
	case MIX_LOCKED:
		loop_prepare(work->loop_memory, &data->job, &loop_locked, 1, false, &seed);
		return loop_workload(&data->job);
	case MIX_FAR:
		return work->far;
	case MIX_CROSSINGS:
		return TABLE_WORKLOAD(crossings);
	case MIX_EXCEPTIONS:
		return work->exceptions;
	case MIX_CR3:
		return cr3_switches(work->cr3[seed & 1], work->cr3[seed >> 1 & 1]);
	case MIX_FLAG:
		return TABLE_WORKLOAD(if_changes);
	case MIX_INTERRUPTS:
	case MIX_NMIS:
		return self_interrupt(m->check, &data->interrupt,
				      option == MIX_NMIS ? VECTOR_NMI : VECTOR_SELF);
	default:
		maze_plan(data->script, 1 + seed % MOST_MAZE_STEPS, seed);
		return maze_workload(data->script);
	}
}

const char *mix_work_add(struct mix *m, unsigned n, u64 *rng)
{
	const struct kind *kind = &kinds[random_below(rng, COUNT(kinds))];
	bool in_ring3 = random_next(rng) & 1 && is_chosen(m, MIX_RING3);
	struct step_data *data = &m->work->steps[n];

	if (!is_chosen(m, kind->option))
		kind = &maze_kind;
	data->interrupt.taken = data->interrupt.count = 0;
	data->inner = make(m, kind->option, data, rng);
	mix_add(m, in_ring3 && kind->in_ring3 ? workload_in_ring3(&data->inner) : data->inner);
	return kind->name;
}

void mix_work_begin(struct mix *m)
{
	if (m->takes_pmis)
		trap_gate(m->check, VECTOR_PMI, self_interrupt_pmi_handler);
}

/* An interrupt of our own is left pending where a PMI took its place. */
const char *mix_work_end(struct mix *m)
{
	const char *evidence = NULL;

	if (m->takes_pmis)
		trap_gate(m->check, VECTOR_PMI, NULL);
	for (unsigned n = 0; n < MIX_STEPS; n++) {
		const struct self_interrupt *request = &m->work->steps[n].interrupt;

		m->pmis += self_interrupt_vector(request) == VECTOR_PMI;
		/* The step sent one, and its handler took the platform's too. */
		if (self_interrupt_vector(request) == VECTOR_NMI && request->count > 1)
			evidence = "an NMI";
	}
	return evidence;
}
