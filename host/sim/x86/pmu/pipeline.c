/* An in-order core. It is only good enough for each event to move the way that software expects. */
#include "host/sim/x86/pmu/pipeline.h"

#include "host/sim/x86/pmu/meter.h"

#define M(name) ZYDIS_MNEMONIC_##name

#define MISPREDICT_CYCLES 12
#define REFETCH_CYCLES 4
#define FAR_BRANCH_CYCLES 60

/* The CPU's clock moves in whole nanoseconds, so it may differ from ours by this many cycles. */
#define CLOCK_SLACK 24

void pipeline_init(struct pipeline *pl, struct x86_cpu *cpu, unsigned int width,
		   void (*pass)(struct x86_cpu *cpu, const struct span *span))
{
	const struct x86_identity *id = cpu->id;

	pl->cpu = cpu;
	pl->pass = pass;
	pl->width = width;
	pl->ticks_to_a_bus_cycle = x86_leaf(id, 0x15, 0).ebx
					   ? MAX(id->tsc_numerator / id->tsc_denominator, 1)
					   : id->bus_ratio;
	memory_init(&pl->memory, cpu);
	pipeline_skip(pl);
}

void pipeline_free(struct pipeline *pl)
{
	memory_free(&pl->memory);
}

void pipeline_watch(struct pipeline *pl, unsigned int watch)
{
	/* Nothing is known of what ran unwatched. */
	if (watch & ~pl->watch & X86_WATCH_MEMORY)
		memory_forget(&pl->memory);
	if (!pl->watch)
		pl->predictor.depth = 0;
	if (watch != pl->watch)
		x86_watch(pl->cpu, X86_UNIT_PMU, watch);
	pl->watch = watch;
}

void pipeline_skip(struct pipeline *pl)
{
	pl->cycles = x86_cycles(pl->cpu);
	pl->ticks = x86_reference_cycles(pl->cpu);
}

/* Makes the CPU's own clock keep up, and tells the unit. */
static void pass(struct pipeline *pl, struct span *span)
{
	const uint64_t before = pl->ticks;
	const int64_t ahead = (int64_t)((pl->cycles += span->cycles) - x86_cycles(pl->cpu));

	if (ahead > CLOCK_SLACK / 4)
		x86_stall(pl->cpu, (uint64_t)ahead);
	pl->ticks = MAX(x86_reference_cycles(pl->cpu), before);
	span->reference_cycles = pl->ticks - before;
	if (span->reference_cycles)
		span->bus_cycles =
			pl->ticks / pl->ticks_to_a_bus_cycle - before / pl->ticks_to_a_bus_cycle;
	pl->pass(pl->cpu, span);
}

/* Ends the open cycle, if there is one. Its free slots are put down to `cause`. */
static void end_cycle(struct pipeline *pl, enum slot_use cause)
{
	struct span span = pl->open;

	if (!pl->used)
		return;
	span.cycles = 1;
	span.slots[cause] += pl->width - pl->used;
	pl->open = (struct span){ 0 };
	pl->used = 0;
	pass(pl, &span);
}

static void idle(struct pipeline *pl, uint64_t cycles, enum slot_use cause, bool user)
{
	struct span span = { .cycles = cycles, .user = user };

	end_cycle(pl, cause);
	span.slots[cause] = cycles * pl->width;
	pass(pl, &span);
}

void pipeline_drain(struct pipeline *pl)
{
	int64_t behind;

	end_cycle(pl, SLOT_CORE_BOUND);
	behind = (int64_t)(x86_cycles(pl->cpu) - pl->cycles);
	if (behind > (pl->watch & X86_WATCH_TIME ? CLOCK_SLACK : 0))
		idle(pl, (uint64_t)behind, SLOT_CORE_BOUND, pl->cpu->step.before.cpl);
}

void pipeline_wake(struct pipeline *pl, const struct x86_sleep *sleep)
{
	const uint64_t ticks = defect_halted_cycles(&pl->cpu->core, pl->cpu->tsc - sleep->since);
	struct span span = { .cycles = ticks, .reference_cycles = ticks };

	if (ticks)
		pl->pass(pl->cpu, &span);
}

/* Cycles beyond the one in which it retires. Every instruction waits for the one before. */
static uint64_t execution_cycles(const struct x86_insn *insn)
{
	switch (insn->mnemonic) {
	case M(IMUL):
	case M(MUL):
		return 2;
	case M(LFENCE):
		return 4;
	case M(DIV):
	case M(IDIV):
	case M(MFENCE):
		return 20;
	case M(PAUSE):
		return 40;
	case M(CPUID):
		return 100;
	default:
		if (insn->branch >= X86_FAR)
			return FAR_BRANCH_CYCLES;
		return insn->flags & (X86_CORE_EXECUTES | X86_LOCKED) ? 24 : 0;
	}
}

static void wait_for(struct pipeline *pl, const struct x86_step *step, uint32_t raised)
{
	const struct access *load = &pl->memory.load;
	const uint64_t cycles = execution_cycles(step->insn);

	if ((raised & EV_LOAD) && !(raised & EV_FROM_L1) && !load->streamed)
		idle(pl, load->latency, SLOT_MEMORY_BOUND, step->before.cpl);
	if (cycles || step->unfinished)
		idle(pl, MAX(cycles, 1), SLOT_CORE_BOUND, step->before.cpl);
}

uint32_t pipeline_execute(struct pipeline *pl, const struct x86_step *step)
{
	const struct x86_insn *insn = step->insn;
	uint32_t raised = step->unfinished ? 0 : EV_INSTRUCTION;

	if ((pl->watch & X86_WATCH_MEMORY) &&
	    (step->access_count || (insn->flags & X86_CHANGES_CONTEXT) ||
	     insn->mnemonic == M(WBINVD)))
		raised |= memory_step(&pl->memory, step);
	if (insn->branch)
		raised |= predictor_step(&pl->predictor, &pl->cpu->core, step);
	if (pl->watch & X86_WATCH_TIME)
		wait_for(pl, step, raised);
	return raised;
}

/* A NOP takes one slot. Anything else also leaves one free, as it waits for its operands. */
void pipeline_retire(struct pipeline *pl, const struct x86_step *step, uint32_t raised)
{
	if (!(pl->watch & X86_WATCH_TIME) || step->unfinished)
		return;
	pl->open.user = step->before.cpl;
	pl->open.slots[SLOT_RETIRING]++;
	if (++pl->used < pl->width && step->insn->mnemonic != M(NOP)) {
		pl->open.slots[SLOT_CORE_BOUND]++;
		pl->used++;
	}
	if (raised & EV_MISPREDICT) {
		idle(pl, MISPREDICT_CYCLES, SLOT_MISPREDICT, step->after.cpl);
		idle(pl, REFETCH_CYCLES, SLOT_FETCH_LATENCY, step->after.cpl);
	} else if (step->taken || pl->used == pl->width) {
		end_cycle(pl, SLOT_FETCH_BANDWIDTH);
	}
}
