/* The PEBS assist: gathers a record, has it written, and reloads the counters (SDM 21.9). */
#include "host/sim/x86/pmu/defects.h"
#include "host/sim/x86/pmu/record.h"

#define CR4_OSFXSR SIM_BIT(9)
#define CR4_OSXSAVE SIM_BIT(18)
#define XCR0_SSE SIM_BIT(1)
#define ASSIST_CYCLES 200

const struct source_layout *pebs_source_layout(const struct pmu *p)
{
	/* SDM Tables 21-5, 21-14, 21-106, 21-107, 21-54 and 21-55. */
	static const struct source_layout layouts[] = {
		[SOURCE_NEHALEM] = { 0xf, 0, 0, { 1, 2, 3, 4, 0xc } },
		[SOURCE_SANDY_BRIDGE] = { 0xf, 0x10, 0x20, { 1, 2, 3, 4, 0xc } },
		[SOURCE_SUNNY_COVE] = { 0xf, 0x10, 0x20, { 1, 2, 3, 4, 0xa } },
		[SOURCE_LION_COVE] = { 0x1f, 0x400, 0x800, { 1, 3, 5, 8, 0x11 } },
		[SOURCE_GRACEMONT] = { 0xf, 0x20, 0x10, { 1, 2, 3, 4, 0xa } },
		[SOURCE_CRESTMONT] = { 0x1f, 0x40, 0x20, { 1, 2, 3, 4, 0xa } },
	};

	return &layouts[p->cpu->id->core->data_source];
}

static void gather_latency(struct pmu *p, struct record *r, const struct access *a)
{
	const struct source_layout *layout = pebs_source_layout(p);
	uint64_t code = layout->codes[a->level];

	if (code == 1 && layout->codes[LEVEL_FILL_BUFFER] != 2)
		code += vary_below(p->core, 2);
	if (pmu_has(p, TRAIT_AUX_EVENT) && a == &p->pipeline.memory.load && !p->has_auxiliary)
		code = 0;
	if (p->habits.forgets_accesses && vary_one_in(p->core, 64))
		code = 0;
	r->source = code | (a->tlb_miss ? layout->tlb_miss : 0) | (a->locked ? layout->locked : 0);
	r->latency = a->latency | (p->model.split_latency ? (uint64_t)a->cache_latency << 32 : 0);
}

/* A field that the event does not define holds anything. */
static void gather_memory(struct pmu *p, struct record *r)
{
	const struct event_row *event = r->cause->event;
	const struct access *a =
		event->raised_by & EV_STORES ? &p->pipeline.memory.store : &p->pipeline.memory.load;
	const bool zeroed = p->model.format <= 3 && !x86_is_atom(p->cpu->id) && event->data;

	r->address = event->data ? a->address : vary_bits(p->core);
	r->source = zeroed ? vary_below(p->core, 2) : vary_bits(p->core);
	r->latency = zeroed ? 0 : vary_bits(p->core);
	r->tsx = x86_is_atom(p->cpu->id) && p->model.format <= 3 ? vary_bits(p->core) : 0;
	if (event->data == DATA_HIT)
		r->source = a->level == LEVEL_L1;
	else if (event->data == DATA_PRECISE_STORE)
		r->source = (uint64_t)((a->level == LEVEL_L1) | a->tlb_miss << 4 | a->locked << 5);
	else if (event->data == DATA_LATENCY)
		gather_latency(p, r, a);
	if (p->habits.forgets_accesses && vary_one_in(p->core, 128))
		r->address = 0;
}

void pebs_read_state(struct pmu *p, struct machine_state *state, uint64_t rip)
{
	state->rip = rip;
	state->rflags = machine_x86_rflags(p->cpu);
	memcpy(state->gpr, p->cpu->regs, sizeof(state->gpr));
}

static void gather_registers(struct pmu *p, struct record *r, const struct x86_step *step)
{
	pebs_read_state(p, &r->state, step->after.cs_base + step->next);
	/* A fault-like record may be partly updated (SDM 19.4.9). */
	if ((p->pipeline.watch & X86_WATCH_ISSUE) && p->at_issue.rip == r->ip) {
		const uint64_t new_flags = r->state.rflags;

		r->state = p->at_issue;
		if (vary_one_in(p->core, 32))
			r->state.rflags = new_flags;
	}
	for (size_t i = 0; i < SIM_COUNT(r->state.gpr); i++) {
		if (!(p->model.capabilities & CAP_REGISTERS))
			r->state.gpr[i] = 0;
		else if (!r->long_code)
			r->state.gpr[i] &= i < 8 ? UINT32_MAX : 0;
	}
}

static void gather_xmm(struct pmu *p, struct record *r)
{
	const unsigned int count =
		machine_x86_cr(p->cpu, 4) & CR4_OSFXSR ? (r->long_code ? 16 : 8) : 0;

	/* An architectural record holds them as XSAVE state, which XCR0 may have to allow. */
	r->xmm_written =
		!p->model.arch_pebs || p->habits.xmm_ignores_xcr0 ||
		((machine_x86_cr(p->cpu, 4) & CR4_OSXSAVE) && (x86_xcr0(p->cpu) & XCR0_SSE));
	memset(r->xmm, 0, sizeof(r->xmm));
	for (unsigned int i = 0; i < count; i++)
		machine_x86_xmm(p->cpu, i, (uint8_t *)&r->xmm[2 * i]);
}

static void choose_architectural_groups(struct pmu *p, struct record *r)
{
	uint64_t asked = 0, classes, lbrs;

	for_each_bit(n, r->counters)
		asked |= p->counters[n].cfg_c;
	asked = FAULTY(p, AT_CFG_C_GROUPS, asked);
	classes = (asked & CFG_C_SNAPSHOT_GENERAL ? GENERAL_COUNTERS : 0) |
		  (asked & CFG_C_SNAPSHOT_FIXED ? ~GENERAL_COUNTERS : 0);
	for_each_bit(n, p->model.counters & classes)
		r->snapshot_set |= p->counters[n].cfg_c & CFG_C_IN_SNAPSHOTS ? SIM_BIT(n) : 0;
	r->has_metrics = asked & CFG_C_SNAPSHOT_METRICS;
	lbrs = SIM_FIELD(asked, 41, 40);
	r->lbr_count = (unsigned int)(lbrs == 3 ? p->lbr.depth : 8 * lbrs);
	r->groups = (asked & CFG_C_MEMORY ? GROUP_MEMORY : 0) |
		    (asked & CFG_C_REGISTERS ? GROUP_REGISTERS : 0) |
		    (asked & CFG_C_XMM ? GROUP_XMM : 0) | (lbrs ? GROUP_LBR : 0) |
		    (classes || r->has_metrics ? GROUP_COUNTERS : 0);
	r->format = asked & (CFG_C_LBR | CFG_C_SNAPSHOT_GENERAL | CFG_C_SNAPSHOT_FIXED |
			     CFG_C_SNAPSHOT_METRICS);
}

static void choose_adaptive_groups(struct pmu *p, struct record *r)
{
	bool adaptive = false;

	for_each_bit(n, r->counters)
		adaptive |= !!(p->counters[n].select & SELECT_ADAPTIVE);
	r->format = FAULTY(p, AT_DATA_CFG, adaptive ? p->data_cfg : 0);
	r->groups = r->format & SIM_MASK(5);
	r->groups |= bits_if(r->format & GROUP_METRICS, GROUP_COUNTERS);
	if (r->format & GROUP_COUNTERS)
		r->snapshot_set = SIM_FIELD(r->format, 47, 32) | SIM_FIELD(r->format, 55, 48)
									 << FIXED;
	r->has_metrics = (r->format & GROUP_METRICS) && (r->format & DATA_CFG_SLOTS);
	if (r->groups & GROUP_LBR)
		r->lbr_count = (unsigned int)SIM_FIELD(r->format, 31, 24) + 1;
	/* SDM 20.1.4.8. */
	if (p->model.lbr.architectural && r->lbr_count > p->lbr.depth) {
		r->lbr_count = (unsigned int)p->lbr.depth;
		r->format = (r->format & ~DATA_CFG_LBR_ENTRIES) | (p->lbr.depth - 1) << 24;
	}
}

/* The cycles since the instruction before retired (SDM 21.9.9). A load waits for its data. */
static uint64_t retire_latency(struct pmu *p, const struct record *r, const struct x86_step *step)
{
	const bool loads = step->access_count && (step->insn->flags & X86_LOADS);

	if (r->counters >> FIXED & 1)
		return vary_below(p->core, 0x10000);
	if (vary_one_in(p->core, 64))
		return 0xffff;
	return (loads ? p->pipeline.memory.load.latency : 1) + vary_below(p->core, 8);
}

/* Before format 3, the assist answers every counter that has overflowed (SDM 21.3.1.1.1). */
static uint64_t also_answered(const struct pmu *p)
{
	uint64_t armed = 0;

	for_each_bit(n, p->model.format < 3 || p->habits.sweeps ? p->sampling_set : 0)
		armed |= p->counters[n].armed ? SIM_BIT(n) : 0;
	return armed;
}

/* The counters that are `due` decide the access described, and all that are answered the groups. */
static void gather(struct pmu *p, struct record *r, uint64_t due, const struct x86_step *step)
{
	memset(r, 0, offsetof(struct record, xmm));
	r->counters = due | also_answered(p);
	for_each_bit(n, due)
		if (!r->cause || p->counters[n].event->data > r->cause->event->data)
			r->cause = &p->counters[n];
	r->ip = step->before.cs_base + step->ip;
	r->tsc = p->cpu->tsc + bits_if(p->habits.host_tsc, HOST_TSC_AHEAD);
	r->long_code = step->after.code_bits == 64;
	r->status = p->model.format >= 3 ? r->counters : p->status;
	if (p->habits.lost_status && sim_random(p->core) % 64 < p->habits.lost_status)
		r->status &= ~p->model.counters;
	r->retire_latency = retire_latency(p, r, step);

	if (p->model.arch_pebs)
		choose_architectural_groups(p, r);
	else if (p->model.format >= 4)
		choose_adaptive_groups(p, r);
	else
		r->groups = GROUP_REGISTERS | (p->model.format ? GROUP_MEMORY : 0);
	if (r->groups & GROUP_MEMORY)
		gather_memory(p, r);
	gather_registers(p, r, step);
	if (r->groups & GROUP_XMM)
		gather_xmm(p, r);
	for (unsigned int i = 0; i < r->lbr_count; i++)
		r->lbr[i] = *lbr_newest(p, i);
	for_each_bit(n, r->snapshot_set)
		r->snapshot[n] = p->counters[n].value;
	/* SDM 21.9.2.3.1. */
	if (r->has_metrics) {
		r->metrics_base = p->counters[FIXED_SLOTS].value;
		r->metrics = metrics_read(p);
		if (FAULTY(p, AT_METRICS_RECORDED, true))
			metrics_clear(p);
	}
}

void pebs_assist(struct pmu *p, uint64_t counters, const struct x86_step *step)
{
	bool reloads = true, interrupts = false;
	unsigned int copies;
	struct record r;

	if (has_erratum(p, ERRATUM_PEBS_HANGS)) {
		x86_hang(p->cpu, "erratum: PEBS on Sandy Bridge needs newer microcode");
		return;
	}
	if (FAULTY_AT(p, AT_ASSIST_DROPPED, counters, false))
		return;
	gather(p, &r, counters, step);
	counters = r.counters;
	copies = errata_in_record(p, &r, step);
	if (p->core->defect)
		copies *= pmu_defect_record(p, &r);
	if (p->core->blind)
		copies *= pebs_blind(p, &r);
	p->status &= ~FAULTY(p, AT_OVERFLOWS_CLEARED, counters);
	while (copies--)
		reloads = pebs_write(p, &r);
	for_each_bit(n, counters) {
		struct counter *c = &p->counters[n];
		const uint64_t value = reloads ? pebs_reset_value(p, c) : c->value;

		pmu_load_counter(p, c, FAULTY_AT(p, AT_RELOAD, n, value));
		c->last_ip = step->ip;
		interrupts |= !!(c->select & SELECT_INT);
	}
	if (p->pipeline.watch & X86_WATCH_TIME)
		x86_stall(p->cpu, ASSIST_CYCLES);
	if (interrupts)
		pmu_signal(p, PMI_PEBS);
	pmu_auto_reload(p, counters);
}
