/* The LBR registers, by RDMSR and WRMSR and as XSAVE state (SDM 20.2; vol. 1, 13.5.12). */
#include "host/sim/x86/pmu/defects.h"
#include "host/sim/x86/pmu/unit.h"
#include "host/sim/x86/pt/pt.h"

#define TSX_FEATURES (SIM_BIT(4) | SIM_BIT(11)) /* CPUID.7:EBX */

enum field {
	FROM,
	TO,
	INFO,
	FIELDS
};

struct saved_lbr {
	uint64_t control, depth;
	struct lbr_entry exception, entries[LBR_DEPTH];
};

G_STATIC_ASSERT(sizeof(struct saved_lbr) == X86_LBR_XSAVE_BYTES);

static bool is_lbr_msr(uint32_t msr)
{
	static const uint32_t stacks[] = {
		0x40, 0x60, 0x680, 0x6c0, 0xdc0, 0x1200, 0x1500, 0x1600
	};

	for (size_t i = 0; i < SIM_COUNT(stacks); i++)
		if (msr - stacks[i] < (stacks[i] < 0x100 ? 8 : LBR_DEPTH))
			return true;
	return msr == MSR_LBR_SELECT || msr == MSR_LBR_TOS || msr == MSR_LBR_CTL ||
	       msr == MSR_LBR_DEPTH || msr == MSR_LER_FROM || msr == MSR_LER_TO ||
	       msr == MSR_LER_INFO;
}

/* Architectural entries are numbered by age, the others by their place in the ring. */
static struct lbr_entry *find_entry(struct pmu *p, uint32_t msr, enum field *field)
{
	const uint32_t first[FIELDS] = { p->model.lbr.from, p->model.lbr.to, p->model.lbr.info };
	const uint32_t exception[FIELDS] = { MSR_LER_FROM, MSR_LER_TO,
					     p->model.lbr.architectural ? MSR_LER_INFO : 0 };

	for (*field = FROM; *field < FIELDS; ++*field) {
		const uint32_t n = msr - first[*field];

		if (msr == exception[*field])
			return &p->lbr.exception;
		if (first[*field] && n < FAULTY(p, AT_LBR_READABLE, p->lbr.depth))
			return p->model.lbr.architectural ? lbr_newest(p, n) : &p->lbr.entries[n];
	}
	return NULL;
}

/* The bits above a model-specific address that hold flags or cycles. */
static uint64_t flag_bits(const struct pmu *p, enum field field)
{
	const unsigned int format = p->model.lbr.format;
	const bool has_tsx = x86_leaf(p->cpu->id, 7, 0).ebx & TSX_FEATURES;

	if (field == TO)
		return bits_if(format == 6, ~SIM_MASK(48));
	if (format == 4 && (has_tsx || !has_erratum(p, ERRATUM_FROM_WRITE)))
		return ~SIM_MASK(61);
	return bits_if(format == 3 || format == 4 || format == 6 ||
			       pmu_has(p, TRAIT_MISPREDICT_IN_FROM),
		       INFO_MISPREDICTED);
}

/* An architectural address is made canonical. A model-specific one has to be. */
static bool write_field(struct pmu *p, uint64_t *reg, enum field field, uint64_t value)
{
	const uint64_t canonical = x86_canonical(p->cpu, value);

	if (p->model.lbr.architectural)
		value = field == INFO ? value & p->model.lbr.info_bits : canonical;
	else if (field != INFO && ((value ^ canonical) & ~flag_bits(p, field)))
		return false;
	*reg = value;
	return true;
}

static bool access_entry(struct pmu *p, uint32_t msr, uint64_t *value, bool write)
{
	enum field field;
	struct lbr_entry *entry = find_entry(p, msr, &field);
	uint64_t *reg;

	if (!entry)
		return false;
	reg = field == FROM ? &entry->from : field == TO ? &entry->to : &entry->info;
	if (write)
		return !FAULTY_AT(p, AT_MSR_TAKES_EFFECT, msr, true) ||
		       write_field(p, reg, field, *value);
	/* KVM shows no last-exception record. */
	*value = entry == &p->lbr.exception && p->cpu->id->guest && !p->model.lbr.architectural
			 ? 0
			 : *reg;
	if (msr == MSR_LER_TO && has_erratum(p, ERRATUM_LER_TO_BITS))
		*value &= SIM_MASK(61);
	return true;
}

static bool is_depth(const struct pmu *p, uint64_t depth)
{
	return depth % 8 == 0 && depth - 1 < LBR_DEPTH &&
	       (p->model.lbr.depths >> (depth / 8 - 1) & 1);
}

/* Null if this part lacks it. */
static uint64_t *find_control(struct pmu *p, uint32_t msr)
{
	if (p->model.lbr.architectural)
		return msr == MSR_LBR_CTL     ? &p->lbr.control
		       : msr == MSR_LBR_DEPTH ? &p->lbr.depth
					      : NULL;
	if (msr == MSR_LBR_SELECT && p->model.lbr.control_bits)
		return &p->lbr.select;
	return msr == MSR_LBR_TOS && p->lbr.depth ? &p->lbr.top : NULL;
}

static bool write_control(struct pmu *p, uint32_t msr, uint64_t *reg, uint64_t value)
{
	const uint64_t writable = msr == MSR_LBR_TOS ? p->lbr.depth - 1 : p->model.lbr.control_bits;
	const bool valid = msr == MSR_LBR_DEPTH ? is_depth(p, value) : !(value & ~writable);
	struct pmu *sibling = p->cpu->sibling ? p->cpu->sibling->pmu : NULL;

	if (!valid)
		return !FAULTY_AT(p, AT_MSR_REFUSED, msr, true);
	pmu_retire_write(p);
	*reg = FAULTY_AT(p, AT_MSR_WRITE, msr, value);
	if (msr == MSR_LBR_DEPTH) {
		p->lbr.top = 0;
		if (FAULTY(p, AT_DEPTH_CLEARS, true))
			lbr_empty(p);
	}
	if (msr == MSR_LBR_SELECT && sibling && pmu_has(p, TRAIT_SHARED_LBR_SELECT))
		sibling->lbr.select = value;
	pmu_configure(p);
	p->write_retired = p->pipeline.watch & X86_WATCH_ALL;
	return true;
}

enum x86_msr_result lbr_access(struct pmu *p, uint32_t msr, uint64_t *value, bool write)
{
	uint64_t *control = find_control(p, msr);

	if (!is_lbr_msr(msr))
		return X86_MSR_NOT_MINE;
	if (has_erratum(p, ERRATUM_PT_EXCLUDES_LBR) && tracer_active(p->cpu))
		return X86_MSR_FAULT;
	if (control && !write)
		*value = *control;
	else if (control ? !write_control(p, msr, control, *value)
			 : !access_entry(p, msr, value, write))
		return X86_MSR_FAULT;
	p->lbr.in_use |= write && msr != MSR_LBR_DEPTH;
	if (!write)
		*value = FAULTY_AT(p, AT_MSR_READ, msr, *value);
	return X86_MSR_OK;
}

bool lbr_xsaves(struct x86_cpu *cpu, uint8_t *area)
{
	struct pmu *p = cpu->pmu;
	struct saved_lbr saved;

	memcpy(&saved, area, sizeof(saved));
	saved.control = p->lbr.control;
	saved.depth = p->lbr.depth;
	saved.exception = p->lbr.exception;
	for (uint64_t i = 0; i < FAULTY(p, AT_SAVED_ENTRIES, p->lbr.depth); i++)
		saved.entries[i] = *lbr_newest(p, i);
	memcpy(area, &saved, sizeof(saved));
	return p->lbr.in_use;
}

static void restore_entry(struct pmu *p, struct lbr_entry *entry, const struct lbr_entry *saved)
{
	write_field(p, &entry->from, FROM, saved->from);
	write_field(p, &entry->to, TO, saved->to);
	write_field(p, &entry->info, INFO, saved->info);
}

bool lbr_xrstors(struct x86_cpu *cpu, const uint8_t *area)
{
	struct pmu *p = cpu->pmu;
	struct saved_lbr saved = { .depth = p->lbr.depth };

	if (area)
		memcpy(&saved, area, sizeof(saved));
	if ((saved.control & ~p->model.lbr.control_bits) || (saved.depth & ~SIM_MASK(8)))
		return false;
	pipeline_drain(&p->pipeline);
	lbr_empty(p);
	p->lbr.in_use = area;
	p->lbr.control = saved.control;
	restore_entry(p, &p->lbr.exception, &saved.exception);
	if (FAULTY(p, AT_RESTORES_ENTRIES, saved.depth == p->lbr.depth))
		for (uint64_t i = 0; i < p->lbr.depth; i++)
			restore_entry(p, lbr_newest(p, i), &saved.entries[i]);
	pmu_configure(p);
	return true;
}
