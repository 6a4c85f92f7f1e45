/*
 * The errata that are simulated, from Intel's specification updates unless another source is named.
 * One id stands for all the updates that repeat it. models.def says which parts have each.
 */
#ifndef SIM_X86_PMU_ERRATA_H
#define SIM_X86_PMU_ERRATA_H

#include "host/sim/core.h"

/* Counting */
#define ERRATUM_CPUID_IS_BRANCH SIM_BIT(0)    /* W146 */
#define ERRATUM_INTERRUPT_COUNTS SIM_BIT(1)   /* as an instruction; measured by Weaver */
#define ERRATUM_FIXED_ON_AT_RESET SIM_BIT(2)  /* AAJ83 */
#define ERRATUM_WRONG_EVENT SIM_BIT(3)	      /* AAJ91 */
#define ERRATUM_UNDERCOUNT SIM_BIT(4)	      /* AAJ107 */
#define ERRATUM_MISCOUNT SIM_BIT(5)	      /* BJ136 */
#define ERRATUM_SIBLING_LEAK SIM_BIT(6)	      /* BJ122 */
#define ERRATUM_HIGH_SELECT_READS SIM_BIT(7)  /* BV80 */
#define ERRATUM_INVERT_IN_ANY_RING SIM_BIT(8) /* HSD73 */
#define ERRATUM_FIXED_0_GAINS SIM_BIT(9)      /* HSD143 */
#define ERRATUM_RING_CHANGE SIM_BIT(10)	      /* BDM120 */
#define ERRATUM_HIGH_USER_ONLY SIM_BIT(11)    /* BDM126 */
#define ERRATUM_REP_OVERCOUNT SIM_BIT(12)     /* SKL091 */
#define ERRATUM_FAR_INSTRUCTIONS SIM_BIT(13)  /* SRF7, as kvm-unit-tests describes it */
#define ERRATUM_FAR_BRANCHES SIM_BIT(14)      /* likewise */

/* Status, interrupts and freezing */
#define ERRATUM_SMI_CLEARS_FREEZE SIM_BIT(15)  /* HSD52 */
#define ERRATUM_PMI_REPEATS SIM_BIT(16)	       /* HSD91 */
#define ERRATUM_SET_TOPA_FAULTS SIM_BIT(17)    /* SKL051 */
#define ERRATUM_FREEZE_SPARES_HIGH SIM_BIT(18) /* SKL090 */
#define ERRATUM_TOPA_NO_FREEZE SIM_BIT(19)     /* SKL125 */
#define ERRATUM_SET_TAKES_BIT_63 SIM_BIT(20)   /* SKL164 */

/* PEBS */
#define ERRATUM_MEROM SIM_BIT(21)	    /* AJ67 to AJ69, as Linux describes them */
#define ERRATUM_BIG_BUFFER SIM_BIT(22)	    /* Linux: a buffer over a page hangs */
#define ERRATUM_ADDRESS_48_BITS SIM_BIT(23) /* AAJ75 */
#define ERRATUM_PEBS_HANGS SIM_BIT(24)	    /* Linux: Sandy Bridge with early microcode */
#define ERRATUM_PDIR_ALONE SIM_BIT(25)	    /* BJ97 */
#define ERRATUM_PMI_WHEN_FULL SIM_BIT(26)   /* BJ101 */
#define ERRATUM_PERIOD_32 SIM_BIT(27)	    /* Linux: any event needs a period of 32 */
#define ERRATUM_PERIOD_100 SIM_BIT(28)	    /* HSD11 */
#define ERRATUM_PERIOD_BY_64 SIM_BIT(29)    /* BDM55 */
#define ERRATUM_LATE_STATE SIM_BIT(30)	    /* HSD110 */
#define ERRATUM_EVENTING_IP SIM_BIT(31)	    /* HSD167 */
#define ERRATUM_LATENCY_STOPS SIM_BIT(32)   /* HSD171 */
#define ERRATUM_NOT_TAKEN_IP SIM_BIT(33)    /* BDM50 */

/* LBR and BTS */
#define ERRATUM_BRANCH_AFTER_SMM SIM_BIT(34)  /* AAJ12 */
#define ERRATUM_FROM_AFTER_STOP SIM_BIT(35)   /* AAJ122 */
#define ERRATUM_LER_CHANGES SIM_BIT(36)	      /* AAJ132 */
#define ERRATUM_FREEZE_WRONG_FROM SIM_BIT(37) /* BJ94 */
#define ERRATUM_FROM_WRITE SIM_BIT(38)	      /* HSD172 */
#define ERRATUM_PT_EXCLUDES_LBR SIM_BIT(39)   /* BDM104, BDM110 */
#define ERRATUM_LER_TO_BITS SIM_BIT(40)	      /* BDM131 */
#define ERRATUM_BTS_PREDICTED SIM_BIT(41)     /* SKL088 */
#define ERRATUM_FREEZE_DUPLICATES SIM_BIT(42) /* SKL186 */

/* Those that one specification update lists, or that several cores share. */
#define NEHALEM_ERRATA                                                                             \
	(ERRATUM_INTERRUPT_COUNTS | ERRATUM_FIXED_ON_AT_RESET | ERRATUM_UNDERCOUNT |               \
	 ERRATUM_BRANCH_AFTER_SMM | ERRATUM_FROM_AFTER_STOP | ERRATUM_LER_CHANGES)
#define BRIDGE_ERRATA                                                                              \
	(ERRATUM_INTERRUPT_COUNTS | ERRATUM_MISCOUNT | ERRATUM_SIBLING_LEAK |                      \
	 ERRATUM_PMI_WHEN_FULL | ERRATUM_BRANCH_AFTER_SMM | ERRATUM_FROM_AFTER_STOP |              \
	 ERRATUM_LER_CHANGES)
#define WELL_ERRATA                                                                                \
	(ERRATUM_MISCOUNT | ERRATUM_PMI_REPEATS | ERRATUM_PERIOD_100 | ERRATUM_EVENTING_IP |       \
	 ERRATUM_LER_CHANGES | ERRATUM_FROM_WRITE)
#define SKYLAKE_ERRATA                                                                             \
	(ERRATUM_RING_CHANGE | ERRATUM_REP_OVERCOUNT | ERRATUM_FREEZE_SPARES_HIGH |                \
	 ERRATUM_TOPA_NO_FREEZE | ERRATUM_SET_TAKES_BIT_63 | ERRATUM_EVENTING_IP |                 \
	 ERRATUM_LATENCY_STOPS | ERRATUM_NOT_TAKEN_IP | ERRATUM_BTS_PREDICTED |                    \
	 ERRATUM_FREEZE_DUPLICATES)
#define FAR_ERRATA (ERRATUM_FAR_INSTRUCTIONS | ERRATUM_FAR_BRANCHES)

#endif
