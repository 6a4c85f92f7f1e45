/* What a fetch sample says. */
#include "arch/x86/ibs/batch.h"
#include "arch/x86/ibs/window.h"
#include "arch/x86/workloads/single_ops.h"

#define SPEC APM "13.3.1 and 13.3.2"
#define MEMORY_CYCLES 64
#define RUNS 128ULL

struct fetches {
	struct ibs *ibs;
	struct window *window;
	struct ibs_batch batch;
};

static bool is_complete(const struct ibs *ibs)
{
	const u64 needed = IBS_FETCH_COMPLETED | IBS_FETCH_PHYSICAL_VALID;

	return (ibs->sample.control & needed) == needed;
}

static struct fetches open_fetches(struct check *t)
{
	struct ibs *ibs = ibs_open(t);

	ibs->arg = window_open(t, &ibs->random);
	return (struct fetches){ ibs, ibs->arg, { .kind = IBS_FETCH, .wanted = is_complete } };
}

/* Each link takes at least one fetch. A short chain is sampled after its first rounds. */
static void lay(struct fetches *f, enum chain_layout layout, void (*prepare)(void *),
		const char *name)
{
	const u64 first = window_lay_chain(f->window, layout, true, &f->ibs->random);

	check_case(f->ibs->check, "code %s", name);
	f->ibs->prepare = prepare;
	f->batch.workload = code_chain(first, CHAIN_MAX_LINKS);
	f->batch.positions = (struct range){ prepare ? 32 : 96, 191 };
}

static void lay_hot(struct fetches *f)
{
	lay(f, CHAIN_HOT, NULL, "in four lines, run over and over");
}

static void lay_flushed(struct fetches *f)
{
	lay(f, CHAIN_FEW_PAGES, window_flush_chain, "in flushed lines");
}

/* A fetch may be on a wrong path, but in a steady loop few are. */
static void address(struct check *t)
{
	struct fetches f = open_fetches(t);

	for (unsigned large = 0; large < 2; large++) {
		u64 in_loop = 0, translated = 0, in_large_page = 0;

		lay(&f, large ? CHAIN_LARGE : CHAIN_HOT, NULL,
		    large ? "in a page of 2 MiB" : "in a page of 4 KiB");
		for (u64 run = 0; run < RUNS; run++) {
			if (!ibs_batch_run(f.ibs, &f.batch) || !f.ibs->place.in_workload)
				continue;
			in_loop++;
			translated += is_complete(f.ibs);
			in_large_page += ibs_page_size(&f.ibs->sample) == MIB(2);
		}
		REQUIRE_RANGE(t, in_loop, RUNS / 4, RUNS,
			      "the runs of %llu with a sample whose address is in the loop", RUNS);
		EXPECT_RANGE(t, translated, in_loop / 4, in_loop,
			     "the number of those that completed, with a valid physical address");
		if (large && !in_large_page)
			check_left_out(t, "the size of a large page, which the TLB may have split");
	}
}

CHECK(address, "ibs.fetch.address",
      "Samples fall in the code that ran, with its physical address and page size",
      .unit = UNIT_IBS, .needs = CAP_IBS_FETCH, .spec = SPEC);

static void expect_flag(struct fetches *f, u64 flag, bool often, const char *name)
{
	EXPECT_SHARE(f->ibs->check, BATCH_COUNT(&f->batch, control, flag, 1), often, name);
}

static void expect_outer_misses(struct fetches *f, bool often)
{
	if (f->ibs->header & IBS_HEADER_ZEN)
		expect_flag(f, IBS_FETCH_L2_MISS, often, "the L2 miss flag (IbsFetchL2Miss)");
	if (has(f->ibs->check, CAP_IBS_ZEN4))
		expect_flag(f, IBS_FETCH_L3_MISS, often, "the L3 miss flag (IbsFetchL3Miss)");
}

static void misses(struct check *t)
{
	const struct erratum *erratum = erratum_of(caps_of(t), ERRATUM_IBS_FETCH_CACHE_MISS);
	struct fetches f = open_fetches(t);

	for (unsigned cold = 0; cold < 2; cold++) {
		(cold ? lay_flushed : lay_hot)(&f);
		ibs_batch_take(f.ibs, &f.batch);

		const u64 flagged = BATCH_COUNT(&f.batch, control, IBS_FETCH_CACHE_MISS, 1);

		if (erratum && !cold && flagged > BATCH_FEW)
			check_mark(t, VERDICT_KNOWN,
				   "erratum %s: IbsIcMiss is set for fetches that hit",
				   erratum->id);
		else
			EXPECT_SHARE(t, flagged, cold, "the cache miss flag (IbsIcMiss)");
		EXPECT_SHARE(t, BATCH_COUNT(&f.batch, control, IBS_FETCH_LATENCY, MEMORY_CYCLES),
			     cold, "a latency (IbsFetchLat) of 64 cycles or more");
		expect_outer_misses(&f, cold);
		if (cold && has(t, CAP_IBS_ZEN4)) /* a BIOS may turn the op cache off */
			expect_flag(&f, IBS_FETCH_OP_CACHE_MISS, true,
				    "the op cache miss flag (IbsFetchOcMiss)");
	}

	/* An op cache may hold this code, so L1 need not miss. */
	lay(&f, CHAIN_ONE_SET, NULL, "in 32 lines that compete for one set of L1");
	ibs_batch_take(f.ibs, &f.batch);
	expect_outer_misses(&f, false);
}

CHECK(misses, "ibs.fetch.misses", "Miss flags and latency tell flushed code from cached code",
      .unit = UNIT_IBS, .needs = CAP_IBS_FETCH, .spec = SPEC);

static void expect_tlb_misses(struct fetches *f, bool often)
{
	struct check *t = f->ibs->check;

	ibs_batch_take(f->ibs, &f->batch);
	expect_flag(f, IBS_FETCH_L1_TLB_MISS, often, "the TLB miss flag (IbsL1TlbMiss)");
	if (!(f->ibs->header & IBS_HEADER_ZEN))
		return;
	expect_flag(f, IBS_FETCH_L2_TLB_MISS, often, "the L2 TLB miss flag (IbsL2TlbMiss)");
	if (has(t, CAP_IBS_FETCH_EXTENSION))
		EXPECT_SHARE(t, BATCH_COUNT(&f->batch, extension, IBS_FETCH_REFILL_LATENCY, 1),
			     often, "a refill latency (IbsItlbRefillLat)");
}

static void tlb(struct check *t)
{
	struct fetches f = open_fetches(t);

	lay_hot(&f);
	expect_tlb_misses(&f, false);
	lay(&f, CHAIN_ALL_PAGES, window_flush_tlb, "in pages that no TLB holds");
	expect_tlb_misses(&f, true);
}

CHECK(tlb, "ibs.fetch.tlb", "The TLB miss flag is set for code in new pages, and only then",
      .unit = UNIT_IBS, .needs = CAP_IBS_FETCH, .spec = SPEC);

static void l3_filter(struct check *t)
{
	struct fetches f = open_fetches(t);

	f.batch.flags = IBS_FETCH_L3_FILTER;
	for (unsigned cold = 0; cold < 2; cold++) {
		u64 samples = 0;

		(cold ? lay_flushed : lay_hot)(&f);
		if (cold)
			ibs_batch_warm_start(&f.batch);
		for (u64 run = 0; run < BATCH_SIZE; run++) {
			if (!ibs_batch_run(f.ibs, &f.batch))
				continue;
			samples++;
			REQUIRE(t, f.ibs->sample.control & IBS_FETCH_L3_MISS,
				"IbsL3MissOnly let through a sample with IbsFetchL3Miss clear");
		}
		EXPECT_RANGE(t, samples, cold ? BATCH_ENOUGH : 0, cold ? BATCH_SIZE : BATCH_FEW,
			     "the samples in %llu runs with IbsL3MissOnly", BATCH_SIZE);
	}
}

CHECK(l3_filter, "ibs.fetch.filter", "IbsL3MissOnly keeps the fetches that miss L3, and only those",
      .unit = UNIT_IBS, .needs = CAP_IBS_FETCH | CAP_IBS_ZEN4, .spec = APM "13.3.5");
