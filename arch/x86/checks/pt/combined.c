/* Every kind of branch and event, under every combination of the filters and of what is traced. */
#include "arch/x86/pt/trace.h"
#include "arch/x86/usermode.h"
#include "arch/x86/workloads/branches.h"

#define LOOP_STEPS 3

static const struct context {
	const char *name;
	u64 ctl;
	unsigned root; /* the one that CR3_MATCH names */
} contexts[] = {
	{ "no ring", 0, 0 },
	{ "ring 0", RTIT_CTL_OS, 0 },
	{ "ring 3", RTIT_CTL_USER, 0 },
	{ "the other CR3", TRACE_ALL_RINGS | RTIT_CTL_CR3_FILTER, 1 },
	{ "this CR3", TRACE_ALL_RINGS | RTIT_CTL_CR3_FILTER, 0 },
	{ "both rings", TRACE_ALL_RINGS, 0 },
};

/*
 * The matcher lets a MODE packet pass while nothing is traced, since an enable may send one. Each
 * enable also sends a CBR. 35.2.6.3 and 35.3.7 allow no others out of context.
 */
static void expect_no_modes(struct trace *tr)
{
	struct packet_reader r = trace_reader(tr);
	struct check *t = tr->check;
	struct packet p;

	while (reader_find(&r, PKTS_MODE, &p)) {
		tr->focus = p.offset;
		REQUIRE(t, !p.in_psb, "PSB+ has a MODE packet, although no ring is traced");
	}
	REQUIRE_RANGE(t, trace_count(tr, PKT_MODE_EXEC), 0, trace_count(tr, PKT_CBR),
		      "the number of MODE.Exec packets, although no ring is traced");
}

static void trace_each_way(struct trace *tr, const struct context *context, u64 range,
			   struct workload w)
{
	static const u64 sources[] = { 0, RTIT_CTL_EVENT_EN, RTIT_CTL_BRANCH_EN,
				       RTIT_CTL_BRANCH_EN | RTIT_CTL_EVENT_EN };
	struct check *t = tr->check;
	u64 ptw = has(t, CAP_PTWRITE) ? RTIT_CTL_PTW_EN | RTIT_CTL_FUP_ON_PTW : 0;

	tr->config.cr3_match = usermode_open(t)->cr3[context->root];
	for (size_t i = 0; i < COUNT(sources); i++) {
		u64 ctl = RTIT_CTL_TSC_EN | context->ctl | range | ptw | sources[i];

		if (rtit_refusal(caps_of(t), ctl))
			continue;
		check_case(t, "%s, %s, BranchEn %d, EventEn %d", context->name,
			   range ? "an address range" : "all addresses",
			   !!(ctl & RTIT_CTL_BRANCH_EN), !!(ctl & RTIT_CTL_EVENT_EN));
		trace_run(tr, ctl, w);
		if (!context->ctl && !tr->config.errata.late_state)
			expect_no_modes(tr);
	}
}

static void combined(struct check *t)
{
	const u64 *cr3 = usermode_open(t)->cr3;
	const struct workload loop = seeded_loop(t->seed, LOOP_STEPS, has(t, CAP_PTWRITE));
	const struct workload parts[] = {
		loop,
		workload_in_ring3(&loop),
		far_branches(t),
		each_exception(t),
		cr3_switches(cr3[1], cr3[0]),
		TABLE_WORKLOAD(crossings),
		TABLE_WORKLOAD(
			if_changes), /* last, since only an APIC holds other interrupts back */
	};
	const struct workload all = workload_sequence(parts, COUNT(parts) - !has(t, CAP_APIC));
	struct trace *tr = trace_open(t, KIB(8));

	tr->config.range[0] = (struct range){ (u64)crossings_first, (u64)crossings_last };
	for (size_t i = 0; i < COUNT(contexts); i++) {
		trace_each_way(tr, &contexts[i], RTIT_CTL_ADDR_FILTER(0), all);
		trace_each_way(tr, &contexts[i], 0, all);
	}
}

CHECK(combined, "pt.filter.combined",
      "Branches, events and PTWRITE give just their packets under each combination of the filters",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.2.6 and tables 35-55 to 35-59");
