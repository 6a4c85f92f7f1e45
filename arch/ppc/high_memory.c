/* POWER's monitor writes nothing to memory, so no address is better than another. */
#include "lib/platform.h"

void *platform_alloc_high(size_t size)
{
	return platform_alloc(size);
}
