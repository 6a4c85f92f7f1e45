/* Programs the counters and the LBR for a run, always while IA32_PERF_GLOBAL_CTRL is 0. */
#include "arch/x86/errata.h"
#include "arch/x86/insn.h"
#include "arch/x86/pebs/driver.h"

#define BOTH_RINGS (SELECT_OS | SELECT_USER)
#define CODE_INSTRUCTIONS 0x00c0
#define CODE_LOAD_AUX 0x8203
#define LEGACY_COUNTERS (BITS(7, 0) | BITS(FIXED(3), FIXED(0)))
#define SNAPSHOT_BASE BITS(38, 8) /* a random start that cannot overflow */

#define LEGACY_LBR_DEPTH 32
#define LEAF1C_RING_FILTER BIT(0)
#define LEAF1C_TYPE_FILTER BIT(1)

u32 pebs_counter_msr(const struct sampler *s, unsigned counter)
{
	if (s->banked)
		return MSR_PMC_CTR(counter);
	if (counter >= FIXED(0))
		return MSR_FIXED_CTR(counter - FIXED(0));
	return has(s->check, CAP_FULL_WIDTH) ? MSR_A_PMC(counter) : MSR_PMC(counter);
}

static u32 select_msr(const struct sampler *s, unsigned counter)
{
	return s->banked ? MSR_PMC_CFG_A(counter) : MSR_PERFEVTSEL(counter);
}

/* The legacy address takes 32 bits, and extends their sign. */
static void set_counter(struct sampler *s, unsigned counter, u64 value)
{
	u32 msr = pebs_counter_msr(s, counter);

	msr_write(s->check, msr, msr == MSR_PMC(counter) ? (u32)value : value & s->unit.mask);
}

/* Not every status bit has a reset bit. */
void counters_clear_status(struct sampler *s)
{
	u64 status = msr_read(s->check, MSR_PERF_GLOBAL_STATUS);

	for (; status; status &= status - 1)
		wrmsr_guarded(MSR_PERF_GLOBAL_STATUS_RESET, status & -status);
}

static void warm_counters(struct sampler *s)
{
	static const u8 codes[] = { 0xb5, 0xd2, 0xb1, 0xb1 };
	u64 present = s->unit.counters & (BIT(COUNT(codes)) - 1);

	for (u64 left = present; left; left &= left - 1) {
		unsigned n = lowest_counter(left);

		msr_write(s->check, select_msr(s, n), codes[n] | BOTH_RINGS | SELECT_ENABLE);
		set_counter(s, n, 0);
	}
	msr_write(s->check, MSR_PERF_GLOBAL_CTRL, present);
	msr_write(s->check, MSR_PERF_GLOBAL_CTRL, 0);
	for (u64 left = present; left; left &= left - 1)
		msr_write(s->check, select_msr(s, lowest_counter(left)), 0);
}

void counters_open(struct sampler *s)
{
	struct check *t = s->check;
	const struct x86_caps *caps = caps_of(t);
	/* Some of these have what version 6 and format 6 added, and report less (table 21-102). */
	bool ahead = model_has(caps, TRAIT_UNDERSTATES_VERSION);
	u64 value;

	s->banked = (u8)caps->perfmon.eax >= 6 || caps->pebs_format == PEBS_FORMAT_ARCH ||
		    (ahead && !rdmsr_guarded(MSR_PMC_CTR(0), &value));
	pebs_unit_init(&s->unit, caps, s->banked ? ~0ULL : LEGACY_COUNTERS);
	if (!s->unit.samplers)
		SKIP(t, "no counter is known to sample (%s, format %u)", s->unit.name,
		     s->unit.format);
	if (!is_arch(s) && caps->hypervisor && wrmsr_guarded(MSR_PEBS_ENABLE, 0))
		SKIP(t, "the hypervisor refuses IA32_PEBS_ENABLE");
	if (ahead && s->unit.groups && !is_arch(s) &&
	    !msr_try_write(t, MSR_PEBS_DATA_CFG, PEBS_SNAPSHOT))
		s->unit.groups |= PEBS_SNAPSHOT;

	/* Whatever the platform left in the others must not show in our records. */
	s->taken = s->unit.counters;
	counters_release(s);
}

/* `rings` may be 0, which leaves the counter off. */
static void take(struct sampler *s, unsigned counter, u32 select, u32 rings, bool adaptive,
		 u64 value)
{
	s->taken |= BIT(counter);
	s->running |= BIT(counter);
	if (counter < FIXED(0))
		msr_write(s->check, select_msr(s, counter),
			  select | (rings ? rings | SELECT_ENABLE : BOTH_RINGS) |
				  (adaptive ? SELECT_ADAPTIVE : 0));
	else
		s->fixed_ctrl |= ((rings & SELECT_OS ? FIXED_CTRL_OS : 0) |
				  (rings & SELECT_USER ? FIXED_CTRL_USER : 0) |
				  (adaptive ? FIXED_CTRL_ADAPTIVE : 0))
				 << 4 * (counter - FIXED(0));
	set_counter(s, counter, value);
}

static unsigned spare(const struct sampler *s, u64 among)
{
	u64 free = s->unit.counters & among & ~s->taken;

	return free ? lowest_counter(free) : NO_COUNTER;
}

static u64 arch_config(const struct sampler *s, u32 groups)
{
	u64 lbr = s->run.lbr_entries == 8 ? 1 : s->run.lbr_entries == 16 ? 2 : 3;

	return CFG_C_ENABLE | (groups & PEBS_MEMORY ? CFG_C_MEMORY : 0) |
	       (groups & PEBS_REGS ? CFG_C_REGS : 0) | (groups & PEBS_XMM ? CFG_C_XMM : 0) |
	       (groups & PEBS_LBR ? FIELD_PUT(CFG_C_LBR, lbr) : 0) |
	       (groups & PEBS_SNAPSHOT ? CFG_C_SNAPSHOT_GENERAL | CFG_C_SNAPSHOT_FIXED : 0);
}

static void set_reset(struct sampler *s, const struct pebs_counter *counter, u32 groups)
{
	u64 reset = counter->once ? 0 : -(u64)counter->period & s->unit.mask;
	unsigned n = counter->index % FIXED(0);
	bool fixed = counter->index >= FIXED(0);

	if (is_arch(s))
		msr_write(s->check, MSR_PMC_CFG_C(counter->index),
			  s->run.off == OFF_PEBS ? 0
						 : arch_config(s, groups) | (reset & CFG_C_RELOAD));
	else if (s->run.to_trace)
		msr_write(s->check, fixed ? MSR_RELOAD_FIXED(n) : MSR_RELOAD_PMC(n), reset);
	else
		s->ds->resets[n + (!fixed				   ? 0
				   : s->unit.format > PEBS_FORMAT_ADAPTIVE ? 32
									   : 8)] = reset;
}

/* Returns its bits of IA32_PEBS_ENABLE. */
static u64 program_sampler(struct sampler *s, unsigned stream)
{
	const struct pebs_counter *counter = &s->run.counters[stream];
	const struct stream_truth *truth = &s->truth.streams[stream];
	const char *rule = pebs_refusal(&s->unit, &counter->event, counter->index);
	bool adaptive = !is_arch(s) && has(s->check, CAP_PEBS_BASELINE) &&
			s->unit.format >= PEBS_FORMAT_ADAPTIVE && !counter->basic;
	u64 enable = BIT(counter->index);

	if (rule)
		ABORT(s->check, "the check broke: %s", rule);
	take(s, counter->index, counter->event.select, s->run.off == OFF_SELECT ? 0 : s->run.rings,
	     adaptive, -(u64)truth->first);
	set_reset(s, counter, truth->groups);
	if (counter->event.role == EVENT_STORE_SAMPLE && s->unit.traits & PEBS_HAS_PRECISE_STORE)
		enable |= PEBS_ENABLE_PRECISE_STORE;
	if (counter->event.role != EVENT_LOAD_LATENCY)
		return enable;
	msr_write(s->check, MSR_PEBS_LATENCY_THRESHOLD, s->run.latency);

	unsigned aux = spare(s, BITS(3, 0));

	if (s->unit.traits & PEBS_HAS_LOAD_AUX && aux != NO_COUNTER)
		take(s, aux, CODE_LOAD_AUX, s->run.rings, false, 0);
	return enable |
	       (s->unit.traits & PEBS_HAS_LATENCY_ENABLE ? PEBS_ENABLE_LATENCY(counter->index) : 0);
}

/* A counter that follows the instructions, and one of each kind that stands still. */
static void program_snapshot(struct sampler *s)
{
	for (unsigned i = 0; i < VERIFY_SNAPSHOTS; i++) {
		u64 kind = i < VERIFY_SNAPSHOTS - 1 ? BITS(15, 0) : BITS(FIXED(7), FIXED(1));
		unsigned counter = spare(s, s->unit.samplers & kind);
		u64 base = random_next(&s->random) & SNAPSHOT_BASE;

		if (counter == NO_COUNTER)
			SKIP(s->check, "too few counters for a snapshot");
		take(s, counter, CODE_INSTRUCTIONS, i ? 0 : BOTH_RINGS, false, base);
		if (is_arch(s))
			msr_write(s->check, MSR_PMC_CFG_C(counter), CFG_C_IN_SNAPSHOT);
		s->truth.snapshot_counters |= BIT(counter);
		s->truth.snapshots[i].base = base;
		s->truth.snapshots[i].counting = !i;
	}
}

/* Where SMIs are not counted, their instructions give them away. */
static void program_witness(struct sampler *s)
{
	s->witness = NO_COUNTER;
	if (disturbance_counts_smis(s->check))
		return;
	s->witness = spare(s, BIT(FIXED(0)));
	if (s->witness == NO_COUNTER && !erratum_of(caps_of(s->check), ERRATUM_PEBS_PDIR_ALONE))
		s->witness = spare(s, GENERAL_COUNTERS);
	if (s->witness != NO_COUNTER)
		take(s, s->witness, CODE_INSTRUCTIONS, BOTH_RINGS, false, 0);
}

u32 pebs_lbr_depth(const struct sampler *s)
{
	u32 depths = caps_of(s->check)->lbr.eax & 0xff;

	if (!(s->unit.groups & PEBS_LBR))
		return 0;
	if (!has(s->check, CAP_ARCH_LBR))
		return LEGACY_LBR_DEPTH;
	return depths ? 8 * (32 - (u32)__builtin_clz(depths)) : 0;
}

/* Empties the LBR, and starts it unless the run says otherwise. */
static void program_lbr(struct sampler *s)
{
	struct check *t = s->check;
	u32 filters = caps_of(t)->lbr.ebx;

	if (has(t, CAP_ARCH_LBR)) {
		msr_write(t, MSR_LBR_DEPTH, pebs_lbr_depth(s));
		if (!s->run.lbr_off)
			msr_write(t, MSR_LBR_CTL,
				  LBR_CTL_ENABLE |
					  (filters & LEAF1C_RING_FILTER ? LBR_CTL_RINGS : 0) |
					  (filters & LEAF1C_TYPE_FILTER ? LBR_CTL_TYPES : 0));
		return;
	}
	for (u32 i = 0; i < LEGACY_LBR_DEPTH; i++) {
		msr_write(t, MSR_LBR_FROM(i), 0);
		msr_write(t, MSR_LBR_TO(i), 0);
		msr_write(t, MSR_LBR_INFO(i), 0);
	}
	msr_preserve(t, MSR_LBR_TOS);
	msr_write(t, MSR_LBR_SELECT, 0);
	if (!s->run.lbr_off)
		msr_write(t, MSR_DEBUGCTL, DEBUGCTL_LBR);
}

static u64 data_config(const struct sampler *s)
{
	const struct pebs_run *run = &s->run;

	return run->groups | FIELD_PUT(DATA_CFG_GENERAL, s->truth.snapshot_counters) |
	       FIELD_PUT(DATA_CFG_FIXED, s->truth.snapshot_counters >> FIXED(0)) |
	       (run->groups & PEBS_LBR ? FIELD_PUT(PEBS_HEADER_LBR_LAST, run->lbr_entries - 1) : 0);
}

void counters_program(struct sampler *s)
{
	struct check *t = s->check;
	const struct pebs_run *run = &s->run;
	u64 enable = (run->to_trace ? PEBS_ENABLE_TO_PT : 0) |
		     (run->pmi_each ? PEBS_ENABLE_PMI_EACH : 0);

	if (erratum_of(caps_of(t), ERRATUM_PEBS_COLD_COUNTERS))
		warm_counters(s);
	counters_clear_status(s);
	s->running = s->fixed_ctrl = 0;
	for (unsigned i = 0; i < counters_in(run); i++)
		s->taken |= BIT(run->counters[i].index);
	for (unsigned i = 0; i < counters_in(run); i++)
		enable |= program_sampler(s, i);
	if (run->groups & PEBS_SNAPSHOT)
		program_snapshot(s);
	program_witness(s);
	if (s->fixed_ctrl)
		msr_write(t, MSR_FIXED_CTR_CTRL, s->fixed_ctrl);
	if (run->off == OFF_GLOBAL)
		s->running &= ~BIT(run->counters[0].index);
	if (run->groups & PEBS_LBR)
		program_lbr(s);
	if (is_arch(s))
		return;
	if (s->unit.format >= PEBS_FORMAT_ADAPTIVE && s->unit.groups)
		msr_write(t, MSR_PEBS_DATA_CFG, data_config(s));
	s->ds_written = *s->ds;
	msr_write(t, MSR_PEBS_ENABLE, run->off == OFF_PEBS ? 0 : enable);
}

/* CPUID serialises, which lets a last record land before anything moves (21.6.2.4.4). */
void counters_release(struct sampler *s)
{
	struct check *t = s->check;

	cpuid(0, 0);
	if (!is_arch(s))
		msr_write(t, MSR_PEBS_ENABLE, 0);
	if (s->run.groups & PEBS_LBR)
		msr_write(t, has(t, CAP_ARCH_LBR) ? MSR_LBR_CTL : MSR_DEBUGCTL, 0);
	if (s->taken & FIXED_COUNTERS)
		msr_write(t, MSR_FIXED_CTR_CTRL, 0);
	for (; s->taken; s->taken &= s->taken - 1) {
		unsigned counter = lowest_counter(s->taken);

		if (counter < FIXED(0))
			msr_write(t, select_msr(s, counter), 0);
		if (is_arch(s) && s->unit.samplers & BIT(counter))
			msr_write(t, MSR_PMC_CFG_C(counter), 0);
	}
	mfence();
}
