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
		struct cpu_slot *m = cpus->slots[i];
		enum verdict verdict = m->result->verdict;

		if (!m->judged)
			continue;
		failed |= verdict == VERDICT_FAIL;
		ran |= verdict != VERDICT_SKIP;
		m->rounds_passed += verdict == VERDICT_PASS;
		sum->inconclusive += verdict == VERDICT_INCONCLUSIVE;
		sum->retries += m->result->retries;
		if (verdict == VERDICT_KNOWN)
			memcpy(m->known, m->result->reason, sizeof(m->known));
		for (unsigned kind = 0; kind < VERIFIED_KINDS && verdict == VERDICT_PASS; kind++)
			sum->verified[kind] += m->check.verified[kind];
	}
	return ran && !failed;
}

/* Unless the last round failed, the verdict is that of the whole soak. */
static void sum_up(struct cpu_slot *m)
{
	if (!m->judged || m->result->verdict == VERDICT_FAIL)
		return;
	m->result->retries = 0;
	if (m->known[0]) {
		m->result->verdict = VERDICT_KNOWN;
		memcpy(m->result->reason, m->known, sizeof(m->known));
	} else if (m->rounds_passed) {
		m->result->verdict = VERDICT_PASS;
	}
}

void soak_run(struct cpu_set *cpus, const struct check_desc *desc)
{
	const struct settings *s = cpus->settings;
	u64 interval = MIN(MAX(s->soak / HEARTBEATS, 1), HEARTBEAT_SECONDS) * SECOND;
	u64 start = platform_microseconds(), elapsed, heartbeat = interval;
	struct totals sum = { 0 };
	bool more;

	do {
		cpu_set_run(cpus, desc, ROLE_RUN, s->soak_round ? s->soak_round : sum.rounds + 1);
		elapsed = platform_microseconds() - start;
		more = account(cpus, &sum) && !s->soak_round && elapsed < s->soak * SECOND;
		if (more && elapsed >= heartbeat) {
			print_totals("", elapsed, &sum);
			heartbeat = (elapsed / interval + 1) * interval;
		}
	} while (more);
	print_totals("total ", elapsed, &sum);
	for (u32 i = 0; i < cpus->count; i++)
		sum_up(cpus->slots[i]);
}
