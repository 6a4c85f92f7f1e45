/* Operational errors: output that is configured in a way that cannot work. */
#include "arch/x86/pt/filling.h"
#include "arch/x86/workloads/branches.h"

#define STEPS 96
#define RUN_UP 128

/*
 * Runs with the registers as given. Every bad configuration is chosen so that a part that misses
 * the error still writes only to the buffer or its guard pages.
 */
static u64 run_with(struct trace *tr, const char *name, u64 base, u64 mask, u64 offset)
{
	struct check *t = tr->check;

	check_case(t, "%s", name);
	trace_arm(tr, TRACE_BRANCHES);
	msr_write(t, MSR_RTIT_OUTPUT_BASE, base);
	msr_write(t, MSR_RTIT_OUTPUT_MASK_PTRS, mask | FIELD_PUT(RTIT_PTRS_OFFSET, offset));
	trace_call(tr, seeded_loop(t->seed, STEPS, false));
	return msr_read(t, MSR_RTIT_STATUS);
}

static void require_error(struct trace *tr, u64 status)
{
	REQUIRE_EQ(tr->check, !!(status & RTIT_STATUS_ERROR), 1,
		   "RTIT_STATUS.Error, after tracing to this malformed output");
	REQUIRE_EQ(tr->check, !!(status & RTIT_STATUS_TRIGGER_EN), 0,
		   "RTIT_STATUS.TriggerEn after an error");
	buffer_check_guards(tr->check, &tr->buffer);
}

static void expect_error(struct trace *tr, const char *name, u64 base, u64 mask, u64 offset)
{
	require_error(tr, run_with(tr, name, base, mask, offset));
}

static const char *try_late_error(struct trace *tr, const char *name)
{
	const struct region *r = tr->buffer.region;
	size_t size = 0;

	require_error(tr, run_with(tr, name, (u64)r->table, 0, tr->start));
	while (size < RUN_UP && buffer_touched(&tr->buffer, size, size + 1))
		size++;
	return trace_verify_bytes(tr, r->bytes + tr->start, size);
}

/* Bytes in flight may be lost, but those that reached the region ahead of its END are right. */
static void expect_late_error(struct trace *tr, const char *name)
{
	tr->start = tr->buffer.size - RUN_UP;
	tr->stops = true;
	RETRY(tr->check, try_late_error(tr, name));
	tr->start = 0;
	tr->stops = false;
}

static void expect_recovery(struct trace *tr)
{
	check_case(tr->check, "control, with the mistake undone");
	trace_loop(tr, TRACE_BRANCHES, 8);
}

static void range_errors(struct check *t)
{
	struct trace *tr = trace_open_range(t, PAGE_SIZE, false);
	u64 base = (u64)tr->buffer.region[0].bytes;

	for (u64 bit = 0x80; bit < PAGE_SIZE / 2; bit *= 2) {
		expect_error(tr, "a mask with a hole", base, (PAGE_SIZE - 1) ^ bit, 0);
		expect_error(tr, "a base within the mask", base + bit, 0x7ff, 0);
	}
	expect_error(tr, "an offset above the mask", base, 0x7ff, 0x800);
	expect_recovery(tr);
}

/* A guest may be shown fewer address bits than the processor has. */
static void reserved_entry_bits(struct trace *tr)
{
	const struct x86_caps *caps = caps_of(tr->check);
	const u64 reserved = TOPA_RESERVED | BITS(63, caps->hypervisor ? 52 : caps->physical_bits);
	u64 *table = tr->buffer.region[0].table;
	char line[40];
	u64 status;

	for (unsigned bit = 0; bit < 64; bit++) {
		struct text name = TEXT(line);

		if (!(reserved & BIT(bit)))
			continue;
		text_add(&name, "reserved bit %u in a ToPA entry", bit);
		table[0] ^= BIT(bit);
		status = run_with(tr, line, (u64)table, 0, 0);
		if (status & RTIT_STATUS_ERROR || rtit_is_documented(caps))
			require_error(tr, status);
		else
			check_mark(tr->check, VERDICT_INCONCLUSIVE,
				   "a ToPA entry may have bit %u, which this newer part may define",
				   bit);
		table[0] ^= BIT(bit);
	}
}

/* The second page of the buffer is aligned for no size but the smallest. */
static void misaligned_regions(struct trace *tr)
{
	u64 *table = tr->buffer.region[0].table;
	const u64 entry = table[0];
	char line[48];

	for (u64 size = 1; size < 16; size++) {
		struct text name = TEXT(line);

		text_add(&name, "a misaligned region of %llu KiB", 4ULL << size);
		table[0] =
			((u64)tr->buffer.region[0].bytes + PAGE_SIZE) | FIELD_PUT(TOPA_SIZE, size);
		expect_error(tr, line, (u64)table, 0, 0);
	}
	table[0] = entry;
}

static void topa_errors(struct check *t)
{
	const size_t size = KIB(8);
	struct trace *tr = trace_open(t, size);
	u64 *table = tr->buffer.region[0].table, *other = check_alloc(t, PAGE_SIZE, PAGE_SIZE);
	const u64 entry = table[0], end = table[1];

	reserved_entry_bits(tr);
	expect_error(tr, "an offset past the region", (u64)table, 0, size);
	for (size_t index = 16; index < PAGE_SIZE / sizeof(*table); index *= 2) {
		memcpy(&table[index], table, 2 * sizeof(*table));
		expect_error(tr, "a misaligned table", (u64)&table[index], 0, 0);
	}
	other[0] = end;
	expect_error(tr, "END in entry 0", (u64)other, 0, 0);
	misaligned_regions(tr);
	table[1] = end | BIT(1);
	if (rtit_is_documented(caps_of(t)))
		expect_late_error(tr, "END with a reserved bit");
	table[1] = end | TOPA_INT;
	expect_late_error(tr, "END with INT");
	table[1] = end | TOPA_STOP;
	expect_late_error(tr, "END with STOP");
	if (!has(t, CAP_PT_TOPA_MULTI)) {
		table[1] = other[0] = entry;
		table[2] = other[1] = end;
		expect_late_error(tr, "a second region");
		table[1] = (u64)other | TOPA_END;
		expect_late_error(tr, "a second table");
	}
	table[1] = end;
	expect_recovery(tr);
}

static void errors(struct check *t)
{
	if (has(t, CAP_PT_SINGLE_RANGE))
		range_errors(t);
	if (has(t, CAP_PT_TOPA) || !has(t, CAP_PT_SINGLE_RANGE))
		topa_errors(t);
}

CHECK(errors, "pt.output.errors",
      "Each malformed range, table or entry sets Error without a fault, and tracing works after it",
      .unit = UNIT_PT, .needs = CAP_PT, .spec = SDM "vol. 3, 35.2.7.1, 35.2.7.2 and 35.3.10");
