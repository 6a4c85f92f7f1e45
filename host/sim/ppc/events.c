/* The events that each generation counts here. Any other selection counts nothing. */
#include "host/sim/ppc/monitor.h"

#define G970 (1 << PPC_970)
#define P5 (1 << PPC_POWER5)
#define P6 (1 << PPC_POWER6)
#define P7 (1 << PPC_POWER7)
#define P8 (1 << PPC_POWER8)
#define P9 (1 << PPC_POWER9)
#define P10 (1 << PPC_POWER10)
#define P8_ON (P8 | P9 | P10)
#define P7_ON (P7 | P8_ON)

#define ON(pmc) (1 << ((pmc)-1))
#define ANY 0xff

/* From POWER7 on, `selector` has the unit in bits 12-15 and the combine field from bit 10 or 11. */
static const struct {
	uint8_t generations, pmcs;
	uint16_t selector;
	enum ppc_event event;
} events[] = {
	{ G970 | P5, ANY, 0x0f, PPC_CYCLES },
	{ G970 | P5, ON(1), 0x05, PPC_RUN_CYCLES },
	{ G970, ANY, 0x09, PPC_INSTRUCTIONS },
	{ G970, ON(1) | ON(4) | ON(6) | ON(7) | ON(8), 0x01, PPC_INSTRUCTIONS },
	{ G970 | P5, ON(1), 0x02, PPC_MARKED_STARTED },
	{ G970 | P5, ON(1) | ON(3), 0x03, PPC_MARKED_STORES },
	{ G970 | P5, ON(2), 0x05, PPC_MARKED_BRANCHES },
	{ G970, ON(4), 0x04, PPC_MARKED_COMPLETED },
	{ G970, ON(5), 0x04, PPC_MARKED_STARTED },
	{ G970, ON(6), 0x04, PPC_MARKED_INTEGER },
	{ G970, ON(8), 0x04, PPC_MARKED_MEMORY },
	{ G970, ON(6) | ON(7), 0x05, PPC_MARKED_STARTED },

	{ P5, ANY, 0x01, PPC_INSTRUCTIONS },
	{ P5, ANY, 0x09, PPC_INSTRUCTIONS },
	{ P5, ON(3), 0x05, PPC_MARKED_STARTED },
	{ P5, ON(4), 0x13, PPC_MARKED_COMPLETED },
	{ P5, ON(1), 0x14, PPC_MARKED_STARTED },
	{ P5, ON(1), 0x15, PPC_MARKED_STARTED },
	{ P5, ON(2), 0x14, PPC_MARKED_INTEGER },
	{ P5, ON(4), 0x14, PPC_MARKED_MEMORY },

	{ P6 | P7_ON, ANY, 0x1e, PPC_CYCLES },
	{ P6 | P7_ON, ANY, 0x02, PPC_INSTRUCTIONS },
	{ P6, ON(1), 0x0a, PPC_RUN_CYCLES },
	{ P6, ON(2), 0x12, PPC_INSTRUCTIONS },
	{ P6, ON(1), 0x54, PPC_STORES },
	{ P6, ON(2), 0x52, PPC_TAKEN_BRANCHES },
	{ P6, ON(1) | ON(3), 0x06, PPC_MARKED_STORES },
	{ P6, ON(3), 0x0a, PPC_MARKED_STARTED },
	{ P6, ON(1), 0x1a, PPC_MARKED_STARTED },
	{ P6, ON(1), 0x1c, PPC_MARKED_STARTED },
	{ P6, ON(2), 0x1a, PPC_MARKED_INTEGER },
	{ P6, ON(4), 0x1a, PPC_MARKED_MEMORY },
	{ P6, ON(1), 0x52, PPC_MARKED_TAKEN_BRANCHES },
	{ P6, ON(2), 0x56, PPC_MARKED_LOAD_MISSES },

	{ P8_ON, ON(1), 0xf0, PPC_CYCLES },
	{ P7_ON, ON(2), 0xf4, PPC_RUN_CYCLES },
	{ P7_ON, ON(4), 0xfa, PPC_RUN_INSTRUCTIONS },
	{ P7 | P8 | P9, ON(2), 0xf2, PPC_INSTRUCTIONS },
	{ P9 | P10, ON(1), 0xfe, PPC_INSTRUCTIONS },
	{ P7_ON, ON(2), 0xf0, PPC_STORES },
	{ P8_ON, ON(2), 0x16, PPC_STORES },
	{ P7, ANY, 0xc880, PPC_LOADS },
	{ P8, ON(1), 0x2e, PPC_LOADS },
	{ P8, ON(1), 0xee, PPC_LOADS },
	{ P9 | P10, ON(4), 0x3e, PPC_LOADS },
	{ P9 | P10, ON(1), 0xfc, PPC_LOADS },
	{ P7_ON, ON(4), 0xf0, PPC_LOAD_MISSES },
	{ P7_ON, ON(1), 0x68, PPC_BRANCHES },
	{ P8, ON(4), 0x60, PPC_BRANCHES },
	{ P9 | P10, ON(4), 0xd05e, PPC_BRANCHES },
	{ P7, ON(2), 0x04, PPC_TAKEN_BRANCHES },
	{ P8_ON, ON(2), 0xfa, PPC_TAKEN_BRANCHES },

	{ P7 | P8, ON(4), 0x30, PPC_MARKED_COMPLETED },
	{ P8_ON, ON(4), 0xe0, PPC_MARKED_COMPLETED },
	{ P7_ON, ON(2) | ON(3), 0x30, PPC_MARKED_STARTED },
	{ P7, ON(1), 0x31, PPC_MARKED_STARTED },
	{ P8, ON(1), 0x30, PPC_MARKED_STARTED },
	{ P7_ON, ON(1), 0x32, PPC_MARKED_STARTED },
	{ P8_ON, ON(1), 0xe0, PPC_MARKED_STARTED },
	{ P9 | P10, ON(2), 0x4058, PPC_MARKED_STARTED },
	{ P8 | P9, ON(1), 0xd05e, PPC_MARKED_CYCLES },
	{ P7, ON(2), 0x38, PPC_MARKED_INTEGER },
	{ P8 | P9, ON(2), 0x34, PPC_MARKED_INTEGER },
	{ P7_ON, ON(4), 0x32, PPC_MARKED_MEMORY },
	{ P10, ON(3), 0x4046, PPC_MARKED_LOADS },
	{ P7, ON(2), 0x36, PPC_MARKED_LOAD_MISSES },
	{ P8_ON, ON(2), 0xe2, PPC_MARKED_LOAD_MISSES },
	{ P7 | P8, ON(1), 0x34, PPC_MARKED_STORES },
	{ P7 | P8 | P9, ON(3), 0x34, PPC_MARKED_STORES },
	{ P8_ON, ON(3), 0xe2, PPC_MARKED_STORES },
	{ P10, ON(3), 0xe05a, PPC_MARKED_STORES },
	{ P7_ON, ON(2), 0x3a, PPC_MARKED_BRANCHES },
	{ P8 | P9, ON(1), 0x6e, PPC_MARKED_BRANCHES },
	{ P10, ON(2), 0x405c, PPC_MARKED_BRANCHES },
	{ P7, ON(1), 0x36, PPC_MARKED_TAKEN_BRANCHES },
	{ P8_ON, ON(1), 0xe2, PPC_MARKED_TAKEN_BRANCHES },
	{ P8_ON, ON(1), 0xec, PPC_THRESHOLD_MET },
	{ P8 | P9, ON(4), 0x6e, PPC_THRESHOLD_NOT_MET },
};

static uint64_t selector_of(const struct ppc_cpu *cpu, unsigned int pmc)
{
	uint64_t mmcr1 = cpu->live.mmcr1;

	switch (cpu->model->generation) {
	case PPC_970:
		return 0x1f &
		       (pmc < 2 ? cpu->live.mmcr0 >> (8 - 7 * pmc) : mmcr1 >> (37 - 5 * pmc));
	case PPC_POWER5:
		return mmcr1 >> (25 - 8 * pmc) & 0x7f;
	case PPC_POWER6:
		return mmcr1 >> (24 - 8 * pmc) & 0xff;
	default:
		return (mmcr1 >> (24 - 8 * pmc) & 0xff) | (mmcr1 >> (60 - 4 * pmc) & 0xf) << 12 |
		       (cpu->model->generation < PPC_POWER9 ? (mmcr1 >> (35 - pmc) & 1) << 11
							    : (mmcr1 >> (38 - 2 * pmc) & 3) << 10);
	}
}

enum ppc_event ppc_selected_event(const struct ppc_cpu *cpu, unsigned int pmc)
{
	uint64_t selector;

	if (pmc >= 4 && cpu->model->generation != PPC_970) {
		if (cpu->live.mmcr0 & MMCR0_C56RUN)
			return pmc == 4 ? PPC_INSTRUCTIONS : PPC_CYCLES;
		return pmc == 4 ? PPC_RUN_INSTRUCTIONS : PPC_RUN_CYCLES;
	}
	selector = selector_of(cpu, pmc);
	for (size_t i = 0; i < SIM_COUNT(events); i++)
		if (events[i].generations >> cpu->model->generation & 1 &&
		    events[i].pmcs >> pmc & 1 && events[i].selector == selector)
			return events[i].event;
	return PPC_NOTHING;
}
