/*
 * Compares a buffer of records with the loop that was sampled, field by field, and accounts for
 * every record: each counter's records must lie a period apart from the first event to the last,
 * and what follows the last record must be what the counter shows.
 */
#ifndef ARCH_X86_PEBS_VERIFY_H
#define ARCH_X86_PEBS_VERIFY_H

#include "arch/x86/workloads/sample_loop_state.h"
#include "lib/decode/pebs_status.h"
#include "lib/text.h"

#define VERIFY_STREAMS 2
#define VERIFY_SNAPSHOTS 3

/* What one sampling counter must have done. Distances are in events. */
struct stream_truth {
	u64 bit; /* of the counter */
	enum happening kind;
	u32 groups;
	u64 header; /* the first word of a record of formats 4 to 6 */

	u32 first, period;
	u32 gap_low, gap_high;
	u32 unseen; /* skid that may go unnoticed in each record that does not tell its iteration */
	u32 overhead; /* events counted before and after the loop, at most */
	u32 slack;    /* of the counter's final value */
	s64 since;    /* that value, less the reset value */

	bool some;	/* only some events of that kind count */
	bool anywhere;	/* nothing is known of the event, so only the state is checked */
	bool unbounded; /* recording stopped early, so the end is not accounted for */

	bool address, may_not_know, locks;
	const struct pebs_layout *layout; /* never NULL */
	u64 latency_low, latency_high;
	u64 slow; /* summary.slow counts latencies above this */
};

struct truth {
	const struct model *model;
	unsigned format;
	bool fault_like, no_registers;
	u64 header_mask;
	u64 flags; /* RFLAGS but for the arithmetic ones */
	u64 tsc_low, tsc_high;
	u64 status_bits;	  /* those that a status of formats 1 and 2 may have */
	struct range outside_ips; /* where the counters ran besides the loop */

	u32 lbr_entries;
	bool lbr_empty, lbr_types;

	/* By counter: `base`, plus the instructions so far if `counting`. */
	u64 snapshot_counters;
	struct {
		u64 base;
		bool counting;
	} snapshots[VERIFY_SNAPSHOTS];
	u32 snapshot_overhead;

	/*
	 * Room for LOOP_MAX_BYTES pointers, or NULL. With it, records are verified in bulk, and the
	 * summary holds only their number.
	 */
	const struct site **sampled_at;

	unsigned stream_count;
	struct stream_truth streams[VERIFY_STREAMS];
};

/* What was seen, for measurements and for rules that hold only for most records. */
struct summary {
	u64 records;
	u64 of_stream[VERIFY_STREAMS];

	/* Between records of the first stream that tell their iteration. */
	u64 gaps, tight_gaps; /* tight is at most one more than the period */
	u64 gap_min, gap_max;

	u64 tsc_first, tsc_last;
	u64 addresses; /* that were known, and right */
	u64 levels[PEBS_LEVEL_UNCACHED + 1], stlb_misses, locked;
	u64 latency_min, latency_sum, slow;
};

enum wrong_kind {
	WRONG_OTHER,
	WRONG_ADDRESS,
	WRONG_STATUS,
	WRONG_COUNT,
};

struct wrong {
	enum wrong_kind kind;
	const char *what;
	int index; /* of the register or entry, or -1 */
	u64 observed, low, high;
	bool compared; /* those three are set */
	size_t offset; /* of the record; the buffer's size if it is about the end */
};

/* Stops at the first thing that is wrong; summary->records is then the number of that record. */
bool pebs_verify(const struct truth *truth, const u8 *bytes, size_t size, struct summary *summary,
		 struct wrong *wrong);

#endif
