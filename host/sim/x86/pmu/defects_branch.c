/* Defects of LBR, BTS and single-stepping on branches. */
#include "host/sim/x86/pmu/defects.h"

#define TYPE_INDIRECT_CALL 3
#define TYPE_CALL 4
#define JUMP_FILTERS (SIM_BIT(17) | SIM_BIT(18))
#define BTS_RECORD_BYTES 24

static bool is_entry(const struct pmu *p, uint64_t msr)
{
	return msr - p->model.lbr.from < p->lbr.depth || msr - p->model.lbr.to < p->lbr.depth;
}

uint64_t branch_defect_at(struct pmu *p, enum pmu_site site, uint64_t detail, uint64_t value)
{
	switch (p->core->defect) {
	case DEFECT_LBR_IGNORES_ENABLE:
		return site == AT_LBR_ENABLED ? value || p->lbr.on : value;
	case DEFECT_LBR_TYPE_WRONG:
		return site == AT_LBR_TYPE && value == TYPE_INDIRECT_CALL ? TYPE_CALL : value;
	case DEFECT_LBR_FILTER_SWAPPED:
		return site == AT_LBR_FILTERS && __builtin_parityll(value & JUMP_FILTERS)
			       ? value ^ JUMP_FILTERS
			       : value;
	case DEFECT_LBR_CTL_LAX:
		return site == AT_MSR_REFUSED && (detail == MSR_LBR_CTL || detail == MSR_LBR_SELECT)
			       ? false
			       : value;
	case DEFECT_LBR_WRITE_DROPPED:
		return site == AT_MSR_TAKES_EFFECT && is_entry(p, detail) ? false : value;
	case DEFECT_LBR_MISPREDICT_NOISE:
		return site == AT_LBR_MISPREDICT ? pmu_one_in(p, 2) : value;
	case DEFECT_LBR_XSAVES_SHORT:
		return site == AT_SAVED_ENTRIES ? value - 1 : value;
	case DEFECT_BTS_OVERRUN:
		return site == AT_BTS_ROOM && (p->debugctl & DEBUG_BTINT) ? 0 : value;
	case DEFECT_BTS_EARLY_PMI:
		return site == AT_BTS_THRESHOLD ? value - 4 * BTS_RECORD_BYTES : value;
	case DEFECT_BTF_STOPS_AT_NOT_TAKEN:
		return site == AT_SKIPS_STEP && p->cpu->step.insn->branch ? false : value;
	default:
		return value;
	}
}

unsigned int pmu_defect_recorded_branch(struct pmu *p, struct branch *b)
{
	const bool taken = !(b->kind & EV_NOT_TAKEN), is_instruction = !b->event;
	const bool is_fault = b->event && b->event->kind == X86_EVENT_EXCEPTION;

	switch (p->core->defect) {
	case DEFECT_LBR_DEAD:
		return 0;
	case DEFECT_LBR_LOST_ENTRY:
		return taken && !pmu_one_in(p, 200);
	case DEFECT_LBR_DOUBLE_ENTRY:
		return taken ? 1u + pmu_one_in(p, 200) : 0;
	case DEFECT_LBR_NOT_TAKEN:
		b->kind |= taken ? 0 : EV_TAKEN;
		return 1;
	case DEFECT_LBR_FAR_MISSED:
		return taken && !(is_instruction && (b->kind & EV_FAR));
	case DEFECT_LBR_INTERRUPT_MISSED:
		return taken && !(b->event && b->event->kind <= X86_EVENT_NMI);
	case DEFECT_LBR_FROM_NEXT:
		b->from += is_instruction ? p->cpu->step.insn->length : 0;
		return taken;
	case DEFECT_LBR_FAULT_NEXT:
		b->from += is_fault ? p->cpu->step.insn->length : 0;
		return taken;
	case DEFECT_LBR_TO_TRUNCATED:
		b->to &= UINT32_MAX;
		return taken;
	default:
		return taken;
	}
}

unsigned int pmu_defect_stored_branch(struct pmu *p, struct branch *b)
{
	const bool taken = !(b->kind & EV_NOT_TAKEN);
	const uint64_t from = b->from;

	switch (p->core->defect) {
	case DEFECT_BTS_DEAD:
		return 0;
	case DEFECT_BTS_LOST_RECORD:
		return taken && !pmu_one_in(p, 500);
	case DEFECT_BTS_NOT_TAKEN:
		return 1;
	case DEFECT_BTS_INTERRUPT_MISSED:
		return taken && !b->event;
	case DEFECT_BTS_FROM_STALE:
		if (pmu_one_in(p, 500))
			b->from = p->defect->latched;
		p->defect->latched = from;
		return taken;
	case DEFECT_BTS_TO_TRUNCATED:
		b->to &= UINT32_MAX;
		return taken;
	default:
		return taken;
	}
}
