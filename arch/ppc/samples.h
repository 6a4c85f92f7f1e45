/* What a sample of the workloads may say, given where their instructions and data lie. */
#ifndef ARCH_PPC_SAMPLES_H
#define ARCH_PPC_SAMPLES_H

#include "arch/ppc/model.h"
#include "arch/ppc/workload.h"
#include "lib/mismatch.h"

struct sample_truth {
	u64 begin, end; /* of the frame */
	u64 loop, loop_end;
	const struct loop_instruction *instructions; /* of the loop */
	u64 base;
	bool hypervisor, user; /* the loop's state; the frame is never in problem state */
	unsigned int kinds;    /* that the event or the sampling mode admits */
	bool continuous; /* sample enable was clear, so only SIAR and the state mean anything */
};

struct sample_finding {
	bool valid; /* if not, the processor disowned the sample, and nothing else is set */
	unsigned int kind;

	bool wrong_privilege; /* on a processor with QUIRK_PRIVILEGE; a mismatch on any other */
	struct mismatch mismatch;
};

struct sample_finding sample_judge(const struct model *model, const struct sample_truth *truth,
				   const struct power_sample *sample);

#endif
