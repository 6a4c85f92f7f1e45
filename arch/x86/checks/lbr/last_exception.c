/* The record of the last branch before an interrupt or exception. */
#include "arch/x86/apic.h"
#include "arch/x86/lbr/alias.h"
#include "arch/x86/lbr/stack.h"
#include "arch/x86/workloads/branch_script.h"

#define RUNS 24ULL

struct last_exception {
	struct lbr *lbr;
	const struct erratum *erratum;
	struct workload workload;
	struct branch_record record;
	u64 first_source;
};

static void read_record(struct recorder *r)
{
	struct last_exception *e = r->arg;
	const struct lbr_format *f = &e->lbr->format;
	const struct branch_record raw = lbr_read_last_exception(e->lbr);

	e->record = (struct branch_record){ sign_extend(raw.from, f->address_bits),
					    sign_extend(raw.to, f->address_bits),
					    f->types ? raw.info & LBR_INFO_TYPE : 0 };
}

/* The interrupt is no part of the history. Only the jump to the script's end and its RET follow. */
static u64 branches_before(const struct recorder *r, enum script_step event)
{
	return event == SCRIPT_ALLOW_INTERRUPT ? r->expected.count - 2 : r->expected.before_event;
}

static bool run_event(struct last_exception *e, enum script_step event)
{
	struct recorder *r = &e->lbr->recorder;
	struct check *t = r->check;
	const struct branch_output output = { .records = &e->record, .count = 1, .full = true };
	const bool interrupt = event == SCRIPT_ALLOW_INTERRUPT;
	u32 *script = e->lbr->script;
	struct mismatch m;

	script_plan(script, 3, SCRIPT_PLAIN_STEPS, &r->random);
	script[3] = event;
	script_plan(script + 4, interrupt ? 0 : 3, SCRIPT_PLAIN_STEPS, &r->random);
	check_case(t, "the last-exception record after %s",
		   interrupt		 ? "an interrupt"
		   : event == SCRIPT_INT ? "INT"
					 : "#UD");
	r->interrupt = interrupt ? VECTOR_SELF : 0;
	recorder_run(r, &e->workload);
	if (branch_match(&r->expected, &output, branches_before(r, event), &m))
		return true;
	if (e->erratum && e->record.from != e->first_source) /* no erratum leaves it as it was */
		check_mark(t, VERDICT_KNOWN, "erratum %s: %s", e->erratum->id, m.what);
	else
		FAIL_MISMATCH(t, &m);
	return false;
}

static void run_disabled(struct lbr *l)
{
	const struct msr_switch on_off = l->recorder.on_off;
	const struct branch_record before = lbr_read_last_exception(l);
	const u32 script[] = { SCRIPT_JUMP, SCRIPT_FAULT, SCRIPT_END };
	const struct workload w = script_workload(script, NULL);

	check_case(l->recorder.check, "recording off");
	workload_run(l->recorder.check, &w,
		     &(struct msr_switch){ on_off.msr, on_off.off, on_off.off });
	lbr_expect_last_exception(l, before, "after a fault that it should not have seen");
}

static void last_exception(struct check *t)
{
	if (caps_of(t)->hypervisor)
		SKIP(t, "an exception that a hypervisor delivers need not leave this record");

	struct lbr *l = has(t, CAP_AMD) ? lbr_open_last_branch(t) : lbr_open(t);
	struct recorder *r = &l->recorder;
	struct last_exception e = {
		.lbr = l,
		.erratum = erratum_of(caps_of(t), has(t, CAP_AMD) ? ERRATUM_LBR_MACHINE_CHECK
								  : ERRATUM_LBR_LAST_EXCEPTION),
		.workload = script_workload(l->script, NULL),
	};
	/* Only the architectural manual says that INT n counts. */
	const enum script_step events[] = { SCRIPT_FAULT,
					    r->rules.architectural ? SCRIPT_INT : SCRIPT_FAULT,
					    has(t, CAP_APIC) ? SCRIPT_ALLOW_INTERRUPT
							     : SCRIPT_FAULT };
	u64 right = 0;

	r->after = read_record;
	r->arg = &e;
	read_record(r);
	e.first_source = e.record.from;
	for (u64 run = 0; run < RUNS; run++) {
		if (run == RUNS / 2)
			e.workload.code = alias_in_upper_half(t, e.workload.code, &r->random);
		right += run_event(&e, events[run % COUNT(events)]);
	}
	if (has(t, CAP_AMD)) /* its erratum is rare */
		EXPECT_RANGE(t, right, RUNS - RARELY, RUNS, "the runs with a right LastIntToIP");
	if (l->format.kind != LBR_LEGACY)
		run_disabled(l);
}

CHECK(last_exception, "lbr.last_exception",
      "The last-exception record holds the last branch before a fault or interrupt",
      .needs = CAP_LBR, .core_alone = lbr_core_alone,
      .spec = SDM "vol. 3, 19.4.8.3 and chapter 20; " APM "13.1.6.1");
