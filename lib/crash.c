#include "lib/crash.h"
#include "lib/platform.h"

/* Ids, each followed by a line feed, then NULs. */
static char state[PLATFORM_STATE_SIZE];
static size_t earlier; /* the length of what earlier boots left */

void crash_load(void)
{
	platform_state_load(state);
	state[sizeof(state) - 1] = '\0';
	earlier = strlen(state);
	while (earlier && state[earlier - 1] != '\n')
		earlier--;
}

unsigned crash_count(const char *id)
{
	struct span rest = { state, earlier };
	unsigned count = 0;

	while (rest.length)
		count += span_is(span_cut(&rest, '\n'), id);
	return count;
}

void crash_expect(const char *id)
{
	memset(state + earlier, 0, sizeof(state) - earlier);

	struct text text = text_in(state + earlier, sizeof(state) - earlier);

	if (id)
		text_add(&text, "%s\n", id);
	platform_state_save(state);
}

void crash_forget(void)
{
	earlier = 0;
	memset(state, 0, sizeof(state));
	platform_state_save(state);
}
