/* Each core's precise events, from SDM vol. 3, 21.3 to 21.6, and Intel's event lists. */
#include "arch/x86/pebs/unit.h"
#include "arch/x86/errata.h"

#define LEAF7_TSX_FORCE_ABORT BIT(13)
#define LEAF23_COUNTERS BIT(1)
#define ARCH_ALLOWS(bit) BIT((bit)-32) /* CPUID.23H.4:EBX, by the bits of CFG_C */

#define ARCH_SNAPSHOTS (ARCH_ALLOWS(35) | ARCH_ALLOWS(36) | ARCH_ALLOWS(37))

/* Counter sets in the table: bit 15 is fixed counter 0. */
#define PMC(first, last) ((u16)BITS(last, first))
#define ANY_PMC PMC(0, 14)
#define FIXED0 0x8000

struct listed_event {
	u16 code, counters;
	bool address;
	u8 layout;
};

struct core {
	char name[21];
	char models[9]; /* of family 6, one a byte */
	u32 mark; /* the record format or, from format 4, CPUID.1AH:EAX, which outranks the model */
	u8 traits, skid;
	u16 low_skid[2];
	const char *precise;
	struct listed_event events[EVENT_OTHER];
};

/* clang-format off */
#define PLAIN(code, counters) { code, counters, false, PEBS_LAYOUT_NONE }
#define DATA(code, counters, layout) { code, counters, true, PEBS_LAYOUT_##layout }

#define BIG_CORE_PRECISE "\xc0\xc1\xc2\xc4\xc5\xc6\xc8\xc9\xcd\xd0\xd1\xd2\xd3\xd4"
#define SANDY_BRIDGE_SKID SKID_PDIR, { PMC(1, 1) }, BIG_CORE_PRECISE
#define SANDY_BRIDGE_EVENTS PLAIN(0x01c0, PMC(1, 1)), PLAIN(0x04c4, PMC(0, 3))
#define HASWELL_EVENTS(latency_counters) { SANDY_BRIDGE_EVENTS, DATA(0x81d0, PMC(0, 3), NONE), \
	DATA(0x82d0, PMC(0, 3), HASWELL_STORE), {0}, DATA(0x01cd, latency_counters, SANDYBRIDGE) }
#define GOLDMONT_EVENTS(pmcs, fixed) PLAIN(0x00c0, (pmcs) | (fixed)), PLAIN(0x00c4, pmcs), \
	DATA(0x81d0, pmcs, NONE), DATA(0x82d0, pmcs, NONE)
#define COVE_EVENTS(instructions, stores, loads, layout) { PLAIN(0x00c0, (instructions) | FIXED0), \
	PLAIN(0x00c4, ANY_PMC), DATA(0x81d0, PMC(0, 3), NONE), DATA(0x82d0, PMC(0, 3), NONE), \
	DATA(0x02cd, stores, layout), DATA(0x01cd, loads, layout) }
#define MONT_EVENTS(layout) { GOLDMONT_EVENTS(ANY_PMC, FIXED0), DATA(0x06d0, ANY_PMC, layout), \
	DATA(0x05d0, PMC(0, 1), layout) }
#define RECENT (PEBS_HAS_EXTENDED | PEBS_MAY_NOT_KNOW)
#define PDIST(pmcs) SKID_PDIST, { (pmcs) | FIXED0, pmcs }, NULL

/* Events are in the order of enum pebs_role. */
static const struct core cores[] = {
	{ "Core 2", "\x0f\x16\x17\x1d", 0, 0, SKID_PLAIN, {0}, "\xc0\xc1\xc5\xc7\xcb",
	  { PLAIN(0x00c0, PMC(0, 0)), [EVENT_LOAD_MISSES] = PLAIN(0x02cb, PMC(0, 0)) } },
	{ "Bonnell", "\x1c\x26\x27\x35\x36", 0, 0, SKID_PLAIN, {0}, "\xc0\xc5\xcb",
	  { PLAIN(0x00c0, PMC(0, 0)) } },
	{ "Nehalem or Westmere", "\x1a\x1e\x1f\x2e\x25\x2c\x2f", 1, PEBS_HAS_LATENCY_ENABLE,
	  SKID_PLAIN, {0}, "\x0b\x0c\x0f\xc0\xc2\xc4\xc5\xc7\xc8\xcb\xf7",
	  { PLAIN(0x01c0, PMC(0, 3)), PLAIN(0x04c4, PMC(0, 3)), PLAIN(0x010b, PMC(0, 3)),
	    PLAIN(0x020b, PMC(0, 3)), {0}, DATA(0x100b, PMC(3, 3), NEHALEM) } },
	{ "Sandy or Ivy Bridge", "\x2a\x2d\x3a\x3e", 1, PEBS_HAS_LATENCY_ENABLE | PEBS_HAS_PRECISE_STORE,
	  SANDY_BRIDGE_SKID,
	  { SANDY_BRIDGE_EVENTS, PLAIN(0x81d0, PMC(0, 3)), PLAIN(0x82d0, PMC(0, 3)),
	    DATA(0x02cd, PMC(3, 3), SANDYBRIDGE_STORE), DATA(0x01cd, PMC(3, 3), SANDYBRIDGE) } },
	{ "Haswell or Broadwell", "\x3c\x3f\x45\x46\x3d\x47\x4f\x56", 2, PEBS_HAS_LATENCY_ENABLE,
	  SANDY_BRIDGE_SKID, HASWELL_EVENTS(PMC(3, 3)) },
	{ "Skylake", "\x4e\x5e\x55\x66\x8e\x9e\xa5\xa6", 3, PEBS_HAS_LATENCY_ENABLE,
	  SANDY_BRIDGE_SKID, HASWELL_EVENTS(PMC(0, 3)) },
	{ "Sunny Cove", "\x6a\x6c\x7d\x7e\x8c\x8d\xa7\xa8", 0x40000000, PEBS_HAS_EXTENDED,
	  SKID_PDIR, { FIXED0 }, NULL,
	  { PLAIN(0x00c0, ANY_PMC | FIXED0), PLAIN(0x00c4, ANY_PMC), DATA(0x81d0, PMC(0, 3), NONE),
	    DATA(0x82d0, PMC(0, 3), ICELAKE_STORE), {0}, DATA(0x01cd, ANY_PMC, ICELAKE) } },
	{ "Golden Cove", "\x8f\xcf\x97\x9a\xb7\xba\xbf", 0x40000001, RECENT | PEBS_HAS_LOAD_AUX,
	  PDIST(PMC(0, 0)), COVE_EVENTS(PMC(1, 7), PMC(0, 0), PMC(1, 7), GOLDENCOVE) },
	{ "Redwood Cove", "\xad\xae", 0x40000002, RECENT | PEBS_HAS_LOAD_AUX,
	  PDIST(PMC(0, 0)), COVE_EVENTS(PMC(1, 7), PMC(0, 0), PMC(1, 7), GOLDENCOVE) },
	{ "Lion Cove", "", 0x40000003, RECENT,
	  PDIST(PMC(0, 1)), COVE_EVENTS(ANY_PMC, PMC(0, 1), PMC(2, 14), LIONCOVE) },
	{ "Cougar Cove", "", 0x40000004, RECENT,
	  PDIST(PMC(0, 1)), COVE_EVENTS(ANY_PMC, PMC(0, 1), PMC(2, 14), LIONCOVE) },
	{ "Coyote Cove", "", 0x40000005, RECENT,
	  PDIST(PMC(0, 1)), COVE_EVENTS(ANY_PMC, PMC(0, 1), PMC(2, 14), LATENCY) },

	{ "Silvermont", "\x37\x4a\x4c\x4d\x5a\x5d\x75", 2, 0, SKID_PLAIN, {0}, "\x03\x04\xc4\xc5",
	  { {0}, PLAIN(0x00c4, PMC(0, 0)) } },
	{ "Knights Landing", "\x57\x85", 2, 0, SKID_PLAIN, {0}, "\x03\x04\xc0\xc2\xc4\xc5",
	  { PLAIN(0x00c0, PMC(0, 0)), PLAIN(0x00c4, PMC(0, 0)) } },
	{ "Goldmont", "\x5c\x5f", 3, PEBS_HAS_BOUNDS, SKID_REDUCED, { PMC(0, 0), PMC(0, 0) }, NULL,
	  { GOLDMONT_EVENTS(PMC(0, 0), 0) } },
	{ "Goldmont Plus", "\x7a", 3, PEBS_HAS_EXTENDED, SKID_REDUCED, { PMC(0, 0), PMC(0, 0) }, NULL,
	  { GOLDMONT_EVENTS(ANY_PMC, FIXED0) } },
	{ "Tremont", "\x86\x96\x9c", 0x20000000, PEBS_HAS_EXTENDED,
	  SKID_REDUCED, { PMC(0, 0) | FIXED0, PMC(0, 0) }, NULL,
	  { GOLDMONT_EVENTS(ANY_PMC, FIXED0) } },
	{ "Gracemont", "\xbe", 0x20000001, RECENT, PDIST(PMC(0, 0)), MONT_EVENTS(GRACEMONT) },
	/* Intel's lists give these two PDist on fixed counter 0 alone. */
	{ "Crestmont", "\xaf\xb6", 0x20000002, RECENT, PDIST(0), MONT_EVENTS(CRESTMONT) },
	{ "Skymont", "", 0x20000003, RECENT, PDIST(0), MONT_EVENTS(CRESTMONT) },
	{ "Darkmont", "\xdd", 0x20000004, RECENT, PDIST(PMC(0, 1)),
	  { PLAIN(0x00c0, ANY_PMC | FIXED0), PLAIN(0x00c4, ANY_PMC), PLAIN(0x81d0, ANY_PMC),
	    PLAIN(0x82d0, ANY_PMC), DATA(0x06d0, ANY_PMC, LATENCY), DATA(0x05d0, ANY_PMC, LATENCY) } },
};

/* Architectural events. Some cores cannot sample instructions on PMC0. */
static const struct core unknown_core = {
	"unknown core", "", 0, PEBS_UNLISTED | PEBS_MAY_NOT_KNOW, PDIST(0),
	{ PLAIN(0x00c0, PMC(1, 14) | FIXED0), PLAIN(0x00c4, ANY_PMC) }
};

/* A known model with another's format, as a hypervisor may show: no list of events applies. */
static const struct core disguised_core = {
	"disguised core", "", 0, PEBS_UNLISTED | PEBS_MAY_NOT_KNOW, PDIST(0),
	{ PLAIN(0x00c0, PMC(1, 14) | FIXED0) }
};
/* clang-format on */

static bool byte_listed(const char *list, u32 byte)
{
	for (; *list; list++)
		if ((u8)*list == byte)
			return true;
	return false;
}

static const struct core *find_core(const struct x86_caps *caps)
{
	const char *const hybrids = "\x97\x9a\xb7\xba\xbf";
	bool adaptive = caps->pebs_format >= PEBS_FORMAT_ADAPTIVE;
	bool edited = caps->hypervisor || !caps->perf_capabilities;

	/* A guest that is not told its kind of core may be running on either. */
	if (!caps->core.eax && caps->hypervisor && byte_listed(hybrids, caps->model))
		return &unknown_core;
	for (const struct core *core = cores; core < cores + COUNT(cores); core++) {
		bool by_id = adaptive && caps->core.eax;

		if (by_id && caps->core.eax == core->mark)
			return core;
		if (by_id || caps->family != 6 || !byte_listed(core->models, caps->model))
			continue;
		if (adaptive != (core->mark >= PEBS_FORMAT_ADAPTIVE))
			return &disguised_core;
		/* On bare metal a wrong format is a fault, which the records will show. */
		return adaptive || caps->pebs_format == core->mark || !edited ? core
									      : &disguised_core;
	}
	return &unknown_core;
}

static u64 widen(u16 listed)
{
	return (listed & ANY_PMC) | (listed & FIXED0 ? BIT(FIXED(0)) : 0);
}

static u64 counter_set(u32 general, u32 fixed)
{
	return general | ((u64)fixed << 32 & FIXED_COUNTERS);
}

static u64 all_counters(const struct x86_caps *caps)
{
	const struct cpuid *leaf = &caps->perfmon, *own = &caps->perfmon_ext[1];
	u32 general = (u32)BIT(MIN(FIELD_GET(BITS(15, 8), leaf->eax), 32)) - 1;
	u32 fixed = (u32)BIT(leaf->edx & 0x1f) - 1;

	if (caps->perfmon_ext[0].eax & LEAF23_COUNTERS && own->eax)
		return counter_set(own->eax, own->ebx);
	return counter_set(general, fixed | ((u8)leaf->eax >= 5 ? leaf->ecx : 0));
}

static u64 samplers_of(const struct core *core, const struct x86_caps *caps)
{
	bool baseline = caps->bits & CAP_PEBS_BASELINE;
	u64 listed = 0;

	if (caps->pebs_format == PEBS_FORMAT_ARCH)
		return counter_set(caps->perfmon_ext[5].eax, caps->perfmon_ext[5].ecx);
	if (caps->pebs_format > PEBS_FORMAT_ADAPTIVE)
		return baseline ? ~0ULL : GENERAL_COUNTERS;
	if (caps->pebs_format == PEBS_FORMAT_ADAPTIVE) /* the DS area has no more reset values */
		return baseline ? counter_set(0xff, 0xf) : 0xff;
	if (core->traits & PEBS_HAS_EXTENDED)
		return caps->hypervisor ? 0xf : counter_set(0xf, 0x7);
	for (size_t i = 0; i < COUNT(core->events) && !(core->traits & PEBS_UNLISTED); i++)
		listed |= core->events[i].counters;
	return listed;
}

static u32 groups_of(const struct x86_caps *caps)
{
	const u32 allowed = caps->perfmon_ext[4].ebx;
	const u32 lbr = caps->bits & CAP_ARCH_LBR || (caps->perf_capabilities & 0x3f) == 5 ||
					(caps->perf_capabilities & 0x3f) == 7
				? PEBS_LBR
				: 0;

	if (caps->pebs_format == PEBS_FORMAT_ARCH)
		return (allowed & ARCH_ALLOWS(62) ? PEBS_MEMORY : 0) |
		       (allowed & ARCH_ALLOWS(61) ? PEBS_REGS : 0) |
		       (allowed & ARCH_ALLOWS(49) ? PEBS_XMM : 0) |
		       (allowed & ARCH_ALLOWS(41) && allowed & ARCH_ALLOWS(40) ? lbr : 0) |
		       ((allowed & ARCH_SNAPSHOTS) == ARCH_SNAPSHOTS ? PEBS_SNAPSHOT : 0);
	if (caps->pebs_format < PEBS_FORMAT_ADAPTIVE)
		return caps->pebs_format ? PEBS_REGS | PEBS_MEMORY : PEBS_REGS;
	if (!(caps->bits & CAP_PEBS_BASELINE))
		return 0;
	return PEBS_MEMORY | PEBS_REGS | PEBS_XMM | lbr |
	       (caps->pebs_format == PEBS_FORMAT_SNAPSHOT ? PEBS_SNAPSHOT : 0);
}

/* A guest's counter need not be the host's counter of that number. */
static u64 low_skid_of(const struct core *core, const struct x86_caps *caps)
{
	if (caps->hypervisor)
		return 0;
	if (caps->pebs_format == PEBS_FORMAT_ARCH)
		return counter_set(caps->perfmon_ext[5].ebx, caps->perfmon_ext[5].edx);
	return core->traits & PEBS_UNLISTED ? 0 : ~0ULL;
}

void pebs_unit_init(struct pebs_unit *unit, const struct x86_caps *caps, u64 usable)
{
	const struct core *core = find_core(caps);
	u64 width = FIELD_GET(BITS(23, 16), caps->perfmon.eax);

	*unit = (struct pebs_unit){
		.name = core->name,
		.traits = core->traits,
		.format = caps->pebs_format,
		.groups = groups_of(caps),
		.counters = width > 32 && width < 64 ? all_counters(caps) & usable : 0,
		.mask = BIT(width % 64) - 1,
		.skid = core->skid,
		.precise = core->precise,
	};
	/* There PMC3 works only while every transaction is made to abort. */
	if (caps->extended.edx & LEAF7_TSX_FORCE_ABORT && unit->format < PEBS_FORMAT_ADAPTIVE)
		unit->counters &= ~BIT(3);
	unit->samplers = unit->counters & samplers_of(core, caps);
	for (size_t i = 0; i < COUNT(unit->low_skid); i++)
		unit->low_skid[i] = widen(core->low_skid[i]) & low_skid_of(core, caps);
	for (enum pebs_role role = 0; role < EVENT_OTHER; role++) {
		const struct listed_event *listed = &core->events[role];
		bool data = unit->groups & PEBS_MEMORY;

		unit->events[role] = (struct pebs_event){
			.select = listed->code,
			.role = role,
			.counters = widen(listed->counters) & unit->samplers,
			.address = data && listed->address,
			.layout = data ? listed->layout : PEBS_LAYOUT_NONE,
		};
	}
	/* Hypervisors keep the extra enable bits of the older facilities to themselves. */
	if (caps->hypervisor && unit->traits & PEBS_HAS_LATENCY_ENABLE) {
		unit->events[EVENT_LOAD_LATENCY].counters = 0;
		unit->events[EVENT_STORE_SAMPLE].counters = 0;
	}
}

bool pebs_unsafe(const struct x86_caps *caps, struct text *why)
{
	const struct erratum *erratum = erratum_of(caps, ERRATUM_PEBS_UNSAFE);

	if (!erratum)
		return false;
	text_add(why, "unsafe: %s", erratum->id);
	if (erratum->fixed_in)
		text_add(why, "; needs microcode 0x%x", erratum->fixed_in);
	return true;
}

enum pebs_skid pebs_skid_of(const struct pebs_unit *unit, enum pebs_role role, unsigned counter)
{
	if (role > EVENT_STORE_SAMPLE)
		return SKID_PLAIN;
	return unit->low_skid[role != EVENT_INSTRUCTIONS] & BIT(counter) ? unit->skid : SKID_PLAIN;
}

struct pebs_event pebs_event_of(const struct pebs_unit *unit, u32 select)
{
	struct pebs_event other = { select, EVENT_OTHER, unit->samplers & GENERAL_COUNTERS, false,
				    PEBS_LAYOUT_NONE };

	for (enum pebs_role role = 0; role < EVENT_OTHER; role++) {
		const struct pebs_event *event = &unit->events[role];

		if (!event->select || event->select != (select & SELECT_CODE))
			continue;
		if (event->select == select)
			return *event;
		other.counters &= event->counters;
	}
	return other;
}

/* Cycles, counted as those in which fewer than 10 or 16 instructions or micro-operations retire. */
static bool is_precise_cycles(const struct pebs_unit *unit, u32 select)
{
	u64 code = select & SELECT_CODE, cmask = FIELD_GET(SELECT_CMASK, select);

	return unit->precise && (select & SELECT_INVERT) && (cmask == 10 || cmask == 16) &&
	       ((select & SELECT_EVENT) == 0xc0 || code == 0x01c2);
}

const char *pebs_refusal(const struct pebs_unit *unit, const struct pebs_event *event,
			 unsigned counter)
{
	if (event->select & SELECT_ANY)
		return "PEBS is not valid with any-thread";
	if (event->select & SELECT_EDGE)
		return "PEBS is not valid with edge";
	if (event->select & (SELECT_INVERT | SELECT_CMASK) &&
	    !is_precise_cycles(unit, event->select))
		return "PEBS is not valid with invert or a counter mask, except as precise cycles";
	if (unit->precise && !byte_listed(unit->precise, event->select & SELECT_EVENT))
		return "the event is not precise on this core";
	if (!event->counters)
		return "no counter of this core can sample the event";
	if (counter >= NO_COUNTER || !(event->counters & BIT(counter)))
		return "that counter cannot sample the event";
	return NULL;
}
