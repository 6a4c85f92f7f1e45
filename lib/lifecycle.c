/* The life of a check: start, memory, retries, stopping from any depth, and clean-up. */
#include "lib/lifecycle.h"
#include "lib/platform.h"

static void *reserve(struct check *t, struct arena *arena, size_t size, size_t align)
{
	uintptr_t base = (uintptr_t)arena->base, step = MAX(align, 16);
	size_t start = ALIGN_UP(base + arena->used, step) - base;

	if (start > arena->size || size > arena->size - start)
		ABORT(t, "the check broke: no room for %zu more bytes", size);
	arena->used = start + size;
	return arena->base + start;
}

void *check_reserve(struct check *t, size_t size, size_t align)
{
	return reserve(t, &t->state->arena, size, align);
}

void *check_reserve_high(struct check *t, size_t size, size_t align)
{
	return reserve(t, &t->state->high, size, align);
}

void *check_alloc(struct check *t, size_t size, size_t align)
{
	return memset(check_reserve(t, size, align), 0, size);
}

void check_defer(struct check *t, void (*undo)(struct check *t, void *arg), void *arg)
{
	struct check_state *s = t->state;

	if (s->deferred_count == DEFERRED_MAX)
		ABORT(t, "the check broke: too much deferred clean-up");
	s->deferred[s->deferred_count++] = (struct deferred){ undo, arg };
}

void check_stop(struct check *t)
{
	__builtin_longjmp(t->state->stop, 1);
}

bool check_retry(struct check *t, unsigned *tries, const char *evidence)
{
	struct result *result = &t->state->result;

	if (!evidence)
		return false;

	struct text last = TEXT(result->evidence);

	text_add(&last, "%s", evidence);
	if (++*tries >= CHECK_TRIES)
		INCONCLUSIVE(t, "disturbed on all %d tries: %s", CHECK_TRIES, evidence);
	result->retries++;
	return true;
}

void check_restart(struct check *t, const char *evidence)
{
	if (!check_failed(t)) {
		check_retry(t, &t->state->restarts, evidence);
		t->state->restart = true;
	}
	check_stop(t);
}

static __attribute__((noinline)) void until_stopped(struct check *t,
						    void (*function)(struct check *))
{
	if (!__builtin_setjmp(t->state->stop))
		function(t);
}

static void enter_and_play(struct check *t)
{
	platform_check_enter(t);
	if (t->desc->vet && t->state->vetted)
		t->desc->vet(t);
	if (t->state->part)
		t->state->part(t);
}

static void clean_up(struct check *t)
{
	struct check_state *s = t->state;

	while (s->deferred_count) {
		struct deferred *d = &s->deferred[--s->deferred_count];

		d->undo(t, d->arg);
	}
}

static void forget_context(struct check *t)
{
	t->step = NULL;
	t->state->case_name[0] = '\0';
	t->state->explain = NULL;
}

static void try_once(struct check *t)
{
	struct check_state *s = t->state;

	t->assertions = 0;
	s->arena.used = s->high.used = 0;
	s->deferred_count = 0;
	s->restart = false;
	s->result.verdict = VERDICT_PASS;
	s->result.unsafe = false;
	s->result.measured = TEXT(s->result.measured_data);
	s->result.left_out = TEXT(s->result.left_out_data);
	s->result.kept.data = NULL;
	forget_context(t);

	until_stopped(t, enter_and_play);
	forget_context(t);
	until_stopped(t, platform_check_quiesce);
	while (s->deferred_count) /* one that faults does not cancel the rest */
		until_stopped(t, clean_up);
	until_stopped(t, platform_check_leave);
}

void check_play_part(struct check *t, void (*part)(struct check *t))
{
	struct check_state *s = t->state;

	s->part = part;
	s->restarts = 0;
	do
		try_once(t);
	while (s->restart && !check_failed(t));
	if (part && s->vetted && s->result.verdict == VERDICT_PASS && !t->assertions)
		FAIL(t, "the check broke: it asserted nothing");
}

void check_play(struct check *t, enum role role)
{
	const struct check_desc *desc = t->desc;
	struct check_state *s = t->state;

	result_clear(&s->result);
	memset(t->verified, 0, sizeof(t->verified));
	s->arena.size = CHECK_ARENA_SIZE;
	s->vetted = role == ROLE_RUN || role == ROLE_VET;
	if (role != ROLE_RUN)
		check_play_part(t, role == ROLE_PARTNER ? desc->partner : NULL);
	else if (desc->run)
		check_play_part(t, desc->run);
	if (role == ROLE_RUN && desc->scenarios && !check_failed(t))
		scenario_play_batch(t);
}
