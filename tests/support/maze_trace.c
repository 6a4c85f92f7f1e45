/* The packets come from libipt's encoder, and the flow from the maze's tables, not from maze.c. */
#include "tests/support/maze_trace.h"

#include <glib.h>
#include <intel-pt.h>

#define CR3 0x1000
#define BRANCH_CYCLES 11
#define MTC_CYCLES 600 /* MTCFreq 3 */

struct writer {
	const struct maze_style *style;
	struct pt_encoder *encoder;
	u64 random, written, psb_at, last_ip, branches;
	u64 bits, deferred[64];
	u8 bit_count, deferred_count, mtc;
	u64 cycles, mtc_cycles;
	unsigned calls;
};

static bool one_in(struct writer *w, unsigned n)
{
	return n && random_next(&w->random) % n == 0;
}

static void put(struct writer *w, struct pt_packet packet)
{
	int size = pt_enc_next(w->encoder, &packet);

	g_assert(size > 0);
	w->written += (u64)size;
}

static void put_cyc(struct writer *w)
{
	if (w->style->ctl & RTIT_CTL_CYC_EN && w->cycles)
		put(w, (struct pt_packet){ ppt_cyc, .payload.cyc.value = w->cycles });
	w->cycles = 0;
}

static void put_ip(struct writer *w, enum pt_packet_type type, u64 ip)
{
	u64 change = one_in(w, w->style->untidy) ? ~0ULL : ip ^ w->last_ip;
	enum pt_ip_compression form = change >> 48   ? pt_ipc_full
				      : change >> 32 ? pt_ipc_sext_48
				      : change >> 16 ? pt_ipc_update_32
						     : pt_ipc_update_16;

	if (w->style->pads && one_in(w, 3))
		for (u64 pads = random_next(&w->random) % 8 + 1; pads--;)
			put(w, (struct pt_packet){ .type = ppt_pad });
	put(w, (struct pt_packet){ type, .payload.ip = { form, ip } });
	w->last_ip = ip;
}

static void flush(struct writer *w)
{
	if (w->bit_count) {
		put_cyc(w);
		put(w, (struct pt_packet){ w->bit_count > 6 ? ppt_tnt_64 : ppt_tnt_8,
					   .payload.tnt = { w->bit_count, w->bits } });
	}
	for (unsigned i = 0; i < w->deferred_count; i++)
		put_ip(w, ppt_tip, w->deferred[i]);
	w->bits = w->bit_count = w->deferred_count = 0;
}

static void put_psb(struct writer *w, u64 ip)
{
	flush(w);
	w->psb_at = w->written;
	w->last_ip = w->calls = 0;
	put(w, (struct pt_packet){ .type = ppt_psb });
	put(w, (struct pt_packet){ ppt_pip, .payload.pip.cr3 = CR3 });
	put(w, (struct pt_packet){ ppt_cbr, .payload.cbr.ratio = 30 });
	put(w, (struct pt_packet){ ppt_mode, .payload.mode = { pt_mol_exec, .bits.exec.csl = 1 } });
	if (ip)
		put_ip(w, ppt_fup, ip);
	put(w, (struct pt_packet){ .type = ppt_psbend });
}

/* Time passes until the branch at that place. */
static void reach(struct writer *w, u16 at)
{
	w->cycles += BRANCH_CYCLES;
	w->mtc_cycles += BRANCH_CYCLES;
	if (w->style->ctl & RTIT_CTL_MTC_EN && w->mtc_cycles >= MTC_CYCLES) {
		flush(w);
		put_cyc(w);
		put(w, (struct pt_packet){ ppt_mtc, .payload.mtc.ctc = w->mtc++ });
		w->mtc_cycles -= MTC_CYCLES;
	}
	if (w->written - w->psb_at >= KIB(2) << FIELD_GET(RTIT_CTL_PSB_FREQ, w->style->ctl))
		put_psb(w, maze_address(at));
}

static void put_bit(struct writer *w, u64 taken)
{
	if (w->style->ctl & RTIT_CTL_DIS_TNT)
		return;
	w->branches++;
	w->bits = w->bits << 1 | taken;
	if (++w->bit_count == (w->style->long_tnts ? 47 : 6) || one_in(w, w->style->untidy))
		flush(w);
}

static void put_target(struct writer *w, u16 to, bool may_defer)
{
	w->branches++;
	if (may_defer && w->style->long_tnts && w->bit_count) {
		w->deferred[w->deferred_count++] = maze_address(to);
		return;
	}
	flush(w);
	put_cyc(w);
	put_ip(w, ppt_tip, maze_address(to));
}

static void put_return(struct writer *w, u16 to)
{
	if (w->calls && !(w->style->ctl & RTIT_CTL_DIS_RETC) && !one_in(w, w->style->untidy))
		put_bit(w, 1);
	else
		put_target(w, to, false);
	w->calls -= w->calls > 0;
}

static void put_steps(struct writer *w, const u64 *script)
{
	u16 stack[MAZE_MAX_DEPTH] = { 0 };
	size_t depth = 0;

	for (; *script != MAZE_EXIT; script++) {
		const struct maze_corridor *c = &maze_corridors[maze_door(*script) / MAZE_DOORS];
		u64 move = *script % MOVES;

		for (size_t gate = maze_door(*script) % MAZE_DOORS; gate <= MAZE_GATES; gate++) {
			reach(w, c->gates[gate].at);
			put_bit(w, *script >> (MAZE_GATES + 1 - gate) & 1);
		}
		reach(w, c->forks[move / 2].at);
		put_bit(w, move % 2);
		reach(w, c->move[move]);
		if (move == MOVE_RETURN) {
			g_assert(depth);
			put_return(w, stack[--depth]);
			reach(w, stack[depth]);
		} else if (move != MOVE_JUMP) {
			stack[depth++] = c->back[move == MOVE_NEST];
			w->calls = MIN(w->calls + 1, 64);
			if (move == MOVE_NEST)
				reach(w, c->nest);
		}
		put_target(w, maze_doors[maze_door(script[1])], true);
	}
	g_assert(!depth);
}

struct maze_trace maze_trace_new(const struct maze_style *style, size_t steps, u64 seed)
{
	size_t room = (steps + 8) * 4 * MAZE_STEP_BYTES;
	struct maze_trace trace = {
		.script = g_new(u64, steps + 1),
		.bytes = g_malloc(room),
		.facts = { style->ctl | RTIT_CTL_TRACE_EN | RTIT_CTL_OS | RTIT_CTL_BRANCH_EN,
			   .cr3 = CR3, .only_64bit = true, .from_start = true, .to_end = true },
	};
	struct pt_config config = { sizeof(config), trace.bytes, .end = trace.bytes + room };
	struct writer w = { style, pt_alloc_encoder(&config), .random = seed };

	maze_plan(trace.script, steps, seed);
	put_psb(&w, 0);
	put_ip(&w, ppt_tip_pge, maze_address(0));
	put_target(&w, maze_doors[maze_door(trace.script[0])], true);
	put_steps(&w, trace.script);
	flush(&w);
	put_ip(&w, ppt_fup, (uintptr_t)maze_leaving);
	put(&w, (struct pt_packet){ .type = ppt_tip_pgd });
	pt_free_encoder(w.encoder);
	trace.size = w.written;
	trace.bytes = g_realloc(trace.bytes, trace.size);
	trace.branches = w.branches;
	return trace;
}

void maze_trace_free(struct maze_trace *trace)
{
	g_free(trace->script);
	g_free(trace->bytes);
}

bool maze_trace_verify(struct matcher *m, const struct maze_trace *trace, struct packet_reader r,
		       bool fast)
{
	const struct match_config config = { trace->facts, .cr3 = CR3 };
	const struct workload w = maze_workload(trace->script);
	struct history *h = &m->history;

	match_begin(m, &config, r);
	if (!fast) {
		h->take_maze_steps = NULL;
		h->take_outcomes = NULL;
	}
	HISTORY_ADD(h, OP_WRMSR, maze_address(0) - 2, maze_address(0), .detail = MSR_RTIT_CTL,
		    .value = RTIT_CTL_TRACE_EN);
	w.replay(&w, h);
	HISTORY_ADD(h, OP_WRMSR, maze_leaving, maze_leaving, .detail = MSR_RTIT_CTL);
	return match_end(m);
}
