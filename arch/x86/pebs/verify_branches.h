/*
 * Holds the records of one counter that sampled branches against the history of any workload. No
 * register is known there, but each record must name a branch that ran a period after the last
 * record's, and the counter's final value must account for the rest. It touches no hardware.
 */
#ifndef ARCH_X86_PEBS_VERIFY_BRANCHES_H
#define ARCH_X86_PEBS_VERIFY_BRANCHES_H

#include "arch/x86/pebs/verify.h"
#include "arch/x86/workloads/history.h"

#define SAMPLED_BRANCHES_MAX 512

/* A number of counted branches. Cores differ in what a far transfer or an interrupt adds. */
struct branch_count {
	s64 least, most;
};

/* A loop runs a branch many times, so a record may stem from any of a range of them. */
struct sampled_branch {
	size_t offset;
	u64 ip, rip; /* 0 where the record has none */
	bool found;
	struct branch_count earliest, latest;
};

struct branch_verifier {
	struct history history;
	const struct pebs_expected *expected;
	bool counting;
	struct branch_count so_far;

	/* Entry 0 stands for the start, and the records follow. */
	struct sampled_branch samples[1 + SAMPLED_BRANCHES_MAX];
	size_t count, first_open;
};

/*
 * Reads the records, and verifies their counter and TSC. Of `expected`, the model, the groups and
 * the LBR are not used. The history then goes to v->history, from before the counter is started.
 */
bool branch_verifier_begin(struct branch_verifier *v, const struct pebs_expected *expected,
			   const u8 *bytes, size_t size, struct mismatch *mismatch);

bool branch_verifier_end(const struct branch_verifier *v, size_t size, struct mismatch *mismatch);

#endif
