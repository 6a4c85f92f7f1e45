/*
 * Faults that the simulator can be told to have, one per run.
 *
 * Each area lists its own in a defects.def, as rows of
 *	DEFECT(ID, "name", EVERY_CPU or LAST_CPU, "what goes wrong")
 * and gives them effect in its defects.c, which switches on core->defect. The models only pass
 * what they are about to do through hooks in that file, and name no defect themselves.
 */
#ifndef SIM_DEFECT_H
#define SIM_DEFECT_H

#include <stdbool.h>
#include <stdint.h>

enum defect {
	DEFECT_NONE,
#define DEFECT(id, name, where, what) DEFECT_##id,
#include "host/sim/defects.def"
#undef DEFECT
	DEFECT_COUNT
};

struct sim_core;

/* For rare faults. Both count the calls on this CPU: true at the nth only, or at every nth. */
bool defect_once(struct sim_core *core, uint64_t nth);
bool defect_every(struct sim_core *core, uint64_t nth);

/* The events between two strikes of a rare fault, which more-often=N shortens. */
uint64_t defect_period(uint64_t usual);

/*
 * The blind defect, random:SEED. While core->blind is set, a model calls blind_strikes() for
 * each packet or record that it is about to write. At most one call in the run returns true;
 * the model then chooses the damage with blind_below(), does it, and tells blind_report()
 * whether the architecture lets software know the right value.
 */
bool blind_strikes(struct sim_core *core);
uint64_t blind_below(uint64_t limit);
void blind_report(const struct sim_core *core, bool knowable, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Marks the end of a span of sites: the CPU has stopped tracing and counting. */
void blind_span_ends(struct sim_core *core);

/* Called once, as the run starts and as it ends. `census` is a file name or null. */
void blind_start(uint64_t seed, const char *census);
void blind_finish(void);

#endif
