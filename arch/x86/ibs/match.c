/* A sample names an instruction, not a pass of it: it is right if it fits any one of them. */
#include "arch/x86/ibs/match.h"

#define LINE_SIZE 64ULL
#define ALIGNMENT 16
#define LONGEST_INSTRUCTION 15
#define ACCESS_FLAGS (IBS_DATA3_LOAD | IBS_DATA3_STORE)

static bool is_split(const struct op *op)
{
	return op->value % ALIGNMENT + op->detail > ALIGNMENT;
}

/* One test of the sample against one pass. */
static bool same(struct ibs_search *s, const char *instruction, const char *field, u64 observed,
		 u64 expected)
{
	s->rank++;
	if (observed != expected && s->rank > s->fault.rank)
		s->fault = (struct ibs_fault){ s->rank, instruction, field, observed, expected };
	return observed == expected;
}

static bool flag_is(struct ibs_search *s, const char *instruction, const char *field, u64 bit,
		    bool set)
{
	return same(s, instruction, field, !!bit, set);
}

static bool has_no_access(struct ibs_search *s, const char *name)
{
	return !s->strict ||
	       (flag_is(s, name, "load flag (IbsLdOp)", s->sample->data3 & IBS_DATA3_LOAD, false) &&
		flag_is(s, name, "store flag (IbsStOp)", s->sample->data3 & IBS_DATA3_STORE,
			false));
}

static bool has_no_branch(struct ibs_search *s, const char *name)
{
	return flag_is(s, name, "branch flag (IbsOpBrnRet)", s->sample->data & IBS_DATA_BRANCH,
		       false);
}

static bool fits_branch(struct ibs_search *s, const struct op *op)
{
	const struct ibs_sample *sample = s->sample;
	const bool uses_stack =
		op->kind == OP_CALL || op->kind == OP_INDIRECT_CALL || op->kind == OP_RETURN;
	const char *name = op->kind == OP_NOT_TAKEN ? "a branch that was not taken"
			   : op->kind == OP_RETURN  ? "a RET"
						    : "a taken branch";

	if (op->kind >= OP_FAR) /* microcode, with branches of its own */
		return true;
	if (!uses_stack && !has_no_access(s, name))
		return false;
	if (!(sample->data & IBS_DATA_BRANCH))
		return uses_stack || !s->strict ||
		       flag_is(s, name, "branch flag (IbsOpBrnRet)", 0, true);
	if (!flag_is(s, name, "taken flag (IbsOpBrnTaken)", sample->data & IBS_DATA_TAKEN,
		     op->kind != OP_NOT_TAKEN) ||
	    !flag_is(s, name, "return flag (IbsOpReturn)", sample->data & IBS_DATA_RETURN,
		     op->kind == OP_RETURN))
		return false;
	return !sample->target || s->rules->any_target ||
	       same(s, name, "target (IbsBrTarget)", sample->target, op->to);
}

/*
 * How far into an access the sample's part of it begins. One that crosses a boundary has two parts,
 * and so has one of 16 bytes before Zen.
 */
static u64 part_offset(const struct ibs_sample *sample, const struct op *op)
{
	const u64 address =
		sample->data3 & IBS_DATA3_LINEAR_VALID ? sample->linear : sample->physical;
	const u64 offset = (address - op->value) % LINE_SIZE;

	if (op->detail > 8 && !(sample->header & IBS_HEADER_ZEN))
		return offset & 8;
	return is_split(op) && offset < op->detail ? offset : 0;
}

static bool fits_addresses(struct ibs_search *s, const char *name, const struct op *op)
{
	const struct ibs_sample *sample = s->sample;
	const u64 address = op->value + part_offset(sample, op);

	if (sample->data3 & IBS_DATA3_LINEAR_VALID &&
	    !same(s, name, "linear address (IbsDcLinAd)", sample->linear, address))
		return false;
	if (!(sample->data3 & IBS_DATA3_PHYSICAL_VALID))
		return true;

	const struct translation page = s->rules->translate(address);

	/* A TLB may split a large page. */
	return same(s, name, "physical address (IbsDcPhysAd)", sample->physical, page.physical) &&
	       same(s, name, "page size", MAX(ibs_page_size(sample), page.page_size),
		    page.page_size);
}

static bool fits_access(struct ibs_search *s, const struct op *op)
{
	const u64 data3 = s->sample->data3;
	const bool load = op->kind == OP_LOAD;
	const bool updates = !load && s->last.kind == OP_LOAD && s->last.at == op->at;
	const char *name = updates ? "an update of memory" : load ? "a load" : "a store";

	if ((updates || !s->strict) && !(data3 & ACCESS_FLAGS)) /* another of its ops */
		return true;
	if (!s->strict)
		return fits_addresses(s, name, op);
	if (!updates &&
	    (!has_no_branch(s, name) ||
	     !flag_is(s, name, "load flag (IbsLdOp)", data3 & IBS_DATA3_LOAD, load) ||
	     !flag_is(s, name, "store flag (IbsStOp)", data3 & IBS_DATA3_STORE, !load) ||
	     !flag_is(s, name, "lock flag (IbsDcLockedOp)", data3 & IBS_DATA3_LOCKED, false)))
		return false;
	if (!(op->value % op->detail) && !flag_is(s, name, "misalignment flag (IbsDcMisAcc)",
						  data3 & IBS_DATA3_MISALIGNED, false))
		return false;
	return fits_addresses(s, name, op) &&
	       (!ibs_width(s->sample) || is_split(op) ||
		same(s, name, "width (IbsOpMemWidth)", ibs_width(s->sample), op->detail));
}

/* The first of a fused pair carries the branch. */
static bool fits_plain(struct ibs_search *s, const struct op *next)
{
	const char *name = "an instruction with no branch or access";

	if (s->strict)
		return has_no_branch(s, name) && has_no_access(s, name);
	if (!(s->sample->data & IBS_DATA_BRANCH) || s->sample->data & IBS_DATA_MICROCODE)
		return true;
	if (next->kind <= OP_TAKEN && next->at - s->sample->address <= LONGEST_INSTRUCTION)
		return fits_branch(s, next);
	/* Before Zen, nothing tells the branches of microcode from others. */
	return !(s->sample->header & IBS_HEADER_ZEN) || has_no_branch(s, name);
}

static void take_for_op(struct history *h, const struct op *op)
{
	struct ibs_search *s = (struct ibs_search *)h;
	const u64 rip = s->sample->address;
	const bool listed = op_is_branch(op->kind) || op->kind >= OP_LOAD;
	const u64 straight = s->last.to + (s->last.kind >= OP_LOAD); /* past an access */

	s->rank = 0;
	if (rip == op->at && listed) {
		h->done = op_is_branch(op->kind) ? fits_branch(s, op) : fits_access(s, op);
		s->place = (struct ibs_place){ true, op->kind };
	} else if (rip >= straight && rip <= op->at && s->last.to) {
		h->done = rip == op->at || fits_plain(s, op);
		s->place = (struct ibs_place){ true, OP_KINDS };
	}
	s->last = *op;
}

static void take_for_fetch(struct history *h, const struct op *op)
{
	struct ibs_search *s = (struct ibs_search *)h;
	const u64 line = s->sample->address / LINE_SIZE;

	h->done = s->last.to && line >= s->last.to / LINE_SIZE && line <= op->at / LINE_SIZE;
	s->place.in_workload = h->done;
	s->last = *op;
}

/* A fetch may be of any address, since it may be on a wrong path. Its translation must be right. */
static bool match_fetch(const struct ibs_rules *rules, const struct ibs_sample *s,
			struct mismatch *m)
{
	if (!(s->control & IBS_FETCH_PHYSICAL_VALID) || rules->any_fetch_address)
		return true;

	const struct translation page = rules->translate(s->address);
	const u64 line = page.physical & -LINE_SIZE;

	if (!page.page_size)
		return mismatch_say(
			m, 0,
			"the fetch from 0x%llx has a physical address, but that is not mapped",
			s->address);
	if ((s->physical & -LINE_SIZE) != line) {
		mismatch_say(m, 0, "the fetch from 0x%llx has the wrong physical address",
			     s->address);
		return mismatch_values(m, s->physical, line, line + LINE_SIZE - 1, true);
	}
	if (ibs_page_size(s) <= page.page_size)
		return true;
	mismatch_say(m, 0, "the fetch from 0x%llx has too large a page size (IbsL1TlbPgSz)",
		     s->address);
	return mismatch_values(m, ibs_page_size(s), page.page_size, page.page_size, true);
}

void ibs_search_begin(struct ibs_search *search, const struct ibs_rules *rules,
		      const struct ibs_sample *s, u64 start)
{
	const bool fetch = ibs_kind_of(s) == IBS_FETCH;

	*search = (struct ibs_search){
		.history.take = fetch ? take_for_fetch : take_for_op,
		.history.done = !fetch && (!ibs_has_rip(s) || range_has(rules->caller, s->address)),
		.rules = rules,
		.sample = s,
		.last.to = start,
		.place.kind = OP_KINDS,
	};
}

bool ibs_search_end(const struct ibs_search *search, struct mismatch *m)
{
	const struct ibs_sample *s = search->sample;
	const struct ibs_fault *fault = &search->fault;

	if (ibs_kind_of(s) == IBS_FETCH)
		return match_fetch(search->rules, s, m);
	if (search->history.done)
		return true;
	if (!search->place.in_workload)
		return mismatch_say(m, 0, "IbsOpRip is 0x%llx, where no instruction retired",
				    s->address);
	mismatch_say(m, 0, "the sample of %s at 0x%llx has the wrong %s", fault->instruction,
		     s->address, fault->field);
	return mismatch_values(m, fault->observed, fault->expected, fault->expected, true);
}

bool ibs_match(const struct ibs_rules *rules, const struct workload *w, const struct ibs_sample *s,
	       struct ibs_place *place, struct mismatch *m)
{
	struct ibs_search search;

	ibs_search_begin(&search, rules, s, 0);
	search.strict = w->lists_accesses;
	workload_replay_call(w, &search.history, (const void *)rules->caller.first,
			     (const void *)rules->returns_to);
	*place = search.place;
	return ibs_search_end(&search, m);
}
