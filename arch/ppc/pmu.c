#include "arch/ppc/pmu.h"
#include "arch/ppc/insn.h"
#include "arch/ppc/processor.h"
#include "lib/platform.h"

#define INTERRUPT_STORM 64 /* more than were asked for */
#define DRAIN_ITERATIONS 64
#define BASES ((PAGE_SIZE - LOOP_DATA_SIZE) / 8)
#define SDAR_ON_CACHE_MISS 2

/* An SPR's number is part of the instruction. */
#define EACH_COUNTER(CASE) CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8)

static u64 read_counter(unsigned int pmc)
{
#define READ(n)                                                                                    \
	case n:                                                                                    \
		return mfspr(SPR_PMC1 - 1 + (n));
	switch (pmc) {
		EACH_COUNTER(READ)
	}
	return 0;
}

void pmu_write_counter(unsigned int pmc, u64 value)
{
#define WRITE(n)                                                                                   \
	case n:                                                                                    \
		mtspr(SPR_PMC1 - 1 + (n), value);                                                  \
		break;
	switch (pmc) {
		EACH_COUNTER(WRITE)
	}
}

static unsigned int writable_counters(const struct model *model)
{
	return PMCS(1, model->quirks & QUIRK_FREE_RUNNING_56 ? 4 : pmc_count(model));
}

unsigned int pmu_controllable(const struct check *t, unsigned int pmcs)
{
	return pmcs & writable_counters(model_of(t));
}

/* Before POWER7, a core may count the parts into which it splits an instruction. */
enum loop pmu_counted_loops(const struct check *t)
{
	return model_of(t)->generation >= POWER7 ? COUNTED_LOOPS : LOOP_FORMS;
}

u64 pmu_own_freeze(void)
{
	return is_hypervisor() ? MMCR0_FCH : MMCR0_FCS;
}

void pmu_read(const struct model *model, struct pmu_state *state)
{
	bool power8 = model->generation >= POWER8, power10 = model->generation >= POWER10;

	state->mmcr0 = mfspr(SPR_MMCR0);
	state->sample.mmcra = mfspr(SPR_MMCRA);
	state->sample.sier = power8 ? mfspr(SPR_SIER) : 0;
	state->sample.siar = mfspr(SPR_SIAR);
	state->sample.sdar = mfspr(SPR_SDAR);
	state->mmcr1 = mfspr(SPR_MMCR1);
	state->mmcr2 = power8 ? mfspr(SPR_MMCR2) : 0;
	state->mmcr3 = power10 ? mfspr(SPR_MMCR3) : 0;
	state->sier2 = power10 ? mfspr(SPR_SIER2) : 0;
	state->sier3 = power10 ? mfspr(SPR_SIER3) : 0;
	FOR_EACH_PMC(pmc, PMCS(1, pmc_count(model)))
		state->pmc[pmc] = read_counter(pmc);
}

static u64 frozen(u64 mmcr0)
{
	return (mmcr0 | MMCR0_FC) & ~(MMCR0_PMAE | MMCR0_PMAO | MMCR0_CONDITIONS);
}

u64 pmu_not_sampling(const struct model *model, u64 mmcra)
{
	if (model->generation >= POWER9 && !(mmcra & MMCRA_SDAR_MODE))
		mmcra |= FIELD_PUT(MMCRA_SDAR_MODE, SDAR_ON_CACHE_MISS);
	return mmcra & ~MMCRA_SE;
}

void pmu_stop(const struct model *model)
{
	mtspr(SPR_MMCR0, frozen(mfspr(SPR_MMCR0)));
	synchronise();
	mtspr(SPR_MMCRA, pmu_not_sampling(model, mfspr(SPR_MMCRA)));
	synchronise();
}

void pmu_save(const struct model *model, struct pmu_state *state)
{
	pmu_read(model, state);
	pmu_stop(model);
}

/* The first steps of enabling, in their order. The PMU is stopped. */
static void write_controls(const struct model *model, const struct pmu_state *state)
{
	mtspr(SPR_MMCRA, pmu_not_sampling(model, state->sample.mmcra));
	mtspr(SPR_MMCR1, state->mmcr1);
	mtspr(SPR_MMCR0, frozen(state->mmcr0));
	if (model->generation >= POWER8) {
		mtspr(SPR_MMCR2, state->mmcr2);
		mtspr(SPR_SIER, state->sample.sier);
	}
	if (model->generation >= POWER10) {
		mtspr(SPR_MMCR3, state->mmcr3);
		mtspr(SPR_SIER2, state->sier2);
		mtspr(SPR_SIER3, state->sier3);
	}
	mtspr(SPR_SIAR, state->sample.siar);
	mtspr(SPR_SDAR, state->sample.sdar);
	synchronise();
}

void pmu_restore(const struct model *model, const struct pmu_state *state)
{
	write_controls(model, state);
	FOR_EACH_PMC(pmc, writable_counters(model))
		pmu_write_counter(pmc, state->pmc[pmc]);
	synchronise();
	mtspr(SPR_MMCR0, state->mmcr0);
	synchronise();
	mtspr(SPR_MMCRA, state->sample.mmcra);
	synchronise();
}

void pmu_take_stale_alert(struct check *t)
{
	struct pmu_run drain = { .loop = LOOP_ARITHMETIC,
				 .iterations = DRAIN_ITERATIONS,
				 .msr = MSR_EE };

	if (model_of(t)->generation == PPC970)
		pmu_execute(t, &drain, 0);
}

/* The sample registers are zeroed, so that what an earlier run left cannot pass for a sample. */
void pmu_program(struct check *t, const struct pmu_run *run)
{
	const struct schedule *s = &run->schedule;
	struct pmu_state state = {
		.mmcr0 = s->mmcr0,
		.mmcr1 = s->mmcr1,
		.mmcr2 = s->mmcr2,
		.mmcr3 = s->mmcr3,
		.sample.mmcra = s->mmcra,
	};

	write_controls(model_of(t), &state);
	if (run->msr & MSR_EE)
		pmu_take_stale_alert(t);
}

void pmu_preset(struct check *t, const struct pmu_run *run)
{
	FOR_EACH_PMC(pmc, writable_counters(model_of(t)))
		pmu_write_counter(pmc, run->preset[pmc]);
	synchronise();
}

void pmu_execute(struct check *t, struct pmu_run *run, unsigned int steps)
{
	struct processor *p = processor_of(t);
	u32 dispatches = p->vpa.dispatches;
	u64 start = platform_microseconds();
	struct workload workload = {
		.loop = (uintptr_t)loops[run->loop].begin ^ run->alias,
		.msr = mfmsr() | run->msr,
		.iterations = run->iterations,
		.base = run->base ^ run->alias,
		.steps = steps |
			 (steps & STEP_SAMPLE && run->old_stop ? STEP_SAMPLING_OFF_FIRST : 0),
		.mmcr0_running = run->schedule.mmcr0,
		.mmcr0_stopped = frozen(run->schedule.mmcr0),
		.mmcra_sampling = run->schedule.mmcra,
		.mmcra_idle = pmu_not_sampling(p->model, run->schedule.mmcra),
	};

	run->interrupts = run->traps = p->decrementer_interrupts = 0;
	p->run = run;
	mtspr(SPR_DEC, DECREMENTER_MAX);
	mtspr(SPR_CTRL_WRITE, run->idle ? 0 : CTRL_RUN);
	synchronise();
	FOR_EACH_PMC(pmc, run->schedule.used)
		run->count[pmc] = (u32)read_counter(pmc);

	workload_run(&workload);

	pmu_read(p->model, &run->end);
	mtspr(SPR_CTRL_WRITE, CTRL_RUN);
	p->run = NULL;
	run->end.mmcr0 = workload.mmcr0_at_end;
	run->end.sample.mmcra = workload.mmcra_at_end;
	FOR_EACH_PMC(pmc, run->schedule.used)
		run->count[pmc] = (u32)run->end.pmc[pmc] - run->count[pmc];
	run->microseconds = platform_microseconds() - start;
	run->interrupted = p->decrementer_interrupts;
	run->preempted = p->vpa.dispatches != dispatches;
}

static void run_afresh(struct check *t, struct pmu_run *run, unsigned int steps)
{
	pmu_program(t, run);
	pmu_preset(t, run);
	pmu_execute(t, run, steps | (run->schedule.mmcra & MMCRA_SE ? STEP_SAMPLE : 0));
}

void pmu_start(struct check *t, struct pmu_run *run)
{
	run_afresh(t, run, STEP_START);
}

/* Returns the evidence of a disturbance, or NULL. */
static const char *try_run(struct check *t, struct pmu_run *run)
{
	run_afresh(t, run, STEP_START | STEP_STOP);
	return run->interrupted ? "a decrementer interrupt" : NULL;
}

void pmu_run(struct check *t, struct pmu_run *run)
{
	RETRY(t, try_run(t, run));
}

u64 pmu_base(struct check *t, u64 place)
{
	return (uintptr_t)processor_of(t)->data + 8 * (place % BASES);
}

u64 pmu_next_base(struct check *t, u64 last)
{
	return pmu_base(t, last % PAGE_SIZE / 8 + 1 + random_next(&t->seed) % (BASES - 1));
}

/* Sample enable is left alone. */
void pmu_interrupt(struct check *t, struct pmu_run *run, struct trap_frame *frame)
{
	u32 number = run->interrupts++;

	if (number >= run->reloads + INTERRUPT_STORM)
		ABORT(t, "the performance monitor interrupt keeps coming after PMAO is cleared");
	if (number < run->unanswered)
		return;
	if (number < run->alerts_max) {
		struct alert *alert = &run->alerts[number];

		pmu_read(model_of(t), &alert->pmu);
		alert->srr0 = mfspr(SPR_SRR0);
		alert->srr1 = mfspr(SPR_SRR1);
		alert->base = frame->gpr[LOOP_BASE_REGISTER];
	}
	if (run->reloads && number <= run->reloads) {
		FOR_EACH_PMC(pmc, pmu_controllable(t, run->schedule.used))
			pmu_write_counter(pmc, number < run->reloads ? run->preset[pmc] : 0);
		frame->gpr[LOOP_BASE_REGISTER] = pmu_next_base(t, frame->gpr[LOOP_BASE_REGISTER]);
		synchronise();
		mtspr(SPR_MMCR0, run->schedule.mmcr0);
	} else {
		mtspr(SPR_MMCR0, mfspr(SPR_MMCR0) & ~MMCR0_PMAO);
	}
	synchronise();
}

void pmu_explain(struct check *t, const struct pmu_state *state)
{
	char line[160];
	struct text counters = TEXT(line);

	check_context(t, "mmcr0 %08llx mmcr1 %016llx mmcr2 %llx mmcra %016llx", state->mmcr0,
		      state->mmcr1, state->mmcr2, state->sample.mmcra);
	check_context(t, "siar 0x%llx sdar 0x%llx sier %llx", state->sample.siar,
		      state->sample.sdar, state->sample.sier);
	FOR_EACH_PMC(pmc, PMCS(1, pmc_count(model_of(t))))
		text_add(&counters, " %08llx", state->pmc[pmc]);
	check_context(t, "pmcs%s", line);
}

void pmu_explain_run(struct check *t, void *arg)
{
	const struct pmu_run *run = arg;

	pmu_explain(t, &run->end);
	check_context(t, "workload at 0x%llx", (u64)(uintptr_t)loops[run->loop].begin);
}

static bool is_among(u64 code, const u64 by_counter[PMC_MAX + 1])
{
	for (unsigned int pmc = 0; pmc <= PMC_MAX; pmc++)
		if (code && by_counter[pmc] == code)
			return true;
	return false;
}

struct pmu_run *pmu_plan(struct check *t, const u64 *codes, size_t count)
{
	const struct standard_events *standard = standard_events(model_of(t));
	struct pmu_run *run = check_alloc(t, sizeof(*run), _Alignof(struct pmu_run));
	struct refusal why;

	if (!events_schedule(model_of(t), codes, count, &run->schedule, &why))
		ABORT(t, "the check broke: event 0x%llx %s", why.code, why.reason);
	for (size_t i = 0; i < count; i++) {
		if (is_among(codes[i], standard->instructions))
			run->instruction_pmcs |= PMC(run->schedule.pmc[i]);
		if (is_among(codes[i], standard->cycles))
			run->cycle_pmcs |= PMC(run->schedule.pmc[i]);
	}
	run->schedule.mmcr0 &= ~MMCR0_CONDITIONS;
	if (run->schedule.mmcra & MMCRA_SE)
		run->schedule.mmcr0 |= MMCR0_PMAE; /* as in Linux: marking may depend on it */
	if (!is_hypervisor())
		run->schedule.mmcr0 |= MMCR0_FCH; /* the hypervisor's work is not ours to count */
	run->loop = LOOP_ARITHMETIC;
	run->base = (uintptr_t)processor_of(t)->data;
	check_explain(t, pmu_explain_run, run);
	return run;
}

struct pmu_run *pmu_plan_all(struct check *t, enum pmu_preference preference)
{
	const struct standard_events *standard = standard_events(model_of(t));
	u64 codes[PMC_MAX];
	size_t count = 0;

	FOR_EACH_PMC(pmc, PMCS(1, pmc_count(model_of(t)))) {
		u64 instructions = standard->instructions[pmc], cycles = standard->cycles[pmc];

		codes[count++] = !instructions || (cycles && preference == PREFER_CYCLES)
					 ? cycles
					 : instructions;
	}
	return pmu_plan(t, codes, count);
}
