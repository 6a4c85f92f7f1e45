/* The LBR's registers: what they take, how XSAVES moves them, and that hidden ones are absent. */
#include "arch/x86/pmu/registers.h"
#include "arch/x86/image.h"
#include "arch/x86/insn.h"
#include "arch/x86/lbr/stack.h"
#include "arch/x86/workloads/branch_script.h"
#include "arch/x86/workloads/branches.h"

#define LBR_FORMAT_NONE 0x3f
#define WRITABLE_ADDRESS BITS(46, 0)

static void expect_entry(struct lbr *l, u32 index, struct branch_record expected, const char *when)
{
	struct check *t = l->recorder.check;
	const struct branch_record entry = lbr_read_entry(l, index);

	REQUIRE_HEX(t, entry.from, expected.from, "the source of entry %u %s", index, when);
	REQUIRE_HEX(t, entry.to, expected.to, "the target of entry %u %s", index, when);
	REQUIRE_HEX(t, entry.info, expected.info, "LBR_INFO of entry %u %s", index, when);
}

static void expect_empty(struct lbr *l, const char *when)
{
	for (u32 i = 0; i < l->format.depth; i++)
		expect_entry(l, i, (struct branch_record){ 0 }, when);
}

static void fill(struct lbr *l)
{
	recorder_run_script(&l->recorder, l->script, 2 * l->format.depth, SCRIPT_PLAIN_STEPS,
			    false);
}

static void write_entries(struct lbr *l, u64 invert)
{
	const bool has_cycles = l->format.info_msr && l->format.cycles;
	struct branch_record *written = l->records;
	u64 random = l->recorder.check->seed;

	for (u32 i = 0; i < l->format.depth; i++) {
		written[i].from = (random_next(&random) ^ invert) & WRITABLE_ADDRESS;
		written[i].to = (random_next(&random) ^ invert) & WRITABLE_ADDRESS;
		written[i].info = has_cycles ? (random_next(&random) ^ invert) & UINT8_MAX : 0;
		lbr_write_entry(l, i, written[i]);
	}
	for (u32 i = 0; i < l->format.depth; i++) {
		/* Bits of LBR_INFO that are undefined may read as anything. */
		written[i].info |= lbr_read_entry(l, i).info & ~(u64)(has_cycles ? UINT8_MAX : 0);
		expect_entry(l, i, written[i], "after it was written");
	}
}

static void expect_refused(struct check *t, u32 msr, const char *name, u64 value)
{
	EXPECT(t, msr_try_write(t, msr, value) == FAULT_GP,
	       "writing the reserved value 0x%llx to %s should raise #GP, and did not", value,
	       name);
}

static void check_control(struct lbr *l)
{
	const struct lbr_format *f = &l->format;
	struct check *t = l->recorder.check;
	const bool architectural = f->kind == LBR_ARCHITECTURAL;
	const u32 msr = architectural ? MSR_LBR_CTL : f->select_msr;
	const char *name = architectural ? "IA32_LBR_CTL" : "the LBR's select register";
	const u64 offered =
		lbr_encode_filter(f, NO_FILTER) |
		lbr_encode_filter(f, (struct branch_filter){ .call_stack = f->call_stack });

	for (u64 bit = 1; bit <= offered; bit <<= 1) {
		if (!(offered & bit))
			continue;
		msr_write(t, msr, bit);
		EXPECT_HEX(t, msr_read(t, msr), bit, "%s, just after it was written", name);
	}
	if (architectural) {
		const u64 absent = (LBR_CTL_RINGS | LBR_CTL_CALL_STACK | LBR_CTL_TYPES) & ~offered;

		for (u64 bits = absent | BIT(63); bits; bits &= bits - 1)
			expect_refused(t, msr, name, bits & -bits);
	}
	msr_write(t, msr, 0);
}

static void registers(struct check *t)
{
	struct lbr *l = lbr_open(t);

	/* Software restores entries only from call-stack mode on; before that it just clears them.
	 */
	if (l->format.kind != LBR_LEGACY || l->format.call_stack) {
		write_entries(l, 0);
		write_entries(l, ~0ULL);
	}
	fill(l);
	l->recorder.clear(&l->recorder);
	expect_empty(l, "after it was cleared");
	if (l->format.select_msr || has(t, CAP_ARCH_LBR))
		check_control(l);
	if (caps_of(t)->lbr_format == LBR_FORMAT_NONE && !caps_of(t)->hypervisor) {
		msr_write(t, MSR_DEBUGCTL, DEBUGCTL_LBR);
		EXPECT_HEX(t, msr_read(t, MSR_DEBUGCTL), 0,
			   "IA32_DEBUGCTL after its LBR bit was set, on a part with no legacy LBR");
	}
}

CHECK(registers, "lbr.msr.values", "Entries and controls keep what is written; reserved bits fault",
      .needs = CAP_LBR, .core_alone = lbr_core_alone,
      .spec = SDM "vol. 3, 19.4.8 and 20.2; " APM "13.1.1.9");

static void depth(struct check *t)
{
	const u64 offered = FIELD_GET(LEAF1C_DEPTHS, caps_of(t)->lbr.eax);
	struct lbr *l = lbr_open(t);
	const u32 greatest = l->format.depth;
	u64 value;

	for (u32 n = 0; n < 8; n++) {
		const u32 entries = 8 * (n + 1);

		check_case(t, "depth %u", entries);
		if (!(offered >> n & 1)) {
			expect_refused(t, MSR_LBR_DEPTH, "IA32_LBR_DEPTH", entries);
			continue;
		}
		lbr_set_depth(l, entries);
		fill(l);
		REQUIRE_EQ(t, msr_read(t, MSR_LBR_DEPTH), entries, "IA32_LBR_DEPTH");
		EXPECT(t,
		       entries == greatest || rdmsr_guarded(l->format.from_msr + entries, &value),
		       "reading entry %u should raise #GP at that depth, and did not", entries);
		msr_write(t, MSR_LBR_DEPTH, entries);
		expect_empty(l, "after a write of IA32_LBR_DEPTH, which should clear it");
	}
	check_case(t, "depths that no part has");
	expect_refused(t, MSR_LBR_DEPTH, "IA32_LBR_DEPTH", 0);
	expect_refused(t, MSR_LBR_DEPTH, "IA32_LBR_DEPTH", greatest - 1);
}

CHECK(depth, "lbr.msr.depth",
      "Each depth that CPUID lists works and clears the stack; others fault", .unit = UNIT_LBR,
      .needs = CAP_ARCH_LBR, .spec = SDM "vol. 3, 20.1.2.2");

#define MSR_XSS 0xda0
#define XSTATE_LBR BIT(15)

/* In the compacted form, with this component alone. */
struct xsave_area {
	u8 legacy[512];
	u64 present, header[7];
	u64 control, depth;
	struct branch_record last_event, entries[LBR_MAX_DEPTH];
};

static void move_state(struct check *t, const void *routine, struct xsave_area *area)
{
	fault_t (*const move)(void *, u32) = (fault_t(*)(void *, u32))(uintptr_t)routine;

	REQUIRE(t, !move(area, XSTATE_LBR), "%s of the LBR state faulted",
		routine == state_save ? "XSAVES" : "XRSTORS");
}

static void xsaves(struct check *t)
{
	if (!(caps_of(t)->xsave1.ecx & XSTATE_LBR))
		SKIP(t, "CPUID.0DH.1:ECX[15] (LBR state) is 0");

	struct lbr *l = lbr_open(t);
	struct xsave_area *area = check_alloc(t, sizeof(*area), 64);

	write_cr4(read_cr4() | CR4_OSXSAVE);
	msr_write(t, MSR_XSS, XSTATE_LBR);
	fill(l);
	move_state(t, state_save, area);
	REQUIRE_HEX(t, area->present, XSTATE_LBR, "XSTATE_BV after XSAVES of a full stack");
	REQUIRE_HEX(t, area->control, l->recorder.on_off.off, "IA32_LBR_CTL as XSAVES saved it");
	REQUIRE_EQ(t, area->depth, l->format.depth, "IA32_LBR_DEPTH as XSAVES saved it");
	REQUIRE_HEX(t, area->last_event.from, msr_read(t, MSR_LER_FROM),
		    "IA32_LER_FROM_IP as XSAVES saved it");
	for (u32 i = 0; i < l->format.depth; i++)
		expect_entry(l, i, area->entries[i], "by RDMSR, against what XSAVES saved");

	fill(l);
	msr_write(t, MSR_LBR_CTL, 0);
	move_state(t, state_restore, area);
	REQUIRE_HEX(t, msr_read(t, MSR_LBR_CTL), area->control, "IA32_LBR_CTL after XRSTORS");
	for (u32 i = 0; i < l->format.depth; i++)
		expect_entry(l, i, area->entries[i], "after XRSTORS");

	area->present = 0;
	move_state(t, state_restore, area);
	expect_empty(l, "after XRSTORS of the initial state");
	REQUIRE_EQ(t, msr_read(t, MSR_LBR_DEPTH), l->format.depth, "IA32_LBR_DEPTH after that");
}

CHECK(xsaves, "lbr.msr.xsaves", "XSAVES saves the whole stack, and XRSTORS restores or clears it",
      .unit = UNIT_LBR, .needs = CAP_ARCH_LBR | CAP_XSAVES, .spec = SDM "vol. 1, 13.5.12");

#define HIDDEN_ENTRIES 32

/* Takes more branches than any stack holds. False if the enable cannot be set. */
static bool try_recording(struct check *t, u32 msr, u64 enable)
{
	u32 *script = recorder_new_script(t);
	const struct workload w = script_workload(script, NULL);
	const struct msr_switch on_off = { msr, enable, 0 };
	u64 random = t->seed, value;

	if (rdmsr_guarded(msr, &value) || msr_try_write(t, msr, enable))
		return false;
	msr_write(t, msr, 0);
	script_plan(script, 2 * LBR_MAX_DEPTH, SCRIPT_PLAIN_STEPS, &random);
	workload_run(t, &w, &on_off);
	return true;
}

/* Each register faults or reads as zero, as a hypervisor that ignores unknown MSRs has it. */
static void expect_hidden(struct check *t, u32 first, u32 count, bool may_be_ours)
{
	for (u32 msr = first; msr < first + count; msr++) {
		u64 value;

		rdmsr_guarded(msr, &value);

		const u64 offset = sign_extend(value, 48) - (u64)image_start;

		REQUIRE(t, !value || (may_be_ours && offset < (u64)(image_end - image_start)),
			"MSR 0x%x belongs to an LBR that is not offered, and yet holds 0x%llx", msr,
			value);
	}
}

/* CPUID cannot hide a legacy stack, so a guest may find one at work, but with its own branches. */
static void absent(struct check *t)
{
	const bool guest = caps_of(t)->hypervisor;

	if (has(t, CAP_INTEL) && !has(t, CAP_ARCH_LBR)) {
		const bool enabled = try_recording(t, MSR_LBR_CTL,
						   LBR_CTL_ENABLE | LBR_CTL_RINGS | LBR_CTL_TYPES);

		/* On bare metal, an older part may have other registers at the entries' addresses.
		 */
		t->assertions++;
		if (enabled || guest) {
			expect_hidden(t, MSR_ARCH_LBR_FROM, HIDDEN_ENTRIES, false);
			expect_hidden(t, MSR_ARCH_LBR_TO, HIDDEN_ENTRIES, false);
		}
	}
	if (has(t, CAP_INTEL) && !has(t, CAP_LEGACY_LBR) && guest) {
		try_recording(t, MSR_DEBUGCTL, DEBUGCTL_LBR);
		expect_hidden(t, MSR_LEGACY_LBR_FROM, HIDDEN_ENTRIES, true);
		expect_hidden(t, MSR_LEGACY_LBR_TO, HIDDEN_ENTRIES, true);
	}
	if (has(t, CAP_AMD) && !(t->cpu->caps & (CAP_AMD_LBR_V2 | CAP_AMD_BRS)) && guest)
		expect_hidden(t, MSR_AMD_BRANCH_STACK, HIDDEN_ENTRIES, false);
	if (!t->assertions)
		SKIP(t, "no kind of LBR is hidden here");
}

CHECK(absent, "lbr.absent", "An LBR that is not offered records nothing, and shows no host's data",
      .absence = true, .spec = SDM "vol. 3, chapter 20");
