#include "arch/x86/ibs/batch.h"
#include "arch/x86/workloads/single_ops.h"

#define MOST_RUNS (64 * BATCH_SIZE)

void ibs_batch_warm_start(struct ibs_batch *b)
{
	b->parts[0] = conditional_loop(b->kind == IBS_FETCH ? 24 : 10, ~0ULL);
	b->parts[1] = b->workload;
	b->workload = workload_sequence(b->parts, COUNT(b->parts));
	b->positions.first = b->positions.last / 2;
}

bool ibs_batch_run(struct ibs *ibs, struct ibs_batch *b)
{
	const u64 position = ibs_random(ibs, b->positions.first, b->positions.last);

	if (b->new_directions)
		b->workload.arg[2] = random_next(&ibs->random);
	return ibs_take(ibs, b->kind,
			b->kind == IBS_FETCH ? ibs_fetch_control(position, b->flags)
					     : ibs_op_control(position, b->flags | IBS_OP_BY_OPS),
			&b->workload);
}

void ibs_batch_take(struct ibs *ibs, struct ibs_batch *b)
{
	u64 taken = 0, runs = 0, samples = 0;

	if (!b->samples)
		b->samples = check_reserve(ibs->check, BATCH_SIZE * sizeof(*b->samples), 8);

	/* It gives up early if none at all comes. */
	while (taken < BATCH_SIZE && runs++ < (taken ? MOST_RUNS : MOST_RUNS / 8)) {
		if (!ibs_batch_run(ibs, b))
			continue;
		samples++;
		if (ibs->place.in_workload && b->wanted(ibs))
			b->samples[taken++] = ibs->sample;
	}
	REQUIRE_EQ(ibs->check, taken, BATCH_SIZE,
		   "the number of usable %s samples, after %llu runs gave %llu in all",
		   ibs_kind_name(b->kind), runs - 1, samples);
}

u64 ibs_batch_count(const struct ibs_batch *b, size_t member, u64 field, u64 least)
{
	u64 count = 0;

	for (size_t i = 0; i < BATCH_SIZE; i++)
		count += FIELD_GET(field, le64((const u8 *)&b->samples[i] + member)) >= least;
	return count;
}
