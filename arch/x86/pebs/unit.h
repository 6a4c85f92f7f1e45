/* The PEBS unit of one CPU: its counters, its precise events, and which uses of them are legal. */
#ifndef ARCH_X86_PEBS_UNIT_H
#define ARCH_X86_PEBS_UNIT_H

#include "arch/x86/pebs/cores.h"
#include "arch/x86/pmu/enumerate.h"
#include "lib/decode/pebs.h"

#define PEBS_PERIOD_MIN 256 /* PDist needs it, and it clears every erratum */
#define PEBS_PERIOD_STEP 64
#define PEBS_PERIOD_MAX 100032
#define PEBS_LATENCY_PERIOD 32

/* A core's PEBS, as far as this CPU offers it. */
struct pebs_unit {
	const struct pebs_core *core;
	u32 format;
	u32 groups;    /* those that can be chosen, or that every record has */
	u32 lbr_depth; /* 0 if records cannot hold the LBR */
	u64 samplers;  /* the counters that can sample */
	u64 low_skid;  /* those whose low-skid mechanism, if they have one, can be relied on */
	struct pebs_event events[EVENT_OTHER];
};

/* `caps` has CAP_PEBS. It touches no hardware. */
void pebs_unit_init(struct pebs_unit *unit, const struct x86_caps *caps);

/* For check_desc.core_alone. */
bool pebs_core_alone(const struct cpu *cpu);

/* Why PEBS must stay off on this part; false if it need not. */
bool pebs_unsafe(const struct x86_caps *caps, struct text *why);

u64 pebs_low_skid_counters(const struct pebs_unit *unit, enum pebs_role role);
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

/* The lowest threshold for load latency (21.3.4.4.2, 21.9.7). An E-core's L1 takes 3 cycles. */
static inline u16 pebs_latency_min(const struct pebs_unit *unit)
{
	return pebs_layouts[unit->events[EVENT_LOAD_LATENCY].layout].cache_latency ? 1 : 3;
}

#endif
