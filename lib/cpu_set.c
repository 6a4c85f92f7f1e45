#include "lib/cpu_set.h"
#include "lib/platform.h"

/* A check takes milliseconds, but emulated CPUs share one clock, and an SMI can stop them all. */
#define TIMEOUT_SECONDS(cpus) (5 + (cpus) / 2)

static struct member *by_index[MAX_CPUS]; /* NULL where a CPU was not chosen */

static void work(u32 index)
{
	struct member *m = by_index[index];

	if (!m || m->status != MEMBER_CALLED)
		return;
	m->status = MEMBER_WORKING;
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (m->check.desc)
		attempt(&m->check, m->role);
	else
		platform_cpu_identify(&m->cpu);
	if (m->role == ROLE_RUN && m->check.link)
		m->check.link->finished = true;
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	m->status = MEMBER_IDLE;
}

static u32 timeout(const struct crew *crew)
{
	return crew->settings->timeout ? (u32)crew->settings->timeout
				       : TIMEOUT_SECONDS(crew->count);
}

static bool is_other(const struct member *m)
{
	return m->cpu.index != 0;
}

static void call(struct member *m, const struct check_desc *desc, enum role role, u64 round)
{
	u64 seed = m->check.settings->seed;

	seed = random_next(&seed) + m->cpu.index;
	seed = random_next(&seed) + round;
	m->check.seed = random_next(&seed);
	m->check.round = round;
	m->check.desc = desc;
	m->check.link = NULL;
	m->check.state = role == ROLE_PARTNER || role == ROLE_PROBE ? &m->spare : &m->state;
	m->role = role;
	m->status = MEMBER_CALLED;
}

/* Starts the other CPUs that were called, if any. Returns whether all came back. */
static bool dispatch(const struct crew *crew)
{
	bool any = false, all_back = true;

	for (u32 i = 0; i < crew->count; i++)
		any |= is_other(crew->members[i]) && crew->members[i]->status == MEMBER_CALLED;
	if (!any)
		return true;
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	platform_run_others(work, timeout(crew));
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (u32 i = 0; i < crew->count; i++)
		all_back &= crew->members[i]->lost || crew->members[i]->status == MEMBER_IDLE;
	return all_back;
}

static void retire_silent(const struct crew *crew)
{
	for (u32 i = 0; i < crew->count; i++) {
		struct member *m = crew->members[i];

		if (m->lost || m->status == MEMBER_IDLE)
			continue;
		m->lost = true;
		m->status = MEMBER_IDLE;
		platform_cpu_retire(m->cpu.index);
	}
}

/* Fails the check on each CPU that did not come back, then sees whether it can go on. */
static void recover(const struct crew *crew)
{
	for (u32 i = 0; i < crew->count; i++) {
		struct member *m = crew->members[i];
		struct result *result = &m->state.result;

		if (m->lost || m->status == MEMBER_IDLE)
			continue;
		result_clear(result);
		result->verdict = VERDICT_FAIL;
		text_add(&result->details, "what: the CPU hung: it %s within %u s\n",
			 m->status == MEMBER_CALLED ? "did not start" : "did not finish",
			 timeout(crew));
		if (m->status == MEMBER_WORKING && m->state.case_name[0])
			text_add(&result->details, "context: it was at: %.95s\n",
				 m->state.case_name);
		m->judged = true;
		call(m, m->check.desc, ROLE_PROBE, 0);
	}
	dispatch(crew);
	retire_silent(crew);
}

static struct member *new_member(const struct settings *settings, u32 index)
{
	struct member *m = platform_alloc(sizeof(*m));
	u8 *arena = m ? platform_alloc(CHECK_ARENA_SIZE) : NULL;

	if (!arena)
		return NULL;
	memset(m, 0, sizeof(*m));
	m->cpu.index = index;
	m->check.cpu = &m->cpu;
	m->check.settings = settings;
	m->state.arena = m->spare.arena = arena;
	m->result = &m->state.result;
	return platform_cpu_prepare(&m->cpu) ? m : NULL;
}

static void find_types(const struct crew *crew)
{
	for (u32 i = 0; i < crew->count; i++) {
		struct member *m = crew->members[i];

		for (u32 j = 0; !m->lost && !m->type; j++) {
			const struct member *other = crew->members[j];

			if ((other == m || other->type == other) &&
			    other->cpu.caps == m->cpu.caps &&
			    !strcmp(other->cpu.name, m->cpu.name) &&
			    !strcmp(other->cpu.features, m->cpu.features))
				m->type = other;
		}
	}
}

static bool is_lost(const struct member *m, const void *unused)
{
	(void)unused;
	return m->lost;
}

static void run_boot(const struct crew *crew)
{
	if (crew->count && !is_other(crew->members[0]) && crew->members[0]->status == MEMBER_CALLED)
		platform_run_boot(work);
}

void crew_start(struct crew *crew, const struct settings *settings, bool boot_only)
{
	struct text trouble = TEXT(crew->trouble);
	u32 next = 0;

	crew->settings = settings;
	crew->count = 0;
	for (u32 index = 0; index < platform_cpu_count(); index++) {
		by_index[index] = NULL;
		if (!settings_has_cpu(settings, index) || (boot_only && index) || trouble.length)
			continue;
		by_index[index] = new_member(settings, index);
		if (by_index[index])
			crew->members[crew->count++] = by_index[index];
		else
			text_add(&trouble, "no memory for CPU %u and those after it", index);
	}
	if (crew->count && !is_other(crew->members[0]))
		call(crew->members[0], NULL, ROLE_RUN, 0);
	run_boot(crew);
	for (u32 i = 0; i < crew->count; i++)
		if (is_other(crew->members[i]))
			call(crew->members[i], NULL, ROLE_RUN, 0);
	if (!dispatch(crew)) {
		retire_silent(crew);
		text_add(&trouble, "%sthese CPUs did not start: ", trouble.length ? "; " : "");
		crew_list(crew, &next, is_lost, NULL, &trouble);
	}
	find_types(crew);
}

static u64 missing(const struct member *m, const struct check_desc *desc)
{
	u64 caps = desc->needs & ~m->cpu.caps;

	return caps & -caps;
}

bool crew_can_run(const struct crew *crew, const struct check_desc *desc)
{
	for (u32 i = 0; i < crew->count; i++)
		if (!crew->members[i]->lost && !missing(crew->members[i], desc))
			return true;
	return false;
}

static void skip(struct member *m, const char *why)
{
	result_clear(m->result);

	struct text reason = TEXT(m->result->reason);

	text_add(&reason, "%s", why);
	m->result->verdict = VERDICT_SKIP;
	m->judged = true;
}

static bool is_waiting(const struct member *m)
{
	return !m->lost && !m->judged;
}

/* The first CPU after this one that is free to be its partner, or NULL. */
static struct member *free_partner(const struct crew *crew, u32 of)
{
	for (u32 step = 1; step < crew->count; step++) {
		struct member *m = crew->members[(of + step) % crew->count];

		if (is_other(m) && !m->lost && m->status == MEMBER_IDLE)
			return m;
	}
	return NULL;
}

/* Calls as many of the waiting CPUs as may run together. Returns false if there are none. */
static bool call_batch(const struct crew *crew, const struct check_desc *desc, enum role role,
		       u64 round)
{
	bool paired = desc->partner && role == ROLE_RUN, any = false, turn_taken = false;
	u32 turn = 0; /* the thread of each core whose turn it is */

	for (u32 i = 0; i < crew->count; i++) {
		struct member *m = crew->members[i], *partner;

		if (!is_other(m) || !is_waiting(m) || m->status != MEMBER_IDLE)
			continue;
		if (desc->core_alone && desc->core_alone(&m->cpu)) {
			if (turn_taken && m->cpu.thread != turn)
				continue;
			turn = m->cpu.thread;
			turn_taken = true;
		}
		partner = paired ? free_partner(crew, i) : NULL;
		if (paired && !partner)
			continue;
		call(m, desc, role, round);
		m->judged = any = true;
		if (partner) {
			call(partner, desc, ROLE_PARTNER, round);
			memset(&m->link, 0, sizeof(m->link));
			m->check.link = partner->check.link = &m->link;
		}
	}
	return any;
}

void crew_run(struct crew *crew, const struct check_desc *desc, enum role role, u64 round)
{
	for (u32 i = 0; i < crew->count; i++) {
		struct member *m = crew->members[i];

		m->judged = false;
		memset(m->check.tally, 0, sizeof(m->check.tally));
		if (!m->lost && missing(m, desc))
			skip(m, platform_missing(&m->cpu, missing(m, desc)));
	}
	while (call_batch(crew, desc, role, round))
		if (!dispatch(crew))
			recover(crew);
	for (u32 i = 0; i < crew->count; i++) {
		struct member *m = crew->members[i];

		if (!is_waiting(m))
			continue;
		if (desc->partner && role == ROLE_RUN) {
			skip(m, "needs a pair of CPUs other than the boot CPU");
			continue;
		}
		call(m, desc, role, round);
		m->judged = true;
		run_boot(crew);
	}
}

void crew_list(const struct crew *crew, u32 *next, member_test *chosen, const void *arg,
	       struct text *list)
{
	const char *comma = "";

	for (; *next < crew->count; ++*next) {
		if (!chosen(crew->members[*next], arg))
			continue;
		if (list->size - list->length <= sizeof(",1023-1023"))
			return;

		u32 first = crew->members[*next]->cpu.index, last = first;

		while (*next + 1 < crew->count && crew->members[*next + 1]->cpu.index == last + 1 &&
		       chosen(crew->members[*next + 1], arg))
			last++, ++*next;
		text_add(list, "%s%u", comma, first);
		if (last > first)
			text_add(list, "-%u", last);
		comma = ",";
	}
}
