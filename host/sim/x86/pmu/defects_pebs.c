/* Defects of PEBS in its registers, in when records are taken, and in where they go. */
#include "host/sim/x86/pmu/defects.h"

static bool is_cfg_c(uint64_t msr)
{
	return msr >= MSR_COUNTER_BANK && msr % 4 == 3;
}

static uint64_t in_registers(struct pmu *p, enum pmu_site site, uint64_t msr, uint64_t value)
{
	const bool refusal = site == AT_MSR_REFUSED, read = site == AT_MSR_READ;

	switch (p->core->defect) {
	case DEFECT_PEBS_DATA_CFG_LAX:
		if (site == AT_MSR_WRITE && msr == MSR_PEBS_DATA_CFG)
			return value & p->model.data_cfg_bits;
		return refusal && msr == MSR_PEBS_DATA_CFG ? false : value;
	case DEFECT_PEBS_CAPABILITIES_WRITABLE:
		if (msr != MSR_PERF_CAPABILITIES)
			return value;
		return refusal ? false : p->model.capabilities;
	case DEFECT_PEBS_WRONG_FORMAT:
		return read && msr == MSR_PERF_CAPABILITIES && p->model.format ? value - 0x100
									       : value;
	case DEFECT_PEBS_CFG_C_DROPS_BIT:
		return read && is_cfg_c(msr) ? value & ~CFG_C_XMM : value;
	default:
		return value;
	}
}

static uint64_t set_to_sample(const struct pmu *p)
{
	uint64_t counters = p->pebs_enable;

	for_each_bit(n, p->model.pebs_counters)
		counters |= bits_if(p->counters[n].cfg_c & CFG_C_EN, SIM_BIT(n));
	return counters & p->model.pebs_counters;
}

static uint64_t in_sampling(struct pmu *p, enum pmu_site site, uint64_t number, uint64_t value)
{
	switch (p->core->defect) {
	case DEFECT_PEBS_DEAD_FIXED:
		return site == AT_PEBS_ENABLED && number >= FIXED ? false : value;
	case DEFECT_PEBS_FIXED_STOPPED:
		return site == AT_AMOUNT && number > FIXED && (p->sampling_set >> number & 1)
			       ? 0
			       : value;
	case DEFECT_PEBS_FIXED_WRONG_SLOT:
		return site == AT_RESET_SLOT ? MIN(value, FIXED) : value;
	case DEFECT_PEBS_EMULATED_LOST:
		if (site != AT_ASSIST_DROPPED || !is_emulated(p->cpu->step.insn))
			return value;
		for_each_bit(n, number)
			p->counters[n].armed = false;
		return true;
	case DEFECT_PEBS_ONE_AT_A_TIME:
		return site == AT_PEBS_ENABLED && (p->sampling_set & SIM_MASK(number)) ? false
										       : value;
	case DEFECT_PEBS_TWO_AT_A_TIME:
		return site == AT_PEBS_ENABLED && __builtin_popcountll(p->sampling_set) >= 2
			       ? false
			       : value;
	case DEFECT_PEBS_IGNORES_ENABLE:
		return site == AT_PEBS_ENABLED && (p->ds_area || p->pebs_base) ? true : value;
	case DEFECT_PEBS_IGNORES_GLOBAL:
		return site == AT_GLOBAL_ENABLE ? value | set_to_sample(p) : value;
	case DEFECT_PEBS_LOW_SKID_SKIDS:
		return site == AT_SKID && p->counters[number].mechanism >= PDIR ? value + 40
										: value;
	case DEFECT_PEBS_NO_RELOAD:
		return site == AT_RELOAD ? p->counters[number].value : value;
	case DEFECT_PEBS_RELOAD_SHORT:
		return site == AT_RELOAD && value ? (value | 7) + 9 : value;
	case DEFECT_PEBS_RELOAD_STALE:
		return site == AT_RELOAD ? -p->counters[number].period : value;
	default:
		return value;
	}
}

/* Records past the threshold belong to the same crossing while the status bit stays set. */
static uint64_t lose_third_crossing(struct pmu *p, enum pmu_site site, uint64_t value)
{
	if (site == AT_THRESHOLD_STATUS && !(p->status & value))
		p->defect->events++;
	return site == AT_THRESHOLD_PMI && p->defect->events == 3 ? false : value;
}

static uint64_t in_buffer(struct pmu *p, enum pmu_site site, uint64_t detail, uint64_t value)
{
	switch (p->core->defect) {
	case DEFECT_PEBS_BYTE_PAST_END:
		return site == AT_BYTES_WRITTEN && detail <= value + 1 ? value + 1 : value;
	case DEFECT_PEBS_RECORD_PAST_END:
		return site == AT_HAS_ROOM ? (int64_t)detail >= 0 : value;
	case DEFECT_PEBS_SHORT_WRITE:
		return site == AT_BYTES_WRITTEN ? value - 8 : value;
	case DEFECT_PEBS_INDEX_PADDED:
		return site == AT_INDEX_STEP ? (value + 63) & ~SIM_MASK(6) : value;
	case DEFECT_PEBS_THRESHOLD_EARLY:
		return site == AT_THRESHOLD ? value - detail : value;
	case DEFECT_PEBS_THRESHOLD_LATE:
		return site == AT_THRESHOLD ? value + 1 : value;
	case DEFECT_PEBS_LOST_PMI:
		return lose_third_crossing(p, site, value);
	default:
		return value;
	}
}

/* `data_cfg` is MSR_PEBS_DATA_CFG, or architectural PEBS's CFG_C. */
static uint64_t in_groups(struct pmu *p, uint64_t data_cfg)
{
	const uint64_t latched = p->defect->latched;
	const bool arch = p->model.arch_pebs;

	switch (p->core->defect) {
	case DEFECT_PEBS_ALWAYS_ADAPTIVE:
		return arch ? data_cfg : p->data_cfg;
	case DEFECT_PEBS_FIXED_NOT_ADAPTIVE:
		return arch || (p->sampling_set & GENERAL_COUNTERS) ? data_cfg : 0;
	case DEFECT_PEBS_XMM_NEEDS_REGS:
		if (data_cfg & (arch ? CFG_C_REGISTERS : GROUP_REGISTERS))
			return data_cfg;
		return data_cfg & ~(arch ? CFG_C_XMM : GROUP_XMM);
	case DEFECT_PEBS_DATA_CFG_LATCHED:
		/* Only within one buffer, as when software changes the groups between records. */
		p->defect->latched = data_cfg;
		return pebs_buffer_is_empty(p) ? data_cfg : latched;
	default:
		return data_cfg;
	}
}

uint64_t pebs_defect_at(struct pmu *p, enum pmu_site site, uint64_t detail, uint64_t value)
{
	if (site <= AT_MSR_REFUSED)
		return in_registers(p, site, detail, value);
	if (site == AT_DATA_CFG || site == AT_CFG_C_GROUPS)
		return in_groups(p, value);
	if (site == AT_SIZE_FIELD)
		return p->core->defect == DEFECT_PEBS_SIZE_FIELD && value > 400 ? value - 8 : value;
	return in_buffer(p, site, detail, in_sampling(p, site, detail, value));
}
