/* Records that were sent into the PT stream (SDM vol. 3, 21.5.5.2). */
#include "arch/x86/pebs/driver.h"
#include "arch/x86/pt/trace.h"
#include "lib/decode/pebs_blocks.h"

/* The manual does not say whether the FUP names the sampled instruction or the next. */
static void require_bound(struct sampler *s, const struct pebs_blocks *blocks)
{
	struct pebs_reader reader;

	REQUIRE(s->check, blocks->bound,
		"a record's BEP has no IP bit and FUP, although its context is traced");
	pebs_reader_init(&reader, PEBS_FORMAT_ADAPTIVE, blocks->bytes, blocks->size);
	pebs_next(&reader);

	u64 ip = pebs_get(&reader.record, PEBS_AT_IP), offset = ip - s->model->code;
	u8 site = offset < s->model->closing ? s->model->site_at[offset] : 0;

	if (site && blocks->fup != s->model->sites[site - 1].next)
		REQUIRE_HEX(s->check, blocks->fup, ip,
			    "the FUP after a record's BEP, which must name the sampled instruction "
			    "or the next");
}

void records_from_trace(struct sampler *s)
{
	struct check *t = s->check;
	struct trace *tr = s->run.trace;
	struct packet_reader r = trace_reader(tr);
	enum pebs_result result;

	REQUIRE_EQ(t, s->used - s->start, 0,
		   "the bytes written to the DS buffer, while IA32_PEBS_ENABLE.OUTPUT chose PT");
	REQUIRE(t, !(s->status & GLOBAL_STATUS_DS_THRESHOLD),
		"IA32_PERF_GLOBAL_STATUS.OvfDSBuffer was set, although records went to PT");
	if (!s->blocks)
		s->blocks = check_alloc(t, sizeof(*s->blocks), 1);
	while ((result = pebs_blocks_next(&r, s->blocks)) != PEBS_END) {
		tr->focus = s->blocks->offset;
		REQUIRE(t, result == PEBS_OK,
			"a PEBS block in the trace should have one BIP for each field of its group, "
			"but an item is unknown, repeated or missing");
		REQUIRE_RANGE(t, s->used + s->blocks->size, 0, s->capacity,
			      "too many records in the trace, or too large ones: their bytes");
		require_bound(s, s->blocks);
		memcpy(s->buffer + s->used, s->blocks->bytes, s->blocks->size);
		s->used += s->blocks->size;
	}
}
