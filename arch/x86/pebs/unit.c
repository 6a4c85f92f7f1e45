#include "arch/x86/pebs/unit.h"
#include "arch/x86/errata.h"
#include "arch/x86/pebs/registers.h"
#include "arch/x86/pmu/lbr.h"

static u64 samplers_of(const struct pebs_core *core, const struct x86_caps *caps)
{
	bool baseline = caps->bits & CAP_PEBS_BASELINE;
	u64 listed = 0;

	if (caps->pebs_format == PEBS_FORMAT_ARCH)
		return counter_set(caps->perfmon_ext[5].eax, caps->perfmon_ext[5].ecx);
	if (caps->pebs_format > PEBS_FORMAT_ADAPTIVE)
		return baseline ? ~0ULL : GENERAL_COUNTERS;
	if (caps->pebs_format == PEBS_FORMAT_ADAPTIVE) /* the DS area has no more reset values */
		return counter_set(0xff, baseline ? 0xf : 0);
	if (core->every_counter)
		return counter_set(0xf, caps->hypervisor ? 0 : 0x7);
	for (size_t i = 0; i < COUNT(core->events) && !core->unlisted; i++)
		listed |= core->events[i].counters;
	return listed;
}

static u32 arch_groups_of(const struct x86_caps *caps)
{
	const u64 allowed = pebs_allowed_config(caps);
	const u64 snapshot = CFG_C_IN_SNAPSHOT | CFG_C_SNAPSHOT_GENERAL | CFG_C_SNAPSHOT_FIXED;

	return (allowed & CFG_C_MEMORY ? PEBS_MEMORY : 0) | (allowed & CFG_C_REGS ? PEBS_REGS : 0) |
	       (allowed & CFG_C_XMM ? PEBS_XMM : 0) |
	       ((allowed & CFG_C_LBR) == CFG_C_LBR ? PEBS_LBR : 0) |
	       ((allowed & snapshot) == snapshot ? PEBS_SNAPSHOT : 0);
}

static u32 groups_of(const struct x86_caps *caps)
{
	if (caps->pebs_format == PEBS_FORMAT_ARCH)
		return arch_groups_of(caps);
	if (caps->pebs_format < PEBS_FORMAT_ADAPTIVE)
		return caps->pebs_format ? PEBS_REGS | PEBS_MEMORY : PEBS_REGS;
	if (!(caps->bits & CAP_PEBS_BASELINE))
		return 0;
	return PEBS_MEMORY | PEBS_REGS | PEBS_XMM | PEBS_LBR |
	       (caps->pebs_format == PEBS_FORMAT_SNAPSHOT ? PEBS_SNAPSHOT : 0);
}

static u64 low_skid_of(const struct pebs_core *core, const struct x86_caps *caps)
{
	if (caps->hypervisor) /* a guest's counter need not be the host's counter of that number */
		return 0;
	if (caps->pebs_format == PEBS_FORMAT_ARCH)
		return counter_set(caps->perfmon_ext[5].ebx, caps->perfmon_ext[5].edx);
	return core->unlisted ? 0 : ~0ULL;
}

void pebs_unit_init(struct pebs_unit *unit, const struct x86_caps *caps)
{
	const struct pebs_core *core = pebs_core_of(caps);
	const struct lbr_caps lbr = lbr_enumerate(caps);

	*unit = (struct pebs_unit){
		.core = core,
		.format = caps->pebs_format,
		.groups = groups_of(caps) & (lbr.info_msr ? PEBS_GROUPS : ~PEBS_LBR),
		.samplers = pmu_enumerate(caps).counters & samplers_of(core, caps),
		.low_skid = low_skid_of(core, caps),
	};
	unit->lbr_depth = unit->groups & PEBS_LBR ? lbr.depth : 0;
	for (enum pebs_role role = 0; role < EVENT_OTHER; role++) {
		struct pebs_event *event = &unit->events[role];

		*event = core->events[role];
		event->role = role;
		event->counters &= unit->samplers;
		if (!(unit->groups & PEBS_MEMORY)) {
			event->address = false;
			event->layout = PEBS_LAYOUT_NONE;
		}
	}
	/* Hypervisors keep the extra enable bits of the older facilities to themselves. */
	if (caps->hypervisor && core->latency_enable) {
		unit->events[EVENT_LOAD_LATENCY].counters = 0;
		unit->events[EVENT_STORE_SAMPLE].counters = 0;
	}
}

bool pebs_core_alone(const struct cpu *cpu)
{
	return erratum_of(cpu_caps(cpu), ERRATUM_PEBS_SIBLING);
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

u64 pebs_low_skid_counters(const struct pebs_unit *unit, enum pebs_role role)
{
	if (role == EVENT_INSTRUCTIONS)
		return unit->low_skid & unit->core->low_skid_instructions;
	return role <= EVENT_STORE_SAMPLE ? unit->low_skid & unit->core->low_skid_others : 0;
}

enum pebs_skid pebs_skid_of(const struct pebs_unit *unit, enum pebs_role role, unsigned counter)
{
	return pebs_low_skid_counters(unit, role) & BIT(counter) ? unit->core->skid : SKID_PLAIN;
}

struct pebs_event pebs_event_of(const struct pebs_unit *unit, u32 select)
{
	struct pebs_event other = { .select = select,
				    .counters = unit->samplers & GENERAL_COUNTERS,
				    .role = EVENT_OTHER };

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

	return unit->core->precise && (select & SELECT_INVERT) && (cmask == 10 || cmask == 16) &&
	       ((select & SELECT_EVENT) == 0xc0 || code == 0x01c2);
}

static bool is_precise(const struct pebs_core *core, u32 event)
{
	for (const u8 *listed = core->precise; listed && *listed; listed++)
		if (*listed == event)
			return true;
	return !core->precise;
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
	if (!is_precise(unit->core, event->select & SELECT_EVENT))
		return "the event is not precise on this core";
	if (!event->counters)
		return "no counter of this core can sample the event";
	if (counter >= NO_COUNTER || !(event->counters & BIT(counter)))
		return "that counter cannot sample the event";
	return NULL;
}
