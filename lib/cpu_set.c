#include "lib/cpu_set.h"
#include "lib/platform.h"

/* The longest check takes less time than this many times TIMED_DRAWS random numbers. */
#define TIMED_DRAWS 16384
#define LONGEST_CHECK 1024

static struct cpu_slot *by_index[MAX_CPUS]; /* NULL where a CPU was not chosen */

/* One CPU has had its last round, so the others begin no more and nobody waits long. */
static volatile bool rounds_over;

static void play_rounds(struct cpu_slot *slot)
{
	struct check *t = &slot->check;
	u64 start = platform_microseconds();

	for (;; t->round++) {
		u64 seed = t->settings->seed;

		seed = random_next(&seed) + slot->cpu.index;
		seed = random_next(&seed) + t->round;
		t->seed = random_next(&seed);
		check_play(t, slot->role);
		if (slot->role != ROLE_RUN)
			return;
		series_add(&slot->series, t, slot->result);
		if (t->round == slot->last_round || slot->result->verdict == VERDICT_FAIL)
			rounds_over = true;
		if (rounds_over || slot->result->verdict == VERDICT_SKIP)
			break;
	}
	slot->series.microseconds += platform_microseconds() - start;
}

static void work(u32 index)
{
	struct cpu_slot *slot = by_index[index];

	if (!slot || slot->status != SLOT_CALLED)
		return;
	slot->status = SLOT_WORKING;
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (slot->check.desc)
		play_rounds(slot);
	else
		platform_cpu_identify(&slot->cpu);
	if (slot->role == ROLE_RUN && slot->check.link)
		slot->check.link->finished = true;
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	slot->status = SLOT_IDLE;
}

/*
 * On silicon a check takes milliseconds, though an SMI can stop all CPUs for a while. An emulator
 * or a prototype is far slower, and may run its CPUs one at a time, so the machine's speed is
 * measured.
 */
static u32 default_timeout(u32 cpus)
{
	volatile u64 number = 0;
	u64 start = platform_microseconds(), state = 0;

	for (unsigned i = 0; i < TIMED_DRAWS; i++)
		number += random_next(&state);

	u64 longest = (platform_microseconds() - start) * LONGEST_CHECK;

	return 5 + cpus / 2 + (u32)(cpus * longest / 1000000);
}

static u32 timeout(const struct cpu_set *cpus)
{
	return cpus->timeout * cpus->rounds;
}

static bool is_other(const struct cpu_slot *slot)
{
	return slot->cpu.index != 0;
}

static void call(const struct cpu_set *cpus, struct cpu_slot *slot, const struct check_desc *desc,
		 enum role role)
{
	slot->check.round = cpus->first_round;
	slot->last_round = cpus->first_round + (is_other(slot) ? cpus->rounds - 1 : 0);
	slot->check.desc = desc;
	slot->check.link = NULL;
	slot->check.state =
		role == ROLE_PARTNER || role == ROLE_PROBE ? &slot->spare : &slot->state;
	slot->role = role;
	slot->status = SLOT_CALLED;
}

/* Starts the other CPUs that were called, if any. Returns whether all came back. */
static bool dispatch(const struct cpu_set *cpus)
{
	bool any = false, all_back = true;

	for (u32 i = 0; i < cpus->count; i++)
		any |= is_other(cpus->slots[i]) && cpus->slots[i]->status == SLOT_CALLED;
	if (!any)
		return true;
	rounds_over = false;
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
		struct cpu_slot *slot = cpus->slots[i];

		if (slot->lost || slot->status == SLOT_IDLE)
			continue;
		slot->lost = true;
		slot->status = SLOT_IDLE;
		platform_cpu_retire(slot->cpu.index);
	}
}

/* Fails the check on each CPU that did not come back, then sees whether it can go on. */
static void recover(const struct cpu_set *cpus)
{
	for (u32 i = 0; i < cpus->count; i++) {
		struct cpu_slot *slot = cpus->slots[i];
		struct result *result = &slot->state.result;

		if (slot->lost || slot->status == SLOT_IDLE)
			continue;
		result_clear(result);
		result->verdict = VERDICT_FAIL;
		result->hung = true;
		text_add(&result->details, "what: the CPU hung: it %s within %u s\n",
			 slot->status == SLOT_CALLED ? "did not start" : "did not finish",
			 timeout(cpus));
		if (slot->status == SLOT_WORKING && slot->state.case_name[0])
			text_add(&result->details, "context: it was at: %.95s\n",
				 slot->state.case_name);
		slot->judged = true;
		call(cpus, slot, slot->check.desc, ROLE_PROBE);
	}
	dispatch(cpus);
	retire_silent(cpus);
}

static struct cpu_slot *new_slot(const struct settings *settings, u32 index)
{
	struct cpu_slot *slot = platform_alloc(sizeof(*slot));
	u8 *arena = slot ? platform_alloc(CHECK_ARENA_SIZE) : NULL;
	u8 *high = arena ? platform_alloc_high(CHECK_HIGH_SIZE) : NULL;

	if (!high)
		return NULL;
	memset(slot, 0, sizeof(*slot));
	slot->cpu.index = index;
	slot->check.cpu = &slot->cpu;
	slot->check.settings = settings;
	slot->state.arena = slot->spare.arena = (struct arena){ arena, CHECK_ARENA_SIZE, 0 };
	slot->state.high = slot->spare.high = (struct arena){ high, CHECK_HIGH_SIZE, 0 };
	slot->result = &slot->state.result;
	return platform_cpu_prepare(&slot->cpu) ? slot : NULL;
}

static void find_types(const struct cpu_set *cpus)
{
	for (u32 i = 0; i < cpus->count; i++) {
		struct cpu_slot *slot = cpus->slots[i];

		for (u32 j = 0; !slot->lost && !slot->type; j++) {
			const struct cpu_slot *other = cpus->slots[j];

			if ((other == slot || other->type == other) &&
			    other->cpu.caps == slot->cpu.caps &&
			    other->cpu.core_type == slot->cpu.core_type &&
			    !strcmp(other->cpu.name, slot->cpu.name) &&
			    !strcmp(other->cpu.features, slot->cpu.features))
				slot->type = other;
		}
	}
}

static void run_boot(const struct cpu_set *cpus)
{
	if (cpus->count && !is_other(cpus->slots[0]) && cpus->slots[0]->status == SLOT_CALLED)
		platform_run_boot(work);
}

void cpu_set_start(struct cpu_set *cpus, struct settings *settings, bool boot_only)
{
	cpus->settings = settings;
	cpus->others_left_alone = boot_only;
	cpus->count = 0;
	cpus->rounds = 1;
	memset(by_index, 0, sizeof(by_index));
	for (u32 index = 0; index < platform_cpu_count(); index++) {
		if (!settings_has_cpu(settings, index) || (boot_only && index))
			continue;
		by_index[index] = new_slot(settings, index);
		if (!by_index[index]) {
			settings_refuse(settings, NULL,
					"too little memory for CPU %u: each CPU needs %zu MiB. Add "
					"memory, or choose fewer with cpus=",
					index, CHECK_ARENA_SIZE / MIB(1) + 1);
			cpus->count = 0;
			return;
		}
		cpus->slots[cpus->count++] = by_index[index];
	}
	cpus->timeout = settings->timeout ? (u32)settings->timeout : default_timeout(cpus->count);
	if (cpus->count && !is_other(cpus->slots[0]))
		call(cpus, cpus->slots[0], NULL, ROLE_RUN);
	run_boot(cpus);
	for (u32 i = 0; i < cpus->count; i++)
		if (is_other(cpus->slots[i]))
			call(cpus, cpus->slots[i], NULL, ROLE_RUN);
	if (!dispatch(cpus))
		retire_silent(cpus);
	find_types(cpus);
}

static cap_set missing(const struct cpu_slot *slot, const struct check_desc *desc)
{
	cap_set caps = desc->needs & ~slot->cpu.caps;

	return caps & -caps;
}

bool cpu_set_can_run(const struct cpu_set *cpus, const struct check_desc *desc)
{
	for (u32 i = 0; i < cpus->count; i++)
		if (!cpus->slots[i]->lost && !missing(cpus->slots[i], desc))
			return true;
	return false;
}

static void skip(struct cpu_slot *slot, const char *why)
{
	result_clear(slot->result);

	struct text reason = TEXT(slot->result->reason);

	text_add(&reason, "%s", why);
	slot->result->verdict = VERDICT_SKIP;
	slot->judged = true;
}

static bool is_waiting(const struct cpu_slot *slot)
{
	return !slot->lost && !slot->judged;
}

/* The first CPU after this one that is free to be its partner, or NULL. */
static struct cpu_slot *free_partner(const struct cpu_set *cpus, u32 of)
{
	for (u32 step = 1; step < cpus->count; step++) {
		struct cpu_slot *slot = cpus->slots[(of + step) % cpus->count];

		if (is_other(slot) && !slot->lost && slot->status == SLOT_IDLE)
			return slot;
	}
	return NULL;
}

/* Calls as many of the waiting CPUs as may run together. Returns false if there are none. */
static bool call_batch(const struct cpu_set *cpus, const struct check_desc *desc, enum role role)
{
	bool paired = desc->partner && role == ROLE_RUN, any = false, thread_chosen = false;
	u32 thread = 0; /* of each core, the only one that runs in this batch */

	for (u32 i = 0; i < cpus->count; i++) {
		struct cpu_slot *slot = cpus->slots[i], *partner;

		if (!is_other(slot) || !is_waiting(slot) || slot->status != SLOT_IDLE)
			continue;
		if (desc->core_alone && desc->core_alone(&slot->cpu)) {
			if (thread_chosen && slot->cpu.thread != thread)
				continue;
			thread = slot->cpu.thread;
			thread_chosen = true;
		}
		partner = paired ? free_partner(cpus, i) : NULL;
		if (paired && !partner)
			continue;
		call(cpus, slot, desc, role);
		slot->judged = any = true;
		if (partner) {
			call(cpus, partner, desc, ROLE_PARTNER);
			memset(&slot->link, 0, sizeof(slot->link));
			slot->check.link = partner->check.link = &slot->link;
		}
	}
	return any;
}

static void run_on_all(struct cpu_set *cpus, const struct check_desc *desc, enum role role)
{
	for (u32 i = 0; i < cpus->count; i++) {
		struct cpu_slot *slot = cpus->slots[i];

		slot->judged = false;
		if (!slot->lost && missing(slot, desc))
			skip(slot, platform_missing(&slot->cpu, missing(slot, desc)));
	}
	while (call_batch(cpus, desc, role))
		if (!dispatch(cpus))
			recover(cpus);
	for (u32 i = 0; i < cpus->count; i++) {
		struct cpu_slot *slot = cpus->slots[i];

		if (!is_waiting(slot))
			continue;
		if (desc->partner && role == ROLE_RUN) {
			skip(slot, "needs a pair of CPUs other than the boot CPU");
			continue;
		}
		call(cpus, slot, desc, role);
		slot->judged = true;
		run_boot(cpus);
	}
}

void cpu_set_run(struct cpu_set *cpus, const struct check_desc *desc, enum role role)
{
	cpus->first_round = 0;
	cpus->rounds = 1;
	run_on_all(cpus, desc, role);
}

void cpu_set_run_rounds(struct cpu_set *cpus, const struct check_desc *desc, u64 first, u32 count)
{
	cpus->first_round = first;
	cpus->rounds = count;
	run_on_all(cpus, desc, ROLE_RUN);
}

void cpu_set_begin_series(const struct cpu_set *cpus)
{
	for (u32 i = 0; i < cpus->count; i++) {
		series_begin(&cpus->slots[i]->series);
		memset(&cpus->slots[i]->state.coverage, 0, sizeof(struct coverage));
	}
}

void cpu_set_end_series(const struct cpu_set *cpus)
{
	for (u32 i = 0; i < cpus->count; i++)
		if (cpus->slots[i]->judged)
			series_end(&cpus->slots[i]->series, cpus->slots[i]->result);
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
