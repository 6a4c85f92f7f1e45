/* mix: random scenarios on every unit at once. */
#include "arch/x86/mix/mix.h"
#include "arch/x86/pebs/soak.h"

#define SPEC SDM "vol. 3, chapters 19 to 21 and 35"
#define BATCH(count) (&(const struct scenario_batch){ &mix_kind, count, 0 })

CHECK(NULL, "mix.x86", "Random workloads, settings and changes in mid-run, on all units at once",
      .scenarios = BATCH(64), .core_alone = pebs_core_alone, .spec = SPEC);

CHECK(NULL, "mix.scenario", "The one scenario that mix.scenario= names", .scenarios = BATCH(1),
      .setting = KEY_MIX_SCENARIO, .core_alone = pebs_core_alone, .spec = SPEC);
