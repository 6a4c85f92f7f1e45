/* Any bytes are refused as an IBS sample, or give whole lines that fit in IBS_TEXT_SIZE. */
#include <stdlib.h>

#include "lib/decode/ibs.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	u8 bytes[IBS_SAMPLE_SIZE] = { 0 };
	char lines[2 * IBS_TEXT_SIZE];
	struct text text = TEXT(lines);
	struct ibs_sample sample;

	memcpy(bytes, data, MIN(size, sizeof(bytes)));
	if (!ibs_read(bytes, &sample))
		return 0;
	ibs_format(&sample, &text);
	if (text.length >= IBS_TEXT_SIZE || lines[text.length - 1] != '\n')
		abort();
	return 0;
}
