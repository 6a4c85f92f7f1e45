/* Fetch sampling (APM 13.3.1 and 13.3.2). A fetch runs from a branch target to the end of its
 * block. */
#include "host/sim/x86/amd/unit.h"

#define RANDOM_LIMIT 16
#define RANDOM_LIMIT_FILTERED 128
#define WALK_CYCLES 30
#define SETTINGS (SIM_MASK(16) | FETCH_EN | FETCH_RANDOM | FETCH_L3_ONLY)

enum x86_msr_result ibs_fetch_control(struct amd *a, struct msr_access *m)
{
	struct ibs *ibs = &a->ibs;
	const uint64_t old = ibs->reg[IBS_FETCH_CTL];
	const uint64_t bits = SIM_MASK(ibs->has & IBS_HAS_ZEN4 ? 62
				       : a->traits & AMD_ZEN   ? 59
							       : 58) &
			      ~FETCH_COUNT;

	if (!m->write) {
		m->value = old | (ibs->fetch_count >> 4 << 16 & FETCH_COUNT);
		return X86_MSR_OK;
	}
	m->value = amd_faulty(a, SITE_FETCH_CTL_WRITTEN, m->value);
	ibs->reg[IBS_FETCH_CTL] = m->value & bits;
	if ((a->traits & AMD_LATE_RELOAD) && ((old & FETCH_EN) || !(m->value & FETCH_EN)))
		return X86_MSR_OK;
	ibs->fetch_count = amd_bits_if(!(a->traits & AMD_719), SIM_FIELD(m->value, 31, 16) << 4) |
			   amd_bits_if(m->value & FETCH_RANDOM, sim_random(a->core) % RANDOM_LIMIT);
	return X86_MSR_OK;
}

/* Fetches go through caches of their own, as if they were loads. */
static const struct access *read_code(struct amd *a, uint64_t address)
{
	static const struct x86_insn plain;
	const struct x86_step step = { .insn = &plain,
				       .access_count = 1,
				       .access = { { address, 1, true, false } } };

	memory_step(&a->ibs.code, &step);
	return &a->ibs.code.load;
}

static uint64_t describe(struct amd *a, const struct access *access)
{
	const bool miss = access->level != LEVEL_L1;
	uint64_t size = ibs_page_size(a, access), status;

	if (size && (a->traits & AMD_1347))
		size++;
	status = FETCH_COMPLETE | FETCH_PHYSICAL_VALID | size << FETCH_PAGE_SHIFT |
		 (uint64_t)access->latency << 32 | amd_bits_if(miss, FETCH_CACHE_MISS) |
		 amd_bits_if(access->tlb_miss, FETCH_TLB_MISSES) |
		 amd_bits_if(access->level >= LEVEL_L3 && (a->traits & AMD_ZEN), FETCH_L2_MISS);
	if (a->ibs.has & IBS_HAS_ZEN4)
		status |= amd_bits_if(miss || vary_one_in(a->core, 8), FETCH_OP_CACHE_MISS) |
			  amd_bits_if(access->level == LEVEL_DRAM, FETCH_L3_MISS);
	return status ^ amd_bits_if(a->traits & AMD_1238, vary_bits(a->core) & FETCH_CACHE_MISS);
}

/* `access` is null for a fetch that is aborted before its address is translated. */
static void take_sample(struct amd *a, uint64_t ctl, uint64_t address, const struct access *access)
{
	struct ibs *ibs = &a->ibs;
	const uint64_t status = access ? describe(a, access) : vary_below(a->core, 8) << 32;
	const uint64_t sample[] = {
		[IBS_FETCH_CTL] = (ibs->reg[IBS_FETCH_CTL] & SETTINGS) | FETCH_VALID | status,
		[IBS_FETCH_LINEAR] = address,
		[IBS_FETCH_PHYSICAL] =
			access ? (access->physical & ~SIM_MASK(12)) | (address & SIM_MASK(12))
			       : ibs->reg[IBS_FETCH_PHYSICAL],
	};

	if ((ctl & FETCH_L3_ONLY) && !(status & FETCH_L3_MISS)) {
		ibs->fetch_count = amd_bits_if(ctl & FETCH_RANDOM,
					       sim_random(a->core) % RANDOM_LIMIT_FILTERED);
		return;
	}
	ibs->reg[IBS_FETCH_EXTENSION] = amd_bits_if(access && access->tlb_miss, WALK_CYCLES);
	if (a->traits & AMD_718)
		ibs->reg[IBS_OP_DATA2] = vary_bits(a->core) & 0x37;
	ibs_publish(a, sample, IBS_FETCH_CTL, IBS_FETCH_PHYSICAL);
}

bool ibs_fetch_is_counting(struct amd *a)
{
	const uint64_t ctl = amd_faulty(a, SITE_FETCH_CTL, a->ibs.reg[IBS_FETCH_CTL]);

	return (ctl & (FETCH_EN | FETCH_VALID)) == FETCH_EN && SIM_FIELD(ctl, 15, 0) &&
	       (a->ibs.has & IBS_HAS_FETCH);
}

static void fetch(struct amd *a, uint64_t address, bool aborted)
{
	const uint64_t ctl = amd_faulty(a, SITE_FETCH_CTL, a->ibs.reg[IBS_FETCH_CTL]);
	const uint64_t period = amd_faulty(a, SITE_FETCH_PERIOD, SIM_FIELD(ctl, 15, 0) << 4);
	const struct access *access = aborted ? NULL : read_code(a, address);

	if (!ibs_fetch_is_counting(a))
		return;
	if (a->ibs.fetch_count >= period)
		take_sample(a, ctl, address, access);
	else
		a->ibs.fetch_count++;
}

void ibs_fetch_retire(struct amd *a, const struct retired *r)
{
	const struct x86_step *step = r->step;
	const struct x86_insn *insn = step->insn;
	const uint64_t block = a->traits & AMD_ZEN ? 64 : 32, ip = step->before.cs_base + step->ip;
	struct ibs *ibs = &a->ibs;

	if (!ibs->next_fetch) {
		fetch(a, vary_one_in(a->core, 4) ? ip - ip % block : ip, false);
		ibs->next_fetch = ip - ip % block + block;
	}
	if (ip + insn->length > ibs->next_fetch) {
		fetch(a, ibs->next_fetch, false);
		ibs->next_fetch += block;
	}
	/* Before a misprediction is found, the other path is fetched. */
	if ((r->raised & EV_MISPREDICT) && vary_one_in(a->core, 2))
		fetch(a, amd_wrong_path(step), true);
	if (step->next != step->ip + insn->length && !step->unfinished)
		ibs->next_fetch = 0;
	if (!(insn->flags & (X86_LOADS | X86_STORES | X86_PREFETCHES)))
		memory_step(&ibs->code, step); /* for its flushes */
}
