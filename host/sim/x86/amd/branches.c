/*
 * The last-branch registers and the LBR stack (APM 13.1.6 and 13.1.8), and Milan's branch sampling,
 * BRS, which only Linux's driver describes. The last two share their registers.
 */
#include "host/sim/x86/amd/unit.h"

#define VECTOR_DEBUG 1
#define VECTOR_MACHINE_CHECK 18
#define SELECT_BITS SIM_MASK(9)

struct branch {
	uint32_t kind; /* enum pmu_event bits */
	uint64_t from, to;
	bool to_user;
};

void branches_reset(struct amd *a)
{
	const struct x86_cpuid monitoring = x86_leaf(a->cpu->id, 0x80000022, 0);
	const unsigned int depth = (unsigned int)SIM_FIELD(monitoring.ebx, 9, 4);
	struct amd_branches *b = &a->branches;

	b->has_stack = (monitoring.eax & SIM_BIT(1)) && depth;
	b->has_brs = !b->has_stack && (x86_leaf(a->cpu->id, 0x80000008, 0).ebx & SIM_BIT(31));
	b->depth = b->has_stack ? MIN(depth, AMD_STACK_DEPTH) : b->has_brs ? AMD_STACK_DEPTH : 0;
	b->extension = amd_bits_if(b->has_brs, EXTENSION_BRS_ONES);
}

static void end_sampling(struct amd *a)
{
	struct amd_branches *b = &a->branches;

	b->extension &= ~EXTENSION_BRS;
	if (b->holds_interrupt)
		counters_interrupt(a, 0);
	b->sampling = b->holds_interrupt = false;
}

static enum x86_msr_result access_extension(struct amd *a, struct msr_access *m)
{
	struct amd_branches *b = &a->branches;
	const uint64_t brs_bits = EXTENSION_BRS | EXTENSION_BRS_ONES | EXTENSION_BRS_VALID |
				  EXTENSION_SLOT | EXTENSION_COUNTER;

	if (m->write && b->has_stack && (m->value & ~EXTENSION_STACK))
		return X86_MSR_FAULT;
	if (m->write && b->sampling && !(m->value & EXTENSION_BRS))
		end_sampling(a);
	amd_plain_msr(m, &b->extension, b->has_stack ? EXTENSION_STACK : brs_bits);
	if (m->write && (b->extension & EXTENSION_BRS) && !amd_faulty(a, SITE_BRS_WAITS, true))
		b->sampling = true;
	return X86_MSR_OK;
}

enum x86_msr_result branches_msr(struct amd *a, struct msr_access *m)
{
	struct amd_branches *b = &a->branches;
	const uint64_t freezes =
		amd_bits_if(a->counters.freezes, DEBUG_CTL_FREEZE_LBR | DEBUG_CTL_FREEZE_COUNTERS);

	if (m->msr == MSR_DEBUG_CTL)
		return m->write && (m->value & DEBUG_CTL_MBZ)
			       ? X86_MSR_FAULT
			       : amd_plain_msr(m, &b->debug_ctl,
					       DEBUG_CTL_LBR | DEBUG_CTL_BTF | freezes);
	if (m->msr - MSR_LAST_BRANCH < SIM_COUNT(b->last))
		return m->write ? X86_MSR_FAULT
				: amd_plain_msr(m, &b->last[m->msr - MSR_LAST_BRANCH], 0);
	if (m->msr == MSR_DEBUG_EXTENSION && b->depth)
		return access_extension(a, m);
	if (m->msr == MSR_STACK_SELECT && b->has_stack)
		return amd_plain_msr(m, &b->select, SELECT_BITS);
	if (m->msr - MSR_STACK < 2 * b->depth)
		return amd_plain_msr(m, &b->stack[m->msr - MSR_STACK], UINT64_MAX);
	return X86_MSR_NOT_MINE;
}

static bool records_last(struct amd *a)
{
	return amd_faulty(a, SITE_DEBUG_CTL, a->branches.debug_ctl) & DEBUG_CTL_LBR;
}

static bool records_in_stack(struct amd *a)
{
	return a->branches.has_stack &&
	       (amd_faulty(a, SITE_EXTENSION, a->branches.extension) & EXTENSION_STACK);
}

unsigned int branches_configure(struct amd *a)
{
	const struct amd_branches *b = &a->branches;

	if (records_in_stack(a) || (b->debug_ctl & DEBUG_CTL_BTF))
		return X86_WATCH_ALL;
	return records_last(a) || b->sampling ? X86_WATCH_BRANCHES : 0;
}

bool branches_take_overflow(struct amd *a, unsigned int counter)
{
	struct amd_branches *b = &a->branches;

	if (!b->has_brs || !(b->extension & EXTENSION_BRS) ||
	    SIM_FIELD(b->extension, 26, 24) != counter)
		return false;
	b->sampling = true;
	b->holds_interrupt = (a->counters.each[counter].select & AMD_SELECT_INT) &&
			     amd_faulty(a, SITE_BRS_HOLDS, true);
	return b->holds_interrupt;
}

/* BRS fills its slots upwards, and stops when they are full. */
static void sample(struct amd *a, const struct branch *branch)
{
	struct amd_branches *b = &a->branches;
	const uint64_t slot = (b->extension & EXTENSION_SLOT) >> EXTENSION_SLOT_SHIFT;
	const uint64_t next = (slot + 1) % b->depth;

	b->stack[2 * slot] = branch->from;
	b->stack[2 * slot + 1] =
		amd_faulty(a, SITE_BRS_TO, branch->to & SIM_MASK(61)) | vary_bits(a->core) << 61;
	b->extension = (b->extension & ~EXTENSION_SLOT) | next << EXTENSION_SLOT_SHIFT |
		       amd_faulty(a, SITE_BRS_VALID, EXTENSION_BRS_VALID);
	if (!next) {
		end_sampling(a);
		amd_configure(a);
	}
}

static void push(struct amd *a, uint64_t from, uint64_t to)
{
	struct amd_branches *b = &a->branches;

	memmove(b->stack + 2, b->stack, 2 * (b->depth - 1) * sizeof(*b->stack));
	b->stack[0] = from;
	b->stack[1] = to;
}

/* APM Figure 13-9. */
static bool is_suppressed(struct amd *a, const struct branch *branch)
{
	static const uint32_t kinds[] = { EV_TAKEN,  EV_CALL,	       EV_CALL_INDIRECT,
					  EV_RETURN, EV_JUMP_INDIRECT, EV_JUMP,
					  EV_FAR };
	const uint64_t select = amd_faulty(a, SITE_STACK_SELECT, a->branches.select);

	for (size_t i = 0; i < SIM_COUNT(kinds); i++)
		if ((branch->kind & kinds[i]) && (select >> (2 + i) & 1))
			return true;
	return select >> branch->to_user & 1;
}

static void record_in_stack(struct amd *a, const struct branch *branch)
{
	const uint64_t from = branch->from & STACK_ADDRESS, to = branch->to & STACK_ADDRESS;

	if ((a->counters.status & FROZEN_LBR) || is_suppressed(a, branch))
		return;
	/* A branch that was recorded speculatively and then undone takes a slot too. */
	if (vary_one_in(a->core, 64))
		push(a, to, from | TO_SPECULATIVE);
	if ((a->traits & AMD_1452) && vary_one_in(a->core, 32))
		push(a, from - 1, from | TO_VALID | TO_NO_BRANCH);
	for (uint64_t n = amd_faulty(a, SITE_STACK_RECORDS, 1); n; n--)
		push(a,
		     amd_faulty(
			     a, SITE_STACK_FROM,
			     from | amd_bits_if(branch->kind & EV_MISPREDICT, FROM_MISPREDICTED)),
		     amd_faulty(a, SITE_STACK_TO,
				to | TO_VALID |
					amd_bits_if(vary_one_in(a->core, 16), TO_SPECULATIVE)));
}

static void record(struct amd *a, struct branch branch)
{
	struct amd_branches *b = &a->branches;

	if (!(branch.kind & (EV_NEAR_TAKEN | EV_FAR)))
		return;
	if (records_last(a) && amd_faulty(a, SITE_LAST_KIND, branch.kind & EV_BRANCHES)) {
		b->last[0] = branch.from;
		b->last[1] = branch.to;
		if ((a->traits & AMD_593) && !(amd_kept_msr(a, MSR_IC_CHECK_MASK) & CHECK_MASK_593))
			x86_hang(a->cpu,
				 "erratum 593: last-branch recording caused a machine check");
	}
	if (records_in_stack(a))
		record_in_stack(a, &branch);
	else if (b->sampling)
		sample(a, &branch);
}

/* With DebugCtl[LBR] set, nothing is fused. */
void branches_retire(struct amd *a, const struct retired *r)
{
	const struct x86_step *step = r->step;
	const bool fused = r->fused && a->branches.has_stack && !records_last(a);

	if (r->raised & EV_BRANCHES)
		record(a, (struct branch){
				  (uint32_t)amd_faulty(a, SITE_BRANCH_KIND,
						       r->raised & (EV_BRANCHES | EV_MISPREDICT)),
				  fused ? a->last_ip : step->ip, step->next, step->after.cpl });
}

/* APM 13.1.6.2. */
bool branches_skip_single_step(struct x86_cpu *cpu)
{
	return (amd_faulty(cpu->amd, SITE_DEBUG_CTL, cpu->amd->branches.debug_ctl) &
		DEBUG_CTL_BTF) &&
	       !cpu->step.taken;
}

void branches_event(struct amd *a, const struct x86_event *e)
{
	struct amd_branches *b = &a->branches;
	const bool exception = e->kind == X86_EVENT_EXCEPTION || e->kind == X86_EVENT_SOFTWARE;
	uint64_t before[2];

	if (e->kind > X86_EVENT_SOFTWARE || (exception && e->vector == VECTOR_MACHINE_CHECK))
		return;
	if (exception && e->vector == VECTOR_DEBUG) {
		const uint64_t cleared = amd_faulty(
			a, SITE_CLEARED_BY_DEBUG, DEBUG_CTL_LBR | DEBUG_CTL_BTF | EXTENSION_STACK);

		b->debug_ctl &= ~cleared;
		b->extension &= ~(cleared & EXTENSION_STACK);
		amd_configure(a);
		return;
	}
	memcpy(before, b->last, sizeof(before));
	record(a, (struct branch){ (uint32_t)amd_faulty(a, SITE_EVENT_KIND, EV_FAR),
				   amd_faulty(a, SITE_EVENT_FROM, e->from), e->to, e->after.cpl });
	if (records_last(a) && amd_faulty(a, SITE_LAST_SAVED, true))
		memcpy(b->last + 2, amd_faulty(a, SITE_SAVED_FIRST, true) ? before : b->last,
		       sizeof(before));
}
