#include "host/sim/ppc/model.h"

#include <glib.h>

static const struct ppc_model models[] = {
	{ "970", "PowerPC 970: eight counters", "970", PPC_970, 0x00390202, 0 },
	{ "power5+", "POWER5+: PMC5 and PMC6 run free", "power5+", PPC_POWER5, 0x003b0201,
	  PPC_LIMITED_PMC56 },
	{ "power6", "POWER6: marked events on the event bus", "power7", PPC_POWER6, 0x003e0301,
	  PPC_LIMITED_PMC56 },
	{ "power7", "POWER7: counters can roll back", "power7", PPC_POWER7, 0x003f0203,
	  PPC_ROLLS_BACK },
	{ "power7+", "POWER7+: flags invalid samples in MMCRA", "power7+", PPC_POWER7, 0x004a0201,
	  PPC_ROLLS_BACK | PPC_MMCRA_VALID },
	{ "power8e", "POWER8E: PMAO set by hand raises no interrupt", "power8e", PPC_POWER8,
	  0x004b0201, PPC_PMAO_SILENT | PPC_EDGE_ALERTS },
	{ "power8", "POWER8: SIER, MMCR2, sampling modes and thresholds", "power8", PPC_POWER8,
	  0x004d0200, PPC_EDGE_ALERTS },
	{ "power9", "POWER9 DD2.3: load and store sampling", "power9", PPC_POWER9, 0x004e1203, 0 },
	{ "power10-dd1", "POWER10 DD1: SIER can lack its valid bits", "power10", PPC_POWER10,
	  0x00800100, PPC_SIER_INCOMPLETE | PPC_PRIVILEGE_SLIPS },
	{ "power10", "POWER10 DD2: MMCR3, SIER2 and SIER3", "power10", PPC_POWER10, 0x00800200,
	  PPC_PRIVILEGE_SLIPS },
	{ "power11", "Power11: the monitor of POWER10", "power10", PPC_POWER10, 0x00820200,
	  PPC_PRIVILEGE_SLIPS },
	{ "power-next", "An invented later part, with the monitor of POWER10", "power10",
	  PPC_POWER10, 0x008a0100, 0 },
};

const struct ppc_model *ppc_model_at(size_t n)
{
	return n < SIM_COUNT(models) ? &models[n] : NULL;
}

const struct ppc_model *ppc_model_named(const char *name)
{
	for (size_t i = 0; i < SIM_COUNT(models); i++)
		if (!g_ascii_strcasecmp(name, models[i].name))
			return &models[i];
	return NULL;
}
