#include "lib/cpu_set.h"
#include "lib/platform.h"

/* A check takes milliseconds, but emulated CPUs share one clock, and an SMI can stop them all. */
#define TIMEOUT_SECONDS(cpus) (5 + (cpus) / 2)

static struct cpu_slot *by_index[MAX_CPUS]; /* NULL where a CPU was not chosen */

static void work(u32 index)
{
	struct cpu_slot *m = by_index[index];

	if (!m || m->status != SLOT_CALLED)
		return;
	m->status = SLOT_WORKING;
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (m->check.desc)
		check_play(&m->check, m->role);
	else
		platform_cpu_identify(&m->cpu);
	if (m->role == ROLE_RUN && m->check.link)
		m->check.link->finished = true;
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	m->status = SLOT_IDLE;
}

static u32 timeout(const struct cpu_set *cpus)
{
	return cpus->settings->timeout ? (u32)cpus->settings->timeout
				       : TIMEOUT_SECONDS(cpus->count);
}

static bool is_other(const struct cpu_slot *m)
{
	return m->cpu.index != 0;
}

static void call(struct cpu_slot *m, const struct check_desc *desc, enum role role, u64 round)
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
	m->status = SLOT_CALLED;
}

/* Starts the other CPUs that were called, if any. Returns whether all came back. */
static bool dispatch(const struct cpu_set *cpus)
{
	bool any = false, all_back = true;

	for (u32 i = 0; i < cpus->count; i++)
		any |= is_other(cpus->slots[i]) && cpus->slots[i]->status == SLOT_CALLED;
	if (!any)
		return true;
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	platform_run_others(work, timeout(cpus));
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (u32 i = 0; i < cpus->count; i++)
		all_back &= cpus->slots[i]->lost || cpus->slots[i]->status == SLOT_IDLE;
	return all_back;
}

static void retire_silent(const struct cpu_set *cpus)
{
	for (u32 i = 0; i < cpus->count; i++) {
		struct cpu_slot *m = cpus->slots[i];

		if (m->lost || m->status == SLOT_IDLE)
			continue;
		m->lost = true;
		m->status = SLOT_IDLE;
		platform_cpu_retire(m->cpu.index);
	}
}

/* Fails the check on each CPU that did not come back, then sees whether it can go on. */
static void recover(const struct cpu_set *cpus)
{
	for (u32 i = 0; i < cpus->count; i++) {
		struct cpu_slot *m = cpus->slots[i];
		struct result *result = &m->state.result;

		if (m->lost || m->status == SLOT_IDLE)
			continue;
		result_clear(result);
		result->verdict = VERDICT_FAIL;
		text_add(&result->details, "what: the CPU hung: it %s within %u s\n",
			 m->status == SLOT_CALLED ? "did not start" : "did not finish",
			 timeout(cpus));
		if (m->status == SLOT_WORKING && m->state.case_name[0])
			text_add(&result->details, "context: it was at: %.95s\n",
				 m->state.case_name);
		m->judged = true;
		call(m, m->check.desc, ROLE_PROBE, 0);
	}
	dispatch(cpus);
	retire_silent(cpus);
}

static struct cpu_slot *new_slot(const struct settings *settings, u32 index)
{
	struct cpu_slot *m = platform_alloc(sizeof(*m));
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

static void find_types(const struct cpu_set *cpus)
{
	for (u32 i = 0; i < cpus->count; i++) {
		struct cpu_slot *m = cpus->slots[i];

		for (u32 j = 0; !m->lost && !m->type; j++) {
			const struct cpu_slot *other = cpus->slots[j];

			if ((other == m || other->type == other) &&
			    other->cpu.caps == m->cpu.caps &&
			    !strcmp(other->cpu.name, m->cpu.name) &&
			    !strcmp(other->cpu.features, m->cpu.features))
				m->type = other;
		}
	}
}

static bool is_lost(const struct cpu_slot *m, const void *unused)
{
	(void)unused;
	return m->lost;
}

static void run_boot(const struct cpu_set *cpus)
{
	if (cpus->count && !is_other(cpus->slots[0]) && cpus->slots[0]->status == SLOT_CALLED)
		platform_run_boot(work);
}

void cpu_set_start(struct cpu_set *cpus, const struct settings *settings, bool boot_only)
{
	struct text trouble = TEXT(cpus->trouble);
	u32 next = 0;

	cpus->settings = settings;
	cpus->count = 0;
	for (u32 index = 0; index < platform_cpu_count(); index++) {
		by_index[index] = NULL;
		if (!settings_has_cpu(settings, index) || (boot_only && index) || trouble.length)
			continue;
		by_index[index] = new_slot(settings, index);
		if (by_index[index])
			cpus->slots[cpus->count++] = by_index[index];
		else
			text_add(&trouble, "no memory for CPU %u and those after it", index);
	}
	if (cpus->count && !is_other(cpus->slots[0]))
		call(cpus->slots[0], NULL, ROLE_RUN, 0);
	run_boot(cpus);
	for (u32 i = 0; i < cpus->count; i++)
		if (is_other(cpus->slots[i]))
			call(cpus->slots[i], NULL, ROLE_RUN, 0);
	if (!dispatch(cpus)) {
		retire_silent(cpus);
		text_add(&trouble, "%sthese CPUs did not start: ", trouble.length ? "; " : "");
		cpu_set_list(cpus, &next, is_lost, NULL, &trouble);
	}
	find_types(cpus);
}

static cap_set missing(const struct cpu_slot *m, const struct check_desc *desc)
{
	cap_set caps = desc->needs & ~m->cpu.caps;

	return caps & -caps;
}

bool cpu_set_can_run(const struct cpu_set *cpus, const struct check_desc *desc)
{
	for (u32 i = 0; i < cpus->count; i++)
		if (!cpus->slots[i]->lost && !missing(cpus->slots[i], desc))
			return true;
	return false;
}

static void skip(struct cpu_slot *m, const char *why)
{
	result_clear(m->result);

	struct text reason = TEXT(m->result->reason);

	text_add(&reason, "%s", why);
	m->result->verdict = VERDICT_SKIP;
	m->judged = true;
}

static bool is_waiting(const struct cpu_slot *m)
{
	return !m->lost && !m->judged;
}

/* The first CPU after this one that is free to be its partner, or NULL. */
static struct cpu_slot *free_partner(const struct cpu_set *cpus, u32 of)
{
	for (u32 step = 1; step < cpus->count; step++) {
		struct cpu_slot *m = cpus->slots[(of + step) % cpus->count];

		if (is_other(m) && !m->lost && m->status == SLOT_IDLE)
			return m;
	}
	return NULL;
}

/* Calls as many of the waiting CPUs as may run together. Returns false if there are none. */
static bool call_batch(const struct cpu_set *cpus, const struct check_desc *desc, enum role role,
		       u64 round)
{
	bool paired = desc->partner && role == ROLE_RUN, any = false, thread_chosen = false;
	u32 thread = 0; /* of each core, the only one that runs in this batch */

	for (u32 i = 0; i < cpus->count; i++) {
		struct cpu_slot *m = cpus->slots[i], *partner;

		if (!is_other(m) || !is_waiting(m) || m->status != SLOT_IDLE)
			continue;
		if (desc->core_alone && desc->core_alone(&m->cpu)) {
			if (thread_chosen && m->cpu.thread != thread)
				continue;
			thread = m->cpu.thread;
			thread_chosen = true;
		}
		partner = paired ? free_partner(cpus, i) : NULL;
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

void cpu_set_run(struct cpu_set *cpus, const struct check_desc *desc, enum role role, u64 round)
{
	for (u32 i = 0; i < cpus->count; i++) {
		struct cpu_slot *m = cpus->slots[i];

		m->judged = false;
		memset(m->check.verified, 0, sizeof(m->check.verified));
		if (!m->lost && missing(m, desc))
			skip(m, platform_missing(&m->cpu, missing(m, desc)));
	}
	while (call_batch(cpus, desc, role, round))
		if (!dispatch(cpus))
			recover(cpus);
	for (u32 i = 0; i < cpus->count; i++) {
		struct cpu_slot *m = cpus->slots[i];

		if (!is_waiting(m))
			continue;
		if (desc->partner && role == ROLE_RUN) {
			skip(m, "needs a pair of CPUs other than the boot CPU");
			continue;
		}
		call(m, desc, role, round);
		m->judged = true;
		run_boot(cpus);
	}
}

void cpu_set_list(const struct cpu_set *cpus, u32 *next, slot_test *chosen, const void *arg,
		  struct text *list)
{
	const char *comma = "";

	for (; *next < cpus->count; ++*next) {
		if (!chosen(cpus->slots[*next], arg))
			continue;
		if (list->size - list->length <= sizeof(",1023-1023"))
			return;

		u32 first = cpus->slots[*next]->cpu.index, last = first;

		while (*next + 1 < cpus->count && cpus->slots[*next + 1]->cpu.index == last + 1 &&
		       chosen(cpus->slots[*next + 1], arg))
			last++, ++*next;
		text_add(list, "%s%u", comma, first);
		if (last > first)
			text_add(list, "-%u", last);
		comma = ",";
	}
}
