#include "arch/ppc/model.h"

#define FAMILY(version) ((u32)(version) << 16), 0xffff0000
/* POWER9 with bit 0x2000 clear is the scale-out chip. */
#define POWER9_DD(major, minor) (0x004e0000 | (major) << 8 | (minor)), 0xffff2f0f

static const u32 power9_dd21_barred[] = {
	0x10134, 0x1f056, 0x100f4, 0x20112, 0x2d024, 0x3405e,
	0x3e15c, 0x3f056, 0x3006c, 0x4e014, 0x4003c, 0,
};

static const u32 power9_dd22_barred[] = {
	0x1c058, 0x1c05a, 0x1c05c, 0x1d15c, 0x2c056, 0x2c05a, 0x2d152, 0x2d156, 0x2d15e,
	0x3c056, 0x3d152, 0x3d156, 0x4003c, 0x4c056, 0x4c05a, 0x4c15e, 0,
};

/* The first match wins. */
static const struct model models[] = {
	{ FAMILY(0x39), "970", PPC970, POWER_LAYOUT_970, 0, NULL },
	{ FAMILY(0x3c), "970FX", PPC970, POWER_LAYOUT_970, 0, NULL },
	{ FAMILY(0x44), "970MP", PPC970, POWER_LAYOUT_970, 0, NULL },
	{ FAMILY(0x45), "970GX", PPC970, POWER_LAYOUT_970, 0, NULL },
	{ FAMILY(0x3b), "POWER5+", POWER5_PLUS, POWER_LAYOUT_POWER5, QUIRK_FREE_RUNNING_56, NULL },
	{ FAMILY(0x3e), "POWER6", POWER6, POWER_LAYOUT_POWER6, QUIRK_FREE_RUNNING_56, NULL },
	{ FAMILY(0x3f), "POWER7", POWER7, POWER_LAYOUT_POWER6, QUIRK_ROLLBACK, NULL },
	{ FAMILY(0x4a), "POWER7+", POWER7, POWER_LAYOUT_POWER7_PLUS, QUIRK_ROLLBACK, NULL },
	{ FAMILY(0x4b), "POWER8E", POWER8, POWER_LAYOUT_POWER8,
	  QUIRK_NO_MANUAL_ALERT | QUIRK_EDGE_ALERTS, NULL },
	{ FAMILY(0x4c), "POWER8NVL", POWER8, POWER_LAYOUT_POWER8, QUIRK_EDGE_ALERTS, NULL },
	{ FAMILY(0x4d), "POWER8", POWER8, POWER_LAYOUT_POWER8, QUIRK_EDGE_ALERTS, NULL },
	{ POWER9_DD(2, 1), "POWER9 DD2.1", POWER9, POWER_LAYOUT_POWER8, 0, power9_dd21_barred },
	{ POWER9_DD(2, 2), "POWER9 DD2.2", POWER9, POWER_LAYOUT_POWER8, 0, power9_dd22_barred },
	{ FAMILY(0x4e), "POWER9", POWER9, POWER_LAYOUT_POWER8, 0, NULL },
	{ 0x00800100, 0xffff0f00, "POWER10 DD1", POWER10, POWER_LAYOUT_POWER10,
	  QUIRK_SAMPLE_FLAGS | QUIRK_PRIVILEGE, NULL },
	{ FAMILY(0x80), "POWER10", POWER10, POWER_LAYOUT_POWER10, QUIRK_PRIVILEGE, NULL },
	{ FAMILY(0x82), "Power11", POWER10, POWER_LAYOUT_POWER10, QUIRK_PRIVILEGE, NULL },
	/* Versions up to 0x8f. Linux's Power12 driver has the registers and events of POWER10. */
	{ 0x00800000, 0xfff00000, "unknown successor of POWER10", POWER10, POWER_LAYOUT_POWER10,
	  QUIRK_PRIVILEGE, NULL },
};

const struct model *model_find(u32 pvr)
{
	for (size_t i = 0; i < COUNT(models); i++)
		if ((pvr & models[i].pvr_mask) == models[i].pvr)
			return &models[i];
	return NULL;
}
