#include "lib/mismatch.h"

bool mismatch_say(struct mismatch *m, size_t offset, const char *format, ...)
{
	struct text what = TEXT(m->what);
	va_list args;

	m->offset = offset;
	m->compared = false;
	va_start(args, format);
	text_vadd(&what, format, args);
	va_end(args);
	return false;
}

bool mismatch_values(struct mismatch *m, u64 observed, u64 low, u64 high, bool hex)
{
	m->compared = true;
	m->hex = hex;
	m->observed = observed;
	m->low = low;
	m->high = high;
	return false;
}
