#include "host/sim/core.h"

#include <stdarg.h>
#include <stdio.h>

#include "host/sim/options.h"
#include "host/sim/vary.h"

void sim_say(const struct sim_core *core, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list args;

	va_start(args, format);
	text = g_strdup_vprintf(format, args);
	va_end(args);
	if (core)
		fprintf(stderr, "pmucheck-sim: cpu %u: %s\n", core->index, text);
	else
		fprintf(stderr, "pmucheck-sim: %s\n", text);
}

static enum defect defect_of(unsigned int index, unsigned int count)
{
	const struct sim_defect_choice *choice = &sim_options.defect;

	if (!choice->named)
		return DEFECT_NONE;
	if (choice->cpu >= 0)
		return index == (unsigned int)choice->cpu ? choice->named->id : DEFECT_NONE;
	return !choice->named->last_cpu_only || index == count - 1 ? choice->named->id
								   : DEFECT_NONE;
}

void sim_core_init(struct sim_core *core, unsigned int index, unsigned int count)
{
	core->index = index;
	core->defect = defect_of(index, count);
	core->defect_sites = 0;
	core->blind = sim_options.has_defect && !sim_options.defect.named;
	core->vary = sim_options.vary;
	core->harsh = sim_options.vary && sim_options.harsh;
	core->vary_seed = sim_options.vary_seed;
	core->random = sim_mix(sim_mix(sim_options.vary_seed + 1) + index);
}

uint64_t vary_habit(const struct sim_core *core, const char *name, uint64_t limit)
{
	return core->vary ? sim_mix(sim_mix(core->vary_seed + 1) ^ g_str_hash(name)) % limit : 0;
}

bool defect_once(struct sim_core *core, uint64_t nth)
{
	return ++core->defect_sites == nth;
}

uint64_t defect_period(uint64_t usual)
{
	return MAX(usual / MAX(sim_options.more_often, 1), 1);
}

bool defect_every(struct sim_core *core, uint64_t nth)
{
	return ++core->defect_sites % defect_period(nth) == 0;
}
