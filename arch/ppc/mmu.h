/*
 * Problem state cannot run untranslated, so the workloads and their data are mapped one to one in
 * a hashed page table: the hypervisor's in a guest, our own on the bare machine.
 */
#ifndef ARCH_PPC_MMU_H
#define ARCH_PPC_MMU_H

#include "arch/ppc/firmware.h"
#include "lib/check.h"

/* On the boot CPU. */
void mmu_start(node cpu);
bool mmu_map_data(const void *page); /* false if problem state cannot be offered */
void mmu_release(void);

/* The workloads and their data are also mapped at their addresses XOR this. */
#define MMU_HIGH_ALIAS 0xf0003ffff0000000ULL

/* Prepares this CPU's translation until the check ends. It needs CAP_USER. */
void mmu_enter(struct check *t);

#endif
