/* Tries the steps of recover.h in every order, going on from the most promising reading. */
#include "host/cli/report/recover.h"

#include "host/cli/report/scan.h"
#include "host/cli/report/tapline.h"

#define READINGS_MAX 400
#define BYTES_MAX ((size_t)64 << 20) /* of all readings together */

/*
 * A prefix may be added both before and after wrapping, so that step is listed twice. Unwrapping
 * makes many guesses, so it is tried on a reading only after what the other steps make of it.
 */
static void (*const steps[])(const GString *, struct recovery *) = {
	undo_doubling, undo_margins, undo_margins, undo_escapes, undo_wrapping,
};

#define STEP_UNWRAP (G_N_ELEMENTS(steps) - 1)

struct score {
	guint64 intact, damaged;
	bool failed;
	size_t landmarks; /* lines that can only be a report's, in the fullest damaged boot */
};

struct reading {
	GString *lines;
	unsigned int steps_taken; /* a bit each */
	bool only_unwrapping_left;
	struct score score;
};

struct recovery {
	const GString *earlier;
	GArray *queue; /* readings with steps still to be tried */
	GHashTable *seen;
	size_t bytes;
	unsigned int steps_taken; /* to the readings now being offered */
	const GString *best;
	struct score best_score;
};

static size_t count_landmarks(const struct boot *boot)
{
	size_t count = boot->opened, size = 0;
	const char *text = NULL;

	while (next_line(boot->text, &text, &size)) {
		struct tap_line line = tap_line_find(text, size);

		count += tap_line_is_ours(&line);
	}
	return count;
}

static void score_boot(void *context, const struct boot *boot)
{
	struct score *score = context;

	score->intact += boot->verified;
	score->damaged += !boot->verified;
	score->failed |= boot->outcome == OUTCOME_FAIL;
	if (!boot->verified)
		score->landmarks = MAX(score->landmarks, count_landmarks(boot));
}

static struct score score_of(const GString *lines, const GString *earlier)
{
	struct scan *scan = scan_new();
	struct score score = { 0 };

	scan->on_boot = score_boot;
	scan->context = &score;
	g_string_assign(scan->last_intact, earlier->str);
	scan_lines(scan, lines);
	scan_end(scan);
	score.intact += scan->repeated_tails;
	scan_free(scan);
	return score;
}

static bool is_better(struct score a, struct score b)
{
	if (a.intact != b.intact)
		return a.intact > b.intact;
	return a.failed != b.failed ? a.failed : a.landmarks > b.landmarks;
}

/* The first reading may have overlooked a report altogether, so it never ends the search. */
bool recovery_is_over(const struct recovery *s)
{
	guint readings = g_hash_table_size(s->seen);

	return (s->best_score.intact && !s->best_score.damaged && readings > 1) ||
	       readings >= READINGS_MAX || s->bytes > BYTES_MAX;
}

void recovery_offer(struct recovery *s, GString *lines)
{
	struct reading reading = { .lines = lines, .steps_taken = s->steps_taken };

	if (g_hash_table_contains(s->seen, reading.lines)) {
		string_free(reading.lines);
		return;
	}
	s->bytes += reading.lines->len;
	g_hash_table_add(s->seen, reading.lines);
	reading.score = score_of(reading.lines, s->earlier);
	g_array_append_val(s->queue, reading);
	if (!s->best || is_better(reading.score, s->best_score)) {
		s->best = reading.lines;
		s->best_score = reading.score;
	}
}

/* A step that was right has removed something from most lines, so each must save a fiftieth. */
static size_t weight(const struct reading *r)
{
	return r->lines->len * (50 + (size_t)__builtin_popcount(r->steps_taken));
}

static bool is_more_promising(const struct reading *a, const struct reading *b)
{
	return is_better(a->score, b->score) ||
	       (!is_better(b->score, a->score) && weight(a) < weight(b));
}

static struct reading take_most_promising(GArray *queue)
{
	struct reading *readings = (struct reading *)queue->data, taken;
	guint best = 0;

	for (guint i = 1; i < queue->len; i++) {
		if (is_more_promising(&readings[i], &readings[best]))
			best = i;
	}
	taken = readings[best];
	g_array_remove_index(queue, best);
	return taken;
}

static void try_step(struct recovery *s, const struct reading *from, unsigned int step)
{
	s->steps_taken = from->steps_taken | 1U << step;
	if (s->steps_taken != from->steps_taken && !recovery_is_over(s))
		steps[step](from->lines, s);
}

static void try_steps(struct recovery *s, struct reading from)
{
	if (from.only_unwrapping_left) {
		try_step(s, &from, STEP_UNWRAP);
		return;
	}
	from.only_unwrapping_left = true;
	g_array_append_val(s->queue, from);
	for (unsigned int step = 0; step < STEP_UNWRAP; step++)
		try_step(s, &from, step);
}

GString *recover(const GString *lines, const GString *earlier)
{
	g_autoptr(GArray) queue = g_array_new(FALSE, FALSE, sizeof(struct reading));
	g_autoptr(GHashTable) seen = g_hash_table_new_full(
		(GHashFunc)g_string_hash, (GEqualFunc)g_string_equal, string_free, NULL);
	struct recovery s = { .earlier = earlier, .queue = queue, .seen = seen };

	recovery_offer(&s, g_string_new(lines->str));
	while (queue->len && !recovery_is_over(&s))
		try_steps(&s, take_most_promising(queue));
	return g_string_new(s.best->str);
}
