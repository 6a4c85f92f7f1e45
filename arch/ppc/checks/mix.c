/* mix: random scenarios of counting, overflow and sampling. */
#include "arch/ppc/mix/mix.h"
#include "arch/ppc/counting.h"
#include "arch/ppc/processor.h"

#define BATCH(count) (&(const struct scenario_batch){ &mix_kind, count, 0 })

CHECK(NULL, "mix.power", "Random freezes, states, rewrites, overflows and samples, in 7,000 steps",
      .scenarios = BATCH(224), .needs = CAP_PMU, .spec = COUNTING_SPEC);

CHECK(NULL, "mix.scenario", "The one scenario that mix.scenario= names", .scenarios = BATCH(1),
      .setting = KEY_MIX_SCENARIO, .needs = CAP_PMU, .spec = COUNTING_SPEC);

CHECK(NULL, "soak", "Fresh random scenarios, for as long as soak= says", .scenarios = BATCH(64),
      .setting = KEY_SOAK, .needs = CAP_PMU, .spec = COUNTING_SPEC);
