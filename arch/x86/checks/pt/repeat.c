/* Each way to start, stop or redirect a trace, thousands of times, for faults that are rare. */
#include "arch/x86/pt/trace.h"
#include "arch/x86/usermode.h"
#include "arch/x86/workloads/branches.h"

/* A fault that strikes one time in 1,000 at random escapes that many once in 3,600 runs. */
#define TRANSITIONS 8192

#define BATCH 1024 /* in one trace, at most */
#define BUFFER_SIZE KIB(256)
#define SPEC SDM "vol. 3, tables 35-55 and 35-56"

/* After a disturbance the traces get shorter, so that most are left alone. */
static const char *try_batch(struct trace *tr, u64 ctl, const struct workload *once, u64 *runs)
{
	const char *evidence;

	trace_arm(tr, ctl);
	trace_call(tr, workload_repeated(once, *runs));
	evidence = trace_verify(tr);
	if (evidence)
		*runs = *runs / 4 + 1;
	return evidence;
}

/* One run of `once` passes `each` transitions. */
static void repeat(struct trace *tr, u64 ctl, const struct workload *once, u64 each)
{
	u64 runs = BATCH / each;

	trace_control(tr, *once);
	for (u64 done = 0; done < TRANSITIONS; runs = MIN(runs + runs / 4 + 1, BATCH / each)) {
		check_case(tr->check, "from transition %llu on", done + 1);
		RETRY(tr->check, try_batch(tr, ctl, once, &runs));
		done += runs * each;
	}
}

static void rings(struct check *t)
{
	const struct workload branch = recursion(0);
	const struct workload user = workload_in_ring3(&branch);

	usermode_open(t);
	repeat(trace_open(t, BUFFER_SIZE), RTIT_CTL_USER | RTIT_CTL_BRANCH_EN, &user, 1);
}

CHECK(rings, "pt.repeat.rings",
      "A trace of ring 3 alone resumes with TIP.PGE and ends with TIP.PGD, 8,192 times",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SPEC);

static void ranges(struct check *t)
{
	struct trace *tr = trace_open(t, BUFFER_SIZE);

	if (!rtit_ranges(caps_of(t)))
		SKIP(t, "CPUID.14H.1:EAX[2:0] (address ranges) is 0");
	tr->config.range[0] = (struct range){ (u64)crossings_first, (u64)crossings_last };
	repeat(tr, TRACE_BRANCHES | RTIT_CTL_ADDR_FILTER(0), &TABLE_WORKLOAD(crossings),
	       CROSSINGS_ENTRIES);
}

CHECK(ranges, "pt.repeat.ranges", "An address range is entered and left 8,192 times",
      .unit = UNIT_PT, .needs = CAP_PT | CAP_PT_IP_FILTER, .spec = SPEC);

static void cr3(struct check *t)
{
	const u64 *roots = usermode_open(t)->cr3;
	const struct workload away_and_back = cr3_switches(roots[1], roots[0]);

	repeat(trace_open(t, BUFFER_SIZE), TRACE_BRANCHES, &away_and_back, 2);
}

CHECK(cr3, "pt.repeat.cr3", "Each of 8,192 loads of CR3 gives its PIP", .unit = UNIT_PT,
      .needs = CAP_PT, .spec = SPEC);

static void exceptions(struct check *t)
{
	const struct workload each = each_exception(t);

	repeat(trace_open(t, BUFFER_SIZE), TRACE_BRANCHES, &each, EXCEPTIONS_EACH_RUN);
}

CHECK(exceptions, "pt.repeat.exceptions", "Each of 8,192 exceptions gives its FUP and TIP",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SPEC);

static void enables(struct check *t)
{
	struct trace *tr = trace_open(t, BUFFER_SIZE);

	repeat(tr, TRACE_BRANCHES, &TABLE_WORKLOAD(off_and_on, .arg = { (u64)&tr->rtit_ctl }),
	       OFF_AND_ON_TIMES);
}

CHECK(enables, "pt.repeat.enables", "Tracing is turned off and on 8,192 times, with every packet",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SPEC);
