/* The PEBS unit of one CPU: its counters, its precise events, and which uses of them are legal. */
#ifndef ARCH_X86_PEBS_UNIT_H
#define ARCH_X86_PEBS_UNIT_H

#include "arch/x86/caps.h"
#include "lib/decode/pebs.h"
#include "lib/decode/pebs_status.h"

/* Counters are numbered by their bits in IA32_PERF_GLOBAL_CTRL. */
#define FIXED(n) (32 + (n))
#define NO_COUNTER 64
#define GENERAL_COUNTERS BITS(31, 0)
#define FIXED_COUNTERS BITS(47, 32)

#define SELECT_CODE BITS(15, 0)
#define SELECT_EVENT BITS(7, 0)
#define SELECT_UMASK BITS(15, 8)
#define SELECT_USER BIT(16)
#define SELECT_OS BIT(17)
#define SELECT_EDGE BIT(18)
#define SELECT_ANY BIT(21)
#define SELECT_ENABLE BIT(22)
#define SELECT_INVERT BIT(23)
#define SELECT_CMASK BITS(31, 24)
#define SELECT_ADAPTIVE BIT(34)

#define PEBS_PERIOD_MIN 256 /* PDist needs it, and it clears every erratum */
#define PEBS_PERIOD_STEP 64
#define PEBS_PERIOD_MAX 100032
#define PEBS_LATENCY_PERIOD 32

enum pebs_role {
	EVENT_INSTRUCTIONS,
	EVENT_BRANCHES,
	EVENT_LOADS,
	EVENT_STORES,
	EVENT_STORE_SAMPLE, /* precise store, or store latency */
	EVENT_LOAD_LATENCY, /* counts only the loads that the hardware picks */
	EVENT_LOAD_MISSES,
	EVENT_OTHER, /* nothing is known about when it occurs */
};

struct pebs_event {
	u32 select; /* event, unit mask and modifiers, as in IA32_PERFEVTSELx */
	enum pebs_role role;
	u64 counters; /* those that can sample it here; 0 if the core lacks it */
	bool address;
	enum pebs_layout_id layout;
};

enum pebs_skid {
	SKID_PLAIN,
	SKID_PDIR,
	SKID_REDUCED,
	SKID_PDIST,
};

#define PEBS_HAS_LATENCY_ENABLE 0x01 /* load latency needs bit 32 + n of IA32_PEBS_ENABLE */
#define PEBS_HAS_PRECISE_STORE 0x02	 /* store samples need its bit 63 */
#define PEBS_HAS_EXTENDED 0x04	 /* every counter can sample every event */
#define PEBS_HAS_LOAD_AUX 0x08	 /* load latency needs event 03/82 on another counter */
#define PEBS_MAY_NOT_KNOW 0x10	 /* an address or source of 0 means unknown */
#define PEBS_HAS_BOUNDS 0x40	 /* an index outside the buffer sets the threshold's status bit */
#define PEBS_UNLISTED 0x20	 /* not a model of our table */

struct pebs_unit {
	const char *name; /* of the core */
	u32 traits;	  /* CORE_ */
	u32 format;
	u32 groups;   /* those that can be chosen, or that every record has */
	u64 counters; /* all, whether they can sample or not */
	u64 samplers;
	u64 mask; /* of a counter's value */
	struct pebs_event events[EVENT_OTHER];

	enum pebs_skid skid; /* of these counters, for instructions and for other events: */
	u64 low_skid[2];
	const char *precise; /* event numbers, where not all events can be sampled */
};

/* `caps` has CAP_PEBS. `usable` takes out counters that CPUID lists, but no MSR leads to. */
void pebs_unit_init(struct pebs_unit *unit, const struct x86_caps *caps, u64 usable);

/* Why PEBS must stay off on this part; false if it need not. */
bool pebs_unsafe(const struct x86_caps *caps, struct text *why);

enum pebs_skid pebs_skid_of(const struct pebs_unit *unit, enum pebs_role role, unsigned counter);

/* The event that `select` names, with the counters that can sample it. */
struct pebs_event pebs_event_of(const struct pebs_unit *unit, u32 select);

/* The rule that forbids sampling the event on that counter, or NULL. */
const char *pebs_refusal(const struct pebs_unit *unit, const struct pebs_event *event,
			 unsigned counter);

/* What `pebs.event=` asks for. */
struct pebs_request {
	struct pebs_event event;
	unsigned counter;
	u32 period;
	u16 latency;
	u32 rings; /* SELECT_USER and SELECT_OS */
};

/* Reads and validates perf's terms, such as "cpu/event=0xd0,umask=0x82/pp" or "r82d0". */
bool pebs_parse_request(const struct pebs_unit *unit, const char *terms,
			struct pebs_request *request, struct text *error);

/* The lowest threshold for load latency (21.3.4.4.2, 21.9.7). An E-core's L1 takes only 3 cycles.
 */
static inline u16 pebs_latency_min(const struct pebs_unit *unit)
{
	return pebs_layouts[unit->events[EVENT_LOAD_LATENCY].layout].cache_latency ? 1 : 3;
}

static inline unsigned lowest_counter(u64 counters)
{
	return (unsigned)__builtin_ctzll(counters);
}

#endif
