/*
 * What a check is, and everything that it may call in lib/.
 *
 * A check runs on one CPU with interrupts off, often beside copies of itself on other CPUs, so it
 * keeps no writable static data. It never prints: it fills a record that the boot CPU reports.
 * Its verdict only gets worse, and a check that asserts nothing fails.
 */
#ifndef LIB_CHECK_H
#define LIB_CHECK_H

#include "lib/cpu.h"
#include "lib/mismatch.h"
#include "lib/settings.h"
#include "lib/text.h"

enum verdict {
	VERDICT_PASS,
	VERDICT_SKIP,
	VERDICT_INCONCLUSIVE,
	VERDICT_KNOWN,
	VERDICT_FAIL,
};

/* What soak rounds count. */
enum verified {
	VERIFIED_BRANCHES,
	VERIFIED_PACKETS,
	VERIFIED_RECORDS,
	VERIFIED_KINDS,
};

/* Joins a check to its partner on another CPU. Zeroed before they start. */
struct check_link {
	_Alignas(128) volatile u64 line[16]; /* alone in its cache lines, so fit for MONITOR */
	volatile u64 word[8];		     /* free for the pair's own protocol */
	volatile bool finished;		     /* set by the runner once the check has ended */
};

struct check {
	const struct check_desc *desc;
	const struct cpu *cpu;
	const struct settings *settings;
	u64 seed;  /* from the setting, the CPU and the soak round; same on a retry */
	u64 round; /* of the soak */
	u64 verified[VERIFIED_KINDS]; /* a soak round adds what it has verified */
	struct check_link *link;      /* only for a check with a partner */

	/* Names the place in a loop for a failure, without formatting anything. See check_step. */
	const char *step;
	u64 step_number;

	u64 assertions;
	struct check_state *state; /* the runner's */
};

struct check_desc {
	const char *id;
	void (*run)(struct check *t);
	const char *spec; /* the manual section that it rests on, with the manual's revision */
	const char *at;	  /* the file and line of its CHECK */

	/* The unit whose output it verifies. None, for a check of registers alone. */
	enum unit unit;

	/* CAP_ bits, judged per CPU. A miss is a skip that names the lowest missing one. */
	cap_set needs;

	/* Random scenarios to play; `run` may then be NULL. See scenario.h. */
	const struct scenario_batch *scenarios;

	/* A pass shows only that something is absent, or tests ourselves: not "exercised". */
	bool absence;

	/* Where this says so, the threads of a core take turns. */
	bool (*core_alone)(const struct cpu *cpu);

	/*
	 * Runs on another CPU meanwhile, and must return once t->link->finished is set, or after a
	 * bounded time. Its verdict is ignored. The boot CPU can be neither half of a pair, so with
	 * fewer than three CPUs the check is skipped.
	 */
	void (*partner)(struct check *t);

	/*
	 * The check is planned only if this setting is given. `vet` then runs first, on each CPU
	 * that has `needs`, and refuses the value with SKIP. If all refuse, the run stops with the
	 * reason; otherwise the check is skipped on those that did. KEY_SOAK makes it the soak
	 * round.
	 */
	enum setting_key setting;
	void (*vet)(struct check *t);
};

/*
 * CHECK(function, "group.name", "One line for `pmucheck list checks`", .needs = ..., .spec = ...);
 * Only in arch/<name>/checks. Checks run in the order of their ids. The linker script sorts
 * .data.rel.ro.checks.* between checks_start and checks_end, and discards .check_list.
 */
#define CHECK_JOIN_(a, b) a##b
#define CHECK_JOIN(a, b) CHECK_JOIN_(a, b)
#define CHECK(function, name, summary, ...)                                                        \
	static const char CHECK_JOIN(listing_, __LINE__)[]                                         \
		__attribute__((used, section(".check_list"))) = "@check " name " " summary;        \
	static const struct check_desc CHECK_JOIN(desc_, __LINE__)                                 \
		__attribute__((used, aligned(8), section(".data.rel.ro.checks." name))) = {        \
			.id = (name), .run = (function), .at = CHECK_HERE, __VA_ARGS__             \
		}

/* Memory and clean-up. */

#ifndef CHECK_ARENA_SIZE
#define CHECK_ARENA_SIZE MIB(4)
#endif
#define CHECK_HIGH_SIZE (CHECK_ARENA_SIZE / 8)

/*
 * Write-back memory whose address is its physical address, maybe above 4 GiB; all of it goes when
 * the check ends. check_alloc zeroes it and check_reserve does not. Running out fails the check.
 */
void *check_alloc(struct check *t, size_t size, size_t align);
void *check_reserve(struct check *t, size_t size, size_t align);

/* As check_reserve, from CHECK_HIGH_SIZE bytes of the machine's highest memory. */
void *check_reserve_high(struct check *t, size_t size, size_t align);

/*
 * Has `undo` called, latest first, however the check ends. Tracing and counting have been stopped
 * by then. `arg` must not point into the stack. At most 64 are pending.
 */
void check_defer(struct check *t, void (*undo)(struct check *t, void *arg), void *arg);

/*
 * Assertions. EXPECT goes on and says whether it held; REQUIRE ends the check. Each ends with a
 * printf format in plain words: what is wrong for EXPECT, and what was measured for the others.
 *
 *	EXPECT(t, seen, "no PTW packet came, although PTWEn was set");
 *	EXPECT_EQ(t, count, 3, "the number of records from PMC%u", n);
 */

#define CHECK_STRING_(x) #x
#define CHECK_STRING(x) CHECK_STRING_(x)
#define CHECK_HERE __FILE__ ":" CHECK_STRING(__LINE__)

void check_fail(struct check *t, const char *at, const char *format, ...) PRINTF(3, 4);
void check_mismatch(struct check *t, const char *at, const struct mismatch *m);
bool check_equal(struct check *t, const char *at, u64 observed, u64 expected, bool hex,
		 const char *format, ...) PRINTF(6, 7);
bool check_within(struct check *t, const char *at, u64 observed, u64 low, u64 high, bool hex,
		  const char *format, ...) PRINTF(7, 8);
_Noreturn void check_stop(struct check *t);

/* Keeps the compiler from calling an ignored EXPECT an unused value. */
static inline bool check_held(bool held)
{
	return held;
}

#define FAIL(t, ...) check_fail(t, CHECK_HERE, __VA_ARGS__)
#define FAIL_MISMATCH(t, mismatch) check_mismatch(t, CHECK_HERE, mismatch)
#define EXPECT(t, condition, ...)                                                                  \
	check_held(((t)->assertions++, (condition) || (FAIL(t, __VA_ARGS__), false)))
#define EXPECT_EQ(t, observed, expected, ...)                                                      \
	check_equal(t, CHECK_HERE, (u64)(observed), (u64)(expected), false, __VA_ARGS__)
#define EXPECT_HEX(t, observed, expected, ...)                                                     \
	check_equal(t, CHECK_HERE, (u64)(observed), (u64)(expected), true, __VA_ARGS__)
#define EXPECT_RANGE(t, observed, low, high, ...)                                                  \
	check_within(t, CHECK_HERE, (u64)(observed), (u64)(low), (u64)(high), false, __VA_ARGS__)
#define EXPECT_HEX_RANGE(t, observed, low, high, ...)                                              \
	check_within(t, CHECK_HERE, (u64)(observed), (u64)(low), (u64)(high), true, __VA_ARGS__)

#define ABORT(t, ...) (FAIL(t, __VA_ARGS__), check_stop(t))
#define REQUIRE_HELD(t, expectation) ((expectation) ? (void)0 : check_stop(t))
#define REQUIRE(t, ...) REQUIRE_HELD(t, EXPECT(t, __VA_ARGS__))
#define REQUIRE_EQ(t, ...) REQUIRE_HELD(t, EXPECT_EQ(t, __VA_ARGS__))
#define REQUIRE_HEX(t, ...) REQUIRE_HELD(t, EXPECT_HEX(t, __VA_ARGS__))
#define REQUIRE_RANGE(t, ...) REQUIRE_HELD(t, EXPECT_RANGE(t, __VA_ARGS__))

bool check_failed(const struct check *t);

/* Other verdicts. check_mark worsens the verdict and goes on; the macros end the check. */

void check_mark(struct check *t, enum verdict verdict, const char *format, ...) PRINTF(3, 4);

#define SKIP(t, ...) (check_mark(t, VERDICT_SKIP, __VA_ARGS__), check_stop(t))
#define INCONCLUSIVE(t, ...) (check_mark(t, VERDICT_INCONCLUSIVE, __VA_ARGS__), check_stop(t))
#define KNOWN(t, ...) (check_mark(t, VERDICT_KNOWN, __VA_ARGS__), check_stop(t))

/* A skip because a listed erratum forbids using the check's whole unit on this CPU. */
void check_mark_unsafe(struct check *t, const char *format, ...) PRINTF(2, 3);
#define UNSAFE(t, ...) (check_mark_unsafe(t, __VA_ARGS__), check_stop(t))

/* Names a case that applies to this CPU but was not tried, and why. The verdict stays. */
void check_left_out(struct check *t, const char *format, ...) PRINTF(2, 3);

/*
 * Evaluates `attempt` until it gives NULL. Otherwise it gives the evidence of a disturbance, such
 * as "an SMI"; nothing else earns a retry. The report shows retries, and no failure is undone.
 * After CHECK_TRIES the check ends as inconclusive.
 */
#define CHECK_TRIES 8
#define RETRY(t, attempt)                                                                          \
	for (unsigned tries_ = 0; check_retry(t, &tries_, attempt);) {                             \
	}
bool check_retry(struct check *t, unsigned *tries, const char *evidence);

/* Cleans up and starts the whole check again, with the same limit. */
_Noreturn void check_restart(struct check *t, const char *evidence);

/* What the report says. The first failure is told in full, the next few briefly. */

/* Names the case now being tried, such as "8-byte memory operand". Clears the step. */
void check_case(struct check *t, const char *format, ...) PRINTF(2, 3);

static inline void check_step(struct check *t, const char *name, u64 number)
{
	t->step = name;
	t->step_number = number;
}

/*
 * `explain` is called at the first failure, to add the packets or record around it with
 * check_context. It replaces the one before; NULL clears it. `arg` must live as long.
 */
void check_explain(struct check *t, void (*explain)(struct check *t, void *arg), void *arg);
void check_context(struct check *t, const char *format, ...) PRINTF(2, 3);

/* One short line of measurements, shown whatever the verdict, once per core type. */
void check_measured(struct check *t, const char *format, ...) PRINTF(2, 3);

/*
 * Names the raw buffer, in check_alloc memory, for the `dump` setting. A later call replaces it,
 * unless the check has failed by then; so that it is not overwritten either, stop at a failure
 * before using it again. `suffix` ends the file name ("pt", "pebs4"). `focus` is the offset that
 * the excerpt is taken around when there is no stick; check_keep_focus moves it.
 */
void check_keep(struct check *t, const char *suffix, const void *data, size_t size);
void check_keep_focus(struct check *t, size_t focus);

#endif
