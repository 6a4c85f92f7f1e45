/* The `count.event` setting: any text gives a reason, or a select that a real counter can take. */
#include <stdlib.h>

#include "arch/x86/count/request.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const cap_set vendors[] = { CAP_INTEL, CAP_AMD };
	char *terms = calloc(1, size + 1), line[160];

	if (!terms)
		abort();
	memcpy(terms, data, size);
	for (size_t i = 0; i < COUNT(vendors); i++) {
		struct x86_caps caps = { .perfmon = { 0x07300404, 0, 0, 0x603 } };
		struct count_request request;
		struct text error = TEXT(line);

		caps_derive(&caps, vendors[i]);
		if (count_parse_request(&caps, terms, &request, &error)
			    ? request.counter > 3 || request.select & (SELECT_INT | SELECT_ENABLE)
			    : !error.length)
			abort();
	}
	free(terms);
	return 0;
}
