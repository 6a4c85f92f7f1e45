/* The runner and its report. */
#include "lib/report.h"
#include "tests/unit/fake_machine.h"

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

static void known_on_odd_cpus(struct check *t)
{
	passes(t);
	if (t->cpu->index % 2)
		KNOWN(t, "erratum 2");
}

static void every_unit_must_be_seen_to_work(void **state)
{
	(void)state;
	assert_int_equal(boot(4, unsure_on_odd_cpus, "pt.ctl=on"), OUTCOME_FAIL);
	says("not ok 8 machine.units\n#   cpus: 1,3\n#   what: no check of the output of PT passed\n");
	assert_int_equal(boot(4, unsure_on_odd_cpus, "pt.ctl=on waive=machine.units:core=e"),
			 OUTCOME_PASS);
	assert_int_equal(boot(4, unsafe_on_odd_cpus, "pt.ctl=on"), OUTCOME_PASS);
	assert_int_equal(boot(4, known_on_odd_cpus, "pt.ctl=on"), OUTCOME_PASS);
	assert_int_equal(boot(2, wrong_on_odd_cpus, "pt.ctl=on waive=a,u"), OUTCOME_FAIL);
	says("no check of the output of PT passed");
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
		TEST(require_holds_on_every_cpu),
		TEST(every_unit_must_be_seen_to_work),
		TEST(every_cpu_must_be_checked),
		TEST(too_little_memory_is_no_failure),
		TEST(repeats_count_failures),
		TEST(a_cut_soak_gets_one_more_try),
	};

	return cmocka_run_group_tests_name("runner", tests, NULL, NULL);
}
