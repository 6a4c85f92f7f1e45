/* The PT errata that the table of processors can name. */
#ifndef SIM_X86_PT_ERRATA_H
#define SIM_X86_PT_ERRATA_H

/* By the id of the first specification update that lists each. */
enum pt_erratum {
	BDM049 = 1 << 0,
	BDM060 = 1 << 1,
	BDM066 = 1 << 2,
	BDM070 = 1 << 3,
	BDM071 = 1 << 4,
	BDM104 = 1 << 5,
	BDM106 = 1 << 6,
	SKD007 = 1 << 7,
	SKD010 = 1 << 8,
	SKL014 = 1 << 9,
	SKL069 = 1 << 10,
	SKL070 = 1 << 11,
	SKL141 = 1 << 12,
	SKL168 = 1 << 13,
	SKL181 = 1 << 14,
	SKZ84 = 1 << 15,
	TGL052 = 1 << 16,
	APL11 = 1 << 17,
	APL12 = 1 << 18,
	APL_FUP_NLIP = 1 << 19,
};

#define SKYLAKE_CLIENT_ERRATA (SKD007 | SKD010 | SKL069 | SKL141 | SKL168 | SKL181)

#endif
