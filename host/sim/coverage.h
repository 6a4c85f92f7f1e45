/* Lets a test see that a run met an awkward situation: with stats=on, "met: NAME" on stderr. */
#ifndef SIM_COVERAGE_H
#define SIM_COVERAGE_H

#include "host/sim/core.h"
#include "host/sim/options.h"

/* Speaks once in a run. */
#define SIM_MET(core, name)                                                                        \
	do {                                                                                       \
		static bool said;                                                                  \
		if (sim_options.stats && !said)                                                    \
			sim_say(core, "met: %s", name);                                            \
		said = true;                                                                       \
	} while (0)

#endif
