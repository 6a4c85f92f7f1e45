/* The maze's verifier: it accepts every legal trace, and no trace with one packet wrong. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>

#include "tests/support/maze_trace.h"

static const struct maze_style styles[] = {
	{ "plain", .ctl = 0 },
	{ "rare PSBs", .ctl = FIELD_PUT(RTIT_CTL_PSB_FREQ, 5) },
	{ "DisRETC", .ctl = RTIT_CTL_DIS_RETC, .pads = true },
	{ "deferred", .long_tnts = true, .untidy = 40 },
	{ "untidy", .pads = true, .untidy = 4 },
	{ "timed", .ctl = RTIT_CTL_MTC_EN | RTIT_CTL_CYC_EN, .untidy = 30 },
	{ "DisTNT", .ctl = RTIT_CTL_DIS_TNT, .untidy = 8 },
	{ "DisTNT and DisRETC", .ctl = RTIT_CTL_DIS_TNT | RTIT_CTL_DIS_RETC },
};

static struct matcher fast, slow;

static struct packet_reader reader_of(const struct maze_trace *trace)
{
	struct packet_reader r;

	reader_init(&r, trace->bytes, trace->size);
	return r;
}

/* Both verifiers must give the same verdict. */
static bool verify(const struct maze_trace *trace)
{
	bool passed = maze_trace_verify(&fast, trace, reader_of(trace), true);

	assert_int_equal(maze_trace_verify(&slow, trace, reader_of(trace), false), passed);
	if (passed) {
		assert_int_equal(fast.branches, slow.branches);
		assert_int_equal(fast.compressed_returns, slow.compressed_returns);
	}
	return passed;
}

static void plans_go_deep_and_come_back(void **state)
{
	static u64 script[1001];

	(void)state;
	for (size_t steps = 0; steps < COUNT(script); steps += 1 + steps / 4) {
		int depth = 0, deepest = 0;

		maze_plan(script, steps, steps);
		for (size_t i = 0; i < steps; i++) {
			u64 move = script[i] % MOVES;

			assert_true(script[i] < MAZE_EXIT);
			depth += move == MOVE_RETURN ? -1 : move != MOVE_JUMP;
			assert_in_range(depth, 0, MAZE_MAX_DEPTH);
			deepest = MAX(deepest, depth);
		}
		assert_int_equal(depth, 0);
		assert_int_equal(script[steps], MAZE_EXIT);
		assert_true(steps < 256 || deepest > RETURN_STACK_DEPTH);
		maze_run(script); /* which crashes unless its calls and returns pair up */
	}
}

static void legal_traces_pass(void **state)
{
	(void)state;
	for (u64 seed = 0; seed < 3 * COUNT(styles); seed++) {
		struct maze_trace trace = maze_trace_new(&styles[seed / 3], 700 * (seed % 3), seed);
		struct stream counted;

		if (!verify(&trace))
			fail_msg("%s: offset %zu: %s", styles[seed / 3].name, fast.mismatch.offset,
				 fast.mismatch.what);
		assert_int_equal(fast.branches, trace.branches);
		assert_true(stream_check(&counted, &trace.facts, reader_of(&trace)));
		assert_memory_equal(fast.stream.count, counted.count, sizeof(counted.count));
		assert_int_equal(fast.stream.tnt_bits, counted.tnt_bits);
		maze_trace_free(&trace);
	}
}

static void a_trace_in_pieces_passes(void **state)
{
	struct maze_trace trace = maze_trace_new(&styles[3], 600, 1);

	(void)state;
	for (size_t cut = 1; cut < trace.size - 5; cut += 211) {
		const struct byte_span spans[] = { { trace.bytes, cut },
						   { trace.bytes + cut, 5 },
						   { trace.bytes + cut + 5,
						     trace.size - cut - 5 } };
		struct packet_reader r;

		reader_init_spans(&r, spans, COUNT(spans));
		assert_true(maze_trace_verify(&fast, &trace, r, true));
	}
	maze_trace_free(&trace);
}

enum harm {
	DROP,
	REPEAT,
	FLIP,
	HARMS,
};

static struct maze_trace harmed(struct maze_trace trace, const struct packet *p, enum harm harm,
				u64 choice)
{
	GByteArray *bytes = g_byte_array_new();
	size_t end = p->offset + p->size, bit;

	g_byte_array_append(bytes, trace.bytes, (guint)(harm == DROP ? p->offset : end));
	if (harm == REPEAT)
		g_byte_array_append(bytes, trace.bytes + p->offset, p->size);
	g_byte_array_append(bytes, trace.bytes + end, (guint)(trace.size - end));
	if (harm == FLIP) {
		if (p->kind == PKT_TNT)
			bit = (p->size == 1 ? 1 : 16) + choice % p->tnt.count;
		else
			bit = 8 + choice % (8U * p->size - 8);
		bytes->data[p->offset + bit / 8] ^= (u8)BIT(bit % 8);
	}
	trace.size = bytes->len;
	trace.bytes = g_byte_array_free(bytes, FALSE);
	return trace;
}

static void one_wrong_packet_fails(void **state)
{
	u64 seed = 1, tried = 0;

	(void)state;
	for (size_t i = 0; i < COUNT(styles); i++) {
		struct maze_trace trace = maze_trace_new(&styles[i], 280, i);
		struct packet_reader r = reader_of(&trace);
		/* With DisTNT alone, a RET whose TIP is lost looks compressed. */
		bool droppable = styles[i].ctl != RTIT_CTL_DIS_TNT;
		struct packet p;

		while (reader_find(&r, PKT_SET(PKT_TNT) | PKT_SET(PKT_TIP), &p)) {
			enum harm harm = (enum harm)(random_next(&seed) % (20 * HARMS));
			struct maze_trace wrong;

			if (harm >= HARMS || (harm == DROP && !droppable))
				continue;
			wrong = harmed(trace, &p, harm, random_next(&seed));
			if (verify(&wrong))
				fail_msg("%s: harm %d at %llu passes", styles[i].name, harm,
					 p.offset);
			if (harm == FLIP && droppable)
				assert_in_range(fast.mismatch.offset, p.offset - 16, p.offset + 16);
			g_free(wrong.bytes);
			tried++;
		}
		maze_trace_free(&trace);
	}
	assert_true(tried > 400);
}

static void assert_fails(const struct maze_trace *trace, const char *error)
{
	assert_false(verify(trace));
	if (!strstr(fast.mismatch.what, error))
		fail_msg("no '%s' in '%s'", error, fast.mismatch.what);
}

static void compression_that_is_not_allowed_fails(void **state)
{
	struct maze_trace trace = maze_trace_new(&styles[0], 300, 1);

	(void)state;
	trace.facts.ctl |= RTIT_CTL_DIS_RETC;
	assert_fails(&trace, "DisRETC is set");
	maze_trace_free(&trace);
}

static void a_tip_ahead_of_its_bits_fails(void **state)
{
	struct maze_trace trace = maze_trace_new(&styles[0], 100, 1);
	struct packet_reader r = reader_of(&trace);
	struct packet p;
	u8 tnt;

	(void)state;
	for (int i = 0; i < 50 || p.offset < 3 || trace.bytes[p.offset - 1] & 1; i++)
		assert_true(reader_find(&r, PKT_SET(PKT_TIP), &p));
	tnt = trace.bytes[p.offset - 1];
	memmove(trace.bytes + p.offset - 1, trace.bytes + p.offset, p.size);
	trace.bytes[p.offset - 1 + p.size] = tnt;
	assert_fails(&trace, "bits too early");
	maze_trace_free(&trace);
}

static void a_psb_with_the_wrong_ip_fails(void **state)
{
	struct maze_trace trace = maze_trace_new(&styles[0], 600, 1);
	struct packet_reader r = reader_of(&trace);
	struct packet p;

	(void)state;
	assert_true(reader_find(&r, PKT_SET(PKT_FUP), &p) && p.in_psb);
	trace.bytes[p.offset + 1] ^= 0x40;
	assert_fails(&trace, "the FUP of a PSB+");
	maze_trace_free(&trace);
}

static void a_cut_or_longer_trace_fails(void **state)
{
	struct maze_trace trace = maze_trace_new(&styles[0], 3, 1), wrong = trace;

	(void)state;
	for (wrong.size = 0; wrong.size < trace.size; wrong.size++)
		assert_false(verify(&wrong));
	trace.script[2] = MAZE_EXIT;
	trace.script[1] &= ~3ULL;
	trace.script[0] &= ~3ULL;
	assert_false(verify(&trace));
	maze_trace_free(&trace);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(plans_go_deep_and_come_back),
		cmocka_unit_test(legal_traces_pass),
		cmocka_unit_test(a_trace_in_pieces_passes),
		cmocka_unit_test(one_wrong_packet_fails),
		cmocka_unit_test(compression_that_is_not_allowed_fails),
		cmocka_unit_test(a_tip_ahead_of_its_bits_fails),
		cmocka_unit_test(a_psb_with_the_wrong_ip_fails),
		cmocka_unit_test(a_cut_or_longer_trace_fails),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
