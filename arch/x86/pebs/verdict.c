/* From a finished run to a verdict, and to what the report shows of a failure. */
#include "arch/x86/pebs/driver.h"
#include "arch/x86/pebs/verify_branches.h"
#include "lib/decode/pebs_format.h"

#define RECORD_LINES 8

struct shown {
	struct check *check;
	unsigned lines;
};

static bool show_line(void *arg, const char *line, size_t length)
{
	struct shown *shown = arg;

	check_context(shown->check, "%.*s", (int)length, line);
	return ++shown->lines < RECORD_LINES;
}

static void show_suspects(const struct sampler *s)
{
	const struct pebs_core *core = s->unit.core;
	const struct erratum *report = erratum_of(caps_of(s->check), ERRATUM_PEBS_ADDRESS_REPORT);

	if (!core->unlisted && !(core->formats & BIT(s->unit.format)))
		check_context(s->check,
			      "IA32_PERF_CAPABILITIES[11:8] says format %u, but %s has format %d",
			      s->unit.format, core->name, __builtin_ctz(core->formats));
	if (report && s->expected.counters[0].address)
		check_context(s->check,
			      "a wrong data address would resemble %s; no erratum is known",
			      report->id);
}

static void show_run(struct check *t, void *arg)
{
	const struct sampler *s = arg;
	size_t offset = s->start + s->mismatch.offset;
	struct shown shown = { t, 0 };
	struct pebs_reader reader;

	check_keep_focus(t, offset);
	for (unsigned n = 0; n < counters_in(&s->run); n++) {
		const struct pebs_counter *counter = &s->run.counters[n];

		check_context(t, COUNTER_NAME ": event 0x%04x, period %u, ended at 0x%llx",
			      COUNTER_ARGS(counter->index), counter->event.select, counter->period,
			      s->finals[n]);
	}
	check_context(t, "%s, format %u, %zu bytes", s->unit.core->name, s->unit.format, s->used);
	if (!s->run.any_code)
		check_context(t, "%u iterations of the loop at 0x%llx", s->run.iterations,
			      s->job.code);
	show_suspects(s);
	if (offset >= s->used)
		return;
	pebs_reader_init(&reader, s->expected.format, s->buffer + offset, s->used - offset);
	if (pebs_next(&reader) == PEBS_OK)
		pebs_format(&reader.record, s->expected.format, s->expected.counters[0].layout,
			    show_line, &shown);
}

static void keep(struct sampler *s, unsigned format, const u8 *bytes, size_t size)
{
	char data[8];
	struct text suffix = TEXT(data);

	text_add(&suffix, "pebs%u", format);
	check_keep(s->check, data, bytes, size);
}

void keep_run(struct sampler *s)
{
	s->mismatch.offset = s->used - s->start;
	keep(s, s->expected.format, s->buffer, s->used);
	check_explain(s->check, show_run, s);
}

/* The next run overwrites the buffer, and may be one that writes nothing. */
static void keep_last_records(struct sampler *s)
{
	if (s->check->settings->dump != DUMP_ALL)
		return;
	if (s->used) {
		if (!s->copy)
			s->copy = check_reserve(s->check, s->size, 1);
		memcpy(s->copy, s->buffer, s->used);
		s->copy_size = s->used;
		s->copy_format = s->expected.format;
	}
	if (s->copy)
		keep(s, s->copy_format, s->copy, s->copy_size);
}

/* NULL if the run is to write records. */
static const char *why_silent(const struct pebs_run *run)
{
	static const char *const reasons[] = {
		[OFF_PEBS] = "PEBS was not enabled for the counter",
		[OFF_SELECT] = "the counter's own enable bit was clear",
		[OFF_GLOBAL] = "the counter's bit in IA32_PERF_GLOBAL_CTRL was clear",
		[OFF_ABOVE] = "the index lay beyond the absolute maximum",
		[OFF_BELOW] = "the index lay before the base",
	};

	if (run->off || run->rings & (run->user ? SELECT_USER : SELECT_OS))
		return reasons[run->off];
	return run->user ? "the loop ran in ring 3 and USR was clear"
			 : "the loop ran in ring 0 and OS was clear";
}

/* A hypervisor may leave a sampling counter out, where the host has put it on another number. */
static void require_running_in_guest(struct sampler *s)
{
	for (unsigned n = 0; n < s->expected.counter_count && caps_of(s->check)->hypervisor; n++) {
		const struct counter_expected *c = &s->expected.counters[n];

		if (!c->only_some && !c->unknown_event && !s->summary.of_counter[n] &&
		    c->final == (s64)c->period - c->first)
			INCONCLUSIVE(s->check, "the hypervisor did not run " COUNTER_NAME,
				     COUNTER_ARGS(c->index));
	}
}

static void verify(struct sampler *s)
{
	size_t size = s->used - s->start;
	bool right =
		pebs_verify(&s->expected, s->buffer + s->start, size, &s->summary, &s->mismatch);

	s->check->assertions++;
	if (s->mismatch.offset == size)
		require_running_in_guest(s);
	if (!right && !excuse_by_errata(s)) {
		if (s->mismatch.offset < size)
			check_step(s->check, "record", s->summary.records);
		FAIL_MISMATCH(s->check, &s->mismatch);
		check_stop(s->check);
	}
	s->verified_records += s->summary.records;
	s->mismatch.offset = size;
}

void give_verdict(struct sampler *s)
{
	const char *silent = why_silent(&s->run);

	keep_run(s);
	s->mismatch.offset = 0;
	if (silent)
		REQUIRE_EQ(s->check, s->used - s->start, 0,
			   "the bytes of records written, although %s", silent);
	else
		verify(s);
	keep_last_records(s);
}

bool pebs_next_record(struct sampler *s, struct pebs_reader *reader)
{
	enum pebs_result result = pebs_next(reader);

	if (result == PEBS_END) {
		s->mismatch.offset = s->used;
		return false;
	}
	s->mismatch.offset = (size_t)(reader->record.bytes - s->buffer);
	REQUIRE(s->check, result == PEBS_OK, "read as format %u, %s", s->unit.format,
		pebs_result_text(result));
	return true;
}

static void require_right(struct sampler *s, bool right)
{
	s->check->assertions++;
	if (right)
		return;
	FAIL_MISMATCH(s->check, &s->mismatch);
	check_stop(s->check);
}

void pebs_branches_begin(struct sampler *s, struct branch_verifier *v)
{
	buffer_collect(s);
	expect_after(s);
	if (erratum_of(caps_of(s->check), ERRATUM_PEBS_EVENTING_IP))
		s->expected.counters[0].allowed = ALLOW_WRONG_EVENTING_IP;
	require_right(s, branch_verifier_begin(v, &s->expected, s->buffer, s->used, &s->mismatch));
}

void pebs_branches_end(struct sampler *s, const struct branch_verifier *v)
{
	if (v->so_far.least > 0) {
		s->summary.of_counter[0] = v->count - 1;
		require_running_in_guest(s);
	}
	require_right(s, branch_verifier_end(v, s->used, &s->mismatch));
	s->check->verified[VERIFIED_RECORDS] += v->count - 1;
}
