/*
 * Verification of PEBS records beside memcpy of the same buffer. The records are stores with the
 * groups that the soak chooses, taken from this processor by single-stepping.
 */
#include <glib.h>
#include <stdio.h>
#include <time.h>

#include "tests/support/pebs_native.h"

#define TARGET 3.0
#define PERIOD 2 /* it has no bearing on the time, and stepping is slow */
#define STORES_AN_ITERATION 13
#define BYTES_A_TRIAL MIB(32)
#define TRIALS 15

static double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void verify(const struct native *n, u8 *copy)
{
	struct pebs_summary summary;
	struct mismatch mismatch;

	(void)copy;
	if (!pebs_verify(&n->expected, n->bytes, n->size, &summary, &mismatch))
		g_error("record %llu: %s", summary.records, mismatch.what);
}

static void copy_all(const struct native *n, u8 *copy)
{
	memcpy(copy, n->bytes, n->size);
	__asm__ volatile("" : : "r"(copy) : "memory");
}

static double seconds_for(void (*work)(const struct native *, u8 *), const struct native *n,
			  u8 *copy)
{
	size_t passes = BYTES_A_TRIAL / n->size + 1;
	double start = cpu_seconds();

	for (size_t i = 0; i < passes; i++)
		work(n, copy);
	return (cpu_seconds() - start) / (double)passes;
}

static void measure(unsigned format, u32 more, size_t size)
{
	static const char *const names[] = { "", " XMM", " LBR", " XMM LBR" };
	const u32 groups = PEBS_MEMORY | PEBS_REGS | more;
	size_t records = size / pebs_record_size(format, groups, NATIVE_LBR_ENTRIES, 0);
	struct native *n = native_sample(
		loop_run, &(struct native_plan){
				  .loop = &loop_near,
				  .format = format,
				  .groups = groups,
				  .kind = LOOP_STORES,
				  .period = PERIOD,
				  .iterations = (u32)(records * PERIOD / STORES_AN_ITERATION) });
	g_autofree u8 *copy = g_malloc(n->size);
	double ours = G_MAXDOUBLE, peer = G_MAXDOUBLE;

	records = n->size / n->record_size;
	for (unsigned trial = 0; trial < TRIALS; trial++) {
		double one = seconds_for(verify, n, copy), other = seconds_for(copy_all, n, copy);

		ours = MIN(ours, one);
		peer = MIN(peer, other);
	}
	printf("PEBS verification, format %2u%-9s %4zu KiB  %5.1f ns/record  memcpy %5.1f ns/record  %.2fx  at most %.0fx  %s\n",
	       format, names[more / PEBS_XMM], size / KIB(1), 1e9 * ours / (double)records,
	       1e9 * peer / (double)records, ours / peer, TARGET,
	       ours / peer <= TARGET ? "met" : "MISSED");
	native_free(n);
}

int main(void)
{
	const size_t round = KIB(104); /* of the soak */

	for (unsigned format = 0; format < PEBS_FORMAT_ADAPTIVE; format++)
		measure(format, 0, round);
	for (u32 more = 0; more <= (PEBS_XMM | PEBS_LBR); more += PEBS_XMM) {
		measure(PEBS_FORMAT_ADAPTIVE, more, round);
		measure(PEBS_FORMAT_ARCH, more, round);
	}
	measure(PEBS_FORMAT_ADAPTIVE, 0, MIB(2));
	return 0;
}
