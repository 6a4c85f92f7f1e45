/* Shared by the two halves of PEBS in a scenario. */
#ifndef ARCH_X86_MIX_PEBS_H
#define ARCH_X86_MIX_PEBS_H

#include "arch/x86/mix/mix.h"
#include "arch/x86/pebs/sampler.h"

struct sampler *mix_pebs_open(struct mix *m);

/* Any of the counters that can sample its event; the plainest choice is its own. */
unsigned mix_pebs_choose_counter(struct mix *m, const struct pebs_counter *usual);

/* Samples a loop under the scenario's options. */
void mix_pebs_loop(struct mix *m, struct sampler *s);

#endif
