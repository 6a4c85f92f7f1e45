#include "lib/soak.h"
#include "lib/platform.h"
#include "lib/report.h"

#define SECOND 1000000ULL
#define HEARTBEATS 10	     /* in a short soak */
#define HEARTBEAT_SECONDS 30 /* at most, in a long one */

struct totals {
	u64 rounds, inconclusive, retries;
	u64 verified[VERIFIED_KINDS];
};

static void print_totals(const char *when, u64 microseconds, const struct totals *sum)
{
	report_line("# soak: %s%llu s, %llu rounds; verified %llu branches, %llu packets, "
		    "%llu records; %llu retries, %llu inconclusive",
		    when, microseconds / SECOND, sum->rounds, sum->verified[VERIFIED_BRANCHES],
		    sum->verified[VERIFIED_PACKETS], sum->verified[VERIFIED_RECORDS], sum->retries,
		    sum->inconclusive);
	platform_flush();
}

/* Adds up a round. Returns whether another is worth running. */
static bool account(const struct cpu_set *cpus, struct totals *sum)
{
	bool failed = false, ran = false;

	sum->rounds++;
	for (u32 i = 0; i < cpus->count; i++) {
		struct cpu_slot *slot = cpus->slots[i];
		enum verdict verdict = slot->result->verdict;

		if (!slot->judged)
			continue;
		failed |= verdict == VERDICT_FAIL;
		ran |= verdict != VERDICT_SKIP;
		sum->inconclusive += verdict == VERDICT_INCONCLUSIVE;
		sum->retries += slot->result->retries;
		slot->result->retries = 0; /* the totals have them */
		for (unsigned kind = 0; kind < VERIFIED_KINDS && verdict == VERDICT_PASS; kind++)
			sum->verified[kind] += slot->check.verified[kind];
	}
	return ran && !failed;
}

void soak_run(struct cpu_set *cpus, const struct check_desc *desc)
{
	const struct settings *s = cpus->settings;
	u64 interval = MIN(MAX(s->soak / HEARTBEATS, 1), HEARTBEAT_SECONDS) * SECOND;
	u64 start = platform_microseconds(), elapsed, heartbeat = interval;
	struct totals sum = { 0 };
	bool more;

	cpu_set_begin_series(cpus);
	do {
		cpu_set_run(cpus, desc, ROLE_RUN, s->soak_round ? s->soak_round : sum.rounds + 1);
		cpu_set_add_to_series(cpus);
		elapsed = platform_microseconds() - start;
		more = account(cpus, &sum) && !s->soak_round && elapsed < s->soak * SECOND;
		if (more && elapsed >= heartbeat) {
			print_totals("", elapsed, &sum);
			heartbeat = (elapsed / interval + 1) * interval;
		}
	} while (more);
	print_totals("total ", elapsed, &sum);
	cpu_set_end_series(cpus);
}
