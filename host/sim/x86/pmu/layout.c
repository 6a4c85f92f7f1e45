/* The record formats (SDM Tables 21-4, 21-25, 21-36, 21-96 to 21-103 and 35-47). */
#include "host/sim/coverage.h"
#include "host/sim/x86/pmu/defects.h"
#include "host/sim/x86/pmu/record.h"
#include "host/sim/x86/pt/pt.h"

#define HEADER_64_BIT SIM_BIT(30)
#define HEADER_CONTINUED SIM_BIT(31)
#define HEADER_BASIC SIM_BIT(63)
#define RETIRE_LATENCY_VALID SIM_BIT(16)
#define METRICS_FIELDS 3 /* a base and the value */
#define XSTATE_SSE SIM_BIT(1)

#define MAX_BLOCKS 7

static void put_words(struct layout *out, const void *words, size_t count)
{
	memcpy(out->words + out->count, words, count * sizeof(uint64_t));
	out->count += count;
}

#define PUT(out, ...)                                                                              \
	put_words(out, (const uint64_t[]){ __VA_ARGS__ },                                          \
		  sizeof((const uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t))

static void put_registers(struct layout *out, const struct record *r)
{
	PUT(out, r->state.rflags, r->state.rip);
	put_words(out, r->state.gpr, SIM_COUNT(r->state.gpr));
}

static void put_snapshot(struct layout *out, const struct record *r)
{
	PUT(out, r->snapshot_set, bits_if(r->has_metrics, METRICS_FIELDS));
	for_each_bit(n, r->snapshot_set)
		PUT(out, r->snapshot[n]);
	if (r->has_metrics)
		PUT(out, r->metrics_base, r->metrics);
}

static void lay_out_fixed(unsigned int format, const struct record *r, struct layout *out)
{
	const uint64_t *gpr = r->state.gpr;

	PUT(out, r->state.rflags, r->state.rip, gpr[X86_RAX], gpr[X86_RBX], gpr[X86_RCX],
	    gpr[X86_RDX], gpr[X86_RSI], gpr[X86_RDI], gpr[X86_RBP], gpr[X86_RSP]);
	put_words(out, gpr + 8, 8);
	if (format >= 1)
		PUT(out, r->status, r->address, r->source, r->latency);
	if (format >= 2)
		PUT(out, r->ip, r->tsx);
	if (format >= 3)
		PUT(out, r->tsc);
}

static void lay_out_adaptive(struct pmu *p, const struct record *r, struct layout *out)
{
	uint64_t first = r->format & SIM_MASK(48);

	if (p->model.retire_latency) {
		first = (first & SIM_MASK(32)) | r->retire_latency << 32;
		if (r->retire_latency)
			SIM_MET(p->core, "pebs-retire-latency");
	}
	PUT(out, first, r->ip, r->status, r->tsc);
	if (r->groups & GROUP_MEMORY)
		PUT(out, r->address, r->source, r->latency, r->tsx);
	if (r->groups & GROUP_REGISTERS)
		put_registers(out, r);
	if (r->groups & GROUP_XMM)
		put_words(out, r->xmm, SIM_COUNT(r->xmm));
	put_words(out, r->lbr, 3 * r->lbr_count);
	if (r->groups & GROUP_COUNTERS)
		put_snapshot(out, r);
	out->words[0] |= FAULTY(p, AT_SIZE_FIELD, 8 * out->count) << 48;
}

/* Returns the group's bits for the fragment's header. */
static uint64_t put_architectural_group(const struct pmu *p, const struct record *r, uint64_t group,
					struct layout *out)
{
	const struct lbr *lbr = &p->lbr;

	switch (group) {
	case GROUP_MEMORY:
		PUT(out, r->address, 0, 0, 0, 0, r->source, r->latency, r->tsx);
		return CFG_C_MEMORY;
	case GROUP_REGISTERS:
		put_registers(out, r);
		PUT(out, 0, 0);
		return CFG_C_REGISTERS;
	case GROUP_XMM:
		PUT(out, bits_if(r->xmm_written, XSTATE_SSE), 0);
		out->skip_at = out->count;
		out->skip_count = r->xmm_written ? 0 : SIM_COUNT(r->xmm);
		put_words(out, r->xmm, SIM_COUNT(r->xmm));
		return CFG_C_XMM;
	case GROUP_LBR:
		PUT(out, 0, lbr->control, lbr->depth, lbr->exception.from, lbr->exception.to,
		    lbr->exception.info);
		put_words(out, r->lbr, 3 * r->lbr_count);
		return r->format & CFG_C_LBR;
	default:
		put_snapshot(out, r);
		return r->format & ~CFG_C_LBR;
	}
}

static void end_fragment(struct pmu *p, struct layout *out, size_t header, uint64_t bits)
{
	if (out->count % 2)
		PUT(out, 0);
	out->words[header] = bits | FAULTY(p, AT_SIZE_FIELD, 8 * (out->count - header));
}

static void lay_out_architectural(struct pmu *p, const struct record *r, struct layout *out)
{
	const uint64_t mode = r->long_code ? HEADER_64_BIT : 0;
	uint64_t bits = HEADER_BASIC | mode;
	size_t header = 0;

	PUT(out, 0, 0, r->ip, r->status, r->tsc,
	    p->model.retire_latency ? r->retire_latency | RETIRE_LATENCY_VALID : 0, 0, 0);
	for_each_bit(n, r->groups) {
		if (p->habits.splits_records && vary_one_in(p->core, 4)) {
			end_fragment(p, out, header, bits | HEADER_CONTINUED);
			if (vary_one_in(p->core, 4))
				PUT(out, 32, 0, 0, 0); /* padding */
			header = out->count;
			bits = mode;
			PUT(out, 0, 0);
			SIM_MET(p->core, "pebs-split-record");
		}
		bits |= put_architectural_group(p, r, SIM_BIT(n), out);
	}
	end_fragment(p, out, header, bits);
}

void pebs_lay_out(struct pmu *p, const struct record *r, struct layout *out)
{
	out->count = out->skip_at = out->skip_count = 0;
	if (p->model.arch_pebs)
		lay_out_architectural(p, r, out);
	else if (p->model.format >= 4)
		lay_out_adaptive(p, r, out);
	else
		lay_out_fixed(p->model.format, r, out);
}

struct blocks {
	size_t count;
	struct tracer_block at[MAX_BLOCKS];
};

/* More words than a block holds go on in the next type. */
static void add_blocks(struct blocks *blocks, enum block_type type, const void *words, size_t count)
{
	for (size_t done = 0; done < count; done += TRACER_BLOCK_ITEMS) {
		struct tracer_block *b = &blocks->at[blocks->count++];

		b->type = (uint8_t)(type + done / TRACER_BLOCK_ITEMS);
		b->item_size = 8;
		b->count = (uint8_t)MIN(count - done, TRACER_BLOCK_ITEMS);
		memcpy(b->value, (const uint64_t *)words + done, b->count * sizeof(uint64_t));
		for (uint8_t i = 0; i < b->count; i++)
			b->id[i] = i;
	}
}

#define SWAP(type, a, b)                                                                           \
	do {                                                                                       \
		type kept_ = (a);                                                                  \
		(a) = (b);                                                                         \
		(b) = kept_;                                                                       \
	} while (0)

/* Groups, and the items in them, may come in any order (SDM 21.5.5.2.2). */
static void shuffle(struct pmu *p, struct blocks *blocks)
{
	for (size_t n = 0; n < blocks->count; n++) {
		struct tracer_block *b = &blocks->at[n];
		const uint64_t place = vary_below(p->core, n + 1);

		for (size_t i = 1; i < b->count; i++) {
			const uint64_t other = vary_below(p->core, i + 1);

			SWAP(uint8_t, b->id[i], b->id[other]);
			SWAP(uint64_t, b->value[i], b->value[other]);
		}
		if (place != n)
			SWAP(struct tracer_block, *b, blocks->at[place]);
	}
}

void pebs_send_to_trace(struct pmu *p, const struct record *r)
{
	const uint64_t basic[] = { r->ip, r->status, r->tsc };
	const uint64_t memory[] = { r->address, r->source, r->latency, r->tsx };
	struct blocks blocks = { 0 };

	add_blocks(&blocks, BLOCK_BASIC, basic, SIM_COUNT(basic));
	if (r->groups & GROUP_MEMORY)
		add_blocks(&blocks, BLOCK_MEMORY, memory, SIM_COUNT(memory));
	if (r->groups & GROUP_REGISTERS)
		add_blocks(&blocks, BLOCK_REGISTERS, &r->state,
			   sizeof(r->state) / sizeof(uint64_t));
	if (r->groups & GROUP_XMM)
		add_blocks(&blocks, BLOCK_XMM, r->xmm, SIM_COUNT(r->xmm));
	add_blocks(&blocks, BLOCK_LBR, r->lbr, 3 * MIN(r->lbr_count, LBR_DEPTH));
	if (p->core->defect)
		pmu_defect_blocks(p, blocks.at, blocks.count);
	if (p->habits.shuffles_blocks)
		shuffle(p, &blocks);
	tracer_pebs_record(p->cpu, blocks.at, blocks.count, p->cpu->step.next);
}
