/* What happens at the end of a ToPA region: STOP and the PMI. */
#include "arch/x86/apic.h"
#include "arch/x86/clock.h"
#include "arch/x86/errata.h"
#include "arch/x86/pt/workloads.h"
#include "arch/x86/usermode.h"

#define SPEC SDM "vol. 3, 35.2.7.2"
#define PAGE TOPA_BYTES(PAGE_SIZE)

/* Microseconds to wait for a PMI that is due, and for one that is not. */
#define PMI_PATIENCE 10000
#define PMI_GRACE 20

/* A page with `flags`, followed by a plain one where the part allows. */
static struct trace *open_flagged(struct check *t, u64 flags)
{
	const u64 entries[] = { PAGE | flags, PAGE };
	bool several = has(t, CAP_PT_TOPA_MULTI);
	struct trace *tr = trace_open_topa(t, entries, several ? 2 : 1);

	/* A part with one entry acts some way before the end, so it gets a longer run-up. */
	tr->start = PAGE_SIZE - (several ? 500 : 1500);
	tr->stops = flags & TOPA_STOP;
	return tr;
}

static size_t room_left(const struct trace *tr)
{
	return PAGE_SIZE - tr->start % PAGE_SIZE;
}

static void stop(struct check *t)
{
	const struct erratum *early = erratum_of(caps_of(t), ERRATUM_PT_EARLY_STOP);
	struct trace *tr = open_flagged(t, 0);
	size_t room = room_left(tr);

	check_case(t, "control, without STOP");
	trace_walk_until(tr, TRACE_BRANCHES, room + 1);
	check_case(t, "region not filled");
	tr = open_flagged(t, TOPA_STOP);
	tr->start = 0;
	tr->stops = false;
	trace_walk(tr, TRACE_BRANCHES, 8);
	check_case(t, "region filled");
	tr = open_flagged(t, TOPA_STOP);
	trace_walk(tr, TRACE_BRANCHES, room / WALK_STEP_BYTES + 16);
	EXPECT(t, !buffer_touched(&tr->buffer, room, room + 256), "output went on past the region");
	if (early && tr->size < room)
		KNOWN(t, "erratum %s: ToPA STOP comes before the region is full", early->id);
	EXPECT_EQ(t, tr->size, room);
	if (!early)
		EXPECT_EQ(t, FIELD_GET(RTIT_PTRS_INDEX, msr_read(t, MSR_RTIT_OUTPUT_MASK_PTRS)), 0);
}

CHECK(stop, "pt.output.stop",
      "ToPA STOP sets Stopped at the region's last byte, keeps what came before and writes no more",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_TOPA, .spec = SPEC);

struct pmi {
	bool flagged; /* in IA32_PERF_GLOBAL_STATUS */
	bool masked;  /* the LVT entry, afterwards */
	u32 taken;
};

static struct pmi take_pmi(struct check *t, bool due)
{
	struct pmi pmi = { .flagged =
				   msr_read(t, MSR_PERF_GLOBAL_STATUS) & GLOBAL_STATUS_TOPA_PMI };
	u64 end = deadline_in(due ? PMI_PATIENCE : PMI_GRACE);
	u32 before = trap_count(t, VECTOR_PMI);

	while (!apic_pending(t, VECTOR_PMI) && !deadline_passed(end))
		cpu_relax();
	apic_drain(t);
	pmi.taken = trap_count(t, VECTOR_PMI) - before;
	pmi.masked = apic_pmi_masked(t);
	msr_write(t, MSR_PERF_GLOBAL_STATUS_RESET, GLOBAL_STATUS_TOPA_PMI);
	return pmi;
}

/* Writes `bytes` with interrupts off, and then expects exactly one PMI if `due`, or none. */
static struct pmi expect_pmi(struct trace *tr, u64 ctl, size_t bytes, bool due)
{
	struct check *t = tr->check;
	unsigned tries = 0;
	struct pmi pmi;
	u64 calls;

	do {
		trace_arm(tr, ctl);
		apic_pmi_unmask(t);
		calls = walk_until(tr, bytes);
		pmi = take_pmi(t, due);
	} while (trace_again(tr, &tries));
	EXPECT_EQ(t, pmi.taken, due);
	EXPECT_EQ(t, pmi.masked, due);
	EXPECT_HEX(t, msr_read(t, MSR_PERF_GLOBAL_STATUS) & GLOBAL_STATUS_TOPA_PMI, 0);
	follow_walk_until(tr, bytes, calls);
	return pmi;
}

static void fill_region(struct trace *tr, bool due)
{
	struct pmi pmi = expect_pmi(tr, TRACE_BRANCHES, room_left(tr) + !tr->stops, due);

	EXPECT_EQ(tr->check, pmi.flagged, due);
}

#define PMI_ROUNDS 3
#define RUN_UP 200

/*
 * Runs in ring 0, which is not traced, and serves each PMI between two short walks in ring 3.
 * Returns how many walks it took.
 */
static u64 serve_pmis(struct check *t, u32 *served)
{
	const size_t bytes = RUN_UP + (PMI_ROUNDS - 1) * PAGE_SIZE;
	u64 calls = 0;

	while (*served < PMI_ROUNDS && calls * WALK_STEPS_A_CALL * WALK_STEP_BYTES <= bytes) {
		usermode_call(
			&(struct user_call){ walk, { t->seed + calls++, WALK_STEPS_A_CALL } });
		if (!apic_pending(t, VECTOR_PMI))
			continue;

		struct pmi pmi = take_pmi(t, true);

		EXPECT_EQ(t, pmi.flagged, true);
		*served += pmi.taken;
		apic_pmi_unmask(t);
	}
	return calls;
}

static void interrupt_one_trace(struct check *t)
{
	static const u64 entries[] = { PAGE | TOPA_INT, PAGE | TOPA_INT, TOPA_END, PAGE | TOPA_INT,
				       TOPA_BYTES(KIB(64)) };
	struct trace *tr = trace_open_topa(t, entries, COUNT(entries));
	unsigned tries = 0;
	struct follower f;
	u32 served;
	u64 calls;

	check_case(t, "several regions in one trace");
	usermode_open(t);
	tr->start = PAGE_SIZE - RUN_UP;
	do {
		served = 0;
		trace_arm(tr, RTIT_CTL_USER | RTIT_CTL_BRANCH_EN);
		apic_pmi_unmask(t);
		calls = trace_call(tr, serve_pmis, (u64)t, (u64)&served, 0);
		served += take_pmi(t, served < PMI_ROUNDS).taken;
	} while (trace_again(tr, &tries));
	follow_start(&f, tr);
	follow_call(&f, serve_pmis);
	for (u64 i = 0; i < calls; i++)
		follow_user_walk(&f, t->seed + i, WALK_STEPS_A_CALL, false);
	follow_return(&f);
	follow_end(&f);
	EXPECT_EQ(t, served, PMI_ROUNDS);
}

static void interrupt(struct check *t)
{
	struct trace *tr = open_flagged(t, TOPA_INT);

	for (u64 round = 0; round < PMI_ROUNDS; round++) {
		check_step(t, "crossing", round);
		fill_region(tr, true);
	}
	check_case(t, "region not filled");
	tr->start = 0;
	EXPECT_EQ(t, expect_pmi(tr, TRACE_BRANCHES, 1, false).flagged, false);
	check_case(t, "control, without INT");
	fill_region(open_flagged(t, 0), false);
	if (!has(t, CAP_PT_TOPA_MULTI))
		return;
	check_case(t, "INT with STOP");
	fill_region(open_flagged(t, TOPA_INT | TOPA_STOP), true);
	interrupt_one_trace(t);
}

CHECK(interrupt, "pt.output.pmi",
      "Each filled region with INT, and no other, sets the status bit and raises one PMI",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_TOPA | CAP_PERFMON | CAP_APIC, .spec = SPEC);

static void preserve_with(struct check *t, bool inject)
{
	const u64 ctl = TRACE_BRANCHES | (inject ? RTIT_CTL_INJECT : 0);
	const u64 no_psb_due = has(t, CAP_PT_CYC) ? FIELD_PUT(RTIT_STATUS_BYTE_COUNT, 1) : 0;
	const char *name = inject ? "InjectPsbPmiOnEnable" : "control";
	struct trace *tr = open_flagged(t, TOPA_INT);

	check_case(t, "%s, region filled", name);
	expect_pmi(tr, ctl, room_left(tr) + 1, true);
	EXPECT_HEX(t, tr->status & RTIT_STATUS_PEND_PMI, inject ? RTIT_STATUS_PEND_PMI : 0);

	check_case(t, "%s, PendToPAPMI set beforehand", name);
	tr->start = 0;
	tr->first_status = RTIT_STATUS_PEND_PMI;
	expect_pmi(tr, ctl, 1, inject);
	EXPECT_HEX(t, tr->status & RTIT_STATUS_PEND_PMI, RTIT_STATUS_PEND_PMI);

	check_case(t, "%s, PendPSB set beforehand", name);
	tr->first_status = RTIT_STATUS_PEND_PSB | no_psb_due;
	expect_pmi(tr, ctl, 1, false);
	if (inject || !trace_count(tr, PKT_PSB)) /* any PSB may clear the bit */
		EXPECT_HEX(t, tr->status & RTIT_STATUS_PEND_PSB, inject ? 0 : RTIT_STATUS_PEND_PSB);
	EXPECT(t, trace_count(tr, PKT_PSB) || !inject, "the pending PSB was not inserted");
}

static void preserve(struct check *t)
{
	preserve_with(t, true);
	preserve_with(t, false);
}

CHECK(preserve, "pt.output.preserve",
      "With InjectPsbPmiOnEnable, STATUS records a ToPA PMI, and an enable delivers what is pending",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_PRESERVE | CAP_PT_TOPA | CAP_PERFMON | CAP_APIC,
      .spec = SPEC);
