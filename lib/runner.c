#include "lib/runner.h"
#include "lib/crash.h"
#include "lib/machine.h"
#include "lib/platform.h"
#include "lib/repeat.h"
#include "lib/report.h"
#include "lib/soak.h"
#include "version.h"

#define STARTING_CPUS "cpus" /* its name in the crash note */

struct run {
	struct settings *settings;
	struct cpu_set cpus;
	u32 planned;
	struct counts counts;
};

static u32 count_points(const struct settings *s)
{
	u32 points = machine_count_points(s);

	for_each_check(desc)
		points += is_planned(s, desc);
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

	bool crashed = others && crash_count(STARTING_CPUS);

	if (others && !crashed) {
		platform_progress(0, 0, "starting the other CPUs; if this hangs, set cpus=boot");
		crash_expect(STARTING_CPUS);
	}
	cpu_set_start(&run->cpus, run->settings, crashed);
}

/* Refuses a configuration of the user's that no CPU with the feature accepts. */
static void vet_setting(struct run *run, const struct check_desc *desc)
{
	const char *refusal = NULL;

	cpu_set_run(&run->cpus, desc, ROLE_VET);
	for (u32 i = 0; i < run->cpus.count; i++) {
		const struct cpu_slot *slot = run->cpus.slots[i];

		if (!slot->judged || desc->needs & ~slot->cpu.caps)
			continue;
		if (slot->result->verdict != VERDICT_SKIP)
			return;
		refusal = slot->result->reason;
	}
	if (refusal)
		settings_refuse(run->settings, settings_key_name(desc->setting), "%s", refusal);
}

/* Long values go over several lines, so that none is cut. */
static void print_settings(const struct settings *s)
{
	const size_t most = REPORT_LINE_MAX - sizeof("# settings: count.event= ");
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
	char why[8];
	struct text unused = TEXT(why);
	u32 working = 0;

	report_open(run->planned);
	report_line("# pmucheck format %d build %s arch %s", REPORT_FORMAT, PMUCHECK_BUILD,
		    platform_arch);
	if (s->value[KEY_LABEL][0])
		report_line("# label: %s", s->value[KEY_LABEL]);
	platform_describe();
	print_settings(s);
	if (s->passed_over[0])
		report_line("# note: passed over the boot loader's words:%s", s->passed_over);
	for (u32 i = 0; i < run->cpus.count; i++)
		working += !run->cpus.slots[i]->lost;
	report_line("# cpus: %u of %u", working,
		    platform_cpu_count() + platform_cpus_unreached(&unused));
	results_describe_types(&run->cpus);
}

/* A soak takes hours, so a power cut is the likelier cause, and it gets one more try. */
static bool is_left_out_after_crash(const struct check_desc *desc)
{
	return crash_count(desc->id) > (desc->setting == KEY_SOAK);
}

static void run_soak(struct run *run, const struct check_desc *desc)
{
	soak_run(&run->cpus, desc);
	results_report(&run->cpus, desc, &run->counts);
	machine_record(&run->cpus, desc);
	if (crash_count(desc->id))
		report_line("#   note: the machine lost power, reset or hung during an earlier "
			    "boot's soak, so it was run again");
}

static void run_check(struct run *run, const struct check_desc *desc)
{
	struct cpu_set *cpus = &run->cpus;
	bool runs = cpu_set_can_run(cpus, desc);

	if (is_left_out_after_crash(desc)) {
		results_point(&run->counts, VERDICT_FAIL, desc->id, NULL);
		report_line("#   what: the machine hung, reset or lost power during this check on "
			    "%s; it was not run again",
			    crash_count(desc->id) > 1 ? "two earlier boots" : "an earlier boot");
		return;
	}
	if (runs)
		announce_check(desc, run->counts.points, run->planned);
	if (runs && desc->setting == KEY_SOAK)
		run_soak(run, desc);
	else
		repeat_check(cpus, desc, &run->counts);
	for (u32 i = 0; i < cpus->count; i++)
		if (cpus->slots[i]->lost && cpus->slots[i]->judged)
			report_line("# note: cpu %u no longer answers; the rest go on without it",
				    cpus->slots[i]->cpu.index);
}

static void run_checks(struct run *run)
{
	const struct check_desc *reported =
		run->settings->repeat_until_failure
			? repeat_until_failure(&run->cpus, &run->counts, run->planned)
			: NULL;

	for_each_check(desc)
		if (is_planned(run->settings, desc) && desc != reported)
			run_check(run, desc);
}

static enum outcome conclude(const struct run *run)
{
	const u32 *n = run->counts.verdicts;
	enum outcome outcome = run->settings->error[0] ? OUTCOME_ERROR
			       : n[VERDICT_FAIL]       ? OUTCOME_FAIL
			       : run->counts.exercised ? OUTCOME_PASS
						       : OUTCOME_SKIP;
	char line[REPORT_LINE_MAX];
	struct text text = TEXT(line);

	text_add(&text, "%s pass=%u fail=%u skip=%u inconclusive=%u known=%u exercised=%u",
		 outcome_name(outcome), n[VERDICT_PASS], n[VERDICT_FAIL], n[VERDICT_SKIP],
		 n[VERDICT_INCONCLUSIVE], n[VERDICT_KNOWN], run->counts.exercised);
	if (run->counts.partial)
		text_add(&text, " partial=%u", run->counts.partial);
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

	run.planned = count_points(settings);
	print_header(&run);
	run_checks(&run);
	machine_report(&run.cpus, &run.counts);

	enum outcome outcome = conclude(&run);

	crash_forget(); /* only now is the failure safely in a log */
	return outcome;
}
