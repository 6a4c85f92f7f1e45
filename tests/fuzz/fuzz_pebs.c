/*
 * Whatever broken hardware or a user may write: records of every format through the decoder, the
 * listing and the verifier, blocks in a trace, and `pebs.event=`. The first byte chooses.
 */
#include <glib.h>

#include "arch/x86/pebs/unit.h"
#include "arch/x86/pebs/verify.h"
#include "lib/decode/pebs_blocks.h"
#include "lib/decode/pebs_format.h"

#define AS_TRACE 8
#define AS_REQUEST 9

static bool take_line(void *arg, const char *line, size_t length)
{
	(void)arg;
	g_assert_cmpuint(strlen(line), ==, length);
	return true;
}

static void list(unsigned format, const struct pebs_layout *layout, const u8 *data, size_t size)
{
	struct pebs_reader reader;

	pebs_reader_init(&reader, format, data, size);
	while (pebs_next(&reader) == PEBS_OK) {
		g_assert_true(reader.record.size && reader.next <= data + size);
		pebs_format(&reader.record, format, layout, take_line, NULL);
	}
}

/* A made-up loop at address 0, where most of what a fuzzer writes points. */
static void verify(unsigned format, u8 choice, const u8 *data, size_t size)
{
	static const struct loop loop = { 0,
					  4,
					  12,
					  { { 0, STEP_ADD, LOOP_POINTER, 1 },
					    { 4, STEP_STORE, 0, 0 },
					    { 8, STEP_XMM, 0, 0 },
					    { 12, STEP_BRANCH, 0, 0 } } };
	static const struct loop_job job = { .gprs[LOOP_COUNT] = -1000ULL, .loop = &loop };
	static struct pebs_fast_tables tables;
	static struct loop_model model;
	struct pebs_expected expected = {
		.model = &model,
		.format = format,
		.fault_like = choice & 1 && format < PEBS_FORMAT_ADAPTIVE,
		.no_registers = choice & 2,
		.tsc_high = ~0ULL,
		.lbr_entries = 8,
		.tables = &tables,
		.snapshot_counters = 3,
		.counter_count = choice & 4 ? 2 : 1,
	};
	struct pebs_reader reader;
	struct pebs_summary summary;
	struct mismatch mismatch;

	pebs_reader_init(&reader, format, data, size);
	pebs_next(&reader);
	for (unsigned i = 0; i < PEBS_MAX_SAMPLERS; i++)
		expected.counters[i] =
			(struct counter_expected){ .index = i,
						   .kind = i ? LOOP_STORES : LOOP_INSTRUCTIONS,
						   .groups = reader.record.has & PEBS_GROUPS,
						   .period = 4,
						   .gap_high = 8,
						   .address = choice & 8,
						   .layout = &pebs_layouts[choice % PEBS_LAYOUTS] };
	pebs_model_build(&model, &job, format);
	pebs_verify(&expected, data, size, &summary, &mismatch);
}

static void unpack(const u8 *data, size_t size)
{
	struct pebs_blocks blocks;
	struct pebs_reader reader;
	struct packet_reader r;

	reader_init(&r, data, size);
	while (pebs_blocks_next(&r, &blocks) == PEBS_OK) {
		pebs_reader_init(&reader, PEBS_FORMAT_ADAPTIVE, blocks.bytes, blocks.size);
		g_assert_true(pebs_next(&reader) == PEBS_OK && reader.record.size == blocks.size);
	}
}

static void parse(u8 model, const u8 *data, size_t size)
{
	const struct x86_caps caps = { .bits = CAP_INTEL | CAP_COUNTERS | CAP_PEBS_BASELINE,
				       .family = 6,
				       .model = model,
				       .perfmon = { .eax = 0x300805, .edx = 0x603 },
				       .pebs_format = model < 0x6a ? 3 : 4 };
	g_autofree char *terms = g_strndup((const char *)data, size);
	struct pebs_request request;
	struct pebs_unit unit;
	char message[64];
	struct text error = TEXT(message);

	pebs_unit_init(&unit, &caps);
	if (pebs_parse_request(&unit, terms, &request, &error))
		g_assert_true(unit.samplers & BIT(request.counter) &&
			      request.period >= PEBS_LATENCY_PERIOD);
	else
		g_assert_true(error.length);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	if (size < 2)
		return 0;

	unsigned kind = data[0] % (AS_REQUEST + 1);
	unsigned format = kind > PEBS_FORMAT_SNAPSHOT ? PEBS_FORMAT_ARCH : kind;

	if (kind == AS_TRACE) {
		unpack(data + 2, size - 2);
	} else if (kind == AS_REQUEST) {
		parse(data[1], data + 2, size - 2);
	} else {
		list(format, &pebs_layouts[data[1] % PEBS_LAYOUTS], data + 2, size - 2);
		verify(format, data[1], data + 2, size - 2);
	}
	return 0;
}
