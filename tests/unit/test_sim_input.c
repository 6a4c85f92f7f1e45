/* What users give the simulator: processors by name or file, defects and plugin arguments. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "host/sim/options.h"
#include "host/sim/x86/identity.h"

#define LEAF0 "0x00000000 0x00: eax=0x00000020 ebx=0x756e6547 ecx=0x6c65746e edx=0x49656e69\n"
#define LEAF1 "0x00000001 0x00: eax=0x00090672 ebx=0x00000000 ecx=0x0000801c edx=0x00200000\n"
#define CORE(type) "0x0000001a 0x00: eax=" type " ebx=0x0 ecx=0x0 edx=0x0\n"
#define PLAIN "CPU:\n" LEAF0 LEAF1 "msr 0x8b 0x3200000000\n"

static GPtrArray *parse(const char *text)
{
	GPtrArray *types = x86_parse_dump(text, strlen(text), NULL);

	assert_non_null(types);
	return types;
}

static void assert_plain(const char *text, size_t size)
{
	g_autoptr(GPtrArray) clean = parse(PLAIN), other = x86_parse_dump(text, size, NULL);

	assert_non_null(other);
	assert_int_equal(other->len, 1);
	assert_memory_equal(other->pdata[0], clean->pdata[0], sizeof(struct x86_identity));
}

static void a_dump_gives_the_identity(void **state G_GNUC_UNUSED)
{
	g_autoptr(GPtrArray) types = parse(PLAIN);
	const struct x86_identity *id = types->pdata[0];

	assert_true(id->intel);
	assert_int_equal(id->model, 0x97);
	assert_int_equal(id->stepping, 2);
	assert_int_equal(id->microcode, 0x32);
	assert_string_equal(id->core->name, "Golden Cove");
	assert_int_equal(SIM_FIELD(id->perf_capabilities, 11, 8), 4);
}

static void the_way_it_was_saved_does_not_matter(void **state G_GNUC_UNUSED)
{
	g_auto(GStrv) lines = g_strsplit(PLAIN, "\n", 0);
	g_autofree char *crlf = g_strjoinv("\r\n", lines), *cr = g_strjoinv("\r", lines);
	g_autofree char *loose = g_strjoinv(" \t# note\n\n  ", lines);
	g_autofree char *upper = g_ascii_strup(PLAIN, -1);
	const char *const forms[] = { crlf, cr, loose, upper, "\xef\xbb\xbf" PLAIN, PLAIN "\x1a" };
	gsize size;
	g_autofree char *wide = g_convert(crlf, -1, "UTF-16", "UTF-8", NULL, &size, NULL);

	for (size_t i = 0; i < SIM_COUNT(forms); i++)
		assert_plain(forms[i], strlen(forms[i]));
	assert_plain(wide, size);
}

static void a_whole_machine_gives_each_core_type_once(void **state G_GNUC_UNUSED)
{
	g_autoptr(GPtrArray) types = parse("CPU 0:\n" LEAF0 LEAF1 CORE(
		"0x40000001") "CPU 1:\n" LEAF0 LEAF1 CORE("0x40000001") "CPU 2:\n" LEAF0 LEAF1
						   CORE("0x20000001") "msr 0x8b 0x700000000\n");
	const struct x86_identity *big = types->pdata[0], *small = types->pdata[1];

	assert_int_equal(types->len, 2);
	assert_string_equal(big->core->name, "Golden Cove");
	assert_string_equal(small->core->name, "Gracemont");
	assert_int_equal(big->microcode, 7);
}

static void a_bad_dump_names_its_fault(void **state G_GNUC_UNUSED)
{
	static const char *const rows[][2] = {
		{ "", "no CPUID leaves" },
		{ LEAF0, "lacks leaf 1" },
		{ "CPU 0:\n   vendor_id = \"GenuineIntel\"\n", "line 2: not a CPU heading" },
		{ LEAF0 "0x00000001 0x00: eax=0x00090672 ebx=0x0\n", "line 2: expected" },
		{ LEAF0 "0x1 0x0: eax=0x1ffffffff ebx=0 ecx=0 edx=0\n", "line 2: expected" },
		{ LEAF0 "0x1 0x0: eax=0x00090672 ebx=0x00000000 ecx=0x0000801c edx=0x002",
		  "cut short" },
		{ LEAF0 LEAF1 "0x1 0x0: eax=1 ebx=0 ecx=0 edx=0\n", "given twice" },
		{ PLAIN "msr 0x8b 1\n", "given twice" },
		{ PLAIN "msr 0x345\n", "msr INDEX VALUE" },
	};

	for (size_t i = 0; i < SIM_COUNT(rows); i++) {
		g_autoptr(GError) error = NULL;

		assert_null(x86_parse_dump(rows[i][0], strlen(rows[i][0]), &error));
		if (!strstr(error->message, rows[i][1]))
			fail_msg("row %zu: %s", i, error->message);
	}
}

static void every_built_in_is_found_by_name(void **state G_GNUC_UNUSED)
{
	struct sim_cpu_info listed, found;
	size_t n = 0;

	for (; sim_cpu_at(n, &listed); n++) {
		g_autofree char *upper = g_ascii_strup(listed.name, -1);

		assert_true(sim_cpu_find(upper, &found, NULL));
		assert_string_equal(found.name, listed.name);
	}
	assert_true(n >= 40);
	assert_false(sim_cpu_find("no-such-part", &found, NULL));
}

/* The built-ins are written from tables of facts; real dumps are the second opinion. */
static void built_ins_agree_with_real_parts(void **state G_GNUC_UNUSED)
{
	struct x86_identity built_in, *ours = &built_in;
	const char *name, *what;
	unsigned int compared = 0;

	for (size_t n = 0; x86_builtin_at(n, &name, &what); n++) {
		g_autofree char *path = g_strdup_printf("../shared/data/cpus/%s.txt", name);
		g_autoptr(GPtrArray) types = x86_load_identities(path, NULL);
		const struct x86_identity *real = types ? types->pdata[0] : NULL;

		if (!real)
			continue;
		x86_builtin(name, ours);
		if (ours->core != real->core ||
		    x86_leaf(ours, 0x14, 0).ebx != x86_leaf(real, 0x14, 0).ebx ||
		    x86_leaf(ours, 0x14, 0).ecx != x86_leaf(real, 0x14, 0).ecx ||
		    (x86_leaf(ours, 0xa, 0).eax ^ x86_leaf(real, 0xa, 0).eax) & 0xff00ff)
			fail_msg("%s: PT %x:%x, perfmon %x", name, x86_leaf(real, 0x14, 0).ebx,
				 x86_leaf(real, 0x14, 0).ecx, x86_leaf(real, 0xa, 0).eax);
		compared++;
	}
	if (!compared)
		skip();
}

static void arguments_are_taken_or_refused(void **state G_GNUC_UNUSED)
{
	static const char *const good[] = { "cpu=skylake", "vary=0x10",	       "start-at=0fA2",
					    "stats=on",	   "x2apic=off",       "threads=2",
					    "audit=off",   "defect=CPU-Hang@3" };
	static const char *const bad[] = { "cpu",
					   "vary=-1",
					   "start-at=0fa",
					   "stats=yes",
					   "threads=3",
					   "colour=red",
					   "defect=none",
					   "defect=random:",
					   "defect=cpu-hang@",
					   "defect=cpu-hang@1024" };
	struct sim_options options = { 0 };

	for (size_t i = 0; i < SIM_COUNT(good); i++)
		assert_true(sim_options_add(&options, good[i], NULL));
	assert_int_equal(options.vary_seed, 16);
	assert_memory_equal(options.start_at, "\x0f\xa2", options.start_size);
	assert_true(options.stats && !options.audit && options.x2apic == SIM_OFF);
	assert_int_equal(options.defect.named->id, DEFECT_CPU_HANG);
	assert_int_equal(options.defect.cpu, 3);
	for (size_t i = 0; i < SIM_COUNT(bad); i++)
		assert_false(sim_options_add(&options, bad[i], NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_dump_gives_the_identity),
		cmocka_unit_test(the_way_it_was_saved_does_not_matter),
		cmocka_unit_test(a_whole_machine_gives_each_core_type_once),
		cmocka_unit_test(a_bad_dump_names_its_fault),
		cmocka_unit_test(every_built_in_is_found_by_name),
		cmocka_unit_test(built_ins_agree_with_real_parts),
		cmocka_unit_test(arguments_are_taken_or_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
