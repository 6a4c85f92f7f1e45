/* Turns the description of a run into what its records must show. */
#include "arch/x86/errata.h"
#include "arch/x86/pebs/driver.h"

/* Events that the way into and out of the loop may add. */
#define OVERHEAD 32
#define OVERHEAD_PICKED 8
#define OVERHEAD_USER 96
#define OVERHEAD_USER_INSTRUCTIONS 192

/* The manual gives low-skid counters no slack, but measurements on real parts show a few events. */
#define DRIFT 8
#define PDIR_SKID 64 /* it predicts the cycle of the overflow, not the instruction */

#define UNSEEN_ITERATIONS 3 /* some 200 instructions */
#define IMAGE_SIZE KIB(256)
#define CYCLES_A_TICK 16 /* no core runs that much faster than its TSC */
#define LEAF1C_BRANCH_TYPES BIT(2)

/* Of GLOBAL_STATUS: hidden counters, and the flags from ToPA PMI to CondChgd. */
#define STATUS_BITS (BITS(7, 0) | BITS(34, 32) | BITS(63, 55))

enum happening happening_of(enum pebs_role role)
{
	static const u8 kinds[EVENT_OTHER + 1] = {
		[EVENT_BRANCHES] = HAPPENS_BRANCH,   [EVENT_LOADS] = HAPPENS_LOAD,
		[EVENT_STORES] = HAPPENS_STORE,	     [EVENT_STORE_SAMPLE] = HAPPENS_STORE,
		[EVENT_LOAD_LATENCY] = HAPPENS_LOAD, [EVENT_LOAD_MISSES] = HAPPENS_LOAD,
	};

	return kinds[role];
}

static u32 overhead_of(const struct pebs_run *run, const struct stream_truth *stream)
{
	if (run->user)
		return stream->kind == HAPPENS_INSTRUCTION ? OVERHEAD_USER_INSTRUCTIONS
							   : OVERHEAD_USER;
	return stream->some ? OVERHEAD_PICKED : OVERHEAD;
}

/*
 * The manual bounds the skid of plain PEBS by no number. It is a matter of cycles, though, so a
 * skid of a whole period is a lost record. The first period also holds the way into the loop.
 */
static void expect_spacing(const struct sampler *s, const struct pebs_counter *counter,
			   struct stream_truth *stream)
{
	const struct x86_caps *caps = caps_of(s->check);
	const struct pebs_run *run = &s->run;
	enum pebs_skid skid = pebs_skid_of(&s->unit, counter->event.role, counter->index);
	bool interrupted = counters_in(run) > 1 || run->pmi_step || caps->hypervisor;
	u32 period = counter->period, early = interrupted || skid == SKID_PDIR ? DRIFT : 0;

	if (stream->kind <= HAPPENS_BRANCH && erratum_of(caps, ERRATUM_PEBS_MISCOUNT))
		early = period / 16;
	if (run->loop == &loop_locked) /* a locked access may count as more than one */
		early = period * 3 / 4;
	stream->gap_low = period - early;
	if (stream->some)
		stream->gap_high = INT32_MAX;
	else if (skid == SKID_PLAIN || interrupted || run->loop == &loop_locked)
		stream->gap_high = 2 * period - stream->overhead - DRIFT;
	else
		stream->gap_high = period + early + (skid == SKID_PDIR ? PDIR_SKID : DRIFT);
	stream->slack = DRIFT + early;
	stream->unseen = loop_happenings(run->loop, stream->kind);
	if (stream->kind != HAPPENS_INSTRUCTION)
		stream->unseen = early + UNSEEN_ITERATIONS * stream->unseen;
}

static void expect_stream(const struct sampler *s, const struct pebs_counter *counter,
			  struct stream_truth *stream)
{
	const struct x86_caps *caps = caps_of(s->check);
	const struct pebs_event *event = &counter->event;
	const struct pebs_run *run = &s->run;
	bool doubted = !run->addresses && erratum_of(caps, ERRATUM_PEBS_DATA_ADDRESS);

	*stream = (struct stream_truth){
		.bit = BIT(counter->index),
		.kind = happening_of(event->role),
		.groups = s->unit.format < PEBS_FORMAT_ADAPTIVE ? s->unit.groups
			  : counter->basic			? 0
								: run->groups,
		.first = counter->first,
		.period = counter->period,
		.some = event->role == EVENT_LOAD_LATENCY || event->role == EVENT_LOAD_MISSES,
		.anywhere = event->role == EVENT_OTHER,
		.address = event->address && !doubted,
		.may_not_know = s->unit.traits & PEBS_MAY_NOT_KNOW,
		.locks = pebs_layouts[event->layout].locked,
		.layout = &pebs_layouts[event->layout],
		.latency_low = event->role == EVENT_LOAD_LATENCY ? run->latency : 0,
		.slow = run->slow,
	};
	stream->overhead = overhead_of(run, stream);
	if (!stream->first) /* short periods must not end before the loop begins */
		stream->first = stream->period + (stream->some ? stream->overhead : 0);
	expect_spacing(s, counter, stream);
}

static u32 size_of(const struct sampler *s, u32 groups)
{
	return pebs_record_size(s->unit.format, groups, s->run.lbr_entries, VERIFY_SNAPSHOTS);
}

void expect_before(struct sampler *s)
{
	const struct x86_caps *caps = caps_of(s->check);
	const struct pebs_run *run = &s->run;
	bool early = s->unit.format < PEBS_FORMAT_ADAPTIVE;
	bool headed = !early && !is_arch(s);
	/* The way to ring 3 is counted too, and the record of an imprecise event may come late. */
	u64 reach = run->user || run->counters[0].event.role == EVENT_OTHER ? IMAGE_SIZE : 0;

	s->truth = (struct truth){
		.model = s->model,
		.format = run->to_trace ? PEBS_FORMAT_ADAPTIVE : s->unit.format,
		.fault_like = early && !has(s->check, CAP_PEBS_TRAP),
		.no_registers = early && !has(s->check, CAP_PEBS_REGS),
		.header_mask = !headed				   ? 0
			       : has(s->check, CAP_RETIRE_LATENCY) ? ~PEBS_HEADER_RETIRE
								   : ~0ULL,
		.status_bits = STATUS_BITS,
		.outside_ips = { (u64)loops_start - reach, (u64)loops_end + reach },
		.lbr_entries = run->lbr_entries,
		.lbr_empty = run->lbr_off,
		.lbr_types = has(s->check, CAP_ARCH_LBR) && caps->lbr.ecx & LEAF1C_BRANCH_TYPES,
		.snapshot_overhead = OVERHEAD,
		.sampled_at = s->bulk,
		.stream_count = counters_in(run),
	};
	for (unsigned i = 0; i < counters_in(run); i++)
		expect_stream(s, &run->counters[i], &s->truth.streams[i]);
	s->record_size = size_of(s, run->groups);
}

static u64 header_of(const struct sampler *s, u32 groups)
{
	u64 header = groups | FIELD_PUT(PEBS_HEADER_SIZE, size_of(s, groups));

	if (groups & PEBS_LBR)
		header |= FIELD_PUT(PEBS_HEADER_LBR_LAST, s->run.lbr_entries - 1);
	if (groups & PEBS_SNAPSHOT)
		header |= FIELD_PUT(DATA_CFG_GENERAL, s->truth.snapshot_counters);
	return header & s->truth.header_mask;
}

void expect_after(struct sampler *s)
{
	struct truth *truth = &s->truth;
	/* The last slot may stay empty, and a split record needs more than one. */
	bool filled = s->capacity - s->used < (is_arch(s) ? 3U : 2U) * s->record_size;
	const u64 half = s->unit.mask / 2;

	truth->flags = s->job.flags & ~(u64)ARITHMETIC_FLAGS;
	for (unsigned i = 0; i < truth->stream_count; i++) {
		struct stream_truth *stream = &truth->streams[i];

		stream->header = header_of(s, stream->groups);
		stream->since =
			(s64)((s->finals[i] + stream->period + half) & s->unit.mask) - (s64)half;
		stream->unbounded = s->run.counters[i].once || (filled && s->run.room);
		stream->latency_high = (s->ended - s->began) * CYCLES_A_TICK;
	}
	/* The manual does not say that a guest's TSC offset applies to records. */
	truth->tsc_low = caps_of(s->check)->hypervisor ? 0 : s->began;
	truth->tsc_high = caps_of(s->check)->hypervisor ? ~0ULL : s->ended;
}
