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

	expect_error(tr, "a mask with a hole", base, 0xdff, 0);
	expect_error(tr, "a base within the mask", base + 0x400, 0x7ff, 0);
	expect_error(tr, "an offset above the mask", base, 0x7ff, 0x800);
	expect_recovery(tr);
}

static void reserved_entry_bits(struct trace *tr)
{
	static const u8 bits[] = { 1, 3, 5, 10, 11, 63 };
	u64 *table = tr->buffer.region[0].table;
	char line[40];
	u64 status;

	for (size_t i = 0; i < COUNT(bits); i++) {
		struct text name = TEXT(line);

		text_add(&name, "reserved bit %u in a ToPA entry", bits[i]);
		table[0] ^= BIT(bits[i]);
		status = run_with(tr, line, (u64)table, 0, 0);
		if (status & RTIT_STATUS_ERROR || rtit_is_documented(caps_of(tr->check)))
			require_error(tr, status);
		else
			check_mark(tr->check, VERDICT_INCONCLUSIVE,
				   "a ToPA entry may have bit %u, which this newer part may define",
				   bits[i]);
		table[0] ^= BIT(bits[i]);
	}
}

static void topa_errors(struct check *t)
{
	const size_t size = KIB(8);
	struct trace *tr = trace_open(t, size);
	u64 *table = tr->buffer.region[0].table, *other = check_alloc(t, PAGE_SIZE, PAGE_SIZE);
	const u64 entry = table[0], end = table[1];

	reserved_entry_bits(tr);
	expect_error(tr, "an offset past the region", (u64)table, 0, size);
	memcpy(&table[16], table, 2 * sizeof(*table));
	expect_error(tr, "a misaligned table", (u64)&table[16], 0, 0);
	other[0] = end;
	expect_error(tr, "END in entry 0", (u64)other, 0, 0);
	table[0] = entry + PAGE_SIZE;
	expect_error(tr, "a misaligned region", (u64)table, 0, 0);
	table[0] = entry;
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
