/* The `pt.ctl` setting: any text gives a reason, or a value with no TraceEn and no ToPA. */
#include <stdlib.h>

#include "arch/x86/pt/rtit.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	char *terms = calloc(1, size + 1), line[160];
	struct text error = TEXT(line);
	u64 ctl;

	if (!terms)
		abort();
	memcpy(terms, data, size);
	if (rtit_parse(terms, &ctl, &error) ? ctl & (RTIT_CTL_TRACE_EN | RTIT_CTL_TOPA)
					    : !error.length)
		abort();
	free(terms);
	return 0;
}
