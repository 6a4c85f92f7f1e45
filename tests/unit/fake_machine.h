/* A made-up machine with made-up checks, on which the runner can be tested. */
#ifndef TESTS_UNIT_FAKE_MACHINE_H
#define TESTS_UNIT_FAKE_MACHINE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>

#include "lib/platform.h"
#include "lib/runner.h"
#include "lib/scenario.h"

extern struct fake_machine {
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

/* Runs the suite with `function` as the check a.subject, and leaves the report in machine.log. */
enum outcome boot(u32 cpus, void (*function)(struct check *t), const char *words);
void says(const char *lines);

void passes(struct check *t);
void event(struct check *t, void *name); /* adds the name to machine.events */

int power_on(void **state);
int power_off(void **state);

#define TEST(function) cmocka_unit_test_setup_teardown(function, power_on, power_off)

#endif
