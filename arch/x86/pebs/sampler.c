/* One run from start to verdict. */
#include "arch/x86/apic.h"
#include "arch/x86/clock.h"
#include "arch/x86/errata.h"
#include "arch/x86/pebs/driver.h"
#include "arch/x86/pt/trace.h"
#include "arch/x86/usermode.h"
#include "lib/decode/pebs_format.h"

#define BUFFER_SIZE KIB(128)
#define GUARD 64
#define TRAP_ROOM KIB(16) /* below the loop's RSP, for an NMI */
#define CONTEXT_LINES 8

#define INSTRUCTION_PERIOD 1024
#define OTHER_PERIOD 320

#define PMI_MICROSECONDS 5000
#define NO_PMI_MICROSECONDS 100
#define PMI_INSTRUCTIONS 1024 /* what one may add to the witness */

bool pebs_core_alone(const struct cpu *cpu)
{
	return erratum_of(cpu_caps(cpu), ERRATUM_PEBS_SIBLING);
}

struct sampler *pebs_open_sized(struct check *t, size_t size)
{
	char data[96];
	struct text why = TEXT(data);

	caps_require(t, CAP_PEBS);
	if (pebs_unsafe(caps_of(t), &why))
		SKIP(t, "%s", data);

	struct sampler *s = check_alloc(t, sizeof(*s), 1);

	s->check = t;
	s->random = t->seed;
	s->guard = GUARD;
	s->size = size;
	counters_open(s);
	output_open(s);
	s->model = check_alloc(t, sizeof(*s->model), 1);
	model_init(s->model);
	s->stack = check_reserve(t, TRAP_ROOM + PEBS_MAX_ITERATIONS + LOOP_FRAME, 1);
	s->near = check_reserve(t, PEBS_MAX_ITERATIONS + LOOP_NEAR_REACH, 64);
	return s;
}

struct sampler *pebs_open(struct check *t)
{
	return pebs_open_sized(t, BUFFER_SIZE);
}

struct pebs_counter pebs_counter_for(struct sampler *s, enum pebs_role role)
{
	static const char *const names[EVENT_OTHER] = {
		"instruction", "branch", "load", "store", "store latency", "load latency", "miss"
	};
	const struct pebs_event *event = &s->unit.events[role];
	u64 best = event->counters & s->unit.low_skid[role != EVENT_INSTRUCTIONS];

	if (!event->counters)
		SKIP(s->check, "no precise %s event (%s)", names[role], s->unit.name);
	return (struct pebs_counter){
		.event = *event,
		.index = lowest_counter(best ? best : event->counters),
		.period = role == EVENT_INSTRUCTIONS   ? INSTRUCTION_PERIOD
			  : role == EVENT_LOAD_LATENCY ? PEBS_LATENCY_PERIOD
						       : OTHER_PERIOD,
	};
}

struct pebs_run pebs_plan(struct sampler *s, enum pebs_role role, u32 records)
{
	return (struct pebs_run){
		.loop = &loop_near,
		.counters = { pebs_counter_for(s, role) },
		.records = records,
		.groups = PEBS_USUAL_GROUPS,
		.rings = SELECT_OS | SELECT_USER,
		.latency = pebs_latency_min(&s->unit),
	};
}

enum pebs_role pebs_usual_role(const struct sampler *s)
{
	return s->unit.events[EVENT_INSTRUCTIONS].counters ? EVENT_INSTRUCTIONS : EVENT_BRANCHES;
}

void pebs_require_groups(struct sampler *s, u32 groups)
{
	static const char *const names[] = { "memory", "register", "XMM", "LBR", "counter" };
	u32 missing = groups & ~s->unit.groups;

	if (missing && s->unit.format >= PEBS_FORMAT_ADAPTIVE && !is_arch(s))
		caps_require(s->check, CAP_PEBS_BASELINE);
	if (missing)
		SKIP(s->check, "records of format %u have no %s group here", s->unit.format,
		     names[__builtin_ctz(missing)]);
}

enum pebs_role pebs_store_role(struct sampler *s)
{
	pebs_require_groups(s, PEBS_MEMORY);
	for (enum pebs_role role = EVENT_STORE_SAMPLE; role >= EVENT_STORES; role--)
		if (s->unit.events[role].counters && s->unit.events[role].address)
			return role;
	SKIP(s->check, "no store event gives an address (%s)", s->unit.name);
}

/* Stops the counters, notes what the PMI came for, and sets up the next one. */
static void on_pmi(struct check *t, struct trap_frame *frame, void *arg)
{
	struct sampler *s = arg;
	u64 running = msr_read(t, MSR_PERF_GLOBAL_CTRL);

	(void)frame;
	msr_write(t, MSR_PERF_GLOBAL_CTRL, 0);

	u64 flagged = msr_read(t, MSR_PERF_GLOBAL_STATUS) & pebs_threshold_bit(s);
	size_t written = output_written(s);

	if (s->pmi_count < PEBS_MAX_PMIS)
		s->pmis[s->pmi_count] =
			(struct pmi_seen){ written, s->threshold, flagged, apic_pmi_masked(t) };
	if (s->run.pmi_step)
		output_set_threshold(s, written + (size_t)s->run.pmi_step * s->record_size);
	if (flagged)
		msr_write(t, MSR_PERF_GLOBAL_STATUS_RESET, flagged);
	if (++s->pmi_count < PEBS_MAX_PMIS)
		apic_pmi_unmask(t);
	msr_write(t, MSR_PERF_GLOBAL_CTRL, running);
}

static void take_pmis(struct sampler *s)
{
	bool due = s->run.pmi_each || s->status & pebs_threshold_bit(s);

	for (u64 end = deadline_in(due ? PMI_MICROSECONDS : NO_PMI_MICROSECONDS);
	     !apic_pending(s->check, VECTOR_PMI) && !deadline_passed(end);)
		cpu_relax();
	apic_drain(s->check);
}

static void run_in_ring_3(struct sampler *s)
{
	const struct user_call call = { loop_run, { (u64)&s->job } };

	if (s->run.pmi_step)
		interrupts_on();
	if (wrmsr_guarded(MSR_PERF_GLOBAL_CTRL, s->running))
		ABORT(s->check, "writing 0x%llx to IA32_PERF_GLOBAL_CTRL faulted", s->running);
	usermode_call(&call);
	interrupts_off();
	wrmsr_guarded(MSR_PERF_GLOBAL_CTRL, 0);
}

static void launch(struct sampler *s)
{
	s->job.enable = s->run.user ? 0 : s->running;
	s->began = rdtsc();
	if (s->run.trace)
		trace_call(s->run.trace, loop_run, (u64)&s->job, 0, 0);
	else if (s->run.user)
		run_in_ring_3(s);
	else
		loop_run(&s->job);
	s->ended = rdtsc();
}

static bool has_foreign_instructions(const struct sampler *s)
{
	u64 own = s->model->iterations * s->model->count, records = s->used / s->record_size;
	u64 entering = s->run.user ? 256 : 32;

	return s->witnessed > own + entering + 2 * records + (u64)s->pmi_count * PMI_INSTRUCTIONS;
}

/* Returns the evidence of a disturbance, or NULL. */
static const char *attempt_run(struct sampler *s)
{
	struct check *t = s->check;
	const struct pebs_run *run = &s->run;
	bool watched = run->threshold || run->to_trace;

	output_prepare(s);
	model_seed(&s->job, run->loop, run->iterations, (u64)s->stack + TRAP_ROOM,
		   memory_prepare(s), &s->random);
	s->pmi_count = 0;
	if (watched) {
		trap_hook(t, VECTOR_PMI, on_pmi, s);
		apic_pmi_unmask(t);
	}
	if (run->trace)
		trace_arm(run->trace, run->trace_ctl);
	counters_program(s);

	struct disturbance mark = disturbance_mark(t);

	launch(s);

	const char *evidence = disturbance_since(t, mark);

	for (unsigned i = 0; i < counters_in(run); i++)
		s->finals[i] = msr_read(t, pebs_counter_msr(s, run->counters[i].index));
	s->witnessed = s->witness == NO_COUNTER ? 0 : msr_read(t, pebs_counter_msr(s, s->witness));
	s->status = msr_read(t, MSR_PERF_GLOBAL_STATUS);
	counters_release(s);
	if (watched)
		take_pmis(s);
	output_check_bounds(s);
	model_build(s->model, run->loop, &s->job, s->truth.format);
	if (!evidence && has_foreign_instructions(s))
		evidence = "instructions that are not ours, as of an SMI";
	return run->trace && !evidence ? trace_collect(run->trace) : evidence;
}

struct showing {
	struct check *check;
	unsigned lines;
};

static bool show_line(void *arg, const char *line, size_t length)
{
	struct showing *showing = arg;

	check_context(showing->check, "%.*s", (int)length, line);
	return ++showing->lines < CONTEXT_LINES;
}

static void show_record(struct check *t, void *arg)
{
	const struct sampler *s = arg;
	size_t offset = s->start + s->wrong.offset;
	struct showing showing = { t, 0 };
	struct pebs_reader reader;

	check_keep_focus(t, offset);
	for (unsigned i = 0; i < counters_in(&s->run); i++) {
		const struct pebs_counter *counter = &s->run.counters[i];

		check_context(t, COUNTER_NAME ": event 0x%04x, period %u, ended at 0x%llx",
			      COUNTER_ARGS(counter->index), counter->event.select, counter->period,
			      s->finals[i]);
	}
	check_context(t, "%s, format %u, %zu bytes; %u iterations of the loop at 0x%llx",
		      s->unit.name, s->unit.format, s->used, s->run.iterations, s->job.code);
	if (offset >= s->used)
		return;
	pebs_reader_init(&reader, s->truth.format, s->buffer + offset, s->used - offset);
	if (pebs_next(&reader) == PEBS_OK)
		pebs_format(&reader.record, s->truth.format, s->truth.streams[0].layout, show_line,
			    &showing);
}

/* These errata are known by their ids alone, so a symptom that fits proves nothing either way. */
static void blame_errata(const struct sampler *s)
{
	const struct x86_caps *caps = caps_of(s->check);
	const struct erratum *erratum = NULL;

	if (s->wrong.kind == WRONG_ADDRESS)
		erratum = erratum_of(caps, ERRATUM_PEBS_DATA_ADDRESS);
	if (s->wrong.kind == WRONG_STATUS && s->run.loop == &loop_locked &&
	    s->truth.streams[0].kind == HAPPENS_LOAD)
		erratum = erratum_of(caps, ERRATUM_PEBS_LOCKED_LOADS);
	if (erratum)
		INCONCLUSIVE(s->check, "%s is wrong, which fits %s", s->wrong.what, erratum->id);
}

static _Noreturn void report_wrong(struct sampler *s)
{
	const struct wrong *wrong = &s->wrong;
	struct check *t = s->check;
	char data[96];
	struct text what = TEXT(data);

	blame_errata(s);
	check_step(t, s->start + wrong->offset < s->used ? "record" : "the end, after record",
		   s->summary.records);
	text_add(&what, wrong->index < 0 ? "%s" : "%s %d", wrong->what, wrong->index);
	if (wrong->compared)
		check_within(t, CHECK_HERE, wrong->observed, wrong->low, wrong->high,
			     wrong->kind != WRONG_COUNT, "%s", data);
	else
		FAIL(t, "%s", data);
	check_stop(t);
}

static void keep(struct sampler *s)
{
	char data[8];
	struct text suffix = TEXT(data);

	text_add(&suffix, "pebs%u", s->truth.format);
	s->wrong.offset = s->used - s->start;
	check_keep(s->check, data, s->buffer, s->used);
	check_explain(s->check, show_record, s);
}

/* Ends half a period after the last record, as far from another as can be. */
static u32 iterations_for(const struct sampler *s)
{
	const struct stream_truth *stream = s->truth.streams;
	u64 events = stream->first + (u64)(s->run.records - 1) * (stream->period + 1) +
		     stream->period / 2;

	return (u32)(events / loop_happenings(s->run.loop, stream->kind));
}

static void begin(struct sampler *s, const struct pebs_run *run)
{
	if (check_failed(s->check)) /* keep the buffer that failed */
		check_stop(s->check);
	check_explain(s->check, NULL, NULL);
	s->run = *run;
	s->run.groups &= s->unit.groups;
	s->start = run->append ? s->used : 0;
	s->summary = (struct summary){ 0 };
	expect_before(s);
	if (!s->run.iterations)
		s->run.iterations = iterations_for(s);
	s->run.iterations = (u32)MIN(s->run.iterations, PEBS_MAX_ITERATIONS);
	if (run->threshold || run->to_trace)
		caps_require(s->check, CAP_APIC);
	if (run->user && !s->in_usermode)
		usermode_open(s->check);
	s->in_usermode |= run->user;
}

const struct summary *pebs_sample(struct sampler *s, const struct pebs_run *run)
{
	struct check *t = s->check;
	const char *evidence;

	for (unsigned tries = 0; begin(s, run), (evidence = attempt_run(s)); s->used = s->start)
		check_retry(t, &tries, evidence);
	if (run->to_trace)
		output_from_trace(s);
	expect_after(s);
	keep(s);
	if (run->off || !(run->rings & (run->user ? SELECT_USER : SELECT_OS))) {
		s->wrong.offset = 0;
		REQUIRE(t, s->used == s->start, "records were written, although %s",
			run->off ? "sampling was off" : "the loop's ring is not counted");
		return &s->summary;
	}
	t->assertions++;
	if (!pebs_verify(&s->truth, s->buffer + s->start, s->used - s->start, &s->summary,
			 &s->wrong))
		report_wrong(s);
	return &s->summary;
}

void pebs_expect_records(struct sampler *s, const struct pebs_run *run)
{
	EXPECT_RANGE(s->check, pebs_sample(s, run)->records, run->records / 2, run->records + 1);
}

u64 pebs_count(struct sampler *s, const struct pebs_run *run)
{
	struct pebs_run counting = *run;

	counting.off = OFF_PEBS;
	counting.append = false;
	pebs_sample(s, &counting);
	return (s->finals[0] + s->truth.streams[0].first) & s->unit.mask;
}

void pebs_control(struct sampler *s, const struct pebs_run *run)
{
	struct pebs_run brief = *run;

	check_case(s->check, "control run");
	brief.records = 1;
	if (run->counters[0].event.role < EVENT_LOAD_LATENCY)
		brief.iterations = 0;
	pebs_count(s, &brief);
}
