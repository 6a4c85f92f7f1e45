/* Taking a trace (SDM vol. 3, 35.3.2 and 35.3.3), and what is asked of the registers after it. */
#include "arch/x86/pt/trace.h"
#include "arch/x86/apic.h"
#include "arch/x86/errata.h"
#include "arch/x86/insn.h"

#define CR4_VMXE BIT(13)
#define SHOWN_BEFORE 6
#define SHOWN_AFTER 3

static const char *erratum_id(const struct check *t, enum erratum_name name)
{
	const struct erratum *e = erratum_of(caps_of(t), name);

	return e ? e->id : NULL;
}

static struct trace *allocate(struct check *t, cap_set scheme)
{
	struct trace *tr;

	caps_require(t, CAP_PT | scheme);
	tr = check_alloc(t, sizeof(*tr), 1);
	tr->check = t;
	tr->call = check_reserve(t, TRACE_MAX_CALLS * sizeof(*tr->call), 8);
	tr->config.guest = caps_of(t)->hypervisor;
	tr->config.vmx_enabled = read_cr4() & CR4_VMXE;
	tr->config.errata.pgd_no_ip = erratum_id(t, ERRATUM_PT_PGD_NO_IP);
	tr->config.errata.late_state = erratum_id(t, ERRATUM_PT_LATE_STATE);
	tr->config.errata.pip_without_os = erratum_id(t, ERRATUM_PT_PIP_WITHOUT_OS);
	tr->config.errata.fup_at_next_ip = erratum_id(t, ERRATUM_PT_FUP_AT_NEXT_IP);
	return tr;
}

struct trace *trace_open_range(struct check *t, size_t size, bool high)
{
	struct trace *tr = allocate(t, CAP_PT_SINGLE_RANGE);

	buffer_init_range(t, &tr->buffer, size, high);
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
		return trace_open_range(t, size, false);
	return trace_open_topa(t, &entry, 1);
}

struct packet_reader trace_reader(const struct trace *tr)
{
	struct packet_reader r;

	reader_init(&r, tr->bytes, tr->size);
	r.ovf_cuts_cyc = erratum_id(tr->check, ERRATUM_PT_OVF_IN_CYC);
	return r;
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
	if (tr->calls)
		check_context(t, "workload at 0x%llx", (u64)tr->call[0].workload.code);
	while (reader_find(&r, shown, &p) && p.offset < tr->focus)
		before++;
	r = trace_reader(tr);
	for (u64 i = 0; i <= before + SHOWN_AFTER && reader_find(&r, shown, &p); i++) {
		size_t length = i + SHOWN_BEFORE < before ? 0 : packet_format(&p, text);

		if (i == before && p.kind == PKT_TNT && tr->matcher.bits_after_wrong) {
			size_t wrong = length - tr->matcher.bits_after_wrong;

			check_context(t, "> %06llx %.*s[%c]%s", p.offset, (int)wrong, text,
				      text[wrong], text + wrong + 1);
		} else if (length) {
			check_context(t, "%c %06llx %s", i == before ? '>' : ' ', p.offset, text);
		}
	}
}

static void set_filters(struct trace *tr)
{
	if (tr->ctl & RTIT_CTL_CR3_FILTER)
		msr_write(tr->check, MSR_RTIT_CR3_MATCH, tr->config.cr3_match & CR3_COMPARED);
	for (u32 n = 0; n < RTIT_MAX_RANGES; n++) {
		if (!(tr->ctl & RTIT_CTL_ADDR_CFG(n)))
			continue;
		msr_write(tr->check, MSR_RTIT_ADDR_A(n), tr->config.range[n].first);
		msr_write(tr->check, MSR_RTIT_ADDR_B(n), tr->config.range[n].last);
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
	tr->rtit_ctl = (struct msr_switch){ MSR_RTIT_CTL, tr->ctl, tr->ctl & ~RTIT_CTL_TRACE_EN };
	refusal = rtit_refusal(caps, tr->ctl);
	if (refusal)
		SKIP(t, "%s", refusal);
	check_explain(t, NULL, NULL);
	tr->size = tr->calls = 0;
	tr->config.cr3 = read_cr3();
	msr_write(t, MSR_RTIT_STATUS, tr->config.status);
	buffer_rewind(t, &tr->buffer, tr->start);
	set_filters(tr);
	/* Written here first, so that a fault names the register and the value. */
	msr_write(t, MSR_RTIT_CTL, tr->rtit_ctl.off);
	tr->config.facts = (struct stream_facts){
		.ctl = tr->ctl,
		.tsc_ticks = caps->crystal.ebx,
		.ctc_ticks = caps->crystal.eax,
		.cr3 = tr->config.cr3,
		.only_64bit = true,
		.from_start = true,
		.to_end = !tr->stops,
	};
	tr->mark = disturbance_mark(t);
	tr->config.facts.tsc_first = rdtsc();
}

u64 trace_call(struct trace *tr, struct workload w)
{
	struct stream_facts *facts = &tr->config.facts;

	if (tr->calls == TRACE_MAX_CALLS)
		ABORT(tr->check, "the check broke: too many calls in one trace");
	tr->call[tr->calls++] = (struct trace_call){ w, tr->rtit_ctl };
	facts->only_64bit &= !w.runs_32bit_code;
	facts->cr3 = w.loads_cr3 ? 0 : facts->cr3;
	if (tr->config.interrupts)
		interrupts_on();
	tr->result = workload_run(tr->check, &w, &tr->rtit_ctl);
	if (tr->config.interrupts)
		interrupts_off();
	mfence(); /* 35.2.7: the flush is complete only after a store or a fence */
	facts->tsc_last = rdtsc();
	return tr->result;
}

static void adopt(struct trace *tr, u8 *bytes, size_t size)
{
	struct check *t = tr->check;

	tr->status = msr_read(t, MSR_RTIT_STATUS);
	tr->bytes = bytes;
	tr->focus = tr->size = size;
	tr->matcher.bits_after_wrong = 0;
	check_keep(t, "pt", bytes, size);
	check_explain(t, show_packets, tr);
}

static void require_registers(struct trace *tr)
{
	struct check *t = tr->check;

	REQUIRE_EQ(t, !!(tr->status & RTIT_STATUS_ERROR), 0, "RTIT_STATUS.Error after the run");
	REQUIRE_EQ(t, !!(tr->status & RTIT_STATUS_STOPPED), tr->stops,
		   "RTIT_STATUS.Stopped after a run that %s",
		   tr->stops ? "must stop" : "has no stop");
	REQUIRE_EQ(t, !!(tr->status & RTIT_STATUS_TRIGGER_EN), 0,
		   "RTIT_STATUS.TriggerEn once TraceEn is clear");
	if (!(tr->ctl & RTIT_CTL_INJECT))
		REQUIRE_HEX(
			t, tr->status & ~tr->config.status & RTIT_STATUS_PENDING, 0,
			"PendPSB (0x40) and PendToPAPMI (0x80) of RTIT_STATUS, without InjectPsbPmiOnEnable");
	REQUIRE(t, !buffer_lapped(&tr->buffer, tr->size),
		"in a buffer of %zu bytes, the 16 ahead of the starting offset %zu were written, although the output registers count only %zu",
		tr->buffer.size, tr->start, tr->size);
}

/* Several errata leave the packets around an OVF untidy, so evidence comes before any verdict. */
static const char *judge(struct trace *tr, bool exactly, bool with_registers)
{
	const char *evidence = disturbance_since(tr->check, tr->mark);
	bool holds;

	buffer_check_guards(tr->check, &tr->buffer);
	holds = !evidence && trace_holds(tr, exactly);
	if (!evidence && !(holds && exactly))
		evidence = trace_disturbance(tr);
	if (evidence)
		return evidence;
	if (with_registers)
		require_registers(tr);
	tr->check->assertions++;
	if (!holds)
		return trace_reject(tr, exactly);
	tr->rare_errata = 0;
	if (exactly && tr->matcher.erratum.id)
		check_mark(tr->check, VERDICT_KNOWN, "erratum %s: %s", tr->matcher.erratum.id,
			   tr->matcher.erratum.symptom);
	return NULL;
}

static void adopt_buffer(struct trace *tr)
{
	size_t size = buffer_written(tr->check, &tr->buffer);

	adopt(tr, buffer_join(tr->check, &tr->buffer, size), size);
}

static const char *judge_buffer(struct trace *tr, bool exactly)
{
	adopt_buffer(tr);
	return judge(tr, exactly, true);
}

const char *trace_verify(struct trace *tr)
{
	return judge_buffer(tr, true);
}

static bool is_last_right(const struct trace *tr)
{
	const u64 clocks = RTIT_CTL_TSC_EN | RTIT_CTL_MTC_EN | RTIT_CTL_CYC_EN;

	return tr->size && tr->size == tr->last_right.size && !(tr->ctl & clocks) &&
	       !memcmp(tr->bytes, tr->last_right.bytes, tr->size);
}

const char *trace_verify_again(struct trace *tr, bool repeats)
{
	const char *evidence;

	adopt_buffer(tr);
	if (repeats && is_last_right(tr)) {
		require_registers(tr);
		tr->rare_errata = 0;
		return NULL;
	}
	evidence = judge(tr, true, true);
	if (!tr->last_right.bytes)
		tr->last_right.bytes = check_reserve(tr->check, tr->buffer.size, 64);
	tr->last_right.size = evidence ? 0 : tr->size;
	memcpy(tr->last_right.bytes, tr->bytes, tr->last_right.size);
	return evidence;
}

const char *trace_collect(struct trace *tr)
{
	return judge_buffer(tr, false);
}

const char *trace_verify_bytes(struct trace *tr, u8 *bytes, size_t size)
{
	adopt(tr, bytes, size);
	return judge(tr, true, false);
}

static const char *try_once(struct trace *tr, u64 ctl, struct workload w, bool exactly)
{
	trace_arm(tr, ctl);
	trace_call(tr, w);
	return judge_buffer(tr, exactly);
}

u64 trace_run(struct trace *tr, u64 ctl, struct workload w)
{
	RETRY(tr->check, try_once(tr, ctl, w, true));
	return tr->result;
}

u64 trace_take(struct trace *tr, u64 ctl, struct workload w)
{
	RETRY(tr->check, try_once(tr, ctl, w, false));
	return tr->result;
}

void trace_control(struct trace *tr, struct workload w)
{
	check_case(tr->check, "control run");
	/* Where BranchEn must be set, no ring is traced instead. */
	trace_run(tr, has(tr->check, CAP_PT_MTC) ? TRACE_ALL_RINGS : RTIT_CTL_BRANCH_EN, w);
}

void trace_count_verified(const struct trace *tr)
{
	tr->check->verified[VERIFIED_BRANCHES] += tr->matcher.branches;
	for (enum packet_kind kind = PKT_PSB; kind < PKT_KINDS; kind++)
		tr->check->verified[VERIFIED_PACKETS] += trace_count(tr, kind);
}
