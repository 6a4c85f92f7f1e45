#include "lib/runner.h"
#include "lib/catalogue.h"
#include "lib/crash.h"
#include "lib/platform.h"
#include "lib/report.h"
#include "lib/results.h"
#include "lib/soak.h"
#include "lib/waiver.h"
#include "version.h"

#define CHECKS_MAX 512
#define STARTING_CPUS "cpus" /* its name in the crash note, and its point if it goes wrong */

extern const struct check_desc checks_start[], checks_end[];

#define for_each_check(desc)                                                                       \
	for (const struct check_desc *(desc) = checks_start; (desc) < checks_end; (desc)++)

struct run {
	struct settings *settings;
	struct cpu_set cpus;
	u32 points, planned;
	u32 verdicts[VERDICT_FAIL + 1];
	u32 exercised;
	bool was_exercised[CHECKS_MAX];
};

const char *outcome_name(enum outcome outcome)
{
	static const char *const names[] = { "PASS", "FAIL", "SKIP", "ERROR" };

	return names[outcome];
}

static bool is_planned(const struct settings *s, const struct check_desc *desc)
{
	if (globs_match(s->value[KEY_SKIP], desc->id))
		return false;
	if (desc->setting == KEY_SOAK)
		return s->soak || s->soak_round;
	if (desc->setting != KEY_NONE)
		return s->value[desc->setting][0];
	return !s->value[KEY_RUN][0] || globs_match(s->value[KEY_RUN], desc->id);
}

/* The next `require` glob that concerns this architecture. */
static bool next_requirement(struct span *list, struct span *glob)
{
	while (span_next(list, glob))
		for_each_check(desc)
			if (glob_matches(*glob, desc->id))
				return true;
	return false;
}

static u32 count_points(const struct run *run)
{
	struct span list = span_of(run->settings->value[KEY_REQUIRE]), glob;
	u32 points = run->cpus.trouble[0] != '\0';

	for_each_check(desc)
		points += is_planned(run->settings, desc);
	while (next_requirement(&list, &glob))
		points++;
	return points;
}

static void start_cpus(struct run *run)
{
	u32 count = platform_cpu_count(), last = settings_last_cpu(run->settings);
	bool others = false;

	if (last >= count) {
		settings_refuse(run->settings, NULL, "cpus: there is no CPU %u; the last is %u",
				last, count - 1);
		return;
	}
	for (u32 index = 1; index < count; index++)
		others |= settings_has_cpu(run->settings, index);

	bool crashed = others && crash_happened(STARTING_CPUS);

	if (others && !crashed) {
		platform_progress(0, 0, "starting the other CPUs; if this hangs, set cpus=boot");
		crash_expect(STARTING_CPUS);
	}
	cpu_set_start(&run->cpus, run->settings, crashed);
	if (crashed) {
		struct text trouble = TEXT(run->cpus.trouble);

		text_add(&trouble, "an earlier boot hung or reset while starting the other CPUs, "
				   "so they were left alone");
	}
}

/* Refuses a configuration of the user's that no CPU with the feature accepts. */
static void vet_setting(struct run *run, const struct check_desc *desc)
{
	const char *refusal = NULL;

	cpu_set_run(&run->cpus, desc, ROLE_VET, 0);
	for (u32 i = 0; i < run->cpus.count; i++) {
		const struct cpu_slot *m = run->cpus.slots[i];

		if (!m->judged || desc->needs & ~m->cpu.caps)
			continue;
		if (m->result->verdict != VERDICT_SKIP)
			return;
		refusal = m->result->reason;
	}
	if (refusal)
		settings_refuse(run->settings, settings_key_name(desc->setting), "%s", refusal);
}

/* Long values go over several lines, so that none is cut. */
static void print_settings(const struct settings *s)
{
	const size_t most = REPORT_LINE_MAX - sizeof("# settings: pebs.event= ");
	char line[REPORT_LINE_MAX];
	struct text text = TEXT(line);

	text_add(&text, " seed=%llu", s->seed);
	for (enum setting_key key = KEY_NONE + 1; key < KEY_COUNT; key++) {
		struct span rest = span_of(s->value[key]);

		while (rest.length && key != KEY_SEED && key != KEY_LABEL) {
			struct span part = { rest.at, MIN(rest.length, most) };

			while (part.length < rest.length && span_has(part, ',') &&
			       part.at[part.length - 1] != ',')
				part.length--;
			if (text.length + part.length > most) {
				report_line("# settings:%s", line);
				text = TEXT(line);
			}
			text_add(&text, " %s=%.*s", settings_key_name(key), SPAN_ARGS(part));
			rest.at += part.length;
			rest.length -= part.length;
		}
	}
	report_line("# settings:%s", line);
}

static void print_header(const struct run *run)
{
	const struct settings *s = run->settings;
	u32 working = 0;

	report_open(run->planned);
	report_line("# pmucheck format %d build %s arch %s", REPORT_FORMAT, PMUCHECK_BUILD,
		    platform_arch);
	if (s->value[KEY_LABEL][0])
		report_line("# label: %s", s->value[KEY_LABEL]);
	platform_describe();
	print_settings(s);
	for (u32 i = 0; i < run->cpus.count; i++)
		working += !run->cpus.slots[i]->lost;
	report_line("# cpus: %u of %u", working, platform_cpu_count());
	results_describe_types(&run->cpus);
}

static void add_point(struct run *run, enum verdict verdict, const char *name, const char *why)
{
	results_print_point(verdict, ++run->points, name, why);
	if (verdict == VERDICT_FAIL)
		report_line("#   what: %s", why);
	run->verdicts[verdict]++;
}

/* Which CPU took the machine down is not known, so a waiver has to cover them all. */
static void report_crash(struct run *run, const struct check_desc *desc)
{
	bool waived = run->cpus.count > 0;

	for (u32 i = 0; i < run->cpus.count; i++)
		waived &= waiver_find(run->settings->value[KEY_WAIVE], desc->id,
				      &run->cpus.slots[i]->cpu)
				  .length > 0;
	add_point(run, waived ? VERDICT_KNOWN : VERDICT_FAIL, desc->id,
		  waived ? "waived: it hung or reset the machine on an earlier boot"
			 : "the machine hung, reset or lost power during this check on an earlier "
			   "boot; it was not run again");
}

static void run_check(struct run *run, const struct check_desc *desc)
{
	struct cpu_set *cpus = &run->cpus;
	bool runs = cpu_set_can_run(cpus, desc);

	if (runs) {
		report_line("# start %s", desc->id);
		platform_flush();
		crash_expect(desc->id);
		platform_progress(run->points, run->planned, desc->id);
	}
	if (runs && desc->setting == KEY_SOAK)
		soak_run(cpus, desc);
	else
		cpu_set_run(cpus, desc, ROLE_RUN, 0);

	enum verdict verdict = results_report(cpus, desc, ++run->points);

	run->verdicts[verdict]++;
	if (verdict == VERDICT_PASS && !desc->absence) {
		run->was_exercised[desc - checks_start] = true;
		run->exercised++;
	}
	for (u32 i = 0; i < cpus->count; i++)
		if (cpus->slots[i]->lost && cpus->slots[i]->judged)
			report_line("# note: cpu %u no longer answers; the rest go on without it",
				    cpus->slots[i]->cpu.index);
}

static void judge_requirements(struct run *run)
{
	struct span list = span_of(run->settings->value[KEY_REQUIRE]), glob;

	while (next_requirement(&list, &glob)) {
		char name[128];
		struct text text = TEXT(name);
		bool met = false;

		for_each_check(desc)
			met |= run->was_exercised[desc - checks_start] &&
			       glob_matches(glob, desc->id);
		text_add(&text, "require:%.*s", SPAN_ARGS(glob));
		add_point(run, met ? VERDICT_PASS : VERDICT_FAIL, name,
			  "no check that matches was exercised");
	}
}

static enum outcome conclude(const struct run *run)
{
	const u32 *n = run->verdicts;
	enum outcome outcome = run->settings->error[0] ? OUTCOME_ERROR
			       : n[VERDICT_FAIL]       ? OUTCOME_FAIL
			       : run->exercised	       ? OUTCOME_PASS
						       : OUTCOME_SKIP;
	char line[REPORT_LINE_MAX];
	struct text text = TEXT(line);

	text_add(&text, "%s pass=%u fail=%u skip=%u inconclusive=%u known=%u exercised=%u",
		 outcome_name(outcome), n[VERDICT_PASS], n[VERDICT_FAIL], n[VERDICT_SKIP],
		 n[VERDICT_INCONCLUSIVE], n[VERDICT_KNOWN], run->exercised);
	report_close(line);
	return outcome;
}

enum outcome runner_main(struct settings *settings)
{
	static struct run run;

	memset(&run, 0, sizeof(run));
	run.settings = settings;
	crash_load();
	if (checks_end - checks_start > CHECKS_MAX)
		settings_refuse(settings, NULL, "this build has more than %d checks", CHECKS_MAX);
	if (!settings->error[0])
		start_cpus(&run);
	for_each_check(desc)
		if (!settings->error[0] && desc->vet && is_planned(settings, desc))
			vet_setting(&run, desc);
	if (settings->error[0]) {
		print_header(&run);
		report_line("Bail out! %s", settings->error);
		crash_expect(NULL);
		return conclude(&run);
	}

	run.planned = count_points(&run);
	print_header(&run);
	if (run.cpus.trouble[0])
		add_point(&run, VERDICT_FAIL, STARTING_CPUS, run.cpus.trouble);
	for_each_check(desc) {
		if (!is_planned(settings, desc))
			continue;
		if (crash_happened(desc->id))
			report_crash(&run, desc);
		else
			run_check(&run, desc);
	}
	judge_requirements(&run);

	enum outcome outcome = conclude(&run);

	crash_forget(); /* only now is the failure safely in a log */
	return outcome;
}
