/* Taking a trace (SDM vol. 3, 35.3.2 and 35.3.3), and what is asked of every one. */
#include "arch/x86/pt/trace.h"
#include "arch/x86/errata.h"
#include "arch/x86/insn.h"

#define SHOWN_BEFORE 6
#define SHOWN_AFTER 3
#define OVF_BYTES 0xf302
#define CUT_CYC_REACH 32 /* bytes from a CYC that lost its tail to the rule that then breaks */

u64 trace_envelope(u64 a, u64 b, u64 c, u64 ctl, const void *workload);

static struct trace *allocate(struct check *t, cap_set scheme)
{
	struct trace *tr;

	caps_require(t, CAP_PT | scheme);
	tr = check_alloc(t, sizeof(*tr), 1);
	tr->check = t;
	return tr;
}

struct trace *trace_open_range(struct check *t, size_t size)
{
	struct trace *tr = allocate(t, CAP_PT_SINGLE_RANGE);

	buffer_init_range(t, &tr->buffer, size);
	return tr;
}

struct trace *trace_open_topa(struct check *t, const u64 *entries, size_t count)
{
	struct trace *tr = allocate(t, count > 1 ? CAP_PT_TOPA | CAP_PT_TOPA_MULTI : CAP_PT_TOPA);

	buffer_init_topa(t, &tr->buffer, entries, count);
	return tr;
}

struct trace *trace_open(struct check *t, size_t size)
{
	u64 entry = TOPA_BYTES(size);

	if (!has(t, CAP_PT_TOPA) && has(t, CAP_PT_SINGLE_RANGE) && size == PAGE_SIZE)
		return trace_open_range(t, size);
	return trace_open_topa(t, &entry, 1);
}

static void show_packets(struct check *t, void *arg)
{
	const struct trace *tr = arg;
	const u32 shown = ~PKT_SET(PKT_PAD);
	struct packet_reader r = trace_reader(tr);
	char text[PACKET_TEXT_SIZE];
	struct packet p;
	u64 before = 0;

	check_keep_focus(t, tr->focus);
	check_context(t, "RTIT_CTL 0x%llx, RTIT_STATUS 0x%llx, %zu bytes", tr->ctl, tr->status,
		      tr->size);
	while (reader_find(&r, shown, &p) && p.offset < tr->focus)
		before++;
	r = trace_reader(tr);
	for (u64 i = 0; i <= before + SHOWN_AFTER && reader_find(&r, shown, &p); i++) {
		if (i + SHOWN_BEFORE < before)
			continue;
		packet_format(&p, text);
		check_context(t, "%c %06llx %s", i == before ? '>' : ' ', p.offset, text);
	}
}

void trace_excuse(struct trace *tr)
{
	if (!tr->excuse)
		return;
	check_mark(tr->check, tr->excused_as, "%s", tr->excuse);
	check_stop(tr->check);
}

static void set_filters(struct trace *tr)
{
	if (tr->ctl & RTIT_CTL_CR3_FILTER)
		msr_write(tr->check, MSR_RTIT_CR3_MATCH, tr->cr3_match & CR3_ADDRESS);
	for (u32 n = 0; n < RTIT_MAX_RANGES; n++) {
		if (!(tr->ctl & RTIT_CTL_ADDR_CFG(n)))
			continue;
		msr_write(tr->check, MSR_RTIT_ADDR_A(n), tr->range[n].first);
		msr_write(tr->check, MSR_RTIT_ADDR_B(n), tr->range[n].last);
	}
}

void trace_arm(struct trace *tr, u64 ctl)
{
	struct check *t = tr->check;
	const struct x86_caps *caps = caps_of(t);
	const char *refusal;

	if (check_failed(t)) /* keep the trace that failed */
		check_stop(t);
	tr->ctl = ctl | RTIT_CTL_TRACE_EN | (tr->buffer.region[0].table ? RTIT_CTL_TOPA : 0);
	refusal = rtit_refusal(caps, tr->ctl);
	if (refusal)
		SKIP(t, "%s", refusal);
	check_explain(t, NULL, NULL);
	tr->size = 0;
	tr->cr3 = read_cr3();
	msr_write(t, MSR_RTIT_STATUS, tr->first_status);
	buffer_rewind(t, &tr->buffer, tr->start);
	set_filters(tr);
	/* Written here first, so that a fault names the register and the value. */
	msr_write(t, MSR_RTIT_CTL, tr->ctl & ~RTIT_CTL_TRACE_EN);
	tr->facts = (struct stream_facts){
		.ctl = tr->ctl,
		.tsc_ticks = caps->crystal.ebx,
		.ctc_ticks = caps->crystal.eax,
		.cr3 = tr->loads_cr3 ? 0 : tr->cr3,
		.only_64bit = true,
		.from_start = true,
		.to_end = !tr->stops,
	};
	tr->mark = disturbance_mark(t);
	tr->facts.tsc_first = rdtsc();
}

u64 trace_call(struct trace *tr, const void *workload, u64 a, u64 b, u64 c)
{
	u64 result = trace_envelope(a, b, c, tr->ctl & ~RTIT_CTL_TRACE_EN, workload);

	mfence(); /* 35.2.7: the flush is complete only after a store or a fence */
	tr->facts.tsc_last = rdtsc();
	return result;
}

/*
 * An SMI or a VM exit clears TraceEn, and tracing later resumes at the very same instruction. Not
 * every SMI is counted, and a hypervisor need not show in CPUID.
 */
static bool was_suspended(const struct trace *tr)
{
	struct packet_reader r = trace_reader(tr);
	bool cut = tr->stops && !(tr->ctl & RTIT_CTL_ADDR_CFGS);
	u64 source = 0, left_at = 0;
	struct packet p;

	if (trace_count(tr, PKT_TIP_PGE) < 2 && !cut)
		return false;
	while (reader_find(&r, PKTS_FLOW | PKT_SET(PKT_FUP), &p)) {
		if (p.in_psb)
			continue;
		if (p.kind == PKT_TIP_PGE && left_at && p.value == left_at)
			return true;
		left_at = p.kind == PKT_TIP_PGD && !p.ip.bytes ? source : 0;
		source = p.kind == PKT_FUP ? p.value : 0;
	}
	/* A full buffer may end before tracing has resumed. */
	return cut && (source | left_at) && (source | left_at) != (u64)trace_disabling;
}

/* The symptom is that the trace breaks no rule once one CYC is taken to have a single byte. */
static bool has_cut_cyc(struct trace *tr, u64 fault)
{
	struct packet_reader r = trace_reader(tr);
	struct stream *trial = check_alloc(tr->check, sizeof(*trial), 1);
	bool mended = false;
	struct packet p;

	while (!mended && reader_find(&r, PKT_SET(PKT_CYC), &p) && p.offset <= fault) {
		if (p.size == 1 || p.offset + CUT_CYC_REACH < fault)
			continue;
		tr->bytes[p.offset] ^= HEADER_CYC_MORE;
		mended = stream_check(trial, &tr->facts, trace_reader(tr));
		tr->bytes[p.offset] ^= HEADER_CYC_MORE;
	}
	return mended;
}

static _Noreturn void report_broken_rule(struct trace *tr)
{
	const struct stream_fault *fault = tr->stream.faults;
	const struct erratum *cut = erratum_of(caps_of(tr->check), ERRATUM_PT_CUT_CYC);

	tr->focus = fault->offset;
	if (cut && has_cut_cyc(tr, fault->offset))
		KNOWN(tr->check, "erratum %s: a CYC lost its second byte", cut->id);
	TRACE_ABORT(tr, "stream rule '%s' is broken at offset 0x%llx: %s",
		    stream_rule_name(fault->rule), fault->offset, fault->what);
}

/* An OVF in the place of a CYC's tail reads as the end of that CYC and the start of another. */
static bool has_hidden_ovf(const struct trace *tr)
{
	struct packet_reader r = trace_reader(tr);
	struct packet p;

	if (!trace_count(tr, PKT_CYC) || !erratum_of(caps_of(tr->check), ERRATUM_PT_OVF_IN_CYC))
		return false;
	while (reader_find(&r, PKT_SET(PKT_CYC), &p))
		if (p.size > 1 && reader_left(&r) &&
		    le16(tr->bytes + p.offset + p.size - 1) == OVF_BYTES)
			return true;
	return false;
}

/* Several errata leave the packets around an OVF untidy, so evidence comes before the rules. */
static const char *scan(struct trace *tr)
{
	stream_check(&tr->stream, &tr->facts, trace_reader(tr));
	if (trace_count(tr, PKT_OVF) || has_hidden_ovf(tr))
		return "the internal trace buffer overflowed";
	return was_suspended(tr) ? "an SMI or a VM exit suspended the trace" : NULL;
}

static void apply_rules(struct trace *tr)
{
	bool always_in_context =
		(tr->ctl & (TRACE_ALL_RINGS | RTIT_CTL_CR3_FILTER)) == TRACE_ALL_RINGS;

	tr->check->assertions++;
	if (tr->stream.fault_count)
		report_broken_rule(tr);
	if (!tr->first_status && !tr->stops && !trace_count(tr, PKT_PSB))
		TRACE_ABORT(tr, "no PSB, although PacketByteCnt was 0 when tracing began");
	if (always_in_context && trace_count(tr, PKT_PIP) < trace_count(tr, PKT_PSBEND))
		TRACE_ABORT(tr, "a PSB+ has no PIP although OS and ContextEn are set");
}

const char *trace_judge(struct trace *tr)
{
	const char *evidence = scan(tr);

	if (!evidence)
		apply_rules(tr);
	return evidence;
}

const char *trace_collect(struct trace *tr)
{
	const u64 outcome = RTIT_STATUS_TRIGGER_EN | RTIT_STATUS_ERROR | RTIT_STATUS_STOPPED;
	struct check *t = tr->check;
	const char *evidence = disturbance_since(t, tr->mark);

	tr->status = msr_read(t, MSR_RTIT_STATUS);
	tr->size = buffer_written(t, &tr->buffer);
	tr->bytes = buffer_join(t, &tr->buffer, tr->size);
	tr->focus = tr->size;
	check_keep(t, "pt", tr->bytes, tr->size);
	check_explain(t, show_packets, tr);
	buffer_check_guards(t, &tr->buffer);
	if (!evidence && !tr->own_rules)
		evidence = scan(tr);
	if (evidence)
		return evidence;
	REQUIRE_HEX(t, tr->status & outcome, tr->stops ? RTIT_STATUS_STOPPED : 0,
		    "TriggerEn, Error and Stopped after the run");
	if (buffer_lapped(&tr->buffer, tr->size))
		TRACE_ABORT(tr, "output came round to its start, in a buffer of %zu bytes",
			    tr->buffer.size);
	if (!tr->own_rules)
		apply_rules(tr);
	return NULL;
}

bool trace_again(struct trace *tr, unsigned *tries)
{
	const char *evidence = trace_collect(tr);

	if (evidence)
		check_retry(tr->check, tries, evidence);
	return evidence;
}

u64 trace_run(struct trace *tr, u64 ctl, const void *workload, u64 a, u64 b, u64 c)
{
	unsigned tries = 0;
	u64 result;

	do {
		trace_arm(tr, ctl);
		result = trace_call(tr, workload, a, b, c);
	} while (trace_again(tr, &tries));
	return result;
}
