/* RDMSR, WRMSR and RDPMC. An absent register and a reserved bit both raise #GP. */
#include "host/sim/x86/pmu/defects.h"
#include "host/sim/x86/pmu/unit.h"
#include "host/sim/x86/pt/pt.h"

struct reg {
	uint64_t *value; /* null if this part lacks it */
	uint64_t writable;
	struct counter *counter; /* whose count or configuration it is */
	bool ours;
};

static struct reg reg_if(bool present, uint64_t *value, uint64_t writable)
{
	return (struct reg){ present && writable ? value : NULL, writable, NULL, true };
}

static bool within(uint32_t msr, uint32_t first, uint32_t count)
{
	return msr - first < count;
}

enum part {
	COUNT,
	SELECT,
	CFG_B,
	CFG_C,
	RELOAD
};

static struct reg counter_reg(struct pmu *p, uint64_t present, uint32_t number, enum part part)
{
	const struct pmu_model *m = &p->model;
	struct counter *c = &p->counters[number];
	const bool exists = present >> number & 1;
	struct reg reg = { .ours = true };

	if (part == COUNT || part == RELOAD)
		reg = reg_if(exists, part == COUNT ? &c->value : &c->reload, m->top);
	else if (part == SELECT)
		reg = reg_if(exists && number < FIXED, &c->select, m->select_bits);
	else if (part == CFG_C)
		reg = reg_if(exists, &c->cfg_c, m->cfg_c_bits);
	reg.counter = part == RELOAD ? NULL : c;
	return reg;
}

static struct reg find_counter_reg(struct pmu *p, uint32_t msr)
{
	const struct pmu_model *m = &p->model;
	const uint64_t legacy = m->legacy_counters, reloading = m->pt_output ? m->counters : 0;

	if (within(msr, MSR_PMC, 10))
		return counter_reg(p, legacy, msr - MSR_PMC, COUNT);
	if (within(msr, MSR_A_PMC, 10))
		return counter_reg(p, m->capabilities & CAP_FULL_WIDTH ? legacy : 0,
				   msr - MSR_A_PMC, COUNT);
	if (within(msr, MSR_PERFEVTSEL, 10))
		return counter_reg(p, legacy, msr - MSR_PERFEVTSEL, SELECT);
	if (within(msr, MSR_FIXED_CTR, 8))
		return counter_reg(p, legacy, FIXED + msr - MSR_FIXED_CTR, COUNT);
	if (within(msr, MSR_RELOAD_PMC, 10))
		return counter_reg(p, reloading, msr - MSR_RELOAD_PMC, RELOAD);
	if (within(msr, MSR_RELOAD_FIXED, 8))
		return counter_reg(p, reloading, FIXED + msr - MSR_RELOAD_FIXED, RELOAD);
	if (within(msr, MSR_COUNTER_BANK, 4 * COUNTERS))
		return counter_reg(p, m->banked ? m->counters : 0, (msr - MSR_COUNTER_BANK) / 4,
				   (enum part)(msr % 4));
	return (struct reg){ 0 };
}

static bool has_load_latency(const struct pmu *p)
{
	return p->model.pebs_counters && (pmu_has(p, TRAIT_LATENCY_BITS) ||
					  pmu_has(p, TRAIT_FRONTEND_MSR) || p->model.split_latency);
}

static struct reg find_reg(struct pmu *p, uint32_t msr)
{
	struct pmu_model *m = &p->model;

	switch (msr) {
	case MSR_TSX_FORCE_ABORT:
		return reg_if(x86_leaf(p->cpu->id, 7, 0).edx & SIM_BIT(13), &p->force_abort, 1);
	case MSR_OFFCORE_RSP:
	case MSR_OFFCORE_RSP + 1:
		return reg_if(m->version >= 3, &p->offcore[msr - MSR_OFFCORE_RSP], UINT64_MAX);
	case MSR_DEBUGCTL:
		return reg_if(true, &p->debugctl, m->debugctl_bits);
	case MSR_PERF_CAPABILITIES:
		return reg_if(x86_leaf(p->cpu->id, 1, 0).ecx & SIM_BIT(15), &m->capabilities,
			      UINT64_MAX);
	case MSR_PERF_METRICS:
		return reg_if(m->status_bits & STATUS_METRICS, &p->metrics, UINT64_MAX);
	case MSR_FIXED_CTR_CTRL:
		return reg_if(true, &p->fixed_ctrl, m->fixed_ctrl_bits);
	case MSR_GLOBAL_CTRL:
		return reg_if(m->version >= 2, &p->global_ctrl,
			      m->counters | (m->status_bits & STATUS_METRICS));
	case MSR_GLOBAL_STATUS:
	case MSR_GLOBAL_STATUS_RESET:
		return reg_if(true, &p->status, m->status_bits);
	case MSR_GLOBAL_STATUS_SET:
	case MSR_GLOBAL_INUSE:
		return reg_if(m->version >= 4, &p->status, m->status_bits & ~STATUS_CHANGED);
	case MSR_PEBS_ENABLE:
		return reg_if(true, &p->pebs_enable, m->pebs_enable_bits);
	case MSR_PEBS_DATA_CFG:
		return reg_if(true, &p->data_cfg, m->data_cfg_bits);
	case MSR_PEBS_BASE:
		return reg_if(m->arch_pebs, &p->pebs_base,
			      (SIM_MASK(p->cpu->physical_bits) & ~SIM_MASK(12)) | BASE_SIZE);
	case MSR_PEBS_INDEX:
		return reg_if(m->arch_pebs, &p->pebs_index,
			      INDEX_OFFSET | INDEX_FULL | INDEX_THRESHOLD_EN | INDEX_THRESHOLD);
	case MSR_LOAD_LATENCY:
		return reg_if(has_load_latency(p), &p->latency_threshold, SIM_MASK(16));
	case MSR_PEBS_FRONTEND:
		return reg_if(pmu_has(p, TRAIT_FRONTEND_MSR), &p->frontend, SIM_MASK(23));
	case MSR_DS_AREA:
		return reg_if(m->debug_store, &p->ds_area, UINT64_MAX);
	default:
		return find_counter_reg(p, msr);
	}
}

/* SDM 21.2.4.3. */
static uint64_t in_use(const struct pmu *p)
{
	uint64_t used = p->pebs_enable & p->model.pebs_counters ? SIM_BIT(63) : 0;

	for_each_bit(n, p->model.counters) {
		const uint64_t select = p->counters[n].select;

		if (select & (n < FIXED ? SIM_MASK(8) : SELECT_OS | SELECT_USR))
			used |= SIM_BIT(n);
		if (select & SELECT_INT)
			used |= SIM_BIT(63);
	}
	return used;
}

enum x86_msr_result pmu_rdmsr(struct x86_cpu *cpu, uint32_t msr, uint64_t *value)
{
	struct pmu *p = cpu->pmu;
	const struct reg reg = find_reg(p, msr);

	if (!reg.ours)
		return lbr_access(p, msr, value, false);
	if (!reg.value)
		return X86_MSR_FAULT;
	pmu_catch_up(p);
	if (msr == MSR_GLOBAL_STATUS_RESET || msr == MSR_GLOBAL_STATUS_SET)
		*value = 0;
	else
		*value = msr == MSR_GLOBAL_INUSE ? in_use(p) : *reg.value;
	*value = FAULTY_AT(p, AT_MSR_READ, msr, *value);
	return X86_MSR_OK;
}

static bool is_refused(struct pmu *p, uint32_t msr, const struct reg *reg, uint64_t value)
{
	if (value & ~reg->writable)
		return true;
	switch (msr) {
	case MSR_PERF_CAPABILITIES:
	case MSR_GLOBAL_STATUS:
	case MSR_GLOBAL_INUSE:
		return true;
	case MSR_DS_AREA:
		return value != pmu_canonical(p, value);
	case MSR_DEBUGCTL:
		return (value & (DEBUG_LBR | DEBUG_TR | DEBUG_BTS)) &&
		       (p->model.errata & ERRATUM_PT_EXCLUDES_LBR) && tracer_active(p->cpu);
	default:
		return false;
	}
}

/* An armed counter may still take the instruction that stops it (SDM 21.6.2.4.4). */
static void write_late_record(struct pmu *p, uint64_t stopping)
{
	uint64_t due = 0;

	for_each_bit(n, stopping & p->sampling_set)
		if (p->counters[n].armed && (p->counters[n].counts[0] & EV_INSTRUCTION))
			due |= SIM_BIT(n);
	if (due && (p->model.capabilities & CAP_TRAP))
		pebs_assist(p, due, &p->cpu->step);
}

static void write_control(struct pmu *p, uint32_t msr, uint64_t *reg, uint64_t value)
{
	switch (msr) {
	case MSR_GLOBAL_STATUS_RESET:
		p->status &= ~value;
		return;
	case MSR_GLOBAL_STATUS_SET:
		p->status |= value;
		for_each_bit(n, value & p->sampling_set)
			if (p->counters[n].mechanism == IMPRECISE)
				pmu_overflow(p, &p->counters[n]);
		return;
	case MSR_GLOBAL_CTRL:
		if (p->habits.late_record)
			write_late_record(p, ~value);
		break;
	case MSR_PEBS_DATA_CFG:
		if (!(p->cpu->misc_enable & MISC_PERFMON))
			return;
		break;
	case MSR_DEBUGCTL:
		if (p->model.lbr.architectural)
			value &= ~DEBUG_LBR;
		break;
	default:
		break;
	}
	*reg = value;
}

enum x86_msr_result pmu_wrmsr(struct x86_cpu *cpu, uint32_t msr, uint64_t value)
{
	struct pmu *p = cpu->pmu;
	const struct reg reg = find_reg(p, msr);

	if (!reg.ours)
		return lbr_access(p, msr, &value, true);
	if (within(msr, MSR_PMC, 10))
		value = (uint64_t)(int64_t)(int32_t)value & p->model.top;
	if (!reg.value || FAULTY_AT(p, AT_MSR_REFUSED, msr, is_refused(p, msr, &reg, value)))
		return X86_MSR_FAULT;
	pmu_catch_up(p);
	value = FAULTY_AT(p, AT_MSR_WRITE, msr, value);
	if (reg.counter && (p->sampling_set >> reg.counter->number & 1))
		reg.counter->upset = true;
	if (reg.counter && reg.value == &reg.counter->value)
		pmu_load_counter(p, reg.counter, value);
	else
		write_control(p, msr, reg.value, value);
	pmu_configure(p);
	return X86_MSR_OK;
}

bool pmu_rdpmc(struct x86_cpu *cpu, uint32_t index, uint64_t *value)
{
	struct pmu *p = cpu->pmu;
	const uint32_t type = index >> 16, number = index & 0xffff;
	const uint32_t first = type == 0x4000 ? FIXED : 0;

	if ((type && !first) || number >= 16 || !(p->model.counters >> (first + number) & 1))
		return false;
	pmu_catch_up(p);
	*value = p->counters[first + number].value;
	return true;
}
