/* Settings as people type and save them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "lib/catalogue.h"
#include "lib/selector.h"
#include "lib/settings.h"

static struct settings s;

#define READ(literal) read_bytes(literal, sizeof(literal) - 1)

static bool read_bytes(const char *data, size_t size)
{
	settings_init(&s);
	return settings_read_file(&s, "cfg", (const u8 *)data, size);
}

static void assert_sample(void)
{
	assert_string_equal(s.error, "");
	assert_string_equal(s.value[KEY_RUN], "pt.*");
	assert_int_equal(s.seed, 42);
	assert_int_equal(s.exit, EXIT_HALT);
}

static void defaults(void **state)
{
	(void)state;
	assert_true(READ(""));
	assert_int_equal(s.pause, 30);
	assert_int_equal(s.exit, EXIT_POWEROFF);
	assert_int_equal(s.dump, DUMP_FAIL);
	assert_int_equal(s.soak, 0);
	assert_true(settings_has_cpu(&s, 1023));
}

static void every_way_of_typing_it(void **state)
{
	static const char *const files[] = {
		"run=pt.*\nseed=42\nexit=halt\n",
		"run=pt.*\r\nseed=42\r\nexit=halt",
		"run=pt.*\rseed=0x2A\rexit=halt\r\x1a",
		"\xef\xbb\xbfRUN = PT.*  \r\n\r\n\tSeed\t=\t42\r\nExit=HALT # for now\r\n",
		"# comment\n; another\nrun=\"pt.*\"\nseed='42'\nexit\xc2\xa0=\xc2\xa0halt\n",
		"seed=7\nrun=pt.*\nseed=42\nexit=halt\n",
	};

	(void)state;
	for (size_t i = 0; i < COUNT(files); i++) {
		read_bytes(files[i], strlen(files[i]));
		assert_sample();
	}
	READ("run=pt.*\nseed=42\nexit=halt\n\0\0\0\0");
	assert_sample();
}

static void utf16_of_either_order(void **state)
{
	static const char text[] = "run=pt.*\r\nseed=42\r\nexit=halt";

	(void)state;
	for (size_t big = 0; big < 2; big++) {
		char file[2 * sizeof(text)] = { 0 };

		file[big] = '\xff';
		file[!big] = '\xfe';
		for (size_t i = 0; text[i]; i++)
			file[2 + 2 * i + big] = text[i];
		read_bytes(file, sizeof(file));
		assert_sample();
		assert_false(read_bytes(file + 2, sizeof(file) - 2));
		assert_non_null(strstr(s.error, "save the file as UTF-8"));
	}
}

static void mistakes_are_named(void **state)
{
	static const char *const cases[][2] = {
		{ "\nrnu=pt.*", "cfg line 2: unknown key 'rnu'" },
		{ "run=pt.nothing", "'pt.nothing' matches no check" },
		{ "run=pt.* pebs.*", "put commas between globs" },
		{ "run=,", "only commas" },
		{ "run pt.*", "is not KEY=VALUE" },
		{ "seed=1,000", "seed: '1,000' is not a whole number" },
		{ "seed=18446744073709551616", "below 2^64" },
		{ "soak=10m", "soak: '10m' is not a whole number of seconds" },
		{ "pause=-1", "pause: '-1'" },
		{ "cpus=3-1", "cpus: '3-1'" },
		{ "cpus=1024", "below 1024" },
		{ "serial=0x60", "serial: '0x60'" },
		{ "serial=0x3f8,4", "serial: '0x3f8,4'" },
		{ "soak=28800\nsoak.round=7",
		  "soak.round=7 replays one round in place of soak=28800" },
		{ "repeat=0", "repeat: '0' is not fail, or a whole number from 1" },
		{ "require=pt:core=big", "is not GLOB" },
		{ "require=machine.units", "matches no check" },
		{ "root=/dev/sda", "unknown key 'root'" },
		{ "exit=off", "poweroff, reboot, halt or return" },
		{ "waive=pt.*:colour=red", "is not GLOB" },
		{ "run=pt.fl\xe6\x97\xa5w", "not plain ASCII" },
		{ "\x1b[2J=1", "unknown key '?[2J'" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		assert_false(read_bytes(cases[i][0], strlen(cases[i][0])));
		if (!strstr(s.error, cases[i][1]))
			fail_msg("'%s' gave: %s", cases[i][0], s.error);
	}
}

static void a_mistake_keeps_the_console(void **state)
{
	(void)state;
	assert_false(READ("bad=1\nserial=COM2\nworse=2\n"));
	assert_string_equal(s.error, "cfg line 1: unknown key 'bad'");
	assert_int_equal(s.serial, 0x2f8);
}

static void limits(void **state)
{
	char *file = malloc(SETTINGS_FILE_MAX + 1);

	(void)state;
	memset(file, '#', SETTINGS_FILE_MAX + 1);
	assert_true(read_bytes(file, SETTINGS_FILE_MAX));
	assert_false(read_bytes(file, SETTINGS_FILE_MAX + 1));
	assert_string_equal(s.error, "cfg: larger than 64 KiB");
	memset(file, 'x', SETTINGS_FILE_MAX);
	assert_false(read_bytes(file, SETTINGS_FILE_MAX));
	assert_string_equal(s.error, "cfg line 1: the line is too long");
	free(file);
}

static void lists_add_up_within_a_source(void **state)
{
	(void)state;
	assert_true(READ("skip=pt.*\nskip=pebs.*\nrequire=pt.*\n"));
	assert_string_equal(s.value[KEY_SKIP], "pt.*,pebs.*");
	assert_true(settings_read_words(&s, "words", " skip=ppc.*  label=\"Rack 4\" "));
	assert_string_equal(s.value[KEY_SKIP], "ppc.*");
	assert_string_equal(s.value[KEY_REQUIRE], "pt.*");
	assert_string_equal(s.value[KEY_LABEL], "Rack 4");
	assert_false(settings_read_words(&s, "words", "label=\"open"));
}

static void any_label_is_taken(void **state)
{
	static const char *const cases[][2] = {
		{ "label=Zo\xc3\xab\xe2\x80\x99s", "Zoe's" },
		{ "label=\xe2\x80\x9cRack #4 \xe2\x80\x93 left\xe2\x80\x9d", "Rack #4 - left" },
		{ "label=\x93\xc9t\xe9 2\x94", "Ete 2" }, /* as Windows saves it */
		{ "label=19\xe2\x80\x9d", "19'" },
		{ "label=\xe6\x97\xa5\xf0\x9f\x98\x80", "??" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		assert_true(read_bytes(cases[i][0], strlen(cases[i][0])));
		assert_string_equal(s.value[KEY_LABEL], cases[i][1]);
		settings_init(&s);
		assert_true(settings_read_words(&s, "words", cases[i][0]));
		assert_string_equal(s.value[KEY_LABEL], cases[i][1]);
	}
}

static void a_reason_is_free_text(void **state)
{
	(void)state;
	assert_true(READ("waive = PT.Flow:Reason=\"Bug #12, fixed in BIOS 1.8\", PEBS\n"
			 "waive = machine.units:reason=No PT\n"));
	assert_string_equal(s.value[KEY_WAIVE], "pt.flow:reason=Bug #12; fixed in BIOS 1.8, pebs,"
						"machine.units:reason=No PT");
}

static void a_replay_goes_with_a_soak_file(void **state)
{
	(void)state;
	assert_true(READ("soak=28800"));
	assert_true(settings_read_words(&s, "words", "run=soak soak=0 soak.round=7"));
	assert_false(settings_read_words(&s, "words", "soak=60"));
}

static void loader_words_are_passed_over(void **state)
{
	(void)state;
	settings_init(&s);
	assert_true(settings_read_words(
		&s, "words",
		"BOOT_IMAGE=/a root=/dev/sda seed=4 ro systemd.machine_id=1 initrd=b"));
	assert_int_equal(s.seed, 4);
	assert_string_equal(s.passed_over, " BOOT_IMAGE root ro systemd.machine_id initrd");
	assert_false(settings_read_words(&s, "words", "root=/dev/sda requier=pt"));
	assert_string_equal(s.error, "words: unknown key 'requier'");
}

static void cpu_lists(void **state)
{
	(void)state;
	assert_true(READ("cpus = 1, 4-6"));
	for (u32 cpu = 0; cpu < 8; cpu++)
		assert_int_equal(settings_has_cpu(&s, cpu), 0x72 >> cpu & 1);
	assert_int_equal(settings_last_cpu(&s), 6);
	assert_true(READ("cpus=Boot"));
	assert_true(settings_has_cpu(&s, 0) && !settings_has_cpu(&s, 1));
}

static void globs(void **state)
{
	(void)state;
	assert_true(glob_matches(span_of("pt"), "pt.flow.maze"));
	assert_true(glob_matches(span_of("*.m?ze"), "pt.flow.maze"));
	assert_true(glob_matches(span_of("p*.flow"), "pt.flow.maze"));
	assert_false(glob_matches(span_of("pt.f"), "pt.flow.maze"));
	assert_false(glob_matches(span_of("flow"), "pt.flow.maze"));
	assert_false(glob_matches(span_of("pt.flow.maze.*"), "pt.flow.maze"));
}

static void waivers_follow_the_part(void **state)
{
	const struct cpu cpu = {
		.model = 0x64f, .stepping = 1, .microcode = 0xb000040, .core_type = CORE_LOW_POWER
	};
	struct selector found;
	static const struct {
		const char *list;
		bool applies;
	} cases[] = {
		{ "pebs.*,pt.*", true },
		{ "pt.*:model=06_4f:stepping=0-1:microcode=0xb000000-0xb000040", true },
		{ "pt.*:model=4f", true },
		{ "pt.*:core=e:reason=a:b=c", true },
		{ "pt.*:core=lpe", true },
		{ "pt.*:core=p", false },
		{ "pt.*:model=13_4f", false },
		{ "pt.*:stepping=2", false },
		{ "pt.*:microcode=0-b00003f", false },
		{ "pebs.*:model=06_4f", false },
	};

	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++)
		assert_int_equal(selector_find(cases[i].list, "pt.flow.maze", &cpu, &found),
				 cases[i].applies);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(defaults),
		cmocka_unit_test(every_way_of_typing_it),
		cmocka_unit_test(utf16_of_either_order),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(a_mistake_keeps_the_console),
		cmocka_unit_test(limits),
		cmocka_unit_test(lists_add_up_within_a_source),
		cmocka_unit_test(any_label_is_taken),
		cmocka_unit_test(a_reason_is_free_text),
		cmocka_unit_test(a_replay_goes_with_a_soak_file),
		cmocka_unit_test(loader_words_are_passed_over),
		cmocka_unit_test(cpu_lists),
		cmocka_unit_test(globs),
		cmocka_unit_test(waivers_follow_the_part),
	};

	return cmocka_run_group_tests_name("settings", tests, NULL, NULL);
}
