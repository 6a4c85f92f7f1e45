/* From a finished run to a verdict, and to what the report shows of a failure. */
#include "arch/x86/errata.h"
#include "arch/x86/pebs/driver.h"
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
	check_context(t, "%s, format %u, %zu bytes; %u iterations of the loop at 0x%llx",
		      s->unit.core->name, s->unit.format, s->used, s->run.iterations, s->job.code);
	if (offset >= s->used)
		return;
	pebs_reader_init(&reader, s->expected.format, s->buffer + offset, s->used - offset);
	if (pebs_next(&reader) == PEBS_OK)
		pebs_format(&reader.record, s->expected.format, s->expected.counters[0].layout,
			    show_line, &shown);
}

static void keep(struct sampler *s)
{
	char data[8];
	struct text suffix = TEXT(data);

	text_add(&suffix, "pebs%u", s->expected.format);
	check_keep(s->check, data, s->buffer, s->used);
	check_explain(s->check, show_run, s);
}

/* NULL if the run is to write records. */
static const char *why_silent(const struct pebs_run *run)
{
	static const char *const reasons[] = {
		[OFF_PEBS] = "PEBS was not enabled for the counter",
		[OFF_SELECT] = "the counter's own enable bit was clear",
		[OFF_GLOBAL] = "the counter's bit in IA32_PERF_GLOBAL_CTRL was clear",
		[OFF_BOUNDS] = "the index lay beyond the absolute maximum",
	};

	if (run->off || run->rings & (run->user ? SELECT_USER : SELECT_OS))
		return reasons[run->off];
	return run->user ? "the loop ran in ring 3 and USR was clear"
			 : "the loop ran in ring 0 and OS was clear";
}

void give_verdict(struct sampler *s)
{
	struct check *t = s->check;
	const char *silent = why_silent(&s->run);
	size_t size = s->used - s->start;

	keep(s);
	s->mismatch.offset = 0;
	if (silent) {
		REQUIRE_EQ(t, size, 0, "the bytes of records written, although %s", silent);
		return;
	}
	t->assertions++;
	if (pebs_verify(&s->expected, s->buffer + s->start, size, &s->summary, &s->mismatch))
		return;
	if (s->mismatch.offset < size)
		check_step(t, "record", s->summary.records);
	FAIL_MISMATCH(t, &s->mismatch);
	check_stop(t);
}
