/* The runner and its report, on a made-up machine with made-up checks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>

#include "lib/catalogue.h"
#include "lib/platform.h"
#include "lib/report.h"
#include "lib/runner.h"
#include "lib/scenario.h"

#define CAP_BIG CAP(0) /* the even CPUs have it */
#define CAP_NOBODY CAP(100)

static struct {
	u32 cpus, unreached;
	bool faulty, all_big, little_hides_pt, little_memory;
	unsigned runs;
	GString *log, *events;
	GPtrArray *memory;
	char state[PLATFORM_STATE_SIZE];
	jmp_buf hang, reset;
	bool stays_hung, hung[MAX_CPUS];
	void (*subject)(struct check *t);
	void (*play)(struct check *t, struct scenario *s);
} machine;

const char platform_arch[] = "fake";

void platform_describe(void)
{
}

void platform_put_line(const char *line)
{
	g_string_append_printf(machine.log, "%s\n", line);
}

void platform_flush(void)
{
}

void platform_progress(u32 done, u32 total, const char *what)
{
	(void)what;
	assert_true(done <= total);
}

void *platform_alloc(size_t size)
{
	static u8 arena[CHECK_ARENA_SIZE]; /* these CPUs take turns */

	if (size == sizeof(arena))
		return machine.little_memory && machine.memory->len > 1 ? NULL : arena;
	g_ptr_array_add(machine.memory, g_aligned_alloc(1, size, PAGE_SIZE));
	return machine.memory->pdata[machine.memory->len - 1];
}

void *platform_alloc_high(size_t size)
{
	static u8 high[CHECK_HIGH_SIZE];

	assert_int_equal(size, sizeof(high));
	return high;
}

u64 platform_microseconds(void)
{
	return 0;
}

const char *platform_store(const char *name, const void *data, size_t size)
{
	(void)name, (void)data, (void)size;
	return NULL;
}

void platform_state_load(char state[PLATFORM_STATE_SIZE])
{
	memcpy(state, machine.state, PLATFORM_STATE_SIZE);
}

void platform_state_save(const char state[PLATFORM_STATE_SIZE])
{
	memcpy(machine.state, state, PLATFORM_STATE_SIZE);
}

u32 platform_cpu_count(void)
{
	return machine.cpus;
}

u32 platform_cpus_unreached(struct text *why)
{
	text_add(why, "nothing starts them");
	return machine.unreached;
}

const char *platform_unit_hidden(const struct cpu *cpu, enum unit unit)
{
	return machine.little_hides_pt && !cpu->caps && unit == UNIT_PT ? "it is hidden" : NULL;
}

bool platform_cpu_prepare(struct cpu *cpu)
{
	return cpu;
}

void platform_run_boot(void (*work)(u32 index))
{
	work(0);
}

static void run_other(void (*work)(u32 index), u32 index)
{
	if (setjmp(machine.hang))
		machine.hung[index] = machine.stays_hung;
	else if (!machine.hung[index])
		work(index);
}

void platform_run_others(void (*work)(u32 index), u32 seconds)
{
	assert_true(seconds > 0);
	for (u32 index = 1; index < machine.cpus; index++)
		run_other(work, index);
}

void platform_cpu_retire(u32 index)
{
	assert_true(machine.hung[index]);
}

const char *platform_missing(const struct cpu *cpu, cap_set cap)
{
	(void)cpu;
	return cap == CAP_BIG ? "not big" : "nobody has it";
}

void platform_cpu_identify(struct cpu *cpu)
{
	cpu->caps = cpu->index % 2 && !machine.all_big ? 0 : CAP_BIG;
	cpu->core_type = cpu->caps ? CORE_PERFORMANCE : CORE_EFFICIENT;
	cpu->model = 0x600 + cpu->index % 2;
	g_strlcpy(cpu->name, cpu->caps ? "big" : "little", sizeof(cpu->name));
}

static void event(struct check *t, void *name)
{
	if (!strcmp(t->desc->id, "a.subject"))
		g_string_append(machine.events, name);
}

void platform_check_enter(struct check *t)
{
	event(t, "enter ");
}

void platform_check_quiesce(struct check *t)
{
	event(t, "quiesce ");
}

void platform_check_leave(struct check *t)
{
	event(t, "leave ");
}

static void subject(struct check *t)
{
	machine.subject(t);
}

static void passes(struct check *t)
{
	EXPECT_RANGE(t, t->cpu->index, 0, machine.cpus - 1, "the CPU's number");
}

static void play(struct check *t, struct scenario *s)
{
	machine.play(t, s);
}

static const struct scenario_kind kind = {
	(const char *const[]){ "unit", "other", "size", "barred" }, 4, play
};

const struct check_desc checks_start[] = {
	{ .id = "a.subject", .run = subject, .spec = "chapter 1", .at = "a.c:1" },
	{ .id = "b.absence", .run = passes, .at = "b.c:1", .absence = true },
	{ .id = "b.big", .run = passes, .at = "b.c:2", .needs = CAP_BIG },
	{ .id = "b.nobody", .run = passes, .needs = CAP_NOBODY },
	{ .id = "soak", .run = subject, .at = "a.c:2", .setting = KEY_SOAK },
	{ .id = "u.output", .run = subject, .at = "a.c:3", .setting = KEY_PT_CTL, .unit = UNIT_PT },
	{ .id = "u.registers", .run = passes, .at = "u.c:1", .setting = KEY_PT_CTL },
	{ .id = "v.batch",
	  .at = "v.c:1",
	  .setting = KEY_PEBS_EVENT,
	  .scenarios = &(const struct scenario_batch){ &kind, 50, OPTION(3) } },
	{ .id = "v.one",
	  .at = "v.c:2",
	  .setting = KEY_MIX_SCENARIO,
	  .scenarios = &(const struct scenario_batch){ &kind, 1, 0 } },
};
_Static_assert(sizeof(checks_start) == 936, "the linker script's symbol, below");
__asm__(".globl checks_end; .set checks_end, checks_start + 936");

bool catalogue_has(struct span glob)
{
	for (size_t i = 0; i < COUNT(checks_start); i++)
		if (glob_matches(glob, checks_start[i].id))
			return true;
	return glob_matches(glob, "other.architecture");
}

static enum outcome boot(u32 cpus, void (*function)(struct check *t), const char *words)
{
	static struct settings settings;

	machine.cpus = cpus;
	machine.subject = function;
	g_string_truncate(machine.log, 0);
	settings_init(&settings);
	settings_read_words(&settings, "words", words);
	return runner_main(&settings);
}

static void says(const char *lines)
{
	if (!strstr(machine.log->str, lines))
		fail_msg("no '%s' in:\n%s", lines, machine.log->str);
}

static void passing_report(void **state)
{
	(void)state;
	assert_int_equal(boot(3, passes, ""), OUTCOME_PASS);
	says("TAP version 13\n1..6\n");
	says("# cpu 0,2: big\n");
	says("ok 3 b.big\n#   also: skip on 1: not big\nok 4 b.nobody # SKIP nobody has it\n");
	says("# pmucheck: PASS pass=5 fail=0 skip=1 inconclusive=0 known=0 exercised=2 partial=1 crc32=");

	size_t length = machine.log->len - sizeof("12345678");

	assert_int_equal(g_ascii_strtoull(machine.log->str + length, NULL, 16),
			 report_crc(0, machine.log->str, length));
	assert_int_equal(report_crc(0, "123456789", 9), 0xcbf43926);
}

static void a_thousand_cpus_add_little(void **state)
{
	(void)state;
	assert_int_equal(boot(MAX_CPUS, passes, ""), OUTCOME_PASS);
	says("# cpus: 1024 of 1024\n");
	assert_in_range(machine.log->len, 0,
			KIB(16)); /* every other CPU differs, and all are named */
	machine.all_big = true;
	assert_int_equal(boot(MAX_CPUS, passes, ""), OUTCOME_PASS);
	assert_in_range(machine.log->len, 0, 800);
}

static void nothing_exercised_is_no_pass(void **state)
{
	(void)state;
	assert_int_equal(boot(1, passes, "run=b.absence,b.nobody"), OUTCOME_SKIP);
	assert_int_equal(boot(1, passes, "require=b.absence"), OUTCOME_FAIL);
	says("not ok 7 require:b.absence\n");
	assert_int_equal(boot(1, passes, "require=b.*,other.*"), OUTCOME_PASS);
	says("1..7\n");
	assert_int_equal(boot(1, passes, "cpus=1"), OUTCOME_ERROR);
	says("Bail out! cpus: there is no CPU 1");
}

static void silent(struct check *t)
{
	(void)t;
}

static void silence_fails(void **state)
{
	(void)state;
	assert_int_equal(boot(1, silent, ""), OUTCOME_FAIL);
	says("it asserted nothing");
}

static void wrong_on_odd_cpus(struct check *t)
{
	check_keep(t, "bin", memset(check_alloc(t, 40, 1), 0xab, 40), 40);
	check_defer(t, event, "first ");
	check_defer(t, event, "second ");
	check_case(t, "parity");
	REQUIRE_HEX(t, t->cpu->index % 2, 0, "the number's lowest bit");
}

static void a_failure_tells_all(void **state)
{
	(void)state;
	assert_int_equal(boot(4, wrong_on_odd_cpus, "seed=9"), OUTCOME_FAIL);
	says("not ok 1 a.subject\n#   cpus: 1,3\n");
	says("parity: the number's lowest bit\n#   expected: 0x0\n#   observed: 0x1\n");
	says("#   spec: chapter 1\n#   repeat: run=a.subject cpus=1 seed=9\n");
	says("#   hex: 000020 ab ab ab ab ab ab ab ab\n");
	says("#   also: pass on 0,2\n");
	assert_true(
		g_str_has_prefix(machine.events->str, "enter quiesce second first leave enter"));
}

static void waivers(void **state)
{
	(void)state;
	assert_int_equal(boot(2, wrong_on_odd_cpus, "waive=a.*:model=06_01:reason=Odd"),
			 OUTCOME_PASS);
	says("ok 1 a.subject # XFAIL waived by a.*:model=06_01: Odd\n");
	assert_int_equal(boot(2, wrong_on_odd_cpus, "waive=a.*:model=06_00"), OUTCOME_FAIL);
	assert_int_equal(boot(2, wrong_on_odd_cpus, "waive=a.* require=a.*"), OUTCOME_FAIL);
	assert_int_equal(boot(1, passes, "waive=a.*"), OUTCOME_PASS);
	says("waiver: unexpected pass of a.*\n");
}

static void always_disturbed(struct check *t)
{
	passes(t);
	check_restart(t, "an SMI");
}

static void wrong_then_disturbed(struct check *t)
{
	EXPECT(t, strlen(machine.events->str) > sizeof("enter "), "only the first try is wrong");
	check_restart(t, "an SMI");
}

static void retries_undo_no_failure(void **state)
{
	(void)state;
	assert_int_equal(boot(1, wrong_then_disturbed, ""), OUTCOME_FAIL);
	assert_int_equal(boot(1, always_disturbed, "run=a.*"), OUTCOME_SKIP);
	says("# SKIP inconclusive: disturbed on all 8 tries: an SMI\n");
}

static void hangs_on_cpu_2(struct check *t)
{
	if (t->cpu->index == 2)
		longjmp(machine.hang, 1);
	passes(t);
}

static void a_hung_cpu_fails_one_check(void **state)
{
	(void)state;
	for (int stays = 0; stays < 2; stays++) {
		machine.stays_hung = stays;
		assert_int_equal(boot(4, hangs_on_cpu_2, ""), OUTCOME_FAIL);
		says("not ok 1 a.subject\n#   cpus: 2\n#   what: the CPU hung");
		says(stays ? "not ok 5 machine.cpus\n#   what: these CPUs stopped answering during "
			     "the run: 2\n"
			   : "\nok 5 machine.cpus\n");
		assert_int_equal(!!strstr(machine.log->str, "cpu 2 no longer answers"), stays);
	}
	assert_int_equal(boot(4, passes, ""), OUTCOME_FAIL);
	says("not ok 5 machine.cpus\n#   what: these CPUs did not start: 2\n");
}

static void resets(struct check *t)
{
	(void)t;
	longjmp(machine.reset, 1);
}

static void the_next_boot_reports_a_reset(void **state)
{
	(void)state;
	if (!setjmp(machine.reset)) {
		boot(1, resets, "");
		fail();
	}
	assert_int_equal(boot(1, NULL, "waive=a.*"), OUTCOME_FAIL);
	says("not ok 1 a.subject\n#   what: the machine hung, reset or lost power");
	says("pass=4 fail=1");
	assert_int_equal(boot(1, passes, ""), OUTCOME_PASS);
}

static void a_waiver_hides_no_hang(void **state)
{
	(void)state;
	assert_int_equal(boot(4, hangs_on_cpu_2, "waive=*"), OUTCOME_FAIL);
	says("not ok 1 a.subject\n#   cpus: 2\n#   what: the CPU hung");
}

static void unsure_on_odd_cpus(struct check *t)
{
	passes(t);
	if (t->cpu->index % 2)
		INCONCLUSIVE(t, "no sleep");
}

static void require_holds_on_every_cpu(void **state)
{
	(void)state;
	assert_int_equal(boot(4, passes, "require=b.big"), OUTCOME_FAIL);
	says("not ok 7 require:b.big\n#   cpus: 1,3\n");
	assert_int_equal(boot(4, passes, "require=b.big:core=p,b.big:model=06_00"), OUTCOME_PASS);
	assert_int_equal(boot(4, passes, "require=b.nobody:model=06_55"), OUTCOME_PASS);
	says("require:b.nobody:model=06_55 # SKIP it is meant for no CPU");
	assert_int_equal(boot(2, unsure_on_odd_cpus, "require=a"), OUTCOME_FAIL);
	says("ok 1 a.subject\n#   also: inconclusive on 1: no sleep\n");
}

static void unsafe_on_odd_cpus(struct check *t)
{
	if (t->cpu->index % 2)
		UNSAFE(t, "erratum 1");
	passes(t);
}

static void every_unit_must_be_seen_to_work(void **state)
{
	(void)state;
	assert_int_equal(boot(4, unsure_on_odd_cpus, "pt.ctl=on"), OUTCOME_FAIL);
	says("not ok 8 machine.units\n#   cpus: 1,3\n#   what: no check of the output of PT passed\n");
	assert_int_equal(boot(4, unsure_on_odd_cpus, "pt.ctl=on waive=machine.units:core=e"),
			 OUTCOME_PASS);
	assert_int_equal(boot(4, unsafe_on_odd_cpus, "pt.ctl=on"), OUTCOME_PASS);
	assert_int_equal(boot(4, unsafe_on_odd_cpus, "pt.ctl=on require=u"), OUTCOME_FAIL);
	says("no check that matches and verifies output was exercised");

	machine.little_hides_pt = true;
	assert_int_equal(boot(2, passes, "pt.ctl=on"), OUTCOME_FAIL);
	says("#   what: this model has PT, but it is hidden\n");
	assert_int_equal(boot(2, passes, ""), OUTCOME_PASS);
}

static void every_cpu_must_be_checked(void **state)
{
	(void)state;
	machine.unreached = 3;
	assert_int_equal(boot(1, passes, ""), OUTCOME_FAIL);
	says("# cpus: 1 of 4\n");
	says("not ok 5 machine.cpus\n#   what: 3 of the machine's CPUs could not be checked: nothing");
	assert_int_equal(boot(1, passes, "cpus=boot"), OUTCOME_PASS);
	assert_int_equal(boot(1, passes, "waive=machine.cpus"), OUTCOME_PASS);
}

static void too_little_memory_is_no_failure(void **state)
{
	(void)state;
	machine.little_memory = true;
	assert_int_equal(boot(4, passes, ""), OUTCOME_ERROR);
	says("Bail out! too little memory for CPU 1");
}

static void wrong_every_tenth_time(struct check *t)
{
	EXPECT(t, ++machine.runs % 10, "the tenth");
}

static void repeats_count_failures(void **state)
{
	(void)state;
	assert_int_equal(boot(1, wrong_every_tenth_time, "repeat=9"), OUTCOME_PASS);
	says("ok 1 a.subject\n#   repeated: failed 0 of 9 runs\n");
	machine.runs = 0;
	assert_int_equal(boot(1, wrong_every_tenth_time, "repeat=35"), OUTCOME_FAIL);
	says("#   what: the tenth\n");
	says("#   repeated: failed 3 of 35 runs\n");
	machine.runs = 0;
	assert_int_equal(boot(1, wrong_every_tenth_time, "repeat=fail"), OUTCOME_FAIL);
	says("#   repeated: failed 1 of 10 runs\n");
	says("ok 3 b.big\n#   repeated: failed 0 of 8 runs\n");
	assert_int_equal(boot(1, NULL, "run=b.nobody repeat=fail"), OUTCOME_SKIP);
}

static void cut_soak(void)
{
	if (!setjmp(machine.reset)) {
		boot(1, resets, "run=b soak.round=1");
		fail();
	}
}

static void a_cut_soak_gets_one_more_try(void **state)
{
	(void)state;
	cut_soak();
	assert_int_equal(boot(1, passes, "run=b soak.round=1"), OUTCOME_PASS);
	says("during an earlier boot's soak, so it was run again\n");
	cut_soak();
	cut_soak();
	assert_int_equal(boot(1, NULL, "run=b soak.round=1"), OUTCOME_FAIL);
	says("during this check on two earlier boots");
}

/* With the unit on and the largest size, a step of kind 3 goes wrong after one of kind 1. */
static void sometimes_wrong(struct check *t, struct scenario *s)
{
	bool unit = scenario_option(s, 0, 2), armed = false;
	u64 size = scenario_number(s, 2, 5, 1, 1000), rng;

	scenario_option(s, 1, 7);
	EXPECT_EQ(t, scenario_option(s, 3, 2), 0, "an option that the batch bars");
	check_keep(t, "bin", memset(check_alloc(t, 4, 1), unit ? 0xcd : 0, 4), 4);
	for (unsigned n = 0; n < 40; n++) {
		u64 step = scenario_step(s, n, &rng) ? random_next(&rng) % 4 : 0;

		armed |= step == 1;
		REQUIRE(t, !(machine.faulty && unit && size >= 999 && armed && step == 3), "wrong");
	}
}

static void a_failing_scenario_shrinks(void **state)
{
	(void)state;
	machine.play = sometimes_wrong;
	assert_int_equal(boot(1, passes, "run=b.nobody pebs.event=on"), OUTCOME_PASS);
	says("measured: 50 scenarios passed, with 3 of the 3 pairs of this core's 3 options\n");

	machine.faulty = true;
	assert_int_equal(boot(1, passes, "run=b.nobody pebs.event=on"), OUTCOME_FAIL);
	says("#   scenario: it fails with 2 of the first 4 steps\n#   scenario: with unit=1, size=");
	says("#   hex: 000000 cd cd cd cd\n");

	const char *name = strstr(machine.log->str, " mix.scenario=");
	g_autofree char *words =
		g_strdup_printf("run=b.nobody%.*s", (int)strcspn(name, "\n"), name);

	assert_int_equal(boot(1, passes, words), OUTCOME_FAIL);
	says("not ok 2 v.one\n");
	says("it fails with 2 of the first 2 steps");
}

static void wrong_only_once(struct check *t, struct scenario *s)
{
	scenario_option(s, 0, 2);
	check_keep(t, "bin", memset(check_alloc(t, 2, 1), (int)++machine.runs, 2), 2);
	EXPECT(t, machine.runs != 7, "the seventh");
}

static void leaves_out_at_first(struct check *t, struct scenario *s)
{
	(void)s;
	passes(t);
	if (++machine.runs < 3)
		check_left_out(t, "a case");
}

static void mostly_unsure(struct check *t, struct scenario *s)
{
	passes(t);
	if (scenario_option(s, 0, 2))
		INCONCLUSIVE(t, "no sleep");
}

static void a_batch_hides_nothing(void **state)
{
	(void)state;
	machine.play = wrong_only_once;
	assert_int_equal(boot(1, passes, "run=b.nobody pebs.event=on"), OUTCOME_FAIL);
	says("#   what: the seventh\n");
	says("#   hex: 000000 07 07\n");
	machine.play = leaves_out_at_first;
	machine.runs = 0;
	assert_int_equal(boot(1, passes, "run=b.nobody pebs.event=on repeat=2"), OUTCOME_PASS);
	says("options\n#   left out: a case\n#   repeated");
	machine.play = mostly_unsure;
	assert_int_equal(boot(1, passes, "run=b.nobody pebs.event=on"), OUTCOME_SKIP);
	says("v.batch # SKIP inconclusive: no sleep");
}

static int power_on(void **state)
{
	(void)state;
	memset(&machine, 0, sizeof(machine));
	machine.log = g_string_new(NULL);
	machine.events = g_string_new(NULL);
	machine.memory = g_ptr_array_new_with_free_func(g_aligned_free);
	return 0;
}

static int power_off(void **state)
{
	(void)state;
	g_string_free(machine.log, true);
	g_string_free(machine.events, true);
	g_ptr_array_unref(machine.memory);
	return 0;
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, power_on, power_off)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(passing_report),
		TEST(a_thousand_cpus_add_little),
		TEST(nothing_exercised_is_no_pass),
		TEST(silence_fails),
		TEST(a_failure_tells_all),
		TEST(waivers),
		TEST(retries_undo_no_failure),
		TEST(a_hung_cpu_fails_one_check),
		TEST(the_next_boot_reports_a_reset),
		TEST(a_waiver_hides_no_hang),
		TEST(a_failing_scenario_shrinks),
		TEST(a_batch_hides_nothing),
		TEST(require_holds_on_every_cpu),
		TEST(every_unit_must_be_seen_to_work),
		TEST(every_cpu_must_be_checked),
		TEST(too_little_memory_is_no_failure),
		TEST(repeats_count_failures),
		TEST(a_cut_soak_gets_one_more_try),
	};

	return cmocka_run_group_tests_name("runner", tests, NULL, NULL);
}
