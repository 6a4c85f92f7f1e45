/* POWER event codes: which are marked, how sets are programmed, and the `ppc.events` setting. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>
#include <glib.h>

#include "arch/ppc/events/event_list.h"
#include "arch/ppc/registers.h"

#define CODES(...) (const u64[]){ __VA_ARGS__ }, COUNT(((const u64[]){ __VA_ARGS__ }))

/* The disagreements with the PM_MRK_ names, which docs/power.md explains. */
static const struct generation_data {
	const char *file;
	u32 pvr;
	unsigned int marked;
	const char *also_marked, *not_marked, *refusal;
} generations[GENERATIONS] = {
	{ "ppc970", 0x390202, 34 + 2, "GRP_MRK|THRESH_TIMEO", "", "" },
	{ "power5p", 0x3b0201, 71 + 3, "GRP_MRK|THRESH_TIMEO|IOPS_CMPL", "", "" },
	{ "power6", 0x3e0300, 79 + 1, "THRESH_TIMEO", "", "" },
	{ "power7", 0x3f0203, 87 + 3, "GRP_MRK|GRP_MRK_CYC|THRESH_TIMEO", "", "" },
	{ "power8", 0x4d0200, 171 + 29, "THRESH_.*|.*_EXC_[0-9]+|.+_MRK(_.*)?", "", "MMCRC" },
	{ "power9", 0x4e1203, 151 + 21,
	  "THRESH_.*|.+_MRK(_.*)?|DARQ1_0_3_ENTRIES|RADIX_PWC_L3_PDE_FROM_L3",
	  "MRK_(INST|LD_MISS_L1_CYC|PROBE_NOP_CMPL|STCX_FIN|TEND_FAIL|LSU_FLUSH_.*)", "on PMC4" },
	{ "power10", 0x800200, 296 + 7, "THRESH_.*", "", "" },
};

static const struct model *model_of(enum generation generation)
{
	return model_find(generations[generation].pvr);
}

struct table {
	struct {
		char name[80]; /* without PM_ */
		u64 code;
	} rows[1200];
	size_t count;
};

static const struct table *read_table(enum generation generation)
{
	static struct table table;
	char path[80];

	snprintf(path, sizeof(path), "../shared/data/events/power/%s.tsv",
		 generations[generation].file);

	FILE *file = fopen(path, "r");

	if (!file)
		skip();
	assert_int_equal(fscanf(file, "name code"), 0);
	for (table.count = 0; fscanf(file, " PM_%79s %llx", table.rows[table.count].name,
				     &table.rows[table.count].code) == 2;)
		assert_true(++table.count < COUNT(table.rows));
	assert_true(feof(file) && table.count > 200);
	fclose(file);
	return &table;
}

static bool is_one_of(const char *name, const char *alternatives)
{
	g_autofree char *pattern = g_strdup_printf("^(%s)$", alternatives);

	return g_regex_match_simple(pattern, name, 0, 0);
}

static void marking_follows_the_names(void **state)
{
	(void)state;
	for (enum generation g = 0; g < GENERATIONS; g++) {
		const struct table *table = read_table(g);
		unsigned int count = 0;

		for (size_t i = 0; i < table->count; i++) {
			const char *name = table->rows[i].name;
			bool marked = event_is_marked(model_of(g), table->rows[i].code);

			count += marked;
			if (marked != g_str_has_prefix(name, "MRK_") &&
			    !is_one_of(name, marked ? generations[g].also_marked
						    : generations[g].not_marked))
				fail_msg("%s: PM_%s", generations[g].file, name);
		}
		assert_int_equal(count, generations[g].marked);
	}
}

static void power6_in_full(void **state)
{
	const struct model *p6 = model_of(POWER6);

	(void)state;
	assert_true(event_is_marked(p6, 0x70088)); /* the two VMX events that Linux misses */
	assert_true(event_is_marked(p6, 0x7008a));
	assert_false(event_is_marked(p6, 0x70086));
	assert_true(event_is_marked(p6, 0x30000b)); /* the low bit asks for edges */
	assert_false(event_is_marked(p6, 0x10000a));
	assert_true(event_is_marked(p6, 0x103028)); /* a byte decode watches signal 0 */
	assert_false(event_is_marked(p6, 0x203028));
	assert_false(event_is_marked(p6, 0x102028));
	assert_true(event_is_marked(p6, 0x2d0030)); /* a sum watches 4 XOR (PMC - 1) */
	assert_false(event_is_marked(p6, 0x1d0030));
	for (u64 code = 0; code < 0x100000; code += 3) {
		assert_false(event_is_marked(p6, 0x500000 | code));
		assert_false(event_is_marked(p6, 0x600000 | code));
	}
}

/* Returns whether the set was accepted. */
static bool check_schedule(const struct model *model, const u64 *codes, size_t count,
			   struct refusal *why)
{
	struct schedule schedule;
	unsigned int used = 0;
	bool marked = false;

	if (!events_schedule(model, codes, count, &schedule, why)) {
		assert_non_null(why->reason);
		return false;
	}
	for (size_t i = 0; i < count; i++) {
		assert_in_range(schedule.pmc[i], 1, pmc_count(model));
		assert_false(used & PMC(schedule.pmc[i]));
		used |= PMC(schedule.pmc[i]);
		marked |= event_is_marked(model, codes[i]);
	}
	assert_int_equal(used, schedule.used);
	assert_int_equal(schedule.mmcra & MMCRA_SE, marked);
	assert_false(schedule.mmcr0 & (MMCR0_FC | MMCR0_PMAE));
	return true;
}

static void every_event_runs_alone(void **state)
{
	(void)state;
	for (enum generation g = 0; g < GENERATIONS; g++) {
		const struct table *table = read_table(g);
		const char *excuse = generations[g].refusal;
		struct refusal why;

		for (size_t i = 0; i < table->count; i++)
			if (!check_schedule(model_of(g), &table->rows[i].code, 1, &why) &&
			    !(excuse[0] && strstr(why.reason, excuse)))
				fail_msg("%s: PM_%s %s", generations[g].file, table->rows[i].name,
					 why.reason);
	}
}

static void order_does_not_decide(void **state)
{
	u64 seed = 1;

	(void)state;
	for (enum generation g = 0; g < GENERATIONS; g++) {
		const struct table *table = read_table(g);
		unsigned int accepted = 0, sets = 1500;

		for (unsigned int set = 0; set < sets; set++) {
			size_t count = 2 + set % 4;
			u64 codes[PMC_MAX], reversed[PMC_MAX];
			struct refusal why;

			for (size_t i = 0; i < count; i++)
				codes[i] = reversed[count - 1 - i] =
					table->rows[random_next(&seed) % table->count].code;

			bool fits = check_schedule(model_of(g), codes, count, &why);

			assert_int_equal(check_schedule(model_of(g), reversed, count, &why), fits);
			accepted += fits;
		}
		assert_in_range(accepted, sets / 10, sets - sets / 10);
	}
}

static void assert_named(const struct table *table, u64 code, const char *names)
{
	for (size_t i = 0; i < table->count; i++)
		if (table->rows[i].code == code && is_one_of(table->rows[i].name, names))
			return;
	fail_msg("0x%llx is not %s", code, names);
}

static void the_checks_use_the_right_events(void **state)
{
	(void)state;
	for (enum generation g = 0; g < GENERATIONS; g++) {
		const struct standard_events *events = standard_events(model_of(g));
		const struct table *table = read_table(g);

		assert_named(table, events->marked, g >= POWER8 ? "MRK_INST_CMPL" : "MRK_INST_FIN");
		if (g != POWER8) /* whose table has only the event's other encoding */
			assert_named(table, events->marked_store, "MRK_ST_CMPL");
		assert_named(table, events->marked_load_store, "MRK_LSU_FIN");
	}
}

static void assert_registers(enum generation g, const u64 *codes, size_t count, u64 mmcr0,
			     u64 mmcr1, u64 mmcra)
{
	struct schedule schedule;
	struct refusal why;

	assert_true(events_schedule(model_of(g), codes, count, &schedule, &why));
	assert_int_equal(schedule.mmcr0, mmcr0);
	assert_int_equal(schedule.mmcr1, mmcr1);
	assert_int_equal(schedule.mmcra, mmcra);
}

static void registers_of_known_sets(void **state)
{
	(void)state;
	assert_registers(PPC970, CODES(0x7005, 0x1), 0xc910, 0x421082a0, 0x2001);
	assert_registers(PPC970, CODES(0x733), 0x4810, 0x2000da108420, 0x2000);
	assert_registers(POWER5_PLUS, CODES(0x300005, 0x100009), 0xc000, 0x12000a00, 1);
	assert_registers(POWER6, CODES(0x70088), 0x8000, 0x7000000088000000, 0x60000001);
	assert_registers(POWER7, CODES(0x1e, 0x1d040), 0xc000, 0xd0000000401e0000, 0x60000001);
	assert_registers(POWER8, CODES(0x10401e0), 0x4010, 0xe0, 0x40000000003);
	assert_registers(POWER9, CODES(0x34340401e0), 0x4010, 0xe0, 0x13451);
	assert_registers(POWER9, CODES(0x2, 0x600f4), 0xc000, 0x02000000, 0x80000000000);
	assert_registers(POWER10, CODES(0x353c0401e0), 0x4210, 0xe0, 0x2000013571);
}

static void assert_reads(enum generation g, const char *setting, const u64 *codes, size_t count)
{
	struct event_list list;
	char reason[160];
	struct text why = TEXT(reason);

	if (!event_list_read(model_of(g), setting, &list, &why))
		fail_msg("%s: %s", setting, reason);
	assert_int_equal(list.count, count);
	assert_memory_equal(list.codes, codes, count * sizeof(*codes));
}

static void assert_refused(const struct model *model, const char *setting, const char *expected)
{
	struct event_list list;
	char reason[160];
	struct text why = TEXT(reason);

	if (event_list_read(model, setting, &list, &why) || !strstr(reason, expected))
		fail_msg("%s: no '%s' in '%s'", setting, expected, reason);
}

static void the_setting_in_perfs_terms(void **state)
{
	(void)state;
	assert_reads(POWER9, "r401e0", CODES(0x401e0));
	assert_reads(POWER9, "{ 0x401e0, cycles ,instructions,}", CODES(0x401e0, 0x1e, 0x2));
	assert_reads(POWER9, "cpu/event=0x301e2/,r0x600f4", CODES(0x301e2, 0x600f4));
	assert_reads(POWER7, "r200f4,r200f2,r20002", CODES(0x200f4, 0x200f2, 0x20002));
	assert_refused(model_of(POWER9), "401e0", "'401e0': it is not a raw event");
	assert_refused(model_of(POWER9), "r", "is not a raw event");
	assert_refused(model_of(POWER9), "r10000000000000000", "is not a raw event");
	assert_refused(model_of(POWER9), "cycles:u", "modifier");
	assert_refused(model_of(POWER9), "cpu//", "no event");
	assert_refused(model_of(POWER9), "{}", "no event");
}

static void refusals_say_why(void **state)
{
	const struct model *p9 = model_of(POWER9);

	(void)state;
	assert_refused(p9, "r401e0,r40002", "counters taken; it clashes with 0x401e0");
	assert_refused(p9, "r30401e0", "reserved sampling mode");
	assert_refused(p9, "rc0401e0", "reserved sampling mode");
	assert_reads(POWER10, "rc0401e0", CODES(0xc0401e0));
	assert_refused(model_of(POWER10), "r100401e0", "reserved sampling mode");
	assert_refused(p9, "rf000401e0", "reserved threshold");
	assert_refused(p9, "r10401e0,r301e2", "another sampling mode");
	assert_refused(p9, "r5001e", "PMC5 or PMC6");
	assert_refused(p9, "r7001e", "lacks");
	assert_refused(p9, "r8000000000000002", "mean nothing");
	assert_refused(p9, "r2,r2,r2,r2,r2,r2,r2,r2,r2,r2,r2", "more than there are counters");
	assert_refused(model_find(0x4e1201), "r10134", "miscounted");
	assert_refused(model_of(POWER6), "r70088,r80088,r90088", "event bus");
	assert_refused(model_of(PPC970), "r100,r210", "multiplexer");
	assert_null(model_find(0x3a0200)); /* POWER5 has other events than POWER5+ */
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(marking_follows_the_names),
		cmocka_unit_test(power6_in_full),
		cmocka_unit_test(every_event_runs_alone),
		cmocka_unit_test(order_does_not_decide),
		cmocka_unit_test(the_checks_use_the_right_events),
		cmocka_unit_test(registers_of_known_sets),
		cmocka_unit_test(the_setting_in_perfs_terms),
		cmocka_unit_test(refusals_say_why),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
