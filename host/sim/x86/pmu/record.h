/* A PEBS record, before it is laid out in one of the formats. */
#ifndef SIM_X86_PMU_RECORD_H
#define SIM_X86_PMU_RECORD_H

#include "host/sim/x86/pmu/unit.h"

/* The hardware does not apply a guest's TSC offset to a record. */
#define HOST_TSC_AHEAD UINT64_C(0x2f3a9c41e7)

#define RECORD_MAX_LBRS 256
#define RECORD_MAX_WORDS (3 * RECORD_MAX_LBRS + 256)

struct record {
	const struct counter *cause; /* the counter whose event fills the memory fields */
	uint64_t counters;	     /* all that it answers */
	uint64_t groups;	     /* GROUP_ bits: what is filled in below */
	uint64_t format;	     /* the copy of MSR_PEBS_DATA_CFG, or of CFG_C's group bits */
	uint64_t ip, status, tsc, retire_latency;
	uint64_t address, source, latency, tsx;
	uint64_t snapshot_set, metrics_base, metrics;
	uint64_t damaged_word, damage; /* the blind defect flips these bits of the layout */
	unsigned int lbr_count;
	bool long_code, xmm_written, has_metrics;
	struct machine_state state;

	/* The rest is left unset unless its group is there. */
	uint64_t xmm[32];
	uint64_t snapshot[COUNTERS];
	struct lbr_entry lbr[RECORD_MAX_LBRS];
};

/* SDM Table 35-45. */
enum block_type {
	BLOCK_REGISTERS = 1,
	BLOCK_BASIC = 4,
	BLOCK_MEMORY,
	BLOCK_LBR = 8,
	BLOCK_XMM = 16
};

struct layout {
	size_t count;
	size_t skip_at, skip_count; /* words that have their place, but are not written */
	uint64_t words[RECORD_MAX_WORDS];
};

/* layout.c: the record as this processor writes it to memory, or into the trace. */
void pebs_lay_out(struct pmu *p, const struct record *r, struct layout *out);
void pebs_send_to_trace(struct pmu *p, const struct record *r);

/* store.c: writes it wherever it is to go. False if the counters are not to be reloaded. */
bool pebs_write(struct pmu *p, const struct record *r);

/* Whether there is room for it, and for a copy. */
bool pebs_would_land(struct pmu *p, const struct record *r);

bool pebs_buffer_is_empty(struct pmu *p);
uint64_t pebs_reset_value(struct pmu *p, const struct counter *c);

/* errata.c: may change the record. Returns how many times to write it. */
unsigned int errata_in_record(struct pmu *p, struct record *r, const struct x86_step *step);

/* blind.c: may damage the record. Returns how many times to write it. */
unsigned int pebs_blind(struct pmu *p, struct record *r);

/* Where the load and store latency events put their bits. */
struct source_layout {
	uint64_t source_mask, tlb_miss, locked;
	uint8_t codes[LEVEL_DRAM + 1];
};

const struct source_layout *pebs_source_layout(const struct pmu *p);

#endif
