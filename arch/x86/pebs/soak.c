#include "arch/x86/pebs/soak.h"
#include "arch/x86/errata.h"
#include "arch/x86/pebs/driver.h"
#include "arch/x86/pt/trace.h"

#define BUFFER_SIZE KIB(256)
#define TRACE_SIZE KIB(256)
#define MOST_RECORDS 512
#define BASIC_RECORDS 6
#define SPARE_RECORDS 4
#define PERIOD_CHOICES 8

/* Conditional branches of loop_run that are not taken, as it starts and stops the counters. */
#define SWITCH_BRANCHES 2

bool pebs_soak_usable(const struct check *t)
{
	const struct x86_caps *caps = caps_of(t);
	struct pebs_unit unit;

	if (!has(t, CAP_PEBS) || erratum_of(caps, ERRATUM_PEBS_UNSAFE) ||
	    (caps->hypervisor && has(t, CAP_PEBS_DS) && wrmsr_guarded(MSR_PEBS_ENABLE, 0)))
		return false;
	pebs_unit_init(&unit, caps);
	return unit.events[EVENT_INSTRUCTIONS].counters || unit.events[EVENT_BRANCHES].counters;
}

static u32 below(struct sampler *s, u32 limit)
{
	return (u32)((random_next(&s->random) >> 32) * limit >> 32);
}

/* Stores half of the time, where the core can sample them. */
static struct pebs_counter random_counter(struct sampler *s)
{
	enum pebs_role role = below(s, 2) ? EVENT_STORES + below(s, 2) : below(s, EVENT_STORES);

	if (role == EVENT_STORE_SAMPLE && !s->unit.events[role].counters)
		role = EVENT_STORES;
	if (!s->unit.events[role].counters || role == EVENT_INSTRUCTIONS)
		role = pebs_usual_role(s);

	struct pebs_counter counter = pebs_counter_for(s, role);
	u64 choice = counter.event.counters;

	for (u32 skipped = below(s, pebs_count_bits(choice)); skipped--;)
		choice &= choice - 1;
	counter.index = lowest_counter(choice);
	counter.period += PEBS_PERIOD_STEP * below(s, PERIOD_CHOICES);
	return counter;
}

static void choose_groups(struct sampler *s, struct pebs_run *run)
{
	u32 depth = s->unit.lbr_depth;

	run->groups = PEBS_USUAL_GROUPS;
	if (below(s, 4))
		return;
	run->groups |= below(s, 2) ? PEBS_XMM : 0;
	if (depth && !run->trace && below(s, 2)) {
		run->groups |= PEBS_LBR;
		run->lbr_entries = has(s->check, CAP_PEBS_ARCH) ? depth : 1 + below(s, depth);
	}
}

/* Broadwell's PT has too many errata to trust it beside PEBS. */
static void choose_trace(struct sampler *s, struct pebs_run *run)
{
	struct check *t = s->check;

	if (!has(t, CAP_PT | CAP_PT_TOPA | CAP_PT_MTC) || below(s, 2))
		return;
	run->trace = trace_open(t, TRACE_SIZE);
	run->to_trace = has(t, CAP_PEBS_TO_PT | CAP_PEBS_DS | CAP_APIC) && below(s, 2);
	run->trace_ctl = TRACE_BRANCHES | RTIT_CTL_DIS_RETC;
}

/* The loop's only conditional branch is taken every time but the last. */
static void account_for_trace(struct sampler *s, const struct trace *tr)
{
	struct check *t = s->check;
	u64 iterations = s->run.iterations;

	EXPECT_EQ(t, tr->matcher.stream.tnt_bits, iterations + SWITCH_BRANCHES,
		  "the conditional branches in the trace of the sampled loop");
	EXPECT_EQ(t, tr->matcher.stream.tnt_taken, iterations - 1,
		  "the taken conditional branches in the trace of the sampled loop");
	t->verified[VERIFIED_BRANCHES] += tr->matcher.stream.tnt_bits;
	for (enum packet_kind kind = PKT_PSB; kind < PKT_KINDS; kind++)
		t->verified[VERIFIED_PACKETS] += trace_count(tr, kind);
}

u64 pebs_soak_round(struct check *t, u64 *random)
{
	if (!pebs_soak_usable(t))
		return 0;

	struct sampler *s = pebs_open_sized(t, BUFFER_SIZE);

	s->random = random_next(random);
	s->tables = check_reserve(t, sizeof(*s->tables), 1);

	struct pebs_run run = { .loop = &loop_near, .rings = SELECT_OS };

	run.counters[0] = random_counter(s);
	choose_trace(s, &run);
	choose_groups(s, &run);

	/* Half, for split records and for the headers of packets. */
	size_t room = s->unit.format ? BUFFER_SIZE / 2 : PAGE_SIZE;
	size_t fitting = room / pebs_record_size(s->unit.format, run.groups, run.lbr_entries, 0);

	run.records = (u32)MIN(fitting - SPARE_RECORDS, MOST_RECORDS);
	/* Without registers, only a few records can each be accounted for. */
	if (!(s->unit.groups & PEBS_REGS) ||
	    (s->unit.format < PEBS_FORMAT_ADAPTIVE && !has(t, CAP_PEBS_REGS)))
		run.records = BASIC_RECORDS;
	check_case(t, "PEBS%s", run.to_trace ? " into PT" : run.trace ? " beside PT" : "");

	u64 records = pebs_sample(s, &run)->records;

	if (run.trace)
		account_for_trace(s, run.trace);
	t->verified[VERIFIED_RECORDS] += records;
	check_explain(t, NULL, NULL);
	return records;
}
