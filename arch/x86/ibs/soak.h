/* The IBS part of a soak round. */
#ifndef ARCH_X86_IBS_SOAK_H
#define ARCH_X86_IBS_SOAK_H

#include "lib/check.h"

bool ibs_soak_usable(const struct check *t);

/*
 * Samples random workloads under random legal controls, judges every sample, and adds them to
 * t->verified. Does nothing where IBS cannot be used. Takes all of the check's highest memory.
 */
void ibs_soak_round(struct check *t, u64 *random);

#endif
