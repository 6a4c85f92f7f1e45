#include "lib/repeat.h"
#include "lib/crash.h"
#include "lib/machine.h"
#include "lib/platform.h"
#include "lib/report.h"

#define SECOND 1000000ULL
#define HEARTBEAT (30 * SECOND)

/* In its nth turn a check runs 2^n times, but for no longer than this. It keeps the log short. */
#define LONGEST_TURN (10 * SECOND)

static struct runs {
	u64 all, failed;
} runs[CHECKS_MAX];

void announce_check(const struct check_desc *desc, u32 done, u32 planned)
{
	report_line("# start %s", desc->id);
	platform_flush();
	crash_expect(desc->id);
	platform_progress(done, planned, desc->id);
}

/* Returns whether it failed. */
static bool run_once(struct cpu_set *cpus, const struct check_desc *desc)
{
	struct runs *count = &runs[desc - checks_start];

	cpu_set_run(cpus, desc, ROLE_RUN);

	bool failed = results_failed(cpus, desc->id);

	count->all++;
	count->failed += failed;
	return failed;
}

static void report(const struct cpu_set *cpus, const struct check_desc *desc, struct counts *counts)
{
	results_report(cpus, desc, counts);
	machine_record(cpus, desc);
}

static void print_runs(const struct check_desc *desc)
{
	struct runs *count = &runs[desc - checks_start];

	if (count->all > 1)
		report_line("#   repeated: failed %llu of %llu runs", count->failed, count->all);
	*count = (struct runs){ 0 };
}

/* Later runs overwrite a failure, so it is reported at once, and the count follows. */
void repeat_check(struct cpu_set *cpus, const struct check_desc *desc, struct counts *counts)
{
	bool reported = false;

	cpu_set_begin_series(cpus);
	for (u64 n = 0; n < cpus->settings->repeat && !(n && results_all_skipped(cpus)); n++) {
		if (run_once(cpus, desc) && !reported) {
			report(cpus, desc, counts);
			reported = true;
		}
	}
	if (!reported) {
		cpu_set_end_series(cpus);
		report(cpus, desc, counts);
	}
	print_runs(desc);
}

static bool is_repeatable(const struct cpu_set *cpus, const struct check_desc *desc)
{
	return is_planned(cpus->settings, desc) && desc->setting != KEY_SOAK &&
	       cpu_set_can_run(cpus, desc);
}

static bool fails_within(struct cpu_set *cpus, const struct check_desc *desc, u64 times)
{
	u64 start = platform_microseconds();

	do {
		if (run_once(cpus, desc))
			return true;
	} while (--times && !results_all_skipped(cpus) &&
		 platform_microseconds() - start < LONGEST_TURN);
	return false;
}

const struct check_desc *repeat_until_failure(struct cpu_set *cpus, struct counts *counts,
					      u32 planned)
{
	u64 start = platform_microseconds(), heartbeat = start;
	bool any_ran = true;

	for_each_check(desc)
		if (is_repeatable(cpus, desc) && crash_count(desc->id))
			return NULL; /* the failure that an earlier boot was waiting for */
	for (u64 times = 1; any_ran; times = MIN(2 * times, BIT(32))) {
		any_ran = false;
		for_each_check(desc) {
			if (!is_repeatable(cpus, desc))
				continue;
			announce_check(desc, 0, planned);
			if (fails_within(cpus, desc, times)) {
				report(cpus, desc, counts);
				print_runs(desc);
				return desc;
			}
			any_ran |= !results_all_skipped(cpus);
		}
		if (platform_microseconds() - heartbeat >= HEARTBEAT) {
			heartbeat = platform_microseconds();
			report_line("# repeat: %llu s without a failure",
				    (heartbeat - start) / SECOND);
		}
	}
	return NULL;
}
