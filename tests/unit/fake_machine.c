#include "tests/unit/fake_machine.h"
#include "lib/catalogue.h"

#define CAP_BIG CAP(0) /* the even CPUs have it */
#define CAP_NOBODY CAP(100)

struct fake_machine machine;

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

void event(struct check *t, void *name)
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

void passes(struct check *t)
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

enum outcome boot(u32 cpus, void (*function)(struct check *t), const char *words)
{
	static struct settings settings;

	machine.cpus = cpus;
	machine.subject = function;
	g_string_truncate(machine.log, 0);
	settings_init(&settings);
	settings_read_words(&settings, "words", words);
	return runner_main(&settings);
}

void says(const char *lines)
{
	if (!strstr(machine.log->str, lines))
		fail_msg("no '%s' in:\n%s", lines, machine.log->str);
}

int power_on(void **state)
{
	(void)state;
	memset(&machine, 0, sizeof(machine));
	machine.log = g_string_new(NULL);
	machine.events = g_string_new(NULL);
	machine.memory = g_ptr_array_new_with_free_func(g_aligned_free);
	return 0;
}

int power_off(void **state)
{
	(void)state;
	g_string_free(machine.log, true);
	g_string_free(machine.events, true);
	g_ptr_array_unref(machine.memory);
	return 0;
}
