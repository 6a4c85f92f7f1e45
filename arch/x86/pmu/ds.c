#include "arch/x86/pmu/ds.h"
#include "arch/x86/caps.h"
#include "arch/x86/msr.h"

#define DS_ALIGN 512 /* keeps it within one page */

/* Zeroing the area also sets the accessed and dirty bits of its page, as the manual requires. */
struct ds_area *ds_open(struct check *t)
{
	caps_require(t, CAP_DS);

	struct ds_area *ds = check_alloc(t, sizeof(*ds), DS_ALIGN);

	msr_write(t, MSR_DS_AREA, (u64)ds);
	return ds;
}
