/* The event table against Intel's lists, the errata that forbid PEBS, and `pebs.event=`. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <stdlib.h>

#include "arch/x86/pebs/unit.h"

#define EVENT_LIST "../shared/data/events/intel.tsv"

enum column {
	MODELS = 1,
	NATIVE,
	ROLE,
	CODE = 5,
	UMASK,
	PRECISE = 8,
	SAMPLERS = 10,
	PDIST,
	ADDRESS,
	COLUMNS = 17
};

static struct x86_caps caps_for(u32 model, u32 native, u32 format)
{
	return (struct x86_caps){
		.bits = CAP_INTEL | CAP_COUNTERS | CAP_PMC_ALIASES | CAP_PEBS |
			(format >= 4 ? CAP_PEBS_BASELINE : 0),
		.family = 6,
		.model = model,
		.perfmon = { .eax = 0x300a05, .edx = 0x603 },
		.core.eax = native,
		.pebs_format = format,
	};
}

static struct pebs_unit unit_for(struct x86_caps caps)
{
	struct pebs_unit unit;

	pebs_unit_init(&unit, &caps);
	return unit;
}

static u64 counter_list(const char *list)
{
	g_auto(GStrv) numbers = g_strsplit(list, ",", 0);
	u64 set = 0;

	for (char **number = numbers; *number && **number != '-'; number++)
		set |= BIT(atoi(*number));
	return set;
}

static struct pebs_unit listed_unit(u32 model, u32 native)
{
	struct x86_caps caps = caps_for(model, native, 6);

	return unit_for(
		caps_for(model, native, (u32)__builtin_ctz(pebs_core_of(&caps)->formats | 64)));
}

static bool compare_row(char **row, u32 model)
{
	static const char *const roles[] = { "inst",	      "branches",     "loads",	   "stores",
					     "store_latency", "load_latency", "load_miss", NULL };
	struct pebs_unit unit = listed_unit(model, (u32)strtoul(row[NATIVE], NULL, 16));
	const char *name = strcmp(row[ROLE], "precise_store") != 0 ? row[ROLE] : "store_latency";
	u64 select = strtoul(row[CODE], NULL, 16) | strtoul(row[UMASK], NULL, 16) << 8;
	u64 listed = counter_list(row[SAMPLERS]);
	enum pebs_role role = 0;

	if (unit.core->unlisted)
		fail_msg("model 0x%x of %s is unknown", model, row[0]);
	while (roles[role] && strcmp(roles[role], name) != 0)
		role++;
	if (!roles[role] || !listed || !strcmp(row[PRECISE], "no") ||
	    !strcmp(row[PRECISE], "imprecise"))
		return false;

	const struct pebs_event *event = &unit.events[role];

	if (listed == BIT(FIXED(0))) {
		assert_true(event->counters & listed);
		return true;
	}
	if (event->select != select) { /* a second encoding, which we need not use */
		assert_int_not_equal(event->counters, 0);
		return false;
	}
	/* This unit has ten counters, whatever the core has. Goldmont Plus is listed twice. */
	if ((event->counters & GENERAL_COUNTERS) != listed &&
	    listed != (event->counters & (BIT(64 - __builtin_clzll(listed)) - 1)))
		fail_msg("%s %s: 0x%llx, listed 0x%llx", row[0], name, event->counters, listed);
	if (listed < BIT(4) && unit.format <= 3 && model != 0x7a)
		assert_int_equal(event->counters, listed);
	assert_int_equal(event->address, !strcmp(row[ADDRESS], "yes"));
	return true;
}

static void the_table_agrees_with_intels_lists(void **state)
{
	g_autofree char *text = NULL;
	unsigned compared = 0;

	(void)state;
	if (!g_file_get_contents(EVENT_LIST, &text, NULL, NULL))
		skip();

	g_auto(GStrv) lines = g_strsplit(text, "\n", 0);

	for (char **line = lines; *line; line++) {
		g_auto(GStrv) row = g_strsplit(*line, "\t", 0);

		if (g_strv_length(row) != COLUMNS)
			continue;
		for (const char *at = row[MODELS]; (at = strstr(at, "06_")); at += 3)
			compared += compare_row(row, (u32)strtoul(at + 3, NULL, 16));
	}
	assert_in_range(compared, 400, 1000);
}

static void an_unknown_model_gets_what_is_architectural(void **state)
{
	struct x86_caps caps = caps_for(0xfe, 0x40000009, 6);
	struct pebs_unit unit = unit_for(caps);

	(void)state;
	assert_true(unit.events[EVENT_INSTRUCTIONS].counters & BIT(FIXED(0)));
	assert_int_equal(unit.events[EVENT_STORES].counters, 0);
	assert_int_equal(pebs_skid_of(&unit, EVENT_INSTRUCTIONS, FIXED(0)), SKID_PLAIN);
	assert_int_equal(unit_for(caps_for(0xfe, 0, 3)).samplers, 0);

	/* Only a hypervisor may show a known model with another format. */
	caps = caps_for(0xbe, 0, 3);
	assert_string_equal(unit_for(caps).core->name, "Gracemont");
	caps.hypervisor = true;
	assert_int_equal(unit_for(caps).samplers, 0);

	/* An adaptive format shows a host that can sample branches, whatever the model says. */
	caps = caps_for(0x5e, 0, 4);
	caps.hypervisor = true;
	assert_true(unit_for(caps).events[EVENT_BRANCHES].counters & 1);
	assert_int_equal(unit_for(caps).events[EVENT_STORES].counters, 0);

	/* A guest without the baseline bit. */
	caps = caps_for(0x6a, 0, 4);
	caps.bits &= ~CAP_PEBS_BASELINE;
	unit = unit_for(caps);
	assert_int_equal(unit.samplers & FIXED_COUNTERS, 0);
	assert_int_equal(unit.groups, 0);
}

static void unsafe_parts_name_the_microcode(void **state)
{
	struct x86_caps caps = caps_for(0x2d, 0, 1);
	char data[96];
	struct text why = TEXT(data);

	(void)state;
	caps.stepping = 7;
	caps.microcode = 0x70b;
	assert_true(pebs_unsafe(&caps, &why));
	assert_non_null(strstr(data, "needs microcode 0x70c"));
	caps.microcode = 0x70c;
	assert_false(pebs_unsafe(&caps, &why));
	caps.stepping = 5;
	assert_true(pebs_unsafe(&caps, &why));
}

static void requests_are_read_as_perf_writes_them(void **state)
{
	static const char *const same[] = { "cpu/event=0xd0,umask=0x82/upp", "r82d0:u",
					    " stores :pu",
					    "cpu_core/ config = 0x82d0 , period=1000/u",
					    "mem-stores:u" };
	struct pebs_unit skylake = unit_for(caps_for(0x5e, 0, 3));
	struct pebs_request request;
	char data[160];
	struct text error = TEXT(data);

	(void)state;
	for (size_t i = 0; i < COUNT(same); i++) {
		if (!pebs_parse_request(&skylake, same[i], &request, &error))
			fail_msg("%s: %s", same[i], data);
		assert_int_equal(request.event.role, EVENT_STORES);
		assert_int_equal(request.rings, SELECT_USER);
		assert_int_equal(request.period, 1024);
	}
	assert_true(
		pebs_parse_request(&skylake, "event=0xc0,umask=1,inv,cmask=10", &request, &error));
	assert_int_equal(request.counter, 1);
	assert_int_equal(request.event.role, EVENT_OTHER);
	assert_true(pebs_parse_request(&skylake, "mem-loads,ldlat=30,counter=3", &request, &error));
	assert_int_equal(request.latency, 30);
}

static void a_refusal_names_its_rule(void **state)
{
	static const char *const cases[][2] = {
		{ "r82d0,edge", "repeats" },
		{ "event=0xd0,umask=0x82,edge", "edge" },
		{ "event=0xd0,umask=0x82,any=1", "any-thread" },
		{ "event=0xd0,umask=0x82,inv", "invert" },
		{ "event=0xc4,umask=4,cmask=16,inv", "counter mask" },
		{ "event=0x3c", "not precise" },
		{ "instructions,counter=0", "that counter" },
		{ "instructions,fixed=0", "that counter" },
		{ "stores,counter=4", "that counter" },
		{ "stores,period=100", "256 to" },
		{ "stores,period=0", "256 to" },
		{ "stores,ldlat=5", "ldlat goes only" },
		{ "mem-loads,ldlat=2", "3 or more" },
		{ "event=0x1c0", "does not fit" },
		{ "event=c0", "needs a number" },
		{ "event", "needs a number" },
		{ "umask=1", "no event" },
		{ "r5300c0", "does not fit" },
		{ "storez", "unknown term" },
		{ "stores:z", "modifier" },
		{ "intel_pt/stores/", "not a PMU" },
		{ "load-misses", "cannot be sampled" },
	};
	struct pebs_unit skylake = unit_for(caps_for(0x5e, 0, 3));
	struct pebs_request request;

	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		char data[160];
		struct text error = TEXT(data);

		if (pebs_parse_request(&skylake, cases[i][0], &request, &error) ||
		    !strstr(data, cases[i][1]))
			fail_msg("%s: '%s'", cases[i][0], data);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_table_agrees_with_intels_lists),
		cmocka_unit_test(an_unknown_model_gets_what_is_architectural),
		cmocka_unit_test(unsafe_parts_name_the_microcode),
		cmocka_unit_test(requests_are_read_as_perf_writes_them),
		cmocka_unit_test(a_refusal_names_its_rule),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
