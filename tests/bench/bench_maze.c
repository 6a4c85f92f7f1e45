/*
 * Times the firmware's own verifier, with the planning of the maze, beside libipt's block decoder
 * and beside the maze itself. Prints a line for each kind of trace: its name, then nanoseconds a
 * branch for each of the three.
 */
#include <glib.h>
#include <intel-pt.h>
#include <stdio.h>
#include <time.h>

#include "tests/support/maze_trace.h"

#define STEPS 4096 /* as in a soak */
#define MAZES 24   /* each is new, so that no branch predictor learns it */
#define PSB_16K FIELD_PUT(RTIT_CTL_PSB_FREQ, 3)

static const struct maze_style styles[] = {
	{ "plain", .ctl = PSB_16K },
	{ "PADs,MTCs", .ctl = PSB_16K | RTIT_CTL_MTC_EN, .pads = true },
	{ "long-TNTs,deferred-TIPs", .ctl = PSB_16K, .long_tnts = true },
	{ "DisRETC,2K-PSBs", .ctl = RTIT_CTL_DIS_RETC },
	{ "every-CYC,MTCs", .ctl = PSB_16K | RTIT_CTL_MTC_EN | RTIT_CTL_CYC_EN },
};

static double nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* The section is cached and mapped, as libipt advises for speed. */
static struct pt_image *maze_image(struct pt_image_section_cache *cache, const char *path)
{
	size_t size = (uintptr_t)maze_end - maze_address(0);
	struct pt_image *image = pt_image_alloc(NULL);
	int section;

	if (!g_file_set_contents(path, (const char *)maze_end - size, (gssize)size, NULL))
		g_error("cannot write %s", path);
	pt_iscache_set_limit(cache, MIB(64));
	section = pt_iscache_add_file(cache, path, 0, size, maze_address(0));
	if (pt_image_add_cached(image, cache, section, NULL) < 0)
		g_error("libipt cannot load the maze");
	return image;
}

static void decode_blocks(const struct maze_trace *trace, struct pt_image *image)
{
	struct pt_config config = { sizeof(config), trace->bytes,
				    .end = trace->bytes + trace->size };
	struct pt_block_decoder *decoder = pt_blk_alloc_decoder(&config);
	struct pt_event event = { 0 };
	struct pt_block block;
	int status;

	pt_blk_set_image(decoder, image);
	for (status = pt_blk_sync_forward(decoder); status >= 0;)
		status = status & pts_event_pending ? pt_blk_event(decoder, &event, sizeof(event))
						    : pt_blk_next(decoder, &block, sizeof(block));
	if (status != -pte_eos || event.type != ptev_async_disabled)
		g_error("libipt does not follow the maze: %s", pt_errstr(pt_errcode(status)));
	pt_blk_free_decoder(decoder);
}

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static void measure(const struct maze_style *style, struct pt_image *image, u64 seed)
{
	static struct matcher matcher;
	double times[3][MAZES];

	for (size_t i = 0; i < MAZES; i++) {
		struct maze_trace trace = maze_trace_new(style, STEPS, seed + i);
		struct packet_reader r;
		double at[4] = { nanoseconds() };

		maze_plan(trace.script, STEPS, seed + i);
		reader_init(&r, trace.bytes, trace.size);
		if (!maze_trace_verify(&matcher, &trace, r, true))
			g_error("%s", matcher.mismatch.what);
		at[1] = nanoseconds();
		decode_blocks(&trace, image);
		at[2] = nanoseconds();
		maze_run(trace.script);
		at[3] = nanoseconds();
		for (size_t who = 0; who < 3; who++)
			times[who][i] = (at[who + 1] - at[who]) / (double)trace.branches;
		maze_trace_free(&trace);
	}
	printf("%s", style->name);
	for (size_t who = 0; who < 3; who++) {
		qsort(times[who], MAZES, sizeof(double), by_value);
		printf(" %.3f", times[who][MAZES / 2]);
	}
	printf("\n");
}

int main(int argc, char **argv)
{
	struct pt_image_section_cache *cache = pt_iscache_alloc(NULL);
	struct pt_image *image;

	if (argc != 2)
		g_error("usage: bench_maze SCRATCH-FILE");
	image = maze_image(cache, argv[1]);
	for (size_t i = 0; i < COUNT(styles); i++)
		measure(&styles[i], image, g_random_int());
	pt_image_free(image);
	pt_iscache_free(cache);
	return 0;
}
