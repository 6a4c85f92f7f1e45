#include "lib/soak.h"
#include "lib/platform.h"
#include "lib/report.h"
#include "lib/results.h"

#define SECOND 1000000ULL
#define HEARTBEATS 10	     /* in a short soak */
#define HEARTBEAT_SECONDS 30 /* at most, in a long one */

/*
 * The firmware holds the boot CPU while the others work, and they idle while it works. So for each
 * of its rounds they run half as many again as there are of them, up to this.
 */
#define ROUNDS_TOGETHER_MAX 48

static void print_totals(const struct cpu_set *cpus, const char *when, u64 microseconds)
{
	struct series sum = { 0 };

	for (u32 i = 0; i < cpus->count; i++) {
		const struct series *series = &cpus->slots[i]->series;

		sum.runs = MAX(sum.runs, series->runs);
		sum.inconclusive += series->inconclusive;
		sum.retries += series->retries;
		sum.microseconds += series->microseconds;
		for (unsigned kind = 0; kind < VERIFIED_KINDS; kind++)
			sum.verified[kind] += series->verified[kind];
	}
	report_line("# soak: %s%llu s, %llu rounds; verified %llu branches, %llu packets, "
		    "%llu records; %llu retries, %llu inconclusive; CPUs busy %llu%%",
		    when, microseconds / SECOND, sum.runs, sum.verified[VERIFIED_BRANCHES],
		    sum.verified[VERIFIED_PACKETS], sum.verified[VERIFIED_RECORDS], sum.retries,
		    sum.inconclusive, 100 * sum.microseconds / MAX(cpus->count * microseconds, 1));
	platform_flush();
}

void soak_run(struct cpu_set *cpus, const struct check_desc *desc)
{
	const struct settings *s = cpus->settings;
	u64 interval = MIN(MAX(s->soak / HEARTBEATS, 1), HEARTBEAT_SECONDS) * SECOND;
	u64 start = platform_microseconds(), elapsed, heartbeat = interval;
	u64 round = s->soak_round ? s->soak_round : 1;
	u32 together =
		s->soak_round ? 1 : MIN(MAX((cpus->count - 1) * 3 / 2, 1), ROUNDS_TOGETHER_MAX);

	cpu_set_begin_series(cpus);
	for (;; round += together) {
		cpu_set_run_rounds(cpus, desc, round, together);
		elapsed = platform_microseconds() - start;
		if (elapsed >= s->soak * SECOND || results_any(cpus, VERDICT_FAIL) ||
		    results_all_skipped(cpus))
			break;
		if (elapsed >= heartbeat) {
			print_totals(cpus, "", elapsed);
			heartbeat = (elapsed / interval + 1) * interval;
		}
	}
	print_totals(cpus, "total ", elapsed);
	cpu_set_end_series(cpus);
}
