/* From SDM vol. 3, 21.3 to 21.6, and Intel's event lists. */
#include "arch/x86/pebs/cores.h"
#include "arch/x86/models.h"
#include "arch/x86/pmu/registers.h"
#include "lib/decode/pebs.h"

#define PMC(n) BIT(n)
#define PMCS(first, last) BITS(last, first)
#define ANY_PMC GENERAL_COUNTERS
#define FIXED0 BIT(FIXED(0))

/* clang-format off */
#define EVENT(event, umask, on) { (umask) << 8 | (event), on }
#define WITH_ADDRESS(event, umask, on, status) { (umask) << 8 | (event), on, true, PEBS_LAYOUT_##status }

static const struct pebs_core core2 = {
	.name = "Core 2",
	.formats = BIT(0),
	.events[EVENT_INSTRUCTIONS] = EVENT(0xc0, 0x00, PMC(0)),
	.events[EVENT_LOAD_MISSES] = EVENT(0xcb, 0x02, PMC(0)),
	.precise = (const u8[]){ 0xc0, 0xc1, 0xc5, 0xc7, 0xcb, 0 },
	.may_ignore_reserved = true,
};

static const struct pebs_core nehalem = {
	.name = "Nehalem or Westmere",
	.formats = BIT(1),
	.events[EVENT_INSTRUCTIONS] = EVENT(0xc0, 0x01, PMCS(0, 3)),
	.events[EVENT_BRANCHES] = EVENT(0xc4, 0x04, PMCS(0, 3)),
	.events[EVENT_LOADS] = EVENT(0x0b, 0x01, PMCS(0, 3)),
	.events[EVENT_STORES] = EVENT(0x0b, 0x02, PMCS(0, 3)),
	.events[EVENT_LOAD_LATENCY] = WITH_ADDRESS(0x0b, 0x10, PMC(3), NEHALEM),
	.precise = (const u8[]){ 0x0b, 0x0c, 0x0f, 0xc0, 0xc2, 0xc4, 0xc5, 0xc7, 0xc8, 0xcb, 0xf7, 0 },
	.may_ignore_reserved = true,
	.latency_enable = true,
};

static const u8 precise_from_sandy_bridge[] = {
	0xc0, 0xc1, 0xc2, 0xc4, 0xc5, 0xc6, 0xc8, 0xc9, 0xcd, 0xd0, 0xd1, 0xd2, 0xd3, 0xd4, 0
};

#define SANDY_BRIDGE_TO_SKYLAKE \
	.events[EVENT_INSTRUCTIONS] = EVENT(0xc0, 0x01, PMC(1)), \
	.events[EVENT_BRANCHES] = EVENT(0xc4, 0x04, PMCS(0, 3)), \
	.precise = precise_from_sandy_bridge, \
	.skid = SKID_PDIR, \
	.low_skid_instructions = PMC(1), \
	.latency_enable = true

static const struct pebs_core sandy_bridge = {
	.name = "Sandy or Ivy Bridge",
	.formats = BIT(1),
	SANDY_BRIDGE_TO_SKYLAKE,
	.events[EVENT_LOADS] = EVENT(0xd0, 0x81, PMCS(0, 3)),
	.events[EVENT_STORES] = EVENT(0xd0, 0x82, PMCS(0, 3)),
	.events[EVENT_STORE_SAMPLE] = WITH_ADDRESS(0xcd, 0x02, PMC(3), SANDYBRIDGE_STORE),
	.events[EVENT_LOAD_LATENCY] = WITH_ADDRESS(0xcd, 0x01, PMC(3), SANDYBRIDGE),
	.precise_store = true,
};

static const struct pebs_core haswell = {
	.name = "Haswell or Broadwell",
	.formats = BIT(2),
	SANDY_BRIDGE_TO_SKYLAKE,
	.events[EVENT_LOADS] = WITH_ADDRESS(0xd0, 0x81, PMCS(0, 3), NONE),
	.events[EVENT_STORES] = WITH_ADDRESS(0xd0, 0x82, PMCS(0, 3), HASWELL_STORE),
	.events[EVENT_LOAD_LATENCY] = WITH_ADDRESS(0xcd, 0x01, PMC(3), SANDYBRIDGE),
};

static const struct pebs_core skylake = {
	.name = "Skylake",
	.formats = BIT(3),
	SANDY_BRIDGE_TO_SKYLAKE,
	.events[EVENT_LOADS] = WITH_ADDRESS(0xd0, 0x81, PMCS(0, 3), NONE),
	.events[EVENT_STORES] = WITH_ADDRESS(0xd0, 0x82, PMCS(0, 3), HASWELL_STORE),
	.events[EVENT_LOAD_LATENCY] = WITH_ADDRESS(0xcd, 0x01, PMCS(0, 3), SANDYBRIDGE),
};

static const struct pebs_core sunny_cove = {
	.name = "Sunny Cove",
	.formats = BIT(4),
	.events[EVENT_INSTRUCTIONS] = EVENT(0xc0, 0x00, ANY_PMC | FIXED0),
	.events[EVENT_BRANCHES] = EVENT(0xc4, 0x00, ANY_PMC),
	.events[EVENT_LOADS] = WITH_ADDRESS(0xd0, 0x81, PMCS(0, 3), NONE),
	.events[EVENT_STORES] = WITH_ADDRESS(0xd0, 0x82, PMCS(0, 3), ICELAKE_STORE),
	.events[EVENT_LOAD_LATENCY] = WITH_ADDRESS(0xcd, 0x01, ANY_PMC, ICELAKE),
	.skid = SKID_PDIR,
	.low_skid_instructions = FIXED0,
	.every_counter = true,
};

/* From Alder Lake on: PDist on fixed counter 0 and on those general ones. */
#define WITH_PDIST(pmcs) \
	.skid = SKID_PDIST, \
	.low_skid_instructions = (pmcs) | FIXED0, \
	.low_skid_others = (pmcs), \
	.events[EVENT_BRANCHES] = EVENT(0xc4, 0x00, ANY_PMC), \
	.every_counter = true, \
	.may_not_know = true

#define GOLDEN_COVE_EVENTS \
	WITH_PDIST(PMC(0)), \
	.events[EVENT_INSTRUCTIONS] = EVENT(0xc0, 0x00, PMCS(1, 7) | FIXED0), \
	.events[EVENT_LOADS] = WITH_ADDRESS(0xd0, 0x81, PMCS(0, 3), NONE), \
	.events[EVENT_STORES] = WITH_ADDRESS(0xd0, 0x82, PMCS(0, 3), NONE), \
	.events[EVENT_STORE_SAMPLE] = WITH_ADDRESS(0xcd, 0x02, PMC(0), GOLDENCOVE), \
	.events[EVENT_LOAD_LATENCY] = WITH_ADDRESS(0xcd, 0x01, PMCS(1, 7), GOLDENCOVE), \
	.exact_skid = PMC(0), \
	.load_auxiliary = true

#define LION_COVE_EVENTS(status) \
	WITH_PDIST(PMCS(0, 1)), \
	.exact_skid = PMCS(0, 1), \
	.events[EVENT_INSTRUCTIONS] = EVENT(0xc0, 0x00, ANY_PMC | FIXED0), \
	.events[EVENT_LOADS] = WITH_ADDRESS(0xd0, 0x81, PMCS(0, 3), NONE), \
	.events[EVENT_STORES] = WITH_ADDRESS(0xd0, 0x82, PMCS(0, 3), NONE), \
	.events[EVENT_STORE_SAMPLE] = WITH_ADDRESS(0xcd, 0x02, PMCS(0, 1), status), \
	.events[EVENT_LOAD_LATENCY] = WITH_ADDRESS(0xcd, 0x01, PMCS(2, 31), status)

/* The manual gives Golden Cove format 4 in one table and 5 in another. Arrow Lake may report 5. */
#define LATEST_FORMATS (BIT(6) | BIT(PEBS_FORMAT_ARCH))
static const struct pebs_core golden_cove = { "Golden Cove", BIT(4) | BIT(5), GOLDEN_COVE_EVENTS };
static const struct pebs_core redwood_cove = { "Redwood Cove", BIT(5), GOLDEN_COVE_EVENTS };
static const struct pebs_core lion_cove = { "Lion Cove", BIT(5) | BIT(6), LION_COVE_EVENTS(LIONCOVE) };
static const struct pebs_core cougar_cove = { "Cougar Cove", LATEST_FORMATS, LION_COVE_EVENTS(LIONCOVE) };
static const struct pebs_core coyote_cove = { "Coyote Cove", LATEST_FORMATS, LION_COVE_EVENTS(LATENCY) };

static const struct pebs_core bonnell = {
	.name = "Bonnell",
	.formats = BIT(0),
	.events[EVENT_INSTRUCTIONS] = EVENT(0xc0, 0x00, PMC(0)),
	.precise = (const u8[]){ 0xc0, 0xc5, 0xcb, 0 },
	.may_ignore_reserved = true,
};

static const struct pebs_core silvermont = {
	.name = "Silvermont",
	.formats = BIT(2),
	.events[EVENT_BRANCHES] = EVENT(0xc4, 0x00, PMC(0)),
	.precise = (const u8[]){ 0x03, 0x04, 0xc4, 0xc5, 0 },
};

static const struct pebs_core knights_landing = {
	.name = "Knights Landing",
	.formats = BIT(2),
	.events[EVENT_INSTRUCTIONS] = EVENT(0xc0, 0x00, PMC(0)),
	.events[EVENT_BRANCHES] = EVENT(0xc4, 0x00, PMC(0)),
	.precise = (const u8[]){ 0x03, 0x04, 0xc0, 0xc2, 0xc4, 0xc5, 0 },
};

#define GOLDMONT_EVENTS(pmcs, fixed) \
	.events[EVENT_INSTRUCTIONS] = EVENT(0xc0, 0x00, (pmcs) | (fixed)), \
	.events[EVENT_BRANCHES] = EVENT(0xc4, 0x00, pmcs), \
	.events[EVENT_LOADS] = WITH_ADDRESS(0xd0, 0x81, pmcs, NONE), \
	.events[EVENT_STORES] = WITH_ADDRESS(0xd0, 0x82, pmcs, NONE), \
	.skid = SKID_REDUCED, \
	.low_skid_others = PMC(0)

static const struct pebs_core goldmont = {
	.name = "Goldmont",
	.formats = BIT(3),
	GOLDMONT_EVENTS(PMC(0), 0),
	.low_skid_instructions = PMC(0),
	.exact_skid = PMC(0),
	.checks_bounds = true,
};

static const struct pebs_core goldmont_plus = {
	.name = "Goldmont Plus",
	.formats = BIT(3),
	GOLDMONT_EVENTS(ANY_PMC, FIXED0),
	.low_skid_instructions = PMC(0),
	.every_counter = true,
};

static const struct pebs_core tremont = {
	.name = "Tremont",
	.formats = BIT(4),
	GOLDMONT_EVENTS(ANY_PMC, FIXED0),
	.low_skid_instructions = PMC(0) | FIXED0,
	.every_counter = true,
};

#define GRACEMONT_EVENTS(pdist, status) \
	WITH_PDIST(pdist), \
	.events[EVENT_INSTRUCTIONS] = EVENT(0xc0, 0x00, ANY_PMC | FIXED0), \
	.events[EVENT_LOADS] = WITH_ADDRESS(0xd0, 0x81, ANY_PMC, NONE), \
	.events[EVENT_STORES] = WITH_ADDRESS(0xd0, 0x82, ANY_PMC, NONE), \
	.events[EVENT_STORE_SAMPLE] = WITH_ADDRESS(0xd0, 0x06, ANY_PMC, status), \
	.events[EVENT_LOAD_LATENCY] = WITH_ADDRESS(0xd0, 0x05, PMCS(0, 1), status)

/* Intel's lists give Crestmont and Skymont PDist on fixed counter 0 alone. */
static const struct pebs_core gracemont = { "Gracemont", BIT(4), GRACEMONT_EVENTS(PMC(0), GRACEMONT) };
static const struct pebs_core crestmont = { "Crestmont", BIT(5), GRACEMONT_EVENTS(0, CRESTMONT) };
static const struct pebs_core skymont = { "Skymont", BIT(5) | BIT(6), GRACEMONT_EVENTS(0, CRESTMONT) };

static const struct pebs_core darkmont = {
	.name = "Darkmont",
	.formats = LATEST_FORMATS,
	WITH_PDIST(PMCS(0, 1)),
	.events[EVENT_INSTRUCTIONS] = EVENT(0xc0, 0x00, ANY_PMC | FIXED0),
	.events[EVENT_LOADS] = EVENT(0xd0, 0x81, ANY_PMC),
	.events[EVENT_STORES] = EVENT(0xd0, 0x82, ANY_PMC),
	.events[EVENT_STORE_SAMPLE] = WITH_ADDRESS(0xd0, 0x06, ANY_PMC, LATENCY),
	.events[EVENT_LOAD_LATENCY] = WITH_ADDRESS(0xd0, 0x05, ANY_PMC, LATENCY),
};

/* The architectural events. Some cores cannot sample instructions on PMC0. */
#define UNLISTED \
	.events[EVENT_INSTRUCTIONS] = EVENT(0xc0, 0x00, PMCS(1, 31) | FIXED0), \
	.skid = SKID_PDIST, \
	.low_skid_instructions = FIXED0, \
	.may_not_know = true, \
	.unlisted = true

static const struct pebs_core unknown = {
	.name = "unknown core",
	UNLISTED,
	.events[EVENT_BRANCHES] = EVENT(0xc4, 0x00, ANY_PMC),
};

/* A known model with another's early format, as a hypervisor may show: no list of events applies. */
static const struct pebs_core disguised = { .name = "disguised core", UNLISTED };

static const struct pebs_core *const cores[CORE_COUNT] = {
	[CORE_CORE2] = &core2,
	[CORE_NEHALEM] = &nehalem,
	[CORE_WESTMERE] = &nehalem,
	[CORE_SANDY_BRIDGE] = &sandy_bridge,
	[CORE_IVY_BRIDGE] = &sandy_bridge,
	[CORE_HASWELL] = &haswell,
	[CORE_BROADWELL] = &haswell,
	[CORE_SKYLAKE] = &skylake,
	[CORE_SUNNY_COVE] = &sunny_cove,
	[CORE_GOLDEN_COVE] = &golden_cove,
	[CORE_REDWOOD_COVE] = &redwood_cove,
	[CORE_LION_COVE] = &lion_cove,
	[CORE_COUGAR_COVE] = &cougar_cove,
	[CORE_COYOTE_COVE] = &coyote_cove,
	[CORE_BONNELL] = &bonnell,
	[CORE_SILVERMONT] = &silvermont,
	[CORE_KNIGHTS_LANDING] = &knights_landing,
	[CORE_GOLDMONT] = &goldmont,
	[CORE_GOLDMONT_PLUS] = &goldmont_plus,
	[CORE_TREMONT] = &tremont,
	[CORE_GRACEMONT] = &gracemont,
	[CORE_CRESTMONT] = &crestmont,
	[CORE_SKYMONT] = &skymont,
	[CORE_DARKMONT] = &darkmont,
};
/* clang-format on */

const struct pebs_core *pebs_core_of(const struct x86_caps *caps)
{
	const struct pebs_core *core = cores[core_of(caps)];

	if (!core)
		return &unknown;

	/* On bare metal a wrong format is a fault, which the records will show. */
	if (!caps->hypervisor || core->formats & BIT(caps->pebs_format))
		return core;

	if (caps->pebs_format < PEBS_FORMAT_ADAPTIVE)
		return &disguised;
	/* Whatever the host is, with an adaptive format it can sample the architectural events. */
	return core->formats >= BIT(PEBS_FORMAT_ADAPTIVE) ? core : &unknown;
}
