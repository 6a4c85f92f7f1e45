#include "host/cli/recipe.h"

#include <glib.h>
#include <string.h>

static const struct recipe recipes[] = {
#define RECIPE(defect, check, cpus, smp, settings) { defect, check, cpus, smp, settings },
#include "recipes.inc"
#undef RECIPE
	{ 0 }
};

static const struct waived {
	unsigned int qemu_major; /* 0 for all */
	const char *check;
} plain_ppc[] = {
#define WAIVE(qemu_major, check) { qemu_major, check },
#include "host/cli/recipes/plain-ppc.def"
#undef WAIVE
	{ 0 }
};

const struct recipe *recipe_find(const char *defect)
{
	for (const struct recipe *r = recipes; r->defect; r++) {
		if (!strcmp(r->defect, defect))
			return r;
	}
	return NULL;
}

char *recipe_plain_ppc_waivers(unsigned int qemu_major)
{
	GString *setting = g_string_new("waive=");
	const char *comma = "";

	for (const struct waived *w = plain_ppc; w->check; w++) {
		if (w->qemu_major && w->qemu_major != qemu_major)
			continue;
		g_string_append_printf(setting, "%s%s", comma, w->check);
		comma = ",";
	}
	return g_string_free(setting, FALSE);
}
