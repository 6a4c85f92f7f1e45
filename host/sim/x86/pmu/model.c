/* From a processor's identity to what its unit has. */
#include "host/sim/x86/pmu/unit.h"

static uint64_t counter_set(uint64_t general, uint64_t fixed)
{
	return (general & SIM_MASK(16)) | (fixed & SIM_MASK(8)) << FIXED;
}

/* A subleaf of leaf 0x23, or zeros if it is not valid. */
static struct x86_cpuid extended(const struct x86_identity *id, uint32_t subleaf)
{
	if (!(x86_leaf(id, 7, 1).eax & SIM_BIT(8)) || !(x86_leaf(id, 0x23, 0).eax >> subleaf & 1))
		return (struct x86_cpuid){ 0 };
	return x86_leaf(id, 0x23, subleaf);
}

/* Arrow Lake reports version 5 and format 5, but its newer cores have more (SDM 21.2.6.1). */
static bool is_series_2(const struct x86_identity *id)
{
	return !id->guest && x86_has(id, TRAIT_SERIES_2);
}

static uint64_t highest_count(uint64_t width, uint64_t otherwise)
{
	return width >= 32 && width <= 62 ? SIM_MASK(width) : otherwise;
}

static void find_counters(struct pmu_model *m, const struct x86_identity *id)
{
	const struct x86_cpuid leaf = x86_leaf(id, 0xa, 0), own = extended(id, 1);
	const struct x86_cpuid reload = extended(id, 2);
	uint64_t fixed = bits_if(m->version >= 2, SIM_MASK(SIM_FIELD(leaf.edx, 4, 0)));

	fixed |= bits_if(m->version >= 5, leaf.ecx);
	m->counters = m->legacy_counters = counter_set(SIM_MASK(SIM_FIELD(leaf.eax, 15, 8)), fixed);
	/* Early Core 2 parts list no fixed counters, and hybrids only what all cores share. */
	if (own.eax)
		m->counters = counter_set(own.eax, own.ebx);
	else if (x86_has(id, TRAIT_UNLISTED_FIXED) && !id->guest && m->version >= 2)
		m->counters |= counter_set(0, 0x7);
	else if (x86_has(id, TRAIT_UNLISTED_EIGHT) && !id->guest)
		m->counters |= counter_set(0xff, 0xf);
	if (m->version < 6)
		m->legacy_counters = m->counters;
	m->legacy_counters &= m->counters & counter_set(0x3ff, 0xff);
	m->banked = m->version >= 6 || is_series_2(id);
	m->general_top = highest_count(SIM_FIELD(leaf.eax, 23, 16), SIM_MASK(48));
	m->fixed_top = highest_count(SIM_FIELD(leaf.edx, 12, 5), m->general_top);
	m->reloadable = counter_set(reload.eax, reload.ebx) & m->counters;
	m->reload_causes = counter_set(reload.ecx, reload.edx) & m->counters;
	m->architectural_events = extended(id, 3).eax ?: ~leaf.ebx & SIM_MASK(leaf.eax >> 24);
}

static void find_pebs(struct pmu_model *m, const struct x86_identity *id)
{
	const struct x86_core *core = id->core;
	const struct x86_cpuid listed = extended(id, 5);
	const bool baseline = (m->capabilities & CAP_BASELINE) && m->format >= 4;

	m->pdir = core->pdir;
	m->reduced_skid = core->reduced_skid;
	m->pdist = core->pdist;
	m->split_latency = core->pdist || m->format >= 5;
	m->retire_latency = (m->capabilities | bits_if(m->format >= 5, core->perf_capabilities)) &
			    CAP_RETIRE_LATENCY;
	if (m->format == FORMAT_ARCHITECTURAL) {
		m->pebs_counters = counter_set(listed.eax, listed.ecx) & m->counters;
		m->pdist = counter_set(listed.ebx, listed.edx);
		m->arch_pebs = m->any_event = m->pebs_counters;
		m->retire_latency |= !x86_is_atom(id);
		m->cfg_c_bits = bits_if(m->arch_pebs, CFG_C_EN | CFG_C_RELOAD |
							      (uint64_t)extended(id, 4).ebx << 32);
		return;
	}
	if (!m->debug_store || (id->misc_enable & MISC_NO_PEBS) || m->version < 2 || m->format > 6)
		return;
	m->pebs_counters = m->pebs_enable_bits =
		m->counters & (baseline ? UINT64_MAX : core->pebs_counters);
	m->adaptive = baseline;
	m->any_event = m->format >= 4 || x86_has(id, TRAIT_ANY_EVENT);
	m->snapshots = baseline && (m->format == 6 || is_series_2(id));
	m->pt_output = (m->capabilities & CAP_PT_OUTPUT) && (x86_leaf(id, 7, 0).ebx & SIM_BIT(25));
	m->pebs_enable_bits |= bits_if(x86_has(id, TRAIT_LATENCY_BITS), m->pebs_counters << 32) |
			       bits_if(x86_has(id, TRAIT_PRECISE_STORE), PEBS_PRECISE_STORE) |
			       bits_if(m->pt_output, PEBS_TO_PT | PEBS_PMI_EACH_RECORD);
	m->data_cfg_bits = bits_if(baseline, SIM_MASK(4) | DATA_CFG_LBR_ENTRIES) |
			   bits_if(m->snapshots,
				   GROUP_COUNTERS | m->counters << 32 | m->counters >> FIXED << 48);
}

/* A hybrid's P-cores have them, whatever the capability bit says. */
static bool has_metrics(const struct pmu_model *m, const struct x86_identity *id)
{
	return (m->counters >> FIXED_SLOTS & 1) &&
	       ((m->capabilities & CAP_METRICS) ||
		(!id->guest && x86_has(id, TRAIT_METRICS_LEVEL_2)));
}

static void find_controls(struct pmu_model *m, const struct x86_identity *id)
{
	const bool any_thread =
		m->version >= 3 && !id->guest && !(x86_leaf(id, 0xa, 0).edx & SIM_BIT(15));
	const uint32_t features = x86_leaf(id, 7, 0).ebx, options = extended(id, 0).ebx;
	const uint64_t fixed_bits = FIXED_OS | FIXED_USR | FIXED_PMI |
				    bits_if(any_thread, FIXED_ANY_THREAD) |
				    bits_if(m->adaptive, FIXED_ADAPTIVE);

	m->select_bits =
		(SIM_MASK(32) & ~bits_if(!any_thread, SELECT_ANY_THREAD)) |
		bits_if(features & (SIM_BIT(4) | SIM_BIT(11)), SELECT_IN_TX | SELECT_IN_TXCP) |
		bits_if(m->adaptive, SELECT_ADAPTIVE) |
		bits_if(m->lbr.logged_counters, SELECT_LBR_LOG) |
		bits_if(options & 1, SELECT_UMASK2) | bits_if(options & 2, SELECT_EQ);
	for_each_bit(n, m->counters >> FIXED)
		m->fixed_ctrl_bits |= fixed_bits << 4 * n;
	m->data_cfg_bits |= bits_if(m->snapshots && has_metrics(m, id), GROUP_METRICS);
	if (has_metrics(m, id) && (m->capabilities & CAP_METRICS_CLEAR))
		m->fixed_ctrl_bits |= FIXED_METRICS_CLEAR;
	if (m->version >= 2)
		m->status_bits =
			m->counters | STATUS_BUFFER | STATUS_CHANGED |
			bits_if(m->version >= 3, STATUS_UNCORE) |
			bits_if(m->version >= 4, STATUS_LBR_FROZEN | STATUS_COUNTERS_FROZEN) |
			bits_if(features & SIM_BIT(2), STATUS_ASCI) |
			bits_if(features & SIM_BIT(25), STATUS_TOPA) |
			bits_if(has_metrics(m, id), STATUS_METRICS) |
			bits_if(m->arch_pebs, STATUS_ARCH_PEBS);
}

/* KVM gives its guests no more than LBR and its freezing. It takes BTF, but drops it. */
static void find_debugctl(struct pmu_model *m, const struct x86_identity *id)
{
	const bool by_ring = x86_leaf(id, 1, 0).ecx & SIM_BIT(4);

	m->debugctl_bits = DEBUG_LBR | DEBUG_BTF;
	if (m->version && m->debug_store && !(id->misc_enable & MISC_NO_BTS))
		m->debugctl_bits |= DEBUG_TR | DEBUG_BTS | DEBUG_BTINT |
				    bits_if(by_ring, DEBUG_BTS_OFF_OS | DEBUG_BTS_OFF_USR);
	if (id->guest)
		m->debugctl_bits |= bits_if(m->version >= 2 && m->lbr.depth, DEBUG_FREEZE_LBRS);
	else
		m->debugctl_bits |=
			bits_if(m->version >= 2, DEBUG_FREEZE_LBRS | DEBUG_FREEZE_PERFMON) |
			bits_if(m->version >= 3 && !x86_is_atom(id), DEBUG_UNCORE_PMI) |
			bits_if(m->capabilities & CAP_SMM_FREEZE, DEBUG_FREEZE_IN_SMM);
}

/* From leaf 0x1C. */
void pmu_describe_architectural_lbr(struct pmu_model *m, struct x86_cpuid leaf)
{
	m->lbr.architectural = true;
	m->lbr.depths = leaf.eax & SIM_MASK(LBR_DEPTH / 8);
	m->lbr.depth = 8 * g_bit_storage(m->lbr.depths);
	m->lbr.linear = leaf.eax >> 31;
	m->lbr.from = 0x1500;
	m->lbr.to = 0x1600;
	m->lbr.info = 0x1200;
	m->lbr.logged_counters = SIM_FIELD(leaf.ecx, 19, 16);
	m->lbr.control_bits = LBR_EN | bits_if(leaf.ebx & 1, LBR_OS | LBR_USR) |
			      bits_if(leaf.ebx & 2, LBR_TYPES) |
			      bits_if(leaf.ebx & 4, LBR_CALL_STACK);
	m->lbr.info_bits = INFO_TSX | bits_if(leaf.ecx & 1, INFO_MISPREDICTED) |
			   bits_if(leaf.ecx & 2, INFO_CYCLES | INFO_CYCLES_VALID) |
			   bits_if(leaf.ecx & 4, INFO_TYPE) |
			   bits_if(m->lbr.logged_counters, INFO_LOGGED);
}

static void find_lbr(struct pmu_model *m, const struct x86_identity *id)
{
	const unsigned int format = (unsigned int)SIM_FIELD(m->capabilities, 5, 0);
	const struct x86_cpuid leaf = x86_leaf(id, 0x1c, 0);
	const bool low = x86_has(id, TRAIT_LOW_LBR_MSRS);

	if ((x86_leaf(id, 7, 0).edx & SIM_BIT(19)) && (leaf.eax & SIM_MASK(LBR_DEPTH / 8))) {
		pmu_describe_architectural_lbr(m, leaf);
		return;
	}
	if (!format || format == LBR_FORMAT_ARCH)
		return;
	m->lbr.format = format;
	m->lbr.depth = id->core->lbr_depth;
	m->lbr.linear = format == 1 || format >= 6;
	m->lbr.from = low ? 0x40 : 0x680;
	m->lbr.to = low ? 0x60 : 0x6c0;
	m->lbr.info = format == 5 || format == 7 ? 0xdc0 : 0;
	m->lbr.info_bits = bits_if(m->lbr.info, INFO_MISPREDICTED | INFO_TSX | INFO_CYCLES);
	if (!x86_has(id, TRAIT_FRONT_SIDE_BUS))
		m->lbr.control_bits = SIM_MASK(format >= 4 ? 10 : 9);
}

/* A guest with an old model's name and adaptive PEBS runs on a newer core, and gets its events. */
static bool has_newer_host(const struct x86_identity *id)
{
	return id->guest && SIM_FIELD(id->perf_capabilities, 11, 8) >= 4 &&
	       SIM_FIELD(id->core->perf_capabilities, 11, 8) < 4;
}

void pmu_find_model(struct pmu_model *m, const struct x86_identity *id)
{
	*m = (struct pmu_model){
		.version = x86_leaf(id, 0xa, 0).eax & 0xff,
		.debug_store = x86_leaf(id, 1, 0).edx & SIM_BIT(21),
		.capabilities = id->perf_capabilities,
		.format = (unsigned int)SIM_FIELD(id->perf_capabilities, 11, 8),
		.errata = pmu_errata(id),
		.event_list = has_newer_host(id) ? EVENTS_SUNNY_COVE : id->core->events,
		.width = extended(id, 0).ecx & 0xff ?: id->core->slots ?: 4,
	};
	if (m->version) {
		find_counters(m, id);
		if (id->intel) {
			find_pebs(m, id);
			find_lbr(m, id);
		}
		find_controls(m, id);
	}
	find_debugctl(m, id);
}
